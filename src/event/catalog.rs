//! Every event that this machine has a name for.

use anyhow::Result;

use super::pmu::{self, Pmu};
use super::vendor::{self, Description};
use super::{Event, Tool, generic};
use crate::sys::tracefs::Tracefs;

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Vendor,
    /// How to write events that have no name.
    Syntax,
    Tracepoint,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Hardware => "Hardware event",
            Self::Software => "Software event",
            Self::Tool => "Tool event",
            Self::Cache => "Hardware cache event",
            Self::Pmu | Self::Vendor => "Kernel PMU event",
            Self::Syntax => "Raw event descriptor",
            Self::Tracepoint => "Tracepoint event",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: Kind,
    pub label: &'static str,
    pub name: String,
    pub other_name: Option<String>,
    pub pmu: String,
    pub topic: String,
    pub description: Description,
    /// The same event as `pmu/terms/`.
    pub encoding: String,
    pub scale_unit: String,
    pub deprecated: bool,
}

impl Entry {
    fn new(kind: Kind, name: String, pmu: &str, brief: &str) -> Self {
        Self {
            kind,
            label: kind.label(),
            name,
            other_name: None,
            pmu: pmu.to_owned(),
            topic: String::new(),
            description: Description { brief: brief.to_owned(), long: String::new() },
            encoding: String::new(),
            scale_unit: String::new(),
            deprecated: false,
        }
    }
}

/// By config, like [`generic::HARDWARE`].
const HARDWARE: [&str; 10] = [
    "Clock cycles of a CPU that is not halted; their rate follows the CPU's frequency",
    "Instructions that completed",
    "Cache accesses, on most CPUs to the last level",
    "Cache misses, on most CPUs in the last level",
    "Branches that completed",
    "Branches that were mispredicted",
    "Cycles of the bus clock",
    "Cycles in which no instruction was ready to issue",
    "Cycles in which execution waited for data or a free unit",
    "Cycles at a fixed rate, whatever the CPU's frequency",
];
const SOFTWARE: [&str; 12] = [
    "Time on a CPU, by that CPU's clock",
    "Time on a CPU, by the task's own clock",
    "Page faults of both kinds",
    "Times that a task left a CPU",
    "Times that a task moved to another CPU",
    "Page faults served from memory",
    "Page faults that had to wait for I/O",
    "Unaligned accesses that the kernel repaired",
    "Instructions that the kernel emulated",
    "Counts nothing; carries records of mappings and tasks",
    "Carries data from BPF programs",
    "Context switches between tasks of different cgroups",
];
const TOOLS: [&str; 3] = [
    "Elapsed time, in nanoseconds",
    "The command's CPU time in user space, in nanoseconds",
    "The command's CPU time in the kernel, in nanoseconds",
];

/// What to list.
pub struct Scope<'a> {
    /// Whether the machine can count a generic event.
    pub works: &'a dyn Fn(&Event) -> bool,
    /// Each numbered instance of a PMU, and not only its family.
    pub instances: bool,
}

/// The events of one kind, sorted.
pub fn entries(kind: Kind, scope: &Scope<'_>) -> Result<Vec<Entry>> {
    let fixed = |names: &[&str], brief: &str| {
        let mut names: Vec<String> = names.iter().map(|name| (*name).to_owned()).collect();
        names.sort_by_key(String::len);
        let name = names.pop().unwrap_or_default();
        Entry { other_name: names.pop(), ..Entry::new(kind, name, "", brief) }
    };
    let mut entries: Vec<Entry> = match kind {
        Kind::Hardware => {
            on_cores(generic::HARDWARE.iter().zip(HARDWARE).map(|(names, brief)| fixed(names, brief)), scope)
        }
        Kind::Cache => on_cores(generic::cache_events().map(|(name, _)| fixed(&[&name], "")), scope),
        Kind::Software => {
            let entry = |(config, (names, brief)): (u64, (&[&str], &str))| Entry {
                pmu: "software".into(),
                encoding: format!("software/config={config:#x}/"),
                ..fixed(names, brief)
            };
            (0..).zip(generic::SOFTWARE.into_iter().zip(SOFTWARE)).map(entry).collect()
        }
        Kind::Tool => Tool::ALL
            .iter()
            .zip(TOOLS)
            .map(|(tool, brief)| Entry::new(kind, tool.name().into(), "tool", brief))
            .collect(),
        Kind::Pmu => pmus(scope).flat_map(|(pmu, shown)| named_by_kernel(pmu, shown)).collect(),
        Kind::Vendor => named_by_vendor(scope)?,
        Kind::Syntax => return Ok(syntaxes(scope)),
        Kind::Tracepoint => {
            let all = Tracefs::find()?.tracepoints()?;
            all.iter().map(|tracepoint| Entry::new(kind, tracepoint.to_string(), "tracepoint", "")).collect()
        }
    };
    entries.sort_by(|a, b| (&a.topic, &a.name).cmp(&(&b.topic, &b.name)));
    Ok(entries)
}

