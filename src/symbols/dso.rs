//! Something that addresses map to: a file, the kernel, a module or a process's generated code.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};

use super::binary::{Binary, Placement};
use super::elf::{Elf, Stamp};
use super::jit::{Jit, Sources};
use super::kernel::{self, Kernel, LoadedModule};
use super::locate::{self, Trouble, Wanted};
use super::origin::{DsoKind, Identity, Origin};
use super::saved::{SavedDso, SavedSymbol};
use super::symbol::{Symbol, Traits};
use super::table::{Builder, Table};
use super::{as_path, elf_symbols, plt};
use crate::perfdata::features::BuildIdEntry;
use crate::perfdata::{BuildId, CpuMode};
use crate::text::printable;

/// What each kind of DSO needs in order to find its names.
pub enum Source {
    /// `opened` is the file itself, caught while its process lived.
    File {
        pid: i32,
        opened: OnceLock<Result<Arc<Elf>, Trouble>>,
        attempts: AtomicU8,
    },
    Vdso,
    Jit(Box<Jit>),
    Kernel(Arc<Kernel>),
    Module(Arc<Kernel>),
    Ksymbol,
    Nothing,
}

/// It starts a cache line, away from the counts of its `Arc`, which the sequencer changes while workers read it.
#[repr(align(64))]
pub struct Dso {
    id: u32,
    pub(super) identity: Identity<Box<[u8]>>,
    /// What the header lists it as, which for the kernel and modules need not be what their records say.
    path: Box<[u8]>,
    short_name: Box<str>,
    long_name: Box<str>,
    pub(super) source: Source,
    pub(super) origin: Arc<Origin>,
    /// Whether any mapping of it was executable. Other files need not be binaries at all.
    pub(super) holds_code: AtomicBool,
    was_superseded: AtomicBool,
    /// Lets what is remembered about it elsewhere find out that it has gone.
    pub(super) lifetime: Arc<()>,
    saved: Option<Arc<SavedDso>>,
    // Boxed, because most DSOs are never hit.
    saved_table: OnceLock<Option<Box<Table>>>,
    binary: OnceLock<Result<Box<Binary>, Trouble>>,
    tables: OnceLock<Result<Box<Tables>, Trouble>>,
}

struct Tables {
    main: Table,
    /// The offsets of the PLT sections, whose names are found only if one is hit.
    plt_ranges: Vec<Range<u64>>,
    plt: OnceLock<Table>,
    got: OnceLock<Table>,
}

/// How often to try opening a running process's file. Each new mapping of it is another chance.
const MOST_ATTEMPTS: u8 = 8;

impl Dso {
    pub(super) fn new(
        id: u32,
        identity: Identity<&[u8]>,
        names: [&[u8]; 2],
        source: Source,
        origin: &Arc<Origin>,
    ) -> Self {
        let (identity, [short_name, path]) = (identity.owned(), names);
        Self {
            id,
            path: path.into(),
            short_name: printable(short_name).into(),
            long_name: printable(path).into(),
            source,
            holds_code: false.into(),
            was_superseded: false.into(),
            lifetime: Arc::default(),
            saved: origin.saved.of(&identity),
            identity,
            origin: origin.clone(),
            saved_table: OnceLock::new(),
            binary: OnceLock::new(),
            tables: OnceLock::new(),
        }
    }

    /// Small, and never reused within a [`Library`](super::Library).
    #[inline]
    pub fn id(&self) -> u32 {
        self.id
    }

    #[inline]
    pub fn kind(&self) -> DsoKind {
        self.identity.kind
    }

    /// As `report` prints it. Printable.
    #[inline]
    pub fn short_name(&self) -> &str {
        &self.short_name
    }

    /// As `script` prints it. Printable.
    #[inline]
    pub fn long_name(&self) -> &str {
        &self.long_name
    }

    pub(super) fn demangles(&self) -> bool {
        let settings = &self.origin.settings;
        if self.kind().is_kernel() { settings.demangle_kernel } else { settings.demangle }
    }

    /// What the recording says, whatever files are here.
    pub fn recorded_build_id(&self) -> Option<BuildId> {
        // The header goes by path, which two files can share, so the trailer comes before it.
        let saved = self.saved.as_ref().filter(|saved| saved.build_id.is_some() || saved.stamp != Stamp::default());
        let listed = || match self.kind() {
            DsoKind::Kernel => self.origin.listed_kernel_build_id(),
            _ => self.origin.listed_build_id(&self.path),
        };
        self.identity.build_id.or_else(|| saved.map_or_else(listed, |saved| saved.build_id))
    }

