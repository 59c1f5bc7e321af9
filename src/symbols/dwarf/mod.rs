//! From an address to inline frames and lines.
//!
//! Nothing is parsed before an address needs it: not a unit, not its line table, not a function's inlined calls. What
//! is parsed is shared by all workers. The `addr2line` crate parses every unit first, once for each thread.

mod files;
mod functions;
mod line_table;
mod ranges;
mod units;

use gimli::{EndianSlice, LittleEndian};

use self::files::DebugFiles;
use self::units::Units;
use super::binary::Binary;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;
type UnitRef<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;

/// One function at an address. Equal names and paths mostly lie at the same place in memory.
pub struct RawFrame<'a> {
    /// Still mangled.
    pub function: Option<&'a [u8]>,
    pub file: Option<&'a [u8]>,
    pub line: u32,
}

self_cell::self_cell!(
    pub struct DebugInfo {
        owner: DebugFiles,
        #[not_covariant]
        dependent: Units,
    }
);

impl DebugInfo {
    pub fn load(binary: &Binary) -> Option<Self> {
        Self::try_new(DebugFiles::find(binary)?, |files| Units::new(files)).ok()
    }

    /// Innermost first.
    pub fn frames<T>(&self, address: u64, convert: impl FnMut(RawFrame<'_>) -> T) -> Box<[T]> {
        self.with_dependent(|_, units| units.frames(address).into_iter().map(convert).collect())
    }
}
