//! Turning the sampling options and each event's own terms into attributes.

use anyhow::{Result, ensure};

use super::stacks;
use super::syntax::{CallGraph, parse_branch_filter, snapshot_size};
use super::target::Target;
use crate::event::{self, Event, Modifiers, Terms};
use crate::notice;
use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Arch, Attr, AttrFlags, BranchSampleType, ReadFormat, SampleType};
use crate::sys::procfs;
use crate::unwind::register_mask;

const DEFAULT_FREQUENCY: u64 = 4000;
/// A leaf function on arm64 keeps its caller there, and not on the stack.
const ARM64_LINK_REGISTER: u64 = 1 << 30;

/// The options that apply to every sampled event.
#[derive(Clone, Debug, Default)]
pub struct Sampling {
    pub frequency: Option<u64>,
    pub period: Option<u64>,
    /// Whether a frequency above the kernel's limit is an error.
    pub strict_frequency: bool,
    pub no_samples: bool,
    pub call_graph: Option<CallGraph>,
    /// Sample fields that were asked for, and those that were asked to be left out.
    pub fields: SampleType,
    pub omitted_fields: SampleType,
    /// Likewise for the kinds of side-band record.
    pub side_band: AttrFlags,
    pub omitted_side_band: AttrFlags,
    /// Privilege levels and parts of call chains to leave out.
    pub exclusions: AttrFlags,
    pub branches: BranchSampleType,
    pub user_registers: u64,
    pub interrupt_registers: u64,
    pub clock: Option<i32>,
    pub inherit: Option<bool>,
    /// One ring for each thread, not for each CPU.
    pub per_thread: bool,
    /// Whether each thread's count is recorded when it ends.
    pub thread_counts: bool,
    pub running_time: bool,
    pub overwrite: bool,
    pub unbuffered: bool,
    /// Whether to add an event for the time that threads spend waiting.
    pub off_cpu: bool,
    /// Whether the events begin switched off, and whether they can be switched at all.
    pub delayed: bool,
    pub controlled: bool,
    /// Bytes in each ring, if the user chose.
    pub ring_size: Option<usize>,
}

/// An event that is ready to be opened, but for the size of its snapshot if it is unwound while recording.
#[derive(Clone, Debug)]
pub struct Configured {
    pub event: Event,
    pub call_graph: Option<CallGraph>,
}

pub fn max_frequency() -> Option<u64> {
    procfs::kernel_setting("perf_event_max_sample_rate")
}

impl Sampling {
    /// Configures `events`. One of them also reports tasks and mappings: the first, or else a dummy added last.
    pub fn configure(&self, events: &[Event], target: &Target) -> Result<Vec<Configured>> {
        ensure!(self.frequency.is_none() || self.period.is_none(), "give either a frequency (-F) or a period (-c)");
        let frequency = self.allowed_frequency()?;
        let mut configured = Vec::new();
        for group in event::groups(events) {
            let start = configured.len();
            for event in group {
                ensure!(event.tool.is_none(), "'{}' can be counted with stat, but not sampled", event.name);
                configured.push(self.configure_one(event.clone(), target, frequency)?);
            }
            sample_by_leader(&mut configured[start..]);
        }
        if self.off_cpu {
            let unrestricted = Self { exclusions: AttrFlags::empty(), branches: Default::default(), ..self.clone() };
            let mut waits = unrestricted.configure_one(off_cpu_event(), target, frequency)?;
            // Its period is the length of the wait.
            waits.event.attr.sample_type |= SampleType::PERIOD;
            configured.push(waits);
        }
        ensure!(!configured.is_empty(), "there is no event to sample");
        let tracker = match self.needs_dummy(&configured[0].event, target) {
            true => {
                configured.push(Configured { event: self.dummy(target), call_graph: None });
                configured.len() - 1
            }
            false => 0,
        };
        let stores_snapshots = configured.iter().any(|it| matches!(it.call_graph, Some(CallGraph::Dwarf(_))));
        configured[tracker].event.attr.flags |= self.tracking(stores_snapshots);
        // Threads that start while rperf attaches can get an event twice, and only ids tell the two apart.
        if configured.len() > 1 || !target.pids.is_empty() && self.inherits(target) {
            configured.iter_mut().for_each(|it| it.event.attr.sample_type |= SampleType::IDENTIFIER);
        }
        Ok(configured)
    }

    fn allowed_frequency(&self) -> Result<u64> {
        let wanted = self.frequency.unwrap_or(DEFAULT_FREQUENCY);
        let Some(most) = max_frequency().filter(|&most| most < wanted && self.period.is_none()) else {
            return Ok(wanted);
        };
        let problem =
            format!("{wanted} Hz is above the limit of {most} Hz that kernel.perf_event_max_sample_rate sets");
        ensure!(!self.strict_frequency, "{problem}");
        notice!("rperf: {problem}; sampling at {most} Hz");
        Ok(most)
    }

