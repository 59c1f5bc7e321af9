//! One step of a walk: applying a rule to the registers, the snapshot and the kernel's chain.

use super::registers::{Isa, Registers, Stack};
use super::rule::{Cfa, Recipe, Rule};
use super::{Stop, code, kernel_chain};
use crate::perfdata::bytes::Word;
use crate::perfdata::{Arch, Sample};
use crate::symbols::Mapping;

/// Eight times the usual limit.
const LARGEST_STACK: u64 = 64 << 20;

/// The frame that a step leads to, before it is accepted.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub address: u64,
    pub is_exact: bool,
    /// Whether the step could have gone wrong, so that the address must be seen to follow a call.
    pub is_doubtful: bool,
}

/// Whether a call instruction in a binary ends at `address`.
pub(super) fn follows_call(isa: &Isa, mapping: &Mapping, address: u64) -> bool {
    mapping.dso.binary().is_some_and(|binary| {
        let inside = binary.address_of(mapping.offset(address.wrapping_sub(1), 0));
        inside.is_some_and(|inside| code::follows_call(isa, binary.elf(), inside.wrapping_add(1)))
    })
}

/// Whether a signal handler returns to `address`.
fn is_trampoline(isa: &Isa, mapping: &Mapping, address: u64) -> bool {
    mapping.dso.binary().is_some_and(|binary| {
        let linked = binary.address_of(mapping.offset(address, 0));
        linked.is_some_and(|linked| code::is_signal_return(isa, binary.elf(), linked, false))
    })
}

/// A walk's position.
pub(super) struct Cursor<'a, L> {
    pub isa: &'static Isa,
    lookup: L,
    pub registers: Registers,
    scratch: Registers,
    pub stack: Stack<'a>,
    chain: &'a [Word],
    sampled_fp: Option<u64>,
    /// Beyond the snapshot: the return addresses that the kernel found from the current frame record on.
    joined: Option<&'a [Word]>,
    /// Whether the last step went through a frame record.
    came_by_record: bool,
}

impl<'a, 'm, L: Fn(u64) -> Option<&'m Mapping>> Cursor<'a, L> {
    pub fn new(isa: &'static Isa, sample: &Sample<'a>, lookup: L) -> Self {
        let registers = Registers::sampled(isa, &sample.user_registers);
        let stack = Stack::sampled(isa, sample);
        let (sampled_fp, scratch, chain) = (registers.get(isa.fp), Registers::default(), sample.callchain);
        Self { isa, lookup, registers, scratch, stack, chain, sampled_fp, joined: None, came_by_record: false }
    }

