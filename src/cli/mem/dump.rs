//! `rperf mem report -D`: one line for each sample.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;

use super::{Flags, report};
use crate::cli::framework::{Options, usage_error};
use crate::cli::shared::{FilterFlags, Input, InputFlags, Output};
use crate::perfdata::data_source::size_name;
use crate::pipeline::{self, Batch, Filter, Plan, Sink};

struct Dump<'a> {
    flags: &'a Flags,
    filter: Filter,
}

impl Sink for Dump<'_> {
    type Worker = ();
    type Output = String;

    fn worker(&self) {}

    fn process(&self, (): &mut (), batch: &Batch<'_>) -> Result<String> {
        let (flags, mut text) = (self.flags, String::new());
        let gap = flags.separator.as_deref().unwrap_or(" ");
        for item in batch.items() {
            let sample = item.sample()?;
            let leaf = item.leaf(&sample);
            let (dso, symbol) = (leaf.mapping.map(|mapping| &*mapping.dso), leaf.symbol());
            let filter = &self.filter;
            let passes =
                filter.passes_moment(&sample.who) && filter.passes_thread(item.thread) && filter.passes_code(&leaf);
            if !passes || flags.hide_unresolved && symbol.is_none() {
                continue;
            }
            write!(
                text,
                "{}{gap}{}{gap}{:#x}{gap}{:#x}{gap}",
                sample.who.pid, sample.who.tid, sample.ip, sample.address
            )?;
            if flags.physical {
                write!(text, "{:#018x}{gap}", sample.physical_address)?;
            }
            if flags.page_size {
                write!(text, "{}{gap}", size_name(sample.data_page_size))?;
            }
            let (dso, symbol) =
                (dso.map_or("???", |dso| dso.long_name()), symbol.map_or("???", |symbol| symbol.name()));
            writeln!(text, "{}{gap}{:#x}{gap}{dso}:{symbol}", sample.weights.0, sample.data_source)?;
        }
        Ok(text)
    }
}

/// `words` are the options for the input and for filters.
pub fn run(flags: &Flags, words: &[OsString]) -> Result<u8> {
    let mut reading = <(InputFlags, FilterFlags)>::default();
    let options = Options::<(InputFlags, FilterFlags)>::default()
        .include(InputFlags::options(), |both| &mut both.0)
        .include(FilterFlags::options(), |both| &mut both.1)
        .ignored("--stdio", "the dump is always text");
    if let Some(word) = options.parse_anywhere(&report::COMMAND, &mut reading, words)?.first() {
        return Err(usage_error(format!("unexpected argument '{}'", word.display())));
    }
    let (input, filters) = reading;
    let Input { session, blocks, reading } = input.open()?;
    let (filter, switch) = filters.resolve(&session.header)?;
    let mut output = Output::plain()?;
    let physical = if flags.physical { "PHYS ADDR, " } else { "" };
    let page_size = if flags.page_size { "DATA PAGE SIZE, " } else { "" };
    writeln!(output, "# PID, TID, IP, ADDR, {physical}{page_size}LOCAL WEIGHT, DSRC, SYMBOL")?;
    let emit = |text: String| Ok(output.write_all(text.as_bytes())?);
    let outcome = pipeline::run(&session, blocks, &Plan { switch, ..Plan::default() }, &Dump { flags, filter }, emit)?;
    output.finish()?;
    reading.finish(outcome.totals).map(|()| 0)
}
