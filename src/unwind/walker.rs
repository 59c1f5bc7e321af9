//! Walking one sample's user stack.

use std::cell::OnceCell;
use std::sync::Arc;

use hashbrown::HashMap;

use super::cfi::Context;
use super::registers::{self, Isa, Registers, Stack};
use super::rule::{Recipe, Rule};
use super::tables::{Place, Tables};
use super::{Frame, Stop, code, kernel_chain};
use crate::perfdata::bytes::Word;
use crate::perfdata::{Arch, Sample};
use crate::symbols::{DsoKind, Mapping};

/// As many frames as the largest snapshot can hold.
pub const MAX_FRAMES: usize = 4096;
/// Keeps a walker's memory flat in a long live run.
const MAX_REMEMBERED: usize = 100_000;
/// `PERF_SAMPLE_REGS_ABI_64`.
pub const ABI_64: u64 = 2;

/// One thread's unwinder. It remembers the rule of each address that it meets.
pub struct Walker {
    tables: Arc<Tables>,
    /// By DSO, offset and whether the address is exact.
    places: HashMap<(u32, u64, bool), Remembered>,
    context: Context,
}

struct Remembered {
    place: Place,
    follows_call: OnceCell<bool>,
}

/// The frame that a step leads to, before it is accepted.
#[derive(Clone, Copy)]
struct Candidate {
    address: u64,
    is_exact: bool,
    /// Whether the step could have gone wrong, so that the address must be seen to follow a call.
    is_doubtful: bool,
}

impl Walker {
    pub fn new(tables: Arc<Tables>) -> Self {
        Self { tables, places: HashMap::new(), context: Context::new_in() }
    }

    /// Appends the sample's user frames to `out`, innermost first. `lookup` searches the process's address space.
    pub fn walk<'m>(
        &mut self,
        arch: Arch,
        sample: &Sample<'_>,
        lookup: impl Fn(u64) -> Option<&'m Mapping>,
        out: &mut Vec<Frame>,
    ) -> Stop {
        let Some(pc) = registers::sampled_pc(arch, &sample.user_registers) else {
            return if sample.user_registers.abi == 0 { Stop::NoUserStack } else { Stop::OtherArchitecture };
        };
        let first = out.len();
        let stop = match Isa::of(arch).filter(|_| sample.user_registers.abi == ABI_64) {
            Some(isa) => self.walk_from(pc, Cursor::new(isa, sample, lookup), out),
            None => Stop::OtherArchitecture,
        };
        if out.len() == first {
            out.push(Frame { address: pc, is_exact: true, is_past_function: false });
        }
        stop
    }

    fn walk_from<'m, L>(&mut self, pc: u64, mut cursor: Cursor<'_, L>, out: &mut Vec<Frame>) -> Stop
    where
        L: Fn(u64) -> Option<&'m Mapping>,
    {
        static GENERATED: Place = Place::undescribed(Rule::FramePointer);
        if self.places.len() >= MAX_REMEMBERED {
            self.places.clear();
        }
        let isa = cursor.isa;
        let mut next = Candidate { address: pc, is_exact: true, is_doubtful: false };
        // What it means if `next` turns out to be no frame.
        let mut refusal = Stop::UnknownCode;
        let mut recent: Option<&Mapping> = None;
        for _ in 0..MAX_FRAMES {
            let Candidate { address, is_exact, is_doubtful } = next;
            let inside = address.wrapping_sub(u64::from(!is_exact));
            recent = recent.filter(|mapping| mapping.contains(inside)).or_else(|| cursor.code_at(inside));
            let Some(mapping) = recent else { return refusal };
            let place = if mapping.dso.kind() == DsoKind::Jit {
                &GENERATED
            } else {
                let offset = mapping.offset(address, 0);
                let known = self.places.entry((mapping.dso.id(), offset, is_exact)).or_insert_with(|| Remembered {
                    place: self.tables.place(isa, &mapping.dso, offset, is_exact, &mut self.context),
                    follows_call: OnceCell::new(),
                });
                let needs_proof = match known.place.rule {
                    // The kernel and Go's runtime put these on a stack without a call.
                    Rule::SignalReturn | Rule::Stop(Stop::Complete) if known.place.is_described => false,
                    Rule::FramePointer if cursor.is_at_last_record() => false,
                    Rule::Stop(Stop::MissingBinary) => is_doubtful,
                    _ => is_doubtful || !known.place.is_described,
                };
                if !is_exact && needs_proof && !known.follows_call.get_or_init(|| follows_call(isa, mapping, address)) {
                    return refusal;
                }
                &known.place
            };
            let is_exact = is_exact || matches!(place.rule, Rule::SignalReturn);
            out.push(Frame { address, is_exact, is_past_function: place.is_past_function });
            // The ABI marks the outermost frame with a null frame pointer, but generated code may just not keep one.
            let is_convention = matches!(place.rule, Rule::FramePointer | Rule::DoubtfulFramePointer);
            if is_convention && mapping.dso.kind() != DsoKind::Jit && cursor.is_at_last_record() {
                return Stop::Complete;
            }
            refusal = if place.is_described { Stop::BadRules } else { Stop::NoRules };
            next = match cursor.step(&place.rule, is_exact) {
                Ok(next) => next,
                Err(Stop::BadRules) => return refusal,
                Err(stop) => return stop,
            };
        }
        Stop::SnapshotEnded
    }
}

