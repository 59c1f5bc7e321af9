//! Records for the threads, mappings, namespaces and cgroups that already exist.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use zerocopy::IntoBytes;

use super::{Records, Synthesis};
use crate::capture::target::Thread;
use crate::notice;
use crate::perfdata::record::{Inode, Mmap, misc};
use crate::perfdata::{AttrFlags, BuildId, CpuMode, RecordType};
use crate::symbols::build_id_of;
use crate::sys::files::Root;
use crate::sys::procfs::{self, MapsLine, Tick};

/// In the order of a NAMESPACES record.
const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// Whose threads and mappings are described.
pub enum Subjects<'a> {
    Everything,
    Threads(&'a [Thread]),
    /// The processes of these threads, and the descendants that they have had since then.
    Families(&'a [Thread], Tick),
    /// The processes of these threads, and all that have started since then.
    AndNewer(&'a [Thread], Tick),
    /// A workload that has not called `exec` yet.
    Unstarted(i32),
}

impl Subjects<'_> {
    /// Sorted, so that the threads of a process are together.
    pub fn threads(&self) -> Vec<Thread> {
        let threads_of = |pid| procfs::threads(pid).unwrap_or_default().into_iter().map(move |tid| Thread { pid, tid });
        let mut threads: Vec<Thread> = match *self {
            Self::Everything => procfs::processes().unwrap_or_default().into_iter().flat_map(threads_of).collect(),
            Self::Threads(threads) => threads.to_vec(),
            Self::Families(threads, since) => families(threads, since).into_iter().flat_map(threads_of).collect(),
            Self::AndNewer(threads, since) => {
                let newer = procfs::processes().unwrap_or_default().into_iter().filter(|&pid| since.precedes(pid));
                let pids: HashSet<i32> = threads.iter().map(|thread| thread.pid).chain(newer).collect();
                pids.into_iter().flat_map(threads_of).collect()
            }
            Self::Unstarted(pid) => vec![Thread { pid, tid: pid }],
        };
        threads.sort_unstable();
        threads
    }
}

fn families(threads: &[Thread], since: Tick) -> HashSet<i32> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for status in procfs::processes().unwrap_or_default().into_iter().filter_map(|pid| procfs::status(pid).ok()) {
        children.entry(status.parent_pid).or_default().push(status.pid);
    }
    let mut members = HashSet::new();
    let mut unvisited: Vec<i32> = threads.iter().map(|thread| thread.pid).collect();
    while let Some(pid) = unvisited.pop() {
        members.insert(pid);
        unvisited.extend(children.remove(&pid).into_iter().flatten().filter(|&child| since.precedes(child)));
    }
    members
}

/// The build id of each file that has been looked at.
#[derive(Default)]
pub(super) struct BuildIds(Mutex<HashMap<Inode, Option<BuildId>>>);

impl BuildIds {
    fn get(&self, root: &Root, path: &[u8], inode: Inode) -> Option<BuildId> {
        if let Some(&known) = self.0.lock().ok()?.get(&inode) {
            return known;
        }
        let file = root.open_regular(Path::new(std::ffi::OsStr::from_bytes(path))).ok()?;
        // The path may lead to another file by now. Devices cannot be compared, as overlays and subvolumes vary them.
        file.metadata().ok().filter(|metadata| metadata.ino() == inode.number)?;
        let id = build_id_of(&file);
        self.0.lock().ok()?.insert(inode, id);
        id
    }
}

pub(super) fn describe_unstarted(pid: i32, records: &mut Records<'_>) {
    describe_name(Thread { pid, tid: pid }, b"perf-exec", records);
}

