//! `rperf ftrace`, with `trace`, `latency` and `profile`.

mod options;

use std::ffi::OsString;

use anyhow::{Result, ensure};

use self::options::Flags;
use super::framework::{Command, Options, WithExitCode};
use super::shared::{ColorChoice, Output};
use crate::ftrace::{self, ErrorPaths, GraphOptions, Histogram, Profile, Reader, Settings, Tracer, Verbatim};
use crate::sys::sysfs;

/// perf's status for options that do not go together.
const INVALID: u8 = 234;

/// The entry points of system calls on every architecture, such as `__x64_sys_openat`.
const SYSTEM_CALLS: &str = "__*_sys_*";

const USAGE: &[&str] = &["[<options>] [--] [<command>]"];

pub static COMMAND: Command = Command {
    name: "ftrace",
    summary: "Trace the kernel's function calls",
    usage: &["[<options>] [--] [<command>]", "{trace|latency|profile} [<options>] [--] [<command>]"],
    examples: &[
        ("rperf ftrace -G ksys_read cat /proc/stat", "Show all that the kernel calls for each read"),
        ("rperf ftrace --graph-opts errors -G do_sys_openat2 cat /missing", "Show where a system call fails"),
        ("rperf ftrace -T 'vfs_*' -p 1234", "List a process's calls of some functions"),
    ],
    options: || options::trace().specs(),
    subcommands: &[&TRACE, &LATENCY, &PROFILE],
    run: |words| {
        let is_named =
            |command: &&&Command| words.first().is_some_and(|word| command.name.split(' ').nth(1) == word.to_str());
        COMMAND
            .subcommands
            .iter()
            .find(is_named)
            .map_or_else(|| trace(&COMMAND, words), |command| (command.run)(&words[1..]))
    },
};

static TRACE: Command = Command {
    name: "ftrace trace",
    summary: "Print the kernel's function calls, as a graph or a list",
    usage: USAGE,
    examples: &[("rperf ftrace trace -G ksys_read --graph-opts depth=3,retval true", "Show three levels with results")],
    options: || options::trace().specs(),
    subcommands: &[],
    run: |words| trace(&TRACE, words),
};

static LATENCY: Command = Command {
    name: "ftrace latency",
    summary: "Print a histogram of the time that a kernel function takes",
    usage: &["-T <function> [<options>] [--] [<command>]"],
    examples: &[("rperf ftrace latency -T vfs_fsync_range -a sleep 10", "Time every fsync for ten seconds")],
    options: || options::latency().specs(),
    subcommands: &[],
    run: latency,
};

static PROFILE: Command = Command {
    name: "ftrace profile",
    summary: "Print the calls of each kernel function and the time that they take",
    usage: USAGE,
    examples: &[("rperf ftrace profile -G ksys_read -s max cat /proc/stat", "Find the slowest call below read")],
    options: || options::profile().specs(),
    subcommands: &[],
    run: profile,
};

fn parse(command: &Command, options: Options<Flags>, words: &[OsString]) -> Result<Flags> {
    let mut flags = Flags::default();
    flags.settings.target.command = options.parse(command, &mut flags, words)?;
    flags.settings.target.settle();
    Ok(flags)
}

/// As in perf, the status does not depend on the command's.
fn run(settings: &Settings, reader: &mut dyn Reader) -> Result<u8> {
    ftrace::trace(settings, reader, &mut Output::plain()?).map(|()| 0)
}

fn trace(command: &Command, words: &[OsString]) -> Result<u8> {
    let flags = parse(command, options::trace(), words)?;
    if let Some(filter) = &flags.list_filter {
        let mut out = Output::paged()?;
        ftrace::list_functions(filter, &mut out)?;
        return out.finish().map(|()| 0);
    }
    let mut settings = Settings { tracer: choose_tracer(&flags).exit_code(INVALID)?, ..flags.settings };
    settings.graph.hex_return_values |= flags.errors;
    settings.graph.return_values |= settings.graph.hex_return_values;
    if !flags.errors {
        return run(&settings, &mut Verbatim);
    }
    let mut paths = ErrorPaths::new(sysfs::root().join("kernel/btf"), ColorChoice::Auto.is_on());
    // Without types, the outermost function must be one that is known to return a result.
    if !paths.knows_types() && settings.graph_roots.is_empty() && settings.functions.is_empty() {
        settings.graph_roots.push(SYSTEM_CALLS.into());
    }
    // An interrupt's errors are not those of the call that it interrupts.
    settings.graph.without_interrupts = true;
    run(&Settings { is_parsed: true, ..settings }, &mut paths)
}

fn choose_tracer(flags: &Flags) -> Result<Tracer> {
    let settings = &flags.settings;
    let has_roots = !settings.graph_roots.is_empty() || !settings.skipped_graph_roots.is_empty();
    let needs_graph = has_roots || flags.errors || settings.graph != GraphOptions::default();
    let has_filter = !settings.functions.is_empty() || !settings.skipped_functions.is_empty();
    let suits_function = has_filter || settings.stacks || settings.interrupt_state;
    let tracer = flags.tracer.unwrap_or(if suits_function && !needs_graph { Tracer::Function } else { Tracer::Graph });
    ensure!(tracer == Tracer::Graph || !needs_graph, "-G, -g and --graph-opts need the function_graph tracer");
    ensure!(tracer == Tracer::Function || !settings.stacks, "--func-opts call-graph needs the function tracer");
    ensure!(
        !flags.errors || settings.graph.threshold == 0,
        "--graph-opts errors needs every call on a path, so it does not go with thresh"
    );
    Ok(tracer)
}

fn latency(words: &[OsString]) -> Result<u8> {
    let flags = parse(&LATENCY, options::latency(), words)?;
    let histogram = || {
        ensure!(!flags.settings.functions.is_empty(), "name the function to time with -T");
        Histogram::new(flags.buckets)
    };
    let mut histogram = histogram().exit_code(INVALID)?;
    run(&Settings { is_parsed: true, ..flags.settings }, &mut histogram)
}

fn profile(words: &[OsString]) -> Result<u8> {
    let flags = parse(&PROFILE, options::profile(), words)?;
    run(&Settings { is_parsed: true, ..flags.settings }, &mut Profile::new(flags.sort))
}
