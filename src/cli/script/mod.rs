//! `rperf script`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "script",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("script is not built yet"),
};
