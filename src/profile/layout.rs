//! From `--sort`, `--fields` and their companions to the columns of a table and the order of its rows.

use anyhow::{Context, Result, bail, ensure};

use super::keys::Aspect;
use super::{Attribute, Key, KeyKind, Measure, Spec, TraceField};
use crate::perfdata::attr::kind;
use crate::perfdata::{Arch, CpuMode};
use crate::pipeline::Session;
use crate::text::did_you_mean;

/// Keys of perf's that rperf lacks, with the reason.
const REFUSED: [(&[&str], &str); 4] = [
    (&["type", "typeoff", "typecln"], "data-type profiling is not supported"),
    (&["simd"], "it comes from hardware trace data, which rperf skips"),
    (&["callchain_branch_predicted", "callchain_branch_abort", "callchain_branch_cycles"], "it needs --branch-history"),
    (&["op", "cache", "memory", "dtlb"], "sort by mem, snoop and tlb with --mem-mode instead"),
];

/// What is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Each sample, by its period.
    #[default]
    Normal,
    /// Each branch of each sample, once.
    Branch,
    /// Each sample, by its weight.
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Measure(Measure),
    /// An index into the layout's keys.
    Key(usize),
}

/// What the user said about columns.
#[derive(Clone, Debug, Default)]
pub struct LayoutFlags {
    pub sort: Option<String>,
    pub fields: Option<String>,
    /// Replaces the mode's own default, as `top` and `diff` need.
    pub default_sort: Option<&'static str>,
    pub mode: Mode,
    pub children: bool,
    /// Whether to show latency beside overhead, and if so whether it comes first.
    pub latency: Option<bool>,
    pub samples: bool,
    pub period: bool,
    pub cpu_utilization: bool,
    pub parent: bool,
    pub long_dso_names: bool,
    pub full_source_paths: bool,
    pub nanoseconds: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// What tells rows apart.
    pub keys: Vec<Key>,
    /// What is shown, from left to right.
    pub columns: Vec<Column>,
    /// What orders rows, most significant first.
    pub order: Vec<Column>,
    /// The sort keys as text, with their defaults filled in.
    pub sort: String,
    /// Whether the user listed all columns.
    pub has_own_fields: bool,
}

impl Layout {
    pub fn new(flags: &LayoutFlags, session: &Session) -> Result<Self> {
        let fields = flags.fields.as_deref().map(str::trim).unwrap_or("+");
        let has_own_fields = !fields.starts_with('+');
        let sort = sort_text(flags, session, has_own_fields);
        let mut builder = Builder { layout: Self { has_own_fields, ..Self::default() }, flags, session, level: 0 };
        let sorted = builder.parse(&sort, false).context("--sort")?;
        let listed = builder.parse(fields.trim_start_matches('+'), true).context("--fields")?;
        let parent = if flags.parent { builder.parse("parent", false)? } else { Vec::new() };

        let (mut columns, mut order) = (Vec::new(), Vec::new());
        if !has_own_fields {
            let overheads = overheads(flags);
            let optional = [
                (flags.cpu_utilization, Measure::Level(CpuMode::Kernel)),
                (flags.cpu_utilization, Measure::Level(CpuMode::User)),
                (flags.samples, Measure::Samples),
                (flags.period, Measure::Period),
            ];
            let optional = optional.into_iter().filter_map(|(is_shown, measure)| is_shown.then_some(measure));
            columns.extend(overheads.iter().copied().chain(optional).map(Column::Measure));
            order.extend(overheads.into_iter().map(Column::Measure).filter(|column| !sorted.contains(column)));
        }
        columns.extend(listed.iter().chain(&sorted).chain(&parent));
        order.extend(sorted.iter().chain(&columns));
        ensure!(!columns.is_empty(), "--fields names no column");
        Ok(Self { columns: distinct(columns), order: distinct(order), sort, ..builder.layout })
    }

