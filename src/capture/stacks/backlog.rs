//! The queue between the threads that drain the rings and the pipeline. It never blocks: the drain bounds it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_channel::Sender;

use crate::perfdata::RecordType;
use crate::perfdata::record::write_record;

/// The end that blocks enter.
#[derive(Clone)]
pub struct Backlog {
    sender: Sender<Vec<u8>>,
    bytes: Arc<AtomicUsize>,
}

impl Backlog {
    /// Also gives the blocks, which end when every clone of the backlog is gone.
    pub fn new() -> (Self, impl Iterator<Item = Vec<u8>> + Send) {
        let ((sender, receiver), bytes) = (crossbeam_channel::unbounded(), Arc::<AtomicUsize>::default());
        let backlog = Self { sender, bytes: bytes.clone() };
        (backlog, receiver.into_iter().inspect(move |block| _ = bytes.fetch_sub(block.len(), Relaxed)))
    }

    pub fn push(&self, block: Vec<u8>) {
        self.bytes.fetch_add(block.len(), Relaxed);
        // If nothing receives, the stage has failed, and says why when it is finished.
        let _ = self.sender.send(block);
    }

    pub fn end_round(&self) {
        self.push_empty(RecordType::FINISHED_ROUND);
    }

    /// Pushes a record that is only a header.
    pub fn push_empty(&self, kind: RecordType) {
        let mut record = Vec::new();
        write_record(&mut record, kind, 0, |_| {});
        self.push(record);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}
