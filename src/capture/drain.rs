//! The threads that empty the rings. They only copy, so they never wait for unwinding or for a disk.
//!
//! A round ends once every ring has been read in a pass that began after the round did. That is the promise which
//! FINISHED_ROUND makes to whoever orders the records.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};
use zerocopy::IntoBytes;

use super::copier::{Copier, Layouts};
use super::modules::ModuleWatch;
use super::readers::{Assignment, Readers};
use super::rings::OwnedRing;
use crate::perfdata::{RawRecord, RecordType};
use crate::sys::threads;
use crate::sys::workload::scheduling;

/// Milliseconds between passes when no ring fills. With several readers, the idlest sets the length of a round.
const TICK: u16 = 100;
const SHARED_TICK: u16 = 20;
/// A record gets its time a little before it shows in its ring, and that gap must not span a round.
const SHORTEST_ROUND: Duration = Duration::from_millis(10);
/// What is left of a snapshot while the consumer is behind: the innermost frames, which frame pointers miss.
const SHORT_SNAPSHOT: usize = 1 << 10;

/// How many bytes may wait with whole snapshots: about a second's worth for each CPU, within reason.
fn roomy_backlog() -> usize {
    (std::thread::available_parallelism().map_or(1, usize::from) * (32 << 20)).clamp(64 << 20, 1 << 30)
}

/// Where drained records go. Its methods run on the readers' threads, one at a time, and must not block.
pub trait Consumer: Send + 'static {
    /// Whole records.
    fn push(&mut self, block: Vec<u8>);
    /// Also called when nothing was pushed.
    fn end_round(&mut self);
    /// Bytes that were pushed and are still in memory. Past a limit snapshots are cut, and then the rings left to fill.
    fn backlog(&self) -> usize;
}

struct Outlet<C> {
    consumer: Option<C>,
    /// What was drained while there was no consumer.
    held: Vec<Vec<u8>>,
    round: u64,
    round_start: Instant,
    /// For each reader, whether it has made its pass in this round.
    passed: Vec<bool>,
    /// The latest time in any record so far. `None` if overwritten rings give their records late, so that no promise
    /// about order can be made before that.
    newest: Option<u64>,
    modules: Option<ModuleWatch>,
}

impl<C: Consumer> Outlet<C> {
    fn push(&mut self, block: Vec<u8>) {
        match &mut self.consumer {
            _ if block.is_empty() => {}
            Some(consumer) => consumer.push(block),
            None => self.held.push(block),
        }
    }

    fn note_pass(&mut self, reader: usize, round: u64, newest: u64) {
        self.newest = self.newest.map(|time| time.max(newest));
        self.passed[reader] |= round == self.round;
        if !self.passed.contains(&false) && self.round_start.elapsed() >= SHORTEST_ROUND {
            self.passed.fill(false);
            (self.round, self.round_start) = (self.round + 1, Instant::now());
            let changes = self.modules.as_mut().map(|modules| modules.end_round(self.newest));
            self.push(changes.unwrap_or_default());
            self.consumer.iter_mut().filter(|_| self.newest.is_some()).for_each(Consumer::end_round);
        }
    }
}

