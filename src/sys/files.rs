//! Opening and mapping files that rperf does not control: they may be devices, links, or shrink at any time.

use std::ffi::{c_int, c_void};
use std::fs::{File, Metadata};
use std::io::{Error, ErrorKind, Result};
use std::ops::{Deref, Range};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use memmap2::{Advice, Mmap, MmapOptions};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat, openat2};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::stat::{Mode, fstat};

const LOOK_ONLY: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);
/// Even if the path is swapped between the look and the open, the open cannot block or take a terminal.
const READ: OFlag = OFlag::O_RDONLY.union(OFlag::O_CLOEXEC).union(OFlag::O_NONBLOCK).union(OFlag::O_NOCTTY);

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Opens a regular file. Devices, FIFOs and sockets are refused unopened, since opening them can block or act.
pub fn open_regular(path: &Path) -> Result<File> {
    open_if_regular(|flags| openat(AT_FDCWD, path, flags, Mode::empty()))
}

fn open_if_regular(open: impl Fn(OFlag) -> nix::Result<OwnedFd>) -> Result<File> {
    let checked = |flags| {
        let descriptor = open(flags)?;
        match fstat(descriptor.as_fd())?.st_mode & libc::S_IFMT {
            libc::S_IFREG => Ok(File::from(descriptor)),
            _ => Err(Error::new(ErrorKind::InvalidInput, "not a regular file")),
        }
    };
    checked(LOOK_ONLY)?;
    checked(READ)
}

/// A folder that acts as `/`: neither `..` nor a link leads out of it.
#[derive(Debug)]
pub struct Root(OwnedFd);

impl Root {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self(open(folder, LOOK_ONLY | OFlag::O_DIRECTORY, Mode::empty())?))
    }

    /// Like [`open_regular`], inside the root.
    pub fn open_regular(&self, path: &Path) -> Result<File> {
        open_if_regular(|flags| self.open_inside(path, flags))
    }

    /// A folder inside the root, as a root of its own. It stays readable after its mount namespace has gone.
    pub fn folder(&self, path: &Path) -> Result<Self> {
        Ok(Self(self.open_inside(path, LOOK_ONLY | OFlag::O_DIRECTORY)?))
    }

    /// Whether `path` names this very folder.
    pub fn is(&self, path: &Path) -> bool {
        let (own, other) = (fstat(self.0.as_fd()), std::fs::metadata(path));
        own.is_ok_and(|own| other.is_ok_and(|other| (own.st_dev, own.st_ino) == (other.dev(), other.ino())))
    }

    fn open_inside(&self, path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
        let confined = ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_MAGICLINKS;
        match openat2(&self.0, path, OpenHow::new().flags(flags).resolve(confined)) {
            Err(nix::Error::ENOSYS | nix::Error::EPERM) => self.open_without_links(path, flags),
            opened => opened,
        }
    }

    /// For kernels and seccomp filters without `openat2`. The kernel reports mapped paths with links resolved.
    fn open_without_links(&self, path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
        let mut folder = None;
        for name in path.parent().into_iter().flatten().filter(|name| *name != "/") {
            if name == ".." {
                return Err(nix::Error::EXDEV);
            }
            let step = LOOK_ONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
            folder = Some(openat(folder.as_ref().unwrap_or(&self.0), name, step, Mode::empty())?);
        }
        let name = path.file_name().ok_or(nix::Error::EISDIR)?;
        openat(folder.as_ref().unwrap_or(&self.0), name, flags | OFlag::O_NOFOLLOW, Mode::empty())
    }
}

/// A file, or part of one, in memory. If the file shrinks, the lost part reads as zeros and [`Self::check`] fails.
#[derive(Debug)]
pub struct MappedFile {
    map: Mmap,
    metadata: Metadata,
}

/// The pages that were last found missing. The signal handler writes here, so it is a fixed ring of atomics.
static LOST_PAGES: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];
static LOST_PAGE_COUNT: AtomicUsize = AtomicUsize::new(0);
static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);
static FILES: Mutex<Files> = Mutex::new(Files { mapped: Vec::new(), shrunk: Vec::new() });

struct Files {
    mapped: Vec<(Range<usize>, PathBuf)>,
    /// By the address that they had.
    shrunk: Vec<(usize, PathBuf)>,
}

