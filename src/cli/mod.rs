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
mod mem;
mod record;
mod report;
mod script;
mod stat;
mod top;

use std::ffi::OsString;

use anyhow::Result;

use self::framework::{Command, finish, usage_error};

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
];

/// Runs the command line that follows the program's name, and gives the exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    finish(dispatch(&words))
}

fn dispatch(words: &[OsString]) -> Result<u8> {
    let (name, rest) = words.split_first().ok_or_else(|| usage_error("no command"))?;
    let command = COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| usage_error("unknown command"))?;
    (command.run)(rest)
}
