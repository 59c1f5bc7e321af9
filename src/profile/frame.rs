//! A place in code, as coarse as the profile's spec allows.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use zerocopy::{Immutable, IntoBytes};

use super::Profile;
use crate::perfdata::CpuMode;
use crate::symbols::{Dso, Symbol};

/// Stands for no DSO or no text.
pub(super) const NONE: u32 = u32::MAX;
/// Stands for no symbol.
pub(super) const NO_SYMBOL: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct FrameId(pub(super) u32);

impl FrameId {
    /// Below [`Profile::frame_count`], for tables with an entry per frame.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The numbers are ids in the profile's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub offset: u64,
    pub symbol_start: u64,
    pub dso: u32,
    pub inlined_name: u32,
    pub file: u32,
    pub line: u32,
    pub mode: CpuMode,
}

impl Frame {
    pub fn unnamed(dso: u32, mode: CpuMode, offset: u64) -> Self {
        Self { offset, symbol_start: NO_SYMBOL, dso, inlined_name: NONE, file: NONE, line: 0, mode }
    }
}

/// A DSO that equals only itself.
#[derive(Clone)]
pub(super) struct SharedDso(pub Arc<Dso>);

impl PartialEq for SharedDso {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedDso {}

impl Hash for SharedDso {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// A frame with the profile that holds its names. All names are printable.
#[derive(Clone, Copy)]
pub struct FrameRef<'a> {
    profile: &'a Profile,
    frame: &'a Frame,
}

impl<'a> FrameRef<'a> {
    #[inline]
    pub(super) fn new(profile: &'a Profile, frame: &'a Frame) -> Self {
        Self { profile, frame }
    }

    pub fn mode(self) -> CpuMode {
        self.frame.mode
    }

    /// The letter that perf puts in brackets before a symbol.
    pub fn level(self) -> char {
        match self.frame.mode {
            CpuMode::Kernel => 'k',
            CpuMode::User => '.',
            CpuMode::GuestKernel => 'g',
            CpuMode::GuestUser => 'u',
            CpuMode::Hypervisor | CpuMode::Unknown => 'H',
        }
    }

    #[inline]
    pub fn dso(self) -> Option<&'a Arc<Dso>> {
        (self.frame.dso != NONE).then(|| &self.profile.dsos.get(self.frame.dso).0)
    }

    pub fn dso_name(self) -> &'a str {
        self.dso().map_or("[unknown]", |dso| dso.short_name())
    }

    /// In the DSO: the function's start, unless the spec asked for more detail or no function is known.
    /// Without a DSO, and for unnamed callers if the spec says so, it is the address.
    pub fn offset(self) -> u64 {
        self.frame.offset
    }

    /// [`Self::offset`] as it is printed.
    pub fn shown_offset(self) -> u64 {
        self.dso().map_or(self.frame.offset, |dso| dso.shown_offset(self.frame.offset))
    }

    /// For an inlined frame, the function that it was inlined into.
    pub fn symbol(self) -> Option<&'a Symbol> {
        self.dso().filter(|_| self.frame.symbol_start != NO_SYMBOL)?.symbol(self.frame.symbol_start)
    }

    pub fn is_inlined(self) -> bool {
        self.frame.inlined_name != NONE
    }

    /// The function's name, if it is known. An inlined function has its own.
    pub fn name(self) -> Option<&'a str> {
        self.text(self.frame.inlined_name).or_else(|| self.symbol().map(Symbol::name))
    }

    /// The source file's full path, if the spec asked for lines and the binary has them.
    pub fn file(self) -> Option<&'a str> {
        self.text(self.frame.file)
    }

    /// Zero if unknown.
    pub fn line(self) -> u32 {
        self.frame.line
    }

    /// The source file as it is shown.
    pub fn file_name(self, full_path: bool) -> Option<&'a str> {
        self.file().map(|path| if full_path { path } else { path.rsplit('/').next().unwrap_or(path) })
    }

    /// `file:line`, if the file is known. Code that stands for no one line of it has line zero.
    pub fn source_line(self, full_path: bool) -> Option<String> {
        Some(format!("{}:{}", self.file_name(full_path)?, self.line()))
    }

    /// How far it is into its function.
    pub fn symbol_offset(self) -> Option<u64> {
        (self.frame.symbol_start != NO_SYMBOL).then(|| self.frame.offset.wrapping_sub(self.frame.symbol_start))
    }

    /// As call trees show it: the name, marked if inlined, or else the address.
    pub fn label(self) -> Cow<'a, str> {
        match self.name() {
            Some(name) if self.is_inlined() => format!("{name} (inlined)").into(),
            Some(name) => name.into(),
            None if self.frame.offset == 0 => "0".into(),
            None => format!("{:#x}", self.shown_offset()).into(),
        }
    }

    fn text(self, id: u32) -> Option<&'a str> {
        (id != NONE).then(|| &**self.profile.texts.get(id))
    }
}
