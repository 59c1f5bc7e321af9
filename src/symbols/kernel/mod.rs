//! Names for the kernel and its modules, from kallsyms or from their ELF files.

mod kallsyms;
mod running;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use kallsyms::Kallsyms;
pub use running::{LoadedModule, Running, running_kernel_build_id, running_module_build_id};

use super::binary::{Binary, Placement};
use super::locate::{self, Trouble};
use super::origin::{KERNEL_NAME, Origin, module_name};
use super::table::Table;
use super::{as_path, elf_symbols};
use crate::perfdata::BuildId;
use crate::sys::files::{MappedFile, open_regular};

/// The recording's kernel.
pub struct Kernel {
    /// A symbol and the address that it had, which together undo KASLR. `None` if the recorder could not see it.
    reference: Option<(Box<[u8]>, u64)>,
    pub build_id: Option<BuildId>,
    /// The file that `--kallsyms` names, or else the copy in perf's cache.
    file: OnceLock<Option<Kallsyms>>,
}

impl Kernel {
    pub fn new(reference: &[u8], address: u64, build_id: Option<BuildId>) -> Self {
        let reference = (address != 0 && !reference.is_empty()).then(|| (reference.into(), address));
        Self { reference, build_id, file: OnceLock::new() }
    }

    pub fn has_reference(&self) -> bool {
        self.reference.is_some()
    }

    fn expected_id(&self, origin: &Origin) -> Option<BuildId> {
        let running = || origin.running.build_id().filter(|_| origin.is_running_kernel(None) == Some(true));
        self.build_id.or_else(|| origin.listed_kernel_build_id()).or_else(running)
    }

    /// How far the recording's addresses lie from those in `table`.
    fn shift_from(&self, table: &Table) -> Option<u64> {
        let Some((name, address)) = &self.reference else { return Some(0) };
        Some(address.wrapping_sub(table.start_of(name)?))
    }

    /// How far the recording's addresses lie from the running kernel's, if that is the same kernel.
    pub fn shift_from_running(&self, origin: &Origin) -> Result<u64, Trouble> {
        let is_same = origin.is_running_kernel(self.build_id);
        if is_same == Some(false) || origin.settings.predates_boot && !self.has_reference() {
            return Err(Trouble::OtherKernel);
        }
        let shift = self.shift_from(origin.running.core().ok_or(Trouble::KernelRestricted)?);
        // With neither a build id nor a release to go by, only a kernel at the same address passes for the same.
        shift.filter(|&shift| is_same.is_some() || shift == 0).ok_or(Trouble::OtherKernel)
    }

    fn file(&self, origin: &Origin) -> Option<&Kallsyms> {
        let cached = || {
            let id = self.expected_id(origin)?.to_string();
            Some(origin.settings.perf_cache()?.join(KERNEL_NAME).join(id).join("kallsyms"))
        };
        self.file.get_or_init(|| Kallsyms::read(&origin.settings.kallsyms.clone().or_else(cached)?)).as_ref()
    }

