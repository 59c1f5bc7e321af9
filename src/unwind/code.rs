//! What can be told from a few instructions: calls, signal trampolines, PLT stubs and arm64 prologues.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::registers::{ARM64, Isa, X86_64};
use super::rule::{Cfa, Recipe, Restore, Rule};
use crate::perfdata::Arch;
use crate::symbols::Elf;

/// How far into an arm64 function its prologue is looked for, in instructions.
const MAX_PROLOGUE: usize = 4096;

/// The `length` bytes that end at `address`.
fn before(elf: &Elf, address: u64, length: usize) -> Option<&[u8]> {
    elf.bytes_at(address.checked_sub(length as u64)?)?.get(..length)
}

pub(super) fn arm64_instructions(code: &[u8]) -> impl Iterator<Item = u32> + Clone {
    code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// `bl`, or `blr` with or without authentication.
pub(super) fn is_arm64_call(instruction: u32) -> bool {
    instruction >> 26 == 0b10_0101 || instruction & 0xfeff_f000 == 0xd63f_0000
}

/// `add x29, sp, #n`, of which `mov x29, sp` is a form.
fn sets_arm64_frame_pointer(instruction: u32) -> bool {
    instruction & 0xffc0_03ff == 0x9100_03fd
}

/// Whether a call instruction ends at `address`.
pub(super) fn follows_call(isa: &Isa, elf: &Elf, address: u64) -> bool {
    if isa.arch == Arch::Arm64 {
        return before(elf, address, 4).is_some_and(|code| arm64_instructions(code).any(is_arm64_call));
    }
    [5, 2, 3, 6, 4, 7].into_iter().filter_map(|length| before(elf, address, length)).any(|code| {
        let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
        instruction.mnemonic() == Mnemonic::Call && instruction.len() == code.len()
    })
}

/// Whether `address` is in the two instructions that make the `rt_sigreturn` system call. musl, Go and the arm64 vDSO
/// have no usable tables for them.
pub(super) fn is_signal_return(isa: &Isa, elf: &Elf, address: u64, is_exact: bool) -> bool {
    let (code, second): (&[u8], u64) = match isa.arch {
        Arch::Arm64 => (b"\x68\x11\x80\xd2\x01\x00\x00\xd4", 4),
        _ => (b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 7),
    };
    let positions = &[0, second, code.len() as u64][..if is_exact { 3 } else { 1 }];
    positions.iter().any(|&into| elf.bytes_at(address.wrapping_sub(into)).is_some_and(|found| found.starts_with(code)))
}

/// Code that has no frame, and has pushed `words` since it was called.
fn frameless(isa: &Isa, words: i64) -> Rule {
    Rule::Recipe(match isa.arch {
        Arch::Arm64 => Recipe::inferred(Cfa::Register(ARM64.sp, 0), []),
        _ => Recipe::inferred(Cfa::Register(X86_64.sp, 8 + 8 * words), [(X86_64.ra, Restore::SavedAt(-8))]),
    })
}

/// The rule inside a PLT stub. lld, static programs and arm64 have no tables for them.
pub(super) fn plt_rule(isa: &Isa, elf: &Elf, address: u64) -> Option<Rule> {
    let mut sections = [".plt", ".plt.sec", ".plt.got", ".iplt"].into_iter().filter_map(|name| elf.section(name));
    let (into, plt) = sections.find_map(|section| {
        let into = usize::try_from(address.checked_sub(section.address)?).ok()?;
        (into < section.data.len()).then_some((into, section.data))
    })?;
    if isa.arch == Arch::Arm64 {
        // The lazy-binding header starts with `stp x16, x30, [sp, #-16]!`.
        let has_pushed = into < 32 && arm64_instructions(&plt[..into]).any(|instruction| instruction == 0xa9bf_7bf0);
        return Some(if has_pushed { Rule::LinkRegister } else { frameless(isa, 0) });
    }
    // A lazy stub pushes its number and jumps to the header, which pushes one word more.
    let words = match &plt[into..] {
        _ if into < 16 && plt.starts_with(b"\xff\x35") => 1 + i64::from(into != 0),
        [0xe9, ..] | [0xf2, 0xe9, ..] => 1,
        _ => 0,
    };
    Some(frameless(isa, words))
}

/// The rule where glibc's `clone` is in its system call. Its tables end before that, as they would be wrong in the child.
pub(super) fn clone_rule(isa: &Isa, elf: &Elf, address: u64) -> Option<Rule> {
    let is_after_clone = isa.arch == Arch::X86_64
        && before(elf, address, 7)
            .is_some_and(|code| matches!(code, b"\xb8\x38\0\0\0\x0f\x05" | b"\xb8\xb3\x01\0\0\x0f\x05"));
    is_after_clone.then(|| frameless(isa, 0))
}

/// Whether arm64 code that runs from its function's start to the end of `so_far` has set up a frame pointer.
pub(super) fn has_arm64_frame(so_far: &[u8]) -> bool {
    arm64_instructions(so_far).take(MAX_PROLOGUE).any(sets_arm64_frame_pointer)
}

/// The rule `into` bytes into an arm64 function that has no tables.
pub(super) fn arm64_rule(function: &[u8], into: usize, is_exact: bool) -> Option<Rule> {
    const RETURN: u32 = 0xd65f_03c0;
    let (so_far, rest) = function.split_at_checked(into)?;
    if !is_exact {
        return has_arm64_frame(so_far).then_some(Rule::FramePointer);
    }
    if into == 0 || arm64_instructions(rest).next() == Some(RETURN) {
        return Some(frameless(&ARM64, 0));
    }
    let mut all = arm64_instructions(function);
    let is_leaf = function.len() / 4 <= MAX_PROLOGUE
        && !all.any(|instruction| is_arm64_call(instruction) || sets_arm64_frame_pointer(instruction));
    is_leaf.then_some(Rule::LinkRegister)
}
