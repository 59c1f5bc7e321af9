//! The options of `ftrace` and its subcommands.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::framework::{Options, Value};
use crate::cli::record::target;
use crate::ftrace::{Buckets, Settings, SortKey, Tracer};
use crate::text::{did_you_mean, parse_size};

#[derive(Default)]
pub struct Flags {
    pub settings: Settings,
    pub tracer: Option<Tracer>,
    pub list_filter: Option<String>,
    pub errors: bool,
    pub buckets: Buckets,
    pub sort: SortKey,
}

fn common() -> Options<Flags> {
    let target = target::options().pick(&[
        ("--all-cpus", "-a --all-cpus"),
        ("--cpu", "-C --cpu <cpus>"),
        ("--pid", "-p --pid <pids>"),
        ("--tid", "--tid <tids>"),
    ]);
    Options::<Flags>::default().include(target, |flags| &mut flags.settings.target).flag(
        "-v --verbose",
        "Show each kernel setting that is changed",
        |flags, on| flags.settings.verbose = on,
    )
}

fn filters() -> Options<Flags> {
    common()
        .value("-G --graph-funcs <glob>", "Graph these functions and all that they call", |flags, value| {
            add_globs(&mut flags.settings.graph_roots, value)
        })
        .value("-g --nograph-funcs <glob>", "Leave out these functions and all that they call", |flags, value| {
            add_globs(&mut flags.settings.skipped_graph_roots, value)
        })
        .value("-T --trace-funcs <glob>", "Trace only these functions", |flags, value| {
            add_globs(&mut flags.settings.functions, value)
        })
        .value("-N --notrace-funcs <glob>", "Leave out these functions", |flags, value| {
            add_globs(&mut flags.settings.skipped_functions, value)
        })
        .value("-m --buffer-size <size>", "The size of each CPU's buffer, such as 512K or 64M", |flags, value| {
            let size = parse_size(value.text()?)?;
            ensure!(size >= 1024, "a buffer needs at least 1K; give a unit, as in 64M");
            flags.settings.buffer_size = Some(size);
            Ok(())
        })
}

pub fn trace() -> Options<Flags> {
    filters()
        .value("-t --tracer <tracer>", "function_graph, or function, which -T and -N imply", |flags, value| {
            let tracers = [Tracer::Graph, Tracer::Function].map(|tracer| (tracer.name(), tracer));
            choose(value.text()?, &tracers).map(|tracer| flags.tracer = Some(tracer))
        })
        .optional("-F --funcs [glob]", "List the functions that can be traced", |flags, value| {
            value.map_or(Ok("*"), Value::text).map(|filter| flags.list_filter = Some(filter.to_owned()))
        })
        .value("-D --delay <ms>", "Start tracing this long after the command starts", |flags, value| {
            value.number::<u32>().map(|delay| flags.settings.delay = Duration::from_millis(delay.into()))
        })
        .flag("--inherit", "Also trace the processes and threads that the target starts", |flags, on| {
            flags.settings.inherit = on;
        })
        .value("--func-opts <list>", "For the function tracer: call-graph, irq-info", |flags, value| {
            apply(flags, value, FUNCTION_OPTIONS)
        })
        .value(
            "--graph-opts <list>",
            "For the graph: errors, retval, retval-hex, retaddr, args, tail, verbose, nosleep-time, noirqs, \
             thresh=<microseconds>, depth=<n>",
            |flags, value| apply(flags, value, &[TIMING_OPTIONS, LAYOUT_OPTIONS].concat()),
        )
}

