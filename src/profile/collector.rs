//! The sink that sums samples into a profile.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use regex_lite::Regex;

use super::places::{Naming, Places};
use super::spec::Target;
use super::{Attribute, CallOrder, FrameId, Mode, Profile, Spec, Weight};
use crate::machine::Thread;
use crate::perfdata::sample::Branch;
use crate::perfdata::{CpuMode, RecordType, Sample};
use crate::pipeline::{self, Batch, Frame, Frames, Item, Session, Sink};
use crate::symbols::Lines;

/// The parent of a sample that has none.
const NO_PARENT: &str = "[other]";

/// Call trees are printed by recursion, and a stack can be thousands of frames deep.
const THREAD_STACK_SIZE: usize = 32 << 20;

/// A sink whose result can be taken while the pipeline runs.
pub struct Collector<'a> {
    session: &'a Session,
    spec: &'a Spec,
    /// One per worker, which holds its lock for a batch at a time.
    parts: Vec<Mutex<Part>>,
    workers_started: AtomicUsize,
}

/// A profile in the making, with the caches that hold its ids.
struct Part {
    profile: Profile,
    places: Places,
    /// Per frame, whether it matches the parent pattern and the pattern for ignored callees.
    matches: [Vec<Option<bool>>; 2],
}

impl Part {
    fn new(spec: &Spec) -> Self {
        Self { profile: Profile::new(spec), places: Places::default(), matches: Default::default() }
    }

    fn matches(&mut self, which: usize, pattern: &Regex, frame: FrameId) -> bool {
        let known = &mut self.matches[which];
        known.resize(self.profile.frame_count(), None);
        *known[frame.index()]
            .get_or_insert_with(|| self.profile.frame(frame).name().is_some_and(|name| pattern.is_match(name)))
    }
}

pub struct Worker {
    part: usize,
    frames: Frames,
    lines: Lines,
}

impl<'a> Collector<'a> {
    pub fn new(session: &'a Session, spec: &'a Spec) -> Self {
        // Merging and tables run on this pool. It fails only if it has been built before.
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(pipeline::thread_count())
            .stack_size(THREAD_STACK_SIZE)
            .build_global();
        let parts = (0..pipeline::thread_count()).map(|_| Mutex::new(Part::new(spec))).collect();
        Self { session, spec, parts, workers_started: AtomicUsize::new(0) }
    }

    /// The samples since the last call.
    pub fn take(&self) -> Profile {
        let take = |index| std::mem::replace(&mut *self.part(index), Part::new(self.spec)).profile;
        Profile::merge_all((0..self.parts.len()).map(take).collect())
    }

    fn part(&self, index: usize) -> MutexGuard<'_, Part> {
        self.parts[index % self.parts.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for Collector<'_> {
    type Worker = Worker;
    type Output = ();

    fn worker(&self) -> Worker {
        let part = self.workers_started.fetch_add(1, Ordering::Relaxed);
        Worker { part, frames: Frames::new(self.session), lines: Lines::default() }
    }

    fn process(&self, worker: &mut Worker, batch: &Batch<'_>) -> Result<()> {
        let mut pass = Pass {
            session: self.session,
            spec: self.spec,
            part: &mut self.part(worker.part),
            worker,
            comms: vec![None; batch.threads().len()],
            places: Vec::new(),
            key: Vec::new(),
            context: Vec::new(),
            text: Vec::new(),
        };
        let mut sample = Sample::default();
        for item in batch.items() {
            if let (RecordType::SAMPLE, Some(target)) = (item.record.kind, &self.spec.events.targets[item.event_index]) {
                item.read_sample(&mut sample)?;
                pass.sample(&item, &sample, target);
            }
        }
        Ok(())
    }
}

/// One worker's way through one batch.
struct Pass<'a, 'b> {
    session: &'a Session,
    spec: &'a Spec,
    part: &'a mut Part,
    worker: &'a mut Worker,
    /// The text ids of the names of the batch's threads.
    comms: Vec<Option<u32>>,
    places: Vec<Frame<'b>>,
    /// The bucket's key: room for the context, the leaf, then the stack.
    key: Vec<FrameId>,
    context: Vec<u64>,
    text: Vec<u8>,
}

/// What is counted once: a sample, or one of its branches.
struct Hit<'a, 'b> {
    item: &'a Item<'b>,
    sample: &'a Sample<'b>,
    target: &'a Target,
    leaf: &'a Frame<'b>,
    branch: Option<&'a Branch>,
    period: u64,
}

impl<'b> Pass<'_, 'b> {
    #[inline]
    fn sample(&mut self, item: &Item<'b>, sample: &Sample<'b>, target: &Target) {
        if !self.spec.filter.passes_moment(&sample.who) {
            return;
        }
        let leaf = &item.leaf(sample);
        if self.spec.hide_unnamed && leaf.symbol().is_none() {
            return;
        }
        self.part.profile.events[target.event].sample_records += 1;
        let hit = Hit { item, sample, target, leaf, branch: None, period: target.period.unwrap_or(sample.period) };
        match self.spec.mode {
            Mode::Normal => self.count(&hit),
            Mode::Memory => self.count(&Hit { period: sample.weights.0.max(1), ..hit }),
            Mode::Branch => {
                for branch in sample.branches.entries {
                    let leaf = &item.frame_at_any_level(branch.to.get(), sample.who.time);
                    self.count(&Hit { leaf, branch: Some(branch), period: 1, ..hit });
                }
            }
        }
    }

