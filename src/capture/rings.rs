//! The rings of a session, and which one each descriptor writes to.
//!
//! Each ring is mapped on an event of its own that measures nothing. So its size is known before the real events
//! are opened with a snapshot to suit it, and it outlives any thread that writes to it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;

use anyhow::{Context, Result, bail};

use super::counters::{Counters, explain};
use super::placement::spots;
use super::target::{Places, Thread};
use crate::diagnosis;
use crate::event::Event;
use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Attr, AttrFlags};
use crate::sys::perf_event::{PerfEvent, Scope};
use crate::sys::ring::{Ring, page_size};

/// The reader wakes when this part of a ring is full, which leaves it the rest of the ring's time to get a CPU.
const WAKE_FRACTION: usize = 8;
/// The same for a ring that is as large as its events would like.
const ROOMY_WAKE_FRACTION: usize = 3;
/// But not for less than this, or half a ring: each wake-up takes time from the workload.
const LEAST_WAKE_BYTES: usize = 64 << 10;

/// Records go to their CPU's ring, or to their thread's if the event is not split by CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RingKey {
    pub cpu: Option<u32>,
    thread: Option<Thread>,
    pub overwrites: bool,
}

impl RingKey {
    fn new(event: &Event, cpu: Option<u32>, thread: Option<Thread>) -> Self {
        let overwrites = event.attr.flags.contains(AttrFlags::WRITE_BACKWARD);
        Self { cpu, thread: thread.filter(|_| cpu.is_none()), overwrites }
    }
}

pub(super) struct OwnedRing {
    pub key: RingKey,
    pub ring: Ring,
    pub owner: PerfEvent,
}

pub(super) struct Rings {
    pub all: Vec<OwnedRing>,
    pub size: usize,
}

/// The rings that are needed, each with an event that will write to it and a thread that this is opened on.
pub(super) struct Needs<'a>(BTreeMap<RingKey, (&'a Event, Option<Thread>)>);

impl<'a> Needs<'a> {
    pub fn of(events: impl Iterator<Item = (&'a Event, &'a Places)>) -> Self {
        let mut needs = BTreeMap::new();
        for (event, places) in events {
            for (cpu, thread) in spots(event, places) {
                needs.entry(RingKey::new(event, cpu, thread)).or_insert((event, thread));
            }
        }
        Self(needs)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Maps rings of `size` bytes, or of the largest smaller size that can be locked. From `roomy` bytes on, they have
    /// time to spare.
    pub fn map(&self, mut size: usize, roomy: usize) -> Result<Rings> {
        loop {
            let mut all = Vec::new();
            let mut failure = None;
            let fraction = if size >= roomy { ROOMY_WAKE_FRACTION } else { WAKE_FRACTION };
            let wake_bytes = (size / fraction).max(LEAST_WAKE_BYTES).min(size / 2);
            for (&key, &(event, thread)) in &self.0 {
                let owner = match open_owner(key, &event.attr, thread.is_none(), wake_bytes) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
                    owner => owner.map_err(|error| explain(event, key.cpu, thread, &error))?,
                };
                match Ring::map(owner.as_fd(), size, key.overwrites) {
                    Ok(ring) => all.push(OwnedRing { key, ring, owner }),
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
            }
            let Some(error) = failure else { return Ok(Rings { all, size }) };
            if size <= page_size() || !matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) {
                bail!(diagnosis::ring_failure(self.count(), size, &error));
            }
            size /= 2;
        }
    }
}

fn open_owner(key: RingKey, writer: &Attr, is_cpu_wide: bool, wake_bytes: usize) -> io::Result<PerfEvent> {
    use AttrFlags as F;
    let shared = writer.flags & (F::USE_CLOCKID | F::WRITE_BACKWARD);
    let attr = Attr {
        kind: kind::SOFTWARE,
        config: software::DUMMY,
        flags: F::DISABLED | F::EXCLUDE_KERNEL | F::EXCLUDE_HV | F::WATERMARK | shared,
        wakeup_events: wake_bytes as u32,
        clockid: writer.clockid,
        ..Attr::default()
    };
    let scope = if is_cpu_wide { Scope::Everything } else { Scope::Thread(key.thread.map_or(0, |thread| thread.tid)) };
    PerfEvent::open(&attr.to_bytes(attr.smallest_size()), scope, key.cpu, None)
}

impl Rings {
    pub fn connect(&self, counters: &Counters) -> Result<()> {
        for counter in &counters.0 {
            for descriptor in &counter.descriptors {
                let key = RingKey::new(&counter.event, descriptor.cpu, descriptor.thread);
                // A thread has no ring if it ended first.
                if let Ok(index) = self.all.binary_search_by_key(&key, |ring| ring.key) {
                    let result = descriptor.handle.set_output(self.all[index].owner.as_fd());
                    result.with_context(|| format!("cannot give '{}' a ring buffer", counter.event.name))?;
                }
            }
        }
        Ok(())
    }
}
