//! `script`, `evlist` and `buildid-list` on recordings whose contents are known by construction.

mod fields;
mod headers;
mod names;
mod records;

use crate::support::builder::Builder;
use crate::support::{Run, Scratch};

fn script(builder: &Builder, options: &str) -> Run {
    let scratch = Scratch::new();
    builder.save(&scratch, "perf.data");
    scratch.rperf(&format!("script --kallsyms kallsyms {options}"))
}
