//! Sampling a target: the open events with their rings, as `record` and `top` use them.
//!
//! The order is: open, [`Session::drain`], [`Session::track`], attach a consumer that has been given what `track`
//! returned, and start the counters. Mappings are so reported from before the existing ones are listed, and none
//! falls between the two.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};
use hashbrown::{HashMap, HashSet};

use super::copier::Layouts;
use super::counters::{Counter, Counters, Purpose};
use super::drain::{Consumer, Drain};
use super::modules::ModuleWatch;
use super::placement::fit_events;
use super::readers::Readers;
use super::rings::{Needs, Rings};
use super::sampling::{Configured, Sampling};
use super::sizing::{self, Demand};
use super::stacks;
use super::syntax::CallGraph;
use super::synthesize::{Image, Subjects, Synthesis};
use super::target::{Places, Target, Thread};
use crate::diagnosis::Situation;
use crate::event::Event;
use crate::perfdata::record::write_record;
use crate::perfdata::{Attr, AttrFlags, EventDesc, ReadFormat, RecordType, SampleId, SampleType, samples_kernel};
use crate::sys::procfs::Tick;
use crate::sys::{memory, sysfs, workload};
use crate::text::format_cpu_list;
use crate::unwind::Tables;

/// How often to look again for threads that started while the others were being attached to.
const ATTACH_PASSES: usize = 4;

pub struct Session {
    pub counters: Counters,
    /// The same events, as a recording describes them.
    pub events: Vec<EventDesc>,
    /// For each event, whether it has a snapshot that is to be unwound while recording.
    pub unwound: Vec<bool>,
    /// What the user should know about the sizes that were chosen.
    pub notices: Vec<String>,
    /// The name of each event that this machine lacks, and of the one that is sampled instead.
    pub stand_ins: Vec<(String, String)>,
    pub ring_size: usize,
    /// The index of the event that `--off-cpu` added.
    pub off_cpu_event: Option<usize>,
    places: Places,
    workload: Option<i32>,
    follows_children: bool,
    /// When opening the events began, and from when on every new child is sure to inherit them.
    opening: Range<Tick>,
    has_late_threads: bool,
    /// `None` once a change has been seen, or if no event is tied to a CPU.
    online_cpus: Cell<Option<Vec<u32>>>,
    readers_needed: usize,
    rings: Rings,
}

impl Session {
    /// Opens the events, switched off. `workload` is the pid of the prepared command.
    pub fn open(
        events: &[Event],
        sampling: &Sampling,
        target: &Target,
        workload: Option<i32>,
        purpose: Purpose,
    ) -> Result<Self> {
        let began = Tick::now();
        // Threads that start later take descriptors too.
        workload::raise_limits(|| u64::MAX);
        let places = target.places(workload, !sampling.per_thread)?;
        let configured = sampling.configure(&fit_events(events, &places), target)?;
        // A task that is sampled on one CPU may have mapped its code on another.
        let tracked =
            Places { cpus: places.cpus.as_ref().map(|_| sysfs::online_cpus()).transpose()?, ..places.clone() };
        let has_dummy = configured.len() > events.len() + usize::from(sampling.off_cpu);
        let measuring = configured.len() - usize::from(has_dummy);

        let placed = configured.iter().enumerate();
        let needs =
            Needs::of(placed.map(|(index, it)| (&it.event, if index < measuring { &places } else { &tracked })));
        let demand = Demand::of(&configured);
        let suitable = || demand.ring_size(needs.count(), sizing::lockable_memory());
        let rings = needs.map(sampling.ring_size.unwrap_or_else(suitable), demand.roomy_ring_size())?;
        let snapshot = demand.snapshot_size(rings.size);

        let unwound: Vec<bool> =
            configured.iter().map(|it| matches!(it.call_graph, Some(CallGraph::Auto(_)))).collect();
        let with_snapshot = |Configured { mut event, call_graph }| {
            if let Some(CallGraph::Auto(size)) = call_graph {
                stacks::request_snapshot(&mut event.attr, size.map_or(snapshot, |size| size.min(snapshot)));
            }
            event
        };
        let events: Vec<Event> = configured.into_iter().map(with_snapshot).collect();
        let mut counters = Counters::open(&events[..measuring], &places, purpose)?;
        let is_open = |counter: &Counter| !counter.descriptors.is_empty();
        ensure!(counters.0.iter().any(is_open), "none of the events can be measured on the chosen CPUs");
        counters.add(&events[measuring..], &tracked, purpose)?;

        let replaced = events.iter().zip(&counters.0).filter(|(wanted, it)| wanted.attr.kind != it.event.attr.kind);
        let mut session = Self {
            stand_ins: replaced.map(|(wanted, it)| (wanted.name.clone(), it.event.name.clone())).collect(),
            online_cpus: tracked.cpus.into(),
            counters,
            events: Vec::new(),
            unwound,
            notices: size_notices(sampling, &demand, rings.size),
            ring_size: rings.size,
            off_cpu_event: sampling.off_cpu.then_some(measuring - 1),
            readers_needed: demand.readers(places.cpus.as_ref().map_or(1, Vec::len), snapshot),
            workload: workload.filter(|_| target.is_command()),
            follows_children: sampling.inherits(target),
            opening: began..began,
            has_late_threads: false,
            places,
            rings,
        };
        if !target.pids.is_empty() && session.follows_children {
            session.attach_late_threads(target)?;
        }
        if session.workload.is_none() {
            session.opening.end = Tick::now().next();
        }
        session.rings.connect(&session.counters)?;
        session.events = session.counters.0.iter().map(describe).collect::<Result<_>>()?;
        Ok(session)
    }

