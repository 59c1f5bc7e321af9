//! `rperf buildid-list`.

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "buildid-list",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("buildid-list is not built yet"),
};
