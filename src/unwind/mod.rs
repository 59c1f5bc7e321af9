//! Unwind tables and the stack walker.
//!
//! Each address that a walk meets gets a [`rule::Rule`] for finding its caller, from the binary's call frame
//! information or, without any, from its instructions. A walk that cannot be sure of the next frame stops and says why.

mod bases;
mod cfi;
mod code;
mod cursor;
mod flow;
mod go;
mod kernel_chain;
mod landing;
mod python;
mod registers;
mod rule;
mod tables;
mod walker;

pub use kernel_chain::split_chain;
pub use registers::{register_mask, registers_at};
pub use tables::Tables;
pub use walker::{ABI_64, MAX_FRAMES, Walker};

/// One user frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub address: u64,
    /// Whether the instruction at `address` is the one in progress. Otherwise `address` follows a call.
    pub is_exact: bool,
    /// Whether that call is the last instruction of its function, so that `address` belongs to another.
    pub is_past_function: bool,
}

impl Frame {
    /// An address inside the instruction in progress, for names and lines.
    #[inline]
    pub fn lookup_address(&self) -> u64 {
        self.address.wrapping_sub(u64::from(!self.is_exact))
    }

    /// The entry for a recorded call chain, whose readers name the function at exactly that address.
    #[inline]
    pub fn chain_address(&self) -> u64 {
        self.address.wrapping_sub(u64::from(self.is_past_function))
    }
}

/// Why a walk ended. All but the first two are about the last frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stop {
    /// It reached the thread's entry.
    Complete,
    /// The sample has no user registers, as in kernel threads.
    NoUserStack,
    /// The caller lies beyond the stack snapshot, or beyond [`MAX_FRAMES`].
    SnapshotEnded,
    /// The code has neither unwind tables nor a frame pointer.
    NoRules,
    /// The unwind tables are damaged, or lead to something that is no return address.
    BadRules,
    /// An exception is about to land, for which the frame has been overwritten.
    ExceptionLanding,
    /// The thread was found waiting, with too few registers known.
    FoundWaiting,
    /// The binary is gone, unreadable or not the one that was recorded.
    MissingBinary,
    /// No code is known to be mapped at the sampled address.
    UnknownCode,
    /// The code is neither x86-64 nor arm64.
    OtherArchitecture,
}
