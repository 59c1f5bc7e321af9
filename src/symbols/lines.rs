//! Inline frames and source lines.

use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult};
use foldhash::HashMap;

use super::binary::Binary;
use super::demangle::display_name;
use super::dso::Dso;
use super::dwarf::{DebugInfo, Reader};
use crate::text::printable;

/// One function at a place in code, and the line that it is executing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFrame {
    /// Printable and demangled.
    pub function: Option<Arc<str>>,
    /// The full path, printable.
    pub file: Option<Arc<str>>,
    /// Zero if unknown.
    pub line: u32,
}

/// One worker's view of the debug information. It remembers its answers.
#[derive(Default)]
pub struct Lines {
    /// By DSO. `None` where there is no debug information.
    readers: HashMap<u32, Option<Box<DsoLines>>>,
}

struct DsoLines {
    info: &'static DebugInfo,
    context: Context<Reader>,
    answers: HashMap<u64, Box<[SourceFrame]>>,
    names: Names,
}

#[derive(Default)]
struct Names {
    /// By where the raw name lies, which saves hashing long names.
    functions: HashMap<usize, Arc<str>>,
    /// By where the context keeps the path.
    files: HashMap<usize, Arc<str>>,
}

impl Lines {
    /// Innermost first: all but the last frame are inlined. Empty without debug information.
    /// For a return address, pass the offset minus one.
    pub fn frames(&mut self, dso: &Dso, offset: u64) -> &[SourceFrame] {
        let Some(lines) = self.readers.entry(dso.id()).or_insert_with(|| DsoLines::new(dso.binary()?)) else {
            return &[];
        };
        let DsoLines { info, context, answers, names } = &mut **lines;
        answers.entry(offset).or_insert_with(|| {
            let address = dso.binary().and_then(|binary| binary.address_of(offset));
            address.and_then(|address| look_up(info, context, names, address, dso.demangles())).unwrap_or_default()
        })
    }
}

impl DsoLines {
    fn new(binary: &Binary) -> Option<Box<Self>> {
        let info = binary.debug_info()?;
        let context = Context::from_arc_dwarf(info.dwarf.clone()).ok()?;
        Some(Box::new(Self { info, context, answers: HashMap::default(), names: Names::default() }))
    }
}

fn look_up(
    info: &DebugInfo,
    context: &Context<Reader>,
    names: &mut Names,
    address: u64,
    should_demangle: bool,
) -> Option<Box<[SourceFrame]>> {
    let mut lookup = context.find_frames(address);
    let mut found = loop {
        match lookup {
            LookupResult::Output(found) => break found.ok()?,
            LookupResult::Load { load, continuation } => lookup = continuation.resume(info.split_unit(&load)),
        }
    };
    let mut frames = Vec::new();
    while let Some(frame) = found.next().ok()? {
        let function = frame.function.map(|function| {
            let raw = function.name.slice();
            let name = names.functions.entry(raw.as_ptr() as usize);
            name.or_insert_with(|| display_name(raw, should_demangle).into()).clone()
        });
        let file = frame.location.as_ref().and_then(|location| location.file).map(|path| {
            names.files.entry(path.as_ptr() as usize).or_insert_with(|| printable(path.as_bytes()).into()).clone()
        });
        frames.push(SourceFrame {
            function,
            file,
            line: frame.location.and_then(|location| location.line).unwrap_or(0),
        });
    }
    Some(frames.into())
}
