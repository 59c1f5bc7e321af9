//! `rperf doctor`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "doctor",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("doctor is not built yet"),
};
