//! What the targets share.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rperf::perfdata::CpuMode;
use rperf::perfdata::record::Mmap;
use rperf::symbols::{Library, Mapping};

/// A folder for this process's files. `scripts/fuzz` removes the one that it is in.
pub fn folder() -> PathBuf {
    let folder = std::env::temp_dir().join(format!("rperf-fuzz-{}", std::process::id()));
    std::fs::create_dir_all(folder.join("tmp")).unwrap();
    folder
}

/// Makes a new file, since an earlier one of that name may still be mapped.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder().join(name);
    let _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Maps code into process 1.
pub fn map(library: &Library, path: &Path, start: u64, length: u64) -> Mapping {
    let mmap = Mmap { pid: 1, start, length, protection: 5, path: path.as_os_str().as_bytes(), ..Mmap::default() };
    library.map(&mmap, CpuMode::User, 0).unwrap()
}
