//! Walking one sample's user stack.

use std::cell::OnceCell;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::cfi::Context;
use super::cursor::{Candidate, Cursor, follows_call};
use super::python::Trampolines;
use super::registers::{self, Isa};
use super::rule::Rule;
use super::tables::{Place, Tables};
use super::{Frame, Stop};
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
    /// Thousands of places share a few hundred rules, which therefore stay in the cache.
    rules: HashSet<Arc<Rule>>,
    trampolines: Trampolines,
    context: Context,
}

struct Remembered {
    rule: Arc<Rule>,
    is_described: bool,
    is_past_function: bool,
    follows_call: OnceCell<bool>,
}

impl Walker {
    pub fn new(tables: Arc<Tables>) -> Self {
        Self {
            tables,
            places: HashMap::new(),
            rules: HashSet::new(),
            trampolines: Trampolines::default(),
            context: Context::new_in(),
        }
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
            Some(isa) => {
                let mut cursor = Cursor::new(isa, sample, lookup);
                let (stop, tid) = (self.walk_from(pc, &mut cursor, out), sample.who.tid);
                match (stop, out[first..].last().zip(cursor.registers.get(isa.sp))) {
                    (Stop::Complete, Some((last, sp))) => {
                        self.tables.bases.reached(tid, &cursor.stack, last.address, sp)
                    }
                    (Stop::SnapshotEnded, _) => self.tables.bases.fell_short(tid, &cursor.stack),
                    _ => {}
                }
                stop
            }
            None => Stop::OtherArchitecture,
        };
        if out.len() == first {
            out.push(Frame { address: pc, is_exact: true, is_past_function: false });
        }
        stop
    }

    fn walk_from<'m, L>(&mut self, pc: u64, cursor: &mut Cursor<'_, L>, out: &mut Vec<Frame>) -> Stop
    where
        L: Fn(u64) -> Option<&'m Mapping>,
    {
        if self.places.len() >= MAX_REMEMBERED {
            self.places.clear();
            self.rules.clear();
        }
        let isa = cursor.isa;
        let mut next = Candidate { address: pc, is_exact: true, is_doubtful: false };
        // What it means if `next` turns out to be no frame.
        let mut refusal = Stop::UnknownCode;
        let mut recent: Option<&Mapping> = None;
        // The last frame, if it was in a binary.
        let mut callee = None;
        for _ in 0..MAX_FRAMES {
            let Candidate { address, is_exact, is_doubtful } = next;
            let inside = address.wrapping_sub(u64::from(!is_exact));
            recent = recent.filter(|mapping| mapping.contains(inside)).or_else(|| cursor.code_at(inside));
            let Some(mapping) = recent else { return refusal };
            let (rule, is_described, is_past_function) = if mapping.dso.kind() == DsoKind::Jit {
                let callee = callee.take().filter(|_| isa.arch == Arch::X86_64 && !is_exact);
                let trampoline = callee.and_then(|callee| self.trampolines.rule(callee, &cursor.registers));
                (trampoline.unwrap_or(&Rule::FramePointer), false, false)
            } else {
                callee = Some((mapping, inside));
                let offset = mapping.offset(address, 0);
                let known = self.places.entry((mapping.dso_id(), offset, is_exact)).or_insert_with(|| {
                    let Place { rule, is_described, is_past_function } =
                        self.tables.place(isa, &mapping.dso, offset, is_exact, &mut self.context);
                    let rule = self.rules.get_or_insert(rule.into()).clone();
                    Remembered { rule, is_described, is_past_function, follows_call: OnceCell::new() }
                });
                let needs_proof = match *known.rule {
                    // The kernel and Go's runtime put these on a stack without a call.
                    Rule::SignalReturn | Rule::Stop(Stop::Complete) if known.is_described => false,
                    Rule::FramePointer if cursor.is_at_last_record() => false,
                    Rule::Stop(Stop::MissingBinary) => is_doubtful,
                    _ => is_doubtful || !known.is_described,
                };
                if !is_exact && needs_proof && !known.follows_call.get_or_init(|| follows_call(isa, mapping, address)) {
                    return refusal;
                }
                (&*known.rule, known.is_described, known.is_past_function)
            };
            let is_exact = is_exact || matches!(rule, Rule::SignalReturn);
            out.push(Frame { address, is_exact, is_past_function });
            // The ABI marks the outermost frame with a null frame pointer, but generated code may just not keep one.
            let is_convention = matches!(rule, Rule::FramePointer | Rule::DoubtfulFramePointer);
            if is_convention && mapping.dso.kind() != DsoKind::Jit && cursor.is_at_last_record() {
                return Stop::Complete;
            }
            refusal = if is_described { Stop::BadRules } else { Stop::NoRules };
            let lacks_fp = cursor.lacks_frame_pointer(rule);
            if lacks_fp {
                let height =
                    self.tables.frame_height(&mapping.dso, mapping.offset(address, 0), is_exact, &mut self.context);
                let fp = cursor.registers.get(isa.sp).zip(height).map(|(sp, height)| sp.wrapping_add_signed(height));
                if fp.is_none() {
                    return Stop::FoundWaiting;
                }
                cursor.registers.set(isa.fp, fp);
            }
            next = match cursor.step(rule, is_exact) {
                Ok(next) => Candidate { is_doubtful: next.is_doubtful || lacks_fp, ..next },
                Err(Stop::BadRules) => return refusal,
                Err(stop) => return stop,
            };
        }
        Stop::SnapshotEnded
    }
}
