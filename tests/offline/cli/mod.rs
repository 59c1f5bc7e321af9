//! The command line as a whole, and what the docs say of it.

mod docs;

use crate::support::Scratch;
use crate::support::commands::{all_commands, sources};

#[test]
fn every_command_has_help_with_examples() {
    let scratch = Scratch::new();
    for command in all_commands() {
        let help = scratch.rperf(&format!("{} -h", command.name)).ok();
        assert!(!command.summary.is_empty() && help.starts_with(command.summary), "{}: {help}", command.name);
        assert!(help.split("Examples:").nth(1).is_some_and(|rest| rest.contains("rperf ")), "{help}");
        assert_eq!(scratch.rperf(&format!("help {}", command.name)).ok(), help);
    }
    assert!(scratch.rperf("--help").ok().contains("\n  record "));
}

#[test]
fn no_command_declares_a_name_twice() {
    for command in all_commands() {
        let options = (command.options)();
        let shorts = options.iter().filter_map(|option| option.short.map(String::from));
        let mut names: Vec<String> =
            options.iter().flat_map(|option| &option.longs).map(|long| format!("-{long}")).collect();
        names.extend(shorts);
        names.sort();
        assert!(names.windows(2).all(|pair| pair[0] != pair[1]), "{}: {names:?}", command.name);
    }
}

#[test]
fn the_version_and_the_build_options_print() {
    let scratch = Scratch::new();
    assert_eq!(scratch.rperf("--version").ok(), format!("rperf version {}\n", env!("CARGO_PKG_VERSION")));
    assert!(scratch.rperf("--no-pager version --build-options").ok().contains(" zstd: [ on  ]"));
    assert!(scratch.rperf("--list-cmds").ok().starts_with("record report script"));
}

#[test]
fn wrong_commands_and_options_are_named() {
    let scratch = Scratch::new();
    assert_eq!(scratch.rperf("reprot").fails_with("did you mean 'report'"), 1);
    scratch.rperf("inject --jit").fails_with("'inject' command is not supported");
    assert_eq!(scratch.rperf("report --stido").fails_with("did you mean '--stdio'"), 129);
}

#[test]
fn no_file_takes_the_place_of_a_closed_standard_stream() {
    let scratch = Scratch::new();
    let streams = "--pre 'readlink /proc/$PPID/fd/[012] >streams'";
    scratch.shell(&format!("$RPERF stat --null -o counts {streams} true <&- >&- 2>&-")).ok();
    assert_eq!(scratch.shell("cat streams").ok(), "/dev/null\n".repeat(3));
    scratch.shell("$RPERF stat --null test ! -e /proc/self/fd/0 <&-").ok();
}

#[test]
fn imports_go_one_way() {
    let order = [
        "text",
        "sys",
        "perfdata",
        "tracepoint",
        "event",
        "symbols",
        "unwind",
        "machine",
        "pipeline",
        "diagnosis",
        "capture",
        "ftrace",
        "profile",
        "view",
        "cli",
    ];
    for (path, text) in sources("src") {
        let Some(own) = order.iter().position(|module| path.starts_with(&format!("src/{module}/"))) else { continue };
        for later in &order[own + 1..] {
            assert!(!text.contains(&format!("crate::{later}::")), "{path} imports {later}");
        }
    }
}
