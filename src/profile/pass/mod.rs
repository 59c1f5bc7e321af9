//! One worker's way through one batch: from samples to buckets.
//!
//! The tables are far larger than the CPU's caches. Samples are therefore taken a few dozen at a time through each
//! table in turn, in tight loops whose cache misses overlap.

mod values;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::places::{Naming, Places};
use super::spec::Target;
use super::{Attribute, CallOrder, FrameId, Mode, Profile, Spec, Unnamed, Weight};
use crate::perfdata::sample::Branch;
use crate::perfdata::{CpuMode, Sample};
use crate::pipeline::{Batch, Frame, Frames, Item, Session};
use crate::symbols::Lines;

/// The parent of a sample that has none.
const NO_PARENT: &str = "[other]";
/// A day of waiting, in slices of the usual length.
const MOST_SLICES: u64 = 1_000_000;
/// How many places wait before they are named.
const PLACES_AT_ONCE: usize = 256;

/// A profile in the making, with the caches that hold its ids.
pub(super) struct Part {
    pub profile: Profile,
    places: Places,
    /// Neighbouring samples come from a few threads.
    recent_contexts: [u32; 2],
    /// Per frame, whether it matches each [`Pattern`].
    matches: [Vec<Option<bool>>; 2],
}

#[derive(Clone, Copy)]
enum Pattern {
    Parent,
    IgnoredCallees,
}

impl Part {
    pub fn new(spec: &Spec) -> Self {
        Self {
            profile: Profile::new(spec),
            places: Places::default(),
            recent_contexts: [0; 2],
            matches: Default::default(),
        }
    }

    fn matches(&mut self, which: Pattern, pattern: &Regex, frame: FrameId) -> bool {
        let known = &mut self.matches[which as usize];
        known.resize(self.profile.frame_count(), None);
        let is_match = || self.profile.frame(frame).name().is_some_and(|name| pattern.is_match(name));
        *known[frame.index()].get_or_insert_with(is_match)
    }
}

/// What a worker keeps whichever profile it fills.
pub(super) struct Tools {
    frames: Frames,
    lines: Lines,
}

impl Tools {
    pub fn new(session: &Session) -> Self {
        Self { frames: Frames::new(session), lines: Lines::default() }
    }
}

/// What is counted once: a sample, one of its branches, or the part of a wait in one time slice.
struct Hit<'a, 'b> {
    item: &'a Item<'b>,
    sample: &'a Sample<'b>,
    target: &'a Target,
    leaf: Frame<'b>,
    branch: Option<&'a Branch>,
    time: u64,
    period: u64,
}

pub(super) struct Pass<'a, 'b> {
    session: &'a Session,
    spec: &'a Spec,
    part: &'a mut Part,
    tools: &'a mut Tools,
    /// The text ids of the names of the batch's threads.
    comms: Vec<Option<u32>>,
    /// For each hit that waits: its weight, and where its places end and later its key.
    waiting: Vec<(Weight, usize)>,
    /// For each: the leaf, then the stack.
    places: Vec<Frame<'b>>,
    /// For each: the event, then a value per attribute.
    contexts: Vec<u64>,
    /// For each: the context's number, the leaf, then the stack.
    keys: Vec<FrameId>,
    stack: Vec<Frame<'b>>,
    text: Vec<u8>,
}

impl<'a, 'b> Pass<'a, 'b> {
    pub fn new(
        session: &'a Session,
        spec: &'a Spec,
        part: &'a mut Part,
        tools: &'a mut Tools,
        batch: &Batch<'_>,
    ) -> Self {
        let (waiting, places, contexts, keys, stack, text) = Default::default();
        let comms = vec![None; batch.threads().len()];
        Self { session, spec, part, tools, comms, waiting, places, contexts, keys, stack, text }
    }

