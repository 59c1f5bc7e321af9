//! Paths that are written to, where another user may have planted a link or a recording may lie.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statfs::{PROC_SUPER_MAGIC, statfs};
use nix::unistd::geteuid;

use crate::sys::files::{is_same_file, open_regular};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Where a name leads.
pub enum Target {
    /// A regular file, or nothing yet.
    Path(PathBuf),
    /// What can only be written in place: a pipe, a device, or an open file that no path here leads to.
    Special(Metadata),
}

/// Anyone else could have put it there to have the output written where they choose.
pub fn is_trusted(metadata: &Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// Fails if another user made one of the links on the way.
pub fn resolve(name: &Path) -> Result<Target> {
    let mut path = name.to_owned();
    for _ in 0..MOST_LINKS {
        let link = match fs::symlink_metadata(&path) {
            Ok(link) if link.is_symlink() => link,
            Ok(metadata) if metadata.is_dir() => bail!("it is a directory"),
            Ok(metadata) if !metadata.is_file() => return Ok(Target::Special(metadata)),
            _ => return Ok(Target::Path(path)),
        };
        // The system's own links seem to be another user's from inside a user namespace.
        let is_descriptor = statfs(folder_of(&path)).is_ok_and(|it| it.filesystem_type() == PROC_SUPER_MAGIC);
        ensure!(
            is_trusted(&link) || is_descriptor || folder_of(&path) == "/dev",
            "it is a link that another user made; remove it, or name the real file with -o"
        );
        let next = folder_of(&path).join(fs::read_link(&path)?);
        // Such a link's text only describes the file, which may be deleted or in another mount namespace.
        if is_descriptor
            && let Ok(open) = fs::metadata(&path)
            && !fs::metadata(&next).is_ok_and(|named| is_same_file(&named, &open))
        {
            return Ok(Target::Special(open));
        }
        path = next;
    }
    bail!("it leads through too many links")
}

/// Opens what [`resolve`] saw.
pub fn open_in_place(name: &Path, seen: &Metadata, appends: bool) -> Result<File> {
    let file = File::options().write(true).append(appends).custom_flags(libc::O_NOCTTY).open(name)?;
    ensure!(is_same_file(&file.metadata()?, seen), "it was replaced while it was being opened");
    if seen.is_file() && !appends {
        file.set_len(0)?;
    }
    Ok(file)
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 7];
    open_regular(path).is_ok_and(|mut file| file.read_exact(&mut magic).is_ok()) && magic == *b"PERFILE"
}

/// For text that is written as it is made.
pub fn open_for_text(name: &Path, appends: bool) -> Result<File> {
    let open = || match resolve(name)? {
        Target::Special(seen) => open_in_place(name, &seen, appends),
        Target::Path(path) => {
            ensure!(!is_recording(&path), "it is a recording, which would be lost");
            let mut options = File::options();
            options.create(true).write(true).append(appends).truncate(!appends).custom_flags(libc::O_NOFOLLOW);
            Ok(options.open(path)?)
        }
    };
    open().with_context(|| format!("cannot write to {}", name.display()))
}
