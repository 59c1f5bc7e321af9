//! The start of the process, in place of Rust's own.
//!
//! That one parses `/proc/self/maps` and sets up a signal stack, only to name a stack overflow in a message, which
//! takes a twentieth of a short command's time. The rest of what it does is done here.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use super::signals;

/// Rust's status after a panic.
const PANICKED: u8 = 101;

/// Makes a function the `main` of a `#![no_main]` binary. It gets the words after the program's name, and gives the
/// exit status.
#[macro_export]
macro_rules! entry_point {
    ($main:path) => {
        // SAFETY: under `no_main`, nothing else has this name.
        #[unsafe(no_mangle)]
        extern "C" fn main(count: std::ffi::c_int, words: *const *const std::ffi::c_char) -> std::ffi::c_int {
            // SAFETY: the C library passes the process's arguments.
            unsafe { $crate::sys::entry::enter($main, count, words) }
        }
    };
}

/// # Safety
///
/// `words` must point to `count` strings that end in NUL.
pub unsafe fn enter(main: fn(Vec<OsString>) -> u8, count: c_int, words: *const *const c_char) -> c_int {
    fill_standard_descriptors();
    signals::ignore_broken_pipes();
    // SAFETY: the caller promises these strings.
    let word = |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes()).to_owned();
    let words = (1..count as usize).map(word).collect();
    let status = std::panic::catch_unwind(|| main(words)).unwrap_or(PANICKED);
    let _ = std::io::stdout().flush();
    status.into()
}

/// Messages would otherwise be written into whichever file took the number of a closed one. Children still find
/// it closed.
fn fill_standard_descriptors() {
    let mode = libc::O_RDWR | libc::O_CLOEXEC;
    for number in 0..3 {
        // SAFETY: the calls take plain numbers and a constant path. `open` gives the lowest number that is free.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == -1 && libc::open(c"/dev/null".as_ptr(), mode) == -1 {
                libc::_exit(PANICKED.into());
            }
        }
    }
}
