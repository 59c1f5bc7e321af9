//! The frame-pointer chain that the kernel walked, which reaches beyond the stack snapshot.
//!
//! The kernel follows whatever the frame pointer register holds, so its chain is right only while each function
//! keeps a frame record. The walker decides that; this finds which entry came from which record.

use super::registers::Stack;
use crate::perfdata::bytes::Word;
use crate::perfdata::sample::context;

/// Splits a call chain into what precedes the user marker and the user addresses.
pub fn split_chain(chain: &[Word]) -> (&[Word], &[Word]) {
    match chain.iter().position(|entry| entry.get() == context::USER) {
        Some(marker) => (&chain[..marker], &chain[marker + 1..]),
        None => (chain, &[]),
    }
}

/// The bits of a return address that pointer authentication leaves alone in every address space layout.
const UNSIGNED_BITS: u64 = (1 << 39) - 1;

/// The return addresses that the kernel read from the frame record at `record` and from those after it.
/// `sampled_fp` is where it started. `None` unless the snapshot shows that it came to that record.
pub(super) fn from_record<'a>(
    chain: &'a [Word],
    stack: &Stack<'_>,
    sampled_fp: u64,
    record: u64,
) -> Option<&'a [Word]> {
    let (mut fp, mut rest) = (sampled_fp, split_chain(chain).1.get(1..)?);
    while fp != record {
        let (entry, later) = rest.split_first()?;
        if stack.word(fp.wrapping_add(8)).is_some_and(|saved| (saved ^ entry.get()) & UNSIGNED_BITS != 0) {
            return None;
        }
        (fp, rest) = (stack.word(fp)?, later);
    }
    Some(rest)
}
