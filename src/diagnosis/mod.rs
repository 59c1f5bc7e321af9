//! Why the kernel refused something, and the smallest change that lifts the limit.

use std::{fmt, io};

use crate::event::Event;

/// A cause and, where there is one, its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub cause: String,
    pub remedy: Option<String>,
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
    /// A process or thread, by id.
    Task(u32),
    /// Everything, or one cgroup, on this CPU.
    Cpu(u32),
}

/// Explains a failed `perf_event_open`. `event.attr` must be the attribute that was tried last.
pub fn open_failure(event: &Event, _scope: Scope, error: &io::Error) -> Diagnosis {
    Diagnosis { cause: format!("cannot open the event '{}': {error}", event.name), remedy: None }
}

/// Explains a failure to map `rings` buffers of `bytes` each.
pub fn ring_failure(rings: usize, bytes: usize, error: &io::Error) -> Diagnosis {
    Diagnosis { cause: format!("cannot map {rings} buffers of {bytes} bytes: {error}"), remedy: None }
}