    /// The recording's build id for it, or else that of the file that was found.
    pub fn build_id(&self) -> Option<BuildId> {
        let is_live = self.origin.settings.live;
        self.recorded_build_id().or_else(|| match self.kind() {
            DsoKind::Kernel => self.origin.running.build_id().filter(|_| is_live),
            DsoKind::Module => LoadedModule::find(&self.short_name).filter(|_| is_live)?.build_id(),
            _ => self.binary()?.elf().build_id(),
        })
    }

    /// Its line in a header's list of build ids.
    pub fn build_id_entry(&self) -> Option<BuildIdEntry> {
        let mode = if self.kind().is_kernel() { CpuMode::Kernel } else { CpuMode::User };
        Some(BuildIdEntry { pid: -1, mode, id: self.build_id()?, path: self.path.to_vec() })
    }

    pub(super) fn jit(&self) -> Option<(&Jit, Sources<'_>)> {
        let Source::Jit(jit) = &self.source else { return None };
        Some((jit, Sources { origin: &self.origin, saved: self.saved.as_deref() }))
    }

    pub(super) fn jit_offset(&self, address: u64, time: u64) -> u64 {
        self.jit().map_or(address, |(jit, sources)| jit.offset(sources, address, time))
    }

    /// An offset as it is printed: JIT offsets also hold which use of the address they mean.
    #[inline]
    pub fn shown_offset(&self, offset: u64) -> u64 {
        if let Source::Jit(jit) = &self.source { jit.address(offset) } else { offset }
    }

    /// Loads the table on first use.
    pub fn symbol(&self, offset: u64) -> Option<&Symbol> {
        if let Some((jit, sources)) = self.jit() {
            return jit.symbol(sources, offset);
        }
        // The trailer's names are the same as the binary's and need no loading, but the user may know better ones.
        let settings = &self.origin.settings;
        let names_kernel_source = settings.vmlinux.is_some() || settings.kallsyms.is_some();
        if settings.symfs.is_some() || names_kernel_source && self.kind().is_kernel() {
            self.loaded_symbol(offset).or_else(|| self.saved_symbol(offset))
        } else {
            self.saved_symbol(offset).or_else(|| self.loaded_symbol(offset))
        }
    }

