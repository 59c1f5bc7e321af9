//! `rperf export`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "export",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("export is not built yet"),
};
