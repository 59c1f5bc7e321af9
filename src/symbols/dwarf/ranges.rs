//! Address ranges that may overlap.

use gimli::{AttributeValue, Range};

use super::{Reader, UnitRef};

/// Linkers move the ranges of the code that they discard to address 0 or 1.
pub fn is_real(range: &Range) -> bool {
    range.begin > 1 && range.begin < range.end
}

pub struct RangeMap<T> {
    /// By start, each with the furthest end of any up to it.
    entries: Vec<(Range, u64, T)>,
}

impl<T> RangeMap<T> {
    pub fn new(ranges: impl IntoIterator<Item = (Range, T)>) -> Self {
        let real = ranges.into_iter().filter(|(range, _)| is_real(range));
        let mut entries: Vec<_> = real.map(|(range, value)| (range, range.end, value)).collect();
        entries.sort_by_key(|(range, ..)| range.begin);
        for index in 1..entries.len() {
            entries[index].1 = entries[index].1.max(entries[index - 1].1);
        }
        Self { entries }
    }

    /// The latest start first, so of nested ranges the innermost.
    pub fn covering(&self, address: u64) -> impl Iterator<Item = &T> {
        let before = &self.entries[..self.entries.partition_point(|(range, ..)| range.begin <= address)];
        let near = before.iter().rev().take_while(move |(_, furthest, _)| address < *furthest);
        near.filter(move |(range, ..)| address < range.end).map(|(.., value)| value)
    }
}

/// The attributes that say where an entry's code is.
#[derive(Default)]
pub struct Extent<'a> {
    pub low: Option<AttributeValue<Reader<'a>>>,
    pub high: Option<AttributeValue<Reader<'a>>>,
    pub list: Option<AttributeValue<Reader<'a>>>,
}

impl<'a> Extent<'a> {
    pub fn each_range(&self, unit: UnitRef<'_, 'a>, mut add: impl FnMut(Range)) -> Option<()> {
        if let Some(list) = self.list {
            let mut ranges = unit.attr_ranges(list).ok()??;
            while let Some(range) = ranges.next().ok()? {
                add(range);
            }
        } else {
            let (begin, high) = (unit.attr_address(self.low?).ok()??, self.high?);
            let end = unit.attr_address(high).ok()?.or_else(|| begin.checked_add(high.udata_value()?))?;
            add(Range { begin, end });
        }
        Some(())
    }
}
