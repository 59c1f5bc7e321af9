//! What a recording says about itself: its events and the machine it came from.

use super::attr::{Attr, AttrFlags};
use super::features::Features;

/// Far more than a kernel has tracepoints.
pub const MAX_EVENTS: usize = 65_535;

/// One event of a recording.
#[derive(Clone, Debug, Default)]
pub struct EventDesc {
    pub attr: Attr,
    /// The kernel's ids for it, one per CPU and thread that it was opened on.
    pub ids: Vec<u64>,
    /// Printable. Empty until something names it.
    pub name: String,
}

/// Whether any of the events can take a sample in the kernel.
pub fn samples_kernel(events: &[EventDesc]) -> bool {
    events.iter().any(|event| !event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
}

/// Everything in a recording but its records.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub events: Vec<EventDesc>,
    pub features: Features,
    /// Whether it is in pipe mode, where attributes and features arrive as records.
    pub is_pipe: bool,
    /// Where the records start in the file, and their size. Zero in pipe mode.
    pub data_offset: u64,
    pub data_size: u64,
}

/// The instruction set that a recording's registers and stacks belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    X86_64,
    Arm64,
    X86,
    Arm,
    Other,
}

impl Arch {
    pub fn host() -> Self {
        Self::from_name(std::env::consts::ARCH)
    }

    /// From the machine field of `uname`.
    pub fn from_name(name: &str) -> Self {
        match name {
            "x86_64" | "amd64" => Self::X86_64,
            "aarch64" | "arm64" => Self::Arm64,
            "x86" | "i386" | "i486" | "i586" | "i686" => Self::X86,
            _ if name.starts_with("arm") => Self::Arm,
            _ => Self::Other,
        }
    }
}

/// The identity of a binary's contents. perf's formats hold at most 20 bytes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BuildId {
    bytes: [u8; Self::MAX_SIZE],
    size: u8,
}

impl BuildId {
    pub const MAX_SIZE: usize = 20;

    /// `None` if it is empty or all zero, which is how the formats say that there is none.
    pub fn new(id: &[u8]) -> Option<Self> {
        let size = id.len().min(Self::MAX_SIZE);
        let mut bytes = [0; Self::MAX_SIZE];
        bytes[..size].copy_from_slice(&id[..size]);
        (bytes != [0; Self::MAX_SIZE]).then_some(Self { bytes, size: size as u8 })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.size)]
    }

    /// Equality that overlooks the zeros with which old recordings pad short ids.
    pub fn matches(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl std::fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}
