//! `rperf record`.

pub mod target;

use super::framework::Command;

pub static COMMAND: Command = Command {
    name: "record",
    summary: "",
    usage: &[],
    examples: &[],
    options: Vec::new,
    subcommands: &[],
    run: |_| anyhow::bail!("record is not built yet"),
};
