//! What the user can say about where names come from.

use std::path::PathBuf;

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
    /// Whether C++ names keep their parameters, as with perf's `-v`.
    pub verbose: bool,
    /// Whether to read JIT files that belong to another user.
    pub force: bool,
    /// Whether the records come from this machine, now. Each binary is then opened when it is first mapped, through
    /// its process's root, and JIT files are read again as they grow.
    pub live: bool,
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
            verbose: false,
            force: false,
            live: false,
        }
    }
}
