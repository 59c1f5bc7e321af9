//! A DSO's file and its separate debug file, both verified.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::as_path;
use super::dwarf::DebugInfo;
use super::elf::Elf;
use super::settings::{DEBUG_FOLDER, Settings};
use crate::perfdata::bytes::Cursor;

/// How a DSO's offsets relate to the addresses in its ELF file.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// They are positions in the file, so its program headers say.
    File,
    /// They are the addresses plus this.
    Shifted(u64),
}

pub struct Binary {
    pub(super) elf: Arc<Elf>,
    /// On the recording machine.
    recorded_path: PathBuf,
    placement: Placement,
    pub(super) settings: Arc<Settings>,
    debug_file: OnceLock<Option<Arc<Elf>>>,
    debug_info: OnceLock<Option<DebugInfo>>,
}

impl Binary {
    pub(super) fn new(elf: Arc<Elf>, recorded_path: &Path, placement: Placement, settings: &Arc<Settings>) -> Self {
        let (recorded_path, settings) = (recorded_path.to_owned(), settings.clone());
        Self { elf, recorded_path, placement, settings, debug_file: OnceLock::new(), debug_info: OnceLock::new() }
    }

    pub fn elf(&self) -> &Elf {
        &self.elf
    }

    /// The ELF address of an offset in the DSO.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        if let Placement::Shifted(shift) = self.placement {
            return Some(offset.wrapping_sub(shift));
        }
        let segment =
            self.elf.segments.iter().find(|segment| offset.wrapping_sub(segment.offset) < segment.file_size)?;
        Some(offset.wrapping_sub(segment.offset).wrapping_add(segment.address))
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        if let Placement::Shifted(shift) = self.placement {
            return Some(address.wrapping_add(shift));
        }
        let mut segments = self.elf.segments.iter();
        let segment = segments.find(|segment| address.wrapping_sub(segment.address) < segment.memory_size)?;
        Some(address.wrapping_sub(segment.address).wrapping_add(segment.offset))
    }

    /// The separate debug file, looked for on first use.
    pub fn debug_file(&self) -> Option<&Elf> {
        self.shared_debug_file().map(Arc::as_ref)
    }

    pub(super) fn shared_debug_file(&self) -> Option<&Arc<Elf>> {
        self.debug_file.get_or_init(|| self.find_debug_file().map(Arc::new)).as_ref()
    }

    pub(super) fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::load(self)).as_ref()
    }

    fn find_debug_file(&self) -> Option<Elf> {
        let (settings, id, link) = (&self.settings, self.elf.build_id(), self.debug_link());
        let under_debug = |path: &Path| Path::new(DEBUG_FOLDER).join(path.strip_prefix("/").unwrap_or(path));
        let mut beside = Vec::new();
        if let (Some((name, _)), Some(folder)) = (link, self.recorded_path.parent()) {
            beside.extend([folder.join(name), folder.join(".debug").join(name), under_debug(folder).join(name)]);
        }
        let mirror = under_debug(&self.recorded_path);
        beside.extend([mirror.with_added_extension("debug"), mirror]);
        let by_id = id.iter().flat_map(|id| {
            let cached = ["debug", "elf"].map(|file| settings.in_perf_cache(id, file));
            [settings.packaged_debug_file(id)].into_iter().chain(cached.into_iter().flatten())
        });
        let belongs = |debug: &Elf| match (id, link) {
            (Some(id), _) => debug.has_build_id(&id),
            (None, Some((_, checksum))) => crc32fast::hash(debug.bytes()) == checksum,
            (None, None) => false,
        };
        // A stripped copy of the binary has the right build id too.
        let adds_something = |debug: &Elf| {
            let is_new = |name| debug.section_info(name).is_some() && self.elf.section_info(name).is_none();
            [".symtab", ".debug_info", ".debug_frame"].into_iter().any(is_new)
        };
        let paths = by_id.chain(beside.iter().map(|path| settings.local_path(path)));
        paths.filter_map(|path| Elf::open(&path)).find(|debug| adds_something(debug) && belongs(debug))
    }

    /// The debug file's name and checksum.
    fn debug_link(&self) -> Option<(&Path, u32)> {
        let link = self.elf.section(".gnu_debuglink")?.data;
        Some((as_path(Cursor(link).c_string().ok()?), u32::from_le_bytes(*link.last_chunk()?)))
    }
}

impl std::fmt::Debug for Binary {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.elf.fmt(formatter)
    }
}
