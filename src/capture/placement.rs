//! On which CPUs and threads each event is opened.

use hashbrown::HashMap;

use super::target::{Places, Thread};
use crate::event::{self, Event};
use crate::sys::sysfs;

/// The CPU and thread of each descriptor that the event needs.
pub(super) fn spots(event: &Event, places: &Places) -> Vec<(Option<u32>, Option<Thread>)> {
    let cpus = cpus(event, places);
    let threads: Vec<Option<Thread>> = match &places.threads {
        Some(threads) if !event.uncore => threads.iter().copied().map(Some).collect(),
        _ => vec![None],
    };
    threads.iter().flat_map(|&thread| cpus.iter().map(move |&cpu| (cpu, thread))).collect()
}

fn cpus(event: &Event, places: &Places) -> Vec<Option<u32>> {
    let allowed = |cpu: &u32| event.cpus.as_ref().is_none_or(|own| own.contains(cpu));
    match (&places.cpus, &event.cpus) {
        (_, Some(own)) if event.uncore && places.threads.is_some() => own.iter().copied().map(Some).collect(),
        (Some(cpus), _) => cpus.iter().copied().filter(allowed).map(Some).collect(),
        (None, _) => vec![None],
    }
}

/// Changes the events so that each can count wherever it is wanted. A member can be opened only where its leader is, so
/// one that reaches further follows its group alone, unless the leader's samples are all that reads it.
pub fn fit_events(events: &[Event], places: &Places) -> Vec<Event> {
    let (mut fitted, mut topology) = (Vec::with_capacity(events.len()), Topology::default());
    for group in event::groups(events) {
        let (start, mut apart) = (fitted.len(), Vec::new());
        for mut event in group.iter().cloned() {
            if let (true, Some(mask), Some(wanted), None) =
                (event.uncore && !event.terms.has_cpus, &mut event.cpus, &places.cpus, &places.threads)
            {
                topology.move_into(mask, wanted);
            }
            let leader = fitted[start..].iter().find(|it: &&Event| it.tool.is_none());
            let can_follow = |leader: &Event| leader.modifiers.sample_read || covers(leader, &event, places);
            match event.tool.is_some() || leader.is_none_or(can_follow) {
                true => fitted.push(event),
                false => apart.push(Event { member: false, ..event }),
            }
        }
        fitted.extend(apart);
    }
    fitted
}

fn covers(leader: &Event, member: &Event, places: &Places) -> bool {
    let leaders = cpus(leader, places);
    (places.threads.is_none() || leader.uncore == member.uncore)
        && cpus(member, places).iter().all(|cpu| leaders.contains(cpu))
}

/// Each CPU's socket, die, last cache and core, as far as they have been read.
#[derive(Default)]
struct Topology(HashMap<u32, [u32; 4]>);

impl Topology {
    /// An uncore PMU's mask names one CPU for each of its units, but any CPU of the unit will do. A unit whose own is
    /// not wanted gets the first one that is, so that it is counted, and only once.
    fn move_into(&mut self, mask: &mut [u32], wanted: &[u32]) {
        let mut homeless: Vec<bool> = mask.iter().map(|cpu| !wanted.contains(cpu)).collect();
        if !homeless.contains(&true) {
            return;
        }
        let own = mask.to_vec();
        for &cpu in wanted.iter().filter(|cpu| !own.contains(cpu)) {
            let unit = (0..own.len()).max_by_key(|&unit| self.shared_levels(cpu, own[unit]));
            if let Some(unit) = unit.filter(|&unit| std::mem::take(&mut homeless[unit])) {
                mask[unit] = cpu;
            }
        }
    }

    fn shared_levels(&mut self, a: u32, b: u32) -> usize {
        let [a, b] = [a, b].map(|cpu| {
            *self.0.entry(cpu).or_insert_with(|| {
                let [socket, die, core] = sysfs::core_of(cpu);
                [socket, die, sysfs::caches_of(cpu).into_iter().max().unwrap_or_default().1, core]
            })
        });
        a.iter().zip(&b).take_while(|(a, b)| a == b).count()
    }
}
