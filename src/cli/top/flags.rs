//! The options of `rperf top`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::history::Hidden;
use crate::capture::syntax::CallGraph;
use crate::cli::annotate::flags::ListingFlags;
use crate::cli::framework::{Options, Value};
use crate::cli::record;
use crate::cli::shared::{FilterFlags, StackFlags, TableFlags, symbol_options};
use crate::event;
use crate::symbols::Settings;
use crate::text::printable;
use crate::view::report::{self, Style};

/// Shorter delays would only show the rings being emptied, and longer ones mean never.
const DELAYS: std::ops::RangeInclusive<f64> = 0.1..=1e6;

#[derive(Default)]
pub struct Flags {
    /// The events, the target and the way of sampling.
    pub capture: record::flags::Flags,
    pub names_events: bool,
    pub table: TableFlags,
    pub filter: FilterFlags,
    pub stacks: StackFlags,
    pub symbols: Settings,
    pub shown: ListingFlags,
    pub delay: Option<Duration>,
    pub zeroes: bool,
    pub hidden: Hidden,
    pub shows_inlined: bool,
    pub overwrites: bool,
    pub annotated: Option<String>,
    pub dumps_symbols: bool,
    /// Whether to open the browser. By default, if the output is a terminal.
    pub interactive: Option<bool>,
}

impl Flags {
    /// Works out what options imply for each other.
    pub fn settle(&mut self) -> Result<()> {
        self.shown.check()?;
        ensure!(!(self.hidden.kernel && self.hidden.user), "-K and -U together leave nothing");
        self.capture.settle()?;
        (self.symbols.live, self.symbols.read_clock) = (true, crate::capture::read_clock);
        let (sampling, events) = (&mut self.capture.sampling, &mut self.capture.selection.events);
        // Mappings must still be followed while the display is frozen.
        sampling.controlled = true;
        self.names_events = !events.is_empty();
        if events.is_empty() {
            *events = event::default_cycles()?;
        }
        // Only the samples may be overwritten, since names would be lost with the mappings.
        events.iter_mut().filter(|_| self.overwrites).for_each(|event| event.terms.overwrite = Some(true));
        if self.table.group.take_if(|is_on| *is_on).is_some() {
            *events = event::group(std::mem::take(events), crate::perfdata::features::Group::ANONYMOUS);
        }
        let layout = &self.table.layout;
        let mut keys = layout.sort.iter().chain(&layout.fields).flat_map(|keys| keys.split([',', ' ', '+', '{', '}']));
        let has_parent = layout.parent || keys.any(|key| key.len() > 1 && "parent".starts_with(&key.to_lowercase()));
        if has_parent && sampling.call_graph.is_none() {
            sampling.call_graph = Some(CallGraph::Auto(None));
            (self.table.call_graph().style, self.table.children) = (Style::None, Some(false));
        }
        self.table.keep_empty = true;
        Ok(())
    }

    /// The words of `--call-graph`: how to record, with a number if one follows, among those for how to show.
    fn set_call_graph(&mut self, words: &str) -> Result<()> {
        let words = words.to_lowercase();
        let mut words: Vec<&str> = words.split(',').map(str::trim).collect();
        let mode = &mut self.capture.sampling.call_graph;
        match words.iter().position(|word| ["auto", "fp", "dwarf", "lbr"].contains(word)) {
            Some(start) => {
                let is_size =
                    |word: &str| word.starts_with(|first: char| first.is_ascii_digit()) && !word.contains(['.', '%']);
                let size = words.get(start + 1).is_some_and(|word| is_size(word) && words[start] != "lbr");
                let end = start + 1 + usize::from(size);
                let end = end + usize::from(words.get(end) == Some(&"defer"));
                *mode = CallGraph::parse(&words.drain(start..end).collect::<Vec<_>>().join(","))?;
            }
            None if words == ["none"] || words == ["no"] => {
                *mode = None;
                return Ok(());
            }
            None => _ = mode.get_or_insert(CallGraph::Auto(None)),
        }
        self.table.call_graph().apply(&words.join(","))
    }

    fn set_cgroups(&mut self, names: &str) -> Result<()> {
        let first = names.split(',').next().unwrap_or_default().trim();
        let is_style = ["graph", "flat", "fractal", "none", "caller", "callee"].contains(&first);
        if is_style && report::CallGraph::default().apply(names).is_ok() {
            bail!("it names a cgroup now; for call trees, use 'rperf top --call-graph {names}'");
        }
        record::target::assign_cgroups(&mut self.capture.selection.events, names)
    }
}

pub fn parse_delay(value: Value<'_>) -> Result<Duration> {
    let seconds = value.number().ok().filter(|seconds| DELAYS.contains(seconds));
    seconds.map(Duration::from_secs_f64).context("a delay is a number of seconds, from 0.1 to a million")
}

