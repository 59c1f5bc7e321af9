//! Registers in DWARF's numbering, and the stack snapshot.

use crate::perfdata::{Arch, Sample, sample};

/// What the walker needs to know of an instruction set.
#[derive(Debug)]
pub(super) struct Isa {
    pub arch: Arch,
    pub sp: u8,
    pub fp: u8,
    /// The column of the return address.
    pub ra: u8,
    /// The registers that a call preserves.
    pub callee_saved: u32,
    /// The kernel's number for each register, and for the program counter.
    sampled_as: &'static [u8],
    sampled_pc: u8,
    /// Where the kernel's signal frame keeps each register, in words from the first, and the program counter.
    saved_as: &'static [u8],
    saved_pc: u8,
    /// Where the first of those words is when a handler has returned, in bytes from the stack pointer.
    saved_at: u64,
}

pub(super) const X86_64: Isa = Isa {
    arch: Arch::X86_64,
    sp: 7,
    fp: 6,
    ra: 16,
    callee_saved: 1 << 3 | 1 << 6 | 0xf << 12,
    sampled_as: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8],
    sampled_pc: 8,
    saved_as: &[13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16],
    saved_pc: 16,
    saved_at: 40,
};

const IN_ORDER: [u8; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
    31,
];

pub(super) const ARM64: Isa = Isa {
    arch: Arch::Arm64,
    sp: 31,
    fp: 29,
    ra: 30,
    callee_saved: 0x7ff << 19,
    sampled_as: &IN_ORDER,
    sampled_pc: 32,
    saved_as: &IN_ORDER,
    saved_pc: 32,
    saved_at: 312,
};

impl Isa {
    pub fn of(arch: Arch) -> Option<&'static Self> {
        [&X86_64, &ARM64].into_iter().find(|isa| isa.arch == arch)
    }

    pub fn register_count(&self) -> u8 {
        self.sampled_as.len() as u8
    }
}

/// The value of `sample_regs_user` that unwinding needs. It is the one that perf uses.
pub fn register_mask(arch: Arch) -> u64 {
    match arch {
        Arch::X86_64 => 0xff_0fff,
        Arch::Arm64 => 0x1_ffff_ffff,
        Arch::X86 => 0xfff,
        Arch::Arm => 0xffff,
        Arch::Other => 0,
    }
}

/// Sample values for [`register_mask`] of a thread of which only this is known. The rest are zero, which leads nowhere.
pub fn registers_at(arch: Arch, pc: u64, sp: u64) -> Vec<u64> {
    let Some(isa) = Isa::of(arch) else { return Vec::new() };
    let known = [(isa.sampled_pc, pc), (isa.sampled_as[usize::from(isa.sp)], sp)];
    let sampled = (0..64).filter(|number| register_mask(arch) >> number & 1 != 0);
    sampled.map(|number| known.iter().find(|known| known.0 == number).map_or(0, |known| known.1)).collect()
}

/// The program counter in a sample's user registers, for any architecture that rperf can name.
pub(super) fn sampled_pc(arch: Arch, sampled: &sample::Registers<'_>) -> Option<u64> {
    let number = match arch {
        Arch::X86_64 | Arch::X86 => X86_64.sampled_pc,
        Arch::Arm64 => ARM64.sampled_pc,
        Arch::Arm => 15,
        Arch::Other => return None,
    };
    sampled.get(number.into())
}

/// The registers of one frame, as far as they are known.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Registers {
    values: [u64; 32],
    known: u32,
}

impl Registers {
    fn gather(numbers: &[u8], read: impl Fn(u8) -> Option<u64>) -> Self {
        let mut registers = Self::default();
        for (register, &number) in (0..).zip(numbers) {
            registers.set(register, read(number));
        }
        registers
    }

    pub fn sampled(isa: &Isa, sampled: &sample::Registers<'_>) -> Self {
        Self::gather(isa.sampled_as, |number| sampled.get(number.into()))
    }

    /// The program counter and registers that a signal interrupted, given the stack pointer after its handler.
    pub fn interrupted(isa: &Isa, stack: &Stack<'_>, sp: u64) -> Option<(u64, Self)> {
        let saved = |index: u8| stack.word(sp.wrapping_add(isa.saved_at + 8 * u64::from(index)));
        Some((saved(isa.saved_pc)?, Self::gather(isa.saved_as, saved)))
    }

    #[inline]
    pub fn get(&self, register: u8) -> Option<u64> {
        let value = *self.values.get(usize::from(register))?;
        (self.known >> register & 1 != 0).then_some(value)
    }

    #[inline]
    pub fn set(&mut self, register: u8, value: Option<u64>) {
        let register = register % 32;
        self.values[usize::from(register)] = value.unwrap_or(0);
        self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
    }

    /// Forgets the registers that are not in `mask`.
    #[inline]
    pub fn keep(&mut self, mask: u32) {
        self.known &= mask;
    }
}

/// The copy of a thread's stack that a sample holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stack<'a> {
    /// The sampled stack pointer.
    pub start: u64,
    pub bytes: &'a [u8],
}

impl<'a> Stack<'a> {
    #[inline]
    pub fn sampled(isa: &Isa, sample: &Sample<'a>) -> Self {
        match sample.user_registers.get(isa.sampled_as[usize::from(isa.sp)].into()) {
            Some(start) => Self { start, bytes: sample.user_stack },
            None => Self { start: 0, bytes: &[] },
        }
    }

    #[inline]
    pub fn from(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)
    }

    #[inline]
    pub fn word(&self, address: u64) -> Option<u64> {
        self.from(address)?.first_chunk().map(|word| u64::from_le_bytes(*word))
    }
}
