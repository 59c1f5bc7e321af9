//! `rperf record` on real programs.

mod control;
mod load;
mod options;
mod readers;
mod safety;
mod scale;
mod targets;
mod workload;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rperf::perfdata::read::Recording;
use rperf::perfdata::routing::Router;
use rperf::perfdata::{Attr, Header, RawRecord, Record, RecordType, Sample};

use crate::support::{RPERF, Scratch};

/// A folder with the workload as `./work`.
fn workshop() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -pthread -fno-omit-frame-pointer", "record/work.c");
    scratch
}

/// Runs `rperf record -o out.data ARGUMENTS`, and reads the file.
#[track_caller]
fn record(scratch: &Scratch, arguments: &str) -> Recorded {
    scratch.rperf(&format!("record -o out.data {arguments}")).ok();
    Recorded::read(scratch, "out.data")
}

struct Recorded {
    header: Header,
    bytes: Vec<u8>,
    warnings: Vec<String>,
}

impl Recorded {
    #[track_caller]
    fn read(scratch: &Scratch, name: &str) -> Self {
        let Recording { header, mut blocks, warnings, .. } = Recording::open(&scratch.path(name)).unwrap();
        let bytes = blocks.by_ref().flat_map(|block| block.unwrap().bytes).collect();
        Self { header, bytes, warnings: warnings.take() }
    }

    fn attr(&self) -> &Attr {
        &self.header.events[0].attr
    }

    fn records(&self, kind: RecordType) -> Vec<RawRecord<'_>> {
        RawRecord::all_in(&self.bytes).filter(|record| record.kind == kind).collect()
    }

    fn count(&self, kind: RecordType) -> usize {
        self.records(kind).len()
    }

    fn samples_of(&self, event: usize) -> Vec<Sample<'_>> {
        let router = Router::new(&self.header.events).unwrap();
        let is_wanted = |record: &RawRecord<'_>| usize::from(router.route(*record).unwrap().unwrap().event) == event;
        let parse = |record| Sample::parse(&self.header.events[event].attr, record).unwrap();
        self.records(RecordType::SAMPLE).into_iter().filter(is_wanted).map(parse).collect()
    }

    fn samples(&self) -> Vec<Sample<'_>> {
        self.samples_of(0)
    }

    fn mapped_paths(&self) -> Vec<String> {
        let path = |record: RawRecord<'_>| match record.parse().unwrap() {
            Record::Mmap(mmap) => String::from_utf8_lossy(mmap.path).into_owned(),
            other => panic!("{other:?}"),
        };
        self.records(RecordType::MMAP2).into_iter().map(path).collect()
    }

    fn maps_the_workload(&self) -> bool {
        self.mapped_paths().iter().any(|path| path.ends_with("/work"))
    }

    /// Asserts about `ms` of sampled CPU time. Time stolen by a hypervisor can add to it.
    #[track_caller]
    fn assert_sampled_ms(&self, ms: u64) {
        let (samples, frequency) = (self.samples().len() as u64, self.attr().sample_period);
        let expected = ms * frequency / 1000;
        assert!((expected / 2..expected * 3).contains(&samples), "{samples} samples for {ms} ms at {frequency} Hz");
    }
}

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "waited a minute until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn is_running(pid: i32) -> bool {
    rperf::sys::procfs::status(pid).is_ok_and(|status| !status.is_zombie)
}

/// A process that the test talks to, and that does not outlive it.
struct Background {
    child: Child,
    lines: BufReader<ChildStdout>,
}

impl Background {
    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Starts the workload, and waits until it is ready.
    fn work(scratch: &Scratch, arguments: &str) -> Self {
        let mut work = Self::spawn(&mut scratch.command(scratch.path("work"), arguments));
        work.expect("ready");
        work
    }

    /// Starts `rperf record -o out.data ARGUMENTS`, and waits until it samples. Its messages go to the file `log`.
    fn recorder(scratch: &Scratch, arguments: &str) -> Self {
        Self::recording(scratch, &mut scratch.command(RPERF, &format!("record -o out.data {arguments}")))
    }

    fn recording(scratch: &Scratch, command: &mut Command) -> Self {
        let _ = std::fs::remove_file(scratch.path("out.data"));
        let mut recorder = Self::spawn(command.stderr(std::fs::File::create(scratch.path("log")).unwrap()));
        wait_until("the recording began", || {
            let has_ended = recorder.child.try_wait().unwrap().is_some();
            let has_begun = scratch.path("out.data").exists();
            assert!(has_begun || !has_ended, "{}", scratch.read("log"));
            has_begun
        });
        recorder
    }

    fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }

    #[track_caller]
    fn expect(&mut self, line: &str) {
        assert_eq!(self.read_line(), line);
    }

    /// Has `work idle` compute on a new thread.
    fn compute(&mut self, ms: u32) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{ms}").unwrap();
        self.expect("done");
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    /// Closes its input and waits. A signal is given as a negative status.
    fn wait(&mut self) -> i32 {
        let status = self.child.wait().unwrap();
        status.code().unwrap_or_else(|| -status.signal().unwrap())
    }

    #[track_caller]
    fn stop(&mut self, signal: Signal) {
        let _input = self.child.stdin.take();
        self.signal(signal);
        assert_eq!(self.wait(), -(signal as i32));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
