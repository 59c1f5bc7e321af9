//! Where a graph or an export goes. An earlier file is replaced only by a whole new one.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::cli::record::destination::open_special;
use crate::cli::shared::Output;
use crate::cli::shared::paths::{Target, folder_of, is_recording, resolve};

const BUFFER_SIZE: usize = 64 << 10;

pub enum Destination {
    Stdout,
    /// A FIFO or a device.
    Special(File),
    /// With links followed.
    File(PathBuf),
}

impl Destination {
    /// Finds out whether writing can work, before the work that it would waste.
    pub fn open(name: &Path) -> Result<Self> {
        if name == "-" || name == "/dev/stdout" {
            return Ok(Self::Stdout);
        }
        let open = || match resolve(name)? {
            Target::Special(seen) => open_special(name, &seen).map(Self::Special),
            Target::Path(path) => {
                ensure!(!is_recording(&path), "it is a recording, which would be lost; -i names the input");
                create_beside(&path).map(|_| Self::File(path))
            }
        };
        open().with_context(|| format!("cannot write to {}", name.display()))
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        match self {
            Self::Stdout => {
                let mut out = Output::plain()?;
                write(&mut out).and_then(|()| out.finish())
            }
            Self::Special(file) => buffered(&file, write).context("cannot write the output"),
            Self::File(path) => replace(&path, write).with_context(|| format!("cannot write to {}", path.display())),
        }
    }
}

fn buffered(file: &File, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_SIZE, file);
    write(&mut out)?;
    Ok(out.flush()?)
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    ensure!(!is_recording(path), "it is a recording, which would be lost");
    // A file with no name leaves nothing behind if the work is interrupted.
    let mut unnamed = tempfile::tempfile_in(folder_of(path))?;
    buffered(&unnamed, write)?;
    let mut temporary = create_beside(path)?;
    if let Ok(earlier) = fs::metadata(path) {
        temporary.as_file().set_permissions(Permissions::from_mode(earlier.permissions().mode() & 0o777))?;
    }
    unnamed.rewind()?;
    io::copy(&mut unnamed, temporary.as_file_mut())?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

fn create_beside(path: &Path) -> Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    Ok(tempfile::Builder::new().prefix(".rperf-").make_in(folder_of(path), create)?)
}