    /// A thread that started before its parent had the events has not inherited them. Nothing tells it from one that
    /// has, so every new thread gets them, and the copier drops what comes twice.
    fn attach_late_threads(&mut self, target: &Target) -> Result<()> {
        let known = self.places.threads.get_or_insert_default();
        for _ in 0..ATTACH_PASSES {
            let attached: HashSet<Thread> = known.iter().copied().collect();
            let mut late = target.threads().unwrap_or_default();
            late.retain(|thread| !attached.contains(thread));
            if late.is_empty() {
                break;
            }
            known.extend(&late);
            self.has_late_threads = true;
            self.counters.extend(&Places { cpus: self.places.cpus.clone(), threads: Some(late) })?;
        }
        Ok(())
    }

    /// Starts the threads that empty the rings. Call it once. `tables` are as for [`Layouts::new`].
    pub fn drain<C: Consumer>(&mut self, readers: &Readers, tables: Option<Arc<Tables>>) -> Result<Drain<C>> {
        let layouts = Layouts::new(&self.events, self.has_late_threads, tables)?;
        memory::keep_freed();
        let modules = samples_kernel(&self.events).then(|| ModuleWatch::new(self.events[0].attr)).flatten();
        Drain::start(std::mem::take(&mut self.rings.all), layouts, modules, readers, self.readers_needed)
    }

    fn tracker(&self) -> Option<&Counter> {
        self.counters.0.iter().find(|counter| counter.event.attr.flags.contains(AttrFlags::COMM))
    }

    /// Starts the side band, and gives records for the kernel, tasks and mappings that are already there.
    pub fn track(&self, synthesis: &Synthesis) -> Result<Vec<u8>> {
        let waits = |tracker: &&Counter| tracker.event.attr.flags.contains(AttrFlags::ENABLE_ON_EXEC);
        self.tracker().filter(|tracker| !waits(tracker)).map_or(Ok(()), |tracker| tracker.set_enabled(true))?;
        match self.workload {
            Some(pid) => self.synthesize(synthesis, &Subjects::Unstarted(pid)),
            None => self.present_state(synthesis),
        }
    }

    /// Records for the kernel, and for the targets and their descendants as they are at this moment.
    pub fn present_state(&self, synthesis: &Synthesis) -> Result<Vec<u8>> {
        let subjects = match &self.places.threads {
            Some(threads) if self.follows_children => Subjects::Families(threads, self.opening.start),
            Some(threads) => Subjects::Threads(threads),
            None => Subjects::Everything,
        };
        self.synthesize(synthesis, &subjects)
    }

    /// The same for a later file, which has no earlier records to rely on. A descendant whose parent has exited is
    /// still sampled, and nothing tells it from other new processes.
    pub fn state_for_next_file(&self, synthesis: &Synthesis) -> Result<Vec<u8>> {
        match self.places.threads.as_ref().filter(|_| self.follows_children) {
            Some(threads) => self.synthesize(synthesis, &Subjects::AndNewer(threads, self.opening.start)),
            None => self.present_state(synthesis),
        }
    }

