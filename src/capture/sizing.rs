//! How large rings and stack snapshots are, and how many threads read them.
//!
//! A sample takes its whole snapshot from the ring, however shallow the stack. The ring must hold what arrives while
//! its reader waits for a CPU, so where locked memory is short the snapshot shrinks: that costs only the outer frames
//! of deep stacks, where a full ring would cost whole samples.

use super::sampling::Configured;
use super::syntax::CallGraph;
use crate::diagnosis::Situation;
use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Attr, AttrFlags};
use crate::sys::procfs;
use crate::sys::ring::page_size;

/// perf's size, which every user may lock on each CPU.
const USUAL_RING: usize = 512 << 10;
pub const LARGEST_RING: usize = 64 << 20;
/// Milliseconds of samples that a ring holds if it may, and at the least.
const COMFORTABLE_HOLD: usize = 60;
const LEAST_HOLD: usize = 28;
/// What a ring that is overwritten holds is all that the recording gets.
const OVERWRITE_HOLD: usize = 480;
/// Snapshots are as large as keeps the copying near this many bytes a second, within the bounds that follow.
const SNAPSHOT_TRAFFIC: usize = 128 << 20;
const USUAL_SNAPSHOT: usize = 32 << 10;
const LARGEST_SNAPSHOT: usize = 60 << 10;
const SMALLEST_SNAPSHOT: usize = 1 << 10;
/// A sample without its snapshot: the fixed fields, registers and a call chain.
const SAMPLE_SIZE: usize = 400;
/// Guesses at the samples a second of an event that has no set rate, with and without the cost of a snapshot.
const BURST_RATE: usize = 40_000;
const SNAPSHOT_BURST_RATE: usize = 8000;
/// Where memory allows, rings are ready for this many times the guess.
const BURST_MARGIN: usize = 4;
/// A CPU does one thing at a time, so a hundred tracepoints fire little more often than a few.
const BURSTS_AT_ONCE: usize = 2;
/// What one reader is given: bytes a second, and rings.
const READER_TRAFFIC: usize = 600 << 20;
const READER_RINGS: usize = 32;
/// The kernel's default limit, past which it throttles.
const HIGHEST_RATE: u64 = 100_000;
/// Rings take this part of the machine's memory at most, or on a small machine this many bytes.
const MEMORY_SHARE: usize = 32;
const LEAST_MEMORY: usize = 32 << 20;

/// What the events can put into one ring.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// Bytes a second, apart from the snapshots that are unwound while recording.
    fixed_traffic: usize,
    /// Samples a second that have such snapshots.
    snapshot_rate: usize,
    /// Their size when memory is no object.
    full_snapshot: usize,
    /// Below this size the user should be told.
    expected_snapshot: usize,
    /// Whether the traffic is partly a guess.
    is_bursty: bool,
    overwrites: bool,
}

impl Demand {
    pub fn of(events: &[Configured]) -> Self {
        let (mut demand, mut bursts, mut asked) = (Self::default(), 0, Vec::new());
        for Configured { event, call_graph } in events {
            let stored = event.attr.sample_stack_user as usize;
            let is_unwound = matches!(call_graph, Some(CallGraph::Auto(_)));
            let rate = rate(&event.attr).unwrap_or_else(|| {
                bursts += 1;
                let guess = if is_unwound || stored != 0 { SNAPSHOT_BURST_RATE } else { BURST_RATE };
                if bursts <= BURSTS_AT_ONCE { guess } else { 0 }
            });
            demand.overwrites |= event.attr.flags.contains(AttrFlags::WRITE_BACKWARD);
            demand.fixed_traffic += rate * (SAMPLE_SIZE + stored);
            if let Some(CallGraph::Auto(size)) = *call_graph {
                demand.snapshot_rate += rate;
                asked.push(size.map(|size| size as usize));
            }
        }
        let usual = (SNAPSHOT_TRAFFIC / demand.snapshot_rate.max(1)).clamp(USUAL_SNAPSHOT, LARGEST_SNAPSHOT) & !1023;
        let largest = |default| asked.iter().map(|size| size.unwrap_or(default)).max().unwrap_or(0);
        Self {
            full_snapshot: largest(usual),
            expected_snapshot: largest(USUAL_SNAPSHOT),
            is_bursty: bursts > 0,
            ..demand
        }
    }

    fn least_hold(&self) -> usize {
        if self.overwrites { OVERWRITE_HOLD } else { LEAST_HOLD }
    }

    fn traffic(&self, snapshot: u32) -> usize {
        self.fixed_traffic + self.snapshot_rate * snapshot as usize
    }

