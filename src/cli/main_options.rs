//! What comes before the subcommand, and the commands that are about rperf itself.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;

use super::COMMANDS;
use super::framework::{Command, Options, print_help, usage_error};
use super::shared::Output;

pub static RPERF: Command = Command {
    name: "",
    summary: "Linux perf, rebuilt: the same commands and files, faster, with true call stacks",
    usage: &["[options] COMMAND [arguments]"],
    examples: &[
        ("rperf record -g -p PID", "Sample a process with its call stacks, until Ctrl-C"),
        ("rperf report", "See where the time went"),
        ("rperf flamegraph -- CMD", "Profile a command and draw it"),
        ("rperf doctor", "See what this machine and this user can measure"),
    ],
    options: || options().specs(),
    subcommands: COMMANDS,
    run: super::dispatch,
};

#[derive(Default)]
pub struct Flags {
    pub version: bool,
    pub list_commands: bool,
}

pub fn options() -> Options<Flags> {
    Options::<Flags>::default()
        .flag("-v --version", "Print the version", |flags, on| flags.version = on)
        .flag("--list-cmds", "Print the names of the commands", |flags, on| flags.list_commands = on)
        .flag("-p --paginate", "Page text on a terminal (default)", |_, on| turn_pager(on))
        .flag("--no-pager", "Never page", |_, off| turn_pager(!off))
        .value("--buildid-dir <folder>", "Look for binaries here instead of in ~/.debug", |_, value| {
            super::shared::choose_build_id_folder(value.path());
            Ok(())
        })
        .ignored("--debug <setting>", "There is no debug log")
        .refused("--debugfs-dir <folder>", "tracefs is found wherever it is mounted")
}

fn turn_pager(on: bool) {
    if !on {
        Output::choose_pager("");
    }
}

pub static HELP: Command = Command {
    name: "help",
    summary: "Describe rperf or one of its commands",
    usage: &["[COMMAND]"],
    examples: &[("rperf help record", "The options of record")],
    options: Vec::new,
    subcommands: &[],
    run: |words| {
        let words = Options::<()>::default().parse(&HELP, &mut (), words)?;
        let command = words.first().map_or(Ok(&RPERF), |name| super::find(name))?;
        let is_named =
            |inner: &&&Command| words.get(1).is_some_and(|word| inner.name.rsplit(' ').next() == word.to_str());
        print_help(command.subcommands.iter().find(is_named).unwrap_or(&command))?;
        Ok(0)
    },
};

pub static VERSION: Command = Command {
    name: "version",
    summary: "Print the version, and what this build can do",
    usage: &["[--build-options]"],
    examples: &[("rperf version --build-options", "The features that tools such as hotspot ask about")],
    options: || version_options().specs(),
    subcommands: &[],
    run: version,
};

/// perf's names for its optional features, whether rperf can do the same, and how.
const BUILD_OPTIONS: [(&str, bool, &str); 19] = [
    ("aio", true, "a thread of its own writes the file"),
    ("bpf", false, "BPF programs are named, but none is loaded"),
    ("bpf_skeletons", false, "--off-cpu and -u work without BPF"),
    ("debuginfod", false, "nothing is downloaded"),
    ("dwarf", true, "built in"),
    ("dwarf-unwind", true, "built in"),
    ("libbfd", false, "not needed"),
    ("libcapstone", false, "the disassembler is built in"),
    ("libdw-dwarf-unwind", false, "the unwinder is built in"),
    ("libelf", false, "the ELF reader is built in"),
    ("libopencsd", false, "hardware trace is not decoded"),
    ("libperl", false, "no scripting"),
    ("libpython", false, "no scripting"),
    ("libslang", false, "the browser is built in"),
    // Tools take this line to mean that tracepoints work.
    ("libtraceevent", true, "tracepoints are decoded by built-in code"),
    ("libunwind", false, "the unwinder is built in"),
    ("lzma", true, "built in"),
    ("zlib", true, "built in"),
    ("zstd", true, "built in"),
];

fn version_options() -> Options<bool> {
    Options::<bool>::default().flag("--build-options", "List the features too", |shown, on| *shown = on)
}

pub fn version(words: &[OsString]) -> Result<u8> {
    let mut with_features = false;
    if let Some(word) = version_options().parse(&VERSION, &mut with_features, words)?.first() {
        return Err(usage_error(format!("unexpected '{}'", word.display())));
    }
    let mut out = Output::plain()?;
    writeln!(out, "rperf version {}", env!("CARGO_PKG_VERSION"))?;
    for (name, is_on, how) in BUILD_OPTIONS.into_iter().filter(|_| with_features) {
        writeln!(out, "{name:>22}: [ {} ]  # {how}", if is_on { "on " } else { "OFF" })?;
    }
    out.finish().map(|()| 0)
}
