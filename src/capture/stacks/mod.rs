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

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use hashbrown::HashMap;

pub use self::backlog::Backlog;
pub use self::plan::{Plan, off_cpu_event, request_snapshot};
use self::rewrite::{Rewrite, Treatment};
use self::sleepers::Inspector;
use self::summary::Tally;
use self::waits::Waits;
use super::Consumer;
use crate::perfdata::read::Block;
use crate::perfdata::{EventDesc, samples_kernel};
use crate::pipeline::{self, Session};
use crate::symbols::{Dso, Library, SavedNames};
use crate::sys::threads;

/// A record leaves the pipeline after two rounds, and its reader needs two more. Further empty ones change nothing.
const USEFUL_EMPTY_ROUNDS: u32 = 4;

/// The running stage.
pub struct Stacks {
    backlog: Backlog,
    empty_rounds: u32,
    stage: JoinHandle<Result<Finished>>,
    library: Arc<Library>,
    snapshot_size: u32,
    off_cpu: Option<EventDesc>,
    inspector: Option<Inspector>,
    /// How many threads that may have been waiting from the start could not be looked at.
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
        let library = Arc::new(Library::new(plan.settings.clone(), &plan.header, SavedNames::default()));
        if plan.notes_hits && samples_kernel(events) {
            library.warm_kernel();
        }
        let (backlog, blocks) = Backlog::new();
        let snapshot_size = events.iter().map(|event| event.attr.sample_stack_user).max().unwrap_or(0);
        let off_cpu = plan.off_cpu.and_then(|event| events.get(event).cloned());
        let for_stage = library.clone();
        // The first read shows that all of the stage's threads have started.
        let (ready, readiness) = mpsc::channel();
        let blocks = std::iter::once_with(move || ready.send(())).filter_map(|_| None).chain(blocks);
        let stage = threads::spawn(move || run(plan, for_stage, blocks, write))?;
        if readiness.recv().is_err() {
            return Err(join(stage).err().unwrap_or_else(|| anyhow!("the unwinding thread ended")));
        }
        Ok(Self { backlog, empty_rounds: 0, stage, library, snapshot_size, off_cpu, inspector: None, uninspected: 0 })
    }

    /// Whether the stage has stopped, for a reason that [`Self::finish`] gives.
    pub fn has_failed(&self) -> bool {
        self.stage.is_finished()
    }

    /// Says that the events have been enabled, on these (pid, tid) among others, which may be waiting already.
    pub fn enabled(&mut self, threads: &[(i32, i32)]) -> Result<()> {
        self.stop_inspector();
        if let Some(event) = self.off_cpu.clone() {
            self.inspector = Some(Inspector::start(event, threads.to_vec(), self.backlog.clone())?);
        }
        Ok(())
    }

    /// Says that the events have been disabled, which ends all waits.
    pub fn disabled(&mut self) {
        self.stop_inspector();
        if let Some(event) = &self.off_cpu {
            sleepers::push_boundary(event, &self.backlog);
        }
    }

    fn stop_inspector(&mut self) {
        let refused = self.inspector.take().map(Inspector::stop);
        self.uninspected = self.uninspected.max(refused.unwrap_or(0));
    }

    /// Waits until everything is written.
    pub fn finish(mut self) -> Result<Outcome> {
        self.disabled();
        drop(self.backlog);
        let Finished { hits, tally } = join(self.stage)?;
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
        let lines = tally.summary(self.snapshot_size).into_iter().chain(uninspected);
        Ok(Outcome { library: self.library, hits, summary: lines.reduce(|above, line| above + "\n  " + &line) })
    }
}

impl Consumer for Stacks {
    fn push(&mut self, block: Vec<u8>) {
        self.empty_rounds = 0;
        self.backlog.push(block);
    }

    fn end_round(&mut self) {
        // Off-CPU samples can also come from the inspector.
        if self.empty_rounds <= USEFUL_EMPTY_ROUNDS || self.off_cpu.is_some() {
            self.empty_rounds = self.empty_rounds.saturating_add(1);
            self.backlog.end_round();
        }
    }

    fn backlog(&self) -> usize {
        self.backlog.bytes()
    }
}

fn join(stage: JoinHandle<Result<Finished>>) -> Result<Finished> {
    stage.join().map_err(|_| anyhow!("the unwinding thread failed"))?
}

fn run(
    plan: Plan,
    library: Arc<Library>,
    blocks: impl Iterator<Item = Vec<u8>> + Send,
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
    let blocks = blocks.map(|bytes| Ok(Block::from(bytes)));
    let outcome = pipeline::run(&session, blocks, &everything, &sink, |output| {
        finished.tally.merge(output.tally);
        for (dso, offset) in output.hits {
            finished.hits.entry(dso.id()).or_insert_with(|| (dso, Vec::new())).1.push(offset);
        }
        let Some(waits) = &mut waits else { return write(&output.records) };
        converted.clear();
        waits.convert(&output.records, output.switch_endings, &mut converted);
        write(&converted)
    })?;
    finished.tally.merge(waits.map(|waits| waits.tally).unwrap_or_default());
    outcome.totals.damage.map_or(Ok(finished), Err)
}
