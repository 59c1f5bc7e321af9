//! `rperf top` on real programs.

mod live;
mod options;
// The offline tests use the rest of it.
#[allow(dead_code)]
#[path = "../../offline/browser/terminal.rs"]
mod terminal;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{RPERF, Scratch};

const PATIENCE: Duration = Duration::from_secs(40);

fn workshop() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("cc -O2 -g -pthread", "browser/busy.c");
    scratch
}

/// A program that is killed when the test is done with it.
struct Process {
    child: Child,
    out: BufReader<ChildStdout>,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { out: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn busy(scratch: &Scratch, mode: &str) -> Self {
        let mut busy = Self::spawn(&mut scratch.command(scratch.path("busy"), mode));
        assert_eq!(busy.line(), "ready\n");
        busy
    }

    fn top(scratch: &Scratch, arguments: &str) -> Self {
        Self::spawn(&mut scratch.command(RPERF, &format!("top --stdio -d 0.2 {arguments}")))
    }

    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.out.read_line(&mut line).unwrap() > 0, "it has ended: {}", self.errors());
        line
    }

    /// The next table, with runs of spaces as one. Its end is known by the start of the next.
    fn page(&mut self) -> Page {
        let mut text = String::new();
        loop {
            if text.contains("PerfTop:") && self.out.fill_buf().unwrap().starts_with(b"\n   PerfTop:") {
                return Page(text);
            }
            text += &(self.line().split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
        }
    }

    #[track_caller]
    fn until(&mut self, mut holds: impl FnMut(&Page) -> bool) -> Page {
        let start = Instant::now();
        loop {
            match self.page() {
                page if holds(&page) => return page,
                page => assert!(start.elapsed() < PATIENCE, "it never came:\n{}", page.0),
            }
        }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> Page {
        self.until(|page| page.has(text))
    }

    fn errors(&mut self) -> String {
        let mut errors = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        errors
    }

    /// Waits for a good end, and gives stderr.
    fn ends(&mut self) -> String {
        let errors = self.errors();
        assert!(self.child.wait().unwrap().success(), "{errors}");
        errors
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
struct Page(String);

impl Page {
    fn has(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    fn rows(&self) -> Vec<&str> {
        self.0.lines().filter(|line| line.starts_with(|first: char| first.is_ascii_digit())).collect()
    }

    /// The number in a column of the first row that has this text, or zero.
    fn number(&self, text: &str, column: usize) -> f64 {
        let row = self.rows().into_iter().find(|row| row.contains(text));
        row.map_or(0.0, |row| row.split(' ').nth(column).unwrap().trim_end_matches('%').parse().unwrap())
    }
}
