//! The kernel that rperf runs on: its identity, its symbols and its vDSO.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hashbrown::HashSet;

use super::kallsyms::Kallsyms;
use crate::perfdata::BuildId;
use crate::symbols::cache;
use crate::symbols::contents::Contents;
use crate::symbols::elf::{Elf, build_id_in_notes};
use crate::symbols::origin::VDSO_NAME;
use crate::symbols::table::Table;
use crate::sys::files::own_vdso;
use crate::sys::procfs;

#[derive(Default)]
pub struct Running {
    build_id: OnceLock<Option<BuildId>>,
    /// With the loadings of the modules that were there before it was read.
    kallsyms: OnceLock<(HashSet<u64>, Option<Kallsyms>)>,
    core: OnceLock<Option<Table>>,
}

/// A module that is loaded now.
pub struct LoadedModule<'a> {
    /// Without brackets.
    name: &'a str,
    pub start: u64,
}

impl<'a> LoadedModule<'a> {
    /// `name` is in brackets.
    pub fn find(name: &'a str) -> Option<Self> {
        let name = name.strip_prefix('[')?.strip_suffix(']')?;
        Some(Self { name, start: procfs::modules()?.iter().find(|module| module.name == name)?.start })
    }

    pub fn build_id(&self) -> Option<BuildId> {
        running_module_build_id(self.name)
    }
}

fn module_folder(name: &str) -> PathBuf {
    Path::new("/sys/module").join(name)
}

/// Each loading of a module gives its sysfs folder a new inode.
fn loading_of(name: &str) -> Option<u64> {
    Some(module_folder(name).metadata().ok()?.ino())
}

/// `name` is as in `/proc/modules`.
pub fn running_module_build_id(name: &str) -> Option<BuildId> {
    build_id_in_notes(&module_folder(name).join("notes/.note.gnu.build-id"))
}

pub fn running_kernel_build_id() -> Option<BuildId> {
    build_id_in_notes(Path::new("/sys/kernel/notes"))
}

impl Running {
    pub fn release() -> String {
        nix::sys::utsname::uname().map(|name| name.release().to_string_lossy().into_owned()).unwrap_or_default()
    }

    pub fn build_id(&self) -> Option<BuildId> {
        *self.build_id.get_or_init(running_kernel_build_id)
    }

    fn first_kallsyms(&self) -> &(HashSet<u64>, Option<Kallsyms>) {
        let loadings = || procfs::modules().into_iter().flatten().filter_map(|it| loading_of(&it.name)).collect();
        self.kallsyms.get_or_init(|| (loadings(), read_kallsyms()))
    }

    /// The kernel's own symbols, which stay the same until it reboots.
    pub fn core(&self) -> Option<&Table> {
        let read = || Some(self.first_kallsyms().1.as_ref()?.core.shifted(0, false));
        self.core.get_or_init(|| cached("kernel", read)).as_ref()
    }

    pub fn module(&self, module: &LoadedModule<'_>) -> Option<Table> {
        let loading = loading_of(module.name)?;
        let name = format!("[{}]", module.name).into_bytes();
        let table_in = |kallsyms: &Kallsyms| Some(kallsyms.modules.get(&name)?.shifted(0, false));
        cached(&format!("{}-{:x}-{loading}", module.name, module.start), || match self.first_kallsyms() {
            (loadings, Some(kallsyms)) if loadings.contains(&loading) => table_in(kallsyms),
            _ => table_in(&read_kallsyms()?),
        })
    }

    /// Every process has the same one, so rperf's own will do.
    pub fn vdso() -> Option<Elf> {
        Elf::parse(Contents::new(own_vdso()?), Path::new(VDSO_NAME))
    }
}

fn read_kallsyms() -> Option<Kallsyms> {
    Kallsyms::read(Path::new("/proc/kallsyms"))
}

fn cached(name: &str, make: impl FnOnce() -> Option<Table>) -> Option<Table> {
    match fs::read_to_string("/proc/sys/kernel/random/boot_id") {
        Ok(boot) => cache::table(&format!("{}-{name}", boot.trim()), make),
        Err(_) => make(),
    }
}
