//! Generated functions by address. They overlap freely, since runtimes reuse memory.

use std::collections::BTreeSet;

use super::formats::Function;

/// Past this many functions in one process, the rest stay unnamed.
pub const MOST_FUNCTIONS: usize = 1 << 23;

#[derive(Clone)]
pub struct Entry {
    pub address: u64,
    pub size: u32,
    pub name: Box<[u8]>,
    /// When it was made, if a jitdump says.
    pub since: Option<u64>,
    /// Where its instructions are in the jitdump.
    pub code: Option<u64>,
}

impl Entry {
    pub fn new(function: Function<'_>, since: Option<u64>, code: Option<u64>) -> Self {
        let size = u32::try_from(function.size).unwrap_or(u32::MAX).max(1);
        Self { address: function.address, size, name: function.name.into(), since, code }
    }
}

/// Entries are numbered in the order of their arrival.
#[derive(Default)]
pub struct Index {
    entries: Vec<Entry>,
    /// By the size's power of two, which bounds how far before an address a function that covers it can start.
    by_size: [BTreeSet<(u64, u32)>; 32],
}

impl Index {
    pub fn add(&mut self, entry: Entry) -> Option<u32> {
        let number = (self.entries.len() < MOST_FUNCTIONS).then_some(self.entries.len() as u32)?;
        self.by_size[entry.size.ilog2() as usize].insert((entry.address, number));
        self.entries.push(entry);
        Some(number)
    }

    pub fn get(&self, number: u32) -> Option<&Entry> {
        self.entries.get(number as usize)
    }

    pub fn covering(&self, address: u64) -> impl Iterator<Item = (u32, &Entry)> {
        let sets = self.by_size.iter().enumerate().filter(|(_, set)| !set.is_empty());
        let near =
            sets.flat_map(move |(power, set)| set.range((address.saturating_sub(2 << power), 0)..=(address, u32::MAX)));
        near.map(|&(_, number)| (number, &self.entries[number as usize]))
            .filter(move |(_, entry)| address - entry.address < entry.size.into())
    }

    /// How much of the start of a perf map's entry later ones cover. A symbol leaves that out, since its start must
    /// lead back to it.
    pub fn covered_start(&self, number: u32) -> u64 {
        let (entry, mut covered) = (&self.entries[number as usize], 0);
        while covered < entry.size.into()
            && let Some(later) = self.last_untimed(entry.address.wrapping_add(covered)).filter(|&last| last > number)
        {
            let later = &self.entries[later as usize];
            covered = later.address.wrapping_add(later.size.into()).wrapping_sub(entry.address).max(covered + 1);
        }
        covered.min(entry.size.into())
    }

    /// The last entry of a perf map that covers the address.
    pub fn last_untimed(&self, address: u64) -> Option<u32> {
        self.covering(address).filter(|(_, entry)| entry.since.is_none()).map(|(number, _)| number).max()
    }
}
