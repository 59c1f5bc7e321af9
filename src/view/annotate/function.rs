//! The samples of one function, by instruction.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::profile::{Profile, Weight};
use crate::symbols::{Dso, Symbol};

#[derive(Clone, Debug)]
pub struct Function {
    pub dso: Arc<Dso>,
    /// An offset in the DSO.
    pub start: u64,
    /// One per event, as are the others.
    pub totals: Vec<Weight>,
    /// Of the whole profile.
    pub event_totals: Vec<Weight>,
    /// By distance from the start.
    pub(super) weights: BTreeMap<u64, Vec<Weight>>,
}

impl Function {
    /// Every named function with samples of these events, hottest first. The profile's `leaf_detail` must be
    /// `Address` or finer.
    pub fn all(profile: &Profile, events: &[usize]) -> Vec<Self> {
        Self::matching(profile, events, |_, _| true)
    }

    /// The function that starts at an offset, even if it has no samples of its own.
    pub fn at(profile: &Profile, events: &[usize], dso: &Arc<Dso>, start: u64) -> Self {
        let found = Self::matching(profile, events, |own, symbol| own.id() == dso.id() && symbol.start == start).pop();
        found.unwrap_or_else(|| Self::empty(profile, events, dso, start))
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        self.dso.symbol(self.start)
    }

    pub fn name(&self) -> &str {
        self.symbol().map_or("[unknown]", Symbol::name)
    }

    fn empty(profile: &Profile, events: &[usize], dso: &Arc<Dso>, start: u64) -> Self {
        let event_totals = events.iter().map(|&event| profile.events[event].total).collect();
        let totals = vec![Weight::default(); events.len()];
        Self { dso: dso.clone(), start, totals, event_totals, weights: BTreeMap::new() }
    }

    fn matching(profile: &Profile, events: &[usize], is_wanted: impl Fn(&Dso, &Symbol) -> bool) -> Vec<Self> {
        let mut functions = BTreeMap::new();
        for bucket in profile.buckets() {
            let (leaf, event) = (profile.frame(bucket.leaf), profile.event_of(bucket.context));
            if let Some(column) = events.iter().position(|&shown| shown == event)
                && let (Some(dso), Some(symbol)) = (leaf.dso(), leaf.symbol())
                && is_wanted(dso, symbol)
            {
                // One file can be several DSOs, as when its records know it by inode and by build id.
                let key = (dso.long_name(), dso.build_id(), symbol.start, symbol.name());
                let function = functions.entry(key).or_insert_with(|| Self::empty(profile, events, dso, symbol.start));
                let weights = function.weights.entry(leaf.offset().wrapping_sub(symbol.start));
                weights.or_insert_with(|| vec![Weight::default(); events.len()])[column] += bucket.weight;
                function.totals[column] += bucket.weight;
            }
        }
        let mut functions: Vec<Self> = functions.into_values().collect();
        functions
            .sort_by_cached_key(|function| Reverse(function.totals.iter().map(|sum| sum.period).collect::<Vec<_>>()));
        functions
    }
}
