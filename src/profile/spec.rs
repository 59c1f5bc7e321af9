//! What a profile is to hold.

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use super::{Attribute, CallOrder, EventSummary, Mode};
use crate::perfdata::attr::software;
use crate::perfdata::{Attr, AttrFlags, EventDesc, Header, SampleType};
use crate::pipeline::Filter;

/// The event whose periods are nanoseconds spent off the CPU.
const OFF_CPU_EVENT: &str = "offcpu-time";

/// How finely places are told apart. The coarser, the fewer stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    #[default]
    Function,
    Address,
    /// The address, with its source file and line.
    Line,
}

/// What tells apart places that have no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unnamed {
    /// Their place in the binary.
    ByOffset,
    /// For callers, their address, as in perf's report.
    ByAddress,
    /// Only their binary, which leaves far fewer stacks.
    ByBinary,
}

#[derive(Clone)]
pub struct Spec {
    pub events: EventMap,
    pub mode: Mode,
    pub attributes: Vec<Attribute>,
    /// Of the sampled place, and of attributes that are places.
    pub leaf_detail: Detail,
    /// Of the frames in stacks. `None` leaves stacks out.
    pub stack_detail: Option<Detail>,
    pub inline_frames: bool,
    pub unnamed: Unnamed,
    pub max_stack: usize,
    /// The end of a stack that `max_stack` keeps, and that the search for a parent starts from.
    pub order: CallOrder,
    pub filter: Filter,
    /// Drop samples and frames that have no name.
    pub hide_unnamed: bool,
    /// Treat samples below a matching function as if they were in it.
    pub ignore_callees: Option<Regex>,
    pub parent: Option<Regex>,
    /// Leave out samples with no parent.
    pub needs_parent: bool,
    pub socket: Option<i32>,
    /// Sorted. Empty passes all.
    pub parallelism: Vec<u32>,
    pub time_quantum: u64,
    /// Whether a wait counts in each time slice that it spans, or only at its end.
    pub splits_waits: bool,
    /// Print tracepoints as `field=value`.
    pub raw_trace: bool,
}

impl Spec {
    /// Whole stacks of functions, inlined ones included, and no attributes.
    pub fn new(events: EventMap) -> Self {
        Self {
            events,
            mode: Mode::Normal,
            attributes: Vec::new(),
            leaf_detail: Detail::Function,
            stack_detail: Some(Detail::Function),
            splits_waits: false,
            inline_frames: true,
            unnamed: Unnamed::ByOffset,
            max_stack: usize::MAX,
            order: CallOrder::Callee,
            filter: Filter::default(),
            hide_unnamed: false,
            ignore_callees: None,
            parent: None,
            needs_parent: false,
            socket: None,
            parallelism: Vec::new(),
            time_quantum: 100_000_000,
            raw_trace: false,
        }
    }

    pub fn require(&mut self, attribute: Attribute) {
        if !self.attributes.contains(&attribute) {
            self.attributes.push(attribute);
        }
    }
}

/// What becomes of one event's samples.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub event: usize,
    /// Replaces each sample's own period.
    pub period: Option<u64>,
    pub is_waiting: bool,
}

/// Which of a profile's events each event of the recording counts towards.
#[derive(Clone, Default)]
pub struct EventMap {
    pub(super) summaries: Vec<EventSummary>,
    pub(super) targets: Vec<Option<Target>>,
}

impl EventMap {
    /// The recording's events, with their indexes.
    pub fn separate(header: &Header) -> Self {
        let mut map = Self::default();
        for event in &header.events {
            map.add(event, None, &event.name);
        }
        map
    }

    /// Joins the events that differ only in the kind of core that counts them.
    pub fn joining_hybrid(header: &Header) -> Self {
        let mut map = Self::default();
        let core_pmus =
            header.features.hybrid_pmus.iter().map(|hybrid| hybrid.pmu.as_str()).chain(["cpu_core", "cpu_atom"]);
        for event in &header.events {
            let bare = core_pmus.clone().find_map(|pmu| event.name.strip_prefix(pmu)?.strip_prefix('/'));
            let name = bare.map(|bare| bare.replacen('/', ":", 1).trim_end_matches(':').to_owned());
            let known = map.summaries.iter().position(|known| Some(&known.name) == name.as_ref());
            map.add(event, known, name.as_ref().unwrap_or(&event.name));
        }
        map
    }

    /// One event, in nanoseconds: time off the CPU, and time on it as a clock or else cycles measure that.
    pub fn wall_clock(header: &Header) -> Result<Self> {
        ensure!(
            header.events.iter().any(is_off_cpu),
            "--wall needs a recording of waiting time; make one with 'rperf record --off-cpu'"
        );
        let mut map = Self::joining_hybrid(header);
        // Other events can come so rarely that their samples say nothing of the time between them.
        let is_cycles = |event: &EventDesc| event.name.contains("cycles") && event.attr.flags.contains(AttrFlags::FREQ);
        let events = || header.events.iter();
        let running = events().position(|event| is_clock(&event.attr)).or_else(|| events().position(is_cycles));
        let running = running.context("--wall needs a clock event, or cycles sampled at a frequency (-F)")?;
        let running = map.targets[running].map(|target| target.event);
        for (target, event) in map.targets.iter_mut().zip(&header.events) {
            let is_in_time = is_off_cpu(event) || is_clock(&event.attr);
            let period = 1_000_000_000_u64.checked_div(event.attr.sample_period).filter(|_| !is_in_time);
            let counts = |target: &Target| target.is_waiting || Some(target.event) == running;
            *target = target.filter(counts).map(|target| Target { event: 0, period, ..target });
        }
        let has_stacks = header.events.iter().any(|event| has_stacks(&event.attr));
        map.summaries =
            vec![EventSummary { name: "wall-time".into(), has_stacks, counts_time: true, ..Default::default() }];
        Ok(map)
    }

    /// The profile's events, with no samples yet.
    pub fn summaries(&self) -> &[EventSummary] {
        &self.summaries
    }

    /// The profile's event for an event of the recording.
    pub fn target(&self, recorded: usize) -> Option<usize> {
        self.targets.get(recorded).copied().flatten().map(|target| target.event)
    }

    fn add(&mut self, event: &EventDesc, known: Option<usize>, name: &str) {
        let index = known.unwrap_or_else(|| {
            let (has_stacks, counts_time) = (has_stacks(&event.attr), is_clock(&event.attr) || is_off_cpu(event));
            self.summaries.push(EventSummary { name: name.to_owned(), has_stacks, counts_time, ..Default::default() });
            self.summaries.len() - 1
        });
        self.targets.push(Some(Target { event: index, period: None, is_waiting: is_off_cpu(event) }));
    }
}

fn is_off_cpu(event: &EventDesc) -> bool {
    event.name.split(':').next() == Some(OFF_CPU_EVENT)
}

fn is_clock(attr: &Attr) -> bool {
    attr.is_software(software::CPU_CLOCK) || attr.is_software(software::TASK_CLOCK)
}

fn has_stacks(attr: &Attr) -> bool {
    attr.sample_type.contains(SampleType::CALLCHAIN)
        || attr.sample_type.contains(SampleType::REGS_USER | SampleType::STACK_USER)
}
