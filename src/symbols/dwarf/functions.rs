//! One unit's functions, and the calls that were inlined into each.

use std::sync::OnceLock;

use gimli::{Abbreviation, EntriesRaw, Range, UnitOffset, constants};

use super::ranges::{Extent, RangeMap, is_real};
use super::{Reader, UnitRef};

/// A function, or a call that was inlined.
pub struct Scope<'a> {
    offset: usize,
    pub name: OnceLock<Option<&'a [u8]>>,
    /// The file's number and the line where it was called.
    pub call_site: Option<(u64, u32)>,
}

impl Scope<'_> {
    pub fn offset(&self) -> UnitOffset {
        UnitOffset(self.offset)
    }
}

struct Function<'a> {
    scope: Scope<'a>,
    inlined: OnceLock<Box<Inlined<'a>>>,
}

#[derive(Default)]
struct Inlined<'a> {
    calls: Vec<Scope<'a>>,
    /// A depth, a range and a call, in order of depth and start. Ranges of one depth do not overlap.
    ranges: Vec<(usize, Range, usize)>,
}

pub struct Functions<'a> {
    all: Vec<Function<'a>>,
    by_address: RangeMap<usize>,
}

/// Reads the attributes of the entry at `offset`, whose abbreviation has just been read.
fn read_scope<'a>(
    entries: &mut EntriesRaw<'_, Reader<'a>>,
    abbreviation: &Abbreviation,
    offset: UnitOffset,
) -> Option<(Scope<'a>, Extent<'a>)> {
    let (mut extent, mut file, mut line) = (Extent::default(), None, 0);
    for &specification in abbreviation.attributes() {
        let attribute = entries.read_attribute(specification).ok()?;
        match attribute.name() {
            constants::DW_AT_low_pc => extent.low = Some(attribute.value()),
            constants::DW_AT_high_pc => extent.high = Some(attribute.value()),
            constants::DW_AT_ranges => extent.list = Some(attribute.value()),
            constants::DW_AT_call_file => file = attribute.udata_value(),
            constants::DW_AT_call_line => line = attribute.udata_value().unwrap_or(0) as u32,
            _ => {}
        }
    }
    Some((Scope { offset: offset.0, name: OnceLock::new(), call_site: file.map(|file| (file, line)) }, extent))
}

fn has_code(abbreviation: &Abbreviation) -> bool {
    let mut names = abbreviation.attributes().iter().map(|attribute| attribute.name());
    names.any(|name| matches!(name, constants::DW_AT_low_pc | constants::DW_AT_ranges))
}

impl<'a> Functions<'a> {
    /// Damage ends it early.
    pub fn parse(unit: UnitRef<'_, 'a>) -> Self {
        let (mut all, mut ranges) = (Vec::new(), Vec::new());
        let mut scan = || {
            let mut entries = unit.entries_raw(None).ok()?;
            while !entries.is_empty() {
                let offset = entries.next_offset();
                let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
                if abbreviation.tag() == constants::DW_TAG_subprogram && has_code(abbreviation) {
                    let (scope, extent) = read_scope(&mut entries, abbreviation, offset)?;
                    extent.each_range(unit, |range| ranges.push((range, all.len())));
                    all.push(Function { scope, inlined: OnceLock::new() });
                } else {
                    entries.skip_attributes(abbreviation.attributes()).ok()?;
                }
            }
            Some(())
        };
        scan();
        Self { all, by_address: RangeMap::new(ranges) }
    }

    /// The function at an address, then each call that was inlined there, outermost first.
    pub fn scopes(&self, unit: UnitRef<'_, 'a>, address: u64) -> Vec<&Scope<'a>> {
        let Some(function) = self.by_address.covering(address).next().map(|&index| &self.all[index]) else {
            return Vec::new();
        };
        let Inlined { calls, ranges } = &**function.inlined.get_or_init(|| {
            let mut inlined = Box::<Inlined<'_>>::default();
            inlined.read(unit, function.scope.offset());
            inlined.ranges.sort_by_key(|&(depth, range, _)| (depth, range.begin));
            inlined
        });
        let at_depth = |wanted| {
            let before =
                &ranges[..ranges.partition_point(|&(depth, range, _)| (depth, range.begin) <= (wanted, address))];
            before
                .last()
                .filter(|(depth, range, _)| *depth == wanted && address < range.end)
                .map(|&(.., call)| &calls[call])
        };
        [&function.scope].into_iter().chain((0..).map_while(at_depth)).collect()
    }
}

impl<'a> Inlined<'a> {
    fn read(&mut self, unit: UnitRef<'_, 'a>, function: UnitOffset) -> Option<()> {
        let mut entries = unit.entries_raw(Some(function)).ok()?;
        // The tree levels of the inlined calls around the next entry, and that of a nested function being skipped.
        let (mut open_calls, mut nested) = (Vec::new(), None);
        while entries.next_offset() == function || entries.next_depth() > 0 {
            let (offset, level) = (entries.next_offset(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation().ok()? else { continue };
            open_calls.truncate(open_calls.partition_point(|&open| open < level));
            nested = nested.filter(|&nested| nested < level);
            if abbreviation.tag() == constants::DW_TAG_inlined_subroutine && nested.is_none() {
                let (scope, extent) = read_scope(&mut entries, abbreviation, offset)?;
                let (depth, call) = (open_calls.len(), self.calls.len());
                extent.each_range(unit, |range| self.ranges.extend(is_real(&range).then_some((depth, range, call))));
                self.calls.push(scope);
                open_calls.push(level);
            } else {
                if abbreviation.tag() == constants::DW_TAG_subprogram && level > 0 {
                    nested.get_or_insert(level);
                }
                entries.skip_attributes(abbreviation.attributes()).ok()?;
            }
        }
        Some(())
    }
}