/// A process or thread that ends meanwhile is left out.
pub(super) fn describe_process(threads: &[Thread], synthesis: &Synthesis, ids: &BuildIds, records: &mut Records<'_>) {
    let pid = threads[0].pid;
    let Ok(status) = procfs::status(pid) else { return };
    let others = threads.iter().copied().filter(|thread| thread.tid != pid);
    for thread in [Thread { pid, tid: pid }].into_iter().chain(others) {
        let Ok(name) = procfs::thread_name(thread.tid) else { continue };
        let parent = if thread.tid == pid { status.parent_pid } else { pid };
        // The flag keeps readers from copying the parent's mappings.
        records.add(RecordType::FORK, misc::FORK_EXEC, &[[pid, parent, thread.tid, parent, 0, 0].as_bytes()], None);
        describe_name(thread, &name, records);
    }
    if synthesis.mappings {
        // A main thread that has ended before the others shows no mappings.
        let witness = threads.iter().map(|thread| thread.tid).find(|&tid| tid != pid && status.is_zombie);
        describe_mappings(pid, witness.unwrap_or(pid), synthesis, ids, records);
    }
}

fn describe_name(Thread { pid, tid }: Thread, name: &[u8], records: &mut Records<'_>) {
    records.add(RecordType::COMM, 0, &[[pid, tid].as_bytes()], Some(name));
    if records.side_band.contains(AttrFlags::NAMESPACES) {
        let identity = |kind| fs::metadata(format!("/proc/{tid}/ns/{kind}")).map_or([0; 2], |it| [it.dev(), it.ino()]);
        let (count, identities) = (NAMESPACES.len() as u64, NAMESPACES.map(identity));
        records.add(RecordType::NAMESPACES, 0, &[[pid, tid].as_bytes(), count.as_bytes(), identities.as_bytes()], None);
    }
}

fn describe_mappings(pid: i32, witness: i32, synthesis: &Synthesis, ids: &BuildIds, records: &mut Records<'_>) {
    let Ok(maps) = File::open(format!("/proc/{witness}/maps")) else { return };
    let wants_ids = records.side_band.contains(AttrFlags::BUILD_ID);
    let root = wants_ids.then(|| Root::open(Path::new(&format!("/proc/{witness}/root"))).ok()).flatten();
    let started = Instant::now();
    for line in BufReader::new(maps).split(b'\n').map_while(Result::ok) {
        let Some(line) = MapsLine::parse(&line) else { continue };
        let is_code = line.protection & libc::PROT_EXEC as u32 != 0;
        let is_readable = line.protection & libc::PROT_READ as u32 != 0;
        if !(is_code || is_readable && records.side_band.contains(AttrFlags::MMAP_DATA)) {
            continue;
        }
        let inode = Inode { major: line.device.0, minor: line.device.1, number: line.inode, generation: 0 };
        let mmap = Mmap {
            pid,
            tid: pid,
            start: line.start,
            length: line.end - line.start,
            offset: line.offset,
            inode,
            build_id: root.as_ref().filter(|_| line.inode != 0).and_then(|root| ids.get(root, line.path, inode)),
            protection: line.protection,
            flags: if line.is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE } as u32,
            path: if line.path.is_empty() { b"//anon" } else { line.path },
        };
        let is_late = synthesis.map_timeout.is_some_and(|timeout| started.elapsed() > timeout);
        let flags = if is_code { 0 } else { misc::MMAP_DATA } | if is_late { misc::PROC_MAP_PARSE_TIMEOUT } else { 0 };
        records.add_mapping(&mmap, CpuMode::User, flags);
        if is_late {
            notice!("rperf: --proc-map-timeout ran out on process {pid}, so some of its code will have no names");
            return;
        }
    }
}

pub(super) fn describe_cgroups(records: &mut Records<'_>) {
    let Some(root) = procfs::cgroup_root() else { return };
    let mut unvisited = vec![PathBuf::new()];
    while let Some(cgroup) = unvisited.pop() {
        let folder = root.join(&cgroup);
        let Ok(metadata) = fs::metadata(&folder) else { continue };
        let path = Path::new("/").join(&cgroup);
        records.add(RecordType::CGROUP, 0, &[metadata.ino().as_bytes()], Some(path.as_os_str().as_bytes()));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let children = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        unvisited.extend(children.map(|child| cgroup.join(child.file_name())));
    }
}
