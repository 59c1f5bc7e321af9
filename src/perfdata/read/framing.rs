//! Cutting a stream of bytes into blocks of whole records.

use std::io::{self, ErrorKind, Read};

use anyhow::{Result, ensure};

use super::{Block, Warnings};
use crate::perfdata::bytes::Cursor;
use crate::perfdata::record::{HEADER_SIZE, RawRecord, RecordType};

/// Small enough to stay in a core's cache between the sequencer and a worker.
pub(super) const BLOCK_SIZE: usize = 256 << 10;
/// The formats of every tracepoint and a kernel's symbols take a few megabytes.
const MAX_TRACING_DATA: u64 = 256 << 20;

/// A block as it is in the file.
pub(super) struct Framed {
    pub block: Block,
    pub has_compressed: bool,
}

pub(super) struct Framer {
    source: Box<dyn Read + Send>,
    /// Bytes that were read but belong to the next block.
    carry: Vec<u8>,
    /// Where `carry` starts in the stream.
    offset: u64,
    /// The payload of the latest TRACING_DATA record.
    pub tracing_data: Option<Vec<u8>>,
    warnings: Warnings,
}

impl Framer {
    pub fn new(source: Box<dyn Read + Send>, offset: u64, warnings: Warnings) -> Self {
        Self { source, carry: Vec::new(), offset, tracing_data: None, warnings }
    }

    pub fn next(&mut self) -> Result<Option<Framed>> {
        let mut bytes = std::mem::take(&mut self.carry);
        let (end, has_compressed, payload) = loop {
            let scanned = scan(&bytes);
            if scanned.0 > 0 {
                break scanned;
            }
            let size = bytes.get(6..HEADER_SIZE).map(|size| usize::from(u16::from_le_bytes([size[0], size[1]])));
            ensure!(
                size.is_none_or(|size| size >= HEADER_SIZE),
                "it is damaged: the record at offset {:#x} is smaller than its own header",
                self.offset
            );
            if self.read_more(&mut bytes)? == 0 {
                if !bytes.is_empty() {
                    self.warn_of_cut();
                }
                return Ok(None);
            }
        };
        let block_offset = self.offset;
        self.carry = bytes.split_off(end);
        self.offset += end as u64;
        if let Some((kind, size)) = payload {
            self.take_payload(kind, size)?;
        }
        Ok(Some(Framed { block: Block { offset: block_offset, ..bytes.into() }, has_compressed }))
    }

    /// One read, so that a live pipe's records are passed on as they come.
    fn read_more(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let held = bytes.len();
        bytes.resize(held + BLOCK_SIZE, 0);
        let count = loop {
            match self.source.read(&mut bytes[held..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        bytes.truncate(held + count);
        if count < BLOCK_SIZE / 2 {
            bytes.shrink_to_fit();
        }
        Ok(count)
    }

    /// Takes what follows a record outside its stated size: tracing data is kept, and hardware trace skipped.
    fn take_payload(&mut self, kind: RecordType, size: u64) -> Result<()> {
        let held = self.carry.len().min(usize::try_from(size).unwrap_or(usize::MAX));
        let mut payload = self.carry[..held].chain((&mut self.source).take(size - held as u64));
        let taken = if kind == RecordType::TRACING_DATA {
            ensure!(size <= MAX_TRACING_DATA, "its tracing data is over the limit of {} MiB", MAX_TRACING_DATA >> 20);
            payload.read_to_end(self.tracing_data.insert(Vec::new()))? as u64
        } else {
            io::copy(&mut payload, &mut io::sink())?
        };
        self.carry.drain(..held);
        if taken < size {
            self.warn_of_cut();
        }
        self.offset += taken;
        Ok(())
    }

    fn warn_of_cut(&self) {
        self.warnings.push(format!("the data ends inside the record at offset {:#x}", self.offset));
    }
}

/// Finds where the whole records end, whether any is compressed, and the payload that follows the last.
fn scan(bytes: &[u8]) -> (usize, bool, Option<(RecordType, u64)>) {
    let (mut end, mut has_compressed) = (0, false);
    for record in RawRecord::all_in(bytes) {
        end += record.bytes.len();
        if record.kind.is_from_kernel() {
            continue;
        }
        let mut body = Cursor(record.body());
        let payload = match record.kind {
            RecordType::AUXTRACE => body.u64().unwrap_or(0),
            RecordType::TRACING_DATA => body.u32().map_or(0, u64::from),
            kind => {
                has_compressed |= kind.is_compressed();
                continue;
            }
        };
        return (end, has_compressed, Some((record.kind, payload)));
    }
    (end, has_compressed, None)
}
