//! Finding the very file that was mapped.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use super::elf::{Elf, Stamp};
use super::kernel::Running;
use super::origin::Origin;
use super::{as_path, lock};
use crate::perfdata::BuildId;
use crate::perfdata::record::Mmap;
use crate::sys::files::{Root, is_same_file, open_regular};

/// Why a DSO has no file or no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Missing,
    Changed,
    OtherKernel,
    KernelRestricted,
    UnusableKallsyms,
}

pub fn first_match(paths: impl IntoIterator<Item = PathBuf>, is_right: impl Fn(&Elf) -> bool) -> Result<Elf, Trouble> {
    let mut trouble = Trouble::Missing;
    let mut found = paths.into_iter().filter_map(|path| Elf::open(&path)).inspect(|_| trouble = Trouble::Changed);
    let right = found.find(is_right);
    right.ok_or(trouble)
}

/// What the recording knows of a file.
pub struct Wanted<'a> {
    pub path: &'a Path,
    pub build_id: Option<BuildId>,
    pub stamp: Option<Stamp>,
    /// A process that mapped it.
    pub pid: i32,
}

pub fn recorded_file(origin: &Origin, wanted: &Wanted<'_>) -> Result<Elf, Trouble> {
    let settings = &origin.settings;
    // Names such as `[uprobes]` are no files.
    let at_path = wanted.path.is_absolute().then(|| settings.local_path(wanted.path));
    let Some(id) = wanted.build_id else {
        return first_match(at_path, |elf| wanted.stamp.is_none_or(|stamp| stamp.matches(elf.stamp())));
    };
    let in_container = || Elf::from_file(&open_in_root(wanted.pid, wanted.path)?, wanted.path);
    first_match(at_path.into_iter().chain(settings.in_perf_cache(&id, "elf")), |elf| elf.has_build_id(&id))
        .or_else(|trouble| in_container().filter(|elf| elf.has_build_id(&id)).ok_or(trouble))
}

pub fn vdso(origin: &Origin, build_id: Option<BuildId>, is_32_bit: bool) -> Result<Elf, Trouble> {
    let own = Running::vdso().filter(|_| !is_32_bit);
    let Some(id) = build_id.filter(|_| !is_32_bit) else {
        return own.filter(|_| origin.is_running_kernel(None) == Some(true)).ok_or(Trouble::OtherKernel);
    };
    let cached = || first_match(origin.settings.in_perf_cache(&id, "vdso"), |elf| elf.has_build_id(&id)).ok();
    own.filter(|own| own.has_build_id(&id)).or_else(cached).ok_or(Trouble::OtherKernel)
}

pub fn root_of(pid: i32) -> Option<Root> {
    Root::open(Path::new(&format!("/proc/{pid}/root"))).ok()
}

fn open_in_root(pid: i32, path: &Path) -> Option<File> {
    root_of(pid)?.open_regular(path).ok()
}

/// Opens the files of processes that are running now, or were a moment ago.
pub struct LiveFiles {
    /// Records that have a time are no older than this, give or take [`START_UP`].
    created: SystemTime,
    /// The latest processes that saw other files than rperf does. A short-lived process in a container is gone before
    /// its records are read, but its files can be reached through a neighbour.
    contained: Mutex<VecDeque<i32>>,
}

const MOST_REMEMBERED: usize = 16;

const START_UP: Duration = Duration::from_secs(5);
/// How far the clocks of two CPUs may be apart.
const CLOCK_SKEW: Duration = Duration::from_millis(1);
/// The time of day is adjusted by at most one part in so many.
const CLOCK_DRIFT: u32 = 2000;

impl LiveFiles {
    pub fn new() -> Self {
        Self { created: SystemTime::now(), contained: Mutex::default() }
    }

    /// `time` is that of the record, if it has one. The file has changed if it has been written since.
    pub fn open(&self, mmap: &Mmap<'_>, time: u64, origin: &Origin) -> Result<Elf, Trouble> {
        let elf = self.find(mmap).ok_or(Trouble::Missing)?;
        // An inode number is no proof: a file can be written over, and a new one often gets the number just freed.
        let written = elf.written().filter(|&written| mmap.build_id.is_none() && written + START_UP > self.created);
        let mapped = || {
            let (now, wall) = (origin.settings.read_clock)(origin.clock)?;
            let age = Duration::from_nanos(now.checked_sub(time)?);
            wall.checked_sub(age - age / CLOCK_DRIFT)
        };
        let is_newer = |written| time != 0 && mapped().is_some_and(|mapped| written > mapped + CLOCK_SKEW);
        if written.is_some_and(is_newer) { Err(Trouble::Changed) } else { Ok(elf) }
    }

    fn find(&self, mmap: &Mmap<'_>) -> Option<Elf> {
        let (pid, path) = (mmap.pid, as_path(mmap.path));
        let verified = |file: Option<File>| {
            let file = file?;
            // overlayfs keeps the layer in the high bits.
            let is_same_inode = file.metadata().ok()?.ino() as u32 == mmap.inode.number as u32;
            let elf = (mmap.inode.number == 0 || is_same_inode).then(|| Elf::from_file(&file, path))??;
            mmap.build_id.is_none_or(|id| elf.has_build_id(&id)).then_some(elf)
        };
        if mmap.build_id.is_none() && mmap.inode.number == 0 {
            return verified(open_in_root(pid, path));
        }
        // An inode number means little on another file system, so the process's own view comes first.
        let in_own_root = open_in_root(pid, path);
        if let Some(file) = &in_own_root
            && !file.metadata().is_ok_and(|own| path.metadata().is_ok_and(|ours| is_same_file(&own, &ours)))
        {
            let mut contained = lock(&self.contained);
            contained.retain(|&other| other != pid);
            contained.push_front(pid);
            contained.truncate(MOST_REMEMBERED);
        }
        // The links in procfs reach a file that has been deleted or replaced.
        let by_link = |link: String| verified(open_regular(Path::new(&format!("/proc/{pid}/{link}"))).ok());
        verified(in_own_root)
            .or_else(|| by_link(format!("map_files/{:x}-{:x}", mmap.start, mmap.start.saturating_add(mmap.length))))
            .or_else(|| by_link("exe".to_owned()))
            .or_else(|| verified(open_regular(path).ok()))
            .or_else(|| lock(&self.contained).iter().find_map(|&other| verified(open_in_root(other, path))))
    }
}
