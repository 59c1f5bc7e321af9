//! Writing a recording, as a file or in pipe mode.
//!
//! A file can be read at every moment: its header counts the records written so far, and lists no features until
//! they are all in place. What a reader needs meanwhile lies between the attributes and the records.

mod compress;
mod layout;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use anyhow::Result;

use self::compress::Compressor;
pub use self::layout::EARLY_HEADER_MAGIC;
use self::layout::FileHeader;
use super::{Header, RawRecord, RecordType};

pub struct Writer {
    file: File,
    /// Its features may be added to until [`Self::finish`].
    pub header: Header,
    /// `None` in pipe mode.
    file_header: Option<FileHeader>,
    compressor: Option<Compressor>,
    /// Bytes that follow the header, as they are stored.
    data_size: u64,
    round_is_empty: bool,
    buffer: Vec<u8>,
}

impl Writer {
    /// Writes everything that comes before the records. With a `level`, the kernel's records are compressed.
    pub fn start(mut file: File, mut header: Header, level: Option<i32>) -> Result<Self> {
        let compressor = level.map(Compressor::new).transpose()?;
        header.features.compression = compressor.as_ref().map(Compressor::feature);
        let (start, file_header) = match header.is_pipe {
            true => (layout::pipe_start(&header)?, None),
            false => {
                let (start, file_header) = layout::file_start(&header);
                (start, Some(file_header))
            }
        };
        file.write_all(&start)?;
        Ok(Self { file, header, file_header, compressor, data_size: 0, round_is_empty: true, buffer: Vec::new() })
    }

    pub fn data_size(&self) -> u64 {
        self.data_size
    }

    /// How many bytes went into compression, and how many came out.
    pub fn compressed_sizes(&self) -> Option<(u64, u64)> {
        self.compressor.as_ref().map(Compressor::sizes)
    }

    /// Stores whole records. After an error, a file holds exactly what earlier calls stored.
    pub fn write(&mut self, records: &[u8]) -> io::Result<()> {
        self.buffer.clear();
        let (mut run_start, mut position) = (0, 0);
        for record in RawRecord::all_in(records) {
            let end = position + record.bytes.len();
            let was_empty = std::mem::replace(&mut self.round_is_empty, record.kind == RecordType::FINISHED_ROUND);
            if !record.kind.is_from_kernel() {
                self.add_kernel_records(&records[run_start..position])?;
                if !(was_empty && self.round_is_empty) {
                    self.buffer.extend_from_slice(record.bytes);
                }
                run_start = end;
            }
            position = end;
        }
        self.add_kernel_records(&records[run_start..position])?;
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.append()?;
        self.data_size += self.buffer.len() as u64;
        self.update_header(0)
    }

    fn add_kernel_records(&mut self, records: &[u8]) -> io::Result<()> {
        match &mut self.compressor {
            Some(compressor) => compressor.compress(records, &mut self.buffer),
            None => self.buffer.write_all(records),
        }
    }

    fn append(&mut self) -> io::Result<()> {
        let Some(file_header) = &self.file_header else { return self.file.write_all(&self.buffer) };
        let end = file_header.data_offset + self.data_size;
        self.file.write_all_at(&self.buffer, end).inspect_err(|_| drop(self.file.set_len(end)))
    }

    fn update_header(&self, features: u64) -> io::Result<()> {
        self.file_header
            .iter()
            .try_for_each(|header| self.file.write_all_at(&header.bytes(self.data_size, features), 0))
    }

    /// Adds the feature sections, and `trailer` after them. Pipe mode has a place for neither.
    pub fn finish(&mut self, trailer: &[u8]) -> io::Result<()> {
        let Some(file_header) = &self.file_header else { return Ok(()) };
        self.header.features.compression = self.compressor.as_ref().map(Compressor::feature);
        let features;
        (self.buffer, features) = layout::feature_sections(&self.header, file_header.data_offset + self.data_size);
        self.buffer.extend_from_slice(trailer);
        self.append()?;
        self.update_header(features)
    }
}
