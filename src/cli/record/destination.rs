//! Where a recording goes, arranged so that no earlier one is harmed.
//!
//! A new file is made under a temporary name and takes the real one only when recording has begun. It is locked
//! while it is written, which is how a second recorder knows to leave it alone.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{dup2_stdout, geteuid};
use tempfile::TempPath;

use crate::cli::shared::paths::{Target, folder_of, is_trusted, open_in_place, resolve};
use crate::sys::files::is_same_file;

const DEFAULT_NAME: &str = "perf.data";
const PRIVATE: u32 = 0o600;

pub struct Destination {
    file: File,
    /// As the user named it. `None` is standard output.
    pub name: Option<PathBuf>,
    /// With links followed. Empty unless it is a regular file with a name.
    path: PathBuf,
    pub is_pipe: bool,
    state: State,
}

enum State {
    Temporary(TempPath),
    /// A file that was there and empty, as `mktemp` or a shell's `>` leaves it. Someone may hold it open.
    Borrowed,
    Settled,
}

impl Destination {
    /// With no name, a pipe on standard output is used, as perf does.
    pub fn open(name: Option<&Path>) -> Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
        let is_fifo = |file: &File| file.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
        if name.map_or_else(|| stdout.as_ref().is_ok_and(is_fifo), |name| name == "-") {
            let file = stdout.context("standard output is closed")?;
            ensure!(!file.is_terminal(), "a recording is not text: send standard output to a pipe or a file");
            // What the workload prints must not get into the recording.
            dup2_stdout(io::stderr())?;
            return Ok(Self { file, name: None, path: PathBuf::new(), is_pipe: true, state: State::Settled });
        }
        let name = name.unwrap_or(Path::new(DEFAULT_NAME));
        Self::open_named(name).with_context(|| format!("cannot write to {}", name.display()))
    }

    fn open_named(name: &Path) -> Result<Self> {
        let (file, path, state) = match resolve(name)? {
            Target::Special(seen) => (open_special(name, &seen)?, None, State::Settled),
            Target::Path(path) => match claim(&path)? {
                Some(file) => (file, Some(path), State::Borrowed),
                None => {
                    create_beside(&path).map(|(file, temporary)| (file, Some(path), State::Temporary(temporary)))?
                }
            },
        };
        let own = file.metadata()?;
        let is_pipe = own.file_type().is_fifo();
        if (is_pipe || own.is_file() && path.is_none())
            && fs::metadata("/dev/stdout").is_ok_and(|it| is_same_file(&it, &own))
        {
            dup2_stdout(io::stderr())?;
        }
        Ok(Self { file, name: Some(name.to_owned()), path: path.unwrap_or_default(), is_pipe, state })
    }

    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    pub fn is_regular(&self) -> bool {
        !self.path.as_os_str().is_empty()
    }

    /// Gives the file its name. An earlier recording of that name becomes `.old`.
    pub fn commit(&mut self) -> Result<()> {
        let State::Temporary(mut temporary) = std::mem::replace(&mut self.state, State::Settled) else { return Ok(()) };
        let failed = || format!("cannot write to {}", self.path.display());
        // Another recorder may have started since the file was made, or may be starting now.
        loop {
            match temporary.persist_noclobber(&self.path) {
                Ok(()) => return Ok(()),
                Err(failure) if fs::symlink_metadata(&self.path).is_ok() => temporary = failure.path,
                Err(failure) => return Err(failure.error).with_context(failed),
            }
            claim(&self.path).with_context(failed)?;
            let moved = match fs::symlink_metadata(&self.path) {
                Ok(metadata) if metadata.len() == 0 => fs::remove_file(&self.path),
                _ => fs::rename(&self.path, with_suffix(&self.path, "old")),
            };
            moved
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
                .with_context(failed)?;
        }
    }

    /// Renames the finished file to carry the time, in hundredths of a second, and gives its new path.
    pub fn add_timestamp(&self) -> Result<PathBuf> {
        loop {
            let stamp = jiff::Timestamp::now()
                .to_zoned_datetime(jiff::tz::TimeZone::system())
                .strftime("%Y%m%d%H%M%S%2f")
                .to_string();
            let stamped = with_suffix(&self.path, &stamp);
            if fs::symlink_metadata(&stamped).is_err() {
                fs::rename(&self.path, &stamped).with_context(|| format!("cannot rename to {}", stamped.display()))?;
                return Ok(stamped);
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if matches!(self.state, State::Borrowed) {
            let _ = self.file.set_len(0);
        }
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    path.with_added_extension(suffix)
}

/// A FIFO, a device such as `/dev/null`, or a file with no path.
pub fn open_special(name: &Path, seen: &Metadata) -> Result<File> {
    // A pipe that is reached through /dev/fd has no place where it could have been planted.
    let is_inherited = seen.is_file() || fs::canonicalize(name).is_err();
    ensure!(is_inherited || is_trusted(seen), "it is not a regular file, and belongs to another user");
    ensure!(!seen.file_type().is_block_device(), "it is a disk");
    let file = open_in_place(name, seen, false)?;
    ensure!(!file.is_terminal(), "it is a terminal, and a recording is not text");
    Ok(file)
}

/// Fails if a recorder is writing to `path`. Gives the file, locked, if it is this user's and is empty.
fn claim(path: &Path) -> Result<Option<File>> {
    let open =
        |write| File::options().read(true).write(write).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let is_own_empty =
        |it: &Metadata| it.is_file() && it.len() == 0 && it.nlink() == 1 && it.uid() == geteuid().as_raw();
    let may_borrow = fs::symlink_metadata(path).is_ok_and(|metadata| is_own_empty(&metadata));
    let Ok(file) = open(may_borrow) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        bail!("another recorder is writing to it; choose a different file with -o");
    }
    let is_borrowed = may_borrow && is_own_empty(&file.metadata()?);
    Ok((is_borrowed && file.set_permissions(Permissions::from_mode(PRIVATE)).is_ok()).then_some(file))
}

/// Folders such as `/tmp` let only a file's owner move it. Finding that out at the rename would be too late.
fn may_replace(path: &Path, folder: &Path) -> bool {
    let (Ok(file), Ok(folder)) = (fs::symlink_metadata(path), fs::metadata(folder)) else { return true };
    folder.mode() & libc::S_ISVTX == 0 || [0, file.uid(), folder.uid()].contains(&geteuid().as_raw())
}

fn create_beside(path: &Path) -> Result<(File, TempPath)> {
    let folder = folder_of(path);
    ensure!(
        [path, &with_suffix(path, "old")].iter().all(|path| may_replace(path, folder)),
        "it, or its .old copy, belongs to another user"
    );
    let create = |path: &Path| File::options().write(true).create_new(true).mode(PRIVATE).open(path);
    let (file, temporary) = tempfile::Builder::new().prefix(".rperf-").make_in(folder, create)?.into_parts();
    // Not every file system has locks or owners, and the recording is good without them.
    let _ = file.try_lock();
    let invoker = |variable| std::env::var(variable).ok()?.parse().ok();
    if geteuid().is_root() {
        let _ = fchown(&file, invoker("SUDO_UID"), invoker("SUDO_GID"));
    }
    Ok((file, temporary))
}
