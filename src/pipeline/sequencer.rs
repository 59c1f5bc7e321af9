//! The one serial stage: it reads only headers and times, applies side-band records and fills batches.

use std::sync::Arc;

use anyhow::Result;

use super::batch::{Amendment, Batch, Slot, damaged};
use super::ordering::{Entry, Queue};
use super::rewrite::{Counters, Deferred, EventSwitch};
use super::{EventTotals, Plan, Session, Totals};
use crate::machine::{Machine, Threads};
use crate::perfdata::attr::software;
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::perfdata::read::Block;
use crate::perfdata::record::misc;
use crate::perfdata::routing::{Route, Router};
use crate::perfdata::{Attr, AttrFlags, RawRecord, Record, RecordType, Sample, SampleType};

const BATCH_ITEMS: usize = 4096;
/// Bounds the memory that waiting batches hold, whatever the size of their records.
const BATCH_MEMORY: usize = 1 << 20;
/// The rest of a larger record is a stack snapshot, which adds little to the work and nothing to the output.
const COUNTED_BYTES: u16 = 2048;
const THREAD_CACHE_SIZE: usize = 512;

pub(super) struct Sequencer<'a> {
    session: &'a Session,
    plan: &'a Plan,
    router: Router,
}

impl<'a> Sequencer<'a> {
    pub fn new(session: &'a Session, plan: &'a Plan) -> Result<Self> {
        Ok(Self { session, plan, router: Router::new(&session.header.events)? })
    }

