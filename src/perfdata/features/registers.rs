//! The names of the registers that samples can hold.

use crate::perfdata::Arch;

const X86: &str = "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15 - - - - - - - - \
    XMM0 XMM0 XMM1 XMM1 XMM2 XMM2 XMM3 XMM3 XMM4 XMM4 XMM5 XMM5 XMM6 XMM6 XMM7 XMM7 \
    XMM8 XMM8 XMM9 XMM9 XMM10 XMM10 XMM11 XMM11 XMM12 XMM12 XMM13 XMM13 XMM14 XMM14 XMM15 XMM15";
const ARM64: &str = "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 \
    x25 x26 x27 x28 x29 lr sp pc - - - - - - - - - - - - - vg";
const ARM: &str = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 fp ip sp lr pc";

/// The name for each bit of a register mask, as in the kernel's `perf_regs.h`. An XMM register takes two bits.
pub fn register_names(arch: Arch) -> [Option<&'static str>; 64] {
    let mut names = match arch {
        Arch::X86_64 | Arch::X86 => X86,
        Arch::Arm64 => ARM64,
        Arch::Arm => ARM,
        Arch::Other => "",
    }
    .split_whitespace();
    std::array::from_fn(|_| names.next().filter(|name| *name != "-"))
}
