//! The figures beside a count: rates, shares of other counts, and metrics.

use hashbrown::HashMap;

use super::table::{Place, Row, Table};
use crate::event::Event;
use crate::event::metric::Bound;
use crate::perfdata::AttrFlags;
use crate::perfdata::attr::kind;

const CYCLES: u64 = 0;
const INSTRUCTIONS: u64 = 1;
const CACHE_REFERENCES: u64 = 2;
const CACHE_MISSES: u64 = 3;
const BRANCHES: u64 = 4;
const BRANCH_MISSES: u64 = 5;
const STALLED_FRONTEND: u64 = 7;
const STALLED_BACKEND: u64 = 8;
/// Turns the config of a cache's loads into that of its load misses.
const MISSES: u64 = 1 << 16;
const CACHES: [&str; 5] = ["L1-dcache", "L1-icache", "LL-cache", "dTLB cache", "iTLB cache"];

/// The four parts of the pipeline's slots: the event and its label, then the event for a part of that part,
/// its label, and the label of the remainder.
const TOP_DOWN: [[&str; 5]; 4] = [
    ["topdown-retiring", "Retiring", "topdown-heavy-ops", "Heavy Operations", "Light Operations"],
    ["topdown-bad-spec", "Bad Speculation", "topdown-br-mispredict", "Branch Mispredict", "Machine Clears"],
    ["topdown-fe-bound", "Frontend Bound", "topdown-fetch-lat", "Fetch Latency", "Fetch Bandwidth"],
    ["topdown-be-bound", "Backend Bound", "topdown-mem-bound", "Memory Bound", "Core Bound"],
];

#[derive(Clone, Debug)]
pub struct Ratio {
    /// `None` if a count that it needs is missing.
    pub value: Option<f64>,
    pub decimals: usize,
    /// The least width of the number, and what follows it.
    pub width: usize,
    pub suffix: &'static str,
    pub label: String,
    /// Whether it goes on a line of its own when it is not the first.
    pub own_line: bool,
}

fn number(value: Option<f64>, decimals: usize, label: &str) -> Ratio {
    Ratio {
        value: value.filter(|value| value.is_finite()),
        decimals,
        width: 8,
        suffix: "",
        label: label.into(),
        own_line: true,
    }
}

fn percent(share: Option<f64>, label: &str) -> Ratio {
    Ratio { width: 7, suffix: "%", ..number(share.map(|share| share * 100.0), 2, label) }
}

fn of_slots(share: Option<f64>, label: &str) -> Ratio {
    Ratio { width: 8, decimals: 1, own_line: false, ..percent(share, label) }
}

fn divide(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole?)
}

/// What makes two counts comparable: the same privilege levels, and the same kind of core.
type Context<'a> = (AttrFlags, Option<&'a str>);

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Clock,
    Generic(Context<'a>, (u32, u64)),
    Alias(Context<'a>, &'a str),
    Metric(&'a str),
}

fn context(event: &Event) -> Context<'_> {
    let levels = AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV | AttrFlags::EXCLUDE_IDLE;
    let guests =
        if event.modifiers.virtualization { AttrFlags::EXCLUDE_HOST | AttrFlags::EXCLUDE_GUEST } else { levels };
    (event.attr.flags & (levels | guests), event.pmu.as_deref())
}

/// A table's counts, indexed by what they count.
pub struct Ratios<'a> {
    table: &'a Table,
    metrics: &'a [Bound],
    counts: HashMap<(&'a Place, Option<&'a str>, Key<'a>), f64>,
}

impl<'a> Ratios<'a> {
    pub fn new(table: &'a Table, metrics: &'a [Bound]) -> Self {
        let mut counts = HashMap::new();
        for row in table.rows.iter().filter(|row| row.is_counted()) {
            let event = &table.columns[row.column].event;
            let at = |key| (&*row.place, event.cgroup.as_deref(), key);
            // Formulas take clocks in nanoseconds and the times of the command in seconds.
            let count = row.count * event.scale.filter(|_| !event.is_clock()).unwrap_or(1.0);
            let keys = [
                event.is_clock().then_some(Key::Clock),
                event.generic.map(|generic| Key::Generic(context(event), generic)),
                event.alias.as_deref().map(|alias| Key::Alias(context(event), alias)),
            ];
            for key in keys.into_iter().flatten() {
                counts.entry(at(key)).or_insert(count);
            }
            if let Some(id) = &event.terms.metric_id {
                *counts.entry(at(Key::Metric(id))).or_default() +=
                    if event.tool.is_some() { count / 1e9 } else { count };
            }
        }
        Self { table, metrics, counts }
    }