struct Shared<C> {
    /// Each reader's rings.
    groups: Vec<Mutex<Vec<(OwnedRing, Copier)>>>,
    outlet: Mutex<Outlet<C>>,
    roomy_backlog: usize,
    wakeups: AtomicU64,
    stop: EventFd,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<C: Consumer> Shared<C> {
    /// Empties one reader's rings of what they hold now. Unless `forced`, it leaves them if the backlog is too long.
    fn pass(&self, reader: usize, forced: bool) {
        let mut rings = lock(&self.groups[reader]);
        let outlet = lock(&self.outlet);
        let (round, backlog) = (outlet.round, outlet.consumer.as_ref().map_or(0, Consumer::backlog));
        drop(outlet);
        let longest_snapshot = match backlog * 2 / self.roomy_backlog {
            0 | 1 => usize::MAX,
            2 => SHORT_SNAPSHOT,
            // Only a stalled output gets this far. The rings fill, and the kernel counts what is lost.
            6.. if !forced => return,
            _ => 0,
        };
        for (OwnedRing { ring, .. }, copier) in rings.iter_mut() {
            // Space is given back block by block, so that a long pass does not itself fill the ring.
            let mut left = ring.unread();
            while left > 0 {
                ring.consume(|unread| {
                    let (block, taken) = copier.copy(unread, longest_snapshot);
                    lock(&self.outlet).push(block);
                    left = if taken == 0 { 0 } else { left.saturating_sub(taken) };
                    taken
                });
            }
        }
        let newest = rings.iter().map(|(_, copier)| copier.newest).max();
        lock(&self.outlet).note_pass(reader, round, newest.unwrap_or(0));
    }

    fn watch(&self, reader: usize) -> nix::Result<Epoll> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        epoll.add(&self.stop, EpollEvent::new(EpollFlags::EPOLLIN, 1))?;
        // Edge-triggered, because the ring of a thread that has ended is always ready.
        let filling = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0);
        lock(&self.groups[reader]).iter().try_for_each(|(ring, _)| epoll.add(&ring.owner, filling))?;
        Ok(epoll)
    }

    fn read_until_stopped(&self, reader: usize, epoll: &Epoll) {
        let tick = if self.groups.len() == 1 { TICK } else { SHARED_TICK };
        let mut events = [EpollEvent::empty(); 64];
        loop {
            let ready = epoll.wait(&mut events, tick).unwrap_or(0);
            if events[..ready].iter().any(|event| event.data() == 1) {
                return;
            }
            self.wakeups.fetch_add(u64::from(ready > 0), Ordering::Relaxed);
            self.pass(reader, false);
        }
    }
}

/// A ring that the kernel overwrites, and its head when it was last copied.
struct FlightRing(OwnedRing, u64);

/// Rings that are being emptied. Records are held until a consumer is attached.
pub struct Drain<C: Consumer> {
    shared: Arc<Shared<C>>,
    threads: Vec<JoinHandle<()>>,
    flight_rings: Vec<FlightRing>,
    layouts: Arc<Layouts>,
}

impl<C: Consumer> Drain<C> {
    pub(super) fn start(
        rings: Vec<OwnedRing>,
        layouts: Arc<Layouts>,
        modules: Option<ModuleWatch>,
        readers: &Readers,
        needed: usize,
    ) -> Result<Self> {
        let (flight_rings, rings): (Vec<_>, Vec<_>) = rings.into_iter().partition(|ring| ring.key.overwrites);
        let assignments = readers.assign(rings, |ring| ring.key.cpu, needed)?;
        let affinities: Vec<Option<Vec<u32>>> = assignments.iter().map(|it| it.affinity.clone()).collect();
        let with_copiers = |Assignment { rings, .. }: Assignment<OwnedRing>| {
            Mutex::new(rings.into_iter().map(|ring| (ring, Copier::new(layouts.clone()))).collect())
        };
        let passed = vec![false; affinities.len()];
        let shared = Arc::new(Shared {
            groups: assignments.into_iter().map(with_copiers).collect(),
            outlet: Mutex::new(Outlet {
                consumer: None,
                held: Vec::new(),
                round: 0,
                round_start: Instant::now(),
                passed,
                newest: flight_rings.is_empty().then_some(0),
                modules,
            }),
            roomy_backlog: roomy_backlog(),
            wakeups: AtomicU64::new(0),
            stop: EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?,
        });
        let flight_rings = flight_rings.into_iter().map(|ring| FlightRing(ring, 0)).collect();
        let mut drain = Self { shared, threads: Vec::new(), flight_rings, layouts };
        let (report, reports) = mpsc::channel();
        for (reader, affinity) in affinities.into_iter().enumerate() {
            let (shared, report, realtime) = (drain.shared.clone(), report.clone(), readers.realtime_priority);
            let epoll = shared.watch(reader).context("cannot watch the ring buffers")?;
            let read = move || {
                let _ = report.send(schedule(affinity, realtime));
                shared.read_until_stopped(reader, &epoll);
            };
            drain
                .threads
                .push(std::thread::Builder::new().name("rperf-drain".into()).spawn(read).map_err(threads::refusal)?);
        }
        reports.iter().take(drain.threads.len()).collect::<Result<()>>()?;
        Ok(drain)
    }

