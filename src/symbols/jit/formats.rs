//! The two ways in which a runtime names the code that it generates: `perf-PID.map` and jitdump.

use bstr::ByteSlice;

use crate::perfdata::bytes::{Cursor, Truncated};
use crate::symbols::parse_hex;

/// A generated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    pub address: u64,
    pub size: u64,
    pub name: &'a [u8],
}

/// The lines `START SIZE NAME` of a `perf-PID.map`, in hexadecimal. Other lines are skipped.
pub fn parse_map(text: &[u8]) -> impl Iterator<Item = Function<'_>> {
    fn number(rest: &[u8]) -> Option<(u64, &[u8])> {
        let (word, rest) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        Some((parse_hex(word)?, rest.trim_ascii_start()))
    }
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).lines().filter_map(|line| {
        let (address, rest) = number(line.trim_ascii_start())?;
        let (size, name) = number(rest)?;
        (!name.is_empty()).then_some(Function { address, size, name })
    })
}

/// The start of a jitdump file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DumpHeader {
    /// Where the records start.
    pub size: usize,
    /// Otherwise the times are the CPU's own counter.
    pub has_monotonic_clock: bool,
}

impl DumpHeader {
    const MAGIC: u32 = 0x4a69_5444;
    const SIZE: usize = 40;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header = Cursor(bytes.get(..Self::SIZE)?);
        let (magic, _version, size) = (header.u32().ok()?, header.u32().ok()?, header.u32().ok()? as usize);
        let flags = u64::from_le_bytes(*header.0.last_chunk()?);
        (magic == Self::MAGIC && size >= Self::SIZE).then_some(Self { size, has_monotonic_clock: flags & 1 == 0 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpRecord<'a> {
    /// `index` is the runtime's number for the function.
    Load {
        time: u64,
        index: u64,
        function: Function<'a>,
        code: &'a [u8],
    },
    Move {
        time: u64,
        index: u64,
        address: u64,
    },
    Other,
}

/// The whole records at the start of the bytes, which then begin at the first incomplete one.
pub struct DumpRecords<'a>(pub &'a [u8]);

impl<'a> Iterator for DumpRecords<'a> {
    type Item = DumpRecord<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut header = Cursor(self.0);
        let (kind, size, time) = (header.u32().ok()?, header.u32().ok()?, header.u64().ok()?);
        let body = header.bytes(u64::from(size.checked_sub(16)?)).ok()?;
        self.0 = header.0;
        Some(parse_record(kind, time, Cursor(body)).unwrap_or(DumpRecord::Other))
    }
}

fn parse_record(kind: u32, time: u64, mut body: Cursor<'_>) -> Result<DumpRecord<'_>, Truncated> {
    let (_pid_and_tid, _mapping) = (body.u64()?, body.u64()?);
    Ok(match kind {
        0 => {
            let (address, size, index) = (body.u64()?, body.u64()?, body.u64()?);
            let function = Function { address, size, name: body.c_string()? };
            // Padding may follow the name, so the code is counted from the end.
            let code = body.0.len().checked_sub(size as usize).map_or(&[][..], |padding| &body.0[padding..]);
            DumpRecord::Load { time, index, function, code }
        }
        1 => {
            let (_from, address, _size, index) = (body.u64()?, body.u64()?, body.u64()?, body.u64()?);
            DumpRecord::Move { time, index, address }
        }
        _ => DumpRecord::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_lines_are_read_as_runtimes_and_people_write_them() {
        let text = "\u{feff}10 2 a b\r\n\n  0x00000020\t0X0A  JS:*f x.js\nzz 1 bad\n30 1\n30 1 \n40 4 last";
        let found: Vec<_> = parse_map(text.as_bytes()).map(|f| (f.address, f.size, f.name.to_str().unwrap())).collect();
        assert_eq!(found, [(0x10, 2, "a b"), (0x20, 10, "JS:*f x.js"), (0x40, 4, "last")]);
    }
}
