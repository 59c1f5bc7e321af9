//! A hash table whose entries can be fetched before they are needed.
//!
//! A profile's tables outgrow the CPU's caches, so a look-up costs what its cache misses cost. A general table misses
//! twice, and hides where. Here a hash is a place in one array, and the entry is there or just after.

use std::hash::BuildHasher;
use std::num::NonZero;

use hashbrown::DefaultHashBuilder;

use crate::sys::memory::prefetch_value;

const FEWEST_SLOTS: usize = 16;

/// Each entry keeps its own, so that growing never reads what the entries refer to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hash(NonZero<u32>);

pub(super) struct Probing<T> {
    /// A power of two, of which at least three eighths are free.
    slots: Vec<Option<(Hash, T)>>,
    len: usize,
    hasher: DefaultHashBuilder,
}

impl<T: Copy> Default for Probing<T> {
    fn default() -> Self {
        Self { slots: vec![None; FEWEST_SLOTS], len: 0, hasher: DefaultHashBuilder::default() }
    }
}

impl<T: Copy> Probing<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn hash(&self, key: impl std::hash::Hash) -> Hash {
        Hash(NonZero::<u32>::MIN | (self.hasher.hash_one(key) >> 32) as u32)
    }

    /// Slots are in the order of their hashes, so growing reads and writes memory in order.
    #[inline(always)]
    fn home(&self, hash: Hash) -> usize {
        ((u64::from(hash.0.get()) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: Hash) {
        prefetch_value(&self.slots[self.home(hash)]);
    }

    /// The slot of the entry, or else the free one where it belongs.
    #[inline(always)]
    fn position(&self, hash: Hash, is_wanted: impl Fn(&T) -> bool) -> usize {
        let mut position = self.home(hash);
        while self.slots[position].as_ref().is_some_and(|(other, entry)| *other != hash || !is_wanted(entry)) {
            position = (position + 1) & (self.slots.len() - 1);
        }
        position
    }

    /// The first entry with this hash, which is nearly always the wanted one.
    #[inline(always)]
    pub fn guess(&self, hash: Hash) -> Option<T> {
        self.slots[self.position(hash, |_| true)].map(|(_, entry)| entry)
    }

    #[inline(always)]
    pub fn find_or_add(&mut self, hash: Hash, is_wanted: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> &mut T {
        if self.len * 8 >= self.slots.len() * 5 {
            self.grow();
        }
        let position = self.position(hash, is_wanted);
        let add = || {
            self.len += 1;
            (hash, make())
        };
        &mut self.slots[position].get_or_insert_with(add).1
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![None; 2 * self.slots.len()];
        for (hash, entry) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            let position = self.position(hash, |_| false);
            self.slots[position] = Some((hash, entry));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_stay_apart_and_are_found_again_even_with_equal_hashes() {
        let last = Hash(NonZero::<u32>::MAX);
        for all_collide in [false, true] {
            let mut table = Probing::<(u32, u32)>::default();
            for (round, key) in (1..=3).flat_map(|round| (0..300).map(move |key| (round, key))) {
                let hash = if all_collide { last } else { table.hash(key) };
                let entry = table.find_or_add(hash, |entry| entry.0 == key, || (key, 0));
                entry.1 += 1;
                assert_eq!(*entry, (key, round));
            }
            assert_eq!(table.len(), 300);
        }
    }
}
