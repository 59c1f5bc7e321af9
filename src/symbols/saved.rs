//! The names that a recording carries in its trailer. `docs/file-format.md` has the layout.

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::elf::Stamp;
use super::origin::{DsoKind, Identity};
use super::symbol::Traits;
use super::table::{Builder, Table};
use crate::perfdata::BuildId;
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::perfdata::record::Inode;
use crate::perfdata::trailer::{self, Section};
use crate::text::until_nul;

const VERSION: u32 = 1;
const UNTIMED: u64 = u64::MAX;

#[derive(Debug, Default)]
pub struct SavedNames {
    dsos: HashMap<Identity<Box<[u8]>>, Arc<SavedDso>>,
    /// Why the trailer could not be read.
    pub(super) damage: Option<String>,
}

/// What the recorder found out about one DSO.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct SavedDso {
    pub build_id: Option<BuildId>,
    /// All zero if it had no file.
    pub stamp: Stamp,
    pub symbols: Vec<SavedSymbol>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SavedSymbol {
    pub start: u64,
    pub size: u64,
    /// When a jitdump says that it was made.
    pub since: Option<u64>,
    pub traits: Traits,
    /// Still mangled.
    pub name: Box<[u8]>,
}

impl SavedDso {
    /// For a file that gave way to another. It keeps a reader from taking the names of that.
    pub fn lost() -> Self {
        Self { stamp: Stamp::UNMATCHED, ..Self::default() }
    }

    pub fn table(&self, should_demangle: bool) -> Table {
        let mut table = Builder::default();
        for symbol in &self.symbols {
            table.add(symbol.start, symbol.size, symbol.traits, &symbol.name);
        }
        table.finish(&[], should_demangle)
    }
}

impl SavedNames {
    /// From the bytes that end a recording, such as the whole mapped file. Empty if there is no trailer.
    pub fn read(file: &[u8]) -> Self {
        Self::parse(file).unwrap_or_else(|error| Self { damage: Some(error.to_string()), ..Self::default() })
    }

    fn parse(file: &[u8]) -> Result<Self> {
        let mut saved = Self::default();
        let sections = trailer::read(file)?;
        let fractions =
            sections.iter().find(|section| (section.kind, section.version) == (Section::FRACTIONS, VERSION));
        let mut fractions = Cursor(fractions.map_or(&[], |section| section.bytes));
        for section in sections.iter().filter(|section| section.kind == Section::NAMES) {
            ensure!(section.version == VERSION, "its names have version {}, from a newer rperf", section.version);
            let mut input = Cursor(section.bytes);
            while !input.0.is_empty() {
                saved.dsos.extend(read_dso(&mut input, fractions.u32().unwrap_or(0))?);
            }
        }
        Ok(saved)
    }

    pub(super) fn of(&self, identity: &Identity<Box<[u8]>>) -> Option<Arc<SavedDso>> {
        self.dsos.get(identity).cloned()
    }

    pub(super) fn has_kernel(&self) -> bool {
        self.dsos.iter().any(|(identity, saved)| identity.kind == DsoKind::Kernel && !saved.symbols.is_empty())
    }
}

type Entry = (Identity<Box<[u8]>>, Arc<SavedDso>);

/// `None` for a kind that this version does not know.
fn read_dso(input: &mut Cursor<'_>, nanoseconds: u32) -> Result<Option<Entry>, Truncated> {
    let read_id = |input: &mut Cursor<'_>| {
        let size: u8 = input.read()?;
        input.bytes(size.into()).map(BuildId::new)
    };
    let (kind, path, detail) = (input.u32()?, input.c_string()?.into(), input.u64()?);
    let inode = Inode { major: input.u32()?, minor: input.u32()?, number: input.u64()?, generation: input.u64()? };
    let (mapped_id, build_id) = (read_id(input)?, read_id(input)?);
    let stamp = Stamp { size: input.u64()?, modified: input.u64()?, nanoseconds };
    let symbols = (0..input.u32()?).map(|_| {
        let (start, size, since, traits) = (input.u64()?, input.u64()?, input.u64()?, input.read()?);
        Ok(SavedSymbol {
            start,
            size,
            since: (since != UNTIMED).then_some(since),
            traits,
            name: input.c_string()?.into(),
        })
    });
    let saved = Arc::new(SavedDso { build_id, stamp, symbols: symbols.collect::<Result<_, _>>()? });
    let kinds = [DsoKind::File, DsoKind::Vdso, DsoKind::Jit, DsoKind::Kernel, DsoKind::Module];
    let kind = kinds.into_iter().find(|&known| known as u32 == kind);
    Ok(kind.map(|kind| (Identity { kind, path, inode, build_id: mapped_id, detail }, saved)))
}

/// A whole trailer.
pub fn write<'a>(dsos: impl IntoIterator<Item = (Identity<&'a [u8]>, SavedDso)>) -> Vec<u8> {
    let (mut out, mut fractions) = (Vec::new(), Vec::new());
    let write_name = |out: &mut Vec<u8>, name: &[u8]| out.extend(until_nul(name).iter().chain(&[0]));
    for (Identity { kind, path, inode, build_id, detail }, saved) in dsos {
        out.extend((kind as u32).to_le_bytes());
        write_name(&mut out, path);
        out.extend(detail.to_le_bytes());
        out.extend([inode.major, inode.minor].map(u32::to_le_bytes).as_flattened());
        out.extend([inode.number, inode.generation].map(u64::to_le_bytes).as_flattened());
        for id in [build_id, saved.build_id] {
            let id = id.as_ref().map_or(&[][..], BuildId::as_bytes);
            out.push(id.len() as u8);
            out.extend(id);
        }
        out.extend([saved.stamp.size, saved.stamp.modified].map(u64::to_le_bytes).as_flattened());
        fractions.extend(saved.stamp.nanoseconds.to_le_bytes());
        out.extend((saved.symbols.len() as u32).to_le_bytes());
        for symbol in &saved.symbols {
            out.extend(
                [symbol.start, symbol.size, symbol.since.unwrap_or(UNTIMED)].map(u64::to_le_bytes).as_flattened(),
            );
            out.push(symbol.traits.0);
            write_name(&mut out, &symbol.name);
        }
    }
    let sections = [(Section::NAMES, &out), (Section::FRACTIONS, &fractions)];
    trailer::write(&sections.map(|(kind, bytes)| Section { kind, version: VERSION, bytes }))
}
