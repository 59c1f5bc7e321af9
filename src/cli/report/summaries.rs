//! The reports that need no profile.

use std::io::Write;

use anyhow::Result;

use super::flags::{Flags, Summary};
use crate::cli::shared::{Input, Output};
use crate::perfdata::RecordType;
use crate::perfdata::bytes::Cursor;
use crate::perfdata::sample::ReadValues;
use crate::pipeline::{self, Batch, Plan, Sink};
use crate::view::dump::Dump;
use crate::view::report::summaries::{ThreadCounts, print_stats, print_tasks, print_thread_counts};

pub fn print(summary: Summary, flags: &Flags, input: Input, mut out: Output) -> Result<u8> {
    let Input { session, blocks, reading } = input;
    let totals = if summary == Summary::Dump {
        let plan = Plan { file_order: flags.dumps_in_file_order, ..Dump::plan(&session.header) };
        let dump = Dump::new(&session, &reading.path);
        pipeline::run(&session, blocks, &plan, &dump, |text| Ok(out.write_all(text.as_ref())?))?.totals
    } else {
        let is_stats = summary == Summary::Stats;
        let plan = Plan { file_order: is_stats, keep_exited_threads: !is_stats, ..ReadRecords::plan() };
        let mut outcome = pipeline::run(&session, blocks, &plan, &ReadRecords, |_| Ok(()))?;
        if !is_stats {
            print_tasks(&mut out, &outcome.machine.threads.snapshots(), summary == Summary::Mappings)?;
        }
        outcome.totals
    };
    if matches!(summary, Summary::Dump | Summary::Stats) {
        print_stats(&mut out, &session.header, &totals, !flags.table.keep_empty)?;
    }
    out.finish()?;
    reading.finish(totals).map(|()| 0)
}

/// `--threads`, from a pass of its own.
pub fn print_threads(flags: &Flags, input: Input, out: &mut Output) -> Result<()> {
    let mut counts = ThreadCounts::new();
    let add = |values: Vec<((i32, i32), usize, u64)>| {
        for (thread, event, value) in values {
            let count = counts.entry(thread).or_default().entry(event).or_default();
            *count = count.saturating_add(value);
        }
        Ok(())
    };
    pipeline::run(&input.session, input.blocks, &ReadRecords::plan(), &ReadRecords, add)?;
    print_thread_counts(out, &input.session.header, &counts, flags.raw_thread_counts)
}

/// Gives the thread, event and count of each READ record.
struct ReadRecords;

impl ReadRecords {
    fn plan() -> Plan {
        Plan { wants: |kind| kind == RecordType::READ, most_workers: 1, ..Plan::default() }
    }
}

impl Sink for ReadRecords {
    type Worker = ();
    type Output = Vec<((i32, i32), usize, u64)>;

    fn worker(&self) {}

    fn process(&self, (): &mut (), batch: &Batch<'_>) -> Result<Self::Output> {
        let read = |item: pipeline::Item<'_>| {
            let mut body = Cursor(item.record.body());
            let thread = (body.i32()?, body.i32()?);
            let first = ReadValues::parse(item.attr.read_format, &mut body)?.iter().next().unwrap_or_default();
            Ok((thread, item.event_index, first.value))
        };
        batch.items().map(read).collect()
    }
}
