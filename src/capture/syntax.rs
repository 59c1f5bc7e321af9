//! The small languages of sampling options: call graphs, branch filters, registers and clocks.

use anyhow::{Context, Result, bail, ensure};

use crate::perfdata::features::register_names;
use crate::perfdata::{Arch, BranchSampleType};
use crate::text::{did_you_mean, parse_size};
use crate::unwind::register_mask;

const DEFAULT_DWARF_SNAPSHOT: u32 = 8192;
/// A record's size has 16 bits.
const MAX_SNAPSHOT: u32 = u16::MAX as u32 & !7;

/// How the user part of each sample's call stack is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// Unwound while recording, from a stack snapshot that suits the rings, and is no larger than the size if given.
    Auto(Option<u32>),
    /// A `depth` of zero is the kernel's limit.
    FramePointers {
        depth: u16,
        deferred: bool,
    },
    /// The snapshot, of this size, is stored.
    Dwarf(u32),
    LastBranches,
}

impl CallGraph {
    /// `None` is no call graph.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let text = text.to_ascii_lowercase();
        let words: Vec<&str> = text.split(',').map(str::trim).collect();
        let depth = |word: &str| word.parse().ok().with_context(|| format!("'{word}' is not a number of frames"));
        Ok(Some(match words[..] {
            ["no" | "none"] => return Ok(None),
            ["auto"] => Self::Auto(None),
            ["auto", size] => Self::Auto(Some(snapshot_size(size)?)),
            ["fp"] => Self::FramePointers { depth: 0, deferred: false },
            ["fp", "defer"] => Self::FramePointers { depth: 0, deferred: true },
            ["fp", frames] => Self::FramePointers { depth: depth(frames)?, deferred: false },
            ["fp", frames, "defer"] | ["fp", "defer", frames] => {
                Self::FramePointers { depth: depth(frames)?, deferred: true }
            }
            ["dwarf"] => Self::Dwarf(DEFAULT_DWARF_SNAPSHOT),
            ["dwarf", size] => Self::Dwarf(snapshot_size(size)?),
            ["lbr"] => Self::LastBranches,
            _ => bail!("'{text}' is not auto[,SIZE], fp[,DEPTH][,defer], dwarf[,SIZE] or lbr"),
        }))
    }
}

pub(super) fn snapshot_size(text: &str) -> Result<u32> {
    let size = parse_size(text)?;
    ensure!((1..=MAX_SNAPSHOT.into()).contains(&size), "a stack snapshot has 1 to {MAX_SNAPSHOT} bytes, not {size}");
    Ok((size as u32).next_multiple_of(8))
}

/// The value that goes with `word`, in either case.
fn look_up<T: Copy>(what: &str, word: &str, table: &[(&str, T)]) -> Result<T> {
    let names = || table.iter().map(|(name, _)| *name);
    let found = table.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
    found.map(|(_, value)| *value).with_context(|| {
        let all = names().collect::<Vec<_>>().join(" ");
        format!("'{word}' is not a {what}{}\navailable {what}s: {all}", did_you_mean(word, names()))
    })
}

/// The argument of `-j`. With only privilege levels, any branch is taken.
pub fn parse_branch_filter(text: &str) -> Result<BranchSampleType> {
    use BranchSampleType as B;
    let table = [
        ("u", B::USER),
        ("k", B::KERNEL),
        ("hv", B::HV),
        ("any", B::ANY),
        ("any_call", B::ANY_CALL),
        ("any_ret", B::ANY_RETURN),
        ("ind_call", B::IND_CALL),
        ("abort_tx", B::ABORT_TX),
        ("in_tx", B::IN_TX),
        ("no_tx", B::NO_TX),
        ("cond", B::COND),
        ("ind_jmp", B::IND_JUMP),
        ("call", B::CALL),
        ("no_flags", B::NO_FLAGS),
        ("no_cycles", B::NO_CYCLES),
        ("save_type", B::TYPE_SAVE),
        ("stack", B::CALL_STACK),
        ("hw_index", B::HW_INDEX),
        ("priv", B::PRIV_SAVE),
        ("counter", B::COUNTERS),
    ];
    let filter: B = text.split(',').map(|word| look_up("branch filter", word, &table)).collect::<Result<_>>()?;
    Ok(if (filter - (B::USER | B::KERNEL | B::HV)).is_empty() { filter | B::ANY } else { filter })
}

/// A mask of the named registers of this machine, or of all that can be sampled.
pub fn parse_registers(list: Option<&str>) -> Result<u64> {
    let (names, mask) = (register_names(Arch::host()), register_mask(Arch::host()));
    let named = names.into_iter().zip(0..).filter_map(|(name, bit)| Some((name?, 1 << bit)));
    let table: Vec<(&str, u64)> = named.filter(|(_, bit)| mask & bit != 0).collect();
    let Some(list) = list else { return Ok(mask) };
    list.split(',').try_fold(0, |mask, name| Ok(mask | look_up("register", name, &table)?))
}

/// A clock's number, or its name with or without `CLOCK_`.
pub fn parse_clock(text: &str) -> Result<i32> {
    let table = [
        ("monotonic", libc::CLOCK_MONOTONIC),
        ("mono", libc::CLOCK_MONOTONIC),
        ("monotonic_raw", libc::CLOCK_MONOTONIC_RAW),
        ("raw", libc::CLOCK_MONOTONIC_RAW),
        ("realtime", libc::CLOCK_REALTIME),
        ("real", libc::CLOCK_REALTIME),
        ("boottime", libc::CLOCK_BOOTTIME),
        ("boot", libc::CLOCK_BOOTTIME),
        ("tai", libc::CLOCK_TAI),
    ];
    let name = text.trim().to_ascii_lowercase();
    name.parse().or_else(|_| look_up("clock", name.trim_start_matches("clock_"), &table))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn call_graph_modes_take_their_sizes() {
        assert_eq!(CallGraph::parse("DWARF, 4090").unwrap(), Some(CallGraph::Dwarf(4096)));
        assert_eq!(CallGraph::parse("fp,32").unwrap(), Some(CallGraph::FramePointers { depth: 32, deferred: false }));
        assert!(["dwarf,0", "dwarf,70000", "lbr,1", "graph"].iter().all(|bad| CallGraph::parse(bad).is_err()));
    }

    #[test]
    fn a_branch_filter_needs_a_kind_of_branch() {
        assert_eq!(parse_branch_filter("u").unwrap(), BranchSampleType::USER | BranchSampleType::ANY);
        assert_eq!(parse_branch_filter("any_ret,K").unwrap(), BranchSampleType::ANY_RETURN | BranchSampleType::KERNEL);
        assert!(parse_branch_filter("any_cal").unwrap_err().to_string().contains("did you mean 'any_call'"));
    }
}
