use crate::support::Scratch;
use crate::support::commands::all_commands;

#[test]
fn every_command_has_a_man_page_with_every_option() {
    let scratch = Scratch::new();
    scratch.rperf("manual share").ok();
    for command in all_commands() {
        let page = scratch.read(&format!("share/man/man1/{}.1", command.invocation().replace(' ', "-")));
        for option in (command.options)() {
            assert!(page.contains(&option.name().replace('-', "\\-")), "{} {}", command.name, option.name());
        }
    }
    assert!(scratch.read("share/man/man1/rperf.1").contains(r"rperf\-flamegraph"));
    let printed = scratch.rperf("manual --completions zsh").ok();
    assert_eq!(printed, scratch.read("share/zsh/site-functions/_rperf"));
    scratch.rperf("manual").fails_with("give either a folder");
}

#[test]
fn bash_completes_commands_options_and_values() {
    let scratch = Scratch::new();
    let complete = |line: &str| {
        let call = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _rperf rperf "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}""#;
        scratch
            .shell(&format!("source <($RPERF manual --completions bash); COMP_WORDS=({line}); {call}; echo $COMPREPLY"))
            .ok()
    };
    assert_eq!(complete("rperf flam"), "flamegraph\n");
    assert_eq!(complete("rperf record --off"), "--off-cpu\n");
    assert_eq!(complete("rperf mem record --ld"), "--ldlat\n");
    assert_eq!(complete("rperf export --format sp"), "speedscope\n");
}
