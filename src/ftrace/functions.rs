//! The functions that the kernel can trace.

use std::io::Write;

use anyhow::{Context, Error, Result, anyhow, ensure};
use glob::Pattern;

use crate::sys::tracefs::Tracefs;
use crate::text::{nearest, printable};

const LIST: &str = "available_filter_functions";

/// Lines of `name` or `name [module]`.
fn available(top: &Tracefs) -> Result<String> {
    ensure!(
        !top.lacks(LIST),
        "this kernel cannot list or filter functions: it was built without CONFIG_DYNAMIC_FTRACE"
    );
    top.read_text(LIST)
}

fn name_in(line: &str) -> &str {
    line.split_once(' ').map_or(line, |(name, _)| name)
}

/// `GLOB:mod:MODULE` becomes a pattern for whole lines.
fn pattern(glob: &str) -> Result<Pattern> {
    let star = |part| if str::is_empty(part) { "*" } else { part };
    let for_lines = glob.split_once(":mod:").map(|(name, module)| format!("{} [[]{}]", star(name), star(module)));
    Pattern::new(for_lines.as_deref().unwrap_or(glob)).with_context(|| format!("'{glob}' is not a valid glob"))
}

/// The loaded functions that `GLOB:mod:MODULE` stands for.
pub(super) fn in_module(top: &Tracefs, glob: &str) -> Result<Vec<String>> {
    let pattern = pattern(glob)?;
    Ok(available(top)?.lines().filter(|line| pattern.matches(line)).map(|line| name_in(line).to_owned()).collect())
}

/// Prints the functions that match globs joined by `|` and `&`, each of which may follow a `!`.
pub fn list_functions(filter: &str, out: &mut dyn Write) -> Result<()> {
    ensure!(!filter.contains(['(', ')']), "a filter has globs with !, & and |, but no parentheses");
    let term = |text: &str| {
        let (wanted, glob) = text.trim().strip_prefix('!').map_or((true, text), |glob| (false, glob));
        Ok((wanted, pattern(glob.trim())?))
    };
    let choices: Vec<Vec<_>> =
        filter.split('|').map(|all| all.split('&').map(term).collect()).collect::<Result<_>>()?;
    for line in available(&Tracefs::find()?)?.lines() {
        let holds = |(wanted, glob): &(bool, Pattern)| *wanted == (glob.matches(name_in(line)) || glob.matches(line));
        if choices.iter().any(|all| all.iter().all(holds)) {
            writeln!(out, "{line}")?;
        }
    }
    Ok(())
}

/// The error for a glob that the kernel refused.
pub(super) fn unknown(top: &Tracefs, glob: &str) -> Error {
    let list = available(top).unwrap_or_default();
    let word = glob.trim_matches('*');
    let names = || list.lines().map(name_in);
    // The compiler renames copies of a function, and system calls have a prefix.
    let is_variant = |name: &&str| {
        name.strip_prefix(word).is_some_and(|rest| rest.starts_with('.'))
            || name.strip_suffix(word).is_some_and(|rest| rest.ends_with('_'))
    };
    let mut close: Vec<String> = names().filter(is_variant).take(3).map(str::to_owned).collect();
    close.extend(nearest(word, names().filter(|name| !is_variant(name)), 3));
    let hint = if close.is_empty() { String::new() } else { format!("; did you mean '{}'?", close.join("', '")) };
    anyhow!(
        "no traceable function matches '{}'{hint}\n\
         'rperf ftrace -F GLOB' lists them. Inlined functions and those of unloaded modules are not among them.",
        printable(glob.as_bytes())
    )
}
