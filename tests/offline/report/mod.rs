//! `report` on recordings whose contents are known by construction.

mod damage;
mod forms;
mod state;
mod tables;

use crate::support::Scratch;
use crate::support::builder::Builder;

/// Ten samples: recursion, a shared callee, and a caller with time of its own.
fn example() -> Builder {
    let mut builder = Builder::new();
    builder.stack("main;parse;read", 4).stack("main;parse", 1).stack("main;walk;walk;read", 3).stack("main;walk", 2);
    builder
}

fn saved(builder: &Builder) -> Scratch {
    let scratch = Scratch::new();
    builder.save(&scratch, "perf.data");
    scratch
}

/// The rows, with no header and with runs of spaces made one.
#[track_caller]
fn rows(scratch: &Scratch, options: &str) -> Vec<String> {
    let report = scratch.rperf(&format!("report --kallsyms kallsyms -q -g none {options}")).ok();
    report
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}
