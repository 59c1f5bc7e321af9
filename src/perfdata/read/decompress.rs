//! Expanding compressed records. They hold one unending zstd frame, and the records inside straddle them.

use anyhow::{Context, Result, ensure};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::Block;
use super::source::BLOCK_SIZE;
use crate::perfdata::bytes::Cursor;
use crate::perfdata::record::{HEADER_SIZE, RawRecord, RecordType};

/// Records wait in memory until their round ends. A round may expand to this size plus [`MAX_RATIO`] times its own.
const FREE_EXPANSION: u64 = 256 << 20;
const MAX_RATIO: u64 = 1000;

pub(super) struct Decompressor {
    decoder: Decoder<'static>,
    input: Block,
    /// Where the current record of `input` starts.
    position: usize,
    /// How much of that record's payload has been used, once it has been begun.
    used: Option<usize>,
    /// The start of a record whose end is still compressed.
    partial: Vec<u8>,
    /// How much more this round may expand to.
    allowance: u64,
}

impl Decompressor {
    pub fn new() -> Result<Self> {
        let (input, partial) = (Block::default(), Vec::new());
        Ok(Self { decoder: Decoder::new()?, input, position: 0, used: None, partial, allowance: FREE_EXPANSION })
    }

    /// Takes the next block of the file, after [`Self::next`] has given `None`.
    pub fn feed(&mut self, input: Block) {
        (self.input, self.position) = (input, 0);
    }

    pub fn is_inside_record(&self) -> bool {
        !self.partial.is_empty()
    }

    /// The input's records, each compressed one followed by those it holds.
    pub fn next(&mut self) -> Result<Option<Block>> {
        if self.position >= self.input.bytes.len() {
            return Ok(None);
        }
        let offset = self.input.offset + self.position as u64;
        let (mut bytes, mut origins) = (Vec::with_capacity(2 * BLOCK_SIZE), Vec::new());
        while let Some(record) = RawRecord::first_in(&self.input.bytes[self.position..])
            && bytes.len() < BLOCK_SIZE
        {
            let damaged = || format!("the compressed data near offset {offset:#x} is damaged");
            origins.push((bytes.len() as u32, self.input.offset + self.position as u64));
            if self.used.is_none() {
                bytes.extend_from_slice(record.bytes);
            }
            if record.kind == RecordType::FINISHED_ROUND {
                self.allowance = FREE_EXPANSION;
            }
            if record.kind.is_compressed() {
                let mut input = InBuffer::around(payload(record).with_context(damaged)?);
                let used = self.used.take().unwrap_or(0);
                input.set_pos(used);
                let start = bytes.len();
                bytes.append(&mut self.partial);
                bytes.reserve(BLOCK_SIZE / 2);
                let held = bytes.len();
                self.decoder.run(&mut input, &mut OutBuffer::around_pos(&mut bytes, held)).with_context(damaged)?;
                let has_more = input.pos() < input.src.len() || bytes.len() == bytes.capacity();

                let earned = self.allowance.saturating_add((input.pos() - used) as u64 * MAX_RATIO);
                self.allowance = earned.checked_sub((bytes.len() - held) as u64).with_context(|| {
                    format!("its compressed data expands more than {MAX_RATIO} times, which is over the limit")
                })?;
                let whole: usize = RawRecord::all_in(&bytes[start..]).map(|record| record.bytes.len()).sum();
                self.partial = bytes.split_off(start + whole);
                ensure!(self.partial.get(6..HEADER_SIZE).is_none_or(|size| size[0] >= 8 || size[1] > 0), damaged());
                if has_more {
                    self.used = Some(input.pos());
                    continue;
                }
            }
            self.position += record.bytes.len();
        }
        Ok(Some(Block { offset, origins, ..bytes.into() }))
    }
}

/// The newer form states its payload's size, so that the record can be padded.
fn payload(record: RawRecord<'_>) -> Option<&[u8]> {
    let mut body = Cursor(record.body());
    match record.kind {
        RecordType::COMPRESSED2 => body.u64().and_then(|size| body.bytes(size)).ok(),
        _ => Some(body.0),
    }
}
