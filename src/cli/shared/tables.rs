//! Options that say how a profile's tables look, for `report` and `top`.

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::ColorChoice;
use crate::cli::framework::{Options, Value};
use crate::perfdata::{BranchSampleType, SampleType};
use crate::pipeline::Session;
use crate::profile::{Aspect, Attribute, CallOrder, Detail, KeyKind, Layout, LayoutFlags, Mode, Spec};
use crate::view::report::{CallGraph, EventGroup, Settings, Style};

/// perf's default for `--parent`.
const DEFAULT_PARENT: &str = "^sys_|^do_page_fault";

#[derive(Clone, Default)]
pub struct TableFlags {
    pub layout: LayoutFlags,
    pub settings: Settings,
    /// On by default where there are stacks.
    pub children: Option<bool>,
    /// On by default where there are branch stacks.
    pub branches: Option<bool>,
    /// On by default where the recording has groups.
    pub group: Option<bool>,
    pub color: ColorChoice,
    pub keep_empty: bool,
    pub parent: Option<Regex>,
    pub needs_parent: bool,
    pub raw_trace: bool,
}

impl TableFlags {
    /// All but `-g`, which `report` and `top` read differently.
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-s --sort <keys>", SORT_HELP, |flags, value| append(&mut flags.layout.sort, value))
            .value("-F --fields <keys>", FIELDS_HELP, |flags, value| append(&mut flags.layout.fields, value))
            .flag("--children", "Count callees too (default with call chains)", |flags, on| flags.children = Some(on))
            .flag("-n --show-nr-samples", "Add a column of sample counts", |flags, on| flags.layout.samples = on)
            .flag("--show-total-period", "Add a column of summed periods", |flags, on| flags.layout.period = on)
            .flag("--show-cpu-utilization", "Add columns for kernel and user time", |flags, on| {
                flags.layout.cpu_utilization = on;
            })
            .flag("-H --hierarchy", "Nest rows, one level per sort key", |flags, on| flags.settings.hierarchy = on)
            .flag("--group", "Show a group's events side by side", |flags, on| flags.group = Some(on))
            .value("--group-sort-idx <n>", "Order by the group's event at this index", |flags, value| {
                value.number().map(|index| flags.settings.leading_event = index)
            })
            .value("-p --parent <regex>", "Add a column for the matching caller", |flags, value| {
                (flags.parent, flags.layout.parent) = (Some(Regex::new(value.text()?)?), true);
                Ok(())
            })
            .flag("-x --exclude-other", "Only samples with a matching parent", |flags, on| flags.needs_parent = on)
            .value("--percent-limit <percent>", "Hide rows and call-tree nodes below this", |flags, value| {
                let limit = value.percent()?;
                (flags.settings.percent_limit, flags.settings.call_graph.threshold) = (limit, limit);
                Ok(())
            })
            .value("--percentage <relative|absolute>", "Whether filtered samples count", |flags, value| {
                let word = value.text()?.trim().to_lowercase();
                ensure!(word == "relative" || word == "absolute", "'{word}' is neither relative nor absolute");
                flags.settings.relative = word == "relative";
                Ok(())
            })
            .value("--symbol-filter <text>", "Only rows whose function contains this", |flags, value| {
                value.string().map(|text| flags.settings.symbol_filter = Some(text))
            })
            .value("-w --column-widths <list>", "Fixed widths, from the left; 0 fits the contents", |flags, value| {
                flags.settings.widths = value.numbers::<u16>()?.into_iter().map(usize::from).collect();
                Ok(())
            })
            .value("-t --field-separator <text>", "Separate columns with this", |flags, value| {
                ensure!(!matches!(value.text()?, "" | "."), "it cannot be empty or '.', which replaces it in names");
                value.string().map(|separator| flags.settings.separator = Some(separator))
            })
            .flag("--full-source-path", "Show whole paths of source files", |flags, on| {
                flags.layout.full_source_paths = on
            })
            .flag("--raw-trace", "Show tracepoints as field=value", |flags, on| flags.raw_trace = on)
            .flag("--skip-empty", "Leave out events with no samples (default)", |flags, on| flags.keep_empty = !on)
            .value("--stdio-color <when>", "always, never or auto", |flags, value| {
                ColorChoice::parse(value).map(|choice| flags.color = choice)
            })
    }

    /// What `-v` does to a table.
    pub fn set_verbose(&mut self, on: bool) {
        (self.settings.verbose, self.layout.long_dso_names) = (on, on);
    }

    pub fn call_graph(&mut self) -> &mut CallGraph {
        &mut self.settings.call_graph
    }

    /// Gives the settings, and completes `spec` with what they need.
    pub fn resolve(&self, session: &Session, spec: &mut Spec) -> Result<Settings> {
        let mode = self.mode(session)?;
        let has_stacks = spec.events.summaries().iter().any(|event| event.has_stacks) && mode != Mode::Branch;
        let counts_callees = has_stacks && self.children.unwrap_or(mode == Mode::Normal);
        // perf settles its columns before it has read a pipe's events, and so has no Children there by default.
        let children = counts_callees && self.children.unwrap_or(!session.header.is_pipe);
        let layout = Layout::new(&LayoutFlags { mode, children, ..self.layout.clone() }, session)?;
        let call_graph = self.settings.call_graph;
        let order = call_graph.order.unwrap_or(if counts_callees { CallOrder::Caller } else { CallOrder::Callee });

        let has_parent = layout.key_index(&KeyKind::Plain(Attribute::Parent)).is_some();
        ensure!(has_stacks || !has_parent, "a parent column needs call chains; record with -g");
        spec.parent =
            has_parent.then(|| self.parent.clone().map_or_else(|| Regex::new(DEFAULT_PARENT), Ok)).transpose()?;
        spec.needs_parent = self.needs_parent && has_parent;
        // An address is shown as its line, if it has one.
        let detail = if call_graph.detail == Detail::Function { Detail::Function } else { Detail::Line };
        spec.stack_detail = (has_stacks && call_graph.style != Style::None).then_some(detail);
        (spec.mode, spec.order, spec.raw_trace) = (mode, order, self.raw_trace);
        layout.complete(spec);

        let is_separate = spec.events.summaries().len() == session.header.events.len();
        let mut groups = Settings::groups_of(&session.header, self.group == Some(true));
        if self.group == Some(false) {
            groups.iter_mut().for_each(EventGroup::keep_only_leader);
        }
        Ok(Settings {
            groups: if is_separate { groups } else { Vec::new() },
            elided: elided(&layout, spec),
            socket: spec.socket,
            skip_empty: !self.keep_empty,
            full_source_paths: self.layout.full_source_paths,
            color: self.color.is_on(),
            layout,
            mode,
            order,
            ..self.settings.clone()
        })
    }

    fn mode(&self, session: &Session) -> Result<Mode> {
        let attrs = || session.header.events.iter().map(|event| &event.attr);
        let mut with_branches = attrs().filter(|attr| attr.sample_type.contains(SampleType::BRANCH_STACK));
        if self.layout.mode == Mode::Memory {
            ensure!(self.branches != Some(true), "--mem-mode and -b cannot be combined");
            let has_sources = attrs().any(|attr| attr.sample_type.contains(SampleType::DATA_SRC));
            ensure!(has_sources, "--mem-mode needs memory samples; record with 'rperf mem record', or with -d");
            return Ok(Mode::Memory);
        }
        let shows_branches = match self.branches {
            Some(true) => {
                with_branches.next().is_some() || anyhow::bail!("-b needs branch stacks; record with -b or -j")
            }
            Some(false) => false,
            None => with_branches.any(|attr| !attr.branch_sample_type.contains(BranchSampleType::CALL_STACK)),
        };
        Ok(if shows_branches { Mode::Branch } else { Mode::Normal })
    }
}

