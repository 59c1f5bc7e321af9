//! A small, private cache of the running kernel's symbol tables, which take the kernel long to print.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::table::Table;
use crate::sys::files::{MappedFile, open_regular};

const LARGEST_CACHE: u64 = 64 << 20;
/// Changes with the layout of a table's file.
const EXTENSION: &str = "symbols1";

/// The table saved under `key`, or else the one that `make` gives, which is then saved.
/// The key must change whenever the table would.
pub fn table(key: &str, make: impl FnOnce() -> Option<Table>) -> Option<Table> {
    let Some(folder) = folder() else { return make() };
    let path = folder.join(format!("{key}.{EXTENSION}"));
    let saved = open_regular(&path).and_then(|file| MappedFile::new(&file, &path));
    saved.ok().and_then(|file| Table::from_bytes(&Contents::new(file))).or_else(|| {
        let table = make()?;
        // The cache only saves time, so a full or read-only disk is no error.
        let _ = save(&folder, &path, &table);
        Some(table)
    })
}

/// The tables hold kernel addresses, so nobody else may read or plant them. Under `sudo` the home folder can be
/// another user's, and nothing is made there.
fn folder() -> Option<PathBuf> {
    let user = nix::unistd::geteuid().as_raw();
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("rperf");
    folder.ancestors().find_map(|above| above.metadata().ok()).filter(|nearest| nearest.uid() == user)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let made = folder.symlink_metadata().ok()?;
    (made.is_dir() && made.uid() == user && made.mode() & 0o077 == 0).then_some(folder)
}

fn save(folder: &Path, path: &Path, table: &Table) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    table.write(&mut file)?;
    file.persist(path)?;
    trim(folder, LARGEST_CACHE)
}

/// Removes the oldest files until the rest fit in `room`.
fn trim(folder: &Path, room: u64) -> std::io::Result<()> {
    let files = fs::read_dir(folder)?.filter_map(|entry| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    });
    let mut files: Vec<_> = files.collect();
    files.sort();
    let mut kept = 0;
    for (_, size, path) in files.iter().rev() {
        kept += size;
        if kept > room {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_oldest_files_make_room() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 1), ("new", 3), ("middle", 2)] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(age)).unwrap();
        }
        trim(folder.path(), 250).unwrap();
        assert_eq!(["old", "middle", "new"].map(|name| folder.path().join(name).exists()), [false, true, true]);
    }
}
