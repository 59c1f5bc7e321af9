//! `rperf script`.

mod flags;
mod order;
mod per_event;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;

use self::flags::{Flags, options};
use self::per_event::EventFiles;
use super::framework::{Command, abandon, usage_error};
use super::shared::{Input, Output};
use crate::pipeline::{self, Filter, Plan, Totals};
use crate::view::dump::Dump;
use crate::view::header;
use crate::view::script::{Script, Settings, TimeBase};

pub static COMMAND: Command = Command {
    name: "script",
    summary: "Print every sample of a recording, in time order",
    usage: &["[options]"],
    examples: &[
        ("rperf script", "Each sample of perf.data, with its call chain"),
        ("rperf script -F +pid > profile.txt", "Text that Firefox Profiler and speedscope open"),
        ("rperf script -F time,ip,sym,srcline", "Only these fields"),
        ("rperf script --show-task-events --pid 1234", "One process, with forks and exits"),
        ("rperf script --header-only -I", "What was recorded, and on which machine"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    if let Some(word) = options().parse(&COMMAND, &mut flags, words)?.first() {
        return Err(usage_error(format!(
            "unexpected '{}': name a recording with -i; Perl and Python scripts are not supported",
            word.display()
        )));
    }
    let time_base = match (flags.relative_time, flags.delta_time) {
        (true, true) => anyhow::bail!("--reltime and --deltatime cannot be used together"),
        (true, false) => TimeBase::First,
        (false, true) => TimeBase::Previous,
        (false, false) => TimeBase::Clock,
    };
    let Input { session, blocks, reading } = flags.input.open()?;
    if flags.check_order {
        return reading.finish(order::check(&session, blocks)?).map(|()| 0);
    }
    if flags.header_only {
        let mut out = Output::paged()?;
        header::print(&mut out, &session.header, &reading.path, flags.topology)?;
        out.finish()?;
        return reading.finish(Totals::default()).map(|()| 0);
    }

    anyhow::ensure!(!session.header.features.is_stat, "this file holds counts from 'perf stat record', not samples");
    let (filter, switch) = flags.filter.resolve(&session.header)?;
    let filter = Filter { bytes_after_address: flags.address_range.saturating_sub(1), ..filter };
    let settings = Settings { filter, time_base, marks_samples: flags.per_event, ..flags.settings };
    let dump = (flags.dump || flags.unsorted).then(|| Dump::new(&session, &reading.path).for_script(!flags.unsorted));
    let script = Script::new(&session, settings, dump)?;
    let plan = script.plan();
    let plan = Plan { switch, file_order: plan.file_order || flags.unsorted, ..plan };
    if script.names_kernel() {
        session.library.warm_kernel();
    }

    let mut files = flags.per_event.then(|| EventFiles::create(&reading.path, &session.header)).transpose()?;
    let mut out = Output::paged()?;
    if flags.header {
        header::print(&mut out, &session.header, &reading.path, flags.topology)?;
    }
    let outcome = pipeline::run(&session, blocks, &plan, &script, |text| {
        match &mut files {
            Some(files) => files.write(&text, &mut out)?,
            None => out.write_all(&text.bytes)?,
        }
        // Somebody may be watching a live recording.
        out.flush()?;
        script.recycle(text.bytes);
        text.result
    })?;
    files.map(|files| files.finish(&mut out)).transpose()?;
    out.finish()?;
    abandon(outcome.workers);
    reading.finish(outcome.totals).map(|()| 0)
}
