//! A binary's compilation units: which one holds an address, and what references between them lead to.

use std::sync::OnceLock;

use gimli::{AttributeValue, DebugInfoOffset, UnitHeader, UnitOffset, constants};

use super::files::DebugFiles;
use super::functions::{Functions, Scope};
use super::line_table::LineTable;
use super::ranges::RangeMap;
use super::{Dwarf, RawFrame, Reader, UnitRef};

/// Real entries are at most a few references from their names.
const MOST_REFERENCES: usize = 16;

type Unit<'a> = gimli::Unit<Reader<'a>>;

pub struct Units<'a> {
    files: &'a DebugFiles,
    dwarf: Dwarf<'a>,
    /// In the order of the file, as are those of dwz's shared file.
    own: Vec<LazyUnit<'a>>,
    shared: Vec<LazyUnit<'a>>,
    /// What `.debug_aranges` says.
    listed: RangeMap<usize>,
    /// The units that it leaves out, which must be parsed to learn their addresses.
    unlisted: OnceLock<RangeMap<usize>>,
}

struct LazyUnit<'a> {
    header: UnitHeader<Reader<'a>>,
    is_listed: bool,
    parsed: OnceLock<Option<Box<Parsed<'a>>>>,
}

struct Parsed<'a> {
    unit: Unit<'a>,
    lines: OnceLock<Option<LineTable>>,
    /// The rest of a skeleton unit.
    split: OnceLock<Option<Box<(Dwarf<'a>, Unit<'a>)>>>,
    functions: OnceLock<Functions<'a>>,
}

impl<'a> LazyUnit<'a> {
    fn all_in(dwarf: &Dwarf<'a>) -> Vec<Self> {
        let mut headers = dwarf.units();
        let headers = std::iter::from_fn(|| headers.next().ok()?);
        headers.map(|header| Self { header, is_listed: false, parsed: OnceLock::new() }).collect()
    }

    fn parsed(&self, dwarf: &Dwarf<'a>) -> Option<&Parsed<'a>> {
        let parse = || {
            let unit = dwarf.unit(self.header).ok()?;
            Some(Box::new(Parsed { unit, lines: OnceLock::new(), split: OnceLock::new(), functions: OnceLock::new() }))
        };
        self.parsed.get_or_init(parse).as_deref()
    }
}

fn index_of(units: &[LazyUnit<'_>], offset: DebugInfoOffset) -> Option<usize> {
    units.partition_point(|unit| unit.header.debug_info_offset() <= Some(offset)).checked_sub(1)
}

impl<'a> Units<'a> {
    pub fn new(files: &'a DebugFiles) -> gimli::Result<Self> {
        let dwarf = files.dwarf()?;
        let (mut own, mut listed, mut tables) = (LazyUnit::all_in(&dwarf), Vec::new(), dwarf.debug_aranges.headers());
        while let Ok(Some(table)) = tables.next() {
            let (Some(index), mut entries) = (index_of(&own, table.debug_info_offset()), table.entries()) else {
                continue;
            };
            own[index].is_listed = true;
            listed.extend(std::iter::from_fn(|| entries.next().ok()?).map(|entry| (entry.range(), index)));
        }
        let shared = dwarf.sup().map(LazyUnit::all_in).unwrap_or_default();
        Ok(Self { files, dwarf, own, shared, listed: RangeMap::new(listed), unlisted: OnceLock::new() })
    }

    fn unlisted(&self) -> &RangeMap<usize> {
        self.unlisted.get_or_init(|| {
            let units = self.own.iter().enumerate().filter(|(_, unit)| !unit.is_listed);
            // Not kept, since most are never hit.
            let ranges = units.filter_map(|(index, unit)| {
                let mut ranges = self.dwarf.unit_ranges(&self.dwarf.unit(unit.header).ok()?).ok()?;
                Some(std::iter::from_fn(move || Some((ranges.next().ok()??, index))))
            });
            RangeMap::new(ranges.flatten())
        })
    }

    /// Innermost first.
    pub fn frames(&self, address: u64) -> Vec<RawFrame<'_>> {
        let search = |map: &RangeMap<usize>| map.covering(address).find_map(|&index| self.frames_in(index, address));
        search(&self.listed).or_else(|| search(self.unlisted())).unwrap_or_default()
    }

    fn frames_in(&self, index: usize, address: u64) -> Option<Vec<RawFrame<'_>>> {
        let parsed = self.own[index].parsed(&self.dwarf)?;
        let skeleton = parsed.unit.unit_ref(&self.dwarf);
        let split = parsed.split.get_or_init(|| self.files.split_unit(skeleton).map(Box::new));
        let unit = split.as_deref().map_or(skeleton, |(dwarf, unit)| unit.unit_ref(dwarf));
        let scopes = parsed.functions.get_or_init(|| Functions::parse(unit)).scopes(unit, address);
        let lines = parsed.lines.get_or_init(|| LineTable::parse(skeleton)).as_ref();
        let frame = |scope: Option<&Scope<'a>>, place: Option<(u64, u32)>| RawFrame {
            function: scope.and_then(|scope| *scope.name.get_or_init(|| self.name(unit, scope.offset()))),
            file: place.and_then(|(file, _)| lines?.path(skeleton, file)),
            line: place.map_or(0, |(_, line)| line),
        };
        // Each function is at the place where it calls the next one in.
        let mut place = lines.and_then(|lines| lines.find(address));
        if scopes.is_empty() {
            return place.map(|_| vec![frame(None, place)]);
        }
        Some(
            scopes
                .iter()
                .rev()
                .map(|scope| frame(Some(scope), std::mem::replace(&mut place, scope.call_site)))
                .collect(),
        )
    }

    /// The linkage name, or else the plain one, of an entry or of what it is an instance or a definition of.
    fn name<'u>(&'u self, mut unit: UnitRef<'u, 'a>, mut offset: UnitOffset) -> Option<&'a [u8]> {
        for _ in 0..MOST_REFERENCES {
            let entry = unit.entry(offset).ok()?;
            let first_of = |names: &[constants::DwAt]| names.iter().find_map(|&name| entry.attr_value(name));
            let names = [constants::DW_AT_linkage_name, constants::DW_AT_MIPS_linkage_name, constants::DW_AT_name];
            if let Some(name) = first_of(&names) {
                return Some(unit.attr_string(name).ok()?.slice());
            }
            let is_own = std::ptr::eq(unit.dwarf, &self.dwarf);
            let (dwarf, units, target) =
                match first_of(&[constants::DW_AT_abstract_origin, constants::DW_AT_specification])? {
                    AttributeValue::UnitRef(target) => {
                        offset = target;
                        continue;
                    }
                    AttributeValue::DebugInfoRef(target) if is_own => (&self.dwarf, &self.own, target),
                    AttributeValue::DebugInfoRef(target) if unit.dwarf.file_type == gimli::DwarfFileType::Dwo => {
                        offset = target.to_unit_offset(&unit.header)?;
                        continue;
                    }
                    AttributeValue::DebugInfoRef(target) | AttributeValue::DebugInfoRefSup(target) => {
                        (self.dwarf.sup()?, &self.shared, target)
                    }
                    _ => return None,
                };
            unit = units[index_of(units, target)?].parsed(dwarf)?.unit.unit_ref(dwarf);
            offset = target.to_unit_offset(&unit.header)?;
        }
        None
    }
}
