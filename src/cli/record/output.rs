//! One output file: the records that reach it from the stacks stage, and what is counted on the way.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use super::destination::Destination;
use super::flags::{BuildIds, Flags};
use crate::capture::stacks::{Plan, Stacks};
use crate::capture::{Session, read_clock};
use crate::perfdata::features::{Features, SampleTimes};
use crate::perfdata::record::write_record;
use crate::perfdata::routing::Router;
use crate::perfdata::write::Writer;
use crate::perfdata::{Header, RawRecord, Record, RecordType};
use crate::symbols::Settings;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub samples: u64,
    /// By the kernel's LOST records, and by its counters, which not every kernel has.
    lost_in_records: u64,
    lost_in_counters: u64,
    pub throttles: u64,
    times: Option<SampleTimes>,
}

impl Tally {
    pub fn lost(&self) -> u64 {
        self.lost_in_records.max(self.lost_in_counters)
    }

    fn count(&mut self, record: RawRecord<'_>, router: &Router) {
        match record.kind {
            RecordType::SAMPLE => {
                self.samples += 1;
                if let Some(time @ 1..) = router.route(record).ok().flatten().map(|route| route.time) {
                    let times = self.times.get_or_insert(SampleTimes { first: time, last: time });
                    (times.first, times.last) = (times.first.min(time), times.last.max(time));
                }
            }
            RecordType::THROTTLE => self.throttles += 1,
            RecordType::LOST | RecordType::LOST_SAMPLES => match record.parse() {
                Ok(Record::Lost { count, .. }) => self.lost_in_records += count,
                Ok(Record::LostSamples { count }) => self.lost_in_counters += count,
                _ => {}
            },
            _ => {}
        }
    }
}

struct Sink {
    writer: Writer,
    router: Router,
    tally: Tally,
    max_size: u64,
    is_full: bool,
}

impl Sink {
    /// Past the size limit nothing more is stored. Compression makes records smaller, never larger by much.
    fn write(&mut self, mut records: &[u8]) -> std::io::Result<()> {
        while !records.is_empty() && !self.is_full {
            let (room, mut size) = (self.max_size.saturating_sub(self.writer.data_size()), 0);
            for record in RawRecord::all_in(records) {
                if (size + record.bytes.len()) as u64 > room {
                    break;
                }
                self.tally.count(record, &self.router);
                size += record.bytes.len();
            }
            self.is_full = size == 0;
            self.writer.write(&records[..size])?;
            records = &records[size..];
        }
        Ok(())
    }
}

/// What there is to say of a finished file.
pub struct Written {
    pub size: u64,
    /// The size of the kernel's records before and after compression.
    pub compressed_sizes: Option<(u64, u64)>,
    pub tally: Tally,
    pub stack_summary: Option<String>,
    /// Why some functions have no names.
    pub notices: Vec<String>,
}

pub struct Output {
    pub destination: Destination,
    sink: Arc<Mutex<Sink>>,
}

fn lock(sink: &Mutex<Sink>) -> MutexGuard<'_, Sink> {
    sink.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Output {
    /// Writes the header, and starts the stage that feeds the file.
    pub fn start(
        destination: Destination,
        session: &Session,
        features: &Features,
        flags: &Flags,
    ) -> Result<(Self, Stacks)> {
        let is_pipe = destination.is_pipe;
        let plan = Plan {
            header: Header { events: session.events.clone(), features: features.clone(), is_pipe, ..Header::default() },
            unwound: session.unwound.clone(),
            kept_registers: flags.sampling.user_registers,
            off_cpu: session.off_cpu_event,
            notes_hits: flags.build_ids != BuildIds::None && !is_pipe,
            settings: Settings { live: true, read_clock, vmlinux: flags.vmlinux.clone(), ..Settings::default() },
        };
        let header = Header { events: plan.file_events(), ..plan.header.clone() };
        let router = Router::new(&header.events)?;
        let failure = write_failure(&destination);
        let writer = Writer::start(destination.file()?, header, flags.compression_level).context(failure.clone())?;
        let max_size = flags.max_size.unwrap_or(u64::MAX);
        let sink = Arc::new(Mutex::new(Sink { writer, router, tally: Tally::default(), max_size, is_full: false }));
        let for_stage = sink.clone();
        let stacks =
            Stacks::start(plan, move |records| lock(&for_stage).write(records).with_context(|| failure.clone()))?;
        Ok((Self { destination, sink }, stacks))
    }

    /// The size of the records so far, and whether the limit is reached. `None` while a write is under way.
    pub fn progress(&self) -> Option<(u64, bool)> {
        self.sink.try_lock().ok().map(|sink| (sink.writer.data_size(), sink.is_full))
    }

    /// Waits for the stage, and completes the file after the `last` records.
    pub fn finish(&self, stacks: Stacks, last: &[u8], flags: &Flags) -> Result<Written> {
        let outcome = stacks.finish()?;
        let mut sink = lock(&self.sink);
        let mut last = last.to_vec();
        write_record(&mut last, RecordType::FINISHED_ROUND, 0, |_| {});
        sink.max_size = u64::MAX;
        sink.is_full = false;
        sink.write(&last).with_context(|| write_failure(&self.destination))?;
        let Sink { writer, tally, .. } = &mut *sink;
        let listed: Vec<_> = match flags.build_ids {
            BuildIds::All => (0..).map_while(|id| outcome.library.dso(id)).collect(),
            _ => outcome.hits.iter().map(|(dso, _)| dso.clone()).collect(),
        };
        writer.header.features.build_ids = listed.iter().filter_map(|dso| dso.build_id_entry()).collect();
        let hits = outcome.hits.iter().flat_map(|(dso, offsets)| offsets.iter().map(|&offset| (dso.id(), offset)));
        let trailer = if outcome.hits.is_empty() { Vec::new() } else { outcome.library.trailer(hits) };
        writer.header.features.sample_times = tally.times.clone().filter(|_| !flags.omit_sample_times);
        writer.finish(&trailer).with_context(|| write_failure(&self.destination))?;
        let (size, compressed_sizes) = (writer.data_size(), writer.compressed_sizes());
        Ok(Written {
            size,
            compressed_sizes,
            tally: tally.clone(),
            stack_summary: outcome.summary,
            notices: outcome.library.notices(),
        })
    }
}

fn write_failure(destination: &Destination) -> String {
    let name = destination.name.as_ref().map_or("standard output".into(), |name| name.display().to_string());
    format!("cannot write to {name}")
}
