//! The sink that sums samples into a profile.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::pass::{Part, Pass, Tools};
use super::{Profile, Spec};
use crate::perfdata::{RecordType, Sample};
use crate::pipeline::{self, Batch, Session, Sink};
use crate::sys::threads;

/// Call trees are printed by recursion, and a stack can be thousands of frames deep.
const THREAD_STACK_SIZE: usize = 32 << 20;

/// A sink whose result can be taken while the pipeline runs.
pub struct Collector<'a> {
    session: &'a Session,
    spec: &'a Spec,
    /// One per worker, which holds its lock for a batch at a time.
    parts: Vec<Mutex<Part>>,
    workers_started: AtomicUsize,
}

pub struct Worker {
    part: usize,
    tools: Tools,
}

impl<'a> Collector<'a> {
    pub fn new(session: &'a Session, spec: &'a Spec) -> Result<Self> {
        // Merging and tables run on this pool.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(pipeline::thread_count()).stack_size(THREAD_STACK_SIZE);
        pool.build_global().err().and_then(threads::pool_refusal).map_or(Ok(()), Err)?;
        let parts = (0..pipeline::thread_count()).map(|_| Mutex::new(Part::new(spec))).collect();
        Ok(Self { session, spec, parts, workers_started: AtomicUsize::new(0) })
    }

    /// The samples since the last call.
    pub fn take(&self) -> Profile {
        let take = |index| std::mem::replace(&mut *self.part(index), Part::new(self.spec)).profile;
        Profile::merge_all((0..self.parts.len()).map(take).collect())
    }

    fn part(&self, index: usize) -> MutexGuard<'_, Part> {
        self.parts[index % self.parts.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for Collector<'_> {
    type Worker = Worker;
    type Output = ();

    fn worker(&self) -> Worker {
        let part = self.workers_started.fetch_add(1, Ordering::Relaxed);
        Worker { part, tools: Tools::new(self.session) }
    }

    fn process(&self, worker: &mut Worker, batch: &Batch<'_>) -> Result<()> {
        let mut part = self.part(worker.part);
        let mut pass = Pass::new(self.session, self.spec, &mut part, &mut worker.tools, batch);
        let mut sample = Sample::default();
        for item in batch.items() {
            if let (RecordType::SAMPLE, Some(target)) = (item.record.kind, &self.spec.events.targets[item.event_index])
            {
                item.read_sample(&mut sample)?;
                pass.sample(&item, &sample, target)?;
            }
        }
        pass.flush();
        Ok(())
    }
}
