//! A sorted table of symbols. Names stay where they were found, and aliases are weighed only when they are hit.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::contents::Contents;
use super::symbol::{Slots, Symbol, Traits};
use crate::text::until_nul;

const PAGE: u64 = 4096;
/// Of a module. Its code is in a few pieces.
const LARGEST_FUNCTION: u64 = 128 << 10;
const MOST_ENDS: usize = 16;
/// More than this at one address are searched, not walked.
const FEW_ALIASES: usize = 8;
const BYTES_PER_HINT: u64 = 128;
const MOST_HINTS: usize = 1 << 16;
/// How many symbols back to look for one that encloses a smaller one.
const DEEPEST_NESTING: usize = 8;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Entry {
    start: U64,
    size: U32,
    /// Where its NUL-terminated name starts in its pool.
    name: U32,
    pool: u8,
    traits: Traits,
}

struct Entries(Vec<Entry>);

impl AsRef<[u8]> for Entries {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

#[derive(Default)]
pub struct Builder {
    entries: Vec<Entry>,
    /// Pool zero.
    own_names: Vec<u8>,
    other_pools: Vec<Contents>,
}

impl Builder {
    /// A size of zero means that it reaches to the next symbol.
    pub fn add(&mut self, start: u64, size: u64, traits: Traits, name: &[u8]) {
        if let Ok(position) = u32::try_from(self.own_names.len()) {
            self.own_names.extend_from_slice(name);
            self.own_names.push(0);
            self.push(start, size, traits, 0, position);
        }
    }

    /// Takes a string table for the calls of [`Self::add_from_pool`] that follow.
    pub fn use_pool(&mut self, names: Contents) {
        self.other_pools.push(names);
    }

    pub fn add_from_pool(&mut self, start: u64, size: u64, traits: Traits, name: u32) {
        self.push(start, size, traits, self.other_pools.len() as u8, name);
    }

    fn push(&mut self, start: u64, size: u64, traits: Traits, pool: u8, name: u32) {
        self.entries.push(Entry { start: start.into(), size: clamped(size), name: name.into(), pool, traits });
    }

    /// A module's data can lie beyond other modules, so its last function ends with its page and not at that data.
    pub fn finish_module(self) -> Table {
        let mut entries: Vec<(u64, bool)> =
            self.entries.iter().map(|it| (it.start.get(), it.traits.is_variable())).collect();
        entries.sort_unstable();
        // Its start-up code lies apart too, so there can be several such ends.
        let is_last = |index: usize| {
            entries.get(index + 1).is_none_or(|next| next.1 || next.0 - entries[index].0 > LARGEST_FUNCTION)
        };
        let lasts = (0..entries.len()).filter(|&index| !entries[index].1 && is_last(index));
        let ends: Vec<u64> =
            lasts.take(MOST_ENDS).map(|index| (entries[index].0 | (PAGE - 1)).saturating_add(1)).collect();
        self.finish(&ends, false)
    }

    /// No symbol without a size reaches across one of `barriers`.
    pub fn finish(mut self, barriers: &[u64], should_demangle: bool) -> Table {
        // Stable, because the order of aliases decides among them.
        self.entries.sort_by_key(|entry| entry.start.get());
        let mut next = None;
        for entry in self.entries.iter_mut().rev() {
            let start = entry.start.get();
            if entry.size == 0 {
                let end = next.unwrap_or(start.saturating_add(2 * PAGE - 1) & !(PAGE - 1));
                let end = barriers.iter().copied().filter(|&barrier| barrier > start).fold(end, u64::min);
                entry.size = clamped(end.saturating_sub(start));
            }
            next = Some(start);
        }
        self.other_pools.insert(0, Contents::new(self.own_names));
        Table::new(Contents::new(Entries(self.entries)), self.other_pools, should_demangle)
    }
}

/// Where the aliases at `start`, which end the entries, begin.
#[inline]
fn first_at(entries: &[Entry], start: u64) -> usize {
    let few = entries.iter().rev().take(FEW_ALIASES).position(|entry| entry.start != start);
    few.map_or_else(|| entries.partition_point(|entry| entry.start.get() < start), |count| entries.len() - count)
}

fn clamped(size: u64) -> U32 {
    u32::try_from(size).unwrap_or(u32::MAX).into()
}

pub struct Table {
    entries: Contents,
    pools: Vec<Contents>,
    /// A symbol's offset minus its entry's start.
    shift: u64,
    should_demangle: bool,
    /// By the last entry of each group of aliases.
    symbols: Slots,
    /// Where a search near each address last ended. A binary search of a large table misses the cache at every step.
    hints: OnceLock<Box<[AtomicU32]>>,
}

impl Table {
    fn new(entries: Contents, pools: Vec<Contents>, should_demangle: bool) -> Self {
        let symbols = Slots::new(entries.len() / size_of::<Entry>());
        Self { symbols, entries, pools, shift: 0, should_demangle, hints: OnceLock::new() }
    }

