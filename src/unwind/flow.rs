//! Rules for x86-64 functions without tables, from following their instructions from the entry.

use std::collections::VecDeque;

use hashbrown::HashMap;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::registers::X86_64;
use super::rule::{Cfa, Recipe, Restore};

/// This runs once for each address, so the work must stay small.
const MAX_INSTRUCTIONS: usize = 8192;

/// What a function has done to the stack by some instruction. Distances are below the CFA.
#[derive(Clone, Copy, Debug)]
struct State {
    sp: Option<i64>,
    /// Where rbp points, if into the frame.
    fp: Option<i64>,
    callers_fp: CallersFp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum CallersFp {
    InRegister,
    Saved(i64),
    Lost,
}

/// The recipe `into` bytes into `function`. `None` unless direct branches lead there.
pub(super) fn recipe(function: &[u8], into: usize) -> Option<Recipe> {
    arrivals(function).find(|&(position, _)| position == into)?.1.recipe()
}

/// How far the frame pointer is above the stack pointer there, if that is the same however the function got there.
pub(super) fn frame_height(function: &[u8], into: usize) -> Option<i64> {
    // All instructions are looked at, since a jump table can lead to an `alloca`.
    let allocates = |it: Instruction| {
        (it.mnemonic(), it.op0_register(), it.op1_kind()) == (Mnemonic::Sub, Register::RSP, OpKind::Register)
    };
    let mut states = HashMap::new();
    let is_fixed = arrivals(function).all(|(position, state)| {
        let first = states.entry(position).or_insert(state);
        // Tail calls lead out of the function, and a call that never returns can lead anywhere.
        first.sp == state.sp || first.fp != state.fp || position >= function.len()
    }) && !Decoder::new(64, function, DecoderOptions::NONE).into_iter().any(allocates);
    let state = states.get(&into).filter(|_| is_fixed)?;
    state.sp?.checked_sub(state.fp?)
}

/// The states in which direct branches lead from the entry to each position. Only the first of each is followed on.
fn arrivals(function: &[u8]) -> impl Iterator<Item = (usize, State)> {
    let mut decoder = Decoder::new(64, function, DecoderOptions::NONE);
    let mut information = InstructionInfoFactory::new();
    let mut is_seen = vec![false; function.len()];
    let mut pending = VecDeque::from([(0, State { sp: Some(8), fp: None, callers_fp: CallersFp::InRegister })]);
    let arrive = move || {
        let arrival @ (position, state) = pending.pop_front()?;
        if is_seen.get_mut(position).is_none_or(|is_seen| std::mem::replace(is_seen, true)) {
            return Some(arrival);
        }
        decoder.set_position(position).ok()?;
        decoder.set_ip(position as u64);
        let instruction = decoder.decode();
        let state = state.after(&instruction, &mut information);
        let (next, target) = (instruction.next_ip() as usize, instruction.near_branch_target() as usize);
        match instruction.flow_control() {
            FlowControl::Next => pending.push_front((next, state)),
            // The call may never return, so any other way to the next instruction is more trustworthy.
            FlowControl::Call | FlowControl::IndirectCall => pending.push_back((next, state)),
            FlowControl::UnconditionalBranch => pending.push_front((target, state)),
            FlowControl::ConditionalBranch => {
                pending.push_front((target, state));
                pending.push_front((next, state));
            }
            _ => {}
        }
        Some(arrival)
    };
    std::iter::from_fn(arrive).take(MAX_INSTRUCTIONS)
}

impl State {
    fn after(mut self, instruction: &Instruction, information: &mut InstructionInfoFactory) -> Self {
        use Register::{RBP, RSP};
        if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
            return self;
        }
        let register = |operand| match instruction.op_kind(operand) {
            OpKind::Register => instruction.op_register(operand),
            _ => Register::None,
        };
        let lowered = |distance: Option<i64>, by: i64| distance?.checked_add(by);
        let immediate = instruction.try_immediate(1).ok().map(|value| value as i64);
        let displacement = (instruction.memory_displacement64() as i64).wrapping_neg();
        let base = Some(instruction.memory_base()).filter(|_| instruction.memory_index() == Register::None);
        match (instruction.mnemonic(), register(0), register(1)) {
            (Mnemonic::Push, RBP, _) if self.callers_fp == CallersFp::InRegister => {
                self.sp = lowered(self.sp, 8);
                self.callers_fp = self.sp.map_or(CallersFp::Lost, CallersFp::Saved);
            }
            (Mnemonic::Pop, RBP, _) => self.pop_fp(),
            (Mnemonic::Leave, ..) => {
                self.sp = self.fp;
                self.pop_fp();
            }
            (Mnemonic::Mov, RBP, RSP) => self.set_fp(self.sp),
            (Mnemonic::Mov, RSP, RBP) => self.sp = self.fp,
            (Mnemonic::Lea, RSP, _) if base == Some(RBP) => self.sp = lowered(self.fp, displacement),
            (Mnemonic::Lea, RSP, _) if base == Some(RSP) => self.sp = lowered(self.sp, displacement),
            (Mnemonic::Sub, RSP, _) => self.sp = immediate.and_then(|size| lowered(self.sp, size)),
            (Mnemonic::Add, RSP, _) => self.sp = immediate.and_then(|size| lowered(self.sp, size.wrapping_neg())),
            _ => {
                let used = information.info(instruction).used_registers();
                let writes = |wanted| {
                    used.iter().any(|used| {
                        used.register().full_register() == wanted
                            && !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
                    })
                };
                match instruction.stack_pointer_increment() {
                    0 if writes(RSP) => self.sp = None,
                    increment => self.sp = lowered(self.sp, -i64::from(increment)),
                }
                if writes(RBP) {
                    self.set_fp(None);
                }
            }
        }
        self
    }

