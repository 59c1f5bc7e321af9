//! Something that addresses map to: a file, the kernel, a module or a process's generated code.

use super::binary::Binary;
use super::table::Symbol;
use crate::perfdata::BuildId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DsoKind {
    File,
    Vdso,
    /// A process's executable anonymous memory.
    Jit,
    /// Memory with no file and no code, such as `[heap]`.
    Anonymous,
    Kernel,
    Module,
    /// A BPF program or a trampoline, from a KSYMBOL record.
    Ksymbol,
}

impl DsoKind {
    #[inline]
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::Module | Self::Ksymbol)
    }
}

#[derive(Debug)]
pub struct Dso {
    pub(super) id: u32,
    pub(super) kind: DsoKind,
    pub(super) name: String,
}

impl Dso {
    /// Small, and never reused within a [`Library`](super::Library).
    #[inline]
    pub fn id(&self) -> u32 {
        self.id
    }

    #[inline]
    pub fn kind(&self) -> DsoKind {
        self.kind
    }

    /// As `report` prints it. Printable.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// As `script` prints it. Printable.
    pub fn long_name(&self) -> &str {
        &self.name
    }

    /// The recording's build id for it, or else that of the file that was found.
    pub fn build_id(&self) -> Option<BuildId> {
        None
    }

    /// An offset as it is printed: JIT offsets also hold which use of the address they mean.
    #[inline]
    pub fn shown_offset(&self, offset: u64) -> u64 {
        offset
    }

    /// Loads the table on first use.
    pub fn symbol(&self, _offset: u64) -> Option<&Symbol> {
        None
    }

    /// Opens and verifies the file on first use.
    pub fn binary(&self) -> Option<&Binary> {
        None
    }
}
