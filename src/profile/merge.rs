//! Adding one profile to another, by content.

use rayon::prelude::*;

use super::frame::{Frame, NONE};
use super::{Attribute, Bucket, EventSummary, FrameId, Profile, Weight};

const BUCKETS_AT_ONCE: usize = 32;

impl Profile {
    /// Adds a profile that has the same attributes. Events are matched by name, and those that are new are appended.
    pub fn merge(&mut self, other: &Self) {
        self.merge_weighted(other, |bucket| Some(bucket.weight));
    }

    /// Adds another recording, whose events may have other modifiers and whose binaries may be other builds.
    pub fn merge_recording(&mut self, mut other: Self) {
        for index in 0..other.events.len() {
            let name = find_event(&self.events, &other.events[index].name).map(|known| &self.events[known].name);
            if let Some(name) = name.filter(|&name| other.events.iter().all(|event| event.name != *name)) {
                other.events[index].name.clone_from(name);
            }
        }
        self.merge(&other);
        self.matches_by_name = true;
    }

    /// Merges in pairs, in parallel, the smaller into the larger.
    pub(super) fn merge_all(parts: Vec<Self>) -> Self {
        let merge = |first: Self, second: Self| {
            let is_larger = first.bucket_count() >= second.bucket_count();
            let (mut larger, smaller) = if is_larger { (first, second) } else { (second, first) };
            larger.merge(&smaller);
            larger
        };
        parts.into_par_iter().reduce_with(merge).unwrap_or_default()
    }

    /// A copy in which each bucket has the weight that `reweigh` gives it, or is gone with all that only it used.
    /// The events' totals are those of the buckets that remain.
    pub fn reweighed(&self, reweigh: impl FnMut(&Bucket<'_>) -> Option<Weight>) -> Self {
        let (attributes, matches_by_name) = (self.attributes.clone(), self.matches_by_name);
        let mut copy = Self { attributes, matches_by_name, ..Self::default() };
        copy.merge_weighted(self, reweigh);
        let mut totals = vec![Weight::default(); copy.events.len()];
        copy.buckets().for_each(|bucket| totals[copy.event_of(bucket.context)] += bucket.weight);
        for (event, total) in copy.events.iter_mut().zip(totals) {
            (event.total, event.latency, event.sample_records) = (total, total.period, total.samples);
        }
        copy
    }

    fn merge_weighted(&mut self, other: &Self, mut reweigh: impl FnMut(&Bucket<'_>) -> Option<Weight>) {
        let mut import = Import {
            events: self.merge_events(other),
            frames: vec![NONE; other.frames.len()],
            contexts: vec![NONE; other.contexts.len()],
            from: other,
            into: self,
        };
        let (mut keys, mut ends, mut buckets) = (Vec::new(), Vec::new(), other.buckets().peekable());
        while buckets.peek().is_some() {
            for bucket in buckets.by_ref().take(BUCKETS_AT_ONCE) {
                let Some(weight) = reweigh(&bucket) else { continue };
                keys.push(FrameId(import.context(bucket.context.0)));
                keys.extend([bucket.leaf].iter().chain(bucket.stack).map(|&frame| import.frame(frame)));
                ends.push((weight, keys.len()));
            }
            import.into.add(&keys, &ends);
            ends.clear();
            keys.clear();
        }
    }

    /// Gives this profile's index for each of the other's events.
    fn merge_events(&mut self, other: &Self) -> Vec<u64> {
        let mut unmatched = hashbrown::HashMap::<String, Vec<usize>>::new();
        for (index, event) in self.events.iter().enumerate().rev() {
            unmatched.entry_ref(&event.name).or_default().push(index);
        }
        let merge = |event: &EventSummary| {
            let Some(index) = unmatched.get_mut(&event.name).and_then(Vec::pop) else {
                self.events.push(event.clone());
                return self.events.len() as u64 - 1;
            };
            let known = &mut self.events[index];
            known.total += event.total;
            known.latency = known.latency.saturating_add(event.latency);
            known.sample_records += event.sample_records;
            known.has_stacks |= event.has_stacks;
            index as u64
        };
        other.events.iter().map(merge).collect()
    }
}

/// Translates ids on first use, so that nothing unused is copied.
struct Import<'a> {
    from: &'a Profile,
    into: &'a mut Profile,
    events: Vec<u64>,
    frames: Vec<u32>,
    contexts: Vec<u32>,
}

impl Import<'_> {
    fn text(&mut self, id: u32) -> u32 {
        if id == NONE { NONE } else { self.into.texts.intern(self.from.texts.get(id)) }
    }

    #[inline]
    fn frame(&mut self, id: FrameId) -> FrameId {
        if self.frames[id.index()] == NONE {
            let frame = *self.from.frames.get(id.0);
            let dso = if frame.dso == NONE { NONE } else { self.into.dsos.intern(self.from.dsos.get(frame.dso)) };
            let frame =
                Frame { dso, inlined_name: self.text(frame.inlined_name), file: self.text(frame.file), ..frame };
            self.frames[id.index()] = self.into.frames.intern(&frame);
        }
        FrameId(self.frames[id.index()])
    }

    fn context(&mut self, id: u32) -> u32 {
        if self.contexts[id as usize] == NONE {
            let from = self.from;
            let mut values = from.contexts.get(id).to_vec();
            values[0] = self.events[values[0] as usize];
            for (value, attribute) in values[1..].iter_mut().zip(&from.attributes) {
                if attribute.is_text() {
                    *value = self.text(*value as u32).into();
                } else if attribute.is_frame() {
                    *value = self.frame(FrameId(*value as u32)).0.into();
                } else if let (Attribute::Pid | Attribute::Tid, Some((time, name))) =
                    (attribute, from.thread_names.get(&(*value as i32)))
                {
                    self.into.name_thread(*value as i32, *time, name);
                }
            }
            self.contexts[id as usize] = self.into.contexts.intern(&values);
        }
        self.contexts[id as usize]
    }
}

/// The event with this name, or else the first that differs only in its modifiers, as `cycles:P` does from `cycles`,
/// or else the other clock: `record` picks one or the other by its target, and both measure time on a CPU.
pub fn find_event(events: &[EventSummary], name: &str) -> Option<usize> {
    fn bare(name: &str) -> &str {
        let is_modifiers = |letters: &str| letters.chars().all(|letter| "ukhIGHpPSDWebRX".contains(letter));
        name.rsplit_once(':').filter(|(_, letters)| is_modifiers(letters)).map_or(name, |(bare, _)| bare)
    }
    let exact = events.iter().position(|event| event.name == name);
    let is_clock = |name: &str| ["cpu-clock", "task-clock"].contains(&bare(name));
    exact
        .or_else(|| events.iter().position(|event| bare(&event.name).eq_ignore_ascii_case(bare(name))))
        .or_else(|| events.iter().position(|event| is_clock(&event.name) && is_clock(name)))
}
