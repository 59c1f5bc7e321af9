//! Signals as something to poll for.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::sys::signal::SigSet;
pub use nix::sys::signal::Signal;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

/// One bit per signal that rperf has caught, and per caught signal that was ignored or blocked before.
static CAUGHT: AtomicU64 = AtomicU64::new(0);
static WAS_IGNORED: AtomicU64 = AtomicU64::new(0);
static WAS_BLOCKED: AtomicU64 = AtomicU64::new(0);

/// Makes a closed pipe an error of the write, so that rperf can still clean up.
pub(super) fn ignore_broken_pipes() {
    // SAFETY: this disposition runs no code.
    let was_ignored = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) } == libc::SIG_IGN;
    WAS_IGNORED.fetch_or(u64::from(was_ignored) << libc::SIGPIPE, Ordering::Relaxed);
}

/// Catches signals, on whichever thread they arrive. Its descriptor is readable while one is pending.
#[derive(Debug)]
pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let blocked = SigSet::thread_get_mask()?;
        for &signal in signals {
            let bit = 1 << signal as i32;
            if is_ignored(signal) {
                WAS_IGNORED.fetch_or(bit, Ordering::Relaxed);
            }
            if blocked.contains(signal) {
                WAS_BLOCKED.fetch_or(bit, Ordering::Relaxed);
            }
            CAUGHT.fetch_or(bit, Ordering::Relaxed);
        }
        let (read, write) = UnixStream::pair()?;
        let delivery = SignalDelivery::with_pipe(read, write, SignalOnly, signals.iter().map(|&signal| signal as i32))?;
        signals.iter().copied().collect::<SigSet>().thread_unblock()?;
        Ok(Self(delivery))
    }

    /// The signals that arrived since the last call. It does not block.
    pub fn pending(&mut self) -> Vec<Signal> {
        self.0.pending().filter_map(|number| Signal::try_from(number).ok()).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Gives a new child the dispositions and mask that rperf started with, from its `mask` now. It is async-signal-safe.
pub(super) fn restore(mut mask: SigSet) {
    let changed = CAUGHT.load(Ordering::Relaxed) | 1 << libc::SIGPIPE;
    for signal in (1..64).filter(|signal| changed & 1 << signal != 0) {
        let ignored = WAS_IGNORED.load(Ordering::Relaxed) & 1 << signal != 0;
        // SAFETY: neither disposition runs any code.
        unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
    }
    mask.extend(Signal::iterator().filter(|signal| WAS_BLOCKED.load(Ordering::Relaxed) & 1 << *signal as i32 != 0));
    let _ = mask.thread_set_mask();
}

/// Ends rperf as the signal would have, so that a shell loop around it stops too.
pub fn die_of(signal: Signal) {
    // A core dump of rperf would replace the workload's.
    let _ = nix::sys::prctl::set_dumpable(false);
    let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
}
