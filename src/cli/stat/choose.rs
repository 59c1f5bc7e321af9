//! The events that the options of `rperf stat` come to.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashSet;
use regex_lite::Regex;

use super::flags::Flags;
use crate::diagnosis;
use crate::event::metric::{self, Bound, Counting};
use crate::event::pmu::{self, Pmu};
use crate::event::{self, Event, Tool};
use crate::perfdata::{AttrFlags, ReadFormat};
use crate::sys::procfs;
use crate::view::stat::Aggregation;

const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];
/// `slots`, then four events for each level.
const TOP_DOWN: [&str; 9] = [
    "slots",
    "topdown-retiring",
    "topdown-bad-spec",
    "topdown-fe-bound",
    "topdown-be-bound",
    "topdown-heavy-ops",
    "topdown-br-mispredict",
    "topdown-fetch-lat",
    "topdown-mem-bound",
];
/// Before Ice Lake.
const OLD_TOP_DOWN: [&str; 5] = [
    "topdown-total-slots",
    "topdown-slots-retired",
    "topdown-recovery-bubbles",
    "topdown-fetch-bubbles",
    "topdown-slots-issued",
];

/// Also widens the target where the events cannot follow a command.
pub fn events(flags: &mut Flags) -> Result<(Vec<Event>, Vec<Bound>)> {
    if flags.null && flags.selection.events.is_empty() {
        return Ok(Default::default());
    }
    let mut events = flags.selection.events.clone();
    if flags.transactions {
        events.extend(transactions()?);
    }
    if flags.top_down {
        events.extend(top_down(flags)?);
    }
    let mut metrics = Vec::new();
    if !flags.metrics.is_empty() {
        let cpu_wide = flags.target.is_cpu_wide();
        let counting = Counting { grouped: !flags.metrics_ungrouped, shared: !flags.metrics_unshared, cpu_wide };
        let (needed, bound) = metric::bind(&flags.metrics, counting)?;
        events.extend(needed);
        metrics = bound;
    }
    if events.is_empty() {
        events = defaults(flags.target.is_cpu_wide())?;
    }
    for names in DETAILS.iter().take(flags.detail.into()) {
        events.extend(event::parse(names)?);
    }
    events = on_wanted_pmus(events, flags)?;
    if flags.one_group {
        events = event::group(events, "");
    }
    let is_global = |event: &Event| event.uncore || event.tool == Some(Tool::Duration);
    if flags.target.is_command() && events.iter().any(|event| event.uncore) && events.iter().all(is_global) {
        flags.target.all_cpus = true;
    }
    events.iter_mut().for_each(|event| configure(event, flags));
    if let Some(patterns) = &flags.each_cgroup {
        events = in_each_cgroup(&events, patterns)?;
    }
    Ok((events, metrics))
}

fn configure(event: &mut Event, flags: &Flags) {
    let attr = &mut event.attr;
    attr.read_format = ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING;
    attr.flags.set(AttrFlags::INHERIT, event.terms.inherit.unwrap_or(!flags.no_inherit));
    attr.flags.set(AttrFlags::ENABLE_ON_EXEC, flags.target.is_command() && flags.delay.is_none());
    if (flags.all_user || flags.all_kernel) && !event.uncore {
        attr.flags.set(AttrFlags::EXCLUDE_KERNEL, flags.all_user);
        attr.flags.set(AttrFlags::EXCLUDE_USER, flags.all_kernel);
        event.modifiers.privilege = true;
    }
    // These are a matter of samples.
    (event.modifiers.precise_max, event.modifiers.sample_read) = (false, false);
}

fn defaults(cpu_wide: bool) -> Result<Vec<Event>> {
    let stalls = ["stalled-cycles-frontend", "stalled-cycles-backend"];
    let stalls = stalls.into_iter().filter(|name| pmu::cores().any(|pmu| pmu.has_event(name)));
    let clock = if cpu_wide { "cpu-clock" } else { "task-clock" };
    let first = [clock, "context-switches", "cpu-migrations", "page-faults", "cycles"];
    let names: Vec<&str> =
        first.into_iter().chain(stalls).chain(["instructions", "branches", "branch-misses"]).collect();
    let mut events = event::parse(&names.join(","))?;
    for pmu in pmu::cores().filter(|pmu| pmu.has_event("slots") && pmu.has_event(TOP_DOWN[1])) {
        // Weak, so that a hypervisor which hides these does not take the other counts with them.
        events.extend(group_on(pmu, &TOP_DOWN, ":W")?);
    }
    Ok(events)
}

/// A group of those of the events that the PMU has.
fn group_on(pmu: &Pmu, names: &[&str], modifiers: &str) -> Result<Vec<Event>> {
    let written = |name: &&str| if pmu::is_hybrid() { format!("{}/{name}/", pmu.name) } else { (*name).to_owned() };
    let names: Vec<String> = names.iter().filter(|name| pmu.has_event(name)).map(written).collect();
    event::parse(&format!("{{{}}}{modifiers}", names.join(",")))
}

fn lacking(what: &str) -> anyhow::Error {
    let cause = diagnosis::no_pmu().map(|diagnosis| format!(": {diagnosis}")).unwrap_or_default();
    anyhow::anyhow!("no PMU here has the events for {what}{cause}")
}

