//! Arranging events into groups that the kernel accepts.

use super::pmu::{self, Pmu};
use super::terms::{apply_name, on_pmu};
use super::{Event, groups};
use crate::perfdata::attr::AttrFlags;

const LEADER_ONLY: AttrFlags = AttrFlags::PINNED.union(AttrFlags::EXCLUSIVE);

/// Makes one group of these events or, since a group cannot span hardware PMUs, one for each.
/// Software events join the first.
pub fn group(mut events: Vec<Event>, name: &str) -> Vec<Event> {
    let hardware = |event: &Event| pmu_of(event).filter(|pmu| pmu.core || pmu.is_uncore()).map(|pmu| &*pmu.name);
    let mut pmus: Vec<&str> = Vec::new();
    for pmu in events.iter().filter_map(hardware) {
        if !pmus.contains(&pmu) {
            pmus.push(pmu);
        }
    }
    let rank = |event: &Event| pmus.iter().position(|pmu| Some(*pmu) == hardware(event)).unwrap_or(0);
    events.sort_by_cached_key(rank);
    for group in events.chunk_by_mut(|a, b| rank(a) == rank(b)) {
        let leader = group.iter_mut().find(|event| event.tool.is_none());
        leader.into_iter().for_each(|leader| leader.group_name = (!name.is_empty()).then(|| name.to_owned()));
        join(group);
    }
    events
}

/// Drops events, and lets the next of its group stand in for a leader that goes.
pub fn keep_in_groups(events: &[Event], keep: impl Fn(&Event) -> bool) -> Vec<Event> {
    let kept = |group: &[Event]| {
        let mut group: Vec<Event> = group.iter().filter(|event| keep(event)).cloned().collect();
        join(&mut group);
        group
    };
    groups(events).flat_map(kept).collect()
}

/// Makes the first event that the kernel counts the leader of the rest.
fn join(group: &mut [Event]) {
    let leader_only = group.iter().fold(AttrFlags::empty(), |flags, event| flags | event.attr.flags) & LEADER_ONLY;
    let leader = group.iter().position(|event| event.tool.is_none()).unwrap_or(usize::MAX);
    for (index, event) in group.iter_mut().enumerate() {
        event.member = index > leader;
        event.attr.flags.set(leader_only, index == leader);
    }
}

fn pmu_of(event: &Event) -> Option<&'static Pmu> {
    pmu::named(event.pmu.as_deref()?)
}

/// Intel encodes `slots` and its top-down fractions as event 0 with these unit masks.
const SLOTS: u64 = 0x400;
const FRACTIONS: std::ops::RangeInclusive<u64> = 0x8000..=0x8f00;

/// The PMU of an event that is `slots` or one of its fractions.
pub fn top_down_pmu(event: &Event) -> Option<&'static Pmu> {
    let config = event.attr.config;
    let encoded_so = config == SLOTS || (config & 0xff == 0 && FRACTIONS.contains(&config));
    encoded_so.then(|| pmu_of(event))?.filter(|pmu| pmu.core && pmu.has_event("slots"))
}

/// The kernel counts top-down fractions only in a group that `slots` leads. This gathers loose ones into
/// such a group, and moves or adds the leader.
pub fn lead_with_slots(events: Vec<Event>) -> Vec<Event> {
    if !events.iter().any(|event| event.attr.config != SLOTS && top_down_pmu(event).is_some()) {
        return events;
    }
    let mut arranged: Vec<Vec<Event>> = Vec::new();
    let mut gathered: Vec<(&str, usize)> = Vec::new();
    for group in groups(&events) {
        let loose = top_down_pmu(&group[0]).filter(|_| group.len() == 1).map(|pmu| &*pmu.name);
        match gathered.iter().find(|(pmu, _)| Some(*pmu) == loose) {
            Some((_, at)) => arranged[*at].extend_from_slice(group),
            None => {
                gathered.extend(loose.map(|pmu| (pmu, arranged.len())));
                arranged.push(group.to_vec());
            }
        }
    }
    for group in &mut arranged {
        let Some((fraction, pmu)) = group.iter().find_map(|event| Some((event, top_down_pmu(event)?))) else {
            continue;
        };
        let added = slots(pmu, fraction);
        let own = group.iter().position(|event| event.attr.config == SLOTS).map(|at| group.remove(at));
        group.splice(..0, own.or(added));
        join(group);
    }
    arranged.concat()
}

/// `slots`, at the same privilege levels as `fraction`.
fn slots(pmu: &Pmu, fraction: &Event) -> Option<Event> {
    let mut event = on_pmu(pmu, "").ok()?;
    apply_name(&mut event, pmu, "slots", &[]).ok()?;
    event.name = if pmu::is_hybrid() { format!("{}/slots/", pmu.name) } else { "slots".into() };
    (event.attr.flags, event.modifiers) = (fraction.attr.flags, fraction.modifiers);
    Some(event)
}
