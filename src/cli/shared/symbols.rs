//! Options that say where names come from.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::ensure;

use crate::cli::framework::{Options, Value};
use crate::symbols::Settings;

/// The folder that `--buildid-dir` named, before the subcommand.
pub(super) static BUILD_ID_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// The first call wins.
pub fn choose_build_id_folder(folder: PathBuf) {
    let _ = BUILD_ID_FOLDER.set(folder);
}

pub fn symbol_options() -> Options<Settings> {
    Options::<Settings>::default()
        .value("-k --vmlinux <file>", "Take kernel names from this vmlinux", |settings, value| {
            existing(value).map(|path| settings.vmlinux = Some(path))
        })
        .flag("--ignore-vmlinux", "Do not look for a vmlinux", |settings, on| settings.ignore_vmlinux = on)
        .value("--kallsyms <file>", "Take kernel names from this copy of /proc/kallsyms", |settings, value| {
            existing(value).map(|path| settings.kallsyms = Some(path))
        })
        .value("--symfs <folder[,flat]>", "Look for binaries under this folder instead of /", |settings, value| {
            let text = value.text()?;
            let flat = text.strip_suffix(",flat");
            let folder = flat.or(text.strip_suffix(",hierarchy")).unwrap_or(text);
            settings.symfs_is_flat = flat.is_some();
            existing(Value(folder.as_ref())).map(|path| settings.symfs = Some(path))
        })
        .flag("--demangle", "Demangle C++ and Rust names (default)", |settings, on| settings.demangle = on)
        .flag("--demangle-kernel", "Demangle kernel names too", |settings, on| settings.demangle_kernel = on)
}

fn existing(value: Value<'_>) -> anyhow::Result<PathBuf> {
    let path = value.path();
    ensure!(path.exists(), "{} does not exist", path.display());
    Ok(path)
}
