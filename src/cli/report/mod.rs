//! `rperf report`.

mod flags;
mod interactive;
mod summaries;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};

use self::flags::{Flags, Summary, options};
use super::framework::{Command, usage_error};
use super::shared::{Input, Output};
use crate::notice;
use crate::perfdata::{AttrFlags, Header, RecordType};
use crate::pipeline::Session;
use crate::profile::{Attribute, CallOrder, Spec, Unnamed};
use crate::view::report::{self, Settings};
use crate::view::{browser, header};

pub static COMMAND: Command = Command {
    name: "report",
    summary: "Show where a recording's samples fell",
    usage: &["[options] [part of a function's name]"],
    examples: &[
        ("rperf report", "Browse perf.data, or print it if the output is not a terminal"),
        ("rperf report --stdio --no-children -g none", "A flat list of the hottest functions"),
        ("rperf report --sort comm,dso -n", "By program and binary, with sample counts"),
        ("rperf report --sort srcline --dsos myapp", "The hottest lines of one binary"),
        ("rperf report -i web1.data -i web2.data", "Several recordings as one"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    *flags.table.call_graph() = super::config::call_graph()?;
    match &options().parse_anywhere(&COMMAND, &mut flags, words)?[..] {
        [] => {}
        [name] => flags.table.settings.symbol_filter = Some(name.to_string_lossy().into_owned()),
        [_, extra, ..] => {
            return Err(usage_error(format!("unexpected '{}': name a recording with -i", extra.display())));
        }
    }
    if flags.is_inverted {
        flags.table.call_graph().order = Some(CallOrder::Caller);
    }
    let input = flags.profile.open_first()?;
    let has_text = flags.header || flags.header_only || flags.thread_counts || flags.summary.is_some();
    if flags.interactive != Some(false) && !has_text && browser::is_possible() {
        let (spec, settings) = resolve(&flags, &input.session, false)?;
        return interactive::run(&flags.browser, &flags.profile, input, spec, settings);
    }
    if !flags.header_only && flags.summary.is_none() {
        return print_tables(&flags, input);
    }
    ensure!(flags.profile.input.paths.len() < 2, "this report is about one recording, so give -i once");
    let mut out = Output::paged()?;
    let has_hint = flags.summary == Some(Summary::Dump);
    print_header(&flags, &input.session.header, &input.reading.path, has_hint, &mut out)?;
    match flags.summary.filter(|_| !flags.header_only) {
        Some(summary) => summaries::print(summary, &flags, input, out),
        None => out.finish().and_then(|()| input.reading.finish(Default::default())).map(|()| 0),
    }
}

/// `adds_latency` shows latency beside overhead even though the user did not ask.
fn resolve(flags: &Flags, session: &Session, adds_latency: bool) -> Result<(Spec, Settings)> {
    let mut spec = flags.profile.spec(&session.header)?;
    let has_stacks = spec.events.summaries().iter().any(|event| event.has_stacks);
    ensure!(has_stacks || !flags.needs_stacks, "-g needs call chains; record with -g");
    (spec.socket, spec.parallelism) = (flags.socket, flags.parallelism.clone());
    spec.time_quantum = flags.time_quantum.unwrap_or(spec.time_quantum);

    let mut table = flags.table.clone();
    table.layout.latency = (flags.latency_first || adds_latency).then_some(flags.latency_first);
    table.settings.time_slices.clone_from(&flags.profile.filter.time);
    let settings = table.resolve(session, &mut spec)?;
    ensure!(
        has_switches(&session.header)
            || spec.parallelism.is_empty() && !spec.attributes.contains(&Attribute::Parallelism),
        "latency and parallelism need context switches; record with --latency"
    );
    Ok((spec, settings))
}

/// The header if the user asked for it, or else, with `has_hint`, a line that says how to.
fn print_header(flags: &Flags, header: &Header, path: &Path, has_hint: bool, out: &mut Output) -> Result<()> {
    if flags.header || flags.header_only {
        header::print(out, header, path, flags.topology)?;
    } else if has_hint && !flags.table.settings.quiet {
        writeln!(out, "# To display the perf.data header info, please use --header/--header-only options.\n#")?;
    }
    Ok(())
}

fn has_switches(header: &Header) -> bool {
    header.events.iter().any(|event| event.attr.flags.contains(AttrFlags::CONTEXT_SWITCH))
}

fn print_tables(flags: &Flags, input: Input) -> Result<u8> {
    let (mut spec, _) = resolve(flags, &input.session, has_switches(&input.session.header))?;
    spec.unnamed = Unnamed::ByAddress;
    let path = input.reading.path.clone();
    ensure!(!flags.thread_counts || path.as_os_str() != "-", "--threads needs a file, not standard input");
    input.warm_kernel();
    let loaded = flags.profile.read(input, &spec, Input::with_progress)?;
    // Latency says something only of a workload's own threads, and only if they ran side by side.
    let adds_latency = loaded.profile.events.iter().any(|event| event.latency != event.total.period)
        && loaded.readings.iter().all(|(_, totals)| totals.count_of(RecordType::SWITCH_CPU_WIDE) == 0);
    let (_, settings) = resolve(flags, &loaded.session, adds_latency && has_switches(&loaded.session.header))?;

    let mut out = Output::paged()?;
    print_header(flags, &loaded.session.header, &path, true, &mut out)?;
    if loaded.profile.events.iter().any(|event| event.sample_records > 0) {
        report::print_preamble(&mut out, &settings, loaded.lost_samples())?;
        report::print(&mut out, &loaded.profile, &settings)?;
    } else if !settings.quiet {
        let is_empty = loaded.readings.iter().all(|(_, totals)| totals.sample_records == 0);
        notice!("rperf: {} has no samples{}", path.display(), if is_empty { "" } else { " that pass the filters" });
    }
    if flags.thread_counts {
        summaries::print_threads(flags, flags.profile.open_first()?, &mut out)?;
    }
    out.finish()?;
    loaded.finish().map(|()| 0)
}
