//! Inline frames and source lines.

use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::demangle::display_name;
use super::dso::Dso;
use super::dwarf::RawFrame;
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

/// One worker's memory of the places that it has looked up, for as long as their DSO lives.
#[derive(Default)]
pub struct Lines {
    /// By DSO.
    known: HashMap<u32, Known>,
}

struct Known {
    is_alive: Weak<()>,
    answers: HashMap<u64, Box<[SourceFrame]>>,
    /// Function names and paths, by where their raw forms lie, which saves hashing long names.
    texts: HashMap<usize, Arc<str>>,
}

impl Lines {
    /// Innermost first: all but the last frame are inlined. Empty without debug information.
    /// For a return address, pass the offset minus one.
    pub fn frames(&mut self, dso: &Dso, offset: u64) -> &[SourceFrame] {
        let Some((binary, info)) = dso.binary().and_then(|binary| Some((binary, binary.debug_info()?))) else {
            return &[];
        };
        if !self.known.contains_key(&dso.id()) {
            self.known.retain(|_, known| known.is_alive.strong_count() > 0);
        }
        let Known { answers, texts, .. } = self.known.entry(dso.id()).or_insert_with(|| Known {
            is_alive: Arc::downgrade(&dso.lifetime),
            answers: HashMap::default(),
            texts: HashMap::default(),
        });
        let mut text =
            |raw: &[u8], show: &dyn Fn() -> Arc<str>| texts.entry(raw.as_ptr().addr()).or_insert_with(show).clone();
        let convert = |RawFrame { function, file, line }: RawFrame<'_>| SourceFrame {
            function: function.map(|raw| text(raw, &|| display_name(raw, dso.demangles()).into())),
            file: file.map(|raw| text(raw, &|| printable(raw).into())),
            line,
        };
        let look_up = || binary.address_of(offset).map(|address| info.frames(address, convert)).unwrap_or_default();
        answers.entry(offset).or_insert_with(look_up)
    }
}
