//! `rperf annotate`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "annotate",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("annotate is not built yet"),
};