    pub(super) fn inherits(&self, target: &Target) -> bool {
        !self.per_thread && self.inherit.unwrap_or(target.tids.is_empty())
    }

    /// Whether the first event would miss side-band records, by being off, elsewhere or overwritten.
    fn needs_dummy(&self, first: &Event, target: &Target) -> bool {
        let is_partial = first.cpus.is_some() || first.cgroup.is_some() || first.terms.inherit == Some(false);
        let overwrites = first.attr.flags.contains(AttrFlags::WRITE_BACKWARD);
        target.is_cpu_wide() || self.delayed || self.controlled || is_partial || overwrites
    }

    fn tracking(&self, stores_snapshots: bool) -> AttrFlags {
        use AttrFlags as F;
        let mut flags = F::MMAP | F::MMAP2 | F::BUILD_ID | F::COMM | F::COMM_EXEC | F::TASK | F::KSYMBOL | F::BPF_EVENT;
        // perf finds unwind tables through the mappings that are not executable.
        flags.set(F::MMAP_DATA, stores_snapshots || self.fields.contains(SampleType::ADDR));
        (flags | self.side_band) - self.omitted_side_band
    }

    /// What every event has, the dummy too.
    fn apply_common(&self, attr: &mut Attr, target: &Target) {
        attr.sample_type |= SampleType::IP | SampleType::TID | SampleType::TIME;
        attr.sample_type |= self.fields & (SampleType::CPU | SampleType::IDENTIFIER);
        attr.sample_type -= self.omitted_fields;
        attr.sample_type.set(SampleType::CPU, target.is_cpu_wide() || attr.sample_type.contains(SampleType::CPU));
        attr.read_format |= ReadFormat::ID | ReadFormat::LOST;
        attr.flags |= AttrFlags::SAMPLE_ID_ALL;
        attr.flags.set(AttrFlags::INHERIT, self.inherits(target));
        attr.flags.set(AttrFlags::ENABLE_ON_EXEC, target.is_command());
        attr.flags.set(AttrFlags::USE_CLOCKID, self.clock.is_some());
        attr.clockid = self.clock.unwrap_or(0);
    }

    fn dummy(&self, target: &Target) -> Event {
        let mut event = Event { name: "dummy:u".to_owned(), ..Event::default() };
        let flags = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
        event.attr = Attr { kind: kind::SOFTWARE, config: software::DUMMY, sample_period: 1, flags, ..event.attr };
        self.apply_common(&mut event.attr, target);
        // Keeping a whole machine's side band would make a flight recording grow without end.
        event.attr.flags.set(AttrFlags::WRITE_BACKWARD, self.overwrite && target.is_cpu_wide());
        event
    }

    fn configure_one(&self, mut event: Event, target: &Target, frequency: u64) -> Result<Configured> {
        let Event { attr, terms, modifiers, .. } = &mut event;
        self.apply_common(attr, target);
        if modifiers.precise_max {
            attr.set_precise_ip(3);
        }
        let is_tracepoint = attr.kind == kind::TRACEPOINT;
        let samples_each = (is_tracepoint || attr.kind == kind::BREAKPOINT) && self.frequency.is_none();
        let period = terms.period.or(self.period.or(samples_each.then_some(1)).filter(|_| terms.frequency.is_none()));
        attr.sample_period = if self.no_samples { 0 } else { period.or(terms.frequency).unwrap_or(frequency) };
        attr.flags.set(AttrFlags::FREQ, period.is_none());

        attr.sample_type |= self.fields;
        if is_tracepoint || attr.sample_type.contains(SampleType::RAW) {
            attr.sample_type |= SampleType::RAW | SampleType::CPU;
        }
        if is_tracepoint || period.is_none() {
            attr.sample_type |= SampleType::PERIOD;
        }
        attr.sample_type -= self.omitted_fields;
        terms.time.inspect(|&time| attr.sample_type.set(SampleType::TIME, time));
        terms.inherit.inspect(|&inherit| attr.flags.set(AttrFlags::INHERIT, inherit && !self.per_thread));
        attr.flags.set(AttrFlags::WRITE_BACKWARD, terms.overwrite.unwrap_or(self.overwrite));
        attr.flags.set(AttrFlags::ENABLE_ON_EXEC, target.is_command() && !self.delayed);
        attr.wakeup_events = self.unbuffered.into();

        let levels = AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL;
        if self.exclusions.intersects(levels) {
            attr.flags -= levels;
        }
        attr.flags |= self.exclusions;
        attr.sample_type.set(SampleType::READ, modifiers.sample_read);
        attr.flags.set(AttrFlags::INHERIT_STAT, self.thread_counts);
        if self.thread_counts || self.running_time {
            attr.read_format |= ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
        }
        attr.branch_sample_type = match terms.branch_type.as_deref() {
            Some("no") => BranchSampleType::empty(),
            Some(filter) => parse_branch_filter(filter)?,
            None => self.branches,
        };
        (attr.sample_regs_user, attr.sample_regs_intr) = (self.user_registers, self.interrupt_registers);

        let call_graph = self.call_graph_of(&event)?;
        let attr = &mut event.attr;
        call_graph.map_or(Ok(()), |call_graph| request_call_graph(attr, call_graph))?;
        attr.sample_max_stack = event.terms.max_stack.unwrap_or(attr.sample_max_stack);
        attr.sample_type.set(SampleType::BRANCH_STACK, !attr.branch_sample_type.is_empty());
        attr.sample_type.set(SampleType::REGS_USER, attr.sample_regs_user != 0);
        attr.sample_type.set(SampleType::REGS_INTR, attr.sample_regs_intr != 0);
        Ok(Configured { event, call_graph })
    }

