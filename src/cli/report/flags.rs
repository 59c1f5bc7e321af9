//! The options of `rperf report`.

use anyhow::{Context, Result, ensure};

use super::interactive::BrowserFlags;
use crate::cli::framework::{Options, Value};
use crate::cli::shared::{ProfileFlags, TableFlags};
use crate::profile::Mode;
use crate::text::parse_cpu_list;

/// What is printed instead of the tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Summary {
    Dump,
    Stats,
    Tasks,
    Mappings,
}

#[derive(Clone, Default)]
pub struct Flags {
    pub profile: ProfileFlags,
    pub table: TableFlags,
    pub browser: BrowserFlags,
    /// Whether to open the browser. By default, if the output is a terminal.
    pub interactive: Option<bool>,
    pub needs_stacks: bool,
    pub header: bool,
    pub header_only: bool,
    pub is_inverted: bool,
    pub dumps_in_file_order: bool,
    pub topology: bool,
    pub summary: Option<Summary>,
    pub thread_counts: bool,
    pub raw_thread_counts: bool,
    pub latency_first: bool,
    pub parallelism: Vec<u32>,
    pub socket: Option<i32>,
    pub time_quantum: Option<u64>,
}

pub fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .flag("--stdio", "Print text (default unless on a terminal)", |flags, on| flags.interactive = Some(!on))
        .flag("--tui", "Open the browser (default on a terminal)", |flags, on| flags.interactive = Some(on))
        .optional("-g --call-graph [words]", CALL_GRAPH_HELP, |flags, value| {
            flags.table.call_graph().apply(value.map_or(Ok(""), Value::text)?)?;
            flags.needs_stacks = flags.table.call_graph().style != crate::view::report::Style::None;
            Ok(())
        })
        .negated_by(|flags| flags.table.call_graph().style = crate::view::report::Style::None)
        .flag("-G --inverted", "Start call trees at the caller", |flags, on| flags.is_inverted = on)
        .include(ProfileFlags::options(), |flags| &mut flags.profile)
        .include(TableFlags::options(), |flags| &mut flags.table)
        .flag("-b --branch-stack", "Count branches (default if recorded)", |flags, on| flags.table.branches = Some(on))
        .flag("--mem-mode", "Count memory accesses, by their weight", |flags, on| {
            flags.table.layout.mode = if on { Mode::Memory } else { Mode::Normal };
        })
        .flag("--latency", "Order by wall-clock share; needs record --latency", |flags, on| flags.latency_first = on)
        .value("--parallelism <list>", "Only while this many threads ran, as in 1,4-8", |flags, value| {
            parse_cpu_list(value.text()?).map(|levels| flags.parallelism = levels)
        })
        .value("--socket-filter <n>", "Only this processor socket", |flags, value| {
            value.number().map(|socket| flags.socket = Some(socket))
        })
        .value("--time-quantum <time>", "The slice of --sort time: 100ms by default", |flags, value| {
            parse_quantum(value.text()?).map(|quantum| flags.time_quantum = Some(quantum))
        })
        .flag("--ns", "Show times in nanoseconds", |flags, on| flags.table.layout.nanoseconds = on)
        .flag("--disable-order", "With -D, take records in file order", |flags, on| flags.dumps_in_file_order = on)
        .flag("--header", "Print the recording's header first", |flags, on| flags.header = on)
        .flag("--header-only", "Print only the header", |flags, on| flags.header_only = on)
        .flag("-I --show-info", "Add the topology to the header", |flags, on| flags.topology = on)
        .flag("--stats", "Count the records of each kind", |flags, on| flags.summary = on.then_some(Summary::Stats))
        .flag("--tasks", "List the threads", |flags, on| flags.summary = on.then_some(Summary::Tasks))
        .flag("--mmaps", "List the threads and their mappings", |flags, on| {
            flags.summary = on.then_some(Summary::Mappings)
        })
        .flag("-D --dump-raw-trace", "Print every record raw", |flags, on| flags.summary = on.then_some(Summary::Dump))
        .flag("-T --threads", "Add each thread's counts; needs record -s", |flags, on| flags.thread_counts = on)
        .value("--pretty <normal|raw>", "The layout of those counts", |flags, value| {
            ensure!(matches!(value.text()?, "normal" | "raw"), "it is neither normal nor raw");
            value.text().map(|style| flags.raw_thread_counts = style == "raw")
        })
        .flag("-q --quiet", "Print only the rows", |flags, on| {
            (flags.table.settings.quiet, flags.profile.input.quiet) = (on, on);
        })
        .flag("-v --verbose", "Show whole paths and the addresses of symbols", |flags, on| {
            flags.table.set_verbose(on);
        })
        .include(BrowserFlags::options(), |flags| &mut flags.browser)
        .ignored("-m --modules", "Modules are always named")
        .ignored("--addr2line <path>", "Lines are read in process")
        .ignored("--addr2line-style <style>", "Lines are read in process")
        .ignored("--objdump <path>", "Code is disassembled in process")
        .ignored("--unwind-style <style>", "There is one unwinder")
        .refused("--itrace [=options]", "hardware trace data is not decoded")
        .refused("--branch-history", "branches are not merged into call chains; -b shows them")
        .refused("--total-cycles", "basic blocks are not profiled; -b --sort cycles shows each branch's cycles")
        .refused("--stitch-lbr", "stitching guesses frames; record with -g for whole stacks")
        .refused("--show-ref-call-graph", "one event's stacks are never shown for another")
        .refused("--samples <n>", "the browser keeps no single samples; use script --time")
}

const CALL_GRAPH_HELP: &str = "How to show call trees, as comma-separated words in any order:\n\
    graph, fractal, flat, folded or none; a least percentage and then\n\
    a most entries; caller or callee; function, address or srcline;\n\
    percent, period or count. The default is graph,0.5,function,percent";

/// A number of nanoseconds, or one with the unit s, ms, us or ns.
fn parse_quantum(text: &str) -> Result<u64> {
    let text = text.trim().to_lowercase();
    let units = [("ns", 1), ("us", 1000), ("ms", 1_000_000), ("s", 1_000_000_000), ("", 1)];
    let quantum = units
        .into_iter()
        .find_map(|(unit, size)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(size));
    quantum.filter(|&quantum| quantum > 0).with_context(|| format!("'{text}' is not a time such as 100ms"))
}
