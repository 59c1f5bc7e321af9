//! The trampolines that `python -X perf` generates around each call of its interpreter. On x86-64 they have a frame of
//! one word, which only in newer versions is a frame record.

use super::registers::{Registers, X86_64};
use super::rule::{Cfa, Recipe, Restore, Rule};
use crate::symbols::Mapping;

/// No other generated code calls it.
const INTERPRETER: &[u8] = b"_PyEval_EvalFrameDefault";

/// The rules at a trampoline's call, without a frame record and with one.
pub(super) struct Trampolines([Rule; 2]);

impl Default for Trampolines {
    fn default() -> Self {
        let (return_address, fp) = ((X86_64.ra, Restore::SavedAt(-8)), (X86_64.fp, Restore::SavedAt(-16)));
        let plain = Recipe::inferred(Cfa::Register(X86_64.sp, 16), [return_address.clone()]);
        let recorded = Recipe::inferred(Cfa::Register(X86_64.fp, 16), [fp, return_address]);
        Self([plain, recorded.with_evident_record(&X86_64)].map(Rule::Recipe))
    }
}

impl Trampolines {
    /// The rule for generated x86-64 code with these registers, if `callee` shows it to be a trampoline.
    pub fn rule(&self, (callee, address): (&Mapping, u64), registers: &Registers) -> Option<&Rule> {
        let name = callee.dso.symbol(callee.offset(address, 0))?.name().as_bytes();
        // Beyond the snapshot both are unknown, and only a frame record leads on.
        let has_record = registers.get(X86_64.fp) == registers.get(X86_64.sp);
        name.starts_with(INTERPRETER).then(|| &self.0[usize::from(has_record)])
    }
}
