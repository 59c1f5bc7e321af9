//! Processes, threads, mappings, cgroups and kernel settings, as `/proc` shows them.

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use nix::unistd::{SysconfVar, sysconf};

use bstr::ByteSlice;

/// A setting under `/proc/sys/kernel`, such as `perf_event_paranoid`.
pub fn kernel_setting<T: FromStr>(name: &str) -> Option<T> {
    fs::read_to_string(Path::new("/proc/sys/kernel").join(name)).ok()?.trim().parse().ok()
}

/// The highest limit on descriptors that a process can be given.
pub fn most_descriptors() -> Option<u64> {
    kernel_setting("../fs/nr_open")
}

/// The value of the first `key: value` line, in files such as `status`, `meminfo` and `cpuinfo`.
pub fn field<'a>(text: &'a [u8], key: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once_str(":"));
    fields.find(|(name, _)| name.trim_ascii() == key.as_bytes())?.1.trim_ascii().to_str().ok()
}

/// The first number of such a line.
pub fn number_field<T: FromStr>(text: &[u8], key: &str) -> Option<T> {
    field(text, key)?.split_whitespace().next()?.parse().ok()
}

/// A line of `/proc/meminfo`, in KiB.
pub fn memory_kib(key: &str) -> Option<u64> {
    number_field(&fs::read("/proc/meminfo").ok()?, key)
}

fn numbered_entries(folder: &str) -> io::Result<Vec<i32>> {
    let mut numbers: Vec<i32> =
        fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

pub fn processes() -> io::Result<Vec<i32>> {
    numbered_entries("/proc")
}

pub fn threads(pid: i32) -> io::Result<Vec<i32>> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// The kernel guards this link with the check that it also makes before it opens an event on the process.
pub fn may_trace(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/root")).is_ok()
}

/// A thread's name, which need not be text.
pub fn thread_name(tid: i32) -> io::Result<Vec<u8>> {
    let mut name = fs::read(format!("/proc/{tid}/comm"))?;
    name.pop();
    Ok(name)
}

/// A moment, in the kernel's ticks since boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Tick {
    pub fn now() -> Self {
        let per_second = sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as u128;
        let time = clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default();
        Self((time.as_nanos() * per_second / 1_000_000_000) as u64)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// Whether the thread started in this tick or later.
    pub fn precedes(self, tid: i32) -> bool {
        /// Counted from the state, which follows the name.
        const START_FIELD: usize = 19;
        let line = fs::read(format!("/proc/{tid}/task/{tid}/stat")).unwrap_or_default();
        let after_name = String::from_utf8_lossy(line.rsplit(|&byte| byte == b')').next().unwrap_or_default());
        after_name.split_whitespace().nth(START_FIELD).and_then(|tick| tick.parse().ok()) >= Some(self.0)
    }
}

/// What `/proc/TID/status` says of a thread.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub pid: i32,
    pub parent_pid: i32,
    /// The real user id.
    pub uid: u32,
    /// It has ended, and only waits for its parent to notice.
    pub is_zombie: bool,
    pub thread_count: u32,
}

pub fn status(tid: i32) -> io::Result<Status> {
    let text = fs::read(format!("/proc/{tid}/status"))?;
    let parse = || {
        Some(Status {
            pid: number_field(&text, "Tgid")?,
            parent_pid: number_field(&text, "PPid")?,
            uid: number_field(&text, "Uid")?,
            is_zombie: field(&text, "State")?.starts_with(['Z', 'X']),
            thread_count: number_field(&text, "Threads")?,
        })
    };
    parse().ok_or_else(|| io::ErrorKind::InvalidData.into())
}

/// A line of `/proc/PID/maps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MapsLine<'a> {
    pub start: u64,
    pub end: u64,
    /// `PROT_` bits.
    pub protection: u32,
    pub is_shared: bool,
    pub offset: u64,
    pub device: (u32, u32),
    pub inode: u64,
    /// Empty for anonymous memory.
    pub path: &'a [u8],
}

