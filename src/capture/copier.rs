//! Copying records out of a ring: only the part of each stack snapshot that the kernel filled, and nothing twice.

use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashMap;

use crate::perfdata::record::{HEADER_SIZE, write_record};
use crate::perfdata::routing::Router;
use crate::perfdata::{Attr, EventDesc, RawRecord, ReadFormat, RecordType, Sample, SampleId};
use crate::sys::memory::{prefetch, prefetch_value};
use crate::unwind::Tables;

/// Small enough to come from the heap, whose pages are already there, and not from a new mapping.
const BLOCK_SIZE: usize = 120 << 10;
const MOST_PREFETCHED: usize = 8 << 10;
/// Nanoseconds of silence after which a thread's id may belong to a new thread.
const REUSE_TIME: u64 = 1_000_000_000;

/// What the copiers of a session share.
pub struct Layouts {
    router: Router,
    attrs: Vec<Attr>,
    has_snapshots: bool,
    may_repeat: bool,
    tables: Option<Arc<Tables>>,
}

impl Layouts {
    /// `may_repeat` says that a thread can have an event twice: inherited, and opened on it. With the `tables` of
    /// those who unwind the snapshots, what lies beyond a stack's base is left out.
    pub fn new(events: &[EventDesc], may_repeat: bool, tables: Option<Arc<Tables>>) -> Result<Arc<Self>> {
        let attrs: Vec<Attr> = events.iter().map(|event| event.attr).collect();
        let has_snapshots = attrs.iter().any(|attr| attr.sample_stack_user != 0);
        Ok(Arc::new(Self { router: Router::new(events)?, attrs, has_snapshots, may_repeat, tables }))
    }

    pub(super) fn counts_losses(&self) -> bool {
        self.attrs.iter().all(|attr| attr.read_format.contains(ReadFormat::LOST) || attr.is_dummy())
    }
}

/// Serves one ring.
pub struct Copier {
    layouts: Arc<Layouts>,
    /// For each thread and event, the id whose records are kept, and the time of the last.
    sources: HashMap<(i32, u16), (u64, u64)>,
    /// The record that wraps around the end of the ring.
    joined: Vec<u8>,
    /// How many snapshots were cut.
    pub shortened: u64,
    /// The time of the last record.
    pub newest: u64,
}

impl Copier {
    pub fn new(layouts: Arc<Layouts>) -> Self {
        Self { layouts, sources: HashMap::new(), joined: Vec::new(), shortened: 0, newest: 0 }
    }

    /// Copies records from the start of `unread` into one block, and says how many bytes they took there.
    /// Snapshots keep at most `longest_snapshot` bytes.
    pub fn copy(&mut self, [mut first, mut second]: [&[u8]; 2], longest_snapshot: usize) -> (Vec<u8>, usize) {
        let unread = first.len() + second.len();
        let mut block = Vec::with_capacity(unread.min(BLOCK_SIZE));
        let (mut joined, mut last) = (std::mem::take(&mut self.joined), 0);
        loop {
            if first.is_empty() {
                first = std::mem::take(&mut second);
            }
            let whole = RawRecord::first_in(first).or_else(|| join(first, second, &mut joined));
            let Some(record) = whole else { break };
            if !block.is_empty() && block.len() + record.bytes.len() > BLOCK_SIZE {
                break;
            }
            // After a snapshot, the next record is too far away for the CPU to foresee. It is much like the last.
            if let Some(next) = first.get(record.bytes.len()..).filter(|_| self.layouts.has_snapshots) {
                prefetch(&next[..next.len().min(block.len() - last).min(MOST_PREFETCHED)]);
                next.get(record.bytes.len() - 1).into_iter().for_each(prefetch_value);
            }
            let start = block.len();
            self.copy_one(record, longest_snapshot, &mut block);
            last = if block.len() > start { start } else { last };
            let in_first = record.bytes.len().min(first.len());
            (first, second) = (&first[in_first..], &second[record.bytes.len() - in_first..]);
        }
        self.joined = joined;
        let route = RawRecord::first_in(&block[last..]).and_then(|record| self.layouts.router.route(record).ok()?);
        self.newest = self.newest.max(route.map_or(0, |route| route.time));
        block.shrink_to_fit();
        (block, unread - first.len() - second.len())
    }

