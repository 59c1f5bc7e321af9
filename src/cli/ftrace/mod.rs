//! `rperf ftrace`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "ftrace",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("ftrace is not built yet"),
};
