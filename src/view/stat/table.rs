//! Summing the readings of descriptors into one row for each event and place.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};

use crate::capture::{Counter, Places, Thread};
use crate::event::{Event, Tool, pmu};
use crate::perfdata::sample::ReadValue;
use crate::sys::workload::Ending;
use crate::sys::{procfs, sysfs};
use crate::text::printable;

/// What gets a row of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregation {
    #[default]
    Whole,
    Thread,
    Cpu,
    Core,
    /// The CPUs that share a cache of this level, or else of the last one.
    Cache(Option<u32>),
    Cluster,
    Die,
    Socket,
    Node,
}

impl Aggregation {
    /// Whether a place holds several CPUs, whose number is shown.
    pub fn spans_cpus(self) -> bool {
        !matches!(self, Self::Whole | Self::Thread | Self::Cpu)
    }

    fn place_of(self, cpu: u32) -> Place {
        if self == Self::Cpu {
            return Place { ids: vec![cpu], label: format!("CPU{cpu}") };
        }
        let [socket, die, core] = sysfs::core_of(cpu);
        let in_die = |id: u32, label: String| (vec![socket, die, id], format!("S{socket}-D{die}-{label}"));
        let (ids, label) = match self {
            Self::Cache(wanted) => {
                let caches =
                    sysfs::caches_of(cpu).into_iter().filter(|(level, _)| wanted.is_none_or(|it| it == *level));
                let (level, first) = caches.max().unwrap_or((wanted.unwrap_or(0), cpu));
                in_die(first, format!("L{level}-ID{first}"))
            }
            Self::Cluster => {
                let cluster = sysfs::topology_id(cpu, "cluster");
                in_die(cluster, format!("CLS{cluster}"))
            }
            Self::Die => (vec![socket, die], format!("S{socket}-D{die}")),
            Self::Socket => (vec![socket], format!("S{socket}")),
            Self::Node => {
                let node = sysfs::node_of(cpu);
                (vec![node], format!("N{node}"))
            }
            _ => in_die(core, format!("C{core}")),
        };
        Place { ids, label }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Grouping {
    pub aggregation: Aggregation,
    /// Sum a name over the instances of an uncore PMU.
    pub merge_uncore: bool,
    /// Sum a name over the kinds of core.
    pub merge_hybrid: bool,
    /// Show a `percore` event's sum on each of the core's CPUs.
    pub repeat_per_core: bool,
    /// Estimate the whole count of an event that had a counter for only part of the time.
    pub scale: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    ids: Vec<u32>,
    pub label: String,
}

/// An event, or the events of several PMUs that are shown as one.
#[derive(Debug)]
pub struct Column {
    pub event: Event,
    pub supported: bool,
    /// The PMUs that are summed.
    sources: Vec<Option<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub column: usize,
    pub place: Rc<Place>,
    /// How many of the place's CPUs count the event.
    pub cpus: usize,
    /// Before the event's own scale.
    pub count: f64,
    pub enabled: u64,
    pub running: u64,
    /// Over repeated runs, the standard error of the count as a percentage.
    pub noise: Option<f64>,
}

impl Row {
    pub fn is_counted(&self) -> bool {
        self.running > 0
    }
}

/// The counts of one run or interval, in the order in which they are shown.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub columns: Rc<Vec<Column>>,
    pub rows: Vec<Row>,
    pub elapsed: Duration,
}

/// Which descriptors go into which row. Working this out reads sysfs, so it is done once.
pub struct Layout {
    columns: Rc<Vec<Column>>,
    /// Each empty row, with its counters and their descriptors.
    rows: Vec<(Row, Vec<(usize, usize)>)>,
    grouping: Grouping,
    follows_threads: bool,
}

impl Layout {
    pub fn new(counters: &[Counter], places: &Places, grouping: Grouping) -> Self {
        let mut finder = PlaceFinder { grouping, cpus: HashMap::new(), threads: HashMap::new() };
        let all_cpus = places.cpus.as_deref().unwrap_or_default();
        let (columns, column_of) = columns(counters, grouping);
        let mut rows = BTreeMap::<(usize, Rc<Place>), (HashSet<Option<u32>>, Vec<(usize, usize)>)>::new();
        for (index, (counter, column)) in counters.iter().zip(column_of).enumerate() {
            let event = &counter.event;
            let mut packages = HashSet::new();
            for (at, descriptor) in counter.descriptors.iter().enumerate() {
                let package = descriptor.cpu.filter(|_| event.per_package).map(|cpu| sysfs::core_of(cpu)[..2].to_vec());
                if package.is_some_and(|package| !packages.insert(package)) {
                    continue;
                }
                for place in finder.places(event, descriptor.cpu, descriptor.thread, all_cpus) {
                    let (cpus, sources) = rows.entry((column, place)).or_default();
                    cpus.insert(descriptor.cpu);
                    sources.push((index, at));
                }
            }
            if counter.descriptors.is_empty() {
                // A tool event shows once, and one that could not be opened wherever it was wanted.
                let threads = places.threads.iter().flatten().map(|thread| (None, Some(*thread)));
                let cpus = all_cpus.iter().filter(|cpu| event.cpus.as_ref().is_none_or(|own| own.contains(cpu)));
                let mut wanted: Vec<_> = threads.chain(cpus.map(|cpu| (Some(*cpu), None))).collect();
                wanted.extend((grouping.aggregation == Aggregation::Whole).then_some((None, None)));
                wanted.truncate(if event.tool.is_some() { 1 } else { usize::MAX });
                for place in wanted.into_iter().flat_map(|(cpu, thread)| finder.places(event, cpu, thread, all_cpus)) {
                    rows.entry((column, place)).or_default();
                }
            }
        }
        let rows = rows.into_iter().map(|((column, place), (cpus, sources))| {
            (Row { column, place, cpus: cpus.len().max(1), ..Row::default() }, sources)
        });
        let mut rows: Vec<_> = rows.collect();
        if grouping.aggregation.spans_cpus() {
            rows.sort_by(|(a, _), (b, _)| a.place.cmp(&b.place));
        }
        Self { columns: Rc::new(columns), rows, grouping, follows_threads: places.threads.is_some() }
    }

