//! What `report` prints instead of, or after, its tables: `--stats`, `--tasks`, `--mmaps` and `--threads`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;

use super::percent_of;
use crate::machine::Thread;
use crate::perfdata::{Header, RecordType};
use crate::pipeline::Totals;

pub fn print_stats(out: &mut dyn Write, header: &Header, totals: &Totals, skip_empty: bool) -> Result<()> {
    let mut counts = totals.records.clone();
    counts.insert(RecordType::SAMPLE, totals.sample_records + totals.unknown_samples);
    let all: u64 = counts.values().sum();
    writeln!(out, "\nAggregated stats:\n{:>20} events: {all:10}", "TOTAL")?;
    for (kind, name) in (0..=u8::MAX).map(|kind| RecordType(kind.into())).filter_map(|kind| Some((kind, kind.name()?)))
    {
        match counts.get(&kind).copied().unwrap_or(0) {
            0 if skip_empty => {}
            0 => writeln!(out, "{name:>20} events: {:10}", 0)?,
            count => writeln!(out, "{name:>20} events: {count:10}  ({:4.1}%)", percent_of(count, all))?,
        }
    }
    for (event, totals) in header.events.iter().zip(&totals.events) {
        if skip_empty && totals.samples == 0 && totals.lost_samples == 0 {
            continue;
        }
        writeln!(out, "{} stats:", event.name)?;
        if totals.samples > 0 || !skip_empty {
            writeln!(out, "{:>20} events: {:10}", "SAMPLE", totals.samples)?;
        }
        if totals.lost_samples > 0 {
            writeln!(out, "{:>20} events: {:10}", "LOST_SAMPLES", totals.lost_samples)?;
        }
    }
    Ok(())
}

/// Each thread below its parent. `threads` is sorted by tid.
pub fn print_tasks(out: &mut dyn Write, threads: &[Thread], with_mappings: bool) -> Result<()> {
    let mut children = BTreeMap::<i32, Vec<&Thread>>::new();
    for thread in threads.iter().filter(|thread| thread.tid != -1) {
        children.entry(thread.parent_tid).or_default().push(thread);
    }
    writeln!(out, "# {:>8} {:>8} {:>8}  comm", "pid", "tid", "ppid")?;
    // Reused tids can make cycles, so every list is taken as a start in the end.
    while let Some((_, first)) = children.pop_first() {
        let mut pending: Vec<(&Thread, usize)> = first.into_iter().rev().map(|thread| (thread, 1)).collect();
        while let Some((thread, depth)) = pending.pop() {
            let Thread { pid, tid, parent_tid, comm, .. } = thread;
            let indent = if *tid == 0 { 0 } else { depth.min(MAX_INDENT) };
            writeln!(out, "  {pid:8} {tid:8} {parent_tid:8} |{:indent$}{comm}", "")?;
            for mapping in thread.space.iter().filter(|_| with_mappings) {
                let (start, end, dso) = (mapping.start, mapping.end, &mapping.dso);
                let access = if mapping.is_executable() { "r-xp" } else { "rw-p" };
                let offset = dso.shown_offset(mapping.offset(start, 0));
                let id = dso.build_id().map(|id| id.to_string()).unwrap_or_default();
                writeln!(
                    out,
                    "{:1$}{start:x}-{end:x} {access} {offset:08x} {id} {2}",
                    "",
                    32 + indent,
                    dso.long_name()
                )?;
            }
            pending.extend(children.remove(tid).unwrap_or_default().into_iter().rev().map(|child| (child, indent + 1)));
        }
    }
    Ok(())
}

/// Keeps the output of a long chain of forks linear in its length.
const MAX_INDENT: usize = 200;

/// What each thread counted, by (pid, tid) and then by event.
pub type ThreadCounts = BTreeMap<(i32, i32), BTreeMap<usize, u64>>;

pub fn print_thread_counts(out: &mut dyn Write, header: &Header, counts: &ThreadCounts, is_raw: bool) -> Result<()> {
    let entries = || counts.iter().flat_map(|(&ids, row)| row.iter().map(move |(&event, &count)| (ids, event, count)));
    let mut rows: Vec<Vec<String>> = vec![vec!["PID".into(), "TID".into()]];
    if is_raw {
        rows[0].extend(["Name", "Raw", "Count"].map(String::from));
        rows.extend(entries().map(|((pid, tid), event, count)| {
            let event = &header.events[event];
            vec![
                pid.to_string(),
                tid.to_string(),
                event.name.clone(),
                format!("{:x}", event.attr.config),
                count.to_string(),
            ]
        }));
    } else {
        let events: std::collections::BTreeSet<usize> = entries().map(|(_, event, _)| event).collect();
        rows[0].extend(events.iter().map(|&event| header.events[event].name.clone()));
        rows.extend(counts.iter().map(|((pid, tid), row)| {
            let counts = events.iter().map(|event| row.get(event).copied().unwrap_or(0).to_string());
            [pid.to_string(), tid.to_string()].into_iter().chain(counts).collect()
        }));
    }
    let widths: Vec<usize> =
        (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0)).collect();
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}")).collect();
        writeln!(out, "{} {}", if index == 0 { '#' } else { ' ' }, cells.join("  "))?;
    }
    Ok(())
}
