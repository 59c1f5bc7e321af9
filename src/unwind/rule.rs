//! How to get from a frame to its caller.

use std::collections::BTreeMap;

use gimli::{Encoding, EndianSlice, Evaluation, EvaluationResult, Format, LittleEndian, Value};

use super::Stop;
use super::registers::{Isa, Registers, Stack};

/// Real expressions have a dozen operations and no loops.
const MAX_OPERATIONS: u32 = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rule {
    Recipe(Recipe),
    /// Follow the frame pointer, which the code's conventions promise.
    FramePointer,
    /// Follow the frame pointer if no return address lies before what it points to: it could be an ancestor's.
    DoubtfulFramePointer,
    /// Follow the frame pointer to another stack.
    StackSwitch,
    /// An arm64 function that calls nothing, so that the link register still holds its return address.
    LinkRegister,
    /// The code that a signal handler returns to.
    SignalReturn,
    Stop(Stop),
}

/// One row of call frame information. The CFA is the caller's stack pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Recipe {
    pub cfa: Cfa,
    /// The registers that are no longer as the caller left them.
    pub restores: Restores,
    /// If the frame pointer points at the caller's frame pointer and the return address: where, from the CFA.
    pub frame_record: Option<i64>,
    /// Whether the caller was interrupted rather than making a call.
    pub is_signal_frame: bool,
    /// Whether the result must be checked: it was read from instructions, or the tables overlook stack switches.
    pub is_inferred: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cfa {
    Register(u8, i64),
    Expression(Box<[u8]>),
}

/// Where the caller's value of a register is. Offsets are from the CFA, and expressions start with it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Restore {
    Lost,
    SavedAt(i64),
    IsAddress(i64),
    InRegister(u8),
    SavedAtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
}

/// One rule for each of some registers. Nearly all say that it is saved in the frame, and those are kept small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Restores {
    saved: Box<[(u8, i32)]>,
    others: Box<[(u8, Restore)]>,
}

impl FromIterator<(u8, Restore)> for Restores {
    /// A register's last rule counts.
    fn from_iter<I: IntoIterator<Item = (u8, Restore)>>(rules: I) -> Self {
        let (mut saved, mut others) = (Vec::new(), Vec::new());
        for (register, rule) in rules.into_iter().collect::<BTreeMap<_, _>>() {
            match rule {
                Restore::SavedAt(offset) if i32::try_from(offset).is_ok() => saved.push((register, offset as i32)),
                _ => others.push((register, rule)),
            }
        }
        Self { saved: saved.into(), others: others.into() }
    }
}

impl Recipe {
    /// A recipe that was worked out from instructions.
    pub fn inferred(cfa: Cfa, restores: impl IntoIterator<Item = (u8, Restore)>) -> Self {
        Self {
            cfa,
            restores: Restores::from_iter(restores),
            frame_record: None,
            is_signal_frame: false,
            is_inferred: true,
        }
    }

    /// Where, from the CFA, the caller's frame pointer is saved with the return address after it.
    pub fn saved_pair(&self, isa: &Isa) -> Option<i64> {
        let saved_at = |wanted| Some(i64::from(self.restores.saved.iter().find(|saved| saved.0 == wanted)?.1));
        saved_at(isa.fp).filter(|pair| saved_at(isa.ra) == Some(pair.wrapping_add(8)))
    }

    /// Whether the first two registers are saved, which carry an exception and are otherwise the callee's to change.
    pub fn saves_exception_registers(&self) -> bool {
        let saved = self.restores.saved.iter().filter(|(register, _)| *register < 2);
        !self.is_signal_frame && saved.count() == 2
    }

    /// Sets `frame_record` if the recipe itself shows that the frame pointer points at the saved pair.
    pub fn with_evident_record(mut self, isa: &Isa) -> Self {
        self.frame_record = self.saved_pair(isa).filter(|pair| self.cfa == Cfa::Register(isa.fp, pair.wrapping_neg()));
        self
    }

    #[inline]
    pub fn cfa(&self, isa: &Isa, registers: &Registers, stack: &Stack<'_>) -> Option<u64> {
        match &self.cfa {
            Cfa::Register(register, offset) => match registers.get(*register) {
                Some(base) => Some(base.wrapping_add_signed(*offset)),
                // An arm64 frame record does not say where its frame ends, so the stack pointer can be unknown.
                None => Some(registers.get(isa.fp)?.wrapping_sub(self.frame_record? as u64)),
            },
            Cfa::Expression(code) => evaluate(code, None, registers, stack),
        }
    }

    /// Turns the registers into the caller's, with the return address in its column. `found` is scratch space.
    #[inline]
    pub fn restore(&self, isa: &Isa, cfa: u64, registers: &mut Registers, stack: &Stack<'_>, found: &mut Registers) {
        // Compilers do not describe the pops of an epilogue. A slot below the stack pointer has been popped.
        let saved_at = |slot: u64, register: u8, registers: &Registers| {
            let is_popped = || slot < stack.start && stack.start - slot <= 128 && register != isa.ra;
            stack.word(slot).or_else(|| registers.get(register).filter(|_| is_popped()))
        };
        let Restores { saved, others } = &self.restores;
        // These can depend on other registers, so they are all found before any changes.
        for &(register, ref restore) in others {
            let value = match restore {
                Restore::SavedAt(offset) => saved_at(cfa.wrapping_add_signed(*offset), register, registers),
                Restore::Lost => None,
                Restore::IsAddress(offset) => Some(cfa.wrapping_add_signed(*offset)),
                Restore::InRegister(other) => registers.get(*other),
                Restore::SavedAtExpression(code) => {
                    evaluate(code, Some(cfa), registers, stack).and_then(|slot| saved_at(slot, register, registers))
                }
                Restore::IsExpression(code) => evaluate(code, Some(cfa), registers, stack),
            };
            found.set(register, value);
        }
        let mut restored = 0_u32;
        for &(register, offset) in saved {
            registers.set(register, saved_at(cfa.wrapping_add_signed(offset.into()), register, registers));
            restored |= 1 << (register % 32);
        }
        registers.keep(isa.callee_saved | 1 << isa.ra | restored);
        if restored >> isa.sp & 1 == 0 {
            registers.set(isa.sp, Some(cfa));
        }
        others.iter().for_each(|&(register, _)| registers.set(register, found.get(register)));
    }
}

#[cold]
fn evaluate(code: &[u8], initial: Option<u64>, registers: &Registers, stack: &Stack<'_>) -> Option<u64> {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
    let mut evaluation = Evaluation::new(EndianSlice::new(code, LittleEndian), encoding);
    evaluation.set_max_iterations(MAX_OPERATIONS);
    if let Some(initial) = initial {
        evaluation.set_initial_value(initial);
    }
    let mut progress = evaluation.evaluate();
    loop {
        progress = match progress.ok()? {
            EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
            EvaluationResult::RequiresRegister { register, .. } => {
                evaluation.resume_with_register(Value::Generic(registers.get(register.0.try_into().ok()?)?))
            }
            EvaluationResult::RequiresMemory { address, size, .. } => {
                let mut word = [0; 8];
                word.get_mut(..size.into())?.copy_from_slice(stack.from(address)?.get(..size.into())?);
                evaluation.resume_with_memory(Value::Generic(u64::from_le_bytes(word)))
            }
            _ => return None,
        };
    }
}
