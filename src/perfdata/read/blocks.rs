//! The records of a recording as one sequence of plain blocks, however they are stored.

use std::collections::VecDeque;

use anyhow::Result;

use super::decompress::Decompressor;
use super::directory::Directory;
use super::framing::Framer;
use super::{Block, Warnings};

/// An iterator that ends after its first error.
pub struct Blocks {
    /// Blocks that were read to find the header, and the error that ended the search.
    pub(super) replay: VecDeque<Result<Block>>,
    pub(super) framer: Framer,
    decompressor: Option<Decompressor>,
    /// The files that follow this one.
    pub(super) directory: Option<Directory>,
    has_failed: bool,
    warnings: Warnings,
}

impl Blocks {
    pub(super) fn new(framer: Framer, warnings: Warnings) -> Self {
        Self { replay: VecDeque::new(), framer, decompressor: None, directory: None, has_failed: false, warnings }
    }

    pub(super) fn read(&mut self) -> Option<Result<Block>> {
        if self.has_failed {
            return None;
        }
        self.try_read().inspect_err(|_| self.has_failed = true).transpose()
    }

    fn try_read(&mut self) -> Result<Option<Block>> {
        loop {
            if let Some(block) = self.decompressor.as_mut().map(Decompressor::next).transpose()?.flatten() {
                return Ok(Some(block));
            }
            match (self.framer.next()?, &mut self.decompressor) {
                (Some(framed), Some(decompressor)) => decompressor.feed(framed.block),
                (Some(framed), None) if framed.has_compressed => {
                    self.decompressor.insert(Decompressor::new()?).feed(framed.block);
                }
                (Some(framed), None) => return Ok(Some(framed.block)),
                (None, decompressor) => {
                    if decompressor.take().is_some_and(|decompressor| decompressor.is_inside_record()) {
                        self.warnings.push("the compressed data ends inside a record".to_owned());
                    }
                    return self.directory.as_mut().map_or(Ok(None), Directory::next);
                }
            }
        }
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        self.replay.pop_front().or_else(|| self.read())
    }
}