/// The mapped files, with every lost page traced to its file.
fn files() -> std::sync::MutexGuard<'static, Files> {
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    for page in LOST_PAGES.iter().take(LOST_PAGE_COUNT.load(Ordering::Acquire)) {
        let page = page.swap(0, Ordering::AcqRel);
        if let Some(index) = files.mapped.iter().position(|(range, _)| range.contains(&page)) {
            let (range, path) = files.mapped.swap_remove(index);
            files.shrunk.push((range.start, path));
        }
    }
    files
}

fn shrank(path: &Path) -> Error {
    Error::other(format!("{} shrank while it was being read", path.display()))
}

/// Fails if any file has shrunk under a mapping, so that what was printed from it cannot be trusted.
pub fn check_mapped_files() -> Result<()> {
    files().shrunk.first().map_or(Ok(()), |(_, path)| Err(shrank(path)))
}

impl MappedFile {
    /// `path` is for messages.
    pub fn new(file: &File, path: &Path) -> Result<Self> {
        Self::with(file, path, &MmapOptions::new())
    }

    /// A part that will be read from its start to its end.
    pub fn part(file: &File, range: Range<u64>, path: &Path) -> Result<Self> {
        let part =
            Self::with(file, path, MmapOptions::new().offset(range.start).len((range.end - range.start) as usize))?;
        let _ = part.map.advise(Advice::Sequential);
        Ok(part)
    }

    fn with(file: &File, path: &Path, options: &MmapOptions) -> Result<Self> {
        survive_lost_pages();
        // SAFETY: another process can change the bytes. They are only ever read as untrusted plain data, with
        // bounds that do not depend on reading the same value twice, and lost pages are replaced by zeros.
        let map = unsafe { options.map(file)? };
        let metadata = file.metadata()?;
        let start = map.as_ptr() as usize;
        files().mapped.push((start..start + map.len(), path.to_owned()));
        Ok(Self { map, metadata })
    }

    /// The file's state when it was mapped.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Fails if a read went past the file's new end.
    pub fn check(&self) -> Result<()> {
        if LOST_PAGE_COUNT.load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        let (files, start) = (files(), self.map.as_ptr() as usize);
        if files.mapped.iter().any(|(range, _)| range.start == start) {
            return Ok(());
        }
        files.shrunk.iter().rfind(|(was, _)| *was == start).map_or(Ok(()), |(_, path)| Err(shrank(path)))
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map
    }
}

impl AsRef<[u8]> for MappedFile {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        let start = self.map.as_ptr() as usize;
        files().mapped.retain(|(range, _)| range.start != start);
    }
}

/// The image of this process's vDSO. `/proc/self/mem` would not do: a program with capabilities may not open it.
pub fn own_vdso() -> Option<&'static [u8]> {
    // SAFETY: getauxval has no preconditions.
    let start = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let end = String::from_utf8_lossy(&maps).lines().filter(|line| line.ends_with("[vdso]")).find_map(|line| {
        let (from, to) = line.split(' ').next()?.split_once('-')?;
        usize::from_str_radix(to, 16).ok().filter(|_| usize::from_str_radix(from, 16) == Ok(start))
    })?;
    // SAFETY: the kernel says that this range is the vDSO, which stays mapped, readable and unchanged.
    Some(unsafe { std::slice::from_raw_parts(start as *const u8, end - start) })
}

fn survive_lost_pages() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // SAFETY: sysconf has no preconditions.
        PAGE_SIZE.store(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, Ordering::Release);
        let action = SigAction::new(SigHandler::SigAction(replace_lost_page), SaFlags::SA_SIGINFO, SigSet::empty());
        // SAFETY: the handler only makes system calls and uses atomics.
        let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
    });
}

extern "C" fn replace_lost_page(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let size = PAGE_SIZE.load(Ordering::Acquire);
    // SAFETY: the kernel passes a valid `siginfo_t`. BUS_ADRERR means that the page belongs to a file mapping and has
    // no contents any more, so putting zeros there destroys nothing.
    unsafe {
        let page = (*info).si_addr() as usize & !(size - 1);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        if (*info).si_code == libc::BUS_ADRERR {
            let slot = LOST_PAGE_COUNT.fetch_add(1, Ordering::AcqRel) % LOST_PAGES.len();
            LOST_PAGES[slot].store(page, Ordering::Release);
            if libc::mmap(page as *mut c_void, size, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                return;
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