    /// Gives the consumer what was held for it, and everything from now on.
    pub fn attach(&self, mut consumer: C) {
        let mut outlet = lock(&self.shared.outlet);
        outlet.held.drain(..).for_each(|block| consumer.push(block));
        outlet.consumer = Some(consumer);
    }

    /// Lends the consumer. The readers wait meanwhile.
    pub fn with_consumer<T>(&self, act: impl FnOnce(&mut C) -> T) -> Option<T> {
        lock(&self.shared.outlet).consumer.as_mut().map(act)
    }

    /// Empties every ring, those that are overwritten too, and takes the consumer back.
    pub fn detach(&mut self) -> Option<C> {
        (0..self.shared.groups.len()).for_each(|reader| self.shared.pass(reader, true));
        // All stop at once, so that they hold the same span of time.
        self.flight_rings.iter().for_each(|FlightRing(ring, _)| drop(ring.owner.pause_output(true)));
        let copy = |FlightRing(OwnedRing { ring, owner, .. }, since): &mut FlightRing| {
            let newest_first = ring.copy_backward(std::mem::replace(since, ring.head()));
            let _ = owner.pause_output(false);
            newest_first
        };
        for newest_first in self.flight_rings.iter_mut().map(copy).collect::<Vec<_>>() {
            // What was lost in the last pause has been counted, if the events count that.
            let is_news = |record: &RawRecord<'_>| record.kind != RecordType::LOST || !self.layouts.counts_losses();
            let records = RawRecord::all_in(newest_first.as_bytes()).filter(is_news);
            let records: Vec<&[u8]> = records.map(|record| record.bytes).collect();
            let oldest_first = records.into_iter().rev().collect::<Vec<_>>().concat();
            let (mut copier, mut rest) = (Copier::new(self.layouts.clone()), &oldest_first[..]);
            while let (block, taken @ 1..) = copier.copy([rest, &[]], usize::MAX) {
                lock(&self.shared.outlet).push(block);
                rest = &rest[taken..];
            }
        }
        lock(&self.shared.outlet).consumer.take()
    }

    /// How many snapshots were cut because the consumer was behind.
    pub fn shortened(&self) -> u64 {
        let in_group = |group| lock::<Vec<(_, Copier)>>(group).iter().map(|(_, copier)| copier.shortened).sum::<u64>();
        self.shared.groups.iter().map(in_group).sum()
    }

    /// How often a ring filled enough to wake a reader.
    pub fn wakeups(&self) -> u64 {
        self.shared.wakeups.load(Ordering::Relaxed)
    }
}

impl<C: Consumer> Drop for Drain<C> {
    fn drop(&mut self) {
        let _ = self.shared.stop.write(1);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn schedule(affinity: Option<Vec<u32>>, realtime: Option<u32>) -> Result<()> {
    affinity
        .map_or(Ok(()), |cpus| scheduling::confine_to(&cpus))
        .context("cannot move a reading thread to its CPUs")?;
    let Some(priority) = realtime else {
        scheduling::hurry();
        return Ok(());
    };
    scheduling::set_realtime_priority(priority).with_context(|| {
        format!("cannot take the real-time priority {priority}, which needs CAP_SYS_NICE or 'ulimit -r {priority}'")
    })
}
