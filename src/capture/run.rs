//! The life of a measurement: starting the command, and waiting for whatever should end or change it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::control::{Control, Delay, Request};
use super::target::Target;
use crate::sys::procfs;
use crate::sys::signals::{self, Signal, Signals};
use crate::sys::threads;
use crate::sys::workload::{Ending, Workload, watch_process};
use crate::text::printable;

/// How often a thread is looked for, where the kernel cannot report its end.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// `timeout` and `sudo` can deliver one interrupt twice, which must not count as a second one.
const ECHO_TIME: Duration = Duration::from_millis(500);

/// How long a command may take to end by itself after Ctrl-C, which reached it too.
const CLEAN_UP_TIME: Duration = Duration::from_secs(2);

/// Why [`Run::wait`] returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wake {
    Deadline,
    /// The command or all the named tasks ended, or a signal or `stop` asked for the end.
    Ended,
    /// From `--control` or `--delay`, and never `stop`. The next wait acknowledges it.
    Request(Request),
    /// One of the extra signals arrived.
    Signal(Signal),
    /// The extra descriptor is readable.
    Readable,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub workload: Option<Ending>,
    /// The signal that told rperf to stop.
    pub interrupt: Option<Signal>,
    /// Whether rperf had to end the command.
    pub terminated: bool,
}

impl Outcome {
    /// The signal that the run is said to have ended by: the command's own, or else the one sent to rperf.
    pub fn signal(&self) -> Option<Signal> {
        self.own_signal().and_then(|number| Signal::try_from(number).ok()).or(self.interrupt)
    }

    /// The number of the signal that killed the command, unless rperf ended it.
    pub fn own_signal(&self) -> Option<i32> {
        self.workload.filter(|_| !self.terminated).and_then(|ending| ending.status.signal())
    }

    /// The command's exit status, as a shell reports it. It is 0 if there was none, or if rperf ended it.
    pub fn code(&self) -> u8 {
        let ended_itself = |ending: &Ending| !self.terminated || ending.status.code().is_some();
        self.workload.filter(ended_itself).map_or(0, |ending| ending.code())
    }
}

/// A process or thread named with `-p` or `-t`.
struct Watched {
    id: i32,
    is_process: bool,
    ended: Option<OwnedFd>,
}

impl Watched {
    fn is_alive(&self) -> bool {
        procfs::status(self.id).is_ok_and(|status| !status.is_zombie || self.is_process && status.thread_count > 1)
    }
}

pub struct Run {
    workload: Option<Workload>,
    program: String,
    /// `None` if no task was named.
    watched: Option<Vec<Watched>>,
    signals: Signals,
    extra_signals: Vec<Signal>,
    interrupt: Option<Signal>,
    control: Option<Control>,
    owes_answer: bool,
    delay: Delay,
    started: Instant,
}

