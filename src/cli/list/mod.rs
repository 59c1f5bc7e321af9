//! `rperf list`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "list",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("list is not built yet"),
};
