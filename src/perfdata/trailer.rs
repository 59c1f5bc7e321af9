//! rperf's own data after the feature sections, which perf ignores. `docs/file-format.md` has the layout.

use anyhow::{Context, Result, ensure};

use super::bytes::Cursor;

const MAGIC: &[u8; 8] = b"RPERFEND";
/// Of the framing. Sections have versions of their own.
const VERSION: u32 = 1;
const FOOTER_SIZE: usize = 24;

/// One part of a trailer. A reader skips the kinds and versions that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section<'a> {
    pub kind: u32,
    pub version: u32,
    pub bytes: &'a [u8],
}

impl Section<'_> {
    /// The names of the functions that had samples.
    pub const NAMES: u32 = 1;
    /// The fractions of a second that the modification times among the names leave out.
    pub const FRACTIONS: u32 = 2;
}

/// The bytes to append to a finished recording.
pub fn write(sections: &[Section<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    for section in sections {
        out.extend(section.kind.to_le_bytes());
        out.extend(section.version.to_le_bytes());
        out.extend((section.bytes.len() as u64).to_le_bytes());
        out.extend_from_slice(section.bytes);
    }
    let (size, checksum) = (out.len() as u64, crc32fast::hash(&out));
    out.extend(size.to_le_bytes());
    out.extend(checksum.to_le_bytes());
    out.extend(VERSION.to_le_bytes());
    out.extend(MAGIC);
    out
}

/// Whether what follows a file's features, given by its first and last few bytes, is a trailer without its end.
pub fn is_cut(first: &[u8], last: &[u8]) -> bool {
    !first.is_empty() && first.iter().zip(Section::NAMES.to_le_bytes()).all(|(&a, b)| a == b) && !last.ends_with(MAGIC)
}

/// The sections of the trailer that ends `file`. None if it has no trailer.
pub fn read(file: &[u8]) -> Result<Vec<Section<'_>>> {
    let Some((before, footer)) = file.split_last_chunk::<FOOTER_SIZE>().filter(|(_, footer)| footer.ends_with(MAGIC))
    else {
        return Ok(Vec::new());
    };
    let mut footer = Cursor(footer);
    let (size, checksum, version) = (footer.u64()?, footer.u32()?, footer.u32()?);
    ensure!(version == VERSION, "it has version {version}, from a newer rperf");
    let start = (before.len() as u64).checked_sub(size).context("it claims to be larger than the file")?;
    let mut body = Cursor(&before[start as usize..]);
    ensure!(crc32fast::hash(body.0) == checksum, "its checksum is wrong");
    let mut sections = Vec::new();
    while !body.0.is_empty() {
        let (kind, version, size) = (body.u32()?, body.u32()?, body.u64()?);
        sections.push(Section { kind, version, bytes: body.bytes(size)? });
    }
    Ok(sections)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_come_back_and_damage_is_found() {
        let sections = [Section { kind: 1, version: 1, bytes: b"names" }, Section { kind: 9, version: 3, bytes: b"" }];
        let file = [b"records".as_slice(), &write(&sections)].concat();
        assert_eq!(read(&file).unwrap(), sections);
        assert_eq!(read(&file[..file.len() - 1]).unwrap(), []);
        for index in b"records".len()..file.len() - MAGIC.len() {
            let mut damaged = file.clone();
            damaged[index] ^= 0x40;
            assert!(read(&damaged).is_err(), "byte {index}");
        }
    }
}
