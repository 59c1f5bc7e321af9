//! Inline frames and source lines.

use std::sync::{Arc, Weak};

use addr2line::{Context, LookupContinuation, LookupResult};
use foldhash::HashMap;

use super::binary::Binary;
use super::demangle::display_name;
use super::dso::Dso;
use super::dwarf::{DebugFiles, Reader};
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

/// One worker's view of the debug information. It remembers its answers for as long as their DSO lives.
#[derive(Default)]
pub struct Lines {
    /// By DSO.
    known: HashMap<u32, Known>,
}

struct Known {
    is_alive: Weak<()>,
    /// `None` where there is no debug information.
    lines: Option<Box<DsoLines>>,
}

type LineContext<'a> = Context<Reader<'a>>;

self_cell::self_cell!(
    /// A context cannot be shared between threads, and borrows from the files.
    struct Reading {
        owner: Arc<DebugFiles>,
        #[not_covariant]
        dependent: LineContext,
    }
);

struct DsoLines {
    reading: Reading,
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
        let known = match self.known.contains_key(&dso.id()) {
            true => self.known.get_mut(&dso.id()),
            false => Some(self.meet(dso)),
        };
        let Some(DsoLines { reading, answers, names }) = known.and_then(|known| known.lines.as_deref_mut()) else {
            return &[];
        };
        answers.entry(offset).or_insert_with(|| {
            let Some(address) = dso.binary().and_then(|binary| binary.address_of(offset)) else { return [].into() };
            let found =
                reading.with_dependent(|files, context| look_up(files, context, names, address, dso.demangles()));
            found.unwrap_or_default()
        })
    }

    fn meet(&mut self, dso: &Dso) -> &mut Known {
        let lines = dso.binary().and_then(DsoLines::new);
        // Either case is rare or costly enough to pay for a look at all the others.
        if lines.is_some() || self.known.len() == self.known.capacity() {
            self.known.retain(|_, known| known.is_alive.strong_count() > 0);
        }
        self.known.entry(dso.id()).or_insert(Known { is_alive: Arc::downgrade(&dso.lifetime), lines })
    }
}

impl DsoLines {
    fn new(binary: &Binary) -> Option<Box<Self>> {
        let reading =
            Reading::try_new(binary.debug_files()?.clone(), |files| Context::from_dwarf(files.dwarf()?)).ok()?;
        Some(Box::new(Self { reading, answers: HashMap::default(), names: Names::default() }))
    }
}

fn look_up<'a>(
    files: &'a DebugFiles,
    context: &LineContext<'a>,
    names: &mut Names,
    address: u64,
    should_demangle: bool,
) -> Option<Box<[SourceFrame]>> {
    let mut lookup = context.find_frames(address);
    let mut found = loop {
        match lookup {
            LookupResult::Output(found) => break found.ok()?,
            LookupResult::Load { load, continuation } => {
                lookup = continuation.resume(files.split_unit(&load).map(Arc::new))
            }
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