    #[inline]
    pub fn code_at(&self, address: u64) -> Option<&'m Mapping> {
        (self.lookup)(address).filter(|mapping| mapping.is_executable())
    }

    /// Whether the rule needs a frame pointer that was not sampled, as in a thread that was found waiting.
    #[inline]
    pub fn lacks_frame_pointer(&self, rule: &Rule) -> bool {
        self.sampled_fp == Some(0)
            && self.isa.arch == Arch::X86_64
            && self.registers.get(self.isa.fp) == Some(0)
            && matches!(rule, Rule::Recipe(Recipe { cfa: Cfa::Register(base, _), .. }) if *base == self.isa.fp)
    }

    pub fn is_at_last_record(&self) -> bool {
        self.came_by_record && self.registers.get(self.isa.fp) == Some(0)
    }

    #[inline]
    pub fn step(&mut self, rule: &Rule, is_exact: bool) -> Result<Candidate, Stop> {
        let isa = self.isa;
        let lowest = self.registers.get(isa.sp).unwrap_or(self.stack.start);
        self.came_by_record = false;
        match rule {
            Rule::Recipe(recipe) => self.follow_recipe(recipe, is_exact),
            Rule::Stop(stop) => Err(*stop),
            Rule::FramePointer => self.follow_frame_pointer(lowest),
            Rule::StackSwitch => self.follow_frame_pointer(1),
            Rule::DoubtfulFramePointer => {
                self.check_frame_pointer(is_exact).and_then(|()| self.follow_frame_pointer(lowest))
            }
            Rule::LinkRegister => {
                let address = self.registers.get(isa.ra).ok_or(Stop::NoRules)?;
                self.registers.keep(1 << isa.fp);
                Ok(self.returning_to(address, true))
            }
            Rule::SignalReturn => {
                let saved = self.registers.get(isa.sp).and_then(|sp| Registers::interrupted(isa, &self.stack, sp));
                let address;
                (address, self.registers) = saved.ok_or(Stop::SnapshotEnded)?;
                Ok(Candidate { address, is_exact: true, is_doubtful: false })
            }
        }
    }

    #[inline]
    fn follow_recipe(&mut self, recipe: &Recipe, is_exact: bool) -> Result<Candidate, Stop> {
        let isa = self.isa;
        if self.joined.is_some() {
            return recipe.frame_record.ok_or(Stop::SnapshotEnded).and_then(|_| self.follow_chain(recipe.is_inferred));
        }
        let cfa = recipe.cfa(isa, &self.registers, &self.stack).ok_or(Stop::SnapshotEnded)?;
        let sp = self.registers.get(isa.sp);
        let record = recipe.frame_record.map(|offset| cfa.wrapping_add_signed(offset));
        let record = record.filter(|&record| self.registers.get(isa.fp) == Some(record));
        recipe.restore(isa, cfa, &mut self.registers, &self.stack, &mut self.scratch);
        // Only a function that was interrupted can be without a frame, so every walk makes progress. The caller's
        // stack pointer is the CFA unless a rule says otherwise, as one does in `longjmp`.
        let callers_sp = self.registers.get(isa.sp).unwrap_or(cfa);
        let has_progressed = sp.is_none_or(|sp| callers_sp > sp || (callers_sp == sp && is_exact));
        if !has_progressed && !recipe.is_signal_frame {
            return Err(Stop::BadRules);
        }
        let Some(address) = self.registers.get(isa.ra) else {
            return self.join(record.ok_or(Stop::SnapshotEnded)?, recipe.is_inferred);
        };
        self.came_by_record = record.is_some();
        if isa.arch == Arch::Arm64 {
            self.registers.set(isa.ra, None);
        }
        Ok(Candidate { is_exact: recipe.is_signal_frame, ..self.returning_to(address, recipe.is_inferred) })
    }

    /// A frame record cannot be below `lowest`.
    fn follow_frame_pointer(&mut self, lowest: u64) -> Result<Candidate, Stop> {
        let isa = self.isa;
        if self.joined.is_some() {
            return self.follow_chain(true);
        }
        let record = self.registers.get(isa.fp).filter(|&fp| fp >= lowest && fp % 8 == 0).ok_or(Stop::NoRules)?;
        let Some((fp, address)) = self.stack.word(record).zip(self.stack.word(record.wrapping_add(8))) else {
            // A register that holds data is no sign of a deep stack.
            let is_in_stack = record.wrapping_sub(self.stack.start) < LARGEST_STACK;
            return self.join(record, true).map_err(|stop| if is_in_stack { stop } else { Stop::NoRules });
        };
        self.registers.keep(0);
        self.registers.set(isa.fp, Some(fp).filter(|&fp| fp > record || fp == 0 || isa.arch == Arch::X86_64));
        self.registers.set(isa.sp, record.checked_add(16).filter(|_| isa.arch == Arch::X86_64));
        self.came_by_record = true;
        Ok(self.returning_to(address, true))
    }

    /// Code without a frame pointer leaves an ancestor's in the register, and following that would skip callers. Their
    /// return addresses would then lie before the record, or in the link register.
    fn check_frame_pointer(&self, is_exact: bool) -> Result<(), Stop> {
        let isa = self.isa;
        if self.joined.is_some() {
            return Err(Stop::SnapshotEnded);
        }
        let (sp, record) = self.registers.get(isa.sp).zip(self.registers.get(isa.fp)).ok_or(Stop::NoRules)?;
        let frame = record.checked_sub(sp).and_then(|size| self.stack.from(sp)?.get(..usize::try_from(size).ok()?));
        let is_return_address = |word: u64| {
            let address = self.without_signature(word);
            self.code_at(address)
                .is_some_and(|mapping| follows_call(isa, mapping, address) || is_trampoline(isa, mapping, address))
        };
        let mut words = frame.ok_or(Stop::NoRules)?.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let is_link_elsewhere = isa.arch == Arch::Arm64
            && is_exact
            && self.registers.get(isa.ra) != self.stack.word(record.wrapping_add(8));
        if is_link_elsewhere || words.any(is_return_address) { Err(Stop::NoRules) } else { Ok(()) }
    }

    /// Continues in the kernel's chain from a frame record that the snapshot does not hold.
    fn join(&mut self, record: u64, is_doubtful: bool) -> Result<Candidate, Stop> {
        self.joined = self.sampled_fp.and_then(|fp| kernel_chain::from_record(self.chain, &self.stack, fp, record));
        self.registers.keep(0);
        self.follow_chain(is_doubtful)
    }

    fn follow_chain(&mut self, is_doubtful: bool) -> Result<Candidate, Stop> {
        let (address, rest) = self.joined.and_then(<[Word]>::split_first).ok_or(Stop::SnapshotEnded)?;
        self.joined = Some(rest);
        Ok(self.returning_to(address.get(), is_doubtful))
    }

    #[inline]
    fn returning_to(&self, address: u64, is_doubtful: bool) -> Candidate {
        Candidate { address: self.without_signature(address), is_exact: false, is_doubtful }
    }

    /// arm64 signs return addresses in the bits above the address space, which has 48 bits or, on Android, 39.
    #[inline]
    fn without_signature(&self, address: u64) -> u64 {
        if self.isa.arch != Arch::Arm64 || address >> 48 == 0 {
            return address;
        }
        let bits = if self.stack.start >> 39 == 0 && self.code_at(address << 16 >> 16).is_none() { 39 } else { 48 };
        address & ((1 << bits) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unwind::registers::ARM64;

    #[test]
    fn arm64_signatures_are_removed() {
        for (stack, signed, address) in [
            (0xffff_f000_0000, 0x0035_aaaa_1234_5678, 0xaaaa_1234_5678),
            (0x7f_f000_0000, 0x0035_9a55_1234_5678, 0x55_1234_5678),
        ] {
            let mut cursor = Cursor::new(&ARM64, &Sample::default(), |_| None);
            cursor.stack.start = stack;
            assert_eq!(cursor.returning_to(signed, false).address, address);
        }
    }
}
