//! The command that is measured: created early, so that events can be opened on it, and started later.

mod launch;
pub mod scheduling;

use std::ffi::OsString;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use self::launch::Launch;
use super::procfs;

/// The limits that rperf raised for itself, with their earlier values, which workloads get back.
static EARLIER_LIMITS: OnceLock<Vec<(Resource, u64, u64)>> = OnceLock::new();

/// Raises the soft limits on descriptors and locked memory to the hard ones. That on descriptors goes further if
/// this user may and `descriptors` come near it: an event takes one for each thread on each CPU. The first call decides.
pub fn raise_limits(descriptors: impl Fn() -> u64) {
    /// For those that rperf inherited, and its own files.
    const SPARE: u64 = 4096;
    let raise = |resource| {
        let (soft, hard) = getrlimit(resource).ok()?;
        let is_tight = resource == Resource::RLIMIT_NOFILE && hard.saturating_sub(descriptors()) < SPARE;
        let most = is_tight.then(procfs::most_descriptors).flatten().unwrap_or(0).max(hard);
        setrlimit(resource, most, most)
            .or_else(|_| setrlimit(resource, hard, hard))
            .ok()
            .map(|()| (resource, soft, hard))
    };
    EARLIER_LIMITS
        .get_or_init(|| [Resource::RLIMIT_NOFILE, Resource::RLIMIT_MEMLOCK].into_iter().filter_map(raise).collect());
}

/// A descriptor that becomes readable when the process has ended. Linux has these since 5.3.
pub fn watch_process(pid: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes plain numbers.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// How a workload ended, and the CPU time that it and the children it waited for took.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: ExitStatus,
    pub user_time: Duration,
    pub system_time: Duration,
}

impl Ending {
    fn never_ran() -> Self {
        Self { status: ExitStatus::from_raw(127 << 8), user_time: Duration::ZERO, system_time: Duration::ZERO }
    }

    /// As a shell reports it.
    pub fn code(&self) -> u8 {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal)).unwrap_or(0) as u8
    }
}

/// A child process. It never outlives rperf by accident: dropping it, or rperf's death, terminates it.
#[derive(Debug)]
pub struct Workload {
    pid: Pid,
    /// Until it starts.
    launch: Option<Launch>,
    ending: Option<Ending>,
}

impl Workload {
    /// Creates a child that waits for [`Self::start`]. Call both on the main thread, whose end the child is tied to.
    pub fn prepare(command: &[OsString]) -> io::Result<Self> {
        Launch::prepare(command).map(|launch| Self { pid: launch.pid, launch: Some(launch), ending: None })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// Lets the child call `exec`, and gives that call's error.
    pub fn start(&mut self) -> io::Result<()> {
        self.launch.take().map_or(Ok(()), Launch::start).inspect_err(|_| self.ending = Some(Ending::never_ran()))
    }

    pub fn signal(&self, signal: Signal) {
        if self.ending.is_none() {
            let _ = kill(self.pid, signal);
        }
    }

    /// How it ended, if it has.
    pub fn try_wait(&mut self) -> io::Result<Option<Ending>> {
        self.reap(libc::WNOHANG)
    }

    pub fn wait(&mut self) -> io::Result<Ending> {
        loop {
            if let Some(ending) = self.reap(0)? {
                return Ok(ending);
            }
        }
    }

    /// Asks it to end. One that is stopped could not otherwise.
    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
        self.signal(Signal::SIGCONT);
    }

    fn reap(&mut self, options: i32) -> io::Result<Option<Ending>> {
        if self.ending.is_some() {
            return Ok(self.ending);
        }
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals.
        match Errno::result(unsafe { libc::wait4(self.pid(), &mut status, options, &mut usage) }) {
            Ok(0) | Err(Errno::EINTR) => return Ok(None),
            result => result?,
        };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let (user_time, system_time) = (duration(usage.ru_utime), duration(usage.ru_stime));
        self.launch.take().into_iter().for_each(Launch::forget_child);
        self.ending = Some(Ending { status: ExitStatus::from_raw(status), user_time, system_time });
        Ok(self.ending)
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        if self.launch.is_none() {
            self.terminate();
        }
    }
}

/// A copy of a descriptor that rperf's parent left open for it, such as `--control fd:3`.
pub fn inherited_descriptor(number: i32) -> io::Result<OwnedFd> {
    // SAFETY: the calls take plain numbers, and the copy is new, so nothing else owns it.
    unsafe {
        // rperf's own descriptors are all closed on exec.
        if Errno::result(libc::fcntl(number, libc::F_GETFD))? & libc::FD_CLOEXEC != 0 {
            return Err(Errno::EBADF.into());
        }
        Ok(OwnedFd::from_raw_fd(Errno::result(libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3))?))
    }
}