/// Those that work, once for each kind of core.
fn on_cores(entries: impl Iterator<Item = Entry>, scope: &Scope<'_>) -> Vec<Entry> {
    let working = |entry: Entry| {
        let events = super::parse(&entry.name).unwrap_or_default().into_iter().filter(scope.works);
        events.map(move |event| Entry { pmu: event.pmu.unwrap_or_default(), ..entry.clone() })
    };
    entries.flat_map(working).collect()
}

/// Each PMU to show, with the name to show it under.
fn pmus(scope: &Scope<'_>) -> impl Iterator<Item = (&'static Pmu, &'static str)> {
    let families = pmu::all().chunk_by(|a, b| !scope.instances && !a.core && a.family() == b.family());
    families.map(|family| (&family[0], if family.len() > 1 { family[0].family() } else { &family[0].name }))
}

fn with_alias(entry: Entry, alias: &pmu::Alias) -> Entry {
    let scale_unit = alias.scale.map(|scale| format!("{scale:e}{}", alias.unit)).unwrap_or_default();
    Entry { encoding: format!("{}/{}/", entry.pmu, alias.terms), scale_unit, ..entry }
}

fn named_by_kernel(pmu: &Pmu, shown: &str) -> Vec<Entry> {
    let entry = |alias: pmu::Alias| {
        let parameters: String =
            alias.terms.split(',').filter(|term| term.ends_with("=?")).map(|term| format!(",{term}")).collect();
        let full = format!("{shown}/{}{parameters}/", alias.name);
        let entry = match pmu.core {
            true => Entry { other_name: Some(full), ..Entry::new(Kind::Pmu, alias.name.clone(), shown, "") },
            false => Entry::new(Kind::Pmu, full, shown, ""),
        };
        with_alias(entry, &alias)
    };
    pmu.event_names().iter().filter_map(|name| pmu.alias(name)).map(entry).collect()
}

fn named_by_vendor(scope: &Scope<'_>) -> Result<Vec<Entry>> {
    let tables = vendor::tables()?;
    let of_pmu = |(pmu, shown): (&'static Pmu, &'static str)| {
        tables.events_of(pmu).map(move |event| Entry {
            topic: event.topic.clone(),
            description: event.description.clone(),
            deprecated: event.deprecated,
            ..with_alias(Entry::new(Kind::Vendor, event.alias.name.clone(), shown, ""), &event.alias)
        })
    };
    Ok(pmus(scope).flat_map(of_pmu).collect())
}

fn syntaxes(scope: &Scope<'_>) -> Vec<Entry> {
    let raw = pmu::cores().next().map(|pmu| Entry::new(Kind::Syntax, "rNNN".into(), &pmu.name, ""));
    let with_terms = pmus(scope).filter_map(|(pmu, shown)| {
        let term = |name: String| match pmu.format(&name)?.largest() {
            1 => Some(name),
            largest @ ..=255 => Some(format!("{name}=0..{largest}")),
            largest => Some(format!("{name}=0..{largest:#x}")),
        };
        let terms: Vec<String> = pmu.format_names().into_iter().filter_map(term).collect();
        (!terms.is_empty())
            .then(|| Entry::new(Kind::Syntax, format!("{shown}/{}/modifier", terms.join(",")), shown, ""))
    });
    let breakpoint = Entry::new(Kind::Syntax, "mem:<addr>[/len][:access]".into(), "breakpoint", "");
    raw.into_iter().chain(with_terms).chain([Entry { label: "Hardware breakpoint", ..breakpoint }]).collect()
}
