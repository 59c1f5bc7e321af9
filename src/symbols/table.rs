//! Symbols, and tables of them.

/// A function or variable.
#[derive(Debug)]
pub struct Symbol {
    /// An offset in its DSO.
    pub start: u64,
    pub size: u64,
    name: Box<str>,
}

impl Symbol {
    /// Printable, and demangled if the settings say so.
    pub fn name(&self) -> &str {
        &self.name
    }
}
