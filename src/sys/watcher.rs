//! A process that outlives rperf to undo its changes to the kernel's settings, however rperf ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, setsid};
use serde::{Deserialize, Serialize};

/// How long a step waits for the files of a killed rperf to be closed.
const PATIENCE: Duration = Duration::from_secs(5);

/// What takes back one change. Doing it twice, or without the change, does no harm.
#[derive(Debug, Serialize, Deserialize)]
pub enum Undo {
    Write(PathBuf, String),
    RemoveFolder(PathBuf),
}

impl Undo {
    fn run(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let (path, result) = match self {
                Self::Write(path, contents) => (path, std::fs::write(path, contents)),
                Self::RemoveFolder(path) => (path, std::fs::remove_dir(path)),
            };
            match result {
                Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(_) if !path.exists() => return Ok(()),
                result => return result.with_context(|| format!("cannot restore {}", path.display())),
            }
        }
    }
}

/// Keeps other rperfs from setting up or undoing until the result is dropped.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    file.lock().map(|()| file)
}

/// Runs every step, last first, and gives the first error.
fn undo(steps: &[Undo], lock_path: &Path) -> Result<()> {
    let _turn = lock(lock_path);
    steps.iter().rev().map(Undo::run).collect::<Vec<_>>().into_iter().collect()
}

/// Dropping it undoes the changes, and waits until that is done.
#[derive(Debug)]
pub struct Watcher {
    pid: Pid,
    channel: UnixStream,
    lock_path: PathBuf,
    steps: Vec<Undo>,
}

impl Watcher {
    /// Call it before starting any thread. The steps run under [`lock`] of `lock_path`.
    pub fn start(lock_path: &Path) -> io::Result<Self> {
        let (channel, far_end) = UnixStream::pair()?;
        // SAFETY: there is only one thread, so the child may do anything.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { pid: child, channel, lock_path: lock_path.to_owned(), steps: Vec::new() });
        }
        drop(channel);
        detach();
        let lines = BufReader::new(far_end).lines().map_while(Result::ok);
        let steps: Vec<Undo> = lines.filter_map(|line| serde_json::from_str(&line).ok()).collect();
        std::process::exit(undo(&steps, lock_path).is_err().into())
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Call it before making the change.
    pub fn remember(&mut self, step: Undo) -> Result<()> {
        let line = serde_json::to_string(&step)? + "\n";
        self.steps.push(step);
        // Not an `io::Error`, since a broken pipe ends rperf quietly.
        self.channel.write_all(line.as_bytes()).ok().context("the process that restores the settings has ended")
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Write);
        let is_done = waitpid(self.pid, None) == Ok(WaitStatus::Exited(self.pid, 0));
        if !is_done && let Err(error) = undo(&self.steps, &self.lock_path) {
            crate::notice!("rperf: {error:#}");
        }
    }
}

/// Gets out of the way of what ends rperf: signals to its group or by its name, and readers that wait for its output.
fn detach() {
    let _ = SigSet::all().thread_block();
    let _ = setsid();
    let _ = nix::sys::prctl::set_name(c"ftrace-watcher");
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = [dup2_stdin(&null), dup2_stdout(&null), dup2_stderr(&null)];
    }
}