    /// What a ring needs for so many milliseconds of samples with whole snapshots.
    fn bytes_to_hold(&self, milliseconds: usize) -> usize {
        self.traffic(self.full_snapshot as u32) / 1000 * milliseconds
    }

    /// A size at which a ring's reader can sleep longer. There is none if the traffic is a guess.
    pub fn roomy_ring_size(&self) -> usize {
        if self.is_bursty { usize::MAX } else { self.bytes_to_hold(COMFORTABLE_HOLD).max(4 * USUAL_RING) }
    }

    /// The size of each of `rings` rings, of which all must fit in `lockable` bytes.
    pub fn ring_size(&self, rings: usize, lockable: usize) -> usize {
        let hold = (COMFORTABLE_HOLD * if self.is_bursty { BURST_MARGIN } else { 1 }).max(self.least_hold());
        let wanted = self.bytes_to_hold(hold).next_power_of_two();
        let room = (lockable / rings.max(1)).saturating_sub(page_size()).max(page_size());
        wanted.clamp(USUAL_RING, LARGEST_RING).min(1 << room.ilog2())
    }

    /// The largest snapshot that rings of this size can bear.
    pub fn snapshot_size(&self, ring_size: usize) -> u32 {
        let spare_traffic = (ring_size * 1000 / self.least_hold()).saturating_sub(self.fixed_traffic);
        let fitting = (spare_traffic / self.snapshot_rate.max(1)).min(ring_size / 8).max(SMALLEST_SNAPSHOT);
        (fitting & !1023).min(self.full_snapshot) as u32
    }

    pub(super) fn is_reduced(&self, snapshot: u32) -> bool {
        (snapshot as usize) < self.expected_snapshot
    }

    pub fn readers(&self, cpus: usize, snapshot: u32) -> usize {
        (self.traffic(snapshot) * cpus).div_ceil(READER_TRAFFIC).max(cpus.div_ceil(READER_RINGS)).clamp(1, cpus.max(1))
    }
}

/// Samples a second on a busy CPU, unless that depends on the workload.
fn rate(attr: &Attr) -> Option<usize> {
    const NANOSECONDS: u64 = 1_000_000_000;
    let is_clock = attr.kind == kind::SOFTWARE && attr.config <= software::TASK_CLOCK;
    let rate = match attr.sample_period {
        period if period == 0 || attr.is_dummy() => 0,
        frequency if attr.flags.contains(AttrFlags::FREQ) => frequency,
        period if is_clock => NANOSECONDS / period,
        // Cycles and instructions, at a few of them each nanosecond.
        period if attr.kind == kind::HARDWARE && attr.config as u32 <= 1 => 4 * NANOSECONDS / period,
        _ => return None,
    };
    Some(rate.min(HIGHEST_RATE) as usize)
}

/// How much this user's rings may take in all: what may be locked, but no more than a fair share of the machine's
/// memory. Other recordings by the same user can leave less.
pub fn lockable_memory() -> usize {
    let share = procfs::memory_kib("MemTotal").map_or(0, |total| (total << 10) as usize / MEMORY_SHARE);
    let fair = share.max(LEAST_MEMORY);
    Situation::read().lockable_kib().map_or(fair, |kib| fair.min((kib as usize).saturating_mul(1024)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The KiB in a ring and in a snapshot, and the number of readers, for `-g` at 4 kHz.
    fn choice(cpus: usize, lockable: usize) -> (usize, u32, usize) {
        let demand = Demand {
            fixed_traffic: 4000 * SAMPLE_SIZE,
            snapshot_rate: 4000,
            full_snapshot: USUAL_SNAPSHOT,
            ..Demand::default()
        };
        let ring = demand.ring_size(cpus, lockable);
        let snapshot = demand.snapshot_size(ring);
        (ring >> 10, snapshot >> 10, demand.readers(cpus, snapshot))
    }

    #[test]
    fn snapshots_shrink_with_the_memory_that_may_be_locked() {
        let allowance = |cpus: usize| cpus * (USUAL_RING + page_size());
        assert_eq!(choice(2, 768 << 20), (8192, 32, 1));
        assert_eq!(choice(2, allowance(2) + (8 << 20)), (4096, 32, 1));
        assert_eq!(choice(2, allowance(2) + (64 << 10)), (512, 4, 1));
        assert_eq!(choice(256, 16 << 30), (8192, 32, 54));
        assert_eq!(choice(256, allowance(256) + (8 << 20)), (512, 4, 8));
    }
}