    #[inline]
    fn count(&mut self, hit: &Hit<'_, 'b>) {
        let (spec, weight) = (self.spec, Weight { period: hit.period, samples: 1 });
        let event = &mut self.part.profile.events[hit.target.event];
        event.total += weight;
        let latency = if hit.item.parallelism > 1 { hit.period / u64::from(hit.item.parallelism) } else { hit.period };
        event.latency = event.latency.saturating_add(latency);
        if !self.passes(hit) {
            return;
        }
        self.key.clear();
        self.key.push(FrameId(0));
        self.push_place(hit.leaf, hit.branch.is_some());
        if spec.stack_detail.is_some() && hit.branch.is_none() {
            self.push_stack(hit);
        }
        if spec.needs_parent && self.parent().is_none() {
            return;
        }
        self.context.clear();
        self.context.push(hit.target.event as u64);
        for attribute in &spec.attributes {
            let value = self.value(attribute, hit);
            self.context.push(value);
        }
        self.key[0] = FrameId(self.part.profile.contexts.intern(&self.context));
        self.part.profile.add(&self.key, weight);
    }

    #[inline]
    fn passes(&self, hit: &Hit<'_, 'b>) -> bool {
        let Spec { filter, socket, parallelism, .. } = self.spec;
        let passes_code = || filter.passes_code(hit.leaf.mapping.map(|mapping| &*mapping.dso), hit.leaf.symbol());
        !matches!(hit.sample.cpu_mode(), CpuMode::GuestKernel | CpuMode::GuestUser)
            && filter.passes_thread(hit.item.thread)
            && (!filter.restricts_code() || passes_code())
            && socket.is_none_or(|socket| socket == self.socket(hit.sample))
            && (parallelism.is_empty() || parallelism.binary_search(&hit.item.parallelism.into()).is_ok())
    }

    /// Appends one frame to the key, with no inlined ones.
    #[inline]
    fn push_place(&mut self, place: &Frame<'_>, by_address: bool) {
        let naming = Naming { detail: self.spec.leaf_detail, inline_frames: false, unnamed_by_address: by_address };
        self.part.places.push(&mut self.part.profile, &mut self.worker.lines, place, naming, &mut self.key);
    }

    fn push_stack(&mut self, hit: &Hit<'_, 'b>) {
        let spec = self.spec;
        self.worker.frames.resolve(hit.item, hit.sample, &mut self.places);
        let surplus = self.places.len().saturating_sub(spec.max_stack);
        let kept = match spec.order {
            CallOrder::Callee => &self.places[..self.places.len() - surplus],
            CallOrder::Caller => &self.places[surplus..],
        };
        let naming = Naming {
            detail: spec.stack_detail.unwrap_or_default(),
            inline_frames: spec.inline_frames,
            unnamed_by_address: spec.unnamed_callers_by_address,
        };
        for place in kept.iter().filter(|place| !spec.hide_unnamed || place.symbol().is_some()) {
            self.part.places.push(&mut self.part.profile, &mut self.worker.lines, place, naming, &mut self.key);
        }
        if let Some(pattern) = &spec.ignore_callees
            && let Some(outermost) = self.key[2..].iter().rposition(|&frame| self.part.matches(1, pattern, frame))
        {
            self.key.drain(2..2 + outermost);
            self.key[1] = self.key[2];
        }
    }

    fn parent(&mut self) -> Option<FrameId> {
        let pattern = self.spec.parent.as_ref()?;
        let mut matching = self.key[2..].iter().copied().filter(|&frame| self.part.matches(0, pattern, frame));
        if self.spec.order == CallOrder::Callee { matching.next() } else { matching.next_back() }
    }

    fn socket(&self, sample: &Sample<'_>) -> i32 {
        let topology = self.session.header.features.cpu_topology.as_ref();
        topology.and_then(|topology| topology.places.get(sample.who.cpu as usize)).map_or(-1, |place| place.socket)
    }

