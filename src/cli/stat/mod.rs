//! `rperf stat`.

pub mod selection;

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "stat",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("stat is not built yet"),
};
