//! `rperf report`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "report",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("report is not built yet"),
};
