//! The event grammar, PMUs and event tables.

pub mod catalog;
mod formula;
mod generic;
mod grouping;
pub mod memory;
pub mod metric;
mod naming;
pub mod pmu;
mod resolve;
mod syntax;
mod terms;
pub mod vendor;

use anyhow::Result;

use crate::perfdata::attr::{Attr, AttrFlags, kind, software};
pub use grouping::{group, keep_in_groups};
pub use naming::name_of;
pub use resolve::MOST_EVENTS;

/// One thing to count or sample, on one PMU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// As perf prints it.
    pub name: String,
    /// Only what the specification says: type, configs, exclusions, precision, pinning and the breakpoint.
    pub attr: Attr,
    /// Whether it belongs to the group of the nearest earlier event that is not a member.
    pub member: bool,
    /// On a leader: the word before the braces, if any.
    pub group_name: Option<String>,
    /// The PMU's name in sysfs, where one was chosen.
    pub pmu: Option<String>,
    /// The only CPUs on which it can be opened: an uncore PMU's mask, or one kind of core.
    pub cpus: Option<Vec<u32>>,
    /// Whether it counts for the whole machine, and so cannot follow a task.
    pub uncore: bool,
    /// The name as written, if that opens on several PMUs.
    pub shared_name: Option<String>,
    /// The type and config of the generic event that it stands for, however it is encoded.
    pub generic: Option<(u32, u64)>,
    /// The PMU's own name for it, if it was chosen by one.
    pub alias: Option<String>,
    /// Multiplies counts into `unit`.
    pub scale: Option<f64>,
    pub unit: String,
    /// Whether every CPU of a package gives the same count.
    pub per_package: bool,
    /// Whether a reading is a level, not a running total.
    pub snapshot: bool,
    /// For the kernel's `PERF_EVENT_IOC_SET_FILTER`.
    pub filter: Option<String>,
    /// The cgroup to which it is limited, as the user named it.
    pub cgroup: Option<String>,
    pub terms: Terms,
    pub modifiers: Modifiers,
    /// Set if rperf measures it, and there is nothing to open.
    pub tool: Option<Tool>,
}

/// Settings for one event that override the command's options: `cycles/period=1000,call-graph=fp/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub period: Option<u64>,
    pub frequency: Option<u64>,
    pub time: Option<bool>,
    /// `fp`, `dwarf`, `lbr` or `no`.
    pub call_graph: Option<String>,
    pub stack_size: Option<u32>,
    pub max_stack: Option<u16>,
    /// In the syntax of `record -j`, or `no`.
    pub branch_type: Option<String>,
    pub inherit: Option<bool>,
    pub overwrite: Option<bool>,
    /// Whether `cpu` chose the event's CPUs.
    pub has_cpus: bool,
    /// Sum the counts of a core's threads.
    pub percore: bool,
    /// The name by which a metric's formula refers to the event.
    pub metric_id: Option<String>,
}

/// What the user's modifiers say beyond the attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// One of `u`, `k` and `h` was given, so no fallback may change the privilege levels.
    pub privilege: bool,
    /// `G` or `H` was given.
    pub virtualization: bool,
    /// `P`: start from precision 3 and take the highest that opens.
    pub precise_max: bool,
    /// `S`: samples carry the counts of the group.
    pub sample_read: bool,
    /// `W`: if the group does not open, open its events one by one.
    pub weak: bool,
}

/// Quantities that come from rperf, not from a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Duration,
    UserTime,
    SystemTime,
}

impl Tool {
    pub const ALL: [Self; 3] = [Self::Duration, Self::UserTime, Self::SystemTime];

    pub fn name(self) -> &'static str {
        match self {
            Self::Duration => "duration_time",
            Self::UserTime => "user_time",
            Self::SystemTime => "system_time",
        }
    }
}

impl Event {
    /// Whether it counts nanoseconds of CPU time.
    pub fn is_clock(&self) -> bool {
        self.attr.is_software(software::CPU_CLOCK) || self.attr.is_software(software::TASK_CLOCK)
    }

    /// Counts only in user space, and says so in the name: the fallback for a user who may not see the kernel.
    pub fn restrict_to_user(&mut self) {
        self.attr.flags |= AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        let colons_in_plain_name = usize::from(matches!(self.attr.kind, kind::TRACEPOINT | kind::BREAKPOINT));
        for name in std::iter::once(&mut self.name).chain(&mut self.shared_name) {
            let has_modifiers = name.contains('/') || name.matches(':').count() > colons_in_plain_name;
            name.push_str(if has_modifiers { "u" } else { ":u" });
        }
    }
}

/// Parses the argument of `-e`. A name can give several events: one per matching tracepoint or PMU.
pub fn parse(specification: &str) -> Result<Vec<Event>> {
    resolve::all(specification).map_err(|fault| fault.explain(specification))
}

/// What is sampled when the user names nothing: cycles at the highest precision, on each kind of core.
pub fn default_cycles() -> Result<Vec<Event>> {
    parse("cycles:P")
}

/// Each leader with its members. An event outside any group is a group of one.
pub fn groups(events: &[Event]) -> impl Iterator<Item = &[Event]> {
    events.chunk_by(|_, next| next.member)
}