fn follows_call(isa: &Isa, mapping: &Mapping, address: u64) -> bool {
    mapping.dso.binary().is_some_and(|binary| {
        let inside = binary.address_of(mapping.offset(address.wrapping_sub(1), 0));
        inside.is_some_and(|inside| code::follows_call(isa, binary.elf(), inside.wrapping_add(1)))
    })
}

/// A walk's position.
struct Cursor<'a, L> {
    isa: &'static Isa,
    lookup: L,
    registers: Registers,
    stack: Stack<'a>,
    chain: &'a [Word],
    sampled_fp: Option<u64>,
    /// Beyond the snapshot: the return addresses that the kernel found from the current frame record on.
    joined: Option<&'a [Word]>,
    /// Whether the last step went through a frame record.
    came_by_record: bool,
}

impl<'a, 'm, L: Fn(u64) -> Option<&'m Mapping>> Cursor<'a, L> {
    fn new(isa: &'static Isa, sample: &Sample<'a>, lookup: L) -> Self {
        let registers = Registers::sampled(isa, &sample.user_registers);
        let stack = match registers.get(isa.sp) {
            Some(start) => Stack { start, bytes: sample.user_stack },
            None => Stack { start: 0, bytes: &[] },
        };
        let sampled_fp = registers.get(isa.fp);
        Self { isa, lookup, registers, stack, chain: sample.callchain, sampled_fp, joined: None, came_by_record: false }
    }

    #[inline]
    fn code_at(&self, address: u64) -> Option<&'m Mapping> {
        (self.lookup)(address)
            .filter(|mapping| matches!(mapping.dso.kind(), DsoKind::File | DsoKind::Vdso | DsoKind::Jit))
    }

    fn is_at_last_record(&self) -> bool {
        self.came_by_record && self.registers.get(self.isa.fp) == Some(0)
    }

    #[inline]
    fn step(&mut self, rule: &Rule, is_exact: bool) -> Result<Candidate, Stop> {
        let isa = self.isa;
        self.came_by_record = false;
        match rule {
            Rule::Recipe(recipe) => self.follow_recipe(recipe, is_exact),
            Rule::Stop(stop) => Err(*stop),
            Rule::FramePointer => self.follow_frame_pointer(),
            Rule::DoubtfulFramePointer => self.check_frame_pointer(is_exact).and_then(|()| self.follow_frame_pointer()),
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
        // Only a function that was interrupted can be without a frame, so every walk makes progress.
        let has_progressed = self.registers.get(isa.sp).is_none_or(|sp| cfa > sp || (cfa == sp && is_exact));
        if !has_progressed && !recipe.is_signal_frame {
            return Err(Stop::BadRules);
        }
        let record = recipe.frame_record.map(|offset| cfa.wrapping_add_signed(offset));
        let record = record.filter(|&record| self.registers.get(isa.fp) == Some(record));
        let caller = recipe.caller(isa, cfa, &self.registers, &self.stack);
        let Some(address) = caller.get(isa.ra) else {
            return self.join(record.ok_or(Stop::SnapshotEnded)?, recipe.is_inferred);
        };
        (self.registers, self.came_by_record) = (caller, record.is_some());
        if isa.arch == Arch::Arm64 {
            self.registers.set(isa.ra, None);
        }
        Ok(Candidate { is_exact: recipe.is_signal_frame, ..self.returning_to(address, recipe.is_inferred) })
    }

    fn follow_frame_pointer(&mut self) -> Result<Candidate, Stop> {
        let isa = self.isa;
        if self.joined.is_some() {
            return self.follow_chain(true);
        }
        let lowest = self.registers.get(isa.sp).unwrap_or(self.stack.start);
        let record = self.registers.get(isa.fp).filter(|&fp| fp >= lowest && fp % 8 == 0).ok_or(Stop::NoRules)?;
        let Some((fp, address)) = self.stack.word(record).zip(self.stack.word(record.wrapping_add(8))) else {
            return self.join(record, true);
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
            self.code_at(address).is_some_and(|mapping| follows_call(isa, mapping, address))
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
