//! One symbol, made only when something asks for it.

use std::sync::OnceLock;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::demangle::display_name;

/// A symbol's type and binding, in a byte that recordings hold too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(transparent)]
pub struct Traits(pub u8);

impl Traits {
    const TYPED: u8 = 4;
    const VARIABLE: u8 = 8;
    pub const FUNCTION: Self = Self(Self::TYPED | 2);

    /// `binding` is as in [`Symbol::binding`]. A label is neither function nor variable.
    pub fn new(binding: char, is_function: bool, is_variable: bool) -> Self {
        let rank = match binding {
            'w' => 0,
            'l' => 1,
            _ => 2,
        };
        Self(rank | (Self::TYPED * u8::from(is_function || is_variable)) | (Self::VARIABLE * u8::from(is_variable)))
    }

    /// Among aliases, the highest makes the best name.
    pub fn rank(self) -> u8 {
        self.0 & !Self::VARIABLE
    }

    pub fn is_variable(self) -> bool {
        self.has(Self::VARIABLE)
    }

    fn binding(self) -> char {
        ['w', 'l', 'g', 'g'][usize::from(self.0 & 3)]
    }

    fn has(self, bit: u8) -> bool {
        self.0 & bit != 0
    }
}

/// A function or variable.
#[derive(Debug)]
pub struct Symbol {
    /// An offset in its DSO.
    pub start: u64,
    pub size: u64,
    /// `g`lobal, `l`ocal or `w`eak.
    pub binding: char,
    pub is_variable: bool,
    /// Neither function nor variable, as hand-written assembly has them.
    pub is_label: bool,
    raw_name: Box<[u8]>,
    should_demangle: bool,
    name: OnceLock<Box<str>>,
}

impl Symbol {
    pub(super) fn new(start: u64, size: u64, traits: Traits, raw_name: &[u8], should_demangle: bool) -> Self {
        let (binding, is_variable, is_label) = (traits.binding(), traits.is_variable(), !traits.has(Traits::TYPED));
        Self {
            start,
            size,
            binding,
            is_variable,
            is_label,
            raw_name: raw_name.into(),
            should_demangle,
            name: OnceLock::new(),
        }
    }

    /// Printable, and demangled if the settings say so.
    #[inline]
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| display_name(&self.raw_name, self.should_demangle).into())
    }

    pub(super) fn traits(&self) -> Traits {
        Traits::new(self.binding, !self.is_label, self.is_variable)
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
type Chunk<T> = Box<[OnceLock<Box<T>>]>;

/// Numbered places, which cost almost nothing until they are filled.
pub struct Slots<T = Symbol>(Box<[OnceLock<Chunk<T>>]>);

impl<T> Slots<T> {
    pub fn new(count: usize) -> Self {
        Self((0..count.div_ceil(CHUNK)).map(|_| OnceLock::new()).collect())
    }

    #[inline]
    pub fn get_or_make(&self, index: usize, make: impl FnOnce() -> T) -> &T {
        let chunk = self.0[index / CHUNK].get_or_init(|| (0..CHUNK).map(|_| OnceLock::new()).collect());
        chunk[index % CHUNK].get_or_init(|| Box::new(make()))
    }
}