    /// The same symbols, further on.
    pub fn shifted(&self, shift: u64, should_demangle: bool) -> Self {
        Self { shift, ..Self::new(self.entries.clone(), self.pools.clone(), should_demangle) }
    }

    /// Writes what [`Self::from_bytes`] reads, for a table that holds its own names.
    pub fn write(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
        let sizes = [self.entries.len(), self.pools[0].len()].map(|size| U64::new(size as u64));
        [sizes.as_bytes(), &self.entries, &self.pools[0]].iter().try_for_each(|part| out.write_all(part))
    }

    pub fn from_bytes(bytes: &Contents) -> Option<Self> {
        let (sizes, _) = <[U64; 2]>::read_from_prefix(bytes).ok()?;
        let entries = bytes.part(size_of_val(&sizes) as u64, sizes[0].get())?;
        let names = bytes.part((size_of_val(&sizes) + entries.len()) as u64, sizes[1].get())?;
        Some(Self::new(entries, vec![names], false))
    }

    #[inline]
    fn entries(&self) -> &[Entry] {
        <[Entry]>::ref_from_bytes(&self.entries).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_symbol_at(&self, start: u64) -> bool {
        self.find(start).is_some_and(|symbol| symbol.start == start)
    }

    fn raw_name(&self, entry: &Entry) -> &[u8] {
        let pool = self.pools.get(usize::from(entry.pool));
        until_nul(pool.and_then(|pool| pool.get(entry.name.get() as usize..)).unwrap_or_default())
    }

    /// The start of the symbol with this name, which may be any alias.
    pub fn start_of(&self, name: &[u8]) -> Option<u64> {
        let entry = self.entries().iter().find(|entry| self.raw_name(entry) == name)?;
        Some(entry.start.get().wrapping_add(self.shift))
    }

    /// How many entries start at or before `position`.
    #[inline]
    fn count_up_to(&self, entries: &[Entry], position: u64) -> usize {
        let is_before = |entry: &Entry| entry.start.get() <= position;
        let hints = self.hints.get_or_init(|| {
            (0..(4 * entries.len()).next_power_of_two().min(MOST_HINTS)).map(|_| AtomicU32::new(0)).collect()
        });
        let hint = &hints[(position / BYTES_PER_HINT) as usize & (hints.len() - 1)];
        let is_count = |&count: &usize| {
            entries.get(count.wrapping_sub(1)).is_some_and(is_before) && !entries.get(count).is_some_and(is_before)
        };
        let last = hint.load(Ordering::Relaxed) as usize;
        [last, last + 1, last.wrapping_sub(1)].into_iter().find(is_count).unwrap_or_else(|| {
            let count = entries.partition_point(is_before);
            hint.store(count as u32, Ordering::Relaxed);
            count
        })
    }

    /// In the order of their starts.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        let starts = self.entries().chunk_by(|a, b| a.start == b.start).map(|aliases| aliases[0].start.get());
        starts.filter_map(|start| self.find(start.wrapping_add(self.shift)))
    }

