//! `rperf mem`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "mem",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("mem is not built yet"),
};