impl<'a> MapsLine<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let mut column = || columns.next()?.to_str().ok();
        let (range, access, offset, device, inode) = (column()?, column()?, column()?, column()?, column()?);
        let ((start, end), (major, minor)) = (range.split_once('-')?, device.split_once(':')?);
        let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            protection: bits.iter().filter(|(letter, _)| access.contains(*letter)).map(|(_, bit)| *bit as u32).sum(),
            is_shared: access.ends_with('s'),
            offset: hex(offset)?,
            device: (hex(major)? as u32, hex(minor)? as u32),
            inode: inode.parse().ok()?,
            path: columns.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

pub fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits.trim().trim_start_matches("0x"), 16).ok()
}

/// The time on a clock as records have it, without the offset that a time namespace adds.
pub fn kernel_time(clock: i32) -> Option<Duration> {
    static OFFSETS: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default());
    let name = match clock {
        libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_RAW => "monotonic",
        libc::CLOCK_BOOTTIME => "boottime",
        _ => "none",
    };
    let numbers = OFFSETS.lines().filter_map(|line| line.strip_prefix(name)).flat_map(str::split_whitespace);
    // Seconds, then nanoseconds.
    let offset = numbers.flat_map(str::parse::<i128>).fold(0, |sum, number| sum * 1_000_000_000 + number);
    let time = Duration::from(clock_gettime(ClockId::from_raw(clock)).ok()?).as_nanos() as i128;
    Some(Duration::from_nanos(u64::try_from(time - offset).ok()?))
}

pub struct ModuleLine {
    pub name: String,
    /// Zero if it is hidden from this user.
    pub start: u64,
    /// It counts data that lies elsewhere.
    pub size: u64,
    /// Neither being loaded nor being unloaded.
    pub is_live: bool,
}

/// `None` for a kernel that has no modules.
pub fn modules() -> Option<Vec<ModuleLine>> {
    let parse = |line: &str| {
        let [name, size, _, _, state, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(ModuleLine {
            name: name.to_owned(),
            start: hex(address)?,
            size: size.parse().ok()?,
            is_live: state == "Live",
        })
    };
    Some(fs::read_to_string("/proc/modules").ok()?.lines().filter_map(parse).collect())
}

/// Where the cgroups that events can be limited to are mounted: version 1's `perf_event` hierarchy, or else version 2.
pub fn cgroup_root() -> Option<PathBuf> {
    cgroup_root_in(&fs::read("/proc/mounts").ok()?)
}

fn cgroup_root_in(mounts: &[u8]) -> Option<PathBuf> {
    let mut unified = None;
    for line in mounts.lines() {
        let [_, folder, kind, options, ..] = line.split_str(" ").collect::<Vec<_>>()[..] else { continue };
        let folder = || PathBuf::from(OsStr::from_bytes(&folder.replace(r"\040", " ")));
        match kind {
            b"cgroup" if options.split_str(",").any(|option| option == b"perf_event") => return Some(folder()),
            b"cgroup2" => unified = unified.or_else(|| Some(folder())),
            _ => {}
        }
    }
    unified
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_path_keeps_its_spaces() {
        let line = MapsLine::parse(b"7f00-7f10 r-xp 00002000 fe:01 77     /opt/my app (deleted)").unwrap();
        assert_eq!((line.start, line.end, line.offset, line.protection), (0x7f00, 0x7f10, 0x2000, 5));
        assert_eq!((line.device, line.inode, line.path), ((0xfe, 1), 77, &b"/opt/my app (deleted)"[..]));
        assert_eq!(MapsLine::parse(b"1-2 rw-s 0 00:00 0 ").unwrap().path, b"");
    }

    #[test]
    fn the_perf_event_controller_wins_over_the_unified_hierarchy() {
        let unified = "cgroup /a cgroup rw,cpu 0 0\ncgroup2 /u\\040v cgroup2 rw 0 0\n";
        assert_eq!(cgroup_root_in(unified.as_bytes()), Some("/u v".into()));
        let both = format!("{unified}cgroup /p cgroup rw,perf_event 0 0\n");
        assert_eq!(cgroup_root_in(both.as_bytes()), Some("/p".into()));
    }
}
