//! The command line: one module per subcommand, which turns flags into settings and then runs.

pub mod framework;
pub mod shared;

mod annotate;
mod buildid_list;
mod config;
mod diff;
mod doctor;
mod evlist;
mod export;
mod flamegraph;
mod ftrace;
mod list;
mod main_options;
mod manual;
mod mem;
mod record;
mod report;
mod script;
mod stat;
mod top;

use std::ffi::{OsStr, OsString};
use std::io::Write;

use anyhow::{Result, anyhow};

use self::framework::{Command, WithExitCode, finish, print_help};
pub use self::main_options::RPERF;
use crate::text::{did_you_mean, printable};

pub static COMMANDS: &[&Command] = &[
    &record::COMMAND,
    &report::COMMAND,
    &script::COMMAND,
    &stat::COMMAND,
    &top::COMMAND,
    &annotate::COMMAND,
    &list::COMMAND,
    &ftrace::COMMAND,
    &mem::COMMAND,
    &diff::COMMAND,
    &evlist::COMMAND,
    &buildid_list::COMMAND,
    &flamegraph::COMMAND,
    &export::COMMAND,
    &doctor::COMMAND,
    &manual::COMMAND,
    &main_options::VERSION,
    &main_options::HELP,
];

/// The commands of perf's that rperf lacks, with what to do instead where there is something.
pub static REFUSED_COMMANDS: &[(&str, &str)] = &[
    ("archive", "a recording already carries the names of its functions"),
    ("bench", ""),
    ("buildid-cache", "a recording already carries the names of its functions, and ~/.debug is read as it is"),
    ("c2c", "'rperf mem report --sort dcacheline' shows the hottest cache lines"),
    ("check", "'rperf version --build-options' lists the features"),
    ("config", "edit ~/.perfconfig, which rperf reads"),
    ("daemon", "'rperf record --switch-output' records without end"),
    ("data", "'rperf export' converts a recording"),
    ("inject", "JIT code is named with no extra step"),
    ("iostat", ""),
    ("kallsyms", ""),
    ("kmem", "record the kmem tracepoints"),
    ("kvm", ""),
    ("kwork", ""),
    ("lock", "'rperf record --off-cpu' shows where threads wait"),
    ("probe", "probes that perf or tracefs has made can be recorded as tracepoints"),
    ("sched", "'rperf record --off-cpu' shows where threads wait"),
    ("test", ""),
    ("timechart", "'rperf export --format firefox' gives a timeline"),
    ("trace", "record the syscalls tracepoints, or use 'rperf ftrace'"),
];

/// perf's status for a command that it does not know.
const UNKNOWN_COMMAND: u8 = 1;

/// Runs the command line that follows the program's name, and gives the exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    finish(dispatch(&words))
}

fn dispatch(words: &[OsString]) -> Result<u8> {
    let mut flags = main_options::Flags::default();
    match &main_options::options().parse(&RPERF, &mut flags, words)?[..] {
        rest if flags.version => main_options::version(rest),
        _ if flags.list_commands => {
            let names: Vec<&str> = COMMANDS.iter().map(|command| command.name).collect();
            writeln!(std::io::stdout(), "{}", names.join(" "))?;
            Ok(0)
        }
        [] => print_help(&RPERF).map(|()| UNKNOWN_COMMAND).map_err(Into::into),
        [name, rest @ ..] => config::run(find(name)?, rest),
    }
}

fn find(name: &OsStr) -> Result<&'static Command> {
    let name = printable(name.as_encoded_bytes());
    if let Some(command) = COMMANDS.iter().find(|command| command.name == name) {
        return Ok(command);
    }
    let error = match REFUSED_COMMANDS.iter().find(|(refused, _)| *refused == name) {
        Some((_, "")) => anyhow!("perf's '{name}' command is not supported"),
        Some((_, instead)) => anyhow!("perf's '{name}' command is not supported: {instead}"),
        None => {
            let hint = did_you_mean(&name, COMMANDS.iter().map(|command| command.name));
            anyhow!("'{name}' is not a command{hint}\n'rperf help' lists them.")
        }
    };
    Err(error).exit_code(UNKNOWN_COMMAND)
}