    /// Gives the ratios of a row. `first` says that no earlier row of its place had the same `metric_id`.
    pub fn of(&self, row: &'a Row, first: bool) -> Vec<Ratio> {
        let event = &self.table.columns[row.column].event;
        let find = |key: Key<'_>| self.counts.get(&(&*row.place, event.cgroup.as_deref(), key)).copied();
        let seconds = self.table.elapsed.as_secs_f64();
        if let Some(id) = event.terms.metric_id.as_ref().filter(|_| !self.metrics.is_empty()) {
            let ratio = |metric: &Bound| {
                let value = metric.evaluate(seconds, |id| find(Key::Metric(id)));
                number(value, if metric.has_unit { 1 } else { 2 }, &metric.label)
            };
            return self.metrics.iter().filter(|metric| first && metric.anchor == *id).map(ratio).collect();
        }
        let count = row.is_counted().then(|| row.count * event.scale.unwrap_or(1.0));
        let nanoseconds = find(Key::Clock);
        if event.is_clock() {
            return vec![number(count.map(|milliseconds| milliseconds / 1e3 / seconds), 3, "CPUs utilized")];
        }
        let generic = |kind, config| find(Key::Generic(context(event), (kind, config)));
        let named = |alias: &str| find(Key::Alias(context(event), alias));
        let special = (event.generic.and_then(|own| of_generic(own, count, nanoseconds, &generic)))
            .or_else(|| of_named(event.alias.as_deref()?, count, generic(kind::HARDWARE, CYCLES), &named));
        special.unwrap_or_else(|| divide(count, nanoseconds).map(|rate| per_second(rate * 1e9)).into_iter().collect())
    }
}

fn per_second(mut rate: f64) -> Ratio {
    let mut unit = "/sec";
    for larger in ["K/sec", "M/sec", "G/sec"] {
        if rate > 1000.0 {
            (rate, unit) = (rate / 1000.0, larger);
        }
    }
    number(Some(rate), 3, unit)
}

fn of_generic(
    own: (u32, u64),
    count: Option<f64>,
    nanoseconds: Option<f64>,
    find: &dyn Fn(u32, u64) -> Option<f64>,
) -> Option<Vec<Ratio>> {
    let hardware = |config| find(kind::HARDWARE, config);
    let share_of = |config| divide(count, hardware(config));
    Some(vec![match own {
        (kind::HARDWARE, CYCLES) => number(divide(count, nanoseconds), 3, "GHz"),
        (kind::HARDWARE, INSTRUCTIONS) => {
            let stalls = [STALLED_FRONTEND, STALLED_BACKEND].into_iter().filter_map(hardware).reduce(f64::max);
            let stalled = divide(stalls.filter(|stalls| *stalls > 0.0), count)
                .map(|it| number(Some(it), 2, "stalled cycles per insn"));
            let both = [number(share_of(CYCLES), 2, "insn per cycle")].into_iter().chain(stalled);
            return Some(both.map(|ratio| Ratio { width: 7, suffix: " ", ..ratio }).collect());
        }
        (kind::HARDWARE, CACHE_MISSES) => {
            Ratio { width: 8, decimals: 3, suffix: " %", ..percent(share_of(CACHE_REFERENCES), "of all cache refs") }
        }
        (kind::HARDWARE, BRANCH_MISSES) => percent(share_of(BRANCHES), "of all branches"),
        (kind::HARDWARE, STALLED_FRONTEND) => percent(share_of(CYCLES), "frontend cycles idle"),
        (kind::HARDWARE, STALLED_BACKEND) => percent(share_of(CYCLES), "backend cycles idle"),
        (kind::HW_CACHE, config) => {
            let cache = CACHES.get(usize::try_from(config ^ MISSES).ok()?)?;
            percent(divide(count, find(kind::HW_CACHE, config ^ MISSES)), &format!("of all {cache} accesses"))
        }
        _ => return None,
    }])
}

/// Intel's events for top-down analysis and for transactions.
fn of_named(
    alias: &str,
    count: Option<f64>,
    cycles: Option<f64>,
    find: &dyn Fn(&str) -> Option<f64>,
) -> Option<Vec<Ratio>> {
    let slots = || TOP_DOWN.iter().map(|[part, ..]| find(part)).sum::<Option<f64>>().or_else(|| find("slots"));
    for [part, label, inner, inner_label, rest_label] in TOP_DOWN {
        if alias == part {
            return Some(vec![of_slots(divide(count, slots()), label)]);
        } else if alias == inner {
            let rest = find(part).zip(count).map(|(part, inner)| (part - inner).max(0.0));
            return Some(vec![
                of_slots(divide(count, slots()), inner_label),
                of_slots(divide(rest, slots()), rest_label),
            ]);
        }
    }
    // Before Ice Lake, the four parts are worked out from five counts.
    let share = |name: &str| divide(find(&format!("topdown-{name}")), find("topdown-total-slots"));
    let wasted = || Some(share("slots-issued")? - share("slots-retired")? + share("recovery-bubbles")?);
    let backend = || Some(1.0 - share("fetch-bubbles")? - wasted()? - share("slots-retired")?);
    Some(vec![match alias {
        "topdown-slots-retired" => of_slots(share("slots-retired"), "retiring"),
        "topdown-recovery-bubbles" => of_slots(wasted(), "bad speculation"),
        "topdown-fetch-bubbles" => of_slots(share("fetch-bubbles"), "frontend bound"),
        "topdown-slots-issued" => of_slots(backend(), "backend bound"),
        "cycles-t" => percent(divide(count, cycles), "transactional cycles"),
        "cycles-ct" => percent(
            divide(find("cycles-t").zip(count).map(|(all, kept)| (all - kept).max(0.0)), cycles),
            "aborted cycles",
        ),
        "tx-start" => number(divide(find("cycles-t"), count), 0, "cycles / transaction"),
        "el-start" => number(divide(find("cycles-t"), count), 0, "cycles / elision"),
        _ => return None,
    }])
}
