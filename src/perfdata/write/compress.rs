//! COMPRESSED records: pieces of one zstd frame that never ends. Every perf that has `-z` reads this form.

use std::io::{self, Write};

use zstd::stream::write::Encoder;

use crate::perfdata::RecordType;
use crate::perfdata::features::Compression;
use crate::perfdata::record::{HEADER_SIZE, write_record};

/// The most that is compressed between two flushes, and so the most that one record can expand to.
const CHUNK_SIZE: usize = 512 << 10;
const MAX_PAYLOAD: usize = (u16::MAX as usize & !7) - HEADER_SIZE;
/// A zstd block that holds nothing. Its size is odd, so some number of them aligns any record.
const EMPTY_BLOCK: [u8; 3] = [0; 3];
const ZSTD: u32 = 1;

pub(super) struct Compressor {
    encoder: Encoder<'static, Vec<u8>>,
    level: i32,
    taken: u64,
    given: u64,
}

impl Compressor {
    pub fn new(level: i32) -> io::Result<Self> {
        Ok(Self { encoder: Encoder::new(Vec::new(), level)?, level, taken: 0, given: 0 })
    }

    pub fn sizes(&self) -> (u64, u64) {
        (self.taken, self.given)
    }

    pub fn feature(&self) -> Compression {
        let ratio = (self.taken + self.given / 2).checked_div(self.given).unwrap_or(0) as u32;
        Compression { version: 0, kind: ZSTD, level: self.level as u32, ratio, ring_size: 2 * CHUNK_SIZE as u32 }
    }

    /// Appends records from which all of `records` can be recovered, whatever happens afterwards.
    pub fn compress(&mut self, records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        for chunk in records.chunks(CHUNK_SIZE) {
            self.encoder.write_all(chunk)?;
            self.encoder.flush()?;
            let compressed = self.encoder.get_mut();
            while !compressed.len().is_multiple_of(8) {
                compressed.extend_from_slice(&EMPTY_BLOCK);
            }
            for payload in compressed.chunks(MAX_PAYLOAD) {
                write_record(out, RecordType::COMPRESSED, 0, |out| out.extend_from_slice(payload));
            }
            compressed.clear();
        }
        self.taken += records.len() as u64;
        self.given += (out.len() - start) as u64;
        Ok(())
    }
}