    /// `readings` has a value for each descriptor of each counter. `ending` is that of a measured command.
    pub fn table(&self, readings: &[Vec<ReadValue>], elapsed: Duration, ending: Option<Ending>) -> Table {
        let fill = |(empty, sources): &(Row, Vec<(usize, usize)>)| {
            let (mut row, column) = (empty.clone(), &self.columns[empty.column]);
            let time = column.event.tool.and_then(|tool| match tool {
                Tool::Duration => Some(elapsed),
                Tool::UserTime => Some(ending?.user_time),
                Tool::SystemTime => Some(ending?.system_time),
            });
            if let Some(time) = time {
                let nanoseconds = time.as_nanos() as u64;
                (row.count, row.enabled, row.running) = (nanoseconds as f64, nanoseconds.max(1), nanoseconds.max(1));
            }
            // A thread is on one kind of core at a time, so the kinds share its time between them.
            let shares_time = self.follows_threads && !column.event.uncore && column.sources.len() > 1;
            for reading in sources.iter().map(|&(counter, descriptor)| readings[counter][descriptor]) {
                let share = if shares_time { (1, 1) } else { (reading.time_enabled, reading.time_running) };
                row.count += self.estimate(reading.value as f64, share);
                row.enabled = row.enabled.saturating_add(reading.time_enabled);
                row.running = row.running.saturating_add(reading.time_running);
            }
            if shares_time {
                row.enabled = (row.enabled / column.sources.len() as u64).max(row.running);
                row.count = self.estimate(row.count, (row.enabled, row.running));
            }
            row
        };
        Table { columns: self.columns.clone(), rows: self.rows.iter().map(fill).collect(), elapsed }
    }

    fn estimate(&self, count: f64, (enabled, running): (u64, u64)) -> f64 {
        if self.grouping.scale && 0 < running && running < enabled {
            (count * enabled as f64 / running as f64).floor()
        } else {
            count
        }
    }
}

/// The columns, and the one that each counter goes into.
fn columns(counters: &[Counter], grouping: Grouping) -> (Vec<Column>, Vec<usize>) {
    let mut columns: Vec<Column> = Vec::new();
    let mut merged: HashMap<_, Vec<usize>> = HashMap::new();
    let mut column_of = Vec::new();
    for (event, supported) in counters.iter().map(|counter| (&counter.event, counter.is_supported())) {
        let on_core = || event.pmu.as_deref().and_then(pmu::named).is_some_and(|pmu| pmu.core);
        let name = event
            .shared_name
            .as_ref()
            .filter(|_| if on_core() { grouping.merge_hybrid } else { grouping.merge_uncore });
        let mut alike = name
            .filter(|_| supported)
            .map(|name| merged.entry((name, &event.cgroup, &event.terms.metric_id)).or_default());
        // A name that was given twice makes two columns.
        let open =
            alike.iter().flat_map(|alike| alike.iter().copied()).find(|&at| !columns[at].sources.contains(&event.pmu));
        let at = open.unwrap_or_else(|| {
            let name = name.filter(|_| supported).unwrap_or(&event.name).clone();
            let pmu = event.pmu.clone().filter(|_| alike.is_none());
            alike.iter_mut().for_each(|alike| alike.push(columns.len()));
            columns.push(Column { event: Event { name, pmu, ..event.clone() }, supported, sources: Vec::new() });
            columns.len() - 1
        });
        columns[at].sources.push(event.pmu.clone());
        column_of.push(at);
    }
    (columns, column_of)
}

struct PlaceFinder {
    grouping: Grouping,
    /// By CPU, and whether its core is wanted in place of the usual place.
    cpus: HashMap<(u32, bool), Rc<Place>>,
    threads: HashMap<i32, Rc<Place>>,
}

impl PlaceFinder {
    fn of_cpu(&mut self, cpu: u32, core: bool) -> Rc<Place> {
        let aggregation = if core { Aggregation::Core } else { self.grouping.aggregation };
        self.cpus.entry((cpu, core)).or_insert_with(|| aggregation.place_of(cpu).into()).clone()
    }

    /// Where the counts of a descriptor are shown.
    fn places(&mut self, event: &Event, cpu: Option<u32>, thread: Option<Thread>, all_cpus: &[u32]) -> Vec<Rc<Place>> {
        match (self.grouping.aggregation, cpu, thread) {
            (Aggregation::Thread, _, Some(Thread { tid, .. })) => {
                let place = self.threads.entry(tid).or_insert_with(|| {
                    let name = procfs::thread_name(tid).unwrap_or_else(|_| b"unknown".into());
                    Place { ids: vec![tid as u32], label: format!("{}-{tid}", printable(&name)) }.into()
                });
                vec![place.clone()]
            }
            (Aggregation::Whole | Aggregation::Thread, ..) | (_, None, _) => vec![Rc::default()],
            (Aggregation::Cpu, Some(cpu), _) if event.terms.percore && self.grouping.repeat_per_core => {
                let core = self.of_cpu(cpu, true);
                let of_core = |&other: &u32| (self.of_cpu(other, true) == core).then(|| self.of_cpu(other, false));
                all_cpus.iter().filter_map(of_core).collect()
            }
            (aggregation, Some(cpu), _) => {
                vec![self.of_cpu(cpu, aggregation == Aggregation::Cpu && event.terms.percore)]
            }
        }
    }
}
