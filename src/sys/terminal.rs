//! Borrowing the terminal, and giving it back however rperf ends: by return, panic or signal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};

use super::signals::is_ignored;

pub const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// The other screen, with no cursor and no wrapping, and with reports of the mouse's buttons and wheel.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h";
const LEAVE: &str = "\x1b[m\x1b[?1006l\x1b[?1000l\x1b[?7h\x1b[?25h\x1b[?1049l";
/// Rust's own status after a panic.
const PANICKED: i32 = 101;

/// What the terminal is borrowed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Every key, Ctrl-C too, and the whole screen.
    FullScreen,
    /// Keys as they are typed, with no echo. Output scrolls as usual.
    Keys,
}

struct Loan {
    keyboard: OwnedFd,
    mode: Mode,
    original: libc::termios,
    changed: libc::termios,
}

static LOAN: OnceLock<Loan> = OnceLock::new();
static IS_BORROWED: AtomicBool = AtomicBool::new(false);

/// Gives the terminal back when dropped. A process can borrow it once.
pub struct Terminal(&'static Loan);

impl Terminal {
    /// Keys come from standard input, or from the controlling terminal if that is something else.
    pub fn borrow(mode: Mode) -> io::Result<Self> {
        let keyboard = match io::stdin().is_terminal() {
            true => io::stdin().as_fd().try_clone_to_owned()?,
            false => File::options().read(true).write(true).open("/dev/tty")?.into(),
        };
        let original = tcgetattr(&keyboard)?;
        let mut changed = original.clone();
        if mode == Mode::FullScreen {
            cfmakeraw(&mut changed);
        }
        // nix's conversion would drop changes to its own fields.
        let mut changed = libc::termios::from(changed);
        changed.c_lflag &= !(libc::ICANON | libc::ECHO);
        changed.c_cc[libc::VMIN] = 1;
        let loan = LOAN.get_or_init(|| Loan { keyboard, mode, original: original.into(), changed });
        guard_against_signals(mode)?;
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            set_borrowed(false);
            report(panic);
            // Another thread would go on drawing.
            std::process::exit(PANICKED);
        }));
        set_borrowed(true);
        Ok(Self(loan))
    }

    /// Whether its window has been closed, which a signal does not always tell.
    pub fn is_gone(&self) -> bool {
        let mut keyboard = [PollFd::new(self.0.keyboard.as_fd(), PollFlags::empty())];
        poll(&mut keyboard, 0_u8) == Ok(1)
    }

    /// Does what Ctrl-Z does.
    pub fn suspend(&self) {
        let _ = nix::sys::signal::killpg(nix::unistd::getpgrp(), Signal::SIGTSTP);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        set_borrowed(false);
    }
}

/// If keys are unread, wakes a reader that waits only for new ones. Setting a terminal's modes does that.
pub fn announce_unread_keys() {
    let Some(loan) = LOAN.get() else { return };
    let has_keys = poll(&mut [PollFd::new(loan.keyboard.as_fd(), PollFlags::POLLIN)], 0_u8) == Ok(1);
    if has_keys && IS_BORROWED.load(SeqCst) {
        let _ = tcsetattr(&loan.keyboard, SetArg::TCSANOW, &loan.changed.into());
    }
}

/// Gives the earlier state. It is async-signal-safe.
fn set_borrowed(is_borrowed: bool) -> bool {
    let was_borrowed = IS_BORROWED.swap(is_borrowed, SeqCst);
    let Some(loan) = LOAN.get().filter(|_| was_borrowed != is_borrowed) else { return was_borrowed };
    let (settings, escapes) = if is_borrowed { (&loan.changed, ENTER) } else { (&loan.original, LEAVE) };
    // SAFETY: the descriptor is never closed, and both pointers are to statics of the sizes that are read.
    unsafe {
        libc::tcsetattr(loan.keyboard.as_raw_fd(), libc::TCSANOW, settings);
        if loan.mode == Mode::FullScreen {
            libc::write(libc::STDOUT_FILENO, escapes.as_ptr().cast(), escapes.len());
        }
    }
    was_borrowed
}

/// A command that only reads keys ends in its own way at the signals that ask it to.
fn guard_against_signals(mode: Mode) -> io::Result<()> {
    use Signal::*;
    let asking = if mode == Mode::FullScreen { &[SIGINT, SIGTERM, SIGHUP][..] } else { &[] };
    let others = [SIGTSTP, SIGQUIT, SIGABRT, SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGSYS];
    let timers_and_limits = [SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGXFSZ];
    let flags = SaFlags::SA_RESTART | SaFlags::SA_ONSTACK;
    let action = SigAction::new(SigHandler::Handler(on_signal), flags, SigSet::empty());
    for &signal in asking.iter().chain(&others).chain(&timers_and_limits).filter(|&&signal| !is_ignored(signal)) {
        // SAFETY: the handler calls only async-signal-safe functions.
        unsafe { sigaction(signal, &action) }?;
    }
    Ok(())
}

extern "C" fn on_signal(signal: i32) {
    let was_borrowed = set_borrowed(false);
    // It returns only for SIGTSTP, when the process is continued.
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    set_borrowed(was_borrowed);
    // Whoever draws then starts from a blank screen.
    let _ = raise(Signal::SIGWINCH);
}
