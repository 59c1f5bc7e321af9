//! Events that are open on a target.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

use super::control::Request;
use super::fallback::{Fallbacks, is_unsupported};
use super::placement::spots;
use super::target::{Places, Thread};
use crate::diagnosis::{self, Diagnosis};
use crate::event::{self, Event};
use crate::notice;
use crate::perfdata::attr::{kind, software};
use crate::perfdata::bytes::Cursor;
use crate::perfdata::sample::{ReadValue, ReadValues};
use crate::perfdata::{AttrFlags, ReadFormat};
use crate::sys::perf_event::{PerfEvent, Scope};
use crate::sys::{procfs, workload};

/// What happens to an event that this machine lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It is kept, as a counter that is not supported.
    Count,
    /// It is an error.
    Sample,
    /// It is an error, except that a clock stands in for cycles.
    SampleOrClock,
}

/// One event on one thread, one CPU or both.
#[derive(Debug)]
pub struct Descriptor {
    pub cpu: Option<u32>,
    pub thread: Option<Thread>,
    pub handle: PerfEvent,
}

#[derive(Debug)]
pub struct Counter {
    /// As it was opened, after any fallback.
    pub event: Event,
    /// Empty for tool events, unsupported ones, and those whose PMU has none of the target's CPUs.
    pub descriptors: Vec<Descriptor>,
    unsupported: Option<Refusal>,
}

/// Where the kernel refused an event, and with which error number.
#[derive(Clone, Copy, Debug)]
struct Refusal(Option<u32>, Option<Thread>, i32);

impl Counter {
    pub fn is_supported(&self) -> bool {
        self.unsupported.is_none()
    }

    /// Finding out takes a while, so it is done only when asked.
    pub fn why_unsupported(&self) -> Option<Diagnosis> {
        let Refusal(cpu, thread, errno) = self.unsupported?;
        Some(explain(&self.event, cpu, thread, &io::Error::from_raw_os_error(errno)))
    }

    /// The event's own count on one of its descriptors.
    pub fn read(&self, descriptor: &Descriptor) -> Result<ReadValue> {
        let format = self.event.attr.read_format;
        let in_group = format.contains(ReadFormat::GROUP | ReadFormat::ID);
        let mut bytes = vec![0; if format.contains(ReadFormat::GROUP) { 16 << 10 } else { 64 }];
        let size = descriptor.handle.read(&mut bytes).with_context(|| format!("cannot read '{}'", self.event.name))?;
        // A pinned event that could not get a counter has nothing to read.
        let Ok(values) = ReadValues::parse(format, &mut Cursor(&bytes[..size])) else {
            return Ok(ReadValue::default());
        };
        let id = in_group.then(|| descriptor.handle.id()).transpose()?;
        Ok(values.iter().find(|value| id.is_none_or(|id| id == value.id)).unwrap_or_default())
    }

    pub(super) fn set_enabled(&self, enabled: bool) -> Result<()> {
        let result = self.descriptors.iter().try_for_each(|descriptor| descriptor.handle.set_enabled(enabled));
        result.with_context(|| format!("cannot switch '{}' on or off", self.event.name))
    }
}

/// One counter per event, in the order given.
#[derive(Debug, Default)]
pub struct Counters(pub Vec<Counter>);

impl Counters {
    /// The caller sets `INHERIT` and `ENABLE_ON_EXEC` in the attributes; they are cleared where they cannot apply.
    /// Leaders are opened disabled and members follow them.
    pub fn open(events: &[Event], places: &Places, purpose: Purpose) -> Result<Self> {
        let mut counters = Self::default();
        counters.add(events, places, purpose).map(|()| counters)
    }

