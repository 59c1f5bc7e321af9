//! Where each thread's stack was last seen to begin.
//!
//! A snapshot runs on past the outermost frame, into the environment or thread-local storage, and that is usually most
//! of it. Walks leave notes here, by which that part need not be copied.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::registers::{Isa, Stack};
use crate::perfdata::{Arch, Sample};

/// Threads that share a note only gain less.
const NOTES: usize = 509;

/// The address of the return address into the outermost frame, and its value. It is believed only in a snapshot that
/// has that value there.
#[derive(Default)]
struct Note {
    slot: AtomicU64,
    value: AtomicU64,
}

impl Note {
    /// How much of the snapshot lies within the stack.
    fn length_in(&self, stack: &Stack<'_>) -> Option<usize> {
        let slot = self.slot.load(Relaxed);
        (stack.word(slot)? == self.value.load(Relaxed)).then(|| (slot - stack.start) as usize + 8)
    }
}

pub struct Bases {
    notes: Box<[Note]>,
    /// One stack can lie within another, as a coroutine's may. After that has cut a walk short, nothing is left out.
    has_misled: AtomicBool,
}

impl Default for Bases {
    fn default() -> Self {
        Self { notes: (0..NOTES).map(|_| Note::default()).collect(), has_misled: false.into() }
    }
}

impl Bases {
    fn note(&self, tid: i32) -> &Note {
        &self.notes[tid as usize % NOTES]
    }

    /// The part of a sample's snapshot that a walk needs.
    pub fn needed<'a>(&self, sample: &Sample<'a>) -> &'a [u8] {
        let stack = Isa::of(Arch::host()).map(|isa| Stack::sampled(isa, sample));
        let length =
            stack.filter(|_| !self.has_misled.load(Relaxed)).and_then(|it| self.note(sample.who.tid).length_in(&it));
        &sample.user_stack[..length.unwrap_or(sample.user_stack.len())]
    }

    /// A walk has reached the outermost frame, which is at `address` and has this stack pointer.
    pub(super) fn reached(&self, tid: i32, stack: &Stack<'_>, address: u64, sp: u64) {
        let (note, slot) = (self.note(tid), sp.wrapping_sub(8));
        let is_further = note.length_in(stack).is_none() || slot > note.slot.load(Relaxed);
        if is_further && stack.word(slot) == Some(address) {
            note.slot.store(slot, Relaxed);
            note.value.store(address, Relaxed);
        }
    }

    /// A walk has run out of snapshot.
    pub(super) fn fell_short(&self, tid: i32, stack: &Stack<'_>) {
        if self.note(tid).length_in(stack) == Some(stack.bytes.len()) {
            self.has_misled.store(true, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;
    use crate::perfdata::bytes::Word;
    use crate::perfdata::sample::Registers;
    use crate::unwind::{ABI_64, register_mask, registers_at};

    #[test]
    fn a_snapshot_is_cut_only_where_a_walk_has_ended() {
        let values: Vec<Word> = registers_at(Arch::host(), 1, 0x1000).into_iter().map(Word::new).collect();
        let user_registers = Registers { abi: ABI_64, mask: register_mask(Arch::host()), values: &values };
        let (bases, words) = (Bases::default(), [5_u64, 6, 7, 8]);
        let kept = |words: &[u64]| {
            bases.needed(&Sample { user_registers, user_stack: words.as_bytes(), ..Sample::default() }).len() / 8
        };
        let stack = |count: usize| Stack { start: 0x1000, bytes: words[..count].as_bytes() };
        assert_eq!(kept(&words), 4);
        for (address, sp, expected) in [(9, 0x1010, 4), (6, 0x1010, 2), (7, 0x1018, 3), (6, 0x1010, 3)] {
            bases.reached(-1, &stack(4), address, sp);
            assert_eq!(kept(&words), expected);
        }
        assert_eq!(kept(&[5, 6, 0, 8]), 4);
        for (count, expected) in [(4, 3), (3, 4)] {
            bases.fell_short(-1, &stack(count));
            assert_eq!(kept(&words), expected);
        }
    }
}
