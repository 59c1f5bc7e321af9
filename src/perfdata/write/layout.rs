//! The bytes before and after a recording's records.

use anyhow::{Result, ensure};
use zerocopy::IntoBytes;

use crate::perfdata::features::bit;
use crate::perfdata::read::{MAGIC, PIPE_HEADER_SIZE};
use crate::perfdata::record::{HEADER_SIZE, write_record};
use crate::perfdata::{Header, RecordType};

/// Starts the pipe-mode records that lie between a file's attributes and its data, where other tools do not look.
pub const EARLY_HEADER_MAGIC: &[u8; 8] = b"RPERFHDR";

const FILE_HEADER_SIZE: usize = 104;
const SECTION_SIZE: usize = 16;
const MAX_BODY: usize = (u16::MAX as usize & !7) - HEADER_SIZE;
/// perf 6.1 knows the features below this number. A pipe gets no record to end them, as versions differ on its number.
const FEATURE_LIMIT: u32 = 32;
/// In a pipe, perf 6.1 takes this many bytes as the attribute, whatever its size field says.
const PIPE_ATTR_SIZE: usize = 128;
/// The kind of EVENT_UPDATE record that carries a name.
const UPDATE_NAME: u64 = 2;

/// The parts of a file's header that never change.
pub(super) struct FileHeader {
    entry_size: u64,
    attrs_offset: u64,
    attrs_size: u64,
    pub data_offset: u64,
}

impl FileHeader {
    pub fn bytes(&self, data_size: u64, features: u64) -> Vec<u8> {
        let sections = [self.attrs_offset, self.attrs_size, self.data_offset, data_size, 0, 0];
        let sizes = [FILE_HEADER_SIZE as u64, self.entry_size];
        [MAGIC, sizes.as_bytes(), sections.as_bytes(), [features, 0, 0, 0].as_bytes()].concat()
    }
}

/// perf refuses attributes that are larger than its own, so the smallest size is the most portable.
fn attr_size(header: &Header) -> usize {
    header.events.iter().map(|event| event.attr.smallest_size()).max().unwrap_or_default()
}

pub(super) fn file_start(header: &Header) -> (Vec<u8>, FileHeader) {
    let attr_size = attr_size(header);
    let (mut bytes, mut attrs) = (vec![0; FILE_HEADER_SIZE], Vec::new());
    for event in &header.events {
        let ids = event.ids.as_bytes();
        attrs.extend_from_slice(&event.attr.to_bytes(attr_size));
        attrs.extend_from_slice([bytes.len() as u64, ids.len() as u64].as_bytes());
        bytes.extend_from_slice(ids);
    }
    let attrs_offset = bytes.len() as u64;
    bytes.extend_from_slice(&attrs);
    bytes.extend_from_slice(EARLY_HEADER_MAGIC);
    describe(header, &mut bytes);
    let file_header = FileHeader {
        entry_size: (attr_size + SECTION_SIZE) as u64,
        attrs_offset,
        attrs_size: attrs.len() as u64,
        data_offset: bytes.len() as u64,
    };
    bytes[..FILE_HEADER_SIZE].copy_from_slice(&file_header.bytes(0, 0));
    (bytes, file_header)
}

pub(super) fn pipe_start(header: &Header) -> Result<Vec<u8>> {
    let attr_size = attr_size(header).max(PIPE_ATTR_SIZE);
    let most_ids = (MAX_BODY - attr_size) / 8;
    let mut bytes = [*MAGIC, PIPE_HEADER_SIZE.to_le_bytes()].concat();
    for event in &header.events {
        // Ids only tell events apart.
        ensure!(
            event.ids.len() <= most_ids || header.events.len() == 1,
            "a pipe can describe an event on at most {most_ids} threads and CPUs; write to a file instead"
        );
        write_record(&mut bytes, RecordType::ATTR, 0, |out| {
            out.extend_from_slice(&event.attr.to_bytes(attr_size));
            out.extend_from_slice(event.ids[..event.ids.len().min(most_ids)].as_bytes());
        });
    }
    describe(header, &mut bytes);
    Ok(bytes)
}

fn portable_sections(header: &Header) -> Vec<(u32, Vec<u8>)> {
    let mut sections = header.features.sections(&header.events);
    sections.retain(|(bit, _)| *bit < FEATURE_LIMIT);
    sections
}

/// Appends the features, names and tracing data as records. A feature too large for a record is left out.
fn describe(header: &Header, out: &mut Vec<u8>) {
    let mut record = |kind, words: &[u64], rest: &[u8]| {
        if size_of_val(words) + rest.len() <= MAX_BODY {
            write_record(out, kind, 0, |out| {
                out.extend_from_slice(words.as_bytes());
                extend_padded(out, rest);
            });
        }
    };
    for (bit, bytes) in portable_sections(header).iter().filter(|(bit, _)| *bit != bit::TRACING_DATA) {
        record(RecordType::FEATURE, &[u64::from(*bit)], bytes);
    }
    for event in &header.events {
        if let Some(&id) = event.ids.first() {
            record(RecordType::EVENT_UPDATE, &[UPDATE_NAME, id], &[event.name.as_bytes(), b"\0"].concat());
        }
    }
    if let Some(tracing_data) = &header.features.tracing_data {
        record(RecordType::TRACING_DATA, &[tracing_data.len().next_multiple_of(8) as u64], &[]);
        extend_padded(out, tracing_data);
    }
}

fn extend_padded(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(bytes);
    out.resize(out.len() + bytes.len().next_multiple_of(8) - bytes.len(), 0);
}

/// The table of features and their sections, to be placed at `offset`, and the header's bitmap for them.
pub(super) fn feature_sections(header: &Header, offset: u64) -> (Vec<u8>, u64) {
    let sections = portable_sections(header);
    let mut position = offset + (sections.len() * SECTION_SIZE) as u64;
    let mut bytes = Vec::new();
    for (_, section) in &sections {
        bytes.extend_from_slice([position, section.len() as u64].as_bytes());
        position += section.len() as u64;
    }
    sections.iter().for_each(|(_, section)| bytes.extend_from_slice(section));
    (bytes, sections.iter().map(|(bit, _)| 1 << bit).sum())
}