pub fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .include(capture_options(), |flags| &mut flags.capture)
        .value("-G --cgroup <names>", "Limit the events named so far to these cgroups, one each", |flags, value| {
            flags.set_cgroups(value.text()?)
        })
        .value("--call-graph <words>", CALL_GRAPH_HELP, |flags, value| flags.set_call_graph(value.text()?))
        .negated_by(|flags| flags.capture.sampling.call_graph = None)
        .flag("--overwrite", "Count only the newest samples that fit in the ring buffers", |flags, on| {
            flags.overwrites = on;
        })
        .flag("--group", "Measure all events as one group, side by side", |flags, on| flags.table.group = Some(on))
        .flag("--tui", "Open the browser (default on a terminal)", |flags, on| flags.interactive = Some(on))
        .flag("--stdio", "Print text (default unless on a terminal)", |flags, on| flags.interactive = Some(!on))
        .value("-d --delay <seconds>", "Refresh this often (2)", |flags, value| {
            parse_delay(value).map(|delay| flags.delay = Some(delay))
        })
        .flag("-z --zero", "Show only the samples since the last refresh", |flags, on| flags.zeroes = on)
        .value("-E --entries <n>", "Show at most this many rows", |flags, value| {
            value.number().map(|most| flags.table.settings.most_rows = (most != 0).then_some(most))
        })
        .value("-f --count-filter <n>", "Show only rows with more samples than this", |flags, value| {
            value.number().map(|count: u32| flags.table.settings.least_samples = u64::from(count) + 1)
        })
        .flag("-K --hide_kernel_symbols", "Leave out samples in the kernel", |flags, on| flags.hidden.kernel = on)
        .flag("-U --hide_user_symbols", "Leave out samples in user space", |flags, on| flags.hidden.user = on)
        .include(table_options(), |flags| &mut flags.table)
        .include(filter_options(), |flags| &mut flags.filter)
        .include(StackFlags::options().without(&["--inline", "--hide-unresolved"]), |flags| &mut flags.stacks)
        .flag("--inline", "Show inlined functions as frames", |flags, on| flags.shows_inlined = on)
        .value("--sym-annotate <function>", "Show this function's instructions", |flags, value| {
            flags.annotated = Some(printable(value.0.as_encoded_bytes()).into_owned());
            Ok(())
        })
        .include(ListingFlags::options().without(&["--percent-type"]), |flags| &mut flags.shown)
        .include(symbol_options().without(&["--symfs"]), |flags| &mut flags.symbols)
        .flag("--force", "Read JIT maps that belong to another user", |flags, on| flags.symbols.force = on)
        .flag("-D --dump-symtab", "At the end, print the symbols of the sampled binaries", |flags, on| {
            flags.dumps_symbols = on;
        })
        .flag("-v --verbose", "Show whole paths, addresses and the events' attributes", |flags, on| {
            flags.table.set_verbose(on);
        })
        .ignored("--addr2line <path>", "Lines are read in process")
        .ignored("--objdump <path>", "Code is disassembled in process")
        .refused("--branch-history", "branches are not merged into call chains; -b shows them")
        .refused("--stitch-lbr", "stitching guesses frames; -g gives whole stacks")
}

fn capture_options() -> Options<record::flags::Flags> {
    record::flags::options().pick(&[
        ("--event", "-e --event <event>"),
        ("--filter", "--filter <filter>"),
        ("--all-cpus", "-a --all-cpus"),
        ("--cpu", "-C --cpu <cpus>"),
        ("--pid", "-p --pid <pids>"),
        ("--tid", "-t --tid <tids>"),
        ("--uid", "-u --uid <user>"),
        ("--freq", "-F --freq <hz>"),
        ("--count", "-c --count <n>"),
        ("-g", "-g"),
        ("--no-inherit", "-i --no-inherit"),
        ("--mmap-pages", "-m --mmap-pages <size>"),
        ("--branch-any", "-b --branch-any"),
        ("--branch-filter", "-j --branch-filter <kinds>"),
        ("--namespaces", "--namespaces"),
        ("--all-cgroups", "--all-cgroups"),
        ("--no-bpf-event", "--no-bpf-event"),
        ("--proc-map-timeout", "--proc-map-timeout <ms>"),
        ("--realtime", "-r --realtime <priority>"),
        ("--num-thread-synthesize", "--num-thread-synthesize <n>"),
    ])
}

fn table_options() -> Options<TableFlags> {
    TableFlags::options().pick(&[
        ("--sort", "-s --sort <keys>"),
        ("--fields", "--fields <keys>"),
        ("--children", "--children"),
        ("--show-nr-samples", "-n --show-nr-samples"),
        ("--show-total-period", "--show-total-period"),
        ("--hierarchy", "-H --hierarchy"),
        ("--group-sort-idx", "--group-sort-idx <n>"),
        ("--parent", "--parent <regex>"),
        ("--percent-limit", "--percent-limit <percent>"),
        ("--percentage", "--percentage <relative|absolute>"),
        ("--column-widths", "-w --column-widths <list>"),
        ("--raw-trace", "--raw-trace"),
    ])
}

fn filter_options() -> Options<FilterFlags> {
    FilterFlags::options().pick(&[
        ("--comms", "--comms <list>"),
        ("--dsos", "--dsos <list>"),
        ("--symbols", "--symbols <list>"),
        ("--switch-on", "--switch-on <event>"),
        ("--switch-off", "--switch-off <event>"),
        ("--show-on-off-events", "--show-on-off-events"),
    ])
}

const CALL_GRAPH_HELP: &str = "Sample call stacks, as comma-separated words say. How to take them:\n\
    auto[,SIZE] (as -g does), fp[,DEPTH], dwarf[,SIZE] or lbr. How to\n\
    show them: the words of report's -g, as in graph,0.5,caller";
