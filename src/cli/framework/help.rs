//! The text of `rperf COMMAND -h`.

use std::io::{self, Write};

use super::{Arity, Command, Spec, Support};

/// Where descriptions start.
const COLUMN: usize = 30;

impl Spec {
    /// As help shows it: `-e, --event <event>`.
    pub fn synopsis(&self) -> String {
        let shorts = self.short.iter().map(|short| format!("-{short}"));
        let names: Vec<String> = shorts.chain(self.longs.iter().map(|long| format!("--{long}"))).collect();
        let value = match self.arity {
            Arity::None => String::new(),
            Arity::Required(name) => format!(" <{name}>"),
            Arity::Attached(name) => format!("[={name}]"),
            Arity::Optional(name) => format!(" [{name}]"),
        };
        names.join(", ") + &value
    }
}

pub fn print_help(command: &Command) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    writeln!(out, "{}\n\nUsage:", command.summary)?;
    for form in command.usage {
        writeln!(out, "  {} {form}", command.invocation())?;
    }
    writeln!(out, "\nExamples:")?;
    for (line, purpose) in command.examples {
        writeln!(out, "  # {purpose}\n  {line}")?;
    }
    if !command.subcommands.is_empty() {
        writeln!(out, "\nCommands:")?;
    }
    for subcommand in command.subcommands {
        write_entry(&mut out, subcommand.name, subcommand.summary)?;
    }
    let options = (command.options)();
    for (support, title) in [(Support::Supported, "Options"), (Support::Ignored, "Accepted, with no effect")] {
        for (index, spec) in options.iter().filter(|spec| spec.support == support).enumerate() {
            if index == 0 {
                writeln!(out, "\n{title}:")?;
            }
            let indent = if spec.short.is_some() { "" } else { "    " };
            write_entry(&mut out, &format!("{indent}{}", spec.synopsis()), spec.help)?;
        }
    }
    out.flush()
}

fn write_entry(out: &mut impl Write, name: &str, description: &str) -> io::Result<()> {
    let description = description.replace('\n', &format!("\n  {:COLUMN$}", ""));
    match name.len() + 2 > COLUMN {
        true => writeln!(out, "  {name}\n  {:COLUMN$}{description}", ""),
        false => writeln!(out, "  {name:COLUMN$}{description}"),
    }
}