    fn copy_one(&mut self, record: RawRecord<'_>, longest_snapshot: usize, block: &mut Vec<u8>) {
        let is_sample = record.kind == RecordType::SAMPLE;
        let Layouts { router, attrs, has_snapshots, may_repeat, tables } = &*self.layouts;
        let route = (*may_repeat || *has_snapshots && is_sample).then(|| router.route(record).ok()?).flatten();
        let Some(route) = route.filter(|_| record.kind != RecordType::LOST) else {
            return block.extend_from_slice(record.bytes);
        };
        let attr = &attrs[usize::from(route.event)];
        let sample = is_sample.then(|| Sample::parse(attr, record).ok()).flatten();
        if *may_repeat && route.tid > 0 {
            let who = sample.map_or_else(|| SampleId::parse(attr, record).unwrap_or_default(), |sample| sample.who);
            let (id, time) = self.sources.entry((route.tid, route.event)).or_insert((who.id, who.time));
            if *id != who.id && who.time.abs_diff(*time) < REUSE_TIME {
                return;
            }
            (*id, *time) = (who.id, who.time);
        }
        match sample.filter(|_| attr.sample_stack_user != 0) {
            Some(mut sample) => {
                sample.user_stack = tables.as_ref().map_or(sample.user_stack, |tables| tables.bases.needed(&sample));
                self.shortened += u64::from(sample.user_stack.len() > longest_snapshot);
                sample.user_stack = &sample.user_stack[..sample.user_stack.len().min(longest_snapshot)];
                write_record(block, record.kind, record.misc, |out| sample.write_body(attr, out));
            }
            None => block.extend_from_slice(record.bytes),
        }
    }
}

/// The record that starts in `first` and ends in `second`. Records are aligned, so its header is not split.
fn join<'a>(first: &[u8], second: &[u8], joined: &'a mut Vec<u8>) -> Option<RawRecord<'a>> {
    let [.., low, high] = *first.first_chunk::<HEADER_SIZE>()?;
    let rest = second.get(..usize::from(u16::from_le_bytes([low, high])).checked_sub(first.len())?)?;
    joined.clear();
    joined.extend_from_slice(first);
    joined.extend_from_slice(rest);
    RawRecord::first_in(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::perfdata::SampleType;

    fn event() -> EventDesc {
        let sample_type = SampleType::IDENTIFIER | SampleType::TID | SampleType::TIME | SampleType::STACK_USER;
        let attr = Attr { sample_type, sample_stack_user: 64, ..Attr::default() };
        EventDesc { attr, ids: vec![1, 2], name: String::new() }
    }

    /// As the kernel writes it: 64 bytes of snapshot, of which 16 are filled.
    fn sample(id: u64, tid: u64, time: u64) -> Vec<u8> {
        let words = [id, tid << 32, time, 64, 7, 7, 0, 0, 0, 0, 0, 0, 16];
        let mut bytes = Vec::new();
        write_record(&mut bytes, RecordType::SAMPLE, 0, |out| {
            out.extend(words.iter().flat_map(|word| word.to_le_bytes()))
        });
        bytes
    }

    fn copied(parts: [&[u8]; 2], may_repeat: bool, longest: usize) -> Vec<(u64, usize)> {
        let (block, taken) = Copier::new(Layouts::new(&[event()], may_repeat, None).unwrap()).copy(parts, longest);
        assert_eq!(taken, parts[0].len() + parts[1].len());
        let samples = RawRecord::all_in(&block).map(|record| Sample::parse(&event().attr, record).unwrap());
        samples.map(|sample| (sample.who.id, sample.user_stack.len())).collect()
    }

    #[test]
    fn a_ring_may_wrap_anywhere() {
        let bytes = [sample(1, 5, 10), sample(2, 5, 20)].concat();
        for split in (0..=bytes.len()).step_by(8) {
            assert_eq!(copied(bytes.split_at(split).into(), false, usize::MAX), [(1, 16), (2, 16)]);
        }
        assert_eq!(copied([&bytes, &[]], false, 8), [(1, 8), (2, 8)]);
    }

    #[test]
    fn a_thread_with_an_event_twice_is_sampled_once() {
        let bytes = [sample(1, 5, 10), sample(2, 5, 11), sample(2, 6, 12), sample(1, 5, 20), sample(2, 5, 1 << 40)];
        let ids: Vec<u64> = copied([&bytes.concat(), &[]], true, 0).iter().map(|(id, _)| *id).collect();
        assert_eq!(ids, [1, 2, 1, 2]);
    }
}
