//! The unit of parallel work: records in time order, with the state that held at each.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Frame, Session};
use crate::machine::{System, Thread};
use crate::perfdata::bytes::Word;
use crate::perfdata::read::Block;
use crate::perfdata::{Attr, CpuMode, EventDesc, RawRecord, Sample, SampleId};
use crate::symbols::Mapping;
use crate::sys::memory::prefetch;

/// Records have left the cache while they waited for their round, so they are fetched this many items ahead.
const PREFETCHED_ITEMS: usize = 3;
/// A sample with perf's usual stack snapshot.
const PREFETCHED_BYTES: usize = 9 << 10;

/// Where an item's parts are in its batch.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub offset: u32,
    pub size: u16,
    pub block: u16,
    pub thread: u16,
    pub event: u16,
    /// One more than an index into the amendments, or zero.
    pub amendment: u16,
    pub parallelism: u16,
}

/// Fields that replace a sample's own, because they depend on other records.
#[derive(Clone, Default)]
pub(super) struct Amendment {
    /// The id of one of its counters, that counter's increase, and the event that took the sample.
    pub counter: Option<(u64, u64, u16)>,
    pub callchain: Option<Arc<[Word]>>,
}

pub struct Batch<'a> {
    pub(super) session: &'a Session,
    pub(super) system: Arc<System>,
    pub(super) blocks: Vec<Arc<Block>>,
    pub(super) threads: Vec<Thread>,
    pub(super) amendments: Vec<Amendment>,
    pub(super) slots: Vec<Slot>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(session: &'a Session, system: Arc<System>) -> Self {
        Self { session, system, blocks: Vec::new(), threads: Vec::new(), amendments: Vec::new(), slots: Vec::new() }
    }

    /// The snapshots that [`Item::thread_index`] points to. A thread can be there more than once.
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    /// For a look at their headers.
    pub fn records(&self) -> impl Iterator<Item = RawRecord<'_>> {
        self.slots.iter().map(|slot| RawRecord::whole(self.bytes(slot)))
    }

    #[inline]
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        // Another core has just made them.
        self.threads.iter().for_each(|thread| thread.space.prefetch());
        self.slots.iter().enumerate().map(
            #[inline(always)]
            |(index, slot)| {
                if let Some(later) = self.slots.get(index + PREFETCHED_ITEMS).map(|later| self.bytes(later)) {
                    prefetch(&later[..later.len().min(PREFETCHED_BYTES)]);
                }
                self.item(slot)
            },
        )
    }

    #[inline(always)]
    fn bytes(&self, slot: &Slot) -> &[u8] {
        &self.blocks[usize::from(slot.block)].bytes[slot.offset as usize..][..slot.size.into()]
    }

    // Inlined, the item is built where it is used. A copy of it would stall on the stores that have just made it.
    #[inline(always)]
    fn item(&self, slot: &Slot) -> Item<'_> {
        let (block, events) = (&self.blocks[usize::from(slot.block)], &self.session.header.events);
        let amendment = self.amendments.get(usize::from(slot.amendment).wrapping_sub(1));
        let sampler = amendment.and_then(|amendment| amendment.counter).map_or(slot.event, |(.., event)| event);
        Item {
            record: RawRecord::whole(self.bytes(slot)),
            event: &events[usize::from(slot.event)],
            event_index: slot.event.into(),
            attr: &events[usize::from(sampler)].attr,
            thread: &self.threads[usize::from(slot.thread)],
            thread_index: slot.thread.into(),
            system: &self.system,
            parallelism: slot.parallelism,
            block,
            position: slot.offset,
            amendment,
        }
    }
}

/// One record. For a side-band record, the thread is the one that it is about, as it is after the record.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub record: RawRecord<'a>,
    pub event: &'a EventDesc,
    pub event_index: usize,
    /// What lays out the record: the event's attribute, or its leader's if the leader took the sample.
    pub attr: &'a Attr,
    pub thread: &'a Thread,
    pub thread_index: usize,
    pub system: &'a System,
    /// How many threads were running, at least one. It needs context-switch records.
    pub parallelism: u16,
    block: &'a Block,
    position: u32,
    amendment: Option<&'a Amendment>,
}

impl<'a> Item<'a> {
    /// Decodes a SAMPLE record.
    pub fn sample(&self) -> Result<Sample<'a>> {
        let mut sample = Sample::default();
        self.read_sample(&mut sample).map(|()| sample)
    }

    /// The same, into a sample that is used again and again.
    #[inline(always)]
    pub fn read_sample(&self, sample: &mut Sample<'a>) -> Result<()> {
        sample.reparse(self.attr, self.record).map_err(|_| self.damaged())?;
        if let Some(amendment) = self.amendment {
            if let Some((id, increase, _)) = amendment.counter {
                (sample.who.id, sample.period) = (id, increase);
            }
            sample.callchain = amendment.callchain.as_deref().unwrap_or(sample.callchain);
        }
        Ok(())
    }

    /// Decodes the end of any other kernel record.
    pub fn sample_id(&self) -> Result<SampleId> {
        SampleId::parse(self.attr, self.record).map_err(|_| self.damaged())
    }

    #[cold]
    pub fn damaged(&self) -> anyhow::Error {
        damaged(self.record, self.file_offset())
    }

    pub fn file_offset(&self) -> u64 {
        self.block.offset_of(self.position)
    }

    #[inline]
    pub fn mapping(&self, address: u64, mode: CpuMode) -> Option<&'a Mapping> {
        match mode {
            CpuMode::User => self.thread.space.find(address),
            CpuMode::Kernel => self.system.kernel.find(address),
            _ => None,
        }
    }

    /// An address at a known privilege level.
    #[inline(always)]
    pub fn frame(&self, address: u64, mode: CpuMode, time: u64) -> Frame<'a> {
        Frame::new(address, mode, self.mapping(address, mode), time)
    }

    /// The kernel function at an address and the offset in it, for a tracepoint's format.
    pub fn kernel_name(&self, address: u64, time: u64) -> Option<(&'a str, u64)> {
        let frame = self.frame(address, CpuMode::Kernel, time);
        frame.symbol().map(|symbol| (symbol.name(), frame.offset.wrapping_sub(symbol.start)))
    }

    /// The sampled instruction.
    #[inline(always)]
    pub fn leaf(&self, sample: &Sample<'_>) -> Frame<'a> {
        self.frame(sample.ip, sample.cpu_mode(), sample.who.time)
    }

    /// An address that may belong to either level, as those of branches and data do.
    pub fn frame_at_any_level(&self, address: u64, time: u64) -> Frame<'a> {
        let user = self.frame(address, CpuMode::User, time);
        let kernel = || Some(self.frame(address, CpuMode::Kernel, time)).filter(|kernel| kernel.mapping.is_some());
        if user.mapping.is_some() { user } else { kernel().unwrap_or(user) }
    }
}

pub(super) fn damaged(record: RawRecord<'_>, offset: u64) -> anyhow::Error {
    let name = record.kind.name().unwrap_or("unknown");
    anyhow!("the {name} record at offset {offset:#x} is damaged: it is shorter than its own fields say")
}
