//! `perf_event_open` and what can be done with the descriptor that it gives.

pub mod bpf;

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;

const FLAG_PID_CGROUP: libc::c_ulong = 1 << 2;
const FLAG_FD_CLOEXEC: libc::c_ulong = 1 << 3;
/// Room for every size that the attribute has had or will have: the kernel refuses more than a page.
const ATTR_ROOM: usize = 4096;

mod request {
    nix::ioctl_write_int_bad!(enable, nix::request_code_none!(b'$', 0));
    nix::ioctl_write_int_bad!(disable, nix::request_code_none!(b'$', 1));
    nix::ioctl_write_int_bad!(set_output, nix::request_code_none!(b'$', 5));
    nix::ioctl_write_ptr_bad!(set_filter, nix::request_code_write!(b'$', 6, size_of::<usize>()), libc::c_char);
    nix::ioctl_read!(id, b'$', 7, u64);
    nix::ioctl_write_int_bad!(pause_output, nix::request_code_write!(b'$', 9, size_of::<u32>()));
}

/// Whose work an event measures.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// One thread. 0 is the caller.
    Thread(i32),
    /// Whatever runs on the CPU.
    Everything,
    /// The members of the cgroup whose folder this is.
    Cgroup(BorrowedFd<'a>),
}

/// One event, open on one thread, one CPU or both.
#[derive(Debug)]
pub struct PerfEvent(OwnedFd);

impl PerfEvent {
    /// `attr` is a `perf_event_attr` with its size field set.
    pub fn open(attr: &[u8], scope: Scope<'_>, cpu: Option<u32>, leader: Option<&Self>) -> io::Result<Self> {
        // The kernel reads as much as the size field says, and writes its own size there if it refuses that.
        let mut room = [0_u8; ATTR_ROOM];
        room.get_mut(..attr.len()).ok_or(Errno::E2BIG)?.copy_from_slice(attr);
        let (pid, flags) = match scope {
            Scope::Thread(tid) => (tid, FLAG_FD_CLOEXEC),
            Scope::Everything => (-1, FLAG_FD_CLOEXEC),
            Scope::Cgroup(folder) => (folder.as_raw_fd(), FLAG_FD_CLOEXEC | FLAG_PID_CGROUP),
        };
        let (cpu, leader) = (cpu.map_or(-1, |cpu| cpu as i32), leader.map_or(-1, Self::raw));
        // SAFETY: `room` is writable and outlives the call.
        let fd = unsafe { libc::syscall(libc::SYS_perf_event_open, room.as_mut_ptr(), pid, cpu, leader, flags) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(Errno::result(fd)? as i32) }))
    }

    fn raw(&self) -> i32 {
        self.0.as_raw_fd()
    }

    /// Starts or stops the event and its inherited copies. A group follows its leader.
    pub fn set_enabled(&self, enabled: bool) -> io::Result<()> {
        let request = if enabled { request::enable } else { request::disable };
        // SAFETY: both requests take a plain number.
        unsafe { request(self.raw(), 0) }?;
        Ok(())
    }

    /// The id that the event's records carry.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes one u64.
        unsafe { request::id(self.raw(), &mut id) }?;
        Ok(id)
    }

    pub fn set_filter(&self, filter: &str) -> io::Result<()> {
        let filter = CString::new(filter)?;
        // SAFETY: the string ends in NUL and outlives the call.
        unsafe { request::set_filter(self.raw(), filter.as_ptr()) }?;
        Ok(())
    }

    /// Sends the event's records to the ring that is mapped on `owner`.
    pub fn set_output(&self, owner: BorrowedFd<'_>) -> io::Result<()> {
        // SAFETY: the request takes a plain number.
        unsafe { request::set_output(self.raw(), owner.as_raw_fd()) }?;
        Ok(())
    }

    /// Stops or resumes writing to the event's ring.
    pub fn pause_output(&self, paused: bool) -> io::Result<()> {
        // SAFETY: the request takes a plain number.
        unsafe { request::pause_output(self.raw(), paused.into()) }?;
        Ok(())
    }

    /// Reads the counts, laid out as the attribute's `read_format` says, and gives their size.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(nix::unistd::read(&self.0, buffer)?)
    }
}

impl AsFd for PerfEvent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
