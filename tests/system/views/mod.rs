//! Flame graphs, exports and comparisons of real programs, read by the real tools.

mod config;
mod diff;
mod exports;
mod flamegraph;
mod hostile;
mod readers;
mod wrappers;

use crate::support::Scratch;

/// A folder with `./spin`, which spends three quarters of its time under `heavy` and the rest under `light`.
fn with_spin() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("cc -O2 -g", "workloads/spin.c");
    scratch
}

/// The sum of the folded stacks that hold this text.
fn weight(folded: &str, part: &str) -> u64 {
    let stacks = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    stacks.filter(|(stack, _)| stack.contains(part)).map(|(_, weight)| weight.parse::<u64>().unwrap()).sum()
}