    /// Every symbol of its own table, by start. Generated code has no such table.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.tables().into_iter().flat_map(|tables| tables.main.symbols())
    }

    fn saved_symbol(&self, offset: u64) -> Option<&Symbol> {
        let load = || Some(Box::new(self.saved.as_ref()?.table(self.demangles())));
        self.saved_table.get_or_init(load).as_ref()?.find(offset)
    }

    fn loaded_symbol(&self, offset: u64) -> Option<&Symbol> {
        let tables = self.tables()?;
        if tables.plt_ranges.iter().any(|range| range.contains(&offset)) {
            let binary = self.binary()?;
            return tables.plt.get_or_init(|| plt::load(binary, &tables.main, self.demangles())).find(offset);
        }
        tables.main.find(offset)
    }

    /// A name such as `malloc@got`, for disassembly.
    pub(super) fn got_slot(&self, offset: u64) -> Option<&Symbol> {
        let (tables, binary) = (self.tables()?, self.binary()?);
        tables.got.get_or_init(|| plt::load_slots(binary, &tables.main, self.demangles())).find(offset)
    }

    fn tables(&self) -> Option<&Tables> {
        self.tables.get_or_init(|| self.load_tables().map(Box::new)).as_deref().ok()
    }

    fn load_tables(&self) -> Result<Tables, Trouble> {
        let (origin, mut plt_ranges) = (&*self.origin, Vec::new());
        let from_binary = || Ok(elf_symbols::load(self.find_binary()?, self.demangles()));
        let main = match &self.source {
            Source::Kernel(kernel) => kernel.symbols(origin, || self.binary())?,
            Source::Module(kernel) => {
                let listed = kernel.module_symbols(origin, &self.short_name, self.identity.detail, self.build_id());
                listed.map_or_else(from_binary, Ok)?
            }
            Source::Ksymbol => {
                let mut table = Builder::default();
                table.add(0, self.identity.detail, Traits::FUNCTION, &self.identity.path);
                table.finish(&[], false)
            }
            _ => {
                let (table, binary) = (from_binary()?, self.find_binary()?);
                // As in perf, a program without a single symbol has none for its stubs either.
                for section in plt::sections(binary.elf()).filter(|_| !table.is_empty()) {
                    plt_ranges.extend(binary.offset_of(section.address).map(|at| at..at.saturating_add(section.size)));
                }
                table
            }
        };
        Ok(Tables { main, plt_ranges, plt: OnceLock::new(), got: OnceLock::new() })
    }

    /// Opens and verifies the file on first use.
    pub fn binary(&self) -> Option<&Binary> {
        self.find_binary().ok()
    }

    pub(super) fn find_binary(&self) -> Result<&Binary, Trouble> {
        self.binary.get_or_init(|| self.open_binary().map(Box::new)).as_deref().map_err(|trouble| *trouble)
    }

    fn open_binary(&self) -> Result<Binary, Trouble> {
        let (origin, path, build_id) = (&*self.origin, as_path(&self.path), self.recorded_build_id());
        let elf = match &self.source {
            Source::Kernel(kernel) => return kernel.find_vmlinux(origin, &self.path),
            Source::Module(_) => return kernel::find_module(origin, &self.path, self.build_id()),
            Source::Vdso => Arc::new(locate::vdso(origin, build_id, self.identity.detail != 0)?),
            Source::File { opened, pid, attempts } => match opened.get() {
                Some(elf) => elf.clone()?,
                // Whatever is at that path now has already failed to prove itself.
                None if attempts.load(Ordering::Relaxed) > 0 && build_id.is_none() => return Err(Trouble::Missing),
                None => {
                    let stamp = self.saved.as_ref().map(|saved| saved.stamp);
                    Arc::new(locate::recorded_file(origin, &Wanted { path, build_id, stamp, pid: *pid })?)
                }
            },
            _ => return Err(Trouble::Missing),
        };
        Ok(Binary::new(elf, path, Placement::File, &origin.settings))
    }

    /// Catches the file of a running process with `open`, unless that has been done.
    pub(super) fn catch_file(&self, open: impl FnOnce() -> Result<Elf, Trouble>) {
        if let Source::File { opened, attempts, .. } = &self.source
            && opened.get().is_none()
            && attempts.load(Ordering::Relaxed) < MOST_ATTEMPTS
        {
            attempts.fetch_add(1, Ordering::Relaxed);
            if let found @ (Ok(_) | Err(Trouble::Changed)) = open() {
                let _ = opened.set(found.map(Arc::new));
            }
        }
    }

    /// Whether the file that was caught has given way to another, which its records cannot tell from it.
    pub(super) fn is_superseded(&self) -> bool {
        let Source::File { opened, .. } = &self.source else { return false };
        let is_other = |elf: &Result<Arc<Elf>, _>| elf.as_ref().map_or(true, |elf| elf.was_overwritten());
        let is_so = self.was_superseded.load(Ordering::Relaxed)
            || self.identity.build_id.is_none() && opened.get().is_some_and(is_other);
        if is_so {
            self.was_superseded.store(true, Ordering::Relaxed);
        }
        is_so
    }

    /// Of a file's inode. While recording it also counts how often the file has been written over.
    pub fn generation(&self) -> u64 {
        self.identity.inode.generation
    }

    /// Why names were not found, and why the file was not, as far as either has been looked for.
    pub(super) fn troubles(&self) -> [Option<Trouble>; 2] {
        let of_names = self.tables.get().and_then(|tables| tables.as_ref().err().copied());
        [of_names, self.binary.get().and_then(|binary| binary.as_ref().err().copied())]
    }

    pub(super) fn was_overwritten(&self) -> bool {
        self.binary.get().is_some_and(|binary| binary.as_ref().is_ok_and(|binary| binary.elf().was_overwritten()))
    }

    pub(super) fn has_saved_names(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| !saved.symbols.is_empty())
    }

    pub(super) fn has_loaded_names(&self) -> bool {
        self.tables.get().is_some_and(Result::is_ok)
    }

    /// What a recording with samples at these offsets should carry.
    pub(super) fn to_save(&self, offsets: &[u64]) -> Option<SavedDso> {
        let elf = match &self.source {
            Source::Jit(jit) => {
                return Some(SavedDso { symbols: jit.symbols_to_save(self.jit()?.1, offsets), ..SavedDso::default() });
            }
            Source::Ksymbol | Source::Nothing => return None,
            Source::File { .. } if self.is_superseded() => return Some(SavedDso::lost()),
            Source::File { .. } | Source::Vdso => self.binary().map(Binary::elf),
            Source::Kernel(_) | Source::Module(_) => None,
        };
        let hit = offsets.iter().filter_map(|&offset| self.symbol(offset));
        let mut hit: BTreeMap<u64, &Symbol> = hit.map(|symbol| (symbol.start, symbol)).collect();
        if self.was_overwritten() {
            hit.clear();
        }
        let save = |symbol: &Symbol| {
            let Symbol { start, size, .. } = *symbol;
            SavedSymbol { start, size, since: None, traits: symbol.traits(), name: symbol.raw_name().into() }
        };
        let stamp = elf.map(Elf::stamp).unwrap_or_default();
        Some(SavedDso { build_id: self.build_id(), stamp, symbols: hit.into_values().map(save).collect() })
    }
}

impl std::fmt::Debug for Dso {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.long_name)
    }
}
