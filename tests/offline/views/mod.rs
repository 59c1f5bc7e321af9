//! Flame graphs, exports and comparisons of recordings whose contents are known, and the configuration and manual.

mod config;
mod diff;
mod export;
mod flamegraph;
mod manual;
mod output;

use crate::support::builder::Builder;
use crate::support::{Run, Scratch};

/// All recordings list these first, so that they can share one `kallsyms`.
const FUNCTIONS: [&str; 6] = ["main", "parse", "read", "write", "idle", "rare"];

fn builder(events: &[&str]) -> Builder {
    let mut builder = Builder::with_events(events, |_| {});
    for function in FUNCTIONS {
        builder.address(function);
    }
    builder
}

fn save(scratch: &Scratch, name: &str, stacks: &[(&str, usize)]) {
    let mut builder = builder(&["cpu-clock"]);
    stacks.iter().fold(&mut builder, |builder, &(stack, count)| builder.stack(stack, count)).save(scratch, name);
}

/// A folder whose `perf.data` has ten samples.
fn example() -> Scratch {
    let scratch = Scratch::new();
    save(&scratch, "perf.data", &[("main;write", 3), ("main;parse;read", 5), ("main;parse", 1), ("main", 1)]);
    scratch
}

/// Runs a command with the made-up kernel's names.
fn named(scratch: &Scratch, line: &str) -> Run {
    scratch.rperf(&format!("{line} --kallsyms kallsyms"))
}

/// A thread that computes for 1 ms in `parse` and waits for 3 ms in `idle`.
fn with_waiting(scratch: &Scratch, name: &str) {
    builder(&["cpu-clock", "offcpu-time"])
        .stack("main;parse", 1000)
        .event(1)
        .stack("main;idle", 3000)
        .save(scratch, name);
}
