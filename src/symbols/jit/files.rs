//! Finding a process's JIT files, and following them as they grow.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::symbols::locate::root_of;
use crate::symbols::settings::Settings;
use crate::sys::files::{MappedFile, Root, open_regular};

/// Where a process writes its files, and who may own them.
pub struct Whereabouts {
    /// The pid that the process knows itself by.
    own_pid: i32,
    /// Its `/tmp`, if that is not rperf's. Held open, since the process may write there as it exits.
    tmp: Option<Root>,
    user: u32,
}

/// A file was there, but anybody could have put it there.
pub struct Foreign;

impl Whereabouts {
    pub fn of(pid: i32, is_live: bool) -> Self {
        let unknown = Self { own_pid: pid, tmp: None, user: nix::unistd::geteuid().as_raw() };
        let running = || {
            let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
            let status = String::from_utf8_lossy(&status);
            // The last user id is the one for files, and the last pid is that of the innermost namespace.
            let last_of = |field| status.lines().find(|line| line.starts_with(field))?.split_whitespace().next_back();
            let own_pid = last_of("NSpid:").and_then(|pid| pid.parse().ok()).unwrap_or(pid);
            let tmp = root_of(pid).and_then(|root| root.folder(Path::new("/tmp")).ok());
            Some(Self {
                own_pid,
                tmp: tmp.filter(|tmp| !tmp.is(Path::new("/tmp"))),
                user: last_of("Uid:")?.parse().ok()?,
            })
        };
        is_live.then(running).flatten().unwrap_or(unknown)
    }

    pub fn open_map(&self, settings: &Settings) -> Result<Option<File>, Foreign> {
        let name = PathBuf::from(format!("perf-{}.map", self.own_pid));
        let in_tmp = Path::new("/tmp").join(&name);
        let file = match &self.tmp {
            Some(tmp) => tmp.open_regular(&name),
            None => open_regular(&settings.local_path(&in_tmp)).or_else(|_| open_regular(&in_tmp)),
        };
        self.trusted(file.ok(), settings)
    }

    pub fn open_dump(&self, pid: i32, path: &Path, settings: &Settings) -> Result<Option<File>, Foreign> {
        let file = match root_of(pid).filter(|_| settings.live) {
            Some(root) => root.open_regular(path),
            None => open_regular(&settings.local_path(path)),
        };
        self.trusted(file.ok(), settings)
    }

    fn trusted(&self, file: Option<File>, settings: &Settings) -> Result<Option<File>, Foreign> {
        match file.as_ref().and_then(|file| file.metadata().ok()) {
            Some(metadata) if !settings.force && ![0, self.user].contains(&metadata.uid()) => Err(Foreign),
            _ => Ok(file),
        }
    }
}

/// How far a file has been read.
#[derive(Default)]
pub struct Progress {
    position: usize,
    /// The bytes just before there. If they change, the file has been written anew.
    last_read: Vec<u8>,
}

impl Progress {
    /// Passes the file and the position of its unread part to `read`, which gives the position that it got to.
    pub fn advance(&mut self, file: &File, name: &Path, read: impl FnOnce(&[u8], usize) -> usize) {
        let Ok(bytes) = MappedFile::new(file, name) else { return };
        if !bytes.get(..self.position).is_some_and(|read| read.ends_with(&self.last_read)) {
            self.position = 0;
        }
        self.position = read(&bytes, self.position).min(bytes.len());
        self.last_read = bytes[self.position.saturating_sub(128)..self.position].to_vec();
    }
}
