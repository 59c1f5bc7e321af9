//! Cutting a stream of bytes into blocks of whole records.

use anyhow::{Result, bail, ensure};
use bytes::Bytes;

use super::source::{BLOCK_SIZE, Source};
use super::{Block, Warnings};
use crate::perfdata::bytes::Cursor;
use crate::perfdata::record::{HEADER_SIZE, RawRecord, RecordType};
use crate::sys::files::check_mapped_files;
use crate::sys::memory::prefetch;

/// The formats of every tracepoint and a kernel's symbols take a few megabytes.
const MAX_TRACING_DATA: u64 = 256 << 20;
const READ_AHEAD: usize = 4 << 10;

/// A block as it is in the file.
pub(super) struct Framed {
    pub block: Block,
    pub has_compressed: bool,
}

pub(super) struct Framer {
    source: Box<dyn Source>,
    /// What the source gave, and no block has taken.
    held: Bytes,
    /// Where `held` starts in the stream.
    offset: u64,
    /// The payload of the latest TRACING_DATA record.
    pub tracing_data: Option<Vec<u8>>,
    warnings: Warnings,
}

impl Framer {
    pub fn new(source: Box<dyn Source>, offset: u64, warnings: Warnings) -> Self {
        Self { source, held: Bytes::new(), offset, tracing_data: None, warnings }
    }

    pub fn next(&mut self) -> Result<Option<Framed>> {
        let (end, has_compressed, payload) = loop {
            let scanned = scan(&self.held);
            if scanned.0 > 0 {
                break scanned;
            }
            let size = self.held.get(6..HEADER_SIZE).map(|size| usize::from(u16::from_le_bytes([size[0], size[1]])));
            let offset = self.offset;
            if size.is_some_and(|size| size < HEADER_SIZE) {
                check_mapped_files()?;
                bail!("it is damaged: the record at offset {offset:#x} is smaller than its own header");
            }
            if !self.get_more()? {
                if !self.held.is_empty() {
                    self.warn_of_cut();
                }
                return Ok(None);
            }
        };
        let block = Block { offset: self.offset, bytes: self.take(end), ..Block::default() };
        if let Some((kind, size)) = payload {
            self.take_payload(kind, size)?;
        }
        Ok(Some(Framed { block, has_compressed }))
    }

    /// Gives false at the end.
    fn get_more(&mut self) -> Result<bool> {
        let before = self.held.len();
        self.held = self.source.extend(&self.held)?;
        Ok(self.held.len() > before)
    }

    fn take(&mut self, count: usize) -> Bytes {
        self.offset += count as u64;
        self.held.split_to(count)
    }

    /// Takes what follows a record outside its stated size: tracing data is kept, and hardware trace skipped.
    fn take_payload(&mut self, kind: RecordType, mut size: u64) -> Result<()> {
        let is_kept = kind == RecordType::TRACING_DATA;
        if is_kept {
            ensure!(size <= MAX_TRACING_DATA, "its tracing data is over the limit of {} MiB", MAX_TRACING_DATA >> 20);
            self.tracing_data = Some(Vec::new());
        }
        while size > 0 && (!self.held.is_empty() || self.get_more()?) {
            let part = self.take(size.min(self.held.len() as u64) as usize);
            size -= part.len() as u64;
            self.tracing_data.iter_mut().filter(|_| is_kept).for_each(|data| data.extend_from_slice(&part));
        }
        if size > 0 {
            self.warn_of_cut();
        }
        Ok(())
    }

    fn warn_of_cut(&self) {
        self.warnings.push(format!("the data ends inside the record at offset {:#x}", self.offset));
    }
}

/// Finds where a block of whole records ends, whether any is compressed, and the payload that follows the last.
fn scan(bytes: &[u8]) -> (usize, bool, Option<(RecordType, u64)>) {
    let (mut end, mut has_compressed) = (0, false);
    for record in RawRecord::all_in(&bytes[..bytes.len().min(BLOCK_SIZE + usize::from(u16::MAX))]) {
        end += record.bytes.len();
        // Each header says where the next is, so the CPU cannot read ahead by itself.
        if record.bytes.len() < READ_AHEAD / 4 {
            prefetch(bytes.get(end + READ_AHEAD..end + READ_AHEAD + record.bytes.len()).unwrap_or_default());
        }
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
