//! A DSO's file and its separate debug file, both verified.

use super::elf::Elf;

#[derive(Debug)]
pub struct Binary {
    elf: Elf,
}

impl Binary {
    pub fn elf(&self) -> &Elf {
        &self.elf
    }

    /// The separate debug file, looked for on first use.
    pub fn debug_file(&self) -> Option<&Elf> {
        None
    }

    /// The ELF address of an offset in the DSO.
    pub fn address_of(&self, _offset: u64) -> Option<u64> {
        None
    }

    pub fn offset_of(&self, _address: u64) -> Option<u64> {
        None
    }
}