    pub fn find(&self, offset: u64) -> Option<&Symbol> {
        let (entries, position) = (self.entries(), offset.wrapping_sub(self.shift));
        let mut before = &entries[..self.count_up_to(entries, position)];
        for _ in 0..DEEPEST_NESTING {
            let start = before.last()?.start;
            let (earlier, aliases) = before.split_at(first_at(before, start.get()));
            // Most misses end here, before any symbol is made.
            if aliases.len() > FEW_ALIASES
                || aliases.iter().any(|entry| position.wrapping_sub(start.get()) < entry.size.get().into())
            {
                let symbol = self.symbols.get_or_make(before.len() - 1, || self.best_of(before, earlier.len()));
                if symbol.contains(offset) {
                    return Some(symbol).filter(|symbol| !symbol.raw_name().is_empty());
                }
            }
            before = earlier;
        }
        None
    }

    /// perf's choice among the aliases from `first` on: one with a size, then by traits, then the one with the fewest
    /// leading underscores, the longest, and the earliest.
    fn best_of(&self, entries: &[Entry], first: usize) -> Symbol {
        let make = |entry: &Entry| {
            let (start, size) = (entry.start.get().wrapping_add(self.shift), entry.size.get().into());
            Symbol::new(start, size, entry.traits, self.raw_name(entry), self.should_demangle)
        };
        let (aliases, last) = (&entries[first..], &entries[entries.len() - 1]);
        let standing = |entry: &Entry| (entry.size != 0, entry.traits.rank());
        let best = aliases.iter().map(standing).max();
        let by_name = |symbol: &Symbol| {
            let name = symbol.name();
            let is_wrapper = name.starts_with("SyS") || name.starts_with("compat_SyS");
            (name.bytes().take_while(|&byte| byte == b'_').count(), Reverse(name.len()), is_wrapper)
        };
        let candidates = aliases.iter().filter(|entry| Some(standing(entry)) == best).map(make);
        candidates.min_by(|a, b| by_name(a).cmp(&by_name(b))).unwrap_or_else(|| make(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(symbols: &[(u64, u64, char, &str)]) -> Table {
        let mut builder = Builder::default();
        for &(start, size, binding, name) in symbols {
            builder.add(start, size, Traits::new(binding, true, false), name.as_bytes());
        }
        builder.finish(&[0x180], true)
    }

    fn name_at(table: &Table, offset: u64) -> Option<&str> {
        table.find(offset).map(Symbol::name)
    }

    #[test]
    fn the_best_alias_names_an_address() {
        for (aliases, expected) in [
            ([(8, 'w', "weak_long"), (8, 'l', "local")], "local"),
            ([(8, 'l', "local"), (8, 'g', "__g")], "__g"),
            ([(8, 'g', "_longer"), (8, 'g', "a")], "a"),
            ([(8, 'g', "a"), (8, 'g', "longer")], "longer"),
            ([(8, 'g', "a"), (8, 'g', "b")], "a"),
            ([(0, 'g', "longer"), (0, 'g', "b")], "b"),
        ] {
            let table = table(&aliases.map(|(size, binding, name)| (16, size, binding, name)));
            assert_eq!(name_at(&table, 20), Some(expected));
        }
    }

    #[test]
    fn sizes_bound_symbols() {
        let table =
            table(&[(0x10, 0x30, 'g', "outer"), (0x20, 8, 'g', "in"), (0x100, 0, 'g', "open"), (0x200, 0, 'g', "z")]);
        let names = [0xf, 0x27, 0x28, 0x40, 0x17f, 0x180, 0x1fff, 0x2000].map(|offset| name_at(&table, offset));
        assert_eq!(names, [None, Some("in"), Some("outer"), None, Some("open"), None, Some("z"), None]);
    }

    #[test]
    fn a_table_survives_saving_and_shifting() {
        let mut bytes = Vec::new();
        table(&[(0x10, 8, 'g', "f")]).write(&mut bytes).unwrap();
        let bytes = Contents::new(bytes);
        let table = Table::from_bytes(&bytes).unwrap().shifted(0x1000, true);
        assert_eq!((table.find(0x1017).unwrap().start, table.start_of(b"f")), (0x1010, Some(0x1010)));
        assert!(Table::from_bytes(&bytes.part(0, bytes.len() as u64 - 1).unwrap()).is_none());
    }
}