pub fn latency() -> Options<Flags> {
    common()
        .value("-T --trace-funcs <function>", "The function to time", |flags, value| {
            add_globs(&mut flags.settings.functions, value)
        })
        .flag("-n --use-nsec", "Count in nanoseconds, and not microseconds", |flags, on| {
            flags.buckets.in_nanoseconds = on
        })
        .value("--bucket-range <n>", "Give all buckets this width, instead of doubling it", |flags, value| {
            unless_zero(value).map(|width| flags.buckets.width = width)
        })
        .value("--min-latency <n>", "With --bucket-range: where the first bucket ends", |flags, value| {
            unless_zero(value).map(|end| flags.buckets.first_end = end)
        })
        .value("--max-latency <n>", "With --bucket-range: where the last bucket starts", |flags, value| {
            unless_zero(value).map(|start| flags.buckets.last_start = start)
        })
        .flag("--hide-empty", "Leave out the empty buckets", |flags, on| flags.buckets.hide_empty = on)
        .refused("-e --events <first,second>", "BPF is what times a pair of events")
        .refused("-b --use-bpf", "BPF is not used; the function_graph tracer times the function")
}

pub fn profile() -> Options<Flags> {
    filters()
        .value("-s --sort <key>", "total (the default), avg, max, count or name", |flags, value| {
            use SortKey::*;
            let keys = [("total", Total), ("avg", Average), ("max", Longest), ("count", Count), ("name", Name)];
            choose(value.text()?, &keys).map(|key| flags.sort = key)
        })
        .value("--graph-opts <list>", "nosleep-time, noirqs, thresh=<microseconds>, depth=<n>", |flags, value| {
            apply(flags, value, TIMING_OPTIONS)
        })
}

/// A word of `--graph-opts` or `--func-opts`, and what its number sets. A bare word has the number 1.
type Word = (&'static str, fn(&mut Flags, u32));

const FUNCTION_OPTIONS: &[Word] = &[
    ("call-graph", |flags, on| flags.settings.stacks = on != 0),
    ("irq-info", |flags, on| flags.settings.interrupt_state = on != 0),
];

const TIMING_OPTIONS: &[Word] = &[
    ("nosleep-time", |flags, on| flags.settings.graph.without_sleep = on != 0),
    ("noirqs", |flags, on| flags.settings.graph.without_interrupts = on != 0),
    ("thresh", |flags, microseconds| flags.settings.graph.threshold = microseconds),
    ("depth", |flags, depth| flags.settings.graph.depth = depth),
];

const LAYOUT_OPTIONS: &[Word] = &[
    ("errors", |flags, on| flags.errors = on != 0),
    ("args", |flags, on| flags.settings.graph.arguments = on != 0),
    ("retval", |flags, on| flags.settings.graph.return_values = on != 0),
    ("retval-hex", |flags, on| flags.settings.graph.hex_return_values = on != 0),
    ("retaddr", |flags, on| flags.settings.graph.return_addresses = on != 0),
    ("verbose", |flags, on| flags.settings.graph.verbose = on != 0),
    ("tail", |flags, on| flags.settings.graph.tail = on != 0),
];

fn apply(flags: &mut Flags, value: Value<'_>, words: &[Word]) -> Result<()> {
    for item in value.list()? {
        let (word, number) = item.split_once('=').unwrap_or((item, "1"));
        let set = choose(word, words)?;
        set(flags, Value(number.as_ref()).number().with_context(|| format!("in '{item}'"))?);
    }
    Ok(())
}

fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())) {
        Some((_, choice)) => Ok(*choice),
        None => bail!("'{word}' is not one of {}{}", names.join(", "), did_you_mean(word, &names)),
    }
}

fn unless_zero(value: Value<'_>) -> Result<Option<u32>> {
    value.number().map(|number| Some(number).filter(|number| *number != 0))
}

fn add_globs(globs: &mut Vec<String>, value: Value<'_>) -> Result<()> {
    let given: Vec<&str> = value.list()?.flat_map(str::split_whitespace).collect();
    ensure!(!given.is_empty(), "it needs a function's name or a glob");
    for glob in given {
        ensure!(!glob.starts_with('!'), "'{glob}' would filter nothing: -N and -g leave functions out");
        // The kernel would take anything else as a command to run on each call, or a number as an index.
        let is_name = glob.split(':').nth(1).is_none_or(|command| command == "mod") && glob.parse::<u64>().is_err();
        ensure!(is_name, "'{glob}' is not a function, a glob or GLOB:mod:MODULE");
        globs.push(glob.to_owned());
    }
    Ok(())
}
