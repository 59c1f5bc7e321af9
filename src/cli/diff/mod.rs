//! `rperf diff`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "diff",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("diff is not built yet"),
};
