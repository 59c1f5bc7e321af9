//! Stacks as sequences of numbers that follow their contents, so that their order does not depend on thread timing.

use std::hash::Hash;

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::profile::Weight;

/// The distinct values in order, and the place among them of each value that was given.
pub fn rank<T: Hash + Ord + Send>(values: impl IntoIterator<Item = T>) -> (Vec<T>, Vec<u32>) {
    let mut ids = HashMap::<T, u32>::new();
    let identify = |value| {
        let next = ids.len() as u32;
        *ids.entry(value).or_insert(next)
    };
    let mut ranks: Vec<u32> = values.into_iter().map(identify).collect();
    let mut distinct: Vec<(T, u32)> = ids.into_iter().collect();
    distinct.par_sort_unstable();
    let mut rank_of_id = vec![0; distinct.len()];
    (0..).zip(&distinct).for_each(|(rank, &(_, id))| rank_of_id[id as usize] = rank);
    ranks.iter_mut().for_each(|id| *id = rank_of_id[*id as usize]);
    (distinct.into_iter().map(|(value, _)| value).collect(), ranks)
}

#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    length: u32,
    column: u32,
    weight: Weight,
}

impl Entry {
    #[inline]
    fn frames<'a>(&self, all: &'a [u32]) -> &'a [u32] {
        &all[self.start..][..self.length as usize]
    }
}

/// Weighted stacks. Each weight is in a column, which stands for an event or a recording.
#[derive(Default)]
pub struct Stacks {
    frames: Vec<u32>,
    entries: Vec<Entry>,
}

impl Stacks {
    /// `write` appends the stack's frames.
    #[inline]
    pub fn push(&mut self, column: usize, weight: Weight, write: impl FnOnce(&mut Vec<u32>)) {
        let start = self.frames.len();
        write(&mut self.frames);
        self.entries.push(Entry { start, length: (self.frames.len() - start) as u32, column: column as u32, weight });
    }

    /// Lets `change` rewrite the numbers of each stack.
    pub fn renumber(&mut self, change: impl Fn(&mut [u32])) {
        self.entries.iter().for_each(|entry| change(&mut self.frames[entry.start..][..entry.length as usize]));
    }

    /// Each distinct stack once, in order, so that those with a common start are neighbours.
    pub fn sorted(&mut self) -> impl Iterator<Item = Stack<'_>> {
        let frames = &self.frames[..];
        self.entries.par_sort_unstable_by(|left, right| left.frames(frames).cmp(right.frames(frames)));
        let equal = self.entries.chunk_by(move |left, right| left.frames(frames) == right.frames(frames));
        equal.map(move |entries| Stack { frames: entries[0].frames(frames), entries })
    }
}

#[derive(Clone, Copy)]
pub struct Stack<'a> {
    pub frames: &'a [u32],
    entries: &'a [Entry],
}

impl Stack<'_> {
    pub fn weight(&self, column: usize) -> Weight {
        let mut sum = Weight::default();
        self.entries.iter().filter(|entry| entry.column as usize == column).for_each(|entry| sum += entry.weight);
        sum
    }
}
