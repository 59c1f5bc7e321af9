//! A program on a pseudo-terminal, and the screen that a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;
use vt100::{MouseProtocolMode, Parser, Screen};

use crate::support::{RPERF, Scratch, run};

pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const RIGHT: &str = "\x1b[C";
pub const LEFT: &str = "\x1b[D";
pub const HOME: &str = "\x1b[H";
pub const END: &str = "\x1b[F";
pub const PAGE_DOWN: &str = "\x1b[6~";
pub const F1: &str = "\x1bOP";
pub const ESCAPE: &str = "\x1b";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    pub child: Child,
    master: Option<PtyMaster>,
    slave: File,
    parser: Parser,
}

/// With runs of spaces as one.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

impl Terminal {
    pub fn rperf(scratch: &Scratch, arguments: &str) -> Self {
        Self::shell(scratch, &format!("exec $RPERF {arguments}"))
    }

    /// The terminal has 80 columns and 24 lines, and controls the script's session.
    pub fn shell(scratch: &Scratch, script: &str) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        let slave =
            File::from(nix::fcntl::open(&*ptsname_r(&master).unwrap(), flags, nix::sys::stat::Mode::empty()).unwrap());
        set_size(&slave, 80, 24);
        let (mut command, end) = (scratch.command("setsid", "--ctty sh -c"), || slave.try_clone().unwrap());
        command.arg(script).env("RPERF", RPERF).env("TERM", "xterm").env_remove("NO_COLOR");
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        Self {
            child,
            master: Some(master),
            slave,
            parser: Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Button 0 is the left one, and 64 and 65 are the wheel. Places count from zero.
    pub fn mouse(&mut self, button: u8, column: u16, line: u16) -> &mut Self {
        self.press(&format!("\x1b[<{button};{};{}M", column + 1, line + 1))
    }

    pub fn resize(&mut self, columns: u16, lines: u16) -> &mut Self {
        self.parser.set_size(lines.try_into().unwrap(), columns.try_into().unwrap());
        set_size(&self.slave, columns, lines);
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        self
    }

    /// Closes the window.
    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    pub fn text(&self) -> String {
        squeezed(&self.parser.screen().contents())
    }

    fn read(&mut self, milliseconds: u8) -> bool {
        let mut ready = Vec::from_iter(self.master.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN)));
        let has_bytes = poll(&mut ready, milliseconds) == Ok(1);
        if let (true, Some(master)) = (has_bytes, &mut self.master) {
            let mut bytes = [0; 1 << 16];
            let count = master.read(&mut bytes).unwrap();
            self.parser.process(&bytes[..count]);
        }
        has_bytes
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&Screen) -> bool) -> &mut Self {
        let start = Instant::now();
        loop {
            while self.read(0) {}
            if holds(self.parser.screen()) {
                return self;
            }
            let has_ended = self.child.try_wait().unwrap().is_some();
            let is_hopeless = !self.read(100) && has_ended || start.elapsed() > PATIENCE;
            assert!(!is_hopeless, "waited in vain for {what:?}:\n{}", self.parser.screen().contents());
        }
    }

    /// Waits for text, in which any spacing is one space and lines are trimmed.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |screen| squeezed(&screen.contents()).contains(text))
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Self {
        self.until(&format!("no {text}"), |screen| !squeezed(&screen.contents()).contains(text))
    }

    /// Waits until the reversed text below the title has this in it.
    #[track_caller]
    pub fn selects(&mut self, text: &str) -> &mut Self {
        self.until(&format!("the cursor at {text}"), |screen| {
            let (lines, columns) = (screen.size().0.get(), screen.size().1.get());
            let cells =
                (1..lines - 1).flat_map(|line| (0..columns).filter_map(move |column| screen.cell(line, column)));
            let reversed =
                cells.filter(|cell| cell.inverse()).map(|cell| if cell.has_contents() { cell.contents() } else { " " });
            squeezed(&reversed.collect::<String>()).contains(text)
        })
    }

    /// Gives the status as a shell would.
    #[track_caller]
    pub fn ends(&mut self) -> i32 {
        let start = Instant::now();
        loop {
            let status = self.child.try_wait().unwrap();
            match (self.read(20), status) {
                (false, Some(status)) => return status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
                _ => assert!(start.elapsed() < PATIENCE, "it does not end:\n{}", self.text()),
            }
        }
    }

    #[track_caller]
    pub fn is_restored(&mut self) -> &mut Self {
        let usual = LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG;
        self.until("the usual screen", |screen| {
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == MouseProtocolMode::None
        });
        assert!(tcgetattr(self.master.as_ref().unwrap()).unwrap().local_flags.contains(usual));
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(slave: &File, columns: u16, lines: u16) {
    let size = format!("cols {columns} rows {lines}");
    run(Command::new("stty").args(size.split(' ')).stdin(slave.try_clone().unwrap())).ok();
}
