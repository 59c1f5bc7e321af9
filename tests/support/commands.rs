//! The commands and options that rperf declares.

use rperf::cli::COMMANDS;
use rperf::cli::framework::Command;

/// Each subcommand, followed by its own subcommands.
pub fn all_commands() -> Vec<&'static Command> {
    COMMANDS.iter().flat_map(|&command| [command].into_iter().chain(command.subcommands.iter().copied())).collect()
}

/// Every `.rs` file below a folder of the project, with its text.
pub fn sources(folder: &str) -> Vec<(String, String)> {
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(super::project(folder).to_str().unwrap()));
    let root = super::project("");
    let read = |path: std::path::PathBuf| {
        (path.strip_prefix(&root).unwrap().display().to_string(), std::fs::read_to_string(&path).unwrap())
    };
    glob::glob(&pattern)
        .unwrap()
        .map(Result::unwrap)
        .filter(|path| !path.iter().any(|part| part == "fuzz"))
        .map(read)
        .collect()
}
