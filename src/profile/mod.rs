//! Samples summed by stack, and the rows and call trees made from them.
//!
//! A [`Collector`] sums samples into [`Bucket`]s, one per distinct context and stack, so memory follows the stacks
//! and not the file. Each worker fills a [`Profile`] of its own; [`Profile::merge`] joins those of workers, of
//! successive moments and of different recordings alike. Ids depend on which worker came first, so whatever is shown
//! must be ordered by content.

mod attribute;
mod cell;
mod collector;
mod frame;
mod intern;
mod keys;
mod layout;
mod measure;
mod merge;
mod pass;
mod places;
mod probing;
mod spec;
mod table;
mod tree;

use std::ops::AddAssign;
use std::sync::Arc;

use hashbrown::HashMap;

pub use self::attribute::{Attribute, TraceField};
pub use self::cell::Cell;
pub use self::collector::Collector;
use self::frame::{Frame, SharedDso};
pub use self::frame::{FrameId, FrameRef};
use self::intern::{Interner, SliceInterner};
pub use self::keys::{Align, Aspect, Key, KeyKind};
pub use self::layout::{Column, Layout, LayoutFlags, Mode};
pub use self::measure::Measure;
pub use self::merge::find_event;
pub use self::spec::{Detail, EventMap, Spec, Unnamed};
pub use self::table::{Query, Row, Table};
pub use self::tree::{CallNode, CallOrder, CallTrees};

/// How many samples, and the sum of their periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    pub period: u64,
    pub samples: u64,
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.period = self.period.saturating_add(other.period);
        self.samples += other.samples;
    }
}

/// One event of a profile. Its totals include the samples that filters on threads and code left out.
#[derive(Clone, Debug, Default)]
pub struct EventSummary {
    pub name: String,
    pub has_stacks: bool,
    /// Whether periods are nanoseconds.
    pub counts_time: bool,
    pub total: Weight,
    /// The sum of periods, each divided by the number of threads that were running.
    pub latency: u64,
    /// Fewer than `total.samples` where each branch of a sample counts as one.
    pub sample_records: u64,
}

/// The values of a sample's event and attributes. Equal contexts have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContextId(u32);

/// The samples with one context and one stack.
#[derive(Clone, Copy, Debug)]
pub struct Bucket<'a> {
    /// Its place in [`Profile::buckets`].
    pub index: u32,
    pub context: ContextId,
    /// The sampled function, never an inlined one.
    pub leaf: FrameId,
    /// Innermost first, normally from the sampled place on. Empty for a sample with no call chain.
    pub stack: &'a [FrameId],
    pub weight: Weight,
}

#[derive(Default)]
pub struct Profile {
    pub events: Vec<EventSummary>,
    /// Whether functions with one name in one binary are the same, wherever they start: true across recordings.
    pub matches_by_name: bool,
    /// Whether all code with no name in one binary is one function, since its addresses move between builds.
    pub joins_unnamed: bool,
    attributes: Vec<Attribute>,
    dsos: Interner<SharedDso>,
    texts: Interner<Arc<str>>,
    frames: Interner<Frame>,
    /// The event, then a value per attribute.
    contexts: SliceInterner<u64>,
    /// The context's number, the leaf, then the stack.
    stacks: SliceInterner<FrameId>,
    weights: Vec<Weight>,
    /// The latest name that each thread was sampled under, and when.
    thread_names: HashMap<i32, (u64, Arc<str>)>,
}

impl Profile {
    /// An empty profile, which can take in those made with the same spec.
    pub fn new(spec: &Spec) -> Self {
        Self { events: spec.events.summaries.clone(), attributes: spec.attributes.clone(), ..Self::default() }
    }

    pub fn bucket_count(&self) -> usize {
        self.weights.len()
    }

    #[inline]
    pub fn bucket(&self, index: u32) -> Bucket<'_> {
        let (key, weight) = (self.stacks.get(index), self.weights[index as usize]);
        Bucket { index, context: ContextId(key[0].0), leaf: key[1], stack: &key[2..], weight }
    }

    pub fn buckets(&self) -> impl Iterator<Item = Bucket<'_>> + Clone {
        (0..self.weights.len() as u32).map(|index| self.bucket(index))
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> FrameRef<'_> {
        FrameRef::new(self, self.frames.get(id.0))
    }

    /// In the order of [`FrameId::index`].
    pub fn frame_ids(&self) -> impl Iterator<Item = FrameId> + use<> {
        (0..self.frames.len() as u32).map(FrameId)
    }

    /// An index into [`Self::events`].
    #[inline]
    pub fn event_of(&self, context: ContextId) -> usize {
        self.contexts.get(context.0)[0] as usize
    }

    /// `None` if the spec did not ask for the attribute.
    pub fn number(&self, context: ContextId, attribute: &Attribute) -> Option<u64> {
        let position = self.attributes.iter().position(|known| known == attribute)?;
        Some(self.contexts.get(context.0)[1 + position])
    }

    /// For an attribute that is text, such as [`Attribute::Comm`].
    pub fn text(&self, context: ContextId, attribute: &Attribute) -> Option<&str> {
        self.number(context, attribute).filter(|_| attribute.is_text()).map(|id| &**self.texts.get(id as u32))
    }

    /// For an attribute that is a place, such as a branch's source.
    pub fn place(&self, context: ContextId, attribute: &Attribute) -> Option<FrameRef<'_>> {
        self.number(context, attribute).filter(|_| attribute.is_frame()).map(|id| self.frame(FrameId(id as u32)))
    }

    /// The latest name of a sampled thread or process, if the spec asked for thread or process ids.
    pub fn thread_name(&self, tid: i32) -> Option<&str> {
        self.thread_names.get(&tid).map(|(_, name)| &**name)
    }

    /// Adds a few dozen keys, which lie end to end. `ends` has each one's weight and where it ends.
    #[inline]
    fn add(&mut self, keys: &[FrameId], ends: &[(Weight, usize)]) {
        let keys = ends.iter().scan(0, |start, &(_, end)| Some(&keys[std::mem::replace(start, end)..end]));
        for (&index, &(weight, _)) in self.stacks.intern_all(keys).iter().zip(ends) {
            match self.weights.get_mut(index as usize) {
                Some(sum) => *sum += weight,
                None => self.weights.push(weight),
            }
        }
    }

    fn intern_text(&mut self, text: &str) -> u32 {
        self.texts.intern_with(text, || text.into())
    }

    fn name_thread(&mut self, tid: i32, time: u64, name: &Arc<str>) {
        let known = self.thread_names.entry(tid).or_insert_with(|| (time, name.clone()));
        if known.1 != *name && (known.0, &known.1) < (time, name) {
            known.1 = name.clone();
        }
        known.0 = known.0.max(time);
    }
}