    /// `binary` gives what [`Self::find_vmlinux`] found.
    pub fn symbols<'a>(&self, origin: &Origin, binary: impl Fn() -> Option<&'a Binary>) -> Result<Table, Trouble> {
        let settings = &origin.settings;
        let from_vmlinux = || binary().map(|binary| elf_symbols::load(binary, settings.demangle_kernel));
        let from_file = || {
            let core = &self.file(origin)?.core;
            Some(core.shifted(self.shift_from(core)?, settings.demangle_kernel))
        };
        let from_running = || {
            let shift = self.shift_from_running(origin)?;
            Ok(origin.running.core().ok_or(Trouble::KernelRestricted)?.shifted(shift, settings.demangle_kernel))
        };
        if settings.kallsyms.is_some() {
            from_file().ok_or(Trouble::UnusableKallsyms)
        } else if settings.vmlinux.is_some() {
            from_vmlinux().map_or_else(from_running, Ok)
        } else if settings.live {
            from_running().or_else(|trouble| from_vmlinux().filter(|_| self.has_reference()).ok_or(trouble))
        } else {
            from_vmlinux().map_or_else(|| from_running().or_else(|trouble| from_file().ok_or(trouble)), Ok)
        }
    }

    /// Looks where `-k` says, or else along perf's search path.
    pub fn find_vmlinux(&self, origin: &Origin, recorded_path: &[u8]) -> Result<Binary, Trouble> {
        let (settings, id) = (&origin.settings, self.expected_id(origin));
        let paths = match &settings.vmlinux {
            _ if settings.ignore_vmlinux => Vec::new(),
            Some(path) => vec![settings.local_path(path), path.clone()],
            // Nothing would show that a file found by its name alone is the right one.
            None => id.map(|id| search_path(origin, &id, recorded_path)).unwrap_or_default(),
        };
        let elf = Arc::new(locate::first_match(paths, |elf| id.is_none_or(|id| elf.has_build_id(&id)))?);
        let at = |shift| Binary::new(elf.clone(), elf.path(), Placement::Shifted(shift), settings);
        let shift = match &self.reference {
            Some((name, address)) => {
                address.wrapping_sub(elf_symbols::address_of(&at(0), name).ok_or(Trouble::Missing)?)
            }
            None => 0,
        };
        Ok(at(shift))
    }

    /// The module `name` that was at `start`, if the very same is loaded now.
    pub fn loaded_module<'a>(
        &self,
        origin: &Origin,
        name: &'a str,
        start: u64,
        id: Option<BuildId>,
    ) -> Option<LoadedModule<'a>> {
        LoadedModule::find(name).filter(|module| match (id, module.build_id()) {
            (Some(recorded), Some(loaded)) => recorded.matches(&loaded),
            _ => module.start == start && self.shift_from_running(origin) == Ok(0),
        })
    }

    /// The symbols of the module `name` that was at `start`, counted from there.
    pub fn module_symbols(&self, origin: &Origin, name: &str, start: u64, id: Option<BuildId>) -> Option<Table> {
        let counted_from =
            |table: &Table, start: u64| table.shifted(start.wrapping_neg(), origin.settings.demangle_kernel);
        let from_running = || {
            let module = self.loaded_module(origin, name, start, id)?;
            Some(counted_from(&origin.running.module(&module)?, module.start))
        };
        // The file may be from another boot, when the module lay elsewhere.
        let from_file = || {
            let file = self.file(origin)?;
            let table = file.modules.get(name.as_bytes())?;
            let is_same_boot = self.shift_from(&file.core) == Some(0) && table.has_symbol_at(start);
            (is_same_boot || origin.settings.kallsyms.is_some()).then(|| counted_from(table, start))
        };
        if origin.settings.kallsyms.is_some() { from_file() } else { from_running().or_else(from_file) }
    }
}

fn search_path(origin: &Origin, id: &BuildId, recorded_path: &[u8]) -> Vec<PathBuf> {
    let (settings, release) = (&origin.settings, origin.release());
    let usual = [
        "vmlinux".to_owned(),
        "/boot/vmlinux".to_owned(),
        format!("/boot/vmlinux-{release}"),
        format!("/usr/lib/debug/boot/vmlinux-{release}"),
        format!("/lib/modules/{release}/build/vmlinux"),
        format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
        format!("/usr/lib/debug/boot/vmlinux-{release}.debug"),
    ];
    let paths = usual.iter().map(Path::new).chain([as_path(recorded_path)]).map(|path| settings.local_path(path));
    paths.chain([settings.packaged_debug_file(id)]).chain(settings.in_perf_cache(id, "elf")).collect()
}

/// A module's file, which must prove itself by its build id, since the module may have been rebuilt in place.
/// `path` may be only its name in brackets.
pub fn find_module(origin: &Origin, path: &[u8], id: Option<BuildId>) -> Result<Binary, Trouble> {
    let (settings, id) = (&origin.settings, id.ok_or(Trouble::Missing)?);
    let path = if path.starts_with(b"[") { installed_module(origin, path) } else { Some(as_path(path).to_owned()) };
    let paths = [path.as_ref().map(|path| settings.local_path(path)), settings.in_perf_cache(&id, "elf")];
    let elf = locate::first_match(paths.into_iter().flatten(), |elf| elf.has_build_id(&id))?;
    Ok(Binary::new(Arc::new(elf), &path.unwrap_or_default(), Placement::Shifted(0), settings))
}

fn installed_module(origin: &Origin, name: &[u8]) -> Option<PathBuf> {
    let folder = Path::new("/lib/modules").join(origin.release());
    let index = origin.settings.local_path(&folder.join("modules.dep"));
    let index = MappedFile::new(&open_regular(&index).ok()?, &index).ok()?;
    let mut files = index.lines().filter_map(|line| line.split_str(":").next());
    files.find(|file| module_name(file).as_deref() == Some(name)).map(|file| folder.join(as_path(file)))
}
