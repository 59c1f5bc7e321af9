//! The parallel data path: records in, resolved samples out.
//!
//! One sequencer puts records in time order, applies the side-band ones to the machine, and cuts the rest into
//! batches that carry snapshots of their threads. Workers run a [`Sink`] on the batches. Their outputs come back in
//! the order of the batches, so one thread and many give the same result.

mod batch;
mod filter;
mod frames;
mod intake;
mod ordering;
mod rewrite;
mod sequencer;
mod session;
mod time_ranges;
mod totals;

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow};
use crossbeam_channel::bounded;

pub use self::batch::{Batch, Item};
pub use self::filter::Filter;
pub use self::frames::{Frame, Frames};
use self::intake::Intake;
pub use self::rewrite::EventSwitch;
use self::sequencer::Sequencer;
pub use self::session::Session;
pub use self::time_ranges::TimeRanges;
pub use self::totals::{EventTotals, Totals};
use crate::machine::Machine;
use crate::perfdata::RecordType;
use crate::perfdata::read::Block;
use crate::sys::files::check_mapped_files;
use crate::sys::threads;

/// Past this the sequencer is the limit, and each worker costs memory.
const MAX_WORKERS: usize = 32;
/// Keeps the workers busy while the sequencer reads and sorts the next round.
const BATCHES_AHEAD: usize = 32;

/// What to do with each batch.
pub trait Sink: Sync {
    /// State that one thread keeps from batch to batch.
    type Worker: Send;
    type Output: Send;

    fn worker(&self) -> Self::Worker;
    fn process(&self, worker: &mut Self::Worker, batch: &Batch<'_>) -> Result<Self::Output>;
}

/// What a sink needs of the sequencer.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Which records become items. Those written by tools, such as FINISHED_ROUND, come as soon as they are read.
    pub wants: fn(RecordType) -> bool,
    /// Take records as they are stored, not by time.
    pub file_order: bool,
    /// One, for sinks whose state must see every batch. With none the caller does it all, which suits a trickle.
    pub most_workers: usize,
    /// Turn a sample with counter values into one sample per counter, whose period is the counter's increase.
    pub expand_counters: bool,
    /// Hold a sample whose user call chain comes in a later record, and join the two.
    pub merge_deferred: bool,
    pub switch: EventSwitch,
    /// Remember every thread, for a sink that reads the machine at the end.
    pub keep_exited_threads: bool,
    /// The size of the records in a batch. Handing a batch over costs several thread switches, so the default is
    /// as large as it can be while the text that is made of it stays in cache.
    pub batch_bytes: usize,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            wants: |kind| kind == RecordType::SAMPLE,
            file_order: false,
            most_workers: MAX_WORKERS,
            expand_counters: true,
            merge_deferred: true,
            switch: EventSwitch::default(),
            keep_exited_threads: false,
            batch_bytes: 128 << 10,
        }
    }
}

/// What a run leaves behind.
pub struct Outcome<Worker> {
    pub workers: Vec<Worker>,
    pub totals: Totals,
    pub machine: Machine,
}

/// How many threads analysis uses: `RPERF_THREADS`, or else one per CPU.
pub fn thread_count() -> usize {
    let chosen = std::env::var("RPERF_THREADS").ok().and_then(|count| count.trim().parse::<NonZero<usize>>().ok());
    chosen.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get).min(MAX_WORKERS)
}

/// Runs `sink` over all records, and calls `emit` on this thread with each batch's output, in order.
///
/// An error from the sink or from `emit` stops the run. Damaged input only ends it early: what came before is
/// processed, and the error is left in [`Totals::damage`].
pub fn run<S: Sink>(
    session: &Session,
    blocks: impl Iterator<Item = Result<Block>> + Send,
    plan: &Plan,
    sink: &S,
    mut emit: impl FnMut(S::Output) -> Result<()>,
) -> Result<Outcome<S::Worker>> {
    let worker_count = thread_count().min(plan.most_workers);
    // Threads that take turns on a CPU leave it idle in between, so the sequencer counts as one of the workers.
    let sequencer_helps = worker_count > 1 && worker_count == thread_count();
    let sequencer = Sequencer::new(session, plan)?;
    if worker_count == 0 {
        let (mut worker, mut result) = (sink.worker(), Ok(()));
        let (totals, machine) = sequencer.run(blocks, |batch| {
            result = sink.process(&mut worker, &batch).and_then(&mut emit);
            result.is_ok()
        });
        return result.map(|()| Outcome { workers: vec![worker], totals, machine });
    }
    thread::scope(|scope| {
        let (batches, batch_queue) = bounded::<Batch<'_>>(BATCHES_AHEAD.max(2 * worker_count));
        // Long enough that the others go on while one worker loads a large binary.
        let (places, place_queue) = bounded(4 * worker_count + 16);
        let (spent, spent_queue) = crossbeam_channel::unbounded();
        let intake = Arc::new(Intake::new(sink, batch_queue, places, spent));
        // Weak, so that the queues close once the other workers have given up.
        let helped = Arc::downgrade(&intake);
        let work = move || {
            let mut worker = sink.worker();
            intake.work(&mut worker);
            worker
        };
        let workers = std::iter::repeat_n(work, worker_count - usize::from(sequencer_helps));
        let workers: Vec<_> = workers.map(|work| threads::spawn_in(scope, work)).collect::<Result<_, _>>()?;
        let sequencer = threads::spawn_in(scope, move || {
            let mut helper = sequencer_helps.then(|| sink.worker());
            let (totals, machine) = sequencer.run(blocks, |batch| {
                if let Some((helper, intake)) = helper.as_mut().filter(|_| batches.is_full()).zip(helped.upgrade()) {
                    intake.help(helper);
                }
                spent_queue.try_iter().for_each(drop);
                batches.send(batch).is_ok()
            });
            drop(batches);
            if let Some((helper, intake)) = helper.as_mut().zip(helped.upgrade()) {
                intake.work(helper);
            }
            (totals, machine, helper)
        })?;
        for output in place_queue {
            let output = output.recv().map_err(|_| anyhow!("a worker thread failed"))?;
            // What a file has lost reads as zeros, which must be neither shown nor taken for damage.
            if !session.library.is_live() {
                check_mapped_files()?;
            }
            emit(output?)?;
        }
        let (totals, machine, helper) = sequencer.join().map_err(|_| anyhow!("the sequencer thread failed"))?;
        let workers = workers.into_iter().map(|worker| worker.join().map_err(|_| anyhow!("a worker thread failed")));
        Ok(Outcome { workers: workers.chain(helper.map(Ok)).collect::<Result<_>>()?, totals, machine })
    })
}
