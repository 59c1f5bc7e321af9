//! Off-CPU time: pairing the stack with which a thread left its CPU with the moment when it came back.

use hashbrown::{HashMap, HashSet};

use super::summary::{Ending, Tally};
use crate::perfdata::record::{misc, write_record};
use crate::perfdata::routing::Router;
use crate::perfdata::{Attr, EventDesc, RawRecord, RecordType, Sample};

/// The period of the samples that rperf makes up for the off-CPU event. The kernel's have 1. With a thread, such a
/// sample says that the thread was found waiting; with none, that recording starts or stops.
pub(super) const SYNTHESIZED: u64 = 0;

pub(super) struct Waits {
    router: Router,
    event: u16,
    attr: Attr,
    by_thread: HashMap<i32, Wait>,
    /// When recording started, and the threads that have switched since. Any other that waits has done so all along.
    started: u64,
    switched: HashSet<i32>,
    pub tally: Tally,
}

struct Wait {
    /// The sample, already unwound.
    record: Vec<u8>,
    since: u64,
    ending: Option<Ending>,
    /// Whether the switch that follows the sample has been seen.
    has_left: bool,
}

impl Waits {
    /// `events` are the file's.
    pub fn new(events: &[EventDesc], event: usize) -> anyhow::Result<Self> {
        let (router, attr) = (Router::new(events)?, events[event].attr);
        Ok(Self {
            router,
            event: event as u16,
            attr,
            by_thread: HashMap::new(),
            started: 0,
            switched: HashSet::new(),
            tally: Tally::default(),
        })
    }

    /// Copies time-ordered records to `out`, with one sample for each wait in place of the off-CPU event's own.
    /// `endings` has an entry for each of those.
    pub fn convert(&mut self, records: &[u8], endings: Vec<Option<Ending>>, out: &mut Vec<u8>) {
        let mut endings = endings.into_iter();
        for record in RawRecord::all_in(records) {
            let route = self.router.route(record).ok().flatten();
            match (record.kind, route.filter(|route| route.event == self.event)) {
                (RecordType::SAMPLE, Some(_)) => self.begin(record, endings.next().flatten(), out),
                (RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE, Some(route))
                    if record.misc & misc::SWITCH_OUT == 0 =>
                {
                    self.switched.insert(route.tid);
                    if let Some(wait) = self.by_thread.remove(&route.tid) {
                        self.end(wait, route.time, out);
                    }
                }
                (RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE, Some(route)) => {
                    self.switched.insert(route.tid);
                    // A preempted thread is not blocked. If one leaves twice its return was lost, and so is the wait.
                    if let Some(wait) = self.by_thread.get_mut(&route.tid)
                        && (std::mem::replace(&mut wait.has_left, true) || record.misc & misc::SWITCH_OUT_PREEMPT != 0)
                    {
                        self.by_thread.remove(&route.tid);
                    }
                }
                (kind, _) => {
                    if let (RecordType::EXIT, Some(route)) = (kind, route) {
                        self.switched.remove(&route.tid);
                        self.by_thread.remove(&route.tid);
                    }
                    out.extend_from_slice(record.bytes);
                }
            }
        }
    }

    fn begin(&mut self, record: RawRecord<'_>, ending: Option<Ending>, out: &mut Vec<u8>) {
        let Ok(sample) = Sample::parse(&self.attr, record) else { return };
        let (tid, is_synthesized) = (sample.who.tid, sample.period == SYNTHESIZED);
        let wait = |since| Wait { record: record.bytes.to_vec(), since, ending, has_left: is_synthesized };
        if is_synthesized && tid == -1 {
            let mut waits: Vec<_> = self.by_thread.drain().collect();
            waits.sort_unstable_by_key(|(tid, _)| *tid);
            waits.into_iter().for_each(|(_, wait)| self.end(wait, sample.who.time, out));
            self.started = sample.who.time;
            self.switched.clear();
        } else if is_synthesized {
            if !self.switched.contains(&tid) {
                self.by_thread.entry(tid).or_insert_with(|| wait(self.started));
            }
        } else if sample.callchain.is_empty() {
            // Kernel threads and the idle task wait by design, and a dead thread never comes back.
            self.by_thread.remove(&tid);
        } else {
            self.by_thread.insert(tid, wait(sample.who.time));
        }
    }

