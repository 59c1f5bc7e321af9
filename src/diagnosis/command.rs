//! Commands that the kernel stops measuring as they start.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sys::prctl::get_no_new_privs;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access, getgid, getuid};

use super::Diagnosis;
use crate::sys::procfs::kernel_setting;
use crate::text::printable;

/// A program that gains privileges, or that its user may not read, loses its events in `exec`.
pub fn unmeasurable_command(program: &OsStr) -> Option<Diagnosis> {
    let path = find(program)?;
    let file = path.metadata().ok()?;
    let is_honoured = || {
        get_no_new_privs() != Ok(true) && statvfs(&path).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOSUID))
    };
    let is_set_user = file.mode() & libc::S_ISUID != 0 && file.uid() != getuid().as_raw();
    let is_set_group = file.mode() & libc::S_ISGID != 0 && file.gid() != getgid().as_raw();
    let reason = if (is_set_user || is_set_group) && is_honoured() {
        "runs as another user or group"
    } else {
        access(&path, AccessFlags::R_OK).is_err().then_some("may not be read by this user")?
    };
    let cause = format!("{} {reason}, so the kernel does not measure it", printable(path.as_os_str().as_bytes()));
    let remedy = "Run rperf as that file's owner and group, or measure the whole machine with -a.";
    (kernel_setting("../fs/suid_dumpable") != Some(1)).then(|| Diagnosis::new(cause, remedy))
}

fn find(program: &OsStr) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let is_program = |path: &Path| access(path, AccessFlags::X_OK).is_ok() && path.is_file();
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| is_program(path))
}
