//! What every subcommand is made of: one definition for parsing, help, man pages and completions.

mod exit;
mod help;
mod options;
mod parse;
mod value;

use std::ffi::OsString;

pub use exit::{Exit, WithExitCode, abandon, finish, usage_error};
pub use help::print_help;
pub use options::{Arity, Options, Spec, Support};
pub use parse::given_options;
pub use value::Value;

/// A subcommand.
pub struct Command {
    /// The words after `rperf`, such as `record` or `ftrace latency`.
    pub name: &'static str,
    pub summary: &'static str,
    /// The forms of what follows the name.
    pub usage: &'static [&'static str],
    /// Command lines, each with what it does.
    pub examples: &'static [(&'static str, &'static str)],
    pub options: fn() -> Vec<Spec>,
    /// For help and completions only: `run` picks among them itself.
    pub subcommands: &'static [&'static Command],
    /// Takes the arguments after the name, and gives the exit status.
    pub run: fn(&[OsString]) -> anyhow::Result<u8>,
}

impl Command {
    /// How it is typed, such as `rperf record`.
    pub fn invocation(&self) -> String {
        format!("rperf {}", self.name).trim_end().to_owned()
    }
}
