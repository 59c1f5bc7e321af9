//! The files `data.N` of a directory, read side by side.
//!
//! Each holds what one thread recorded, and nothing marks how far all have come. A first pass therefore notes the times
//! in every block. The second always reads on where the earliest unread record is, so that few records wait in memory.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::framing::Framer;
use super::source::Section;
use super::{Block, Blocks, Warnings};
use crate::perfdata::RawRecord;
use crate::perfdata::routing::Router;
use crate::sys::files::open_regular;

/// One per recording thread. perf starts at most one per CPU.
const MAX_FILES: usize = 16_384;
/// Well within the usual limit on descriptors. Further files wait for these to end.
const MOST_OPEN: usize = 512;

struct Part {
    path: PathBuf,
    blocks: Option<Blocks>,
    /// For each block that is left, the earliest time in it and all after it.
    earliest: VecDeque<u64>,
}

impl Part {
    fn open(&self, warnings: &Warnings) -> Result<Blocks> {
        let file = open_regular(&self.path).with_context(|| format!("cannot open {}", self.path.display()))?;
        let size = file.metadata()?.len();
        let records = Box::new(Section::new(Arc::new(file), 0, size));
        Ok(Blocks::new(Framer::new(records, 0, warnings.clone()), warnings.clone()))
    }

    /// Damage ends it early, and is reported when the second pass gets there.
    fn survey(&mut self, router: &Router) {
        let earliest = |block: Block| {
            let times = RawRecord::all_in(&block.bytes).filter_map(|record| Some(router.route(record).ok()??.time));
            times.filter(|&time| time != 0).min().unwrap_or(u64::MAX)
        };
        self.earliest = self.open(&Warnings::default()).into_iter().flatten().flatten().map(earliest).collect();
        for index in (1..self.earliest.len()).rev() {
            self.earliest[index - 1] = self.earliest[index - 1].min(self.earliest[index]);
        }
    }

    fn earliest_unread(&self) -> u64 {
        self.earliest.front().copied().unwrap_or(u64::MAX)
    }
}

pub(super) struct Directory {
    parts: Vec<Part>,
    /// Until the first pass.
    router: Option<Router>,
    /// Ordering costs the same however little has become complete, so it is asked for once in this many blocks.
    until_ordering: usize,
    /// The other files are read to their ends first.
    failure: Option<anyhow::Error>,
    warnings: Warnings,
}

impl Directory {
    pub fn new(folder: &Path, router: Router, warnings: Warnings) -> Result<Self> {
        let number = |entry: io::Result<DirEntry>| {
            let name = entry.ok()?.file_name().into_string().ok()?;
            name.strip_prefix("data.")?.parse().ok().filter(|number| name == format!("data.{number}"))
        };
        let mut numbers: Vec<u32> = folder.read_dir()?.filter_map(number).take(MAX_FILES + 1).collect();
        ensure!(numbers.len() <= MAX_FILES, "it has more than {MAX_FILES} data files");
        numbers.sort_unstable();
        let (mut parts, mut expected) = (Vec::new(), 0);
        for number in numbers {
            if std::mem::replace(&mut expected, u64::from(number) + 1) != u64::from(number) {
                warnings.push(format!("data.{} is missing, and with it some records", number - 1));
            }
            parts.push(Part { path: folder.join(format!("data.{number}")), blocks: None, earliest: VecDeque::new() });
        }
        Ok(Self { parts, router: Some(router), until_ordering: 0, failure: None, warnings })
    }

    pub fn next(&mut self) -> Result<Option<Block>> {
        if let Some(router) = self.router.take() {
            self.parts.iter_mut().for_each(|part| part.survey(&router));
        }
        while let Some(index) = (0..self.parts.len().min(MOST_OPEN)).min_by_key(|&at| self.parts[at].earliest_unread())
        {
            match self.read(index) {
                Ok(Some(block)) => return Ok(Some(Block { complete_before: Some(self.complete_before()), ..block })),
                Ok(None) => {}
                Err(error) => _ = self.failure.get_or_insert(error),
            }
            self.parts.remove(index);
        }
        self.failure.take().map_or(Ok(None), Err)
    }

    fn read(&mut self, index: usize) -> Result<Option<Block>> {
        let part = &mut self.parts[index];
        let blocks = part.blocks.take().map_or_else(|| part.open(&self.warnings), Ok)?;
        part.earliest.pop_front();
        part.blocks.insert(blocks).next().transpose()
    }

    fn complete_before(&mut self) -> u64 {
        self.until_ordering = self.until_ordering.checked_sub(1).unwrap_or(self.parts.len());
        self.parts.iter().filter(|_| self.until_ordering == 0).map(Part::earliest_unread).min().unwrap_or(0)
    }
}
