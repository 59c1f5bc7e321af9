//! How batches reach workers, and how their outputs stay in order.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded};

use super::{Batch, Sink};

/// Where one batch's output will arrive.
pub(super) type Place<S> = Receiver<Result<<S as Sink>::Output>>;

struct Queues<'a, S: Sink> {
    batches: Receiver<Batch<'a>>,
    places: Sender<Place<S>>,
}

/// What the workers share. The queues close when it is dropped.
pub(super) struct Intake<'a, 's, S: Sink> {
    sink: &'s S,
    /// Under one lock a worker takes a batch and the next place for an output, which keeps the two in step.
    queues: Mutex<Queues<'a, S>>,
    /// Batches go back to be dropped. Otherwise each reference count in them would move from core to core.
    spent: Sender<Batch<'a>>,
}

impl<'a, 's, S: Sink> Intake<'a, 's, S> {
    pub fn new(sink: &'s S, batches: Receiver<Batch<'a>>, places: Sender<Place<S>>, spent: Sender<Batch<'a>>) -> Self {
        Self { sink, queues: Mutex::new(Queues { batches, places }), spent }
    }

    /// Processes batches until there are no more, or nobody wants their outputs.
    pub fn work(&self, worker: &mut S::Worker) {
        while let Ok(queues) = self.queues.lock()
            && let Ok(batch) = queues.batches.recv()
            && self.process(worker, batch, queues)
        {}
    }

    /// Processes one batch, unless that would mean waiting for it.
    pub fn help(&self, worker: &mut S::Worker) {
        if let Ok(queues) = self.queues.try_lock()
            && let Ok(batch) = queues.batches.try_recv()
        {
            self.process(worker, batch, queues);
        }
    }

    /// Tells whether the output was wanted.
    fn process(&self, worker: &mut S::Worker, batch: Batch<'a>, queues: MutexGuard<'_, Queues<'a, S>>) -> bool {
        let (output, place) = bounded(1);
        let has_place = queues.places.send(place).is_ok();
        drop(queues);
        let is_wanted = has_place && output.send(self.sink.process(worker, &batch)).is_ok();
        let _ = self.spent.send(batch);
        is_wanted
    }
}
