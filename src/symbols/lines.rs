//! Inline frames and source lines.

use std::sync::Arc;

use super::dso::Dso;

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
pub struct Lines {}

impl Lines {
    /// Innermost first: all but the last frame are inlined. Empty without debug information.
    /// For a return address, pass the offset minus one.
    pub fn frames(&mut self, _dso: &Dso, _offset: u64) -> &[SourceFrame] {
        &[]
    }
}
