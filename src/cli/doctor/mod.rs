//! `rperf doctor`.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;

use super::framework::{Command, Options, usage_error};
use super::shared::Output;
use crate::diagnosis::{self, Check};

pub static COMMAND: Command = Command {
    name: "doctor",
    summary: "Say what this user can measure on this machine, and how to lift each limit",
    usage: &[""],
    examples: &[("rperf doctor", "Check everything; nothing is changed"), ("sudo rperf doctor", "The same for root")],
    options: Vec::new,
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    if let Some(word) = Options::<()>::default().parse(&COMMAND, &mut (), words)?.first() {
        return Err(usage_error(format!("doctor takes no arguments, but got '{}'", word.display())));
    }
    let mut output = Output::plain()?;
    for Check { name, outcome } in diagnosis::checks() {
        let (verdict, text) = outcome.map_or_else(|diagnosis| ("limited", diagnosis.to_string()), |text| ("ok", text));
        let start = format!("{name:20} {verdict:8} ");
        writeln!(output, "{start}{}", text.replace('\n', &format!("\n{}", " ".repeat(start.len()))))?;
    }
    output.finish().map(|()| 0)
}
