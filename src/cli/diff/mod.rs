//! `rperf diff`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::framework::{Command, Options, usage_error};
use super::shared::{Input, Loaded, Output, ProfileFlags, TableFlags};
use crate::notice;
use crate::pipeline::TimeRanges;
use crate::profile::find_event;
use crate::text::printable;
use crate::view::diff::{Comparison, Compute, Settings};
use crate::view::flamegraph::Samples;
use crate::view::report::{self, Style};

/// The exit status when `--fail-above` finds a row.
const REGRESSION: u8 = 1;

pub static COMMAND: Command = Command {
    name: "diff",
    summary: "Compare recordings, function by function",
    usage: &["[options] [OLD] [NEW...]"],
    examples: &[
        ("rperf diff", "Compare perf.data with perf.data.old"),
        ("rperf diff --children before.data after.data", "Count each function with its callees"),
        ("rperf diff -c ratio -s symbol before.data after.data", "How many times as much each function costs"),
        ("rperf diff --fail-above 2 main.data branch.data", "Fail if a share grew by more than two points"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

#[derive(Default)]
struct Flags {
    profile: ProfileFlags,
    table: TableFlags,
    settings: Settings,
    order: Option<usize>,
    /// By default, on a terminal.
    marks_noise: Option<bool>,
    limit: Option<f64>,
    time: Option<String>,
}

fn options() -> Options<Flags> {
    let profile = ProfileFlags::options().pick(&[
        ("--force", "-f --force"),
        ("--comms", "-C --comms <list>"),
        ("--dsos", "-d --dsos <list>"),
        ("--symbols", "-S --symbols <list>"),
        ("--cpu", "--cpu <list>"),
        ("--pid", "--pid <list>"),
        ("--tid", "--tid <list>"),
        ("--kallsyms", "--kallsyms <file>"),
        ("--symfs", "--symfs <folder[,flat]>"),
        ("--inline", "--inline"),
        ("--wall", "--wall"),
    ]);
    let table = TableFlags::options().pick(&[
        ("--field-separator", "-t --field-separator <text>"),
        ("--percentage", "--percentage <relative|absolute>"),
    ]);
    Options::<Flags>::default()
        .value("-c --compute <method>", "delta-abs (the default), delta, ratio or wdiff:OLD,NEW", |flags, value| {
            Compute::parse(value.text()?).map(|compute| flags.settings.compute = compute)
        })
        .value("-s --sort <keys>", "What tells rows apart, as in report: dso,symbol by default", |flags, value| {
            value.string().map(|keys| flags.table.layout.sort = Some(keys))
        })
        .value("-o --order <n>", "Order rows by this recording's column (1); 0 is the baseline", |flags, value| {
            value.number().map(|order| flags.order = Some(order))
        })
        .flag("-b --baseline-only", "Only rows that are in the baseline and another recording", |flags, on| {
            flags.settings.baseline_only = on;
        })
        .flag("-p --period", "Add columns of summed periods", |flags, on| flags.settings.shows_periods = on)
        .flag("-F --formula", "Show how each change is computed", |flags, on| flags.settings.shows_formula = on)
        .flag("--children", "Count callees too", |flags, on| flags.table.children = Some(on))
        .flag("--noise", "Mark changes that sampling noise explains (default on a terminal)", |flags, on| {
            flags.marks_noise = Some(on);
        })
        .value("--fail-above <percent>", FAIL_HELP, |flags, value| {
            value.percent().map(|limit| flags.limit = Some(limit))
        })
        .value(
            "--time <spans>",
            "Only these times, as in report; a colon starts those of the next file",
            |it, value| value.string().map(|time| it.time = Some(time)),
        )
        .include(profile, |flags| &mut flags.profile)
        .include(table, |flags| &mut flags.table)
        .flag("-q --quiet", "Print only the rows", |flags, on| {
            (flags.table.settings.quiet, flags.profile.input.quiet) = (on, on);
        })
        .flag("-v --verbose", "Show the files, whole paths and the addresses of symbols", |flags, on| {
            flags.table.set_verbose(on);
        })
        .ignored("-m --modules", "Modules are always named")
        .refused("-D --dump-raw-trace", "'rperf report -D' dumps a recording")
        .refused("--cycles-hist", "basic blocks are not profiled")
        .refused("--stream", "branch stacks are not compared")
}

const FAIL_HELP: &str = "Exit with 1 if a row grew by more than this and than sampling noise:\n\
    in points of its share, or with -c ratio in percent of its period";

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    let paths: Vec<PathBuf> = match &options().parse_anywhere(&COMMAND, &mut flags, words)?[..] {
        [] => vec!["perf.data.old".into(), "perf.data".into()],
        [new] => vec!["perf.data.old".into(), new.into()],
        paths => paths.iter().map(PathBuf::from).collect(),
    };
    let order = flags.order.unwrap_or(1);
    ensure!(order < paths.len(), "--order {order} needs more than the {} recordings given", paths.len());
    let times = times(flags.time.as_deref(), paths.len()).map_err(usage_error)?;
    flags.table.layout.default_sort = Some("dso,symbol");
    flags.table.call_graph().style = Style::None;
    flags.table.children.get_or_insert(false);
    (flags.table.branches, flags.table.group) = (Some(false), Some(false));

    let inputs: Vec<Input> = paths.iter().map(|path| flags.profile.input.open_path(path)).collect::<Result<_>>()?;
    inputs.iter().for_each(Input::warm_kernel);
    let read = inputs.into_iter().zip(times).map(|(input, time)| read(&flags, input, time));
    let (loaded, mut tables): (Vec<Loaded>, Vec<report::Settings>) = read.collect::<Result<_>>()?;
    let kinds = |table: &report::Settings| table.layout.keys.iter().map(|key| key.kind.clone()).collect::<Vec<_>>();
    let has_same_keys = tables.iter().all(|table| kinds(table) == kinds(&tables[0]));
    anyhow::ensure!(has_same_keys, "these recordings sort by different keys; record the same events in the same order");
    let marks_noise = flags.marks_noise.unwrap_or_else(|| io::stdout().is_terminal());
    let settings = Settings { table: tables.swap_remove(0), order, marks_noise, ..flags.settings.clone() };
    let files: Vec<String> = paths.iter().map(|path| printable(path.as_os_str().as_encoded_bytes()).into()).collect();
    let status = compare(&loaded, &files, &settings, flags.limit);
    loaded.into_iter().try_for_each(Loaded::finish).and(status)
}

/// The value of `--time` for each recording.
fn times(text: Option<&str>, count: usize) -> Result<Vec<Option<&str>>> {
    let Some(text) = text.filter(|text| text.contains(':')) else { return Ok(vec![text; count]) };
    let mut times: Vec<_> = text.split(':').map(|time| Some(time.trim()).filter(|time| !time.is_empty())).collect();
    ensure!(times.len() <= count, "--time has {} parts, for {count} recordings", times.len());
    times.resize(count, None);
    Ok(times)
}

fn read(flags: &Flags, input: Input, time: Option<&str>) -> Result<(Loaded, report::Settings)> {
    let header = &input.session.header;
    let mut spec = flags.profile.spec(header)?;
    if let Some(time) = time {
        spec.filter.time = TimeRanges::parse(time, header.features.sample_times.as_ref())?;
    }
    let settings = flags.table.resolve(&input.session, &mut spec)?;
    ensure!(!settings.layout.keys.is_empty(), "--sort names nothing that tells rows apart");
    ensure!(
        settings.layout.has_children() || flags.table.children != Some(true),
        "--children needs call chains, which {} lacks; record with -g",
        input.reading.path.display()
    );
    let mut loaded = flags.profile.read_one(input.with_progress(), &spec)?;
    (loaded.profile.matches_by_name, loaded.profile.joins_unnamed) = (true, true);
    Ok((loaded, settings))
}

fn compare(loaded: &[Loaded], files: &[String], settings: &Settings, limit: Option<f64>) -> Result<u8> {
    let profile = &loaded[0].profile;
    let events = (0..profile.events.len()).map(|event| Samples { profile, event });
    let events = events.filter(|baseline| baseline.summary().sample_records > 0).map(|baseline| {
        let others = loaded[1..].iter().map(|Loaded { profile, .. }| {
            let samples = Samples { profile, event: find_event(&profile.events, &baseline.summary().name)? };
            (samples.summary().sample_records > 0).then_some(samples)
        });
        (baseline, others.collect::<Vec<_>>())
    });
    let events: Vec<_> = events.collect();
    ensure!(!events.is_empty(), "{} has no samples", files[0]);
    for (index, file) in files[1..].iter().enumerate() {
        let names: Vec<&str> = events.iter().map(|(baseline, _)| baseline.summary().name.as_str()).collect();
        let is_comparable = events.iter().any(|(_, others)| others[index].is_some());
        ensure!(is_comparable, "{file} has no samples of what {} has: {}", files[0], names.join(", "));
    }
    let has_rows = loaded.iter().any(|loaded| loaded.profile.bucket_count() > 0);
    ensure!(has_rows || limit.is_none(), "no samples pass the filters, so --fail-above has nothing to judge");

    let comparisons: Vec<_> = events.iter().map(|(old, others)| Comparison::new(*old, others, settings)).collect();
    let printed = print(&comparisons, files, settings);
    // The verdict stands even if nobody reads the tables to their end.
    let regressions = limit.iter().flat_map(|&limit| comparisons.iter().flat_map(move |it| it.regressions(limit)));
    match regressions.inspect(|(side, line)| notice!("rperf: in {}, {line}", files[*side])).count() {
        0 => printed.map(|()| 0),
        _ => Ok(REGRESSION),
    }
}

fn print(comparisons: &[Comparison<'_>], files: &[String], settings: &Settings) -> Result<()> {
    let mut out = Output::paged()?;
    for (index, comparison) in comparisons.iter().enumerate() {
        if index > 0 && !settings.table.quiet {
            writeln!(out)?;
        }
        comparison.print(&mut out, files)?;
    }
    out.finish()
}
