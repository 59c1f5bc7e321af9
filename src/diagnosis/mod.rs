//! Why the kernel refused something, and the smallest change that lifts the limit.

mod checks;
mod command;
mod opening;
mod permission;
mod situation;

use std::{fmt, io};

pub use self::checks::{Check, checks, no_memory_sampling};
pub use self::command::unmeasurable_command;
pub use self::opening::{no_pmu, open_failure};
pub use self::situation::{Capability, Situation};
use crate::event::Event;
use crate::perfdata::AttrFlags;
use crate::sys::perf_event::{self, PerfEvent};

/// A cause and, where there is one, its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub cause: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: Some(remedy.into()) }
    }

    fn bare(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: None }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)?;
        self.remedy.iter().try_for_each(|remedy| write!(formatter, "\n{remedy}"))
    }
}

impl std::error::Error for Diagnosis {}

/// What an event was to be opened on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A process or thread, by id. 0 is rperf itself.
    Task(u32),
    /// Everything, or one cgroup, on this CPU.
    Cpu(u32),
}

/// Opens the event, switched off, and closes it again.
pub fn probe(event: &Event, scope: Scope) -> io::Result<()> {
    let mut attr = event.attr;
    attr.flags |= AttrFlags::DISABLED;
    let (scope, cpu) = match scope {
        Scope::Task(id) => (perf_event::Scope::Thread(id as i32), None),
        Scope::Cpu(cpu) => (perf_event::Scope::Everything, Some(cpu)),
    };
    PerfEvent::open(&attr.to_bytes(attr.smallest_size()), scope, cpu, None).map(drop)
}

/// The same in user space and on rperf itself, which needs the least permission.
pub fn probe_as_user(event: &Event) -> io::Result<()> {
    let mut event = event.clone();
    event.restrict_to_user();
    probe(&event, Scope::Task(0))
}

/// Explains a failure to map `rings` buffers of `bytes` each.
pub fn ring_failure(rings: usize, bytes: usize, error: &io::Error) -> Diagnosis {
    let situation = Situation::read();
    let what = format!("cannot map {rings} buffer{} of {} KiB", if rings == 1 { "" } else { "s" }, bytes >> 10);
    match (error.raw_os_error(), situation.lockable_kib()) {
        (Some(libc::EPERM), Some(lockable)) => {
            // Each has a page of bookkeeping. What other recordings hold is not visible from here.
            let needed = (rings as u64).saturating_mul(bytes as u64 / 1024 + 4);
            let taken = if needed <= lockable { ", and other recordings hold part of that" } else { "" };
            let cause = format!(
                "{what}: this user's limit on locked memory is {lockable} KiB \
                 (kernel.perf_event_mlock_kb for each CPU, plus 'ulimit -l'){taken}"
            );
            let more = needed.saturating_sub(if needed <= lockable { 0 } else { lockable });
            let remedy = format!("Ask for smaller buffers with -m, or run: {}", situation.command_to_lock_more(more));
            Diagnosis::new(cause, remedy)
        }
        (Some(libc::EPERM), None) if !situation.has(Capability::IpcLock) => {
            Diagnosis::new(format!("{what}: {error}"), "A security module may forbid it; see the audit log.")
        }
        (Some(libc::ENOMEM), _) => {
            Diagnosis::new(format!("{what}: the kernel lacks the memory"), "Ask for smaller buffers with -m.")
        }
        _ => Diagnosis::bare(format!("{what}: {error}")),
    }
}
