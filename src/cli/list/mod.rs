//! `rperf list`.

mod print;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use glob::{MatchOptions, Pattern};

use self::print::{Listing, Style};
use super::framework::{Command, Options};
use super::shared::Output;
use super::shared::paths::open_for_text;
use crate::event::catalog::{self, Entry, Kind, Scope};
use crate::event::{Event, metric, pmu};
use crate::{diagnosis, notice};

pub static COMMAND: Command = Command {
    name: "list",
    summary: "List the events and metrics that this machine has",
    usage: &["[options] [hw|sw|tool|cache|tracepoint|pmu|metric|metricgroup|<glob>]..."],
    examples: &[
        ("rperf list hw cache", "The generic hardware events that work here"),
        ("rperf list 'sched:*'", "The scheduler's tracepoints"),
        ("rperf list --details l3_miss", "Events with this in their name, and their encodings"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

const EVERY_KIND: [Kind; 8] =
    [Kind::Hardware, Kind::Software, Kind::Tool, Kind::Cache, Kind::Pmu, Kind::Vendor, Kind::Syntax, Kind::Tracepoint];

#[derive(Default)]
struct Flags {
    style: Style,
    json: bool,
    raw: bool,
    deprecated: bool,
    unit: Option<String>,
    output: Option<PathBuf>,
}

fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .flag("-d --desc", "Describe each event; --no-desc gives names alone", |flags, on| flags.style.bare = !on)
        .flag("-v --long-desc", "Use the long descriptions, and show each instance of a PMU", |flags, on| {
            flags.style.long = on
        })
        .flag("--details", "Show each event's encoding and each metric's formula", |flags, on| flags.style.details = on)
        .flag("--deprecated", "Include events that the vendor has deprecated", |flags, on| flags.deprecated = on)
        .value("--unit --cputype <pmu>", "Only the events and metrics of this PMU", |flags, value| {
            value.string().map(|pmu| flags.unit = Some(pmu))
        })
        .flag("-j --json", "Write JSON", |flags, on| flags.json = on)
        .flag("--raw-dump", "Write only the names, on one line", |flags, on| flags.raw = on)
        .value("-o --output <file>", "Write to this file", |flags, value| {
            flags.output = Some(value.path());
            Ok(())
        })
        .ignored("--debug", "list has no debugging output")
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    let words = options().parse_anywhere(&COMMAND, &mut flags, words)?;
    let mut listing = Listing::default();
    if words.is_empty() {
        add_matching(&mut listing, &flags, "*")?;
    }
    for word in words.iter().map(|word| word.to_string_lossy()) {
        match add(&mut listing, &flags, word.trim()) {
            Err(error) if word.trim() == "tracepoint" && words.len() > 1 => leave_out_tracepoints(&error),
            result => result?,
        }
    }
    if let Some(unit) = &flags.unit {
        let is_wanted =
            |name: &str| [unit.clone(), format!("cpu_{unit}"), format!("uncore_{unit}")].iter().any(|it| it == name);
        let on_unit = |name: &str| is_wanted(name) || pmu::named(name).is_some_and(|pmu| pmu.matches(unit));
        listing.events.retain(|entry| on_unit(&entry.pmu));
        for metrics in [&mut listing.metrics, &mut listing.grouped, &mut listing.groups] {
            metrics.retain(|metric| {
                metric.pmu.as_deref().map_or_else(|| pmu::cores().any(|pmu| on_unit(&pmu.name)), on_unit)
            });
        }
    }
    listing.events.retain(|entry| flags.deprecated || !entry.deprecated);
    if listing.is_empty() && std::io::stderr().is_terminal() {
        let wants_hardware =
            words.iter().any(|word| ["hw", "hardware", "cache", "hwcache"].iter().any(|it| word == it));
        notice!(
            "{}",
            diagnosis::no_pmu()
                .filter(|_| wants_hardware)
                .map_or("Nothing matches.".into(), |it| format!("None: {it}"))
        );
    }
    let text = match (flags.json, flags.raw) {
        (true, _) => listing.json(),
        (_, true) => listing.names(),
        _ => listing.text(flags.style),
    };
    match &flags.output {
        Some(path) => (open_for_text(path, false)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write to {}", path.display()))?,
        None => {
            let mut output = Output::paged()?;
            output.write_all(text.as_bytes())?;
            output.finish()?;
        }
    }
    Ok(0)
}

fn leave_out_tracepoints(error: &anyhow::Error) {
    notice!("Tracepoints are left out: {error:#}");
}

fn entries(kind: Kind, flags: &Flags) -> Result<Vec<Entry>> {
    // A user who may open nothing still learns what the machine has.
    let is_denied = |error: &std::io::Error| error.kind() == std::io::ErrorKind::PermissionDenied;
    let works = |event: &Event| {
        event.pmu.is_some() && diagnosis::probe_as_user(event).map_or_else(|error| is_denied(&error), |()| true)
    };
    catalog::entries(kind, &Scope { works: &works, instances: flags.style.long || flags.json })
}

fn add(listing: &mut Listing, flags: &Flags, word: &str) -> Result<()> {
    let kinds: &[Kind] = match word {
        "hw" | "hardware" => &[Kind::Hardware],
        "sw" | "software" => &[Kind::Software, Kind::Tool],
        "tool" => &[Kind::Tool],
        "cache" | "hwcache" => &[Kind::Cache],
        "tracepoint" => &[Kind::Tracepoint],
        "pmu" => &[Kind::Pmu, Kind::Vendor],
        "metric" | "metrics" => return metric::all().map(|all| listing.metrics = all),
        "metricgroup" | "metricgroups" => return metric::all().map(|all| listing.groups = all),
        "sdt" => bail!("SDT events are not supported; add a uprobe at the marker, and it is listed as a tracepoint"),
        _ => return add_matching(listing, flags, word),
    };
    kinds.iter().try_for_each(|kind| entries(*kind, flags).map(|entries| listing.events.extend(entries)))
}

/// `system:name` is a glob over tracepoints. Any other word may match anywhere in a name or a topic.
fn add_matching(listing: &mut Listing, flags: &Flags, word: &str) -> Result<()> {
    let is_tracepoint = word.contains(':');
    let glob = if is_tracepoint { word.to_owned() } else { format!("*{}*", word.trim_matches('*')).replace("**", "*") };
    let pattern = Pattern::new(&glob).with_context(|| format!("'{word}' is not a valid glob"))?;
    let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let matches = |name: &String| word == "*" || pattern.matches_with(name, any_case);
    for kind in EVERY_KIND.into_iter().filter(|kind| !is_tracepoint || *kind == Kind::Tracepoint) {
        match entries(kind, flags) {
            Ok(entries) => {
                let is_wanted =
                    |entry: &Entry| [&entry.name, &entry.topic].into_iter().chain(&entry.other_name).any(matches);
                listing.events.extend(entries.into_iter().filter(is_wanted));
            }
            Err(error) if kind == Kind::Tracepoint && !is_tracepoint => leave_out_tracepoints(&error),
            Err(error) => return Err(error),
        }
    }
    let metrics = metric::all()?.into_iter();
    listing.grouped.extend(metrics.filter(|metric| metric.groups.iter().chain([&metric.name]).any(matches)));
    Ok(())
}