    fn end(&mut self, wait: Wait, time: u64, out: &mut Vec<u8>) {
        let Some(Ok(mut sample)) = RawRecord::first_in(&wait.record).map(|record| Sample::parse(&self.attr, record))
        else {
            return;
        };
        // It carries the time at which the wait ended, which keeps the file in order.
        (sample.period, sample.who.time) = (time.saturating_sub(wait.since), time);
        if wait.has_left && sample.period != 0 {
            write_record(out, RecordType::SAMPLE, sample.misc, |out| sample.write_body(&self.attr, out));
            wait.ending.into_iter().for_each(|ending| self.tally.add(ending, 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::stacks::off_cpu_event;
    use crate::perfdata::{SampleId, SampleType};

    enum Step {
        Sample { period: u64 },
        Switch { misc: u16 },
    }

    const LEAVES: [Step; 2] = [Step::Sample { period: 1 }, Step::Switch { misc: misc::SWITCH_OUT }];
    const RETURNS: Step = Step::Switch { misc: 0 };
    const FOUND: Step = Step::Sample { period: SYNTHESIZED };

    /// The (thread, duration) of each wait, given (thread, time, step).
    fn waits(steps: impl IntoIterator<Item = (i32, u64, Step)>) -> Vec<(i32, u64)> {
        let mut attr = off_cpu_event();
        attr.sample_type |= SampleType::CALLCHAIN;
        let (mut records, mut out) = (Vec::new(), Vec::new());
        for (tid, time, step) in steps {
            let who = SampleId { tid, time, ..SampleId::default() };
            match step {
                Step::Switch { misc } => {
                    write_record(&mut records, RecordType::SWITCH, misc, |out| who.write(&attr, out))
                }
                Step::Sample { period } => write_record(&mut records, RecordType::SAMPLE, 0, |out| {
                    Sample { who, period, callchain: &[1.into()], ..Sample::default() }.write_body(&attr, out);
                }),
            }
        }
        Waits::new(&[EventDesc { attr, ..EventDesc::default() }], 0).unwrap().convert(&records, Vec::new(), &mut out);
        let samples = RawRecord::all_in(&out).map(|record| Sample::parse(&attr, record).unwrap());
        samples.map(|sample| (sample.who.tid, sample.period)).collect()
    }

    fn leaves(tid: i32, time: u64) -> impl Iterator<Item = (i32, u64, Step)> {
        LEAVES.into_iter().map(move |step| (tid, time, step))
    }

    #[test]
    fn a_wait_lasts_until_the_thread_returns_or_recording_stops() {
        let later = [(1, 15, FOUND), (3, 15, FOUND), (2, 30, RETURNS), (-1, 100, FOUND), (1, 200, RETURNS)];
        assert_eq!(waits(leaves(1, 10).chain(leaves(2, 12)).chain(later)), [(2, 18), (1, 90), (3, 100)]);
        assert_eq!(
            waits([(-1, 10, FOUND), (1, 12, RETURNS), (1, 15, FOUND), (2, 15, FOUND), (-1, 50, FOUND)]),
            [(2, 40)]
        );
    }

    #[test]
    fn preemption_and_lost_records_make_no_waits() {
        let ([sample, switch], preempted) =
            (LEAVES, Step::Switch { misc: misc::SWITCH_OUT | misc::SWITCH_OUT_PREEMPT });
        assert_eq!(waits([(1, 10, sample), (1, 10, preempted), (1, 20, RETURNS)]), []);
        assert_eq!(waits(leaves(1, 10).chain([(1, 50, switch), (1, 60, RETURNS)])), []);
        assert_eq!(waits(leaves(1, 10).chain(leaves(1, 50)).chain([(1, 60, RETURNS)])), [(1, 10)]);
    }
}