    fn synthesize(&self, synthesis: &Synthesis, subjects: &Subjects<'_>) -> Result<Vec<u8>> {
        let side_band = self.tracker().map(|tracker| tracker.event.attr.flags).unwrap_or_default();
        let (wanted, image) = match samples_kernel(&self.events) {
            true => (side_band, Image::WholeOrZeros),
            false => (side_band - AttrFlags::KSYMBOL, Image::Whole),
        };
        synthesis.records(&self.events[0].attr, wanted, image, subjects)
    }

    /// What to tell the user, once, if the CPUs are no longer the same.
    pub fn news_of_cpus(&self) -> Option<String> {
        let before = self.online_cpus.take()?;
        let Some(now) = sysfs::online_cpus().ok().filter(|now| *now != before) else {
            self.online_cpus.set(Some(before));
            return None;
        };
        Some(format!(
            "the online CPUs changed from {} to {}; one that comes online, or comes back, is not sampled",
            format_cpu_list(&before),
            format_cpu_list(&now)
        ))
    }

    /// The threads that are being followed. A command has none until it has started.
    pub fn existing_threads(&self, has_started: bool) -> Vec<Thread> {
        match &self.places.threads {
            _ if self.workload.is_some() && !has_started => Vec::new(),
            Some(threads) if self.follows_children && has_started => {
                let (attached, since): (HashSet<&Thread>, _) = (threads.iter().collect(), self.opening.end);
                let mut family = Subjects::Families(threads, since).threads();
                family.retain(|thread| attached.contains(thread) || since.precedes(thread.tid));
                family
            }
            Some(threads) => threads.clone(),
            None => Subjects::Everything.threads(),
        }
    }

    /// A LOST_SAMPLES record for each descriptor that found its ring full. The kernel's own LOST records miss what
    /// was lost after the last record that fitted. `reported` holds, by id, what earlier calls have counted.
    pub fn lost_sample_records(&self, reported: &mut HashMap<u64, u64>) -> Result<Vec<u8>> {
        let mut records = Vec::new();
        for (counter, event) in self.counters.0.iter().zip(&self.events) {
            if !event.attr.read_format.contains(ReadFormat::LOST) {
                continue;
            }
            for (descriptor, &id) in counter.descriptors.iter().zip(&event.ids) {
                let total = counter.read(descriptor)?.lost;
                let lost = total.saturating_sub(reported.insert(id, total).unwrap_or(0));
                if lost != 0 {
                    write_record(&mut records, RecordType::LOST_SAMPLES, 0, |out| {
                        out.extend_from_slice(&lost.to_le_bytes());
                        SampleId { id, ..SampleId::default() }.write(&event.attr, out);
                    });
                }
            }
        }
        Ok(records)
    }

    pub fn has_field(&self, field: SampleType) -> bool {
        self.events.iter().any(|event| event.attr.sample_type.contains(field))
    }
}

fn describe(counter: &Counter) -> Result<EventDesc> {
    let ids = counter.descriptors.iter().map(|descriptor| descriptor.handle.id()).collect::<Result<_, _>>()?;
    let Event { attr, name, .. } = &counter.event;
    Ok(EventDesc { attr: Attr { size: attr.smallest_size() as u32, ..*attr }, ids, name: name.clone() })
}

fn size_notices(sampling: &Sampling, demand: &Demand, ring_size: usize) -> Vec<String> {
    let mut notices = Vec::new();
    let (ring_kib, snapshot) = (ring_size >> 10, demand.snapshot_size(ring_size));
    if sampling.ring_size.is_some_and(|wanted| wanted > ring_size) {
        let limit = Situation::read().lockable_kib().map_or("the kernel", |_| "'ulimit -l'");
        notices.push(format!("the ring buffers were reduced to {ring_kib} KB, which is what {limit} allows"));
    }
    if demand.is_reduced(snapshot) {
        let remedy = if sampling.ring_size == Some(ring_size) { "a larger -m" } else { "a higher 'ulimit -l'" };
        let remedy =
            if ring_size < sizing::LARGEST_RING { format!("{remedy} or a lower rate") } else { "a lower rate".into() };
        notices.push(format!(
            "stack snapshots were reduced to {} KB to suit ring buffers of {ring_kib} KB, so deep stacks may be cut; \
             {remedy} restores them",
            snapshot >> 10
        ));
    }
    notices
}
