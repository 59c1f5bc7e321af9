//! rperf's commands and options, held against the reference perf's own lists.

use rperf::cli::framework::{Spec, Support};
use rperf::cli::{COMMANDS, REFUSED_COMMANDS};

use crate::support::Scratch;
use crate::support::commands::all_commands;

/// The refusals that the share of supported options leaves aside start with one of these.
const LEFT_ASIDE: [&str; 5] = ["hardware trace", "guest", "BPF", "data-type", "scripting"];
const LEAST_SHARE: f64 = 0.85;

/// The short and long name of each option in `perf COMMAND -h`.
fn perf_options(scratch: &Scratch, command: &str) -> Vec<(Option<char>, Option<String>)> {
    let help = scratch.perf(&format!("{command} -h"));
    let text = help.stdout + &help.stderr;
    let option = |line: &str| {
        let line = line.strip_prefix("    ")?;
        let short = line.strip_prefix('-').and_then(|rest| rest.chars().next());
        let rest =
            if short.is_some() { line.get(2..)?.strip_prefix(", ").unwrap_or("") } else { line.strip_prefix("    ")? };
        let long = rest.strip_prefix("--").and_then(|rest| rest.split([' ', '[', '=']).next()).map(str::to_owned);
        (short.is_some() || long.is_some()).then_some((short, long))
    };
    text.lines().filter_map(option).collect()
}

#[test]
fn every_command_of_perfs_works_or_is_refused_by_name() {
    let names = Scratch::new().perf("--list-cmds").ok();
    assert!(names.contains("record"));
    for name in names.split_whitespace() {
        let is_known = COMMANDS.iter().any(|command| command.name == name)
            || REFUSED_COMMANDS.iter().any(|(refused, _)| *refused == name);
        assert!(is_known, "{name}");
    }
}

#[test]
fn every_option_of_perfs_is_declared_and_most_are_supported() {
    let (scratch, mut faults) = (Scratch::new(), Vec::new());
    let main = ["record", "report", "script", "stat", "top", "ftrace", "annotate", "mem"];
    let others = ["diff", "list", "evlist", "buildid-list", "ftrace latency", "ftrace profile"];
    for name in main.into_iter().chain(others) {
        let declared = (all_commands().iter().find(|command| command.name == name).unwrap().options)();
        let (mut supported, mut counted) = (0, 0);
        for (short, long) in perf_options(&scratch, name) {
            let is_same = |option: &&Spec| {
                short.is_none_or(|short| option.short == Some(short))
                    && long.as_deref().is_none_or(|long| option.longs.contains(&long))
            };
            let Some(option) = declared.iter().find(is_same) else {
                faults.push(format!("{name} lacks {short:?} {long:?}"));
                continue;
            };
            let is_left_aside =
                option.support != Support::Supported && LEFT_ASIDE.iter().any(|reason| option.help.starts_with(reason));
            counted += usize::from(!is_left_aside);
            supported += usize::from(option.support == Support::Supported);
        }
        println!("{name}: {supported} of {counted} options are supported");
        if counted == 0 || main.contains(&name) && (supported as f64) < LEAST_SHARE * counted as f64 {
            faults.push(format!("{name} supports {supported} of {counted} options"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