const SORT_HELP: &str = "What tells rows apart: comm,dso,symbol by default, and +KEY adds\n\
    to that. Others: pid, tgid, parent, cpu, time, srcline, srcfile,\n\
    cgroup, trace, a tracepoint's field, and those of -b and --mem-mode";
const FIELDS_HELP: &str = "The columns: sort keys, overhead, overhead_children, sample, period\n\
    and more; +KEY adds to the default ones";

/// Repeated options add up.
fn append(list: &mut Option<String>, value: Value<'_>) -> Result<()> {
    let more = value.text()?;
    *list = Some(list.take().map_or_else(|| more.to_owned(), |earlier| format!("{earlier},{more}")));
    Ok(())
}

/// A column that a filter narrows to one value is named above the table instead, unless no other would be left.
fn elided(layout: &Layout, spec: &Spec) -> Vec<(usize, String)> {
    let narrowed = layout.keys.iter().enumerate().filter_map(|(index, key)| {
        let names = match key.kind {
            KeyKind::Plain(Attribute::Comm) => &spec.filter.comms,
            // The filters are about the sampled function, and callers can be anywhere.
            KeyKind::Code(_) if layout.has_children() => return None,
            KeyKind::Code(Aspect::Dso) => &spec.filter.dsos,
            KeyKind::Code(Aspect::Symbol) if !spec.filter.symbols.iter().any(|name| name.starts_with("0x")) => {
                &spec.filter.symbols
            }
            _ => return None,
        };
        names.iter().next().filter(|_| names.len() == 1).map(|name| (index, name.clone()))
    });
    narrowed.collect()
}
