//! The queue between the thread that drains the rings and the unwinding threads.
//!
//! Draining must not wait, and memory must stay bounded, so the longer the queue the less of each snapshot joins it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use crate::perfdata::record::write_record;
use crate::perfdata::routing::Router;
use crate::perfdata::{Attr, EventDesc, RawRecord, RecordType, Sample, SampleType};

const BLOCK_SIZE: usize = 256 << 10;
/// Enough for the innermost frames, which are the ones that frame pointers miss.
const SHORT_SNAPSHOT: usize = 1024;

/// How many queued bytes keep whole snapshots: a second's worth for each CPU, within reason.
pub(super) fn roomy_size(cpus: usize) -> usize {
    (cpus * (32 << 20)).clamp(64 << 20, 512 << 20)
}

#[derive(Default)]
struct Queue {
    bytes: AtomicUsize,
    is_abandoned: AtomicBool,
}

/// The end that records enter. Each clone fills blocks of its own.
#[derive(Clone)]
pub(super) struct Intake {
    events: Arc<(Router, Vec<Attr>)>,
    has_snapshots: bool,
    sender: Sender<Vec<u8>>,
    queue: Arc<Queue>,
    roomy: usize,
    block: Vec<u8>,
    /// How many snapshots were cut.
    pub shortened: u64,
}

/// The end that blocks leave.
pub(super) struct Outlet {
    receiver: Receiver<Vec<u8>>,
    queue: Arc<Queue>,
}

pub(super) fn backlog(events: &[EventDesc], roomy: usize) -> anyhow::Result<(Intake, Outlet)> {
    let ((sender, receiver), queue) = (crossbeam_channel::unbounded(), Arc::<Queue>::default());
    let intake = Intake {
        events: Arc::new((Router::new(events)?, events.iter().map(|event| event.attr).collect())),
        has_snapshots: events.iter().any(|event| event.attr.sample_type.contains(SampleType::STACK_USER)),
        sender,
        queue: queue.clone(),
        roomy,
        block: Vec::new(),
        shortened: 0,
    };
    Ok((intake, Outlet { receiver, queue }))
}

impl Intake {
    pub fn push(&mut self, records: &[u8]) {
        if !self.has_snapshots {
            return self.block.extend_from_slice(records);
        }
        for record in RawRecord::all_in(records) {
            if self.push_snapshot(record).is_none() {
                self.block.extend_from_slice(record.bytes);
            }
            if self.block.len() >= BLOCK_SIZE {
                self.flush();
                self.block.reserve(BLOCK_SIZE + usize::from(u16::MAX));
            }
        }
    }

    /// Copies a sample without the part of its snapshot that the kernel left empty, or that there is no room for.
    fn push_snapshot(&mut self, record: RawRecord<'_>) -> Option<()> {
        let (router, attrs) = &*self.events;
        let route = router.route(record).ok()?.filter(|_| record.kind == RecordType::SAMPLE)?;
        let attr =
            attrs.get(usize::from(route.event)).filter(|attr| attr.sample_type.contains(SampleType::STACK_USER))?;
        let mut sample = Sample::parse(attr, record).ok()?;
        let allowed = match self.queue.bytes.load(Relaxed) * 2 / self.roomy {
            0 | 1 => usize::MAX,
            2 => SHORT_SNAPSHOT,
            _ => 0,
        };
        if sample.user_stack.len() > allowed {
            sample.user_stack = &sample.user_stack[..allowed];
            self.shortened += 1;
        }
        write_record(&mut self.block, record.kind, record.misc, |out| sample.write_body(attr, out));
        Some(())
    }

    pub fn flush(&mut self) {
        // Only a stalled output gets this far. The rings then fill, and the kernel counts what is lost.
        while self.queue.bytes.load(Relaxed) > 3 * self.roomy && !self.queue.is_abandoned.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.queue.bytes.fetch_add(self.block.len(), Relaxed);
        // If the outlet is gone, the stage has failed, and says why when it is finished.
        let _ = self.sender.send(std::mem::take(&mut self.block));
    }
}

impl Iterator for Outlet {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        self.receiver.recv().ok().inspect(|block| _ = self.queue.bytes.fetch_sub(block.len(), Relaxed))
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.queue.is_abandoned.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::stacks::request_snapshot;

    #[test]
    fn a_long_queue_shortens_snapshots_and_keeps_every_sample() {
        let mut attr = Attr::default();
        request_snapshot(&mut attr, 32768);
        let mut record = Vec::new();
        let sample = Sample { user_stack: &[7; 32768], ..Sample::default() };
        write_record(&mut record, RecordType::SAMPLE, 0, |out| sample.write_body(&attr, out));

        let (mut intake, outlet) = backlog(&[EventDesc { attr, ..EventDesc::default() }], 1 << 20).unwrap();
        (0..5000).for_each(|_| intake.push(&record));
        intake.flush();
        let shortened = intake.shortened;
        drop(intake);

        let queued = outlet.collect::<Vec<_>>().concat();
        let length = |record| Sample::parse(&attr, record).unwrap().user_stack.len();
        let mut lengths: Vec<_> = RawRecord::all_in(&queued).map(length).collect();
        assert_eq!(lengths.len(), 5000);
        assert_eq!(lengths.iter().filter(|&&length| length < 32768).count() as u64, shortened);
        lengths.dedup();
        assert_eq!(lengths, [32768, SHORT_SNAPSHOT, 0]);
        assert!(queued.len() < 2 << 20, "{}", queued.len());
    }
}
