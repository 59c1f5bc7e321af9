//! One symbol, made only when something asks for it.

use std::sync::OnceLock;

use super::demangle::display_name;

/// A function or variable.
#[derive(Debug)]
pub struct Symbol {
    /// An offset in its DSO.
    pub start: u64,
    pub size: u64,
    /// `g`lobal, `l`ocal or `w`eak.
    pub binding: char,
    raw_name: Box<[u8]>,
    should_demangle: bool,
    name: OnceLock<Box<str>>,
}

impl Symbol {
    pub(super) fn new(start: u64, size: u64, binding: char, raw_name: &[u8], should_demangle: bool) -> Self {
        Self { start, size, binding, raw_name: raw_name.into(), should_demangle, name: OnceLock::new() }
    }

    /// Printable, and demangled if the settings say so.
    #[inline]
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| display_name(&self.raw_name, self.should_demangle).into())
    }

    pub(super) fn raw_name(&self) -> &[u8] {
        &self.raw_name
    }

    #[inline]
    pub fn contains(&self, offset: u64) -> bool {
        offset.wrapping_sub(self.start) < self.size
    }
}

const CHUNK: usize = 256;
type Chunk = Box<[OnceLock<Box<Symbol>>]>;

/// Numbered places for symbols, which cost almost nothing until they are filled.
pub struct Slots(Box<[OnceLock<Chunk>]>);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self((0..count.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect())
    }

    #[inline]
    pub fn get_or_make(&self, index: usize, make: impl FnOnce() -> Symbol) -> &Symbol {
        let chunk = self.0[index / CHUNK].get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        chunk[index % CHUNK].get_or_init(|| Box::new(make()))
    }
}