    /// Makes a profile hold what the layout shows. Stacks are kept only if something needs them.
    pub fn complete(&self, spec: &mut Spec) {
        let measures = self.measures();
        let attributes = self.keys.iter().flat_map(Key::attributes);
        attributes
            .chain(measures.iter().filter_map(|measure| measure.attribute()))
            .for_each(|needed| spec.require(needed));
        spec.leaf_detail = self.keys.iter().map(Key::detail).fold(spec.leaf_detail, Ord::max);
        if self.has_children() {
            let details = self.keys.iter().filter(|key| key.is_about_frames()).map(Key::detail);
            spec.stack_detail = Some(details.fold(spec.stack_detail.unwrap_or_default(), Ord::max));
        }
        if spec.attributes.contains(&Attribute::Parent) || spec.ignore_callees.is_some() || spec.needs_parent {
            spec.stack_detail.get_or_insert_default();
        }
    }

    pub fn has_children(&self) -> bool {
        self.columns.iter().any(|column| matches!(column, Column::Measure(measure) if measure.is_cumulative()))
    }

    pub fn key_index(&self, kind: &KeyKind) -> Option<usize> {
        self.keys.iter().position(|key| key.kind == *kind)
    }

    /// The sums that a table keeps.
    pub(super) fn measures(&self) -> Vec<Measure> {
        let shown = self.columns.iter().filter_map(|column| match *column {
            Column::Measure(Measure::Period) | Column::Key(_) => None,
            Column::Measure(measure) => Some(measure),
        });
        let children = self.has_children().then_some(Measure::Children);
        let latency = shown.clone().any(Measure::is_latency).then_some(Measure::Latency);
        distinct([Measure::Overhead, Measure::Samples].into_iter().chain(children).chain(latency).chain(shown))
    }
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

fn overheads(flags: &LayoutFlags) -> Vec<Measure> {
    let pairs = [(Measure::Children, Measure::ChildrenLatency), (Measure::Overhead, Measure::Latency)];
    let shown =
        pairs.into_iter().skip(usize::from(!flags.children)).flat_map(|(overhead, latency)| match flags.latency {
            None => vec![overhead],
            Some(false) => vec![overhead, latency],
            Some(true) => vec![latency, overhead],
        });
    shown.collect()
}

fn sort_text(flags: &LayoutFlags, session: &Session, has_own_fields: bool) -> String {
    let default = flags.default_sort.unwrap_or(match flags.mode {
        Mode::Branch => "comm,dso_from,symbol_from,symbol_to,cycles",
        Mode::Memory => {
            "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc"
        }
        Mode::Normal if session.header.events.iter().all(|event| event.attr.kind == kind::TRACEPOINT) => "trace",
        Mode::Normal => "comm,dso,symbol",
    });
    let Some(given) = flags.sort.as_deref().map(str::trim) else {
        return if has_own_fields { "" } else { default }.to_owned();
    };
    let mut sort = given.strip_prefix('+').map_or_else(|| given.to_owned(), |more| format!("{default},{more}"));
    // perf adds this column whenever the word is spelled out.
    if given.contains("symbol") && !given.contains("ipc") && flags.default_sort.is_none() {
        sort += if flags.mode == Mode::Branch { ",ipc_lbr" } else { ",ipc_null" };
    }
    sort
}

struct Builder<'a> {
    layout: Layout,
    flags: &'a LayoutFlags,
    session: &'a Session,
    /// The hierarchy level of the next key.
    level: usize,
}

