//! Reading a recording in any of its forms: a file, a pipe or a directory, compressed or not.

mod blocks;
mod decompress;
mod directory;
mod file_header;
mod framing;
mod prelude;
mod source;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use bytes::Bytes;

pub use self::blocks::Blocks;
use self::directory::Directory;
use self::framing::Framer;
use self::source::{Section, Source};
use super::features::bit;
use super::header::Header;
use super::routing::Router;
use super::write::EARLY_HEADER_MAGIC;
use crate::sys::files::open_regular;

/// The first eight bytes of a recording.
pub const MAGIC: &[u8; 8] = b"PERFILE2";
/// In pipe mode the header is only the magic and its own size.
pub const PIPE_HEADER_SIZE: u64 = 16;

/// Whole records, end to end.
#[derive(Debug, Default)]
pub struct Block {
    pub bytes: Bytes,
    /// Where they start in their file.
    pub offset: u64,
    /// If some were compressed: where each record of the file is in `bytes`, and in the file.
    pub origins: Vec<(u32, u64)>,
    /// In a directory, where it stands in for rounds: no later block has a record from before this time.
    pub complete_before: Option<u64>,
}

impl Block {
    /// Where the record at `position` is in the file, or the compressed record that held it.
    #[inline]
    pub fn offset_of(&self, position: u32) -> u64 {
        let earlier = &self.origins[..self.origins.partition_point(|&(start, _)| start <= position)];
        earlier.last().map_or(self.offset + u64::from(position), |&(_, offset)| offset)
    }
}

impl From<Vec<u8>> for Block {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }
}

/// Damage that reading went past. Clones share one list.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    /// More would bury the output, and a damaged file can cause one per record.
    const MOST: usize = 20;

    fn push(&self, warning: String) {
        let mut list = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if list.len() < Self::MOST && !list.contains(&warning) {
            list.push(warning);
        }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// An open recording whose header has been read.
pub struct Recording {
    pub header: Header,
    pub blocks: Blocks,
    /// The file that holds the header, unless the recording comes from a pipe.
    pub file: Option<Arc<File>>,
    pub warnings: Warnings,
}

impl Recording {
    /// Opens a file, a directory, a FIFO, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let file = match path == "-" {
            true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            false => File::open(path)?,
        };
        if !file.metadata()?.is_dir() {
            // Standard input may have been read up to where the recording starts.
            let is_at_start = (&file).stream_position().unwrap_or(0) == 0;
            return if is_at_start { Self::from_file(file) } else { Self::from_stream(Box::new(file)) };
        }
        let main = open_regular(&path.join("data")).context("it is a directory with no readable 'data' file")?;
        let mut recording = Self::from_file(main)?;
        let router = Router::new(&recording.header.events)?;
        recording.blocks.directory = Some(Directory::new(path, router, recording.warnings.clone())?);
        Ok(recording)
    }

    pub fn from_file(file: File) -> Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::from_stream(Box::new(file));
        }
        let file = Arc::new(file);
        let mut whole = Section::new(file.clone(), 0, metadata.len());
        let warnings = Warnings::default();
        if read_header_size(&mut whole)? == PIPE_HEADER_SIZE {
            return Ok(Self { file: Some(file), ..Self::from_pipe_records(Box::new(whole))? });
        }
        let (mut header, after_attrs) = file_header::read(&file, metadata.len(), &warnings)?;
        let mut gap = Section::new(file.clone(), after_attrs, header.data_offset);
        let mut magic = [0; EARLY_HEADER_MAGIC.len()];
        if !header.features.lists(bit::EVENT_DESC) && gap.read_exact(&mut magic).is_ok() && magic == *EARLY_HEADER_MAGIC
        {
            let mut early = Blocks::new(Framer::new(Box::new(gap), after_attrs, warnings.clone()), warnings.clone());
            prelude::read(&mut early, &mut header, &warnings)?;
        }
        let end = header.data_offset.saturating_add(header.data_size);
        let records = Box::new(Section::new(file.clone(), header.data_offset, end));
        let mut blocks = Blocks::new(Framer::new(records, header.data_offset, warnings.clone()), warnings.clone());
        prelude::read(&mut blocks, &mut header, &warnings)?;
        Ok(Self { header, blocks, file: Some(file), warnings })
    }

    /// Reads a recording that cannot be sought in. One in file form is first copied to a temporary file.
    pub fn from_stream(mut stream: Box<dyn Read + Send>) -> Result<Self> {
        let header_size = read_header_size(&mut stream)?;
        if header_size == PIPE_HEADER_SIZE {
            return Self::from_pipe_records(Box::new(stream));
        }
        let start = [*MAGIC, header_size.to_le_bytes()];
        let copy = tempfile::tempfile()
            .and_then(|mut copy| io::copy(&mut start.as_flattened().chain(stream), &mut copy).map(|_| copy));
        Self::from_file(copy.context("cannot copy it to a temporary file")?)
    }

    fn from_pipe_records(records: Box<dyn Source>) -> Result<Self> {
        let warnings = Warnings::default();
        let mut header = Header { is_pipe: true, ..Header::default() };
        let mut blocks = Blocks::new(Framer::new(records, PIPE_HEADER_SIZE, warnings.clone()), warnings.clone());
        prelude::read(&mut blocks, &mut header, &warnings)?;
        Ok(Self { header, blocks, file: None, warnings })
    }
}

/// Checks the magic, and gives the header's size, which tells the file form from the pipe form.
fn read_header_size(stream: &mut impl Read) -> Result<u64> {
    let mut start = Vec::new();
    stream.take(PIPE_HEADER_SIZE).read_to_end(&mut start)?;
    match start.split_first_chunk::<8>() {
        _ if start.is_empty() => bail!("it is empty"),
        Some((MAGIC, size)) if size.len() == 8 => Ok(u64::from_le_bytes(size.try_into()?)),
        Some((b"2ELIFREP", _)) => bail!("it is a big-endian recording, which rperf does not read"),
        Some((b"PERFFILE" | b"ELIFFREP", _)) => bail!("it is in version 1 of the format, which rperf does not read"),
        _ if MAGIC.starts_with(&start[..start.len().min(8)]) => bail!("it is cut short inside its header"),
        _ => bail!("it is not a perf recording: it does not start with PERFILE2"),
    }
}
