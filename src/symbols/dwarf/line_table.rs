//! One unit's line table.

use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use gimli::Range;

use super::UnitRef;
use super::ranges::RangeMap;
use crate::symbols::as_path;

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: u32,
    line: u32,
}

pub struct LineTable {
    rows: Vec<Row>,
    /// Each run of rows with rising addresses.
    sequences: RangeMap<std::ops::Range<usize>>,
    paths: Box<[OnceLock<Option<Vec<u8>>>]>,
}

impl LineTable {
    /// Damage ends it early.
    pub fn parse(unit: UnitRef<'_, '_>) -> Option<Self> {
        let (mut rows, mut sequences, mut first) = (Vec::<Row>::new(), Vec::new(), 0);
        let mut program = unit.line_program.clone()?.rows();
        while let Ok(Some((_, row))) = program.next_row() {
            let address = row.address();
            if row.end_sequence() {
                let run = first..rows.len();
                sequences.extend(rows.get(first).map(|start| (Range { begin: start.address, end: address }, run)));
                first = rows.len();
                continue;
            }
            if rows[first..].last().is_some_and(|last| last.address == address) {
                rows.pop();
            }
            rows.push(Row {
                address,
                file: row.file_index() as u32,
                line: row.line().map_or(0, |line| line.get() as u32),
            });
        }
        // Before DWARF 5, files count from one.
        let paths = (0..=program.header().file_names().len()).map(|_| OnceLock::new()).collect();
        Some(Self { rows, sequences: RangeMap::new(sequences), paths })
    }

    /// The file's number and the line.
    pub fn find(&self, address: u64) -> Option<(u64, u32)> {
        let rows = &self.rows[self.sequences.covering(address).next()?.clone()];
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        Some((row.file.into(), row.line))
    }

    pub fn path(&self, unit: UnitRef<'_, '_>, number: u64) -> Option<&[u8]> {
        let join = || {
            let header = unit.line_program.as_ref()?.header();
            let file = header.file(number)?;
            // Folder zero is the one that the compiler ran in.
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let mut path = as_path(unit.comp_dir.unwrap_or_default().slice()).to_owned();
            for part in folder.into_iter().chain([file.path_name()]) {
                path.push(as_path(unit.attr_string(part).ok()?.slice()));
            }
            Some(path.into_os_string().into_vec())
        };
        self.paths.get(usize::try_from(number).ok()?)?.get_or_init(join).as_deref()
    }
}
