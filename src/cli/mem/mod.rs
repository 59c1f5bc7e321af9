//! `rperf mem`: `record` and `report`, set up for samples of memory accesses.

mod dump;
mod record;
mod report;

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};

use super::config;
use super::framework::{Command, Options, usage_error};

pub static COMMAND: Command = Command {
    name: "mem",
    summary: "Sample loads and stores, and show which memory is slow",
    usage: &["[options] record [options] [--] [<command>]", "[options] report [options]"],
    examples: &[
        ("rperf mem record ./app", "Sample the loads and stores of a program"),
        ("rperf mem report --stdio -s mem,sym", "Their latency, by level of memory and function"),
    ],
    options: || Flags::options().specs(),
    subcommands: &[&record::COMMAND, &report::COMMAND],
    run,
};

#[derive(Default)]
struct Flags {
    no_loads: bool,
    no_stores: bool,
    physical: bool,
    page_size: bool,
    force: bool,
    verbosity: usize,
    cpus: Option<OsString>,

    events: Vec<String>,
    latency: Option<u32>,
    all_user: bool,
    all_kernel: bool,

    input: Option<OsString>,
    sort: Option<OsString>,
    dump: bool,
    hide_unresolved: bool,
    separator: Option<String>,
}

impl Flags {
    /// What both subcommands take.
    fn common() -> Options<Self> {
        Options::<Self>::default()
            .value("-t --type <types>", "load, store or both, which is the default", |flags, value| {
                (flags.no_loads, flags.no_stores) = (true, true);
                for name in value.list()? {
                    match &*name.to_lowercase() {
                        "load" | "loads" => flags.no_loads = false,
                        "store" | "stores" => flags.no_stores = false,
                        _ => bail!("'{name}' is not load or store"),
                    }
                }
                ensure!(!flags.no_loads || !flags.no_stores, "the list is empty");
                Ok(())
            })
            .flag("-p --phys-data", "Record or show physical addresses", |flags, on| flags.physical = on)
            .flag("--data-page-size", "Record or show the size of the page of each address", |flags, on| {
                flags.page_size = on
            })
            .value("-C --cpu <cpus>", "Only these CPUs, as in 0,2-3", |flags, value| {
                flags.cpus = Some(value.0.into());
                Ok(())
            })
            .flag("-f --force", "Read files that belong to another user", |flags, on| flags.force = on)
            .flag("-v --verbose", "Show the command that does the work", |flags, on| {
                flags.verbosity = if on { flags.verbosity + 1 } else { 0 }
            })
    }

    /// perf 6.1 takes report's options before either subcommand, and people's scripts rely on it.
    fn options() -> Options<Self> {
        report::options().without(&["--sort", "--type-profile"])
    }

    /// Runs another command with these words.
    fn hand_over(&self, command: &Command, words: &[OsString]) -> Result<u8> {
        if self.verbosity > 0 {
            crate::notice!("calling: {} {}", command.name, words.join(" ".as_ref()).display());
        }
        config::with_defaults(command, words, command.run)
    }
}

/// The words of the switches that are on.
fn switches<const N: usize>(all: [(bool, &str); N]) -> impl Iterator<Item = OsString> {
    all.into_iter().filter(|(on, _)| *on).map(|(_, word)| word.into())
}

/// The words of an option with a value, if it has one.
fn option(name: &str, value: Option<&OsString>) -> Vec<OsString> {
    value.map(|value| vec![name.into(), value.clone()]).unwrap_or_default()
}

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    let rest = Flags::options().parse(&COMMAND, &mut flags, words)?;
    let is = |word: &OsString, name: &str| word.len() > 2 && word.to_str().is_some_and(|word| name.starts_with(word));
    match rest.split_first() {
        Some((word, rest)) if is(word, "record") => record::run(flags, rest),
        Some((word, rest)) if is(word, "report") => report::run(flags, rest),
        _ => Err(usage_error("mem needs 'record' or 'report'\n'rperf mem -h' shows how.")),
    }
}
