//! `rperf evlist`.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;

use super::framework::{Command, Options, usage_error};
use super::shared::{Input, InputFlags, Output};
use crate::perfdata::attr::kind;
use crate::perfdata::{AttrFlags, EventDesc, Header};
use crate::pipeline::{Session, Totals};
use crate::view::header::{attr_fields, group_name};

pub static COMMAND: Command = Command {
    name: "evlist",
    summary: "List the events of a recording",
    usage: &["[options]"],
    examples: &[
        ("rperf evlist", "The events in perf.data"),
        ("rperf evlist -v -i old.data", "Each event's attribute, field by field"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

#[derive(Default)]
struct Flags {
    input: InputFlags,
    frequency: bool,
    groups: bool,
    verbose: bool,
    trace_fields: bool,
}

fn options() -> Options<Flags> {
    let input = InputFlags::options().pick(&[("--input", "-i --input <file>"), ("--force", "-f --force")]);
    Options::<Flags>::default()
        .include(input, |flags| &mut flags.input)
        .flag("-F --freq", "Add each event's frequency or period", |flags, on| flags.frequency = on)
        .flag("-g --group", "Put each group on one line", |flags, on| flags.groups = on)
        .flag("-v --verbose", "Add each event's attribute", |flags, on| flags.verbose = on)
        .flag("--trace-fields", "Add each tracepoint's fields", |flags, on| flags.trace_fields = on)
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    if let Some(word) = options().parse_anywhere(&COMMAND, &mut flags, words)?.first() {
        return Err(usage_error(format!("unexpected '{}': name a recording with -i", word.display())));
    }
    if flags.groups && (flags.verbose || flags.frequency) {
        return Err(usage_error("--group cannot be used with --verbose or --freq"));
    }
    let Input { session, reading, .. } = flags.input.open()?;
    let header = &session.header;
    let lines = match flags.groups {
        true => grouped(header),
        false => header.events.iter().map(|event| described(&flags, &session, event)).collect(),
    };
    let mut out = Output::paged()?;
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    if !flags.trace_fields && header.events.iter().any(|event| event.attr.kind == kind::TRACEPOINT) {
        writeln!(out, "# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events")?;
    }
    if !flags.groups && header.features.groups.iter().any(|group| group.members > 1) {
        writeln!(out, "# Tip: use 'perf evlist -g' to show group information")?;
    }
    out.finish()?;
    reading.finish(Totals::default()).map(|()| 0)
}

fn grouped(header: &Header) -> Vec<String> {
    let (mut lines, mut next) = (Vec::new(), 0);
    while let Some(event) = header.events.get(next) {
        let group = header.features.groups.iter().find(|group| group.leader as usize == next && group.members > 1);
        lines.push(group.map_or_else(|| event.name.clone(), |group| group_name(header, group)));
        next += group.map_or(1, |group| group.members as usize);
    }
    lines
}

fn described(flags: &Flags, session: &Session, event: &EventDesc) -> String {
    let mut details = Vec::new();
    if flags.verbose {
        let fields = attr_fields(&event.attr, &event.name, &session.header.features.pmu_mappings);
        details.extend(fields.into_iter().map(|(name, value)| format!("{name}: {value}")));
    } else if flags.frequency {
        let what = if event.attr.flags.contains(AttrFlags::FREQ) { "freq" } else { "period" };
        details.push(format!("sample_{what}={}", event.attr.sample_period));
    }
    if flags.trace_fields {
        let fields = session.format(event).map(|format| format.fields()).unwrap_or_default();
        let names: Vec<&str> =
            fields.iter().map(|it| it.name.as_str()).filter(|it| !it.starts_with("common_")).collect();
        details.push(match event.attr.kind {
            kind::TRACEPOINT if names.is_empty() => "(no trace field)".to_owned(),
            kind::TRACEPOINT => format!("trace_fields: {}", names.join(",")),
            _ => "(not a tracepoint)".to_owned(),
        });
    }
    if details.is_empty() { event.name.clone() } else { format!("{}: {}", event.name, details.join(", ")) }
}
