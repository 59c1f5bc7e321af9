//! Choosing metrics by name, and the events that they need.

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashSet;

use super::formula::{Formula, Names};
use super::vendor::{self, Description, Metric};
use super::{Event, grouping, pmu};
use crate::notice;
use crate::sys::{procfs, sysfs};
use crate::text::did_you_mean;

/// Metrics over generic events, which need no table: name, formula, scale and unit, description.
const BUILT_IN: [[&str; 4]; 7] = [
    ["CPUs_utilized", r"cpu\-clock / 1e9 / duration_time", "1CPUs", "CPUs that were busy, on average"],
    ["branch_miss_rate", r"branch\-misses / branches", "100%", "Share of branches that were mispredicted"],
    ["cs_per_second", r"context\-switches * 1e9 / cpu\-clock", "1cs/sec", "Context switches in a second of CPU time"],
    ["cycles_frequency", r"cycles / cpu\-clock", "1GHz", "Clock rate while running"],
    ["insn_per_cycle", "instructions / cycles", "", "Instructions completed in a cycle"],
    [
        "migrations_per_second",
        r"cpu\-migrations * 1e9 / cpu\-clock",
        "1migrations/sec",
        "Moves between CPUs in a second of CPU time",
    ],
    [
        "page_faults_per_second",
        r"page\-faults * 1e9 / cpu\-clock",
        "1faults/sec",
        "Page faults in a second of CPU time",
    ],
];

/// The vendor's metrics, then the built-in ones that it does not redefine.
pub fn all() -> Result<Vec<Metric>> {
    let mut metrics = vendor::tables()?.metrics.clone();
    metrics.retain(|metric| metric.pmu.as_deref().is_none_or(|name| pmu::named(name).is_some()));
    for [name, formula, scale_unit, brief] in BUILT_IN.map(|fields| fields.map(str::to_owned)) {
        if !metrics.iter().any(|metric| metric.name == name) {
            let description = Description { brief, ..Description::default() };
            metrics.push(Metric { name, formula, groups: vec!["Default".into()], scale_unit, pmu: None, description });
        }
    }
    Ok(metrics)
}

/// How to count the events of metrics.
#[derive(Clone, Copy, Debug)]
pub struct Counting {
    /// Count each metric's events at the same time, as a weak group.
    pub grouped: bool,
    /// Let a metric use the events of another that has all of them.
    pub shared: bool,
    pub cpu_wide: bool,
}

/// A metric whose events were added to a measurement.
#[derive(Clone, Debug)]
pub struct Bound {
    /// The unit, if any, and the name.
    pub label: String,
    pub has_unit: bool,
    scale: f64,
    formula: Formula,
    /// What the `metric_id`s of its events start with.
    prefix: String,
    /// The `metric_id` of the event beside which it is shown.
    pub anchor: String,
}

impl Bound {
    /// `count` gives the total of the events with a `metric_id`.
    pub fn evaluate(&self, seconds: f64, count: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        Some(self.scale * self.formula.evaluate(seconds, |name| count(&format!("{}{name}", self.prefix)))?)
    }
}

/// The events and formulas of the named metrics and groups of metrics.
pub fn bind(names: &[String], counting: Counting) -> Result<(Vec<Event>, Vec<Bound>)> {
    let known = all()?;
    let mut parsed = Vec::new();
    for metric in choose(&known, names)? {
        let machine = Machine { metrics: &known, pmu: metric.pmu.as_deref(), cpu_wide: counting.cpu_wide };
        let parse = || {
            let formula = Formula::parse(&metric.formula, &machine)?;
            let mut needs: Vec<String> = formula.events()?.into_iter().map(str::to_owned).collect();
            needs.iter().try_for_each(|name| parse_on(machine.pmu, name).map(drop))?;
            // It has to be shown beside something.
            needs.extend(needs.is_empty().then(|| "duration_time".to_owned()));
            anyhow::Ok((metric, formula, needs))
        };
        match parse().with_context(|| format!("metric {}", metric.name)) {
            Ok(one) => parsed.push(one),
            Err(error) if names.iter().any(|name| name.eq_ignore_ascii_case(&metric.name)) => return Err(error),
            // A virtual machine often lacks the PMU of a few metrics of a group.
            Err(error) => notice!("Leaving out {}", format!("{error:#}").lines().next().unwrap_or_default()),
        }
    }
    ensure!(!parsed.is_empty(), "none of the metrics can be counted on this machine");
    parsed.sort_by_key(|(.., needs)| std::cmp::Reverse(needs.len()));

    let mut sets: Vec<(&Metric, Vec<String>)> = Vec::new();
    let mut bound = Vec::new();
    for (metric, formula, needs) in parsed {
        let serves = |(first, has): &(&Metric, Vec<String>)| {
            counting.shared
                && first.pmu == metric.pmu
                && (!counting.grouped || needs.iter().all(|need| has.contains(need)))
        };
        let index = sets.iter().position(serves).unwrap_or_else(|| {
            sets.push((metric, Vec::new()));
            sets.len() - 1
        });
        let (scale, unit) = vendor::split_scale(&metric.scale_unit);
        let has_unit = !metric.scale_unit.is_empty();
        let label = if has_unit { format!("{unit}  {}", metric.name) } else { metric.name.clone() };
        let set = &mut sets[index].1;
        set.extend(needs.iter().filter(|need| !set.contains(need)).cloned().collect::<Vec<_>>());
        let anchor = format!("{index}:{}", set.iter().find(|has| needs.contains(has)).unwrap_or(&needs[0]));
        bound.push(Bound {
            label,
            has_unit,
            scale: scale.unwrap_or(1.0),
            formula,
            prefix: format!("{index}:"),
            anchor,
        });
    }
    let mut events = Vec::new();
    for (index, (metric, needs)) in sets.iter().enumerate() {
        let set = events_of(index, metric.pmu.as_deref(), needs, counting.grouped);
        events.extend(set.with_context(|| format!("metric {}", metric.name))?);
    }
    Ok((events, bound))
}

