//! Finding a record's event, time and thread without decoding the rest of it.

use anyhow::{Result, ensure};
use hashbrown::HashMap;

use super::attr::{Attr, AttrFlags, SampleType};
use super::bytes::Truncated;
use super::header::EventDesc;
use super::record::{RawRecord, RecordType};
use super::sample::SampleId;

/// What ordering needs of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// An index into the header's events.
    pub event: u16,
    /// Zero if it has none, or if the recording cannot be ordered by time.
    pub time: u64,
    pub pid: i32,
    pub tid: i32,
}

/// Which 64-bit words hold the fields: counted from the start of a sample, and from the end of other records.
#[derive(Clone, Copy, Debug)]
struct Positions {
    id: Option<usize>,
    time: Option<usize>,
    thread: Option<usize>,
}

impl Positions {
    fn new(present: SampleType, order: &[SampleType]) -> Self {
        let position = |field| order.iter().filter(|&&other| present.contains(other)).position(|&other| other == field);
        Self {
            id: position(SampleType::IDENTIFIER).or(position(SampleType::ID)),
            time: position(SampleType::TIME),
            thread: position(SampleType::TID),
        }
    }

    /// For samples, then for other records.
    fn of(attr: &Attr) -> [Self; 2] {
        use SampleType as S;
        [
            Self::new(attr.sample_type, &[S::IDENTIFIER, S::IP, S::TID, S::TIME, S::ADDR, S::ID]),
            Self::new(SampleId::fields(attr), &[S::IDENTIFIER, S::CPU, S::STREAM_ID, S::ID, S::TIME, S::TID]),
        ]
    }
}

pub struct Router {
    positions: Vec<[Positions; 2]>,
    events_by_id: HashMap<u64, u16>,
}

impl Router {
    pub fn new(events: &[EventDesc]) -> Result<Self> {
        ensure!(!events.is_empty(), "it describes no events");
        let mut positions: Vec<_> = events.iter().map(|event| Positions::of(&event.attr)).collect();
        let first_id = positions[0][0].id;
        ensure!(
            events.len() == 1 || first_id.is_some() && positions.iter().all(|[sample, _]| sample.id == first_id),
            "its samples do not say which of its {} events they belong to",
            events.len()
        );
        if !events[0].attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
            // Side-band records have no times, so only their place in the file relates them to samples.
            positions.iter_mut().for_each(|[sample, _]| sample.time = None);
        }
        let ids = (0..).zip(events).flat_map(|(index, event)| event.ids.iter().map(move |&id| (id, index)));
        Ok(Self { positions, events_by_id: ids.collect() })
    }

    /// The event that has this id. Synthesized records have id zero and belong to the first.
    #[inline]
    pub fn event_of(&self, id: u64) -> Option<u16> {
        self.events_by_id.get(&id).copied().or((id == 0 || self.positions.len() == 1).then_some(0))
    }

    /// `None` for a sample of an event that the header lacks.
    #[inline(always)]
    pub fn route(&self, record: RawRecord<'_>) -> Result<Option<Route>, Truncated> {
        if !record.kind.is_from_kernel() {
            return Ok(Some(Route { event: 0, time: 0, pid: -1, tid: -1 }));
        }
        let is_sample = record.kind == RecordType::SAMPLE;
        let body = record.body();
        let word = |position: Option<usize>, absent: u64| {
            let Some(position) = position else { return Ok(absent) };
            let start = if is_sample { position * 8 } else { body.len().wrapping_sub(8 + position * 8) };
            body.get(start..).and_then(<[u8]>::first_chunk).map(|bytes| u64::from_le_bytes(*bytes)).ok_or(Truncated)
        };
        let form = usize::from(!is_sample);
        let event = match &self.positions[..] {
            [_] => 0,
            positions => match self.event_of(word(positions[0][form].id, 0)?) {
                Some(event) => event,
                None if is_sample => return Ok(None),
                None => 0,
            },
        };
        let positions = self.positions[usize::from(event)][form];
        let (time, thread) = (word(positions.time, 0)?, word(positions.thread, u64::MAX)?);
        let time = if time == u64::MAX { 0 } else { time };
        Ok(Some(Route { event, time, pid: thread as i32, tid: (thread >> 32) as i32 }))
    }
}
