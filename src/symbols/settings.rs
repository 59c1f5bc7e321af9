//! What the user can say about where names come from.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::perfdata::BuildId;

#[derive(Clone, Debug)]
pub struct Settings {
    /// A folder that stands for the recording machine's `/`.
    pub symfs: Option<PathBuf>,
    /// Whether `symfs` holds the files directly, without their folders.
    pub symfs_is_flat: bool,
    pub vmlinux: Option<PathBuf>,
    pub ignore_vmlinux: bool,
    pub kallsyms: Option<PathBuf>,
    /// perf's build id cache, if not `~/.debug`.
    pub buildid_dir: Option<PathBuf>,
    pub demangle: bool,
    pub demangle_kernel: bool,
    /// Whether to read JIT files that belong to another user.
    pub force: bool,
    /// Whether the records come from this machine, now. Each binary is then opened when it is first mapped, through
    /// its process's root, and JIT files are read again as they grow.
    pub live: bool,
    /// Reads the clock that times live records, given its id unless it is the kernel's usual one, and the time of day.
    pub read_clock: fn(Option<i32>) -> Option<(u64, SystemTime)>,
    /// Whether the recording is older than this boot, so that the kernel may have been loaded elsewhere.
    pub predates_boot: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            symfs: None,
            symfs_is_flat: false,
            vmlinux: None,
            ignore_vmlinux: false,
            kallsyms: None,
            buildid_dir: None,
            demangle: true,
            demangle_kernel: false,
            force: false,
            live: false,
            read_clock: |_| None,
            predates_boot: false,
        }
    }
}

impl Settings {
    /// Where a file of the recording machine is to be found here.
    pub(super) fn local_path(&self, path: &Path) -> PathBuf {
        match &self.symfs {
            Some(symfs) if self.symfs_is_flat => symfs.join(path.file_name().unwrap_or_default()),
            Some(symfs) => symfs.join(path.strip_prefix("/").unwrap_or(path)),
            None => path.to_owned(),
        }
    }

    /// perf's build id cache, which rperf reads and never writes.
    pub(super) fn perf_cache(&self) -> Option<PathBuf> {
        let named = self.buildid_dir.clone().or_else(|| std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from));
        named.or_else(|| Some(self.symfs.clone().or_else(std::env::home_dir)?.join(".debug")))
    }

    /// One of the files that perf's cache keeps for a binary: `elf`, `debug`, `vdso` or `kallsyms`.
    pub(super) fn in_perf_cache(&self, id: &BuildId, file: &str) -> Option<PathBuf> {
        Some(self.perf_cache()?.join(build_id_path(id)).join(file))
    }

    /// Where a distribution puts the debug file with this build id.
    pub(super) fn packaged_debug_file(&self, id: &BuildId) -> PathBuf {
        self.local_path(&Path::new(DEBUG_FOLDER).join(build_id_path(id) + ".debug"))
    }
}

pub(super) const DEBUG_FOLDER: &str = "/usr/lib/debug";

fn build_id_path(id: &BuildId) -> String {
    let hex = id.to_string();
    format!(".build-id/{}/{}", &hex[..2], &hex[2..])
}
