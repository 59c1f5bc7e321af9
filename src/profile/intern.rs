//! Tables that give each distinct value a small number.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use rayon::prelude::*;
use zerocopy::IntoBytes;

use crate::sys::memory::prefetch;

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

/// Ids by hash. It keeps half of each hash, so that growing never reads the values.
#[derive(Default)]
struct Index {
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
}

/// So many entries stay in a core's own cache.
pub(super) const CACHED_ENTRIES: usize = 16_384;

fn widen(short: u32) -> u64 {
    u64::from(short) << 32 | u64::from(short)
}

impl Index {
    /// The id of a value that is likely to be this one.
    #[inline(always)]
    fn guess(&self, value: impl Hash) -> Option<u32> {
        let short = self.hasher.hash_one(value) as u32;
        self.table.find(widen(short), |&(hash, _)| hash == short).map(|&(_, id)| id)
    }

    /// The id for which `is_equal` holds, or else the next unused one, and whether it is new.
    #[inline(always)]
    fn find_or_add(&mut self, value: impl Hash, is_equal: impl Fn(u32) -> bool) -> (u32, bool) {
        let (short, next) = (self.hasher.hash_one(value) as u32, self.table.len() as u32);
        match self.table.entry(widen(short), |&(hash, id)| hash == short && is_equal(id), |&(hash, _)| widen(hash)) {
            Entry::Occupied(entry) => (entry.get().1, false),
            Entry::Vacant(entry) => (entry.insert((short, next)).get().1, true),
        }
    }
}

pub(super) struct Interner<T> {
    values: Vec<T>,
    index: Index,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), index: Index::default() }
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
        let (id, is_new) = self.index.find_or_add(value, |id| self.values[id as usize].borrow() == value);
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
    index: Index,
}

impl<T> Default for SliceInterner<T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0], index: Index::default() }
    }
}

impl<T: Copy + Eq + IntoBytes + zerocopy::Immutable> SliceInterner<T> {
    #[inline(always)]
    pub fn intern(&mut self, slice: &[T]) -> u32 {
        let Self { items, bounds, index } = self;
        let is_equal = |id: u32| items[bounds[id as usize]..bounds[id as usize + 1]].iter().eq(slice);
        let (id, is_new) = index.find_or_add(slice.as_bytes(), is_equal);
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

    /// Brings what interning these will read into the cache. Nothing here waits for a miss, so the misses overlap.
    #[inline]
    pub fn prefetch<'a>(&self, slices: impl Iterator<Item = &'a [T]>)
    where
        T: 'a,
    {
        if self.len() >= CACHED_ENTRIES {
            let ids = slices.filter_map(|slice| self.index.guess(slice.as_bytes()));
            ids.for_each(|id| prefetch(self.get(id).as_bytes()));
        }
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[T] {
        &self.items[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }
}
