//! `rperf top`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "top",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("top is not built yet"),
};
