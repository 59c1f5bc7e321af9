//! How to get from a frame to its caller.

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
    pub restores: Box<[(u8, Restore)]>,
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

impl Recipe {
    /// A recipe that was worked out from instructions.
    pub fn inferred(cfa: Cfa, restores: impl Into<Box<[(u8, Restore)]>>) -> Self {
        Self { cfa, restores: restores.into(), frame_record: None, is_signal_frame: false, is_inferred: true }
    }

    /// Where, from the CFA, the caller's frame pointer is saved with the return address after it.
    pub fn saved_pair(&self, isa: &Isa) -> Option<i64> {
        let saved_at = |wanted| match self.restores.iter().find(|(register, _)| *register == wanted) {
            Some((_, Restore::SavedAt(offset))) => Some(*offset),
            _ => None,
        };
        saved_at(isa.fp).filter(|pair| saved_at(isa.ra) == Some(pair.wrapping_add(8)))
    }

    /// Whether the first two registers are saved, which carry an exception and are otherwise the callee's to change.
    pub fn saves_exception_registers(&self) -> bool {
        let saved = self.restores.iter().filter(|restore| matches!(restore, (0 | 1, Restore::SavedAt(_))));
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
        for (register, restore) in &self.restores {
            // Compilers do not describe the pops of an epilogue. A slot below the stack pointer has been popped.
            let saved_at = |slot: u64| match slot < stack.start && stack.start - slot <= 128 && *register != isa.ra {
                true => registers.get(*register),
                false => stack.word(slot),
            };
            let value = match restore {
                Restore::SavedAt(offset) => saved_at(cfa.wrapping_add_signed(*offset)),
                Restore::Lost => None,
                Restore::IsAddress(offset) => Some(cfa.wrapping_add_signed(*offset)),
                Restore::InRegister(other) => registers.get(*other),
                Restore::SavedAtExpression(code) => evaluate(code, Some(cfa), registers, stack).and_then(saved_at),
                Restore::IsExpression(code) => evaluate(code, Some(cfa), registers, stack),
            };
            found.set(*register, value);
        }
        registers.keep(isa.callee_saved | 1 << isa.ra);
        registers.set(isa.sp, Some(cfa));
        self.restores.iter().for_each(|&(register, _)| registers.set(register, found.get(register)));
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
