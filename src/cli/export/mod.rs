//! `rperf export`.

pub mod destination;
pub mod stacks;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::destination::Destination;
use self::stacks::{StackChoice, named_event};
use super::framework::{Command, Options, usage_error};
use super::shared::Loaded;
use crate::text::{did_you_mean, printable};
use crate::view::export::{firefox, folded, pprof, speedscope};
use crate::view::flamegraph::Samples;

pub static COMMAND: Command = Command {
    name: "export",
    summary: "Convert recordings to folded stacks, pprof, or Firefox Profiler or speedscope files",
    usage: &["--format FORMAT [options]"],
    examples: &[
        ("rperf export --format folded > stacks.txt", "One line per stack, for scripts and flame graph tools"),
        ("rperf export --format pprof -o cpu.pb.gz", "For go tool pprof, Parca or Pyroscope"),
        ("rperf export --format firefox --wall -o profile.json", "A timeline of running and waiting"),
        ("rperf export --format speedscope -i web1.data -i web2.data -o web.json", "Several recordings as one"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Folded,
    Pprof,
    Firefox,
    Speedscope,
}

const FORMATS: [(&str, Format); 4] = [
    ("folded", Format::Folded),
    ("pprof", Format::Pprof),
    ("firefox", Format::Firefox),
    ("speedscope", Format::Speedscope),
];
const FORMAT_NAMES: &str = "folded, pprof, firefox or speedscope";

#[derive(Default)]
struct Flags {
    format: Option<Format>,
    output: Option<PathBuf>,
    marks_kinds: bool,
    choice: StackChoice,
}

fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .value("--format <folded|pprof|firefox|speedscope>", "The format to write", |flags, value| {
            let name = value.text()?.trim().to_lowercase();
            let unknown = || format!("'{name}' is not {FORMAT_NAMES}{}", did_you_mean(&name, FORMATS.map(|it| it.0)));
            flags.format = Some(FORMATS.iter().find(|(known, _)| *known == name).with_context(unknown)?.1);
            Ok(())
        })
        .value("-o --output <file>", "Write to this file instead of standard output", |flags, value| {
            flags.output = Some(value.path());
            Ok(())
        })
        .flag("--annotate", "In folded stacks, mark kernel, inlined and JIT frames", |flags, on| flags.marks_kinds = on)
        .include(StackChoice::options(), |flags| &mut flags.choice)
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    if let Some(word) = options().parse_anywhere(&COMMAND, &mut flags, words)?.first() {
        return Err(usage_error(format!("unexpected '{}': name a recording with -i", word.display())));
    }
    let format = check(&flags).map_err(usage_error)?;
    let destination = Destination::open(flags.output.as_deref().unwrap_or(Path::new("-")))?;
    let is_on_terminal = matches!(destination, Destination::Stdout) && io::stdout().is_terminal();
    ensure!(format != Format::Pprof || !is_on_terminal, "a pprof file is not text: name one with -o");

    let (choice, root) = (&flags.choice, flags.choice.root.unwrap_or_default());
    let loaded = match format {
        Format::Firefox => return write_timelines(choice, destination).map(|()| 0),
        Format::Pprof => choice.read(pprof::complete)?,
        Format::Folded | Format::Speedscope => choice.read(|spec| root.complete(spec))?,
    };
    let profile = &loaded.profile;
    let written = if format == Format::Folded {
        let samples = choice.one_event(profile);
        samples.and_then(|samples| destination.write(|out| folded::write(out, samples, root, flags.marks_kinds)))
    } else {
        let header = (loaded.readings.len() == 1).then_some(&loaded.session.header);
        choice.events(profile).and_then(|events| {
            destination.write(|out| match format {
                Format::Pprof => pprof::write(out, profile, &events, header),
                _ => speedscope::write(out, profile, &events, root),
            })
        })
    };
    // Damage comes first, since it can be why there was nothing to write.
    loaded.finish().and(written).map(|()| 0)
}

fn check(flags: &Flags) -> Result<Format> {
    let format = flags.format.with_context(|| format!("choose a --format: {FORMAT_NAMES}"))?;
    ensure!(!flags.marks_kinds || format == Format::Folded, "--annotate is for --format folded");
    let keeps_threads = matches!(format, Format::Pprof | Format::Firefox);
    ensure!(flags.choice.root.is_none() || !keeps_threads, "--root is not for this format, which keeps threads apart");
    Ok(format)
}

fn write_timelines(choice: &StackChoice, destination: Destination) -> Result<()> {
    let paths = choice.profile.input.paths();
    let read = |path: &PathBuf| choice.with_input(path).read(firefox::complete);
    let loaded: Vec<Loaded> = paths.iter().map(read).collect::<Result<_>>()?;
    let write = || {
        let event = &choice.one_event(&loaded[0].profile)?.summary().name;
        let mut recordings = Vec::new();
        for (path, Loaded { profile, session, .. }) in paths.iter().zip(&loaded) {
            let name = printable(path.as_os_str().as_encoded_bytes()).into_owned();
            let samples = Samples { profile, event: named_event(profile, event).context(name.clone())? };
            recordings.push(firefox::Recording { name, header: &session.header, samples });
        }
        destination.write(|out| firefox::write(out, &recordings))
    };
    let written = write();
    loaded.into_iter().try_for_each(Loaded::finish).and(written)
}
