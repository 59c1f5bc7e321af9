//! `rperf evlist`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "evlist",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("evlist is not built yet"),
};