impl Builder<'_> {
    /// Names are separated by commas or spaces. Those in braces share a level of the hierarchy.
    fn parse(&mut self, text: &str, prefers_measures: bool) -> Result<Vec<Column>> {
        let (mut columns, mut is_in_braces) = (Vec::new(), false);
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            is_in_braces = (is_in_braces || word.starts_with('{')) && !word.ends_with('}');
            let name = word.trim_matches(['{', '}']);
            if !name.is_empty() {
                columns.extend(self.find(name, prefers_measures)?);
            }
            if !is_in_braces {
                self.level = self.layout.keys.last().map_or(0, |key| key.level + 1);
            }
        }
        Ok(columns)
    }

    fn find(&mut self, name: &str, prefers_measures: bool) -> Result<Vec<Column>> {
        let (lower, keys) = (name.to_lowercase(), Key::all());
        let exact: &dyn Fn(&str) -> bool = &|known| known == lower;
        if let Some((_, why)) = REFUSED.iter().find(|(names, _)| names.iter().any(|known| exact(known))) {
            bail!("'{name}' is not supported: {why}");
        }
        for matches in [exact, &|known| known.starts_with(&lower)] {
            let measure = Measure::named().find(|(known, _)| matches(known)).map(|(_, measure)| measure);
            match (keys.iter().find(|key| matches(&key.name)), measure) {
                (Some(key), measure) if measure.is_none() || !prefers_measures => {
                    return Ok(vec![self.add_named(key)?]);
                }
                (_, Some(measure)) => return Ok(vec![Column::Measure(measure)]),
                _ => {}
            }
            let fields = self.trace_fields(name)?;
            if !fields.is_empty() {
                return Ok(fields.into_iter().map(|key| self.add(key)).collect());
            }
        }
        let names = keys.iter().map(|key| &*key.name).chain(Measure::named().map(|(name, _)| name));
        bail!("unknown key '{name}'{}", did_you_mean(name, names))
    }

    fn add_named(&mut self, key: &Key) -> Result<Column> {
        match key.mode.filter(|&mode| mode != self.flags.mode) {
            Some(Mode::Branch) => bail!("'{}' needs -b, and a recording made with -b or -j", key.name),
            Some(_) => bail!("'{}' needs --mem-mode", key.name),
            None => {}
        }
        let mut key = key.clone();
        key.is_long = match key.kind {
            KeyKind::Code(Aspect::Dso) | KeyKind::Place(_, Aspect::Dso) => self.flags.long_dso_names,
            KeyKind::Plain(Attribute::Time) => self.flags.nanoseconds,
            _ => self.flags.full_source_paths,
        };
        if key.is_long && key.kind == KeyKind::Plain(Attribute::Time) {
            key.min_width = 16;
        }
        if key.name.ends_with("p_stage_cyc") && !matches!(self.session.arch, Arch::X86 | Arch::X86_64) {
            key.header = key.header.replace("Retire Latency", "Pipeline Stage Cycle").into();
        }
        Ok(self.add(key))
    }

    fn add(&mut self, key: Key) -> Column {
        Column::Key(self.layout.key_index(&key.kind).unwrap_or_else(|| {
            self.layout.keys.push(Key { level: self.level, ..key });
            self.layout.keys.len() - 1
        }))
    }

    /// Parses `trace_fields` or `[EVENT.]FIELD[/raw]`, where the event is part of a name or `%N` and the field may be `*`.
    fn trace_fields(&self, word: &str) -> Result<Vec<Key>> {
        let (word, is_raw) = word.strip_suffix("/raw").map_or((word, false), |word| (word, true));
        let (event, wanted) = word.rsplit_once('.').unwrap_or(("", word));
        let events = &self.session.header.events;
        let chosen = match event.strip_prefix('%') {
            Some(number) => number.parse::<usize>().ok().and_then(|number| number.checked_sub(1)),
            None => events.iter().position(|known| known.name == event),
        };
        let is_chosen = |index: usize| chosen.map_or_else(|| events[index].name.contains(event), |only| only == index);
        let chosen: Vec<usize> = (0..events.len()).filter(|&index| is_chosen(index)).collect();
        ensure!(event.is_empty() || chosen.len() < 2, "'{event}' matches several events; give more of its name");
        let mut keys = Vec::new();
        for (index, format) in
            chosen.into_iter().filter_map(|index| Some((index, self.session.format(&events[index])?)))
        {
            let all = matches!(wanted, "*" | "trace_fields").then(|| format.fields().iter().collect());
            for field in all.unwrap_or_else(|| Vec::from_iter(format.field(wanted))) {
                let width = if field.is_string() { field.size } else { field.size.min(64) * 2 + 2 };
                keys.push(Key::field(TraceField { name: field.name.clone(), event: index, is_raw }, width.min(256)));
            }
        }
        Ok(keys)
    }
}
