//! Putting records in time order.
//!
//! The recorder empties each CPU's ring in turn and then writes FINISHED_ROUND. A record can therefore be older
//! than records of the round before its own, but not of any earlier round:
//!
//! ```text
//! round 1: cpu0 1 4   cpu1 2 5  |  round 2: cpu0 3 8   cpu1 6 9  |  now everything up to 5 has been seen
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use crate::perfdata::RawRecord;
use crate::perfdata::read::Block;

/// A record that waits for its turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub time: u64,
    /// The number that [`Queue::add_block`] gave.
    pub block: u32,
    pub offset: u32,
    pub pid: i32,
    pub tid: i32,
    pub size: u16,
    pub event: u16,
    pub is_sample: bool,
}

impl Entry {
    pub fn record(self, block: &Block) -> Option<RawRecord<'_>> {
        RawRecord::first_in(block.bytes.get(self.offset as usize..)?)
    }
}

#[derive(Default)]
pub(super) struct Queue {
    entries: Vec<Entry>,
    /// Each with its newest time, and `None` once no entry needs it.
    blocks: VecDeque<Option<(Arc<Block>, u64)>>,
    first_block: u32,
    /// The newest time in the latest block, in all records, and in all before the last round's end.
    newest_in_block: u64,
    newest: u64,
    newest_before_round: u64,
}

impl Queue {
    /// Starts a block, to which the entries pushed next belong.
    pub fn add_block(&mut self, block: Arc<Block>) -> u32 {
        if let Some(Some((_, newest))) = self.blocks.back_mut() {
            *newest = std::mem::take(&mut self.newest_in_block);
        }
        if let Some(unused @ Some((_, 0))) = self.blocks.back_mut() {
            *unused = None;
        }
        self.blocks.push_back(Some((block, u64::MAX)));
        self.first_block.wrapping_add(self.blocks.len() as u32 - 1)
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) {
        self.newest_in_block = self.newest_in_block.max(entry.time);
        self.newest = self.newest.max(entry.time);
        self.entries.push(entry);
    }

    pub fn finish_round(&mut self, deliver: impl FnMut(&Entry, &Arc<Block>)) {
        let complete_until = std::mem::replace(&mut self.newest_before_round, self.newest);
        self.flush(complete_until, deliver);
    }

    /// Delivers, oldest first, the entries up to a time. Those with equal times keep their order.
    pub fn flush(&mut self, until: u64, mut deliver: impl FnMut(&Entry, &Arc<Block>)) {
        self.entries.sort_by_key(|entry| entry.time);
        let count = self.entries.partition_point(|entry| entry.time <= until);
        for entry in self.entries.drain(..count).as_slice() {
            if let Some(Some((block, _))) = self.blocks.get(entry.block.wrapping_sub(self.first_block) as usize) {
                deliver(entry, block);
            }
        }
        for held in &mut self.blocks {
            held.take_if(|(_, newest)| *newest <= until && *newest != u64::MAX);
        }
        while self.blocks.pop_front_if(|held| held.is_none()).is_some() {
            self.first_block = self.first_block.wrapping_add(1);
        }
    }
}
