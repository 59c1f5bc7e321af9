//! Tables that give each distinct value a small number.

use std::borrow::Borrow;
use std::hash::Hash;

use rayon::prelude::*;
use zerocopy::IntoBytes;

use super::probing::{self, Probing};
use crate::sys::memory::{prefetch, prefetch_value};

/// So many slices stay in a core's own cache.
const CACHED_SLICES: usize = 16_384;

/// For each id below `count`, how many distinct values are less than its own.
pub fn ranks<T: Ord + Send>(count: usize, value: impl Fn(u32) -> T + Sync) -> Vec<u32> {
    let mut values: Vec<(T, u32)> = (0..count as u32).into_par_iter().map(|id| (value(id), id)).collect();
    values.par_sort_unstable_by(|left, right| left.0.cmp(&right.0));
    let mut ranks = vec![0; count];
    for (rank, equal) in (0..).zip(values.chunk_by(|left, right| left.0 == right.0)) {
        equal.iter().for_each(|&(_, id)| ranks[id as usize] = rank);
    }
    ranks
}

/// The id for which `is_equal` holds, or else the next unused one, and whether it is new.
#[inline(always)]
fn find_or_add(index: &mut Probing<u32>, hash: probing::Hash, is_equal: impl Fn(u32) -> bool) -> (u32, bool) {
    let next = index.len() as u32;
    let id = *index.find_or_add(hash, |&id| is_equal(id), || next);
    (id, id == next)
}

pub(super) struct Interner<T> {
    values: Vec<T>,
    index: Probing<u32>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), index: Probing::default() }
    }
}

impl<T: Hash + Eq + Clone> Interner<T> {
    #[inline]
    pub fn intern(&mut self, value: &T) -> u32 {
        self.intern_with(value, || value.clone())
    }

    #[inline]
    pub fn intern_with<B: Hash + Eq + ?Sized>(&mut self, value: &B, make: impl FnOnce() -> T) -> u32
    where
        T: Borrow<B>,
    {
        let hash = self.index.hash(value);
        let (id, is_new) = find_or_add(&mut self.index, hash, |id| self.values[id as usize].borrow() == value);
        if is_new {
            self.values.push(make());
        }
        id
    }

    #[inline]
    pub fn get(&self, id: u32) -> &T {
        &self.values[id as usize]
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }
}

/// Keeps all slices end to end in one allocation.
pub(super) struct SliceInterner<T> {
    items: Vec<T>,
    /// Where each slice starts, and where the last one ends.
    bounds: Vec<usize>,
    index: Probing<u32>,
    /// The hashes and ids of [`Self::intern_all`].
    scratch: (Vec<probing::Hash>, Vec<u32>),
}

impl<T> Default for SliceInterner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0], index: Probing::default(), scratch: Default::default() }
    }
}

impl<T: Copy + Eq + IntoBytes + zerocopy::Immutable> SliceInterner<T> {
    #[inline(always)]
    pub fn intern(&mut self, slice: &[T]) -> u32 {
        self.intern_hashed(slice, self.index.hash(slice.as_bytes()))
    }

    #[inline(always)]
    fn intern_hashed(&mut self, slice: &[T], hash: probing::Hash) -> u32 {
        let Self { items, bounds, index, .. } = self;
        let is_equal = |id: u32| items[bounds[id as usize]..bounds[id as usize + 1]].iter().eq(slice);
        let (id, is_new) = find_or_add(index, hash, is_equal);
        if is_new {
            items.extend_from_slice(slice);
            bounds.push(items.len());
        }
        id
    }

    /// The same, with no hashing if it is one of the `recent` ones.
    #[inline(always)]
    pub fn intern_again(&mut self, slice: &[T], recent: &mut [u32; 2]) -> u32 {
        let known = recent.iter().copied().find(|&id| (id as usize) < self.len() && self.get(id).iter().eq(slice));
        known.unwrap_or_else(|| {
            *recent = [self.intern(slice), recent[0]];
            recent[0]
        })
    }

    /// Gives the ids of a few dozen slices. Each step is taken for all of them, so that their cache misses overlap.
    #[inline]
    pub fn intern_all<'a>(&mut self, slices: impl Iterator<Item = &'a [T]> + Clone) -> &[u32]
    where
        T: 'a,
    {
        let (mut hashes, mut ids) = std::mem::take(&mut self.scratch);
        hashes.extend(
            slices.clone().map(|slice| self.index.hash(slice.as_bytes())).inspect(|&it| self.index.prefetch(it)),
        );
        ids.clear();
        if self.len() >= CACHED_SLICES {
            let guesses = hashes.iter().filter_map(|&hash| self.index.guess(hash));
            ids.extend(guesses.inspect(|&id| prefetch_value(&self.bounds[id as usize])));
            ids.drain(..).for_each(|id| prefetch(self.get(id).as_bytes()));
        }
        ids.extend(slices.zip(hashes.drain(..)).map(|(slice, hash)| self.intern_hashed(slice, hash)));
        self.scratch = (hashes, ids);
        &self.scratch.1
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[T] {
        &self.items[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }
}
