//! Paths that are written to, where another user may have planted a link or a recording may lie.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::geteuid;

use crate::sys::files::open_regular;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Anyone else could have put it there to have the output written where they choose.
pub fn is_trusted(metadata: &Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}

/// Where `name` leads, unless another user made one of the links on the way.
pub fn follow_trusted_links(name: &Path) -> Result<PathBuf> {
    let mut path = name.to_owned();
    for _ in 0..MOST_LINKS {
        let Some(link) = fs::symlink_metadata(&path).ok().filter(Metadata::is_symlink) else { return Ok(path) };
        ensure!(is_trusted(&link), "it is a link that another user made; remove it, or name the real file with -o");
        path = path.parent().unwrap_or(Path::new("")).join(fs::read_link(&path)?);
    }
    bail!("it leads through too many links")
}

/// Whether it can only be written in place: a pipe, a device, or a deleted file that is reached through `/dev/fd`.
pub fn is_special(metadata: &Metadata) -> bool {
    !metadata.is_file() || metadata.nlink() == 0
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 7];
    open_regular(path).is_ok_and(|mut file| file.read_exact(&mut magic).is_ok()) && magic == *b"PERFILE"
}

/// For text that is written in place, as it is made.
pub fn open_for_text(name: &Path, appends: bool) -> Result<File> {
    let open = || {
        let path = follow_trusted_links(name)?;
        ensure!(!is_recording(&path), "it is a recording, which would be lost");
        if fs::metadata(name).is_ok_and(|metadata| is_special(&metadata)) {
            let file = File::options().write(true).append(appends).open(name)?;
            let opened = file.metadata()?;
            ensure!(is_special(&opened), "it was replaced while it was being opened");
            return Ok(if opened.is_file() && !appends { file.set_len(0).map(|()| file)? } else { file });
        }
        let mut options = File::options();
        options.create(true).write(true).append(appends).truncate(!appends).custom_flags(libc::O_NOFOLLOW);
        Ok(options.open(path)?)
    };
    open().with_context(|| format!("cannot write to {}", name.display()))
}
