//! `rperf flamegraph`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::export::destination::Destination;
use super::export::stacks::{StackChoice, named_event};
use super::framework::{Command, Options, Value, usage_error};
use super::shared::Loaded;
use super::shared::paths::is_recording;
use super::{config, record};
use crate::notice;
use crate::text::printable;
use crate::view::flamegraph::{self, Samples, Settings};

const DEFAULT_OUTPUT: &str = "flamegraph.svg";
const DEFAULT_RECORDING: &str = "perf.data";

pub static COMMAND: Command = Command {
    name: "flamegraph",
    summary: "Draw a recording, a command or a running process as an interactive flame graph",
    usage: &["[options] [-i FILE]", "[options] -- COMMAND [ARGUMENTS]", "[options] -p PID"],
    examples: &[
        ("rperf flamegraph -- ./server --port 80", "Profile a command, and draw it in flamegraph.svg"),
        ("rperf flamegraph -p 1234 -- sleep 10", "Profile a running process for ten seconds"),
        ("rperf flamegraph --wall -- ./server", "Show waiting as well as running"),
        ("rperf flamegraph -i web1.data -i web2.data -o web.svg", "Draw several recordings as one"),
        ("rperf flamegraph --diff perf.data.old", "Colour perf.data by what has changed"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

#[derive(Default)]
struct Flags {
    choice: StackChoice,
    settings: Settings,
    output: Option<PathBuf>,
    old: Option<PathBuf>,
    /// Words for `record`: those that say what to measure, and the others.
    target: Vec<OsString>,
    sampling: Vec<OsString>,
    recording: Option<PathBuf>,
}

fn pass_on(words: &mut Vec<OsString>, option: &str, value: Value<'_>) -> Result<()> {
    words.extend([option.into(), value.0.to_owned()]);
    Ok(())
}

fn set_path(path: &mut Option<PathBuf>, value: Value<'_>) -> Result<()> {
    *path = Some(value.path());
    Ok(())
}

fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .value("-o --output <file>", "Write to this file (flamegraph.svg), or to standard output for -", |it, value| {
            set_path(&mut it.output, value)
        })
        .flag("--reverse", "Start from the sampled functions, and show their callers", |flags, on| {
            flags.settings.reverse = on;
        })
        .value("--diff <old>", "Colour frames by their change since this recording", |flags, value| {
            set_path(&mut flags.old, value)
        })
        .value("--title <text>", "The graph's title", |flags, value| {
            flags.settings.title = Some(printable(value.0.as_encoded_bytes()).into_owned());
            Ok(())
        })
        .value("--min-width <percent>", "Leave out frames below this share (0.01)", |flags, value| {
            value.percent().map(|percent| flags.settings.min_percent = percent)
        })
        .value("-p <pids>", "Record these running processes first", |it, value| pass_on(&mut it.target, "-p", value))
        .value("-t <tids>", "Record these running threads first", |it, value| pass_on(&mut it.target, "-t", value))
        .flag("-a --all-cpus", "Record the whole machine first", |flags, on| {
            flags.target.retain(|word| word != "-a");
            flags.target.extend(on.then(|| "-a".into()));
        })
        .value("-F --freq <hz>", "Record this many samples a second", |flags, value| {
            pass_on(&mut flags.sampling, "--freq", value)
        })
        .value("--call-graph <mode>", "Record stacks in this way, as record does", |flags, value| {
            pass_on(&mut flags.sampling, "--call-graph", value)
        })
        .value("--save <file>", "Record into this file (perf.data)", |it, value| set_path(&mut it.recording, value))
        .include(StackChoice::options(), |flags| &mut flags.choice)
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    let command = options().parse(&COMMAND, &mut flags, words)?;
    let records = !command.is_empty() || !flags.target.is_empty();
    check(&flags, &command, records).map_err(usage_error)?;
    let output = flags.output.clone().unwrap_or_else(|| DEFAULT_OUTPUT.into());
    let destination = Destination::open(&output)?;
    let is_file = matches!(destination, Destination::File(_));
    let root = flags.choice.root.unwrap_or_default();
    flags.settings.root = root;
    let read = |choice: &StackChoice| choice.read(|spec| root.complete(spec));

    // Before recording, which may give the old recording's name to the new one.
    let old = flags
        .old
        .as_ref()
        .map(|path| read(&StackChoice { event: None, ..flags.choice.with_input(path) }))
        .transpose()?;
    let mut status = 0;
    if records {
        ensure!(!matches!(destination, Destination::Stdout), "the command's output would get into the graph; use -o");
        let path = flags.recording.clone().unwrap_or_else(|| DEFAULT_RECORDING.into());
        status = record_first(&flags, &path, command)?;
        // It has been chosen by now, and may have been replaced by one that this machine has.
        flags.choice = StackChoice { event: None, ..flags.choice.with_input(&path) };
    }
    let new = read(&flags.choice)?;
    let drawn = draw(&flags, &new, old.as_ref(), destination);
    if drawn.is_ok() && is_file && !flags.choice.profile.input.quiet {
        notice!("rperf: wrote {}", output.display());
    }
    old.into_iter().chain([new]).try_for_each(Loaded::finish).and(drawn).map(|()| status)
}

fn check(flags: &Flags, command: &[OsString], records: bool) -> Result<()> {
    if let Some(program) = command.first() {
        ensure!(!is_recording(Path::new(program)), "{} is a recording: name it with -i", program.display());
    }
    let has_input = !flags.choice.profile.input.paths.is_empty();
    ensure!(!records || !has_input, "-i reads a recording, and a command, -p, -t or -a makes one: give only one");
    ensure!(
        records || flags.sampling.is_empty() && flags.recording.is_none(),
        "-F, --call-graph and --save are for recording: add a command, -p, -t or -a"
    );
    ensure!(flags.recording.as_deref().is_none_or(|path| path != "-"), "--save needs a file");
    Ok(())
}

/// Gives the command's exit status. Ctrl-C is the usual way to end, and no failure.
fn record_first(flags: &Flags, path: &Path, command: Vec<OsString>) -> Result<u8> {
    let profile = &flags.choice.profile;
    let mut words: Vec<OsString> = vec!["-g".into(), "-o".into(), path.into()];
    words.extend(flags.target.iter().chain(&flags.sampling).cloned());
    words.extend(flags.choice.event.iter().flat_map(|event| ["-e".into(), event.into()]));
    words.extend(profile.wall.then(|| "--off-cpu".into()));
    words.extend(profile.input.quiet.then(|| "--quiet".into()));
    words.push("--".into());
    words.extend(command);
    let outcome = config::with_defaults(&record::COMMAND, &words, record::record)?;
    Ok(if outcome.interrupt.is_some() { 0 } else { outcome.code() })
}

fn draw(flags: &Flags, new: &Loaded, old: Option<&Loaded>, destination: Destination) -> Result<()> {
    let new = flags.choice.one_event(&new.profile)?;
    ensure!(new.buckets().any(|bucket| bucket.weight.period != 0), "the samples have no weight: every period is 0");
    if !new.summary().has_stacks && !flags.choice.profile.input.quiet {
        notice!("rperf: the recording has no call stacks, so the graph is flat; record with -g");
    }
    let old = old.map(|Loaded { profile, .. }| {
        let old = Samples { profile, event: named_event(profile, &new.summary().name)? };
        ensure!(old.buckets().next().is_some(), "the recording has no samples, or none that pass the filters");
        Ok(old)
    });
    let old = old.transpose().context("--diff")?;
    destination.write(|out| flamegraph::write(out, new, old, &flags.settings))
}