    /// Opens more events, perhaps in other places.
    pub fn add(&mut self, events: &[Event], places: &Places, purpose: Purpose) -> Result<()> {
        workload::raise_limits(|| events.iter().map(|event| spots(event, places).len() as u64).sum());
        for group in event::groups(events) {
            let mut opened = open_group(group, places, purpose);
            let lacks_member = |opened: &Vec<Counter>| opened.iter().any(|counter| !counter.is_supported());
            if group.iter().any(|event| event.modifiers.weak) && opened.as_ref().map_or(true, lacks_member) {
                let alone = |event: &Event| open_one(Event { member: false, ..event.clone() }, places, purpose, None);
                opened = group.iter().map(alone).collect();
            }
            self.0.extend(opened?);
        }
        Ok(())
    }

    /// Opens the same events on more threads, any of which may have ended.
    pub(super) fn extend(&mut self, places: &Places) -> Result<()> {
        for group in self.0.chunk_by_mut(|_, next| next.event.member).filter(|group| !group[0].event.uncore) {
            let events: Vec<Event> = group.iter().map(|counter| counter.event.clone()).collect();
            match open_group(&events, places, Purpose::Sample) {
                Err(error) if error.is::<Vanished>() => {}
                more => group.iter_mut().zip(more?).for_each(|(old, new)| old.descriptors.extend(new.descriptors)),
            }
        }
        Ok(())
    }

    /// Enables the events that do not wait for the workload's `exec`.
    pub fn start(&self) -> Result<()> {
        let waits = |counter: &&Counter| counter.event.attr.flags.contains(AttrFlags::ENABLE_ON_EXEC);
        self.leaders().filter(|counter| !waits(counter)).try_for_each(|counter| counter.set_enabled(true))
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<()> {
        self.leaders().try_for_each(|counter| counter.set_enabled(enabled))
    }

    /// One descriptor of each software event. The kernel patches its own code on every CPU when the first such event
    /// of a kind opens and when the last closes, which holding these between runs avoids.
    pub fn into_anchors(self) -> Vec<Descriptor> {
        let software = self.0.into_iter().filter(|counter| counter.event.attr.kind == kind::SOFTWARE);
        software.filter_map(|mut counter| counter.descriptors.pop()).collect()
    }

    fn leaders(&self) -> impl Iterator<Item = &Counter> {
        self.0.iter().filter(|counter| !counter.event.member)
    }

    /// Carries out a request to enable or disable events, and says so. Events that track the side band stay on.
    pub fn obey(&self, request: &Request) -> Result<()> {
        let Request::Switch { enabled, event } = request else { return Ok(()) };
        let state = if *enabled { "enabled" } else { "disabled" };
        let Some(name) = event else {
            let mut measuring = self.leaders().filter(|counter| !counter.event.attr.is_dummy());
            measuring.try_for_each(|counter| counter.set_enabled(*enabled))?;
            notice!("Events {state}");
            return Ok(());
        };
        let mut named = self.0.iter().filter(|counter| counter.event.name == *name).peekable();
        if named.peek().is_none() {
            notice!("failed: can't find '{name}' event");
            return Ok(());
        }
        named.try_for_each(|counter| counter.set_enabled(*enabled))?;
        notice!("Event {name} {state}");
        Ok(())
    }
}

/// Every thread that an event was to be opened on has ended.
#[derive(Debug)]
struct Vanished(Thread);

impl std::fmt::Display for Vanished {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the process {} has already ended", self.0.pid)
    }
}

fn has_ended(thread: Thread, error: &io::Error) -> bool {
    let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound && Path::new("/proc/self").exists();
    match error.raw_os_error() {
        Some(libc::ESRCH) => true,
        // There is no such event, whoever it is for.
        Some(libc::ENOENT) => false,
        _ => procfs::status(thread.tid).map_or_else(is_gone, |it| it.is_zombie),
    }
}

fn open_group(group: &[Event], places: &Places, purpose: Purpose) -> Result<Vec<Counter>> {
    let mut opened: Vec<Counter> = Vec::new();
    for event in group {
        let leader = opened.iter().find(|counter| counter.event.tool.is_none());
        if let Some(diagnosis) = leader.and_then(Counter::why_unsupported) {
            bail!(diagnosis);
        }
        let counter = open_one(event.clone(), places, purpose, leader)?;
        opened.push(counter);
    }
    Ok(opened)
}