    #[inline(always)]
    pub fn sample(&mut self, item: &Item<'b>, sample: &Sample<'b>, target: &Target) -> Result<()> {
        if target.is_waiting {
            return self.wait(item, sample, target);
        } else if self.spec.filter.passes_moment(&sample.who) {
            self.take(item, sample, target, (sample.who.time, target.period.unwrap_or(sample.period)));
        }
        Ok(())
    }

    /// A wait lasts its period, of which only a part may be within the chosen times, or within one time slice.
    #[inline(never)]
    fn wait(&mut self, item: &Item<'b>, sample: &Sample<'b>, target: &Target) -> Result<()> {
        let Spec { filter, time_quantum: quantum, attributes, splits_waits, .. } = self.spec;
        let (mut end, mut left) = (sample.who.time, sample.period);
        let is_sliced = *splits_waits && attributes.contains(&Attribute::Time);
        ensure!(
            !is_sliced || left / quantum.max(&1) < MOST_SLICES,
            "a wait lasts over {MOST_SLICES} time slices; choose a longer --time-quantum"
        );
        while filter.passes_cpu(&sample.who) {
            let (time, length) = match end.checked_sub(1).filter(|_| is_sliced) {
                Some(last) => (last, left.min(1 + last % quantum.max(&1))),
                None => (end, left),
            };
            if let Some(period) = filter.time.overlap(end, length) {
                self.take(item, sample, target, (time, period));
            }
            (end, left) = (end.saturating_sub(length), left - length);
            if left == 0 {
                break;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, item: &Item<'b>, sample: &Sample<'b>, target: &Target, (time, period): (u64, u64)) {
        let leaf = item.leaf(sample);
        if self.spec.hide_unnamed && leaf.symbol().is_none() {
            return;
        }
        self.part.profile.events[target.event].sample_records += 1;
        let hit = Hit { item, sample, target, leaf, branch: None, time, period };
        match self.spec.mode {
            Mode::Normal => self.count(&hit),
            Mode::Memory => self.count(&Hit { period: sample.weights.0.max(1), ..hit }),
            Mode::Branch => {
                for branch in sample.branches.entries {
                    let leaf = item.frame_at_any_level(branch.to.get(), sample.who.time);
                    self.count(&Hit { leaf, branch: Some(branch), period: 1, ..hit });
                }
            }
        }
    }

    #[inline(always)]
    fn count(&mut self, hit: &Hit<'_, 'b>) {
        let event = &mut self.part.profile.events[hit.target.event];
        event.total += Weight { period: hit.period, samples: 1 };
        let latency = if hit.item.parallelism > 1 { hit.period / u64::from(hit.item.parallelism) } else { hit.period };
        event.latency = event.latency.saturating_add(latency);
        if !self.passes(hit) {
            return;
        }
        // Field by field. A copy of the whole would have to wait for the stores that have just made it.
        let Frame { address, mode, mapping, offset, .. } = hit.leaf;
        self.places.push(Frame { address, mode, mapping, offset, is_return: false });
        if self.spec.stack_detail.is_some() && hit.branch.is_none() {
            self.push_stack(hit);
        }
        self.contexts.push(hit.target.event as u64);
        for attribute in &self.spec.attributes {
            let value = self.value(attribute, hit);
            self.contexts.push(value);
        }
        self.waiting.push((Weight { period: hit.period, samples: 1 }, self.places.len()));
        if self.places.len() >= PLACES_AT_ONCE {
            self.flush();
        }
    }

    #[inline(always)]
    fn passes(&self, hit: &Hit<'_, 'b>) -> bool {
        let Spec { filter, socket, parallelism, .. } = self.spec;
        !matches!(hit.sample.cpu_mode(), CpuMode::GuestKernel | CpuMode::GuestUser)
            && filter.passes_thread(hit.item.thread)
            && (!filter.restricts_code() || filter.passes_code(&hit.leaf))
            && socket.is_none_or(|socket| socket == self.socket(hit.sample))
            && (parallelism.is_empty() || parallelism.binary_search(&hit.item.parallelism.into()).is_ok())
    }

    fn push_stack(&mut self, hit: &Hit<'_, 'b>) {
        let spec = self.spec;
        self.tools.frames.resolve(hit.item, hit.sample, &mut self.stack);
        let surplus = self.stack.len().saturating_sub(spec.max_stack);
        let kept = match spec.order {
            CallOrder::Callee => &self.stack[..self.stack.len() - surplus],
            CallOrder::Caller => &self.stack[surplus..],
        };
        self.places.extend(kept.iter().filter(|place| !spec.hide_unnamed || place.symbol().is_some()));
    }

    /// For a place that stands alone, with no inlined frames.
    fn plain_naming(&self) -> Naming {
        let unnamed = if self.spec.unnamed == Unnamed::ByBinary { Unnamed::ByBinary } else { Unnamed::ByOffset };
        Naming { is_for_stacks: false, detail: self.spec.leaf_detail, inline_frames: false, unnamed }
    }

    /// Adds the hits that wait to the profile.
    pub fn flush(&mut self) {
        self.part.places.prefetch(&self.places);
        self.make_keys();
        self.part.profile.add(&self.keys, &self.waiting);
        self.waiting.clear();
        self.places.clear();
        self.contexts.clear();
        self.keys.clear();
    }

    /// A hit that turns out to be unwanted waits no longer.
    fn make_keys(&mut self) {
        let (spec, plain) = (self.spec, self.plain_naming());
        let (leaf, caller) = (
            // Branches have no stacks, which leaves that way of naming free for perf's way with their targets.
            if spec.mode == Mode::Branch {
                Naming { is_for_stacks: true, unnamed: Unnamed::ByAddress, ..plain }
            } else {
                plain
            },
            Naming {
                is_for_stacks: true,
                detail: spec.stack_detail.unwrap_or_default(),
                inline_frames: spec.inline_frames,
                unnamed: spec.unnamed,
            },
        );
        let Self { part, tools, waiting, places, contexts, keys, .. } = self;
        let parent_position = spec.attributes.iter().position(|attribute| *attribute == Attribute::Parent);
        let mut first_place = 0;
        for ((_, end), context) in waiting.iter_mut().zip(contexts.chunks_exact_mut(1 + spec.attributes.len())) {
            let start = keys.len();
            keys.push(FrameId(0));
            for (index, place) in places[first_place..*end].iter().enumerate() {
                part.places.push(
                    &mut part.profile,
                    &mut tools.lines,
                    place,
                    if index == 0 { leaf } else { caller },
                    keys,
                );
            }
            let stack = start + 2;
            if let Some(pattern) = &spec.ignore_callees
                && let Some(outermost) =
                    keys[stack..].iter().rposition(|&frame| part.matches(Pattern::IgnoredCallees, pattern, frame))
            {
                keys.drain(stack..stack + outermost);
                keys[stack - 1] = keys[stack];
            }
            let parent = spec.parent.as_ref().and_then(|pattern| {
                let mut matching =
                    keys[stack..].iter().copied().filter(|&frame| part.matches(Pattern::Parent, pattern, frame));
                if spec.order == CallOrder::Callee { matching.next() } else { matching.next_back() }
            });
            if let Some(position) = parent_position {
                let name = parent.and_then(|frame| part.profile.frame(frame).name()).unwrap_or(NO_PARENT).to_owned();
                context[1 + position] = part.profile.intern_text(&name).into();
            }
            match spec.needs_parent && parent.is_none() {
                true => keys.truncate(start),
                false => keys[start] = FrameId(part.profile.contexts.intern_again(context, &mut part.recent_contexts)),
            }
            first_place = std::mem::replace(end, keys.len());
        }
        if spec.needs_parent {
            let mut start = 0;
            waiting.retain(|&(_, end)| end > std::mem::replace(&mut start, end));
        }
    }
}
