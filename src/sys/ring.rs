//! The ring buffer through which the kernel hands over an event's records.

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::unistd::{SysconfVar, sysconf};

/// Offsets of `data_head` and `data_tail` in `perf_event_mmap_page`.
const HEAD: usize = 1024;
const TAIL: usize = 1032;

pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as usize)
}

/// A control page followed by `size` bytes of records.
#[derive(Debug)]
pub struct Ring {
    base: NonNull<u8>,
    page: usize,
    size: usize,
    overwrites: bool,
}

// SAFETY: the mapping belongs to this value alone, and is not tied to a thread.
unsafe impl Send for Ring {}

impl Ring {
    /// `size` is a power of two and at least a page. A ring that `overwrites` drops its oldest records when full.
    pub fn map(event: BorrowedFd<'_>, size: usize, overwrites: bool) -> io::Result<Self> {
        let page = page_size();
        let length = size.checked_add(page).and_then(NonZeroUsize::new);
        let length = length.filter(|_| size.is_power_of_two() && size >= page).ok_or(Errno::EINVAL)?;
        let protection = if overwrites { ProtFlags::PROT_READ } else { ProtFlags::PROT_READ | ProtFlags::PROT_WRITE };
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base = unsafe { mmap(None, length, protection, MapFlags::MAP_SHARED, event, 0) }?;
        Ok(Self { base: base.cast(), page, size, overwrites })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned words in the control page, which the kernel accesses atomically.
        unsafe { self.base.add(offset).cast().as_ref() }
    }

    /// Where the kernel will write next. The page may be read-only, where only relaxed loads are allowed.
    pub fn head(&self) -> u64 {
        let head = self.position(HEAD).load(Ordering::Relaxed);
        std::sync::atomic::fence(Ordering::Acquire);
        head
    }

    /// How many bytes [`Self::consume`] would show.
    pub fn unread(&self) -> usize {
        if self.overwrites { 0 } else { self.head().wrapping_sub(self.position(TAIL).load(Ordering::Relaxed)) as usize }
    }

    /// `length` bytes from `position`, in two parts where they wrap around.
    ///
    /// # Safety
    /// The kernel must not write to those bytes while the result is in use.
    unsafe fn bytes(&self, position: u64, length: usize) -> [&[u8]; 2] {
        let (start, length) = (position as usize & (self.size - 1), length.min(self.size));
        let first = length.min(self.size - start);
        // SAFETY: both parts lie within the `size` bytes after the control page.
        [(start, first), (0, length - first)].map(|(start, length)| unsafe {
            std::slice::from_raw_parts(self.base.add(self.page + start).as_ptr(), length)
        })
    }

    /// Shows `take` the unread records, and frees as many bytes as it says it took.
    pub fn consume(&mut self, take: impl FnOnce([&[u8]; 2]) -> usize) {
        if self.overwrites {
            return;
        }
        let tail = self.position(TAIL).load(Ordering::Relaxed);
        let unread = self.unread();
        // SAFETY: the kernel leaves the bytes between the tail and the head alone until the tail moves.
        let taken = take(unsafe { self.bytes(tail, unread) }).min(unread);
        self.position(TAIL).store(tail.wrapping_add(taken as u64), Ordering::Release);
    }

    /// Copies what a paused ring that is written backwards has gained since its head was at `since`, newest first.
    /// The oldest record may be cut short.
    pub fn copy_backward(&self, since: u64) -> Vec<u64> {
        let head = self.head();
        let length = since.wrapping_sub(head).min(self.size as u64);
        let word = |offset: u64| {
            let offset = self.page + (head.wrapping_add(offset) as usize & (self.size - 1) & !7);
            // SAFETY: an aligned word of the mapping. The read is volatile, as a write may still be under way.
            unsafe { self.base.add(offset).cast::<u64>().read_volatile() }
        };
        (0..length / 8).map(|index| word(8 * index)).collect()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing borrows from it any more.
        let _ = unsafe { munmap(self.base.cast(), self.page + self.size) };
    }
}