fn open_one(mut event: Event, places: &Places, purpose: Purpose, leader: Option<&Counter>) -> Result<Counter> {
    let mut descriptors = Vec::new();
    if event.tool.is_some() {
        return Ok(Counter { event, descriptors, unsupported: None });
    }
    let cgroup = event.cgroup.as_deref().map(open_cgroup).transpose()?;
    ensure!(cgroup.is_none() || places.threads.is_none(), "a cgroup can be measured only on whole CPUs: add -a or -C");
    let follows_threads = places.threads.is_some() && !event.uncore;
    event.member = leader.is_some();
    event.attr.flags.set(AttrFlags::DISABLED, leader.is_none());
    if !follows_threads {
        event.attr.flags -= AttrFlags::INHERIT | AttrFlags::ENABLE_ON_EXEC;
    }
    let leaders: Option<HashMap<_, _>> =
        leader.map(|leader| leader.descriptors.iter().map(|open| ((open.cpu, open.thread), &open.handle)).collect());
    let clock = if follows_threads { software::TASK_CLOCK } else { software::CPU_CLOCK };
    let mut fallbacks = Fallbacks::new(&event, (purpose == Purpose::SampleOrClock).then_some(clock));
    let mut vanished = None;

    for (cpu, thread) in spots(&event, places) {
        let leader = match leaders.as_ref().map(|leaders| leaders.get(&(cpu, thread))) {
            Some(None) => continue,
            leader => leader.flatten().copied(),
        };
        let cpu_scope = cgroup.as_ref().map_or(Scope::Everything, |folder| Scope::Cgroup(folder.as_fd()));
        let scope = thread.map_or(cpu_scope, |thread| Scope::Thread(thread.tid));
        let result = loop {
            match PerfEvent::open(&event.attr.to_bytes(event.attr.smallest_size()), scope, cpu, leader) {
                Err(error) if descriptors.is_empty() && fallbacks.concede(&mut event, &error) => {}
                result => break result,
            }
        };
        match result {
            Ok(handle) => descriptors.push(Descriptor { cpu, thread, handle }),
            Err(error) if thread.is_some_and(|thread| has_ended(thread, &error)) => vanished = thread,
            Err(error) if purpose == Purpose::Count && is_unsupported(&error) => {
                let unsupported = error.raw_os_error().map(|errno| Refusal(cpu, thread, errno));
                return Ok(Counter { event, descriptors: Vec::new(), unsupported });
            }
            Err(error) => bail!(explain(&event, cpu, thread, &error)),
        }
    }
    if let Some(thread) = vanished.filter(|_| descriptors.is_empty()) {
        bail!(Vanished(thread));
    }
    if let Some(filter) = &event.filter {
        let result = descriptors.iter().try_for_each(|descriptor| descriptor.handle.set_filter(filter));
        result.with_context(|| format!("the kernel refuses the filter \"{filter}\" on '{}'", event.name))?;
    }
    Ok(Counter { event, descriptors, unsupported: None })
}

pub(super) fn explain(event: &Event, cpu: Option<u32>, thread: Option<Thread>, error: &io::Error) -> Diagnosis {
    let on_cpu = diagnosis::Scope::Cpu(cpu.unwrap_or(0));
    diagnosis::open_failure(event, thread.map_or(on_cpu, |thread| diagnosis::Scope::Task(thread.tid as u32)), error)
}

fn open_cgroup(name: &str) -> Result<File> {
    let root = procfs::cgroup_root().context("no cgroup file system with the perf_event controller is mounted")?;
    let folder = root.join(name.trim_start_matches('/'));
    File::open(&folder).with_context(|| format!("cannot open the cgroup '{name}' ({})", folder.display()))
}
