//! Where a recording's bytes come from: a stream, or a file that is mapped a few megabytes at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::sys::files::MappedFile;

/// Small enough to stay in a core's cache between the sequencer and a worker.
pub(super) const BLOCK_SIZE: usize = 256 << 10;
/// Mapped pages count as resident memory until the last block in their window is dropped.
const WINDOW_SIZE: u64 = 4 << 20;

pub(super) trait Source: Send {
    /// `held`, which is the end of what the last call gave, and then more. There is no more only at the end.
    fn extend(&mut self, held: &[u8]) -> io::Result<Bytes>;
}

impl Source for Box<dyn Read + Send> {
    fn extend(&mut self, held: &[u8]) -> io::Result<Bytes> {
        read_once(self, held)
    }
}

/// One read, so that a live pipe's records are passed on as they come.
fn read_once(stream: &mut impl Read, held: &[u8]) -> io::Result<Bytes> {
    let mut bytes = vec![0; held.len() + BLOCK_SIZE];
    bytes[..held.len()].copy_from_slice(held);
    let count = loop {
        match stream.read(&mut bytes[held.len()..]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => break result?,
        }
    };
    bytes.truncate(held.len() + count);
    if count < BLOCK_SIZE / 2 {
        bytes.shrink_to_fit();
    }
    Ok(bytes.into())
}

/// A range of a file that was all there when the file was opened.
pub(super) struct Section {
    file: Arc<File>,
    position: u64,
    end: u64,
}

impl Section {
    pub fn new(file: Arc<File>, position: u64, end: u64) -> Self {
        Self { file, position, end }
    }
}

fn shrank() -> io::Error {
    io::Error::other("the file shrank while it was being read")
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.position)?;
        if count == 0 && wanted != 0 {
            return Err(shrank());
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Source for Section {
    fn extend(&mut self, held: &[u8]) -> io::Result<Bytes> {
        if self.position >= self.end {
            return Ok(Bytes::copy_from_slice(held));
        }
        let end = (self.position + 1).next_multiple_of(WINDOW_SIZE).min(self.end);
        match MappedFile::part(&self.file, self.position - held.len() as u64..end, Path::new("the recording")) {
            Ok(window) if window.metadata().len() < end => Err(shrank()),
            Ok(window) => {
                self.position = end;
                Ok(Bytes::from_owner(window))
            }
            // Some file systems map nothing, and a process can have only so many mappings.
            Err(_) => read_once(self, held),
        }
    }
}
