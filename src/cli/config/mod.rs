//! perf's configuration files. Most settings are defaults for options, and become words before the user's own.

mod files;
mod syntax;
mod table;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};

use self::files::Setting;
use self::table::{Meaning, RULES, Rule};
use super::framework::{Command, Support, given_options};
use super::shared::{Output, choose_build_id_folder};
use crate::notice;
use crate::view::report::CallGraph;

/// Commands that work whatever the files hold.
const INDEPENDENT: [&str; 3] = ["help", "version", "manual"];

static SETTINGS: OnceLock<Vec<Setting>> = OnceLock::new();

/// The last setting with one of these keys.
fn find(keys: &[&str]) -> Option<&'static Setting> {
    SETTINGS.get()?.iter().rfind(|setting| keys.contains(&setting.key.as_str()))
}

/// Reads the files, and runs a command with what they say.
pub fn run(command: &Command, words: &[OsString]) -> Result<u8> {
    if INDEPENDENT.contains(&command.name) {
        return (command.run)(words);
    }
    let settings = files::read()?;
    SETTINGS.get_or_init(|| settings);
    if find(&[&format!("pager.{}", command.name)]).map(Setting::is_on).transpose()? == Some(false) {
        Output::choose_pager("");
    }
    if let Some(Setting { value, .. }) = find(&["buildid.dir"]) {
        let in_home =
            value.strip_prefix("~/").and_then(|rest| Some(PathBuf::from(std::env::var_os("HOME")?).join(rest)));
        choose_build_id_folder(in_home.unwrap_or_else(|| value.into()));
    }
    let is_named = |inner: &&&Command| words.first().is_some_and(|word| inner.name.rsplit(' ').next() == word.to_str());
    match command.subcommands.iter().find(is_named) {
        Some(inner) => with_defaults(inner, &words[1..], |rest| (command.run)(&[&words[..1], rest].concat())),
        None => with_defaults(command, words, command.run),
    }
}

/// Calls `run` with the words that the settings stand for, and then the user's.
pub fn with_defaults<T>(command: &Command, words: &[OsString], run: impl Fn(&[OsString]) -> Result<T>) -> Result<T> {
    if SETTINGS.get().is_none_or(Vec::is_empty) {
        return run(words);
    }
    let given = given_options(command, words);
    let is_given = |option: &str| given.iter().any(|name| bare(name) == bare(option));
    let mut defaults: Vec<(&Setting, String)> = Vec::new();
    for rule in RULES.iter().filter(|rule| rule.commands.contains(&command.name)) {
        if let Some(setting) = find(&[rule.key]).filter(|_| !rule.unless.iter().any(|option| is_given(option))) {
            defaults.push((setting, word_for(rule, setting)?));
        }
    }
    defaults.extend(record_mode(command.name).filter(|_| is_given("-g")));
    let specs = (command.options)();
    let exists = |word| specs.iter().any(|it| it.support == Support::Supported && bare(&it.name()) == bare(word));
    let defaults: Vec<_> = defaults.iter().filter(|(_, word)| exists(word) && !is_given(word)).collect();

    let all: Vec<OsString> = defaults.iter().map(|(_, word)| word.into()).chain(words.iter().cloned()).collect();
    run(&all).inspect_err(|error| {
        let message = format!("{error:#}");
        for (setting, word) in defaults.iter().filter(|(_, word)| message.contains(&format!("--{}", bare(word)))) {
            notice!("rperf: {} stands for {}", setting.origin, word.escape_debug());
        }
    })
}

/// An option's name without dashes, negation or value.
fn bare(word: &str) -> &str {
    let name = word.split('=').next().unwrap_or_default().trim_start_matches('-');
    name.strip_prefix("no-").unwrap_or(name)
}

/// Empty if the setting changes nothing.
fn word_for(rule: &Rule, setting: &Setting) -> Result<String> {
    Ok(match rule.meaning {
        Meaning::Value(option) => format!("{option}={}", setting.value),
        Meaning::SortKeys => {
            let keys = setting.value.split(',').map(|key| if key.trim() == "symbol" { "sym" } else { key });
            format!("--sort={}", keys.collect::<Vec<_>>().join(","))
        }
        Meaning::Switch(on, off) => if setting.is_on()? { on } else { off }.to_owned(),
        Meaning::Choice(choices) => match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&setting.value)) {
            Some((_, option)) => (*option).to_owned(),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                bail!("{}: it is not one of {}", setting.origin, names.join(", "))
            }
        },
    })
}

/// How `-g` records stacks.
fn record_mode(command: &str) -> Option<(&'static Setting, String)> {
    let own = ["record", "top"].contains(&command).then(|| format!("{command}.call-graph"))?;
    let mode = find(&[&own]).or_else(|| find(&["call-graph.record-mode"]))?;
    let size = find(&["call-graph.dump-size"]).filter(|_| mode.value.eq_ignore_ascii_case("dwarf"));
    let size = size.map(|size| format!(",{}", size.value)).unwrap_or_default();
    Some((mode, format!("--call-graph={}{size}", mode.value)))
}

/// How call trees look unless `-g` says otherwise. These cannot be words, since `-g` also demands call chains.
pub fn call_graph() -> Result<CallGraph> {
    let mut graph = CallGraph::default();
    for key in ["call-graph.print-type", "call-graph.order", "call-graph.sort-key", "call-graph.threshold"] {
        if let Some(setting) = find(&[key]) {
            graph.apply(&setting.value).with_context(|| setting.origin.clone())?;
        }
    }
    if let Some(setting) = find(&["call-graph.print-limit"]) {
        let limit = setting.value.parse().ok();
        graph.print_limit = limit.with_context(|| format!("{}: it is not a whole number", setting.origin))?;
    }
    Ok(graph)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::COMMANDS;

    #[test]
    fn each_setting_stands_for_an_option_of_its_first_command() {
        for rule in RULES {
            let command = COMMANDS.iter().find(|command| command.name == rule.commands[0]).unwrap();
            let options = match rule.meaning {
                Meaning::Value(option) => vec![option],
                Meaning::SortKeys => vec!["--sort"],
                Meaning::Switch(on, off) => vec![on, off],
                Meaning::Choice(choices) => choices.iter().map(|(_, option)| *option).collect(),
            };
            for option in options.iter().chain(rule.unless).filter(|option| !option.is_empty()) {
                let is_it = |spec: &crate::cli::framework::Spec| bare(&spec.name()) == bare(option);
                assert!((command.options)().iter().any(is_it), "{}: {option}", rule.key);
            }
        }
    }
}
