//! The end of a throw in libgcc, where a function's tables lead astray.
//!
//! It makes a call that overwrites its own saved registers with those of the catching frame. Its next call is to an
//! empty function, on which debuggers set a breakpoint, and by which the place is known in a stripped file too.

use std::ops::Range;

use hashbrown::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl};

use super::code::{arm64_instructions, is_arm64_call};
use super::registers::Isa;
use crate::perfdata::Arch;
use crate::symbols::Elf;

/// Room for a landing pad, a frame record and a probe.
const EMPTY_FUNCTION_STEPS: usize = 8;

/// An instruction, and where execution can go from it.
struct Step {
    place: Range<u64>,
    is_call: bool,
    target: Option<u64>,
    goes_on: bool,
}

fn steps<'a>(isa: &Isa, code: &'a [u8], address: u64) -> Box<dyn Iterator<Item = Step> + 'a> {
    if isa.arch == Arch::Arm64 {
        let addresses = (0..).map(move |index: u64| address.wrapping_add(4 * index));
        return Box::new(addresses.zip(arm64_instructions(code)).map(arm64_step));
    }
    Box::new(Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(|it| {
        use FlowControl::*;
        let (flow, target) = (it.flow_control(), Some(it.near_branch_target()).filter(|&target| target != 0));
        let goes_on = !matches!(flow, UnconditionalBranch | IndirectBranch | Return);
        Step { place: it.ip()..it.next_ip(), is_call: matches!(flow, Call | IndirectCall), target, goes_on }
    }))
}

fn arm64_step((address, word): (u64, u32)) -> Step {
    // The place and the width of the distance, in `b` and `bl`, in `b.cond` and `cbz`, and in `tbz`.
    let (is_always, field) = match word >> 24 {
        top if top & 0x7c == 0x14 => (true, Some((0, 26))),
        top if top == 0x54 || top & 0x7e == 0x34 => (false, Some((5, 19))),
        top if top & 0x7e == 0x36 => (false, Some((5, 14))),
        top => (top & 0xfe == 0xd6, None),
    };
    let distance = field.map(|(place, width)| (word << (32 - place - width)) as i32 >> (32 - width));
    let (is_call, target) = (is_arm64_call(word), distance.map(|it| address.wrapping_add_signed(4 * i64::from(it))));
    Step { place: address..address.wrapping_add(4), is_call, target, goes_on: is_call || !is_always }
}

fn is_empty_function(isa: &Isa, elf: &Elf, address: u64) -> bool {
    // A PLT stub leaves at once too, but by a jump.
    let code = elf.bytes_at(address).unwrap_or_default();
    let mut first = steps(isa, code, address).take(EMPTY_FUNCTION_STEPS);
    first.find(|step| step.is_call || step.target.is_some() || !step.goes_on).is_some_and(|step| {
        let bytes =
            code.get(step.place.start.wrapping_sub(address) as usize..step.place.end.wrapping_sub(address) as usize);
        matches!(bytes, Some([0xc3] | [0xf3, 0xc3] | [0xc0, 0x03, 0x5f, 0xd6]))
    })
}

/// Whether arm64 code is at or just after the `add sp, sp, xN` that ends a throw. Its tables no longer show the
/// exception's registers as saved there.
pub(super) fn is_at_last_step(isa: &Isa, elf: &Elf, address: u64) -> bool {
    let nearby = || arm64_instructions(elf.bytes_at(address.wrapping_sub(4)).unwrap_or_default()).take(2);
    isa.arch == Arch::Arm64 && nearby().any(|word| word & 0xffe0_ffff == 0x8b20_63ff)
}

/// Whether `address` can be reached from the overwriting call of the `function` that starts at `start`.
pub(super) fn is_landing(isa: &Isa, elf: &Elf, function: &[u8], start: u64, address: u64) -> bool {
    let steps: Vec<Step> = steps(isa, function, start).collect();
    let calls = || steps.iter().filter(|step| step.is_call);
    let is_hook = |call: &Step| call.target.is_some_and(|target| is_empty_function(isa, elf, target));
    let overwriting = calls().zip(calls().skip(1)).filter(|(_, next)| is_hook(next));
    let (mut waiting, mut reached): (Vec<u64>, _) =
        (overwriting.map(|(call, _)| call.place.end).collect(), HashSet::new());
    while let Some(next) = waiting.pop() {
        if let (true, Ok(index)) = (reached.insert(next), steps.binary_search_by_key(&next, |step| step.place.start)) {
            let Step { ref place, is_call, target, goes_on } = steps[index];
            waiting.extend(goes_on.then_some(place.end).into_iter().chain(target.filter(|_| !is_call)));
        }
    }
    reached.contains(&address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm64_branches_are_followed() {
        for (text, word, expected) in [
            ("b .-8", 0x17ff_fffe, (Some(0xff8), false)),
            ("bl .+8", 0x9400_0002, (Some(0x1008), true)),
            ("b.eq .+64", 0x5400_0200, (Some(0x1040), true)),
            ("cbnz x0, .-4", 0xb5ff_ffe0, (Some(0xffc), true)),
            ("tbz w1, #3, .+12", 0x3618_0061, (Some(0x100c), true)),
            ("blr x1", 0xd63f_0020, (None, true)),
            ("ret", 0xd65f_03c0, (None, false)),
            ("nop", 0xd503_201f, (None, true)),
        ] {
            let step = arm64_step((0x1000, word));
            assert_eq!((step.target, step.goes_on), expected, "{text}");
        }
    }
}
