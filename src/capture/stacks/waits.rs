//! Off-CPU time: pairing the stack with which a thread left its CPU with the moment when it came back.

use hashbrown::HashMap;

use crate::perfdata::record::{misc, write_record};
use crate::perfdata::routing::Router;
use crate::perfdata::{Attr, EventDesc, RawRecord, RecordType, Sample};

/// The period of the samples that rperf makes up for the off-CPU event. The kernel's have 1. With a thread, such a
/// sample says that the thread was found waiting; with none, that recording stops.
pub(super) const SYNTHESIZED: u64 = 0;

pub(super) struct Waits {
    router: Router,
    event: u16,
    attr: Attr,
    by_thread: HashMap<i32, Wait>,
}

struct Wait {
    /// The sample, already unwound.
    record: Vec<u8>,
    /// Whether the switch that follows the sample has been seen.
    has_left: bool,
}

impl Waits {
    /// `events` are the file's.
    pub fn new(events: &[EventDesc], event: usize) -> anyhow::Result<Self> {
        let (router, attr) = (Router::new(events)?, events[event].attr);
        Ok(Self { router, event: event as u16, attr, by_thread: HashMap::new() })
    }

    /// Copies time-ordered records to `out`, with one sample for each wait in place of the off-CPU event's own.
    pub fn convert(&mut self, records: &[u8], out: &mut Vec<u8>) {
        for record in RawRecord::all_in(records) {
            let route = self.router.route(record).ok().flatten();
            match (record.kind, route.filter(|route| route.event == self.event)) {
                (RecordType::SAMPLE, Some(_)) => self.begin(record, out),
                (RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE, Some(route))
                    if record.misc & misc::SWITCH_OUT == 0 =>
                {
                    if let Some(wait) = self.by_thread.remove(&route.tid) {
                        self.end(&wait, route.time, out);
                    }
                }
                (RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE, Some(route)) => {
                    // A preempted thread is not blocked. If one leaves twice its return was lost, and so is the wait.
                    if let Some(wait) = self.by_thread.get_mut(&route.tid)
                        && (std::mem::replace(&mut wait.has_left, true) || record.misc & misc::SWITCH_OUT_PREEMPT != 0)
                    {
                        self.by_thread.remove(&route.tid);
                    }
                }
                (kind, _) => {
                    if let (RecordType::EXIT, Some(route)) = (kind, route) {
                        self.by_thread.remove(&route.tid);
                    }
                    out.extend_from_slice(record.bytes);
                }
            }
        }
    }

    fn begin(&mut self, record: RawRecord<'_>, out: &mut Vec<u8>) {
        let Ok(sample) = Sample::parse(&self.attr, record) else { return };
        let (tid, is_synthesized) = (sample.who.tid, sample.period == SYNTHESIZED);
        let wait = || Wait { record: record.bytes.to_vec(), has_left: is_synthesized };
        if is_synthesized && tid == -1 {
            let mut waits: Vec<_> = self.by_thread.drain().collect();
            waits.sort_unstable_by_key(|(tid, _)| *tid);
            waits.iter().for_each(|(_, wait)| self.end(wait, sample.who.time, out));
        } else if is_synthesized {
            self.by_thread.entry(tid).or_insert_with(wait);
        } else if sample.callchain.is_empty() {
            // Kernel threads and the idle task wait by design, and a dead thread never comes back.
            self.by_thread.remove(&tid);
        } else {
            self.by_thread.insert(tid, wait());
        }
    }

    fn end(&self, wait: &Wait, time: u64, out: &mut Vec<u8>) {
        let Some(Ok(mut sample)) = RawRecord::first_in(&wait.record).map(|record| Sample::parse(&self.attr, record))
        else {
            return;
        };
        // It carries the time at which the wait ended, which keeps the file in order.
        (sample.period, sample.who.time) = (time.saturating_sub(sample.who.time), time);
        if wait.has_left && sample.period != 0 {
            write_record(out, RecordType::SAMPLE, sample.misc, |out| sample.write_body(&self.attr, out));
        }
    }
}