    fn call_graph_of(&self, event: &Event) -> Result<Option<CallGraph>> {
        let terms = &event.terms;
        let frame_pointers = CallGraph::FramePointers { depth: 0, deferred: false };
        let inherited = self.call_graph.or(terms.max_stack.map(|_| frame_pointers));
        let size = terms.stack_size.map(|size| snapshot_size(&size.to_string())).transpose()?;
        let cannot_unwind = event.attr.flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER)
            || register_mask(Arch::host()) == 0
            || event.attr.is_dummy();
        Ok(match terms.call_graph.as_deref().map_or(Ok(inherited), CallGraph::parse)? {
            Some(CallGraph::Auto(_)) if cannot_unwind => Some(frame_pointers),
            Some(CallGraph::Auto(given)) => Some(CallGraph::Auto(size.or(given))),
            Some(CallGraph::Dwarf(given)) => Some(CallGraph::Dwarf(size.unwrap_or(given))),
            other => other,
        })
    }
}

/// The kernel switches threads, so leaving the kernel out, as the usual fallback does, would give no samples.
fn off_cpu_event() -> Event {
    let terms = Terms { period: Some(1), call_graph: Some("auto".to_owned()), ..Terms::default() };
    let modifiers = Modifiers { privilege: true, ..Modifiers::default() };
    Event {
        name: "context-switches (for --off-cpu)".to_owned(),
        attr: stacks::off_cpu_event(),
        terms,
        modifiers,
        ..Event::default()
    }
}

fn request_call_graph(attr: &mut Attr, call_graph: CallGraph) -> Result<()> {
    attr.sample_type |= SampleType::CALLCHAIN;
    match call_graph {
        CallGraph::Auto(_) => {}
        CallGraph::FramePointers { depth, deferred } => {
            attr.sample_max_stack = depth.min(procfs::kernel_setting("perf_event_max_stack").unwrap_or(depth));
            attr.flags.set(AttrFlags::DEFER_CALLCHAIN | AttrFlags::DEFER_OUTPUT, deferred);
            if Arch::host() == Arch::Arm64 {
                attr.sample_regs_user |= ARM64_LINK_REGISTER;
            }
        }
        CallGraph::Dwarf(size) => {
            attr.sample_type |= SampleType::STACK_USER;
            attr.sample_stack_user = size;
            attr.sample_regs_user |= register_mask(Arch::host());
            attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_USER;
        }
        CallGraph::LastBranches => {
            use BranchSampleType as B;
            ensure!(attr.branch_sample_type.is_empty(), "--call-graph lbr and -b or -j need the same hardware");
            attr.branch_sample_type = B::USER | B::CALL_STACK | B::NO_CYCLES | B::NO_FLAGS | B::HW_INDEX;
        }
    }
    Ok(())
}

/// With `:S` on a group, one event samples and carries the counts of all. That is the leader, unless it is only there
/// to make Intel's load sampling possible.
fn sample_by_leader(group: &mut [Configured]) {
    let sampler = usize::from(group.len() > 1 && group[0].event.name.contains("mem-loads-aux"));
    if group.len() == 1 || !group[sampler].event.modifiers.sample_read {
        return;
    }
    let model = group[sampler].clone();
    for (index, Configured { event, call_graph }) in group.iter_mut().enumerate() {
        event.attr.read_format |= ReadFormat::GROUP;
        if index != sampler && event.terms.period.or(event.terms.frequency).is_none() {
            // Readers show the sampler's fields under each member, so a member must describe the same layout.
            let Attr { sample_type, branch_sample_type, sample_regs_user, sample_stack_user, .. } = model.event.attr;
            event.attr = Attr { sample_type, branch_sample_type, sample_regs_user, sample_stack_user, ..event.attr };
            event.attr.sample_period = 0;
            event.attr.flags -= AttrFlags::FREQ;
            *call_graph = model.call_graph;
        }
    }
}