    fn set_fp(&mut self, distance: Option<i64>) {
        self.fp = distance;
        if self.callers_fp == CallersFp::InRegister {
            self.callers_fp = CallersFp::Lost;
        }
    }

    fn pop_fp(&mut self) {
        self.set_fp(None);
        if self.sp.map(CallersFp::Saved) == Some(self.callers_fp) {
            self.callers_fp = CallersFp::InRegister;
        }
        self.sp = self.sp.and_then(|sp| sp.checked_sub(8));
    }

    fn recipe(self) -> Option<Recipe> {
        let isa = &X86_64;
        let cfa = match self.fp {
            Some(distance) => Cfa::Register(isa.fp, distance),
            None => Cfa::Register(isa.sp, self.sp.filter(|&distance| distance >= 8)?),
        };
        let fp = match self.callers_fp {
            CallersFp::InRegister => Restore::InRegister(isa.fp),
            CallersFp::Saved(distance) => Restore::SavedAt(distance.wrapping_neg()),
            CallersFp::Lost => Restore::Lost,
        };
        let untracked = (0..32).filter(|&register| isa.callee_saved >> register & 1 != 0 && register != isa.fp);
        let restores = untracked.map(|register| (register, Restore::Lost));
        let restores = restores.chain([(isa.fp, fp), (isa.ra, Restore::SavedAt(-8))]);
        Some(Recipe::inferred(cfa, restores).with_evident_record(isa))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cfa_at(function: &[u8], into: usize) -> Option<Cfa> {
        recipe(function, into).map(|recipe| recipe.cfa)
    }

    #[test]
    fn a_frame_pointer_counts_only_between_prologue_and_epilogue() {
        // push rbp; mov rbp, rsp; and rsp, -32; leave; ret
        let function = b"\x55\x48\x89\xe5\x48\x83\xe4\xe0\xc9\xc3";
        let expected = [(0, 7, 8), (1, 7, 16), (4, 6, 16), (8, 6, 16), (9, 7, 8)];
        for (into, register, offset) in expected {
            assert_eq!(cfa_at(function, into), Some(Cfa::Register(register, offset)), "at {into}");
        }
        assert_eq!(recipe(function, 8).unwrap().frame_record, Some(-16));
    }

    #[test]
    fn a_frame_has_a_height_only_if_every_path_agrees() {
        // push rbp; mov rbp, rsp; je 1f; four bytes; 1: nop; leave; ret
        let height = |middle: &[u8]| frame_height(&[b"\x55\x48\x89\xe5\x74\x04", middle, b"\x90\xc9\xc3"].concat(), 10);
        assert_eq!(height(b"\x90\x90\x90\x90"), Some(0));
        assert_eq!(height(b"\x48\x83\xec\x20"), None, "sub rsp, 32");
        assert_eq!(height(b"\x48\x29\xc4\x90"), None, "sub rsp, rax");
    }

    #[test]
    fn each_branch_has_its_own_depth() {
        // je 1f; push rbx; sub rsp, 32; jmp rax; 1: and rsp, -32; nop; ret; nop
        let function = b"\x74\x07\x53\x48\x83\xec\x20\xff\xe0\x48\x83\xe4\xe0\x90\xc3\x90";
        assert_eq!(cfa_at(function, 7), Some(Cfa::Register(7, 48)));
        assert_eq!(cfa_at(function, 9), Some(Cfa::Register(7, 8)));
        assert_eq!(cfa_at(function, 13), None, "the stack was realigned");
        assert_eq!(cfa_at(function, 15), None, "nothing leads there");
    }
}