impl Run {
    /// Creates the command's process, if there is one, without starting it. From here on, signals that would end rperf
    /// end the run instead. Call it on the main thread.
    pub fn prepare(target: &Target, extra_signals: &[Signal]) -> Result<Self> {
        let mut caught = [&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGCHLD], extra_signals].concat();
        caught.extend((!signals::is_ignored(Signal::SIGHUP)).then_some(Signal::SIGHUP));
        let signals = Signals::catch(&caught).context("cannot catch signals")?;
        let program = target.command.first().map(|program| printable(program.as_bytes()).into_owned());
        let workload = program.as_ref().map(|_| Workload::prepare(&target.command)).transpose();
        let processes = target.pids.iter().map(|&id| Watched { id, is_process: true, ended: watch_process(id).ok() });
        let threads = target.tids.iter().map(|&id| Watched { id, is_process: false, ended: None });
        let watched: Vec<Watched> = processes.chain(threads).collect();
        Ok(Self {
            workload: workload.context("cannot create a process for the command")?,
            program: program.unwrap_or_default(),
            watched: (!watched.is_empty()).then_some(watched),
            signals,
            extra_signals: extra_signals.to_vec(),
            interrupt: None,
            control: None,
            owes_answer: false,
            delay: Delay::default(),
            started: Instant::now(),
        })
    }

    /// Makes [`Self::wait`] give the requests of `--control` and `--delay`.
    pub fn listen(&mut self, control: Option<Control>, delay: Option<Delay>) {
        (self.control, self.delay) = (control, delay.unwrap_or_default());
    }

    /// Lets the command, if there is one, run to its end even if the named tasks end first.
    pub fn let_command_finish(&mut self) {
        self.watched.take_if(|_| self.workload.is_some());
    }

    /// Gives back the control descriptors, for the next run.
    pub fn take_control(&mut self) -> Option<Control> {
        self.answer();
        self.control.take()
    }

    pub fn workload_pid(&self) -> Option<i32> {
        self.workload.as_ref().map(Workload::pid)
    }

    /// Starts the command, and the clock of `--delay`.
    pub fn start(&mut self) -> Result<()> {
        self.started = Instant::now();
        let result = self.workload.as_mut().map_or(Ok(()), Workload::start);
        result.with_context(|| format!("cannot run '{}'", self.program))
    }

    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Wake> {
        self.wait_or_read(deadline, None)
    }

    /// Like [`Self::wait`], but also wakes when `extra` is readable.
    pub fn wait_or_read(&mut self, deadline: Option<Instant>, extra: Option<BorrowedFd<'_>>) -> Result<Wake> {
        self.answer();
        let mut readable = false;
        loop {
            if let Some(wake) = self.happened()? {
                return Ok(wake);
            }
            let now = Instant::now();
            if readable {
                return Ok(Wake::Readable);
            } else if deadline.is_some_and(|deadline| deadline <= now) {
                return Ok(Wake::Deadline);
            }
            let must_look = self.watched.iter().flatten().any(|task| task.ended.is_none());
            let switch = self.delay.0.front().map(|(time, _)| self.started + *time);
            let until = [deadline, switch, must_look.then(|| now + LOOK_INTERVAL)].into_iter().flatten().min();
            readable = self.sleep(until.map(|until| until.saturating_duration_since(now)), extra)?;
        }
    }

    fn answer(&mut self) {
        if let (true, Some(control)) = (std::mem::take(&mut self.owes_answer), &mut self.control) {
            control.acknowledge();
        }
    }

    fn happened(&mut self) -> Result<Option<Wake>> {
        let mut extra = None;
        for signal in self.signals.pending() {
            match signal {
                Signal::SIGCHLD => {}
                _ if self.extra_signals.contains(&signal) => extra = Some(Wake::Signal(signal)),
                _ => self.interrupt = Some(signal),
            }
        }
        self.watched.iter_mut().for_each(|tasks| tasks.retain(|task| task.ended.is_some() || task.is_alive()));
        let command_ended = self.workload.as_mut().map(Workload::try_wait).transpose()?.flatten().is_some();
        if command_ended || self.interrupt.is_some() || self.watched.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Some(Wake::Ended));
        } else if extra.is_some() {
            return Ok(extra);
        }
        if let Some((_, enabled)) = self.delay.0.pop_front_if(|(time, _)| *time <= self.started.elapsed()) {
            return Ok(Some(Wake::Request(Request::Switch { enabled, event: None })));
        }
        let request = self.control.as_mut().and_then(Control::next_request);
        self.owes_answer = request.is_some();
        Ok(request.map(|request| if request == Request::Stop { Wake::Ended } else { Wake::Request(request) }))
    }

    /// Gives whether `extra` is readable.
    fn sleep(&mut self, timeout: Option<Duration>, extra: Option<BorrowedFd<'_>>) -> Result<bool> {
        let fixed = [Some(self.signals.as_fd()), extra, self.control.as_ref().and_then(Control::descriptor)];
        let tasks = self.watched.iter().flatten().map(|task| task.ended.as_ref().map(OwnedFd::as_fd));
        let sources: Vec<Option<BorrowedFd<'_>>> = fixed.into_iter().chain(tasks).collect();
        let mut polled: Vec<_> = sources.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        match ppoll(&mut polled, timeout.map(Into::into), None) {
            Err(Errno::EINTR) => return Ok(false),
            result => result.context("cannot wait for the target")?,
        };
        let mut answers = polled.iter().map(|fd| fd.any().unwrap_or(true));
        let ready: Vec<bool> = sources.iter().map(|fd| fd.is_some() && answers.next() == Some(true)).collect();
        if let (true, Some(control)) = (ready[2], &mut self.control) {
            control.fill();
        }
        let mut ended = ready[3..].iter();
        self.watched.iter_mut().for_each(|tasks| tasks.retain(|_| ended.next() != Some(&true)));
        Ok(ready[1])
    }

    /// Does work that may wait without end for whoever reads its output. A further interrupt then ends rperf at once.
    pub fn unless_interrupted<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let ((done, working), began) = (std::io::pipe()?, Instant::now());
        let watch = || {
            while self.sleep(None, Some(done.as_fd())).is_ok_and(|is_done| !is_done) {
                self.insistence(began).into_iter().for_each(signals::die_of);
            }
        };
        std::thread::scope(|scope| {
            let _working = working;
            // Without a thread, the work is still worth doing.
            let _ = threads::spawn_in(scope, watch);
            work()
        })
    }

    /// An interrupt that is not an echo of one that came at `first`.
    fn insistence(&mut self, first: Instant) -> Option<Signal> {
        let is_interrupt = |signal: &Signal| matches!(signal, Signal::SIGINT | Signal::SIGTERM);
        self.signals.pending().into_iter().find(is_interrupt).filter(|_| first.elapsed() > ECHO_TIME)
    }

    /// After Ctrl-C, gives the command a moment to clean up and choose its own exit status.
    pub fn allow_clean_up(&mut self) -> Result<()> {
        let deadline = Instant::now() + CLEAN_UP_TIME;
        while self.interrupt == Some(Signal::SIGINT)
            && self.workload.as_mut().map(Workload::try_wait).transpose()?.is_some_and(|ending| ending.is_none())
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            self.sleep(Some(left), None)?;
            self.signals.pending();
        }
        Ok(())
    }

    /// Ends the command if it still runs, and waits for it. A further interrupt kills one that does not listen.
    pub fn finish(mut self) -> Result<Outcome> {
        self.take_control();
        self.watched = None;
        let mut outcome = Outcome { interrupt: self.interrupt, ..Outcome::default() };
        let Some(mut workload) = self.workload.take() else { return Ok(outcome) };
        outcome.terminated = workload.try_wait()?.is_none();
        workload.terminate();
        let asked = Instant::now();
        loop {
            if self.insistence(asked).is_some() {
                workload.signal(Signal::SIGKILL);
            }
            outcome.workload = workload.try_wait()?;
            if outcome.workload.is_some() {
                return Ok(outcome);
            }
            self.sleep(None, None)?;
        }
    }
}
