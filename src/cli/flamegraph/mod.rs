//! `rperf flamegraph`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "flamegraph",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("flamegraph is not built yet"),
};
