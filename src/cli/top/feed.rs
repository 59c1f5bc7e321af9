//! The pipeline on live records, running beside the display.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, unbounded};

use crate::capture::Consumer;
use crate::capture::stacks::Backlog;
use crate::perfdata::read::Block;
use crate::perfdata::record::misc;
use crate::perfdata::{CpuMode, Record, RecordType};
use crate::pipeline::{self, Batch, EventSwitch, Plan, Session, Sink};
use crate::profile::{Collector, Profile, Spec};
use crate::sys::threads;

/// Waking the pipeline's threads costs more than a hundred samples do, so records wait this long or until there are
/// so many bytes.
const LONGEST_WAIT: Duration = Duration::from_millis(150);
const MOST_WAITING: usize = 4 << 20;
/// A record that means nothing else here, and that the sequencer passes on at once.
const MARK: RecordType = RecordType::FINISHED_INIT;
/// A refresh goes ahead without the latest samples if they take longer, as they do while a large binary is loaded.
const PATIENCE: Duration = Duration::from_millis(100);
/// Each worker learns the same places anew, and one keeps up with many times this many CPUs. Fewer need none.
const CPUS_PER_WORKER: usize = 4;

/// Where the rings' records enter.
pub struct Inlet {
    backlog: Backlog,
    waiting: Vec<Vec<u8>>,
    waiting_bytes: usize,
    /// How many of the blocks belong to rounds that have ended.
    ended: usize,
    since: Instant,
}

impl Inlet {
    /// Sends on what waits. The latest round stays one of its own, which lets all before it through at once.
    pub fn flush(&mut self) {
        if self.ended > 0 {
            self.send_round(self.ended);
        }
        self.send_round(self.waiting.len());
        (self.waiting_bytes, self.ended, self.since) = (0, 0, Instant::now());
    }

    fn send_round(&mut self, blocks: usize) {
        self.waiting.drain(..blocks).for_each(|block| self.backlog.push(block));
        self.backlog.end_round();
    }

    /// [`Feed::take`] waits for this to come through.
    pub fn mark(&self) {
        self.backlog.push_empty(MARK);
    }
}

impl Consumer for Inlet {
    fn push(&mut self, block: Vec<u8>) {
        self.waiting_bytes += block.len();
        self.waiting.push(block);
    }

    fn end_round(&mut self) {
        if self.since.elapsed() >= LONGEST_WAIT || self.waiting_bytes >= MOST_WAITING {
            self.flush();
        }
        self.ended = self.waiting.len();
    }

    fn backlog(&self) -> usize {
        self.backlog.bytes() + self.waiting_bytes
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Counts of samples.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub all: u64,
    pub kernel: u64,
    pub exact: u64,
    pub lost: u64,
}

/// A collector that also keeps the tally.
struct Counting {
    collector: Collector<'static>,
    tally: Mutex<Tally>,
}

impl Sink for Counting {
    type Worker = <Collector<'static> as Sink>::Worker;
    /// Whether the batch has the mark.
    type Output = bool;

    fn worker(&self) -> Self::Worker {
        self.collector.worker()
    }

    fn process(&self, worker: &mut Self::Worker, batch: &Batch<'_>) -> Result<bool> {
        self.collector.process(worker, batch)?;
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        let mut has_mark = false;
        for record in batch.records() {
            has_mark |= record.kind == MARK;
            if record.kind == RecordType::SAMPLE {
                tally.all += 1;
                tally.kernel += u64::from(record.cpu_mode() == CpuMode::Kernel);
                tally.exact += u64::from(record.misc & misc::EXACT_IP != 0);
            } else if let Ok(Record::Lost { count, .. } | Record::LostSamples { count }) = record.parse() {
                tally.lost += count;
            }
        }
        Ok(has_mark)
    }
}

pub struct Feed {
    pub session: &'static Session,
    sink: Arc<Counting>,
    marks: Receiver<()>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Feed {
    /// The pipeline runs until the inlet is dropped.
    pub fn start(session: Session, spec: Spec, switch: EventSwitch) -> Result<(Self, Inlet)> {
        // They last as long as the process, so that quitting need not wait for the pipeline to catch up.
        let (session, spec): (&Session, &Spec) = (Box::leak(session.into()), Box::leak(spec.into()));
        let sink = Arc::new(Counting { collector: Collector::new(session, spec)?, tally: Mutex::default() });
        let wants = |kind| matches!(kind, RecordType::SAMPLE | RecordType::LOST | RecordType::LOST_SAMPLES | MARK);
        let (passed, marks) = unbounded();
        let ((backlog, blocks), own_sink) = (Backlog::new(), sink.clone());
        let thread = threads::spawn(move || {
            let most_workers = pipeline::thread_count() / CPUS_PER_WORKER;
            let plan = Plan { wants, switch, most_workers, batch_bytes: usize::MAX, ..Plan::default() };
            let blocks = blocks.map(|bytes| Ok(Block::from(bytes)));
            let note = |has_mark: bool| {
                if has_mark {
                    let _ = passed.send(());
                }
                Ok(())
            };
            pipeline::run(session, blocks, &plan, &*own_sink, note)?.totals.damage.map_or(Ok(()), Err)
        })?;
        let inlet = Inlet { backlog, waiting: Vec::new(), waiting_bytes: 0, ended: 0, since: Instant::now() };
        Ok((Self { session, sink, marks, thread: Some(thread) }, inlet))
    }

    /// What has come through since the last call, up to a mark that `mark` makes. It fails if the pipeline has.
    pub fn take(&mut self, mark: impl FnOnce()) -> Result<(Profile, Tally)> {
        self.marks.try_iter().for_each(drop);
        mark();
        let _ = self.marks.recv_timeout(PATIENCE);
        if self.thread.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish()?;
        }
        let profile = self.sink.collector.take();
        Ok((profile, std::mem::take(&mut self.sink.tally.lock().unwrap_or_else(PoisonError::into_inner))))
    }

    /// Waits for the pipeline, whose inlet has been dropped.
    pub fn finish(&mut self) -> Result<()> {
        self.thread.take().map_or(Ok(()), |thread| thread.join().map_err(|_| anyhow!("the pipeline failed"))?)
    }
}