    /// `dispatch` gives false once nobody wants more batches.
    pub fn run(
        self,
        mut blocks: impl Iterator<Item = Result<Block>>,
        dispatch: impl FnMut(Batch<'a>) -> bool,
    ) -> (Totals, Machine) {
        let (mut queue, mut stage) = (Queue::default(), Stage::new(&self, dispatch));
        while stage.is_wanted
            && stage.totals.damage.is_none()
            && let Some(block) = blocks.next()
        {
            if let Err(error) = block.and_then(|block| self.scan(&Arc::new(block), &mut queue, &mut stage)) {
                stage.totals.damage.get_or_insert(error);
            }
            stage.dispatch();
        }
        queue.flush(u64::MAX, |entry, block| stage.deliver(entry, block));
        stage.finish()
    }

    fn scan<D: FnMut(Batch<'a>) -> bool>(
        &self,
        block: &Arc<Block>,
        queue: &mut Queue,
        stage: &mut Stage<'a, '_, D>,
    ) -> Result<()> {
        let (number, mut next_offset) = (queue.add_block(block.clone()), 0);
        for record in RawRecord::all_in(&block.bytes) {
            let (offset, size) = (next_offset, record.bytes.len() as u16);
            next_offset += u32::from(size);
            let route = self.router.route(record).map_err(|_| damaged(record, block.offset_of(offset)))?;
            let Some(Route { event, time, pid, tid }) = route else {
                stage.totals.unknown_samples += 1;
                continue;
            };
            let is_sample = record.kind == RecordType::SAMPLE;
            // Made where it is used. A copy would have to wait for the stores that have just made it.
            let entry = || Entry { time, block: number, offset, pid, tid, size, event, is_sample };
            if time != 0 && !self.plan.file_order {
                queue.push(entry());
                continue;
            }
            stage.deliver(&entry(), block);
            if record.kind == RecordType::FINISHED_ROUND && block.complete_before.is_none() {
                queue.finish_round(|entry, block| stage.deliver(entry, block));
            }
        }
        if let Some(until) = block.complete_before.and_then(|time| time.checked_sub(1)) {
            queue.flush(until, |entry, block| stage.deliver(entry, block));
        }
        Ok(())
    }
}

/// Where a thread's snapshot is in the current batch. It is valid while `generation` is current.
#[derive(Clone, Copy, Default)]
struct CachedThread {
    generation: u64,
    ids: (i32, i32),
    index: u16,
}

/// Takes records in their final order.
struct Stage<'a, 's, D> {
    sequencer: &'s Sequencer<'a>,
    machine: Machine,
    totals: Totals,
    /// Per event: whether its samples depend on other records.
    needs_rewrite: Vec<bool>,
    counters: Counters,
    deferred: Deferred,
    wants_samples: bool,
    switch: EventSwitch,
    batch: Batch<'a>,
    batch_bytes: usize,
    batch_memory: usize,
    thread_cache: Box<[CachedThread; THREAD_CACHE_SIZE]>,
    generation: u64,
    dispatch: D,
    is_wanted: bool,
}

impl<'a, 's, D: FnMut(Batch<'a>) -> bool> Stage<'a, 's, D> {
    fn new(sequencer: &'s Sequencer<'a>, dispatch: D) -> Self {
        let Sequencer { session, plan, .. } = *sequencer;
        let attrs = || session.header.events.iter().map(|event| &event.attr);
        // perf writes its off-CPU samples at the very end, for threads that are long gone.
        let keep_exited = plan.keep_exited_threads || attrs().any(|attr| attr.is_software(software::BPF_OUTPUT));
        let machine = Machine::new(session.library.clone(), Threads::new(keep_exited));
        Self {
            sequencer,
            totals: Totals { events: vec![EventTotals::default(); attrs().len()], ..Totals::default() },
            needs_rewrite: attrs().map(|attr| is_deferred(plan, attr) || has_counters(plan, attr)).collect(),
            counters: Counters::default(),
            deferred: Deferred::default(),
            wants_samples: (plan.wants)(RecordType::SAMPLE),
            switch: plan.switch.clone(),
            batch: Batch::new(session, machine.system.clone()),
            machine,
            batch_bytes: 0,
            batch_memory: 0,
            thread_cache: Box::new([CachedThread::default(); THREAD_CACHE_SIZE]),
            generation: 1,
            dispatch,
            is_wanted: true,
        }
    }

    #[inline(always)]
    fn deliver(&mut self, entry: &Entry, block: &Arc<Block>) {
        self.totals.sample_records += u64::from(entry.is_sample);
        match entry.is_sample && !self.needs_rewrite[usize::from(entry.event)] {
            true => _ = self.add_sample(entry, block),
            false => self.decode(entry, block),
        }
    }

    /// For the few records whose contents matter here.
    #[inline(never)]
    fn decode(&mut self, &entry: &Entry, block: &Arc<Block>) {
        let Some(record) = entry.record(block) else { return };
        let result = match entry.is_sample {
            true => self.rewrite(entry, block, Some(Amendment::default())),
            false => self.side_band(entry, block, record),
        };
        if result.is_err() {
            self.totals.damage.get_or_insert_with(|| damaged(record, block.offset_of(entry.offset)));
        }
    }

    /// `amendment` is `None` for a sample that has waited in vain for its call chain.
    fn rewrite(&mut self, entry: Entry, block: &Arc<Block>, amendment: Option<Amendment>) -> Result<(), Truncated> {
        let Sequencer { session, plan, ref router } = *self.sequencer;
        let attr = &session.header.events[usize::from(entry.event)].attr;
        let sample = Sample::parse(attr, entry.record(block).ok_or(Truncated)?)?;
        let is_new = amendment.as_ref().is_some_and(|amendment| amendment.callchain.is_none());
        if is_new && is_deferred(plan, attr) && self.deferred.hold(entry, block, &sample) {
            return Ok(());
        }
        if !has_counters(plan, attr) {
            self.add_amended(&entry, block, amendment);
            return Ok(());
        }
        for (id, increase) in self.counters.increases(attr, &sample) {
            let Some(event) = router.event_of(id) else {
                self.totals.unknown_samples += 1;
                continue;
            };
            let callchain = amendment.as_ref().and_then(|amendment| amendment.callchain.clone());
            let amendment = Amendment { counter: Some((id, increase, entry.event)), callchain };
            self.add_amended(&Entry { event, ..entry }, block, Some(amendment));
        }
        Ok(())
    }

    fn side_band(&mut self, entry: Entry, block: &Arc<Block>, record: RawRecord<'_>) -> Result<(), Truncated> {
        self.totals.count(record.kind);
        match record.parse()? {
            Record::Lost { count, .. } => self.totals.lost_records = self.totals.lost_records.saturating_add(count),
            Record::LostSamples { count } => {
                let lost = &mut self.totals.events[usize::from(entry.event)].lost_samples;
                *lost = lost.saturating_add(count);
            }
            Record::Mmap(_) if record.misc & misc::PROC_MAP_PARSE_TIMEOUT != 0 => self.totals.map_timeouts += 1,
            Record::DeferredCallchain { cookie, addresses } => {
                for waiting in self.deferred.take(entry.tid) {
                    let callchain = waiting.join(cookie, addresses);
                    let amendment = callchain.map(|chain| Amendment { counter: None, callchain: Some(chain) });
                    self.rewrite(waiting.entry, &waiting.block, amendment)?;
                }
            }
            _ => {}
        }
        self.machine.apply(record, entry.tid, entry.time)?;
        if !matches!(record.kind, RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE | RecordType::FINISHED_ROUND) {
            self.generation += 1;
        }
        if (self.sequencer.plan.wants)(record.kind) {
            let (pid, tid) = subject(record)?.unwrap_or((entry.pid, entry.tid));
            self.add(&Entry { pid, tid, ..entry }, block);
        }
        Ok(())
    }

    fn add_amended(&mut self, entry: &Entry, block: &Arc<Block>, amendment: Option<Amendment>) {
        if self.add_sample(entry, block)
            && let Some((slot, amendment)) = self.batch.slots.last_mut().zip(amendment)
        {
            self.batch.amendments.push(amendment);
            slot.amendment = self.batch.amendments.len() as u16;
        }
    }

    /// Tells whether it went into the batch.
    #[inline(always)]
    fn add_sample(&mut self, entry: &Entry, block: &Arc<Block>) -> bool {
        self.totals.events[usize::from(entry.event)].samples += 1;
        let is_wanted = self.wants_samples && self.switch.passes(entry.event);
        if is_wanted {
            self.add(entry, block);
        }
        is_wanted
    }

    #[inline(always)]
    fn add(&mut self, entry: &Entry, block: &Arc<Block>) {
        if self.batch.slots.len() >= BATCH_ITEMS
            || self.batch_bytes >= self.sequencer.plan.batch_bytes
            || self.batch_memory >= BATCH_MEMORY
            || !Arc::ptr_eq(&self.batch.system, &self.machine.system)
        {
            self.dispatch();
        }
        let thread = self.thread_index(entry.pid, entry.tid);
        let batch = &mut self.batch;
        // Neighbours in time come from about as many blocks as there are CPUs, so a short search is enough.
        let known = (0..batch.blocks.len()).rev().take(16).find(|&index| Arc::ptr_eq(&batch.blocks[index], block));
        let block = known.unwrap_or_else(|| {
            batch.blocks.push(block.clone());
            batch.blocks.len() - 1
        });
        let parallelism = self.machine.threads.running_count().clamp(1, u16::MAX.into()) as u16;
        let (offset, block, event) = (entry.offset, block as u16, entry.event);
        batch.slots.push(Slot { offset, size: entry.size, block, thread, event, amendment: 0, parallelism });
        self.batch_bytes += usize::from(entry.size.min(COUNTED_BYTES));
        self.batch_memory += usize::from(entry.size);
    }

    #[inline]
    fn thread_index(&mut self, pid: i32, tid: i32) -> u16 {
        let cached = &mut self.thread_cache[tid as usize % THREAD_CACHE_SIZE];
        if cached.generation != self.generation || cached.ids != (pid, tid) {
            *cached =
                CachedThread { generation: self.generation, ids: (pid, tid), index: self.batch.threads.len() as u16 };
            self.batch.threads.push(self.machine.threads.snapshot(pid, tid));
        }
        cached.index
    }

    #[inline(never)]
    fn dispatch(&mut self) {
        let next = Batch::new(self.sequencer.session, self.machine.system.clone());
        let batch = std::mem::replace(&mut self.batch, next);
        self.batch.slots.reserve(batch.slots.len());
        (self.batch_bytes, self.batch_memory) = (0, 0);
        self.generation += 1;
        if self.is_wanted && !batch.slots.is_empty() {
            self.is_wanted = (self.dispatch)(batch);
        }
    }

    fn finish(mut self) -> (Totals, Machine) {
        for waiting in self.deferred.take_all() {
            // It has been parsed once, so it cannot fail.
            let _ = self.rewrite(waiting.entry, &waiting.block, None);
        }
        self.dispatch();
        (self.totals, self.machine)
    }
}

/// The thread that a record is about, where that need not be the one that was running.
fn subject(record: RawRecord<'_>) -> Result<Option<(i32, i32)>, Truncated> {
    let mut body = Cursor(record.body());
    Ok(match record.parse()? {
        Record::Mmap(mmap) => Some((mmap.pid, mmap.tid)),
        Record::Comm { pid, tid, .. } => Some((pid, tid)),
        Record::Fork(task) | Record::Exit(task) => Some((task.pid, task.tid)),
        _ if record.kind == RecordType::NAMESPACES => Some((body.i32()?, body.i32()?)),
        _ => None,
    })
}

fn is_deferred(plan: &Plan, attr: &Attr) -> bool {
    plan.merge_deferred && attr.flags.contains(AttrFlags::DEFER_CALLCHAIN)
}

fn has_counters(plan: &Plan, attr: &Attr) -> bool {
    plan.expand_counters && attr.sample_type.contains(SampleType::READ)
}
