//! One ELF file in memory.

use crate::perfdata::Arch;

#[derive(Debug)]
pub struct Elf {}

/// A section's contents, decompressed.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub address: u64,
    pub data: &'a [u8],
}

impl Elf {
    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &[]
    }

    pub fn arch(&self) -> Arch {
        Arch::Other
    }

    pub fn entry(&self) -> u64 {
        0
    }

    /// `None` if it is missing, or has no contents in this file.
    pub fn section(&self, _name: &str) -> Option<Section<'_>> {
        None
    }

    /// The loaded bytes from `address` to the end of their segment.
    pub fn bytes_at(&self, _address: u64) -> Option<&[u8]> {
        None
    }
}
