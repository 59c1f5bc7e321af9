//! A child process up to its `exec`.
//!
//! It shares rperf's memory, as one made by `posix_spawn` does. Copying the page tables and tearing them down again
//! would take longer than a short command, and part of that would count as the command's time.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{NonNull, null};

use nix::errno::Errno;
use nix::sys::resource::setrlimit;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpid};

use super::EARLIER_LIMITS;
use crate::sys::signals;

/// `execvp` keeps a path on the stack, and for a script a copy of the arguments too.
const STACK_SIZE: usize = 64 << 10;

/// All that the child uses. rperf leaves it alone until the child has called `exec` or has ended.
struct Shared {
    _words: Vec<CString>,
    arguments: Vec<*const c_char>,
    parent: Pid,
    mask: SigSet,
    /// The two ends of the pipe on which it waits for a byte, and where it reports a failed `exec`.
    descriptors: [RawFd; 3],
    stack: Box<[MaybeUninit<u128>]>,
}

/// A child that waits to run its command. Dropping this before that kills it.
#[derive(Debug)]
pub(super) struct Launch {
    pub pid: Pid,
    shared: NonNull<Shared>,
    go: PipeWriter,
    failures: PipeReader,
    has_left: bool,
}

// SAFETY: what `shared` points to belongs to this value, and no thread of rperf's reads it.
unsafe impl Send for Launch {}

impl Launch {
    /// The child has the calling thread's `errno`, which it sets only while that thread waits in [`Self::start`].
    pub fn prepare(command: &[OsString]) -> io::Result<Self> {
        let words = command.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        words.first().ok_or(Errno::EINVAL)?;
        let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([null()]).collect();
        let ((wait, go), (failures, report)) = (io::pipe()?, io::pipe()?);
        let descriptors = [wait.as_raw_fd(), go.as_raw_fd(), report.as_raw_fd()];
        let stack = Box::new_uninit_slice(STACK_SIZE / size_of::<u128>() + arguments.len());
        // No handler of rperf's may run in the child.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let shared = Box::new(Shared { _words: words, arguments, parent: getpid(), mask, descriptors, stack });
        let shared = NonNull::from(Box::leak(shared));
        // SAFETY: `shared` is live and the stack's top is aligned. Both last as long as the child uses them.
        let pid = Errno::result(unsafe {
            let top = (*shared.as_ptr()).stack.as_mut_ptr_range().end;
            libc::clone(run_child, top.cast(), libc::CLONE_VM | libc::SIGCHLD, shared.as_ptr().cast())
        });
        let _ = mask.thread_set_mask();
        let launch = Self { pid: Pid::from_raw(pid.unwrap_or(0)), shared, go, failures, has_left: pid.is_err() };
        Ok(pid.map(|_| launch)?)
    }

    /// Lets the child call `exec`. If that fails, this gives the error, and the child is gone.
    pub fn start(mut self) -> io::Result<()> {
        // A child that a signal has ended is reported when it is waited for.
        let _ = self.go.write_all(&[0]);
        let mut errno = [0; size_of::<i32>()];
        match self.failures.read_exact(&mut errno) {
            Ok(()) => return Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            // Its descriptors close only after it has given up the memory.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.has_left = true,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// For a child that has ended and has been waited for, so that its id may be another's.
    pub fn forget_child(mut self) {
        self.has_left = true;
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if !self.has_left {
            let _ = kill(self.pid, Signal::SIGKILL);
            while waitpid(self.pid, None) == Err(Errno::EINTR) {}
        }
        // SAFETY: it came from a box, and the child no longer runs in this memory.
        drop(unsafe { Box::from_raw(self.shared.as_ptr()) });
    }
}

/// It neither allocates nor locks. `syscall` stands in for the wrappers that keep state for a thread's cancellation.
extern "C" fn run_child(shared: *mut c_void) -> c_int {
    // SAFETY: `prepare` passes its `Shared`, whose `arguments` point into its words and end in null.
    unsafe {
        let shared = shared.cast::<Shared>();
        let ([wait, go, report], arguments) = ((*shared).descriptors, &(*shared).arguments);
        libc::syscall(libc::SYS_close, go);
        signals::restore((*shared).mask);
        for &(resource, soft, hard) in EARLIER_LIMITS.get().into_iter().flatten() {
            let _ = setrlimit(resource, soft, hard);
        }
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
        libc::prctl(libc::PR_SET_NAME, c"perf-exec".as_ptr());
        // From a new pid namespace, the parent shows as zero.
        let (has_parent, mut byte) = ([(*shared).parent.as_raw(), 0].contains(&libc::getppid()), 0_u8);
        if has_parent && libc::syscall(libc::SYS_read, wait, &raw mut byte, 1_usize) == 1 {
            libc::execvp(arguments[0], arguments.as_ptr());
            let errno = Errno::last_raw();
            libc::syscall(libc::SYS_write, report, &raw const errno, size_of_val(&errno));
        }
        libc::_exit(127)
    }
}
