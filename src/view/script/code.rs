//! The sampled code itself: the instruction's bytes, and the line of source.

use std::io::Write;
use std::sync::Arc;

use hashbrown::HashMap;
use iced_x86::{Decoder, DecoderOptions};

use super::fields::Fields;
use super::line::Line;
use crate::perfdata::Arch;
use crate::pipeline::Frame;
use crate::symbols::Lines;
use crate::text::printable;

/// Larger files are not source that anybody reads.
const MAX_SOURCE_SIZE: u64 = 64 << 20;

pub(super) fn instruction(out: &mut Vec<u8>, fields: Fields, frame: &Frame<'_>) {
    let bytes = instruction_bytes(frame).unwrap_or_default();
    if fields.contains(Fields::INSNLEN) {
        out.text(" ilen: ");
        out.decimal(bytes.len(), 0);
    }
    if fields.contains(Fields::INSN) && !bytes.is_empty() {
        out.text(" insn:");
        bytes.iter().for_each(|byte| drop(write!(out, " {byte:02x}")));
    }
}

fn instruction_bytes<'a>(frame: &Frame<'a>) -> Option<&'a [u8]> {
    let binary = frame.mapping?.dso.binary()?;
    let code = binary.elf().bytes_at(binary.address_of(frame.offset)?)?;
    let x86_size = |bits| Some(Decoder::new(bits, code, DecoderOptions::NONE).decode()).filter(|it| !it.is_invalid());
    code.get(
        ..match binary.elf().arch() {
            Arch::X86_64 => x86_size(64)?.len(),
            Arch::X86 => x86_size(32)?.len(),
            Arch::Arm64 => 4,
            Arch::Arm | Arch::Other => return None,
        },
    )
}

/// Source files, and the line that each thread was last seen on.
#[derive(Default)]
pub(super) struct Code {
    files: HashMap<Arc<str>, Vec<String>>,
    last_lines: HashMap<i32, (Arc<str>, u32)>,
}

impl Code {
    /// Appends the frame's line of source, unless the thread is still on the same one.
    pub fn source(&mut self, out: &mut Vec<u8>, lines: &mut Lines, tid: i32, frame: &Frame<'_>) {
        let source = frame.mapping.and_then(|mapping| lines.frames(&mapping.dso, frame.offset).first());
        let Some((path, number)) = source.and_then(|source| Some((source.file.clone()?, source.line))) else { return };
        if self.last_lines.insert(tid, (path.clone(), number)) == Some((path.clone(), number)) {
            return;
        }
        let file = self.files.entry(path).or_insert_with_key(|path| read_lines(path).unwrap_or_default());
        if let Some(line) = file.get((number as usize).wrapping_sub(1)) {
            out.text(&format!("|{number:<8} {line}\n"));
        }
    }
}

/// Printable, but for their tabs.
fn read_lines(path: &str) -> Option<Vec<String>> {
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_SIZE)?;
    let text = std::fs::read(path).ok()?;
    let line = |line: &[u8]| line.split(|byte| *byte == b'\t').map(printable).collect::<Vec<_>>().join("\t");
    Some(bstr::ByteSlice::lines(&text[..]).map(line).collect())
}