fn choose<'a>(known: &'a [Metric], names: &[String]) -> Result<Vec<&'a Metric>> {
    let names_of = |metric: &'a Metric| metric.groups.iter().chain([&metric.name]);
    let is_named = |metric: &'a Metric, name: &str| names_of(metric).any(|own| own.eq_ignore_ascii_case(name));
    if let Some(name) = names.iter().find(|name| !known.iter().any(|metric| is_named(metric, name))) {
        let tables = vendor::tables()?;
        let advice = match tables.metrics.is_empty() {
            true => tables.advice(),
            false => "'rperf list metricgroup' shows them.".into(),
        };
        bail!("there is no metric or group '{name}'{}\n{advice}", did_you_mean(name, known.iter().flat_map(names_of)));
    }
    let mut seen = HashSet::new();
    let chosen = names.iter().flat_map(|name| known.iter().filter(move |metric| is_named(metric, name)));
    Ok(chosen.filter(|metric| seen.insert((&metric.name, &metric.pmu))).collect())
}

/// An event of a formula, on the metric's kind of core only.
fn parse_on(core: Option<&str>, name: &str) -> Result<Vec<Event>> {
    let mut events = super::parse(name)?;
    let on_other_core = |event: &Event| {
        pmu::cores().any(|pmu| event.pmu.as_ref() == Some(&pmu.name) && core.is_some_and(|core| core != pmu.name))
    };
    // The leader that a top-down event gets is added again later, once for all of them.
    let has_members = events.iter().any(|event| event.member);
    events.retain(|event| !on_other_core(event) && event.member == has_members);
    ensure!(!events.is_empty(), "its kind of core has no event '{name}'");
    Ok(events)
}

fn events_of(index: usize, core: Option<&str>, needs: &[String], grouped: bool) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for name in needs {
        for mut event in parse_on(core, name)? {
            event.terms.metric_id = Some(format!("{index}:{name}"));
            event.member = false;
            events.push(event);
        }
    }
    // These cannot leave their leader, as the events of a weak group may have to.
    let (top_down, mut others): (Vec<_>, Vec<_>) =
        events.into_iter().partition(|event| grouping::top_down_pmu(event).is_some());
    if grouped {
        others.iter_mut().for_each(|event| event.modifiers.weak = true);
        others = grouping::group(others, "");
    }
    Ok([grouping::lead_with_slots(top_down), others].concat())
}

struct Machine<'a> {
    metrics: &'a [Metric],
    pmu: Option<&'a str>,
    cpu_wide: bool,
}

impl<'a> Names<'a> for Machine<'a> {
    fn metric(&self, name: &str) -> Option<&'a str> {
        let fits =
            |metric: &&Metric| metric.name == name && metric.pmu.as_deref().is_none_or(|own| Some(own) == self.pmu);
        self.metrics.iter().find(fits).map(|metric| &*metric.formula)
    }

    fn constant(&self, function: &str, name: &str) -> Option<f64> {
        let distinct = |levels: usize| {
            let places: HashSet<Vec<u32>> =
                sysfs::online_cpus().ok()?.into_iter().map(|cpu| sysfs::core_of(cpu)[..levels].to_vec()).collect();
            Some(places.len() as f64)
        };
        Some(match (function, &*name.to_lowercase()) {
            ("has_event", _) => f64::from(parse_on(self.pmu, name).is_ok()),
            ("source_count", _) => parse_on(self.pmu, name).ok()?.len() as f64,
            ("strcmp_cpuid_str", _) => {
                f64::from(vendor::cpu_ids().iter().any(|(_, id)| vendor::is_for(name, id).unwrap_or(false)))
            }
            ("#", "smt_on") => f64::from(sysfs::smt_active()),
            ("#", "core_wide") => f64::from(self.cpu_wide || !sysfs::smt_active()),
            ("#", "target_cpu") => f64::from(self.cpu_wide),
            ("#", "has_pmem") => f64::from(sysfs::root().join("firmware/acpi/tables/NFIT").exists()),
            ("#", "num_cpus") => sysfs::cpu_list("devices/system/cpu/present")?.len() as f64,
            ("#", "num_cpus_online") => sysfs::online_cpus().ok()?.len() as f64,
            ("#", "num_packages") => distinct(1)?,
            ("#", "num_dies") => distinct(2)?,
            ("#", "num_cores") => distinct(3)?,
            ("#", "slots") => pmu::cores().find_map(|pmu| super::syntax::number(&pmu.read("caps/slots")?))? as f64,
            ("#", "system_tsc_freq") => timestamp_hertz()? * sysfs::online_cpus().ok()?.len() as f64,
            _ => return None,
        })
    }
}

/// The rate of the time stamp counter, which is the nominal one of the CPU.
fn timestamp_hertz() -> Option<f64> {
    let from_model = || {
        let info = vendor::first_cpu_info();
        let (_, rate) = procfs::field(&info, "model name")?.rsplit_once('@')?;
        Some(rate.trim().strip_suffix("GHz")?.parse::<f64>().ok()? * 1e9)
    };
    from_model().or_else(|| Some(sysfs::number::<f64>("devices/system/cpu/cpu0/cpufreq/base_frequency")? * 1e3))
}