fn transactions() -> Result<Vec<Event>> {
    let pmu = pmu::cores().find(|pmu| pmu.has_event("cycles-t")).ok_or_else(|| lacking("--transaction"))?;
    let own = ["cycles-t", "tx-start", "el-start", "cycles-ct"].into_iter().filter(|name| pmu.has_event(name));
    let own: Vec<String> = own.map(|name| format!("{}/{name}/", pmu.name)).collect();
    event::parse(&format!("task-clock,{{instructions,cycles,{}}}:W", own.join(",")))
}

/// The kernel's events for it, or else the vendor's metrics.
fn top_down(flags: &mut Flags) -> Result<Vec<Event>> {
    let level = usize::from(flags.top_down_level);
    let mut events = Vec::new();
    for pmu in pmu::cores() {
        if pmu.has_event("slots") && pmu.has_event(TOP_DOWN[1]) {
            let deepest = if pmu.has_event(TOP_DOWN[5]) { 2 } else { 1 };
            if level <= deepest {
                events.extend(group_on(pmu, &TOP_DOWN[..=4 * if level == 0 { deepest } else { level }], "")?);
            }
        } else if OLD_TOP_DOWN.iter().all(|name| pmu.has_event(name)) && level <= 1 {
            // These count for both threads of a core.
            if crate::sys::sysfs::smt_active() {
                ensure!(flags.target.is_cpu_wide(), "on this CPU, --topdown counts whole cores: add -a or -C");
                if flags.aggregation == Aggregation::Whole {
                    flags.aggregation = Aggregation::Core;
                }
            }
            events.extend(group_on(pmu, &OLD_TOP_DOWN, ":W")?);
        }
    }
    if events.is_empty() {
        let known = metric::all()?;
        let groups = ["TopdownL", "PipelineL"].map(|family| format!("{family}{}", level.max(1)));
        let group = groups.into_iter().find(|group| known.iter().any(|metric| metric.groups.contains(group)));
        flags.metrics.push(group.ok_or_else(|| lacking(&format!("level {} of --topdown", level.max(1))))?);
    }
    Ok(events)
}

/// Carries out `--cputype` and `--pmu-filter`. An event whose PMU the user named stays.
fn on_wanted_pmus(mut events: Vec<Event>, flags: &Flags) -> Result<Vec<Event>> {
    let pmu_of = |event: &Event| pmu::named(event.pmu.as_deref()?);
    if let Some(kind) = &flags.core_kind {
        let is_wanted = |pmu: &Pmu| pmu.matches(kind) || pmu.matches(&format!("cpu_{kind}"));
        let names: Vec<&str> = pmu::cores().map(|pmu| &*pmu.name).collect();
        ensure!(pmu::cores().any(is_wanted), "--cputype: there is no core '{kind}' among [{}]", names.join(", "));
        let is_named = |event: &Event| event.shared_name.is_none() && flags.selection.events.contains(event);
        events = event::keep_in_groups(&events, |event| {
            pmu_of(event).is_none_or(|pmu| !pmu.core || is_wanted(pmu)) || is_named(event)
        });
    }
    if let Some(name) = &flags.pmu_filter {
        let wanted = pmu::matching(name);
        ensure!(!wanted.is_empty(), "--pmu-filter: there is no PMU '{name}'");
        let is_wanted = |event: &Event| wanted.iter().any(|pmu| Some(&pmu.name) == event.pmu.as_ref());
        events = event::keep_in_groups(&events, |event| event.shared_name.is_none() || is_wanted(event));
    }
    ensure!(!events.is_empty(), "none of the events is on the chosen PMU");
    Ok(events)
}

fn in_each_cgroup(events: &[Event], patterns: &str) -> Result<Vec<Event>> {
    if events.iter().any(|event| event.cgroup.is_some()) {
        bail!("-G and --for-each-cgroup both choose cgroups; give one");
    }
    let root = procfs::cgroup_root().context("no cgroup file system with the perf_event controller is mounted")?;
    let mut names: Vec<String> = Vec::new();
    for pattern in patterns.split(',').map(str::trim) {
        if root.join(pattern.trim_start_matches('/')).is_dir() {
            names.push(pattern.into());
            continue;
        }
        let regex =
            Regex::new(pattern).with_context(|| format!("'{pattern}' is neither a cgroup nor a regular expression"))?;
        let mut all = vec!["/".to_owned()];
        cgroups_below(&root, "", &mut all);
        all.retain(|name| regex.is_match(name));
        ensure!(!all.is_empty(), "no cgroup under {} matches '{pattern}'", root.display());
        names.extend(all);
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    ensure!(
        names.len() * events.len() <= event::MOST_EVENTS,
        "more than {} events in all the cgroups",
        event::MOST_EVENTS
    );
    let limited =
        |name: &String, event: &Event| Event { cgroup: (!name.is_empty()).then(|| name.clone()), ..event.clone() };
    Ok(names.iter().flat_map(|name| events.iter().map(move |event| limited(name, event))).collect())
}

fn cgroups_below(folder: &Path, prefix: &str, names: &mut Vec<String>) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut children: Vec<String> = folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    children.sort();
    for child in children {
        names.push(format!("{prefix}{child}"));
        cgroups_below(&folder.join(&child), &format!("{prefix}{child}/"), names);
    }
}