    #[inline]
    fn value(&mut self, attribute: &Attribute, hit: &Hit<'_, 'b>) -> u64 {
        let Hit { item, sample, .. } = *hit;
        match attribute {
            Attribute::Comm => {
                let comm = &mut self.comms[item.thread_index];
                (*comm.get_or_insert_with(|| self.part.profile.intern_text(&item.thread.comm))).into()
            }
            Attribute::Pid | Attribute::Tid => {
                let Thread { pid, tid, comm, process_comm, .. } = item.thread;
                let (id, name) = if *attribute == Attribute::Pid { (*pid, process_comm) } else { (*tid, comm) };
                self.part.profile.name_thread(id, sample.who.time, name);
                id as u64
            }
            Attribute::Cpu => sample.who.cpu as u64,
            Attribute::Socket => self.socket(sample) as u64,
            Attribute::Time => sample.who.time - sample.who.time % self.spec.time_quantum.max(1),
            Attribute::Parallelism => item.parallelism.into(),
            Attribute::Waiting => hit.target.is_waiting.into(),
            Attribute::CgroupDevice => item.thread.cgroup_namespace.0,
            Attribute::CgroupInode => item.thread.cgroup_namespace.1,
            Attribute::Ip => hit.leaf.address,
            Attribute::MappingSize => hit.leaf.mapping.map_or(0, |mapping| mapping.end - mapping.start),
            Attribute::CodePageSize => sample.code_page_size,
            Attribute::Weight(0) => sample.weights.0,
            Attribute::Weight(1) => sample.weights.1.into(),
            Attribute::Weight(_) => sample.weights.2.into(),
            Attribute::Transaction => sample.transaction,
            Attribute::DataSource => sample.data_source,
            Attribute::DataAddress => sample.address,
            Attribute::PhysicalAddress => sample.physical_address,
            Attribute::DataPageSize => sample.data_page_size,
            Attribute::BranchFlags(mask) => hit.branch.map_or(0, |branch| branch.flags.get() & mask),
            Attribute::Code => self.place_value(hit, hit.leaf.address),
            Attribute::Data => self.place_value(hit, sample.address),
            Attribute::BranchFrom => self.place_value(hit, hit.branch.map_or(0, |branch| branch.from.get())),
            Attribute::BranchTo => self.place_value(hit, hit.branch.map_or(0, |branch| branch.to.get())),
            Attribute::Parent | Attribute::Cgroup | Attribute::Trace | Attribute::Field(_) => {
                self.text_value(attribute, hit)
            }
        }
    }

    fn place_value(&mut self, hit: &Hit<'_, 'b>, address: u64) -> u64 {
        let place = match hit.branch {
            Some(_) => hit.item.frame_at_any_level(address, hit.sample.who.time),
            None => hit.item.frame(address, hit.sample.cpu_mode(), hit.sample.who.time),
        };
        self.push_place(&place, false);
        self.key.pop().map_or(0, |frame| frame.0.into())
    }

    fn text_value(&mut self, attribute: &Attribute, hit: &Hit<'_, 'b>) -> u64 {
        let Hit { item, sample, .. } = *hit;
        let names = |address| {
            let place = item.frame(address, CpuMode::Kernel, sample.who.time);
            place.symbol().map(|symbol| (symbol.name(), place.offset - symbol.start))
        };
        self.text.clear();
        match (attribute, self.session.format(item.event)) {
            (Attribute::Parent, _) => {
                let name = self.parent().and_then(|frame| self.part.profile.frame(frame).name());
                self.text.extend_from_slice(name.unwrap_or(NO_PARENT).as_bytes());
            }
            (Attribute::Cgroup, _) => {
                let absent = if sample.cgroup == 0 { "N/A" } else { "unknown" };
                self.text
                    .extend_from_slice(item.system.cgroup_path(sample.cgroup).map_or(absent, |path| path).as_bytes());
            }
            (Attribute::Trace, Some(format)) if self.spec.raw_trace => {
                format.print_fields(sample.raw, &names, &mut self.text)
            }
            (Attribute::Trace, Some(format)) => format.print(sample.raw, &names, &mut self.text),
            (Attribute::Field(wanted), Some(format)) if wanted.event == item.event_index => {
                if !wanted.is_raw && !self.spec.raw_trace {
                    format.print(sample.raw, &names, &mut self.text);
                }
                match (printed_field(&self.text, &wanted.name).map(<[u8]>::to_vec), format.field(&wanted.name)) {
                    (Some(printed), _) => self.text = printed,
                    (None, field) => {
                        self.text.clear();
                        field.inspect(|field| format.print_field(field, sample.raw, &names, &mut self.text));
                    }
                }
            }
            _ => self.text.extend_from_slice(b"N/A"),
        }
        self.part.profile.intern_text(&String::from_utf8_lossy(&self.text)).into()
    }
}

/// The value in the word `name=value` of a printed tracepoint.
fn printed_field<'a>(printed: &'a [u8], name: &str) -> Option<&'a [u8]> {
    printed.split(|&byte| byte == b' ').find_map(|word| word.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
}
