//! The stage of `record` between the rings and the file.
//!
//! It runs the pipeline on the live records. Stack snapshots become ordinary call chains, context switches become
//! off-CPU samples, and the places that samples hit are noted for build ids and saved names.

mod backlog;
mod plan;
mod rewrite;
mod sleepers;
mod summary;
mod waits;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use hashbrown::HashMap;

use self::backlog::{Intake, Outlet};
pub use self::plan::{Plan, off_cpu_event, request_snapshot};
use self::rewrite::{Rewrite, Treatment};
use self::summary::Tally;
use self::waits::Waits;
use crate::perfdata::read::Block;
use crate::perfdata::record::write_record;
use crate::perfdata::{AttrFlags, EventDesc, RecordType};
use crate::pipeline::{self, Session};
use crate::symbols::{Dso, Library, SavedNames, Settings};

/// A record leaves the pipeline after two rounds, and its reader needs two more. Further empty ones change nothing.
const USEFUL_EMPTY_ROUNDS: u32 = 4;

/// The running stage.
pub struct Stacks {
    intake: Intake,
    empty_rounds: u32,
    stage: JoinHandle<Result<Finished>>,
    library: Arc<Library>,
    snapshot_size: u32,
    off_cpu: Option<EventDesc>,
    /// Looks at threads that were already waiting, and counts those that it may not.
    inspector: Option<JoinHandle<u64>>,
    uninspected: u64,
}

pub struct Outcome {
    pub library: Arc<Library>,
    /// The offsets that were hit in each DSO, sorted.
    pub hits: Vec<(Arc<Dso>, Vec<u64>)>,
    /// What to tell the user about the stacks, if any were unwound.
    pub summary: Option<String>,
}

#[derive(Default)]
struct Finished {
    hits: HashMap<u32, (Arc<Dso>, Vec<u64>)>,
    tally: Tally,
}

impl Stacks {
    /// `write` runs on another thread, and gets whole records as the file is to hold them.
    pub fn start(plan: Plan, write: impl FnMut(&[u8]) -> Result<()> + Send + 'static) -> Result<Self> {
        let events = &plan.header.events;
        let library = Arc::new(Library::new(
            Settings { live: true, ..plan.settings.clone() },
            &plan.header,
            SavedNames::default(),
        ));
        if plan.notes_hits && events.iter().any(|event| !event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)) {
            library.warm_kernel();
        }
        let (intake, outlet) = backlog::backlog(events, backlog::roomy_size(pipeline::thread_count()))?;
        let snapshot_size = events.iter().map(|event| event.attr.sample_stack_user).max().unwrap_or(0);
        let off_cpu = plan.off_cpu.and_then(|event| events.get(event).cloned());
        let for_stage = library.clone();
        let stage = thread::Builder::new().spawn(move || run(plan, for_stage, outlet, write))?;
        Ok(Self { intake, empty_rounds: 0, stage, library, snapshot_size, off_cpu, inspector: None, uninspected: 0 })
    }

    /// Takes a copy of whole records. It waits only if the output has stalled for long.
    pub fn push(&mut self, records: &[u8]) {
        if !records.is_empty() {
            self.empty_rounds = 0;
            self.intake.push(records);
        }
    }

    /// To be called after each pass over all rings, also one that found nothing.
    pub fn end_round(&mut self) {
        if self.empty_rounds <= USEFUL_EMPTY_ROUNDS || self.off_cpu.is_some() {
            self.empty_rounds = self.empty_rounds.saturating_add(1);
            let mut record = Vec::new();
            write_record(&mut record, RecordType::FINISHED_ROUND, 0, |_| {});
            self.intake.push(&record);
            self.intake.flush();
        }
    }

    /// Whether the stage has stopped, for a reason that [`Self::finish`] gives.
    pub fn has_failed(&self) -> bool {
        self.stage.is_finished()
    }

    /// Says that the events have been enabled, on these (pid, tid) among others, which may be waiting already.
    pub fn enabled(&mut self, threads: &[(i32, i32)]) {
        self.join_inspector();
        if let Some(event) = self.off_cpu.clone() {
            // The records of the threads' mappings must come first.
            self.intake.flush();
            let (threads, mut intake) = (threads.to_vec(), self.intake.clone());
            self.inspector = Some(thread::spawn(move || sleepers::push_sleepers(&event, &threads, &mut intake)));
        }
    }

    /// Says that the events have been disabled, which ends all waits.
    pub fn disabled(&mut self) {
        self.join_inspector();
        if let Some(event) = &self.off_cpu {
            sleepers::push_end(event, &mut self.intake);
        }
    }

    fn join_inspector(&mut self) {
        let refused = self.inspector.take().and_then(|inspector| inspector.join().ok());
        self.uninspected = self.uninspected.max(refused.unwrap_or(0));
    }

    /// Waits until everything is written.
    pub fn finish(mut self) -> Result<Outcome> {
        self.disabled();
        self.intake.flush();
        let shortened = self.intake.shortened;
        drop(self.intake);
        let Finished { hits, tally } = self.stage.join().map_err(|_| anyhow!("the unwinding thread failed"))??;
        let mut hits: Vec<_> = hits.into_values().collect();
        hits.sort_by_key(|(dso, _)| dso.id());
        for (_, offsets) in &mut hits {
            offsets.sort_unstable();
            offsets.dedup();
        }
        let uninspected = (self.uninspected != 0).then(|| {
            format!(
                "{} threads could not be inspected, so waits that they had already begun are missing. \
                 That takes the right to trace them: run as root, or with CAP_SYS_PTRACE.",
                self.uninspected
            )
        });
        let lines = tally.summary(self.snapshot_size, shortened).into_iter().chain(uninspected);
        Ok(Outcome { library: self.library, hits, summary: lines.reduce(|above, line| above + "\n  " + &line) })
    }
}

fn run(
    plan: Plan,
    library: Arc<Library>,
    outlet: Outlet,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Finished> {
    let file_events = plan.file_events();
    let treatments = file_events.iter().enumerate().map(|(index, event)| Treatment {
        rewritten: plan.is_unwound(index).then_some(event.attr),
        is_off_cpu: plan.off_cpu == Some(index),
    });
    let sink = Rewrite { treatments: treatments.collect(), tables: Arc::default(), notes_hits: plan.notes_hits };
    let mut waits = plan.off_cpu.map(|event| Waits::new(&file_events, event)).transpose()?;
    let session = Session::new(plan.header, library)?;
    let everything =
        pipeline::Plan { wants: |_| true, expand_counters: false, merge_deferred: false, ..pipeline::Plan::default() };

    let (mut finished, mut converted) = (Finished::default(), Vec::new());
    let blocks = outlet.map(|bytes| Ok(Block::from(bytes)));
    let outcome = pipeline::run(&session, blocks, &everything, &sink, |output| {
        finished.tally.merge(output.tally);
        for (dso, offset) in output.hits {
            finished.hits.entry(dso.id()).or_insert_with(|| (dso, Vec::new())).1.push(offset);
        }
        let Some(waits) = &mut waits else { return write(&output.records) };
        converted.clear();
        waits.convert(&output.records, &mut converted);
        write(&converted)
    })?;
    outcome.totals.damage.map_or(Ok(finished), Err)
}
