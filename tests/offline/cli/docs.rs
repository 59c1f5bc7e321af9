//! `docs/compatibility.md` says what the parser does. `RPERF_UPDATE_DOCS=1 cargo test docs` rewrites its lists.

use std::fmt::Write;

use rperf::cli::REFUSED_COMMANDS;
use rperf::cli::framework::{Spec, Support};

use crate::support::commands::{all_commands, sources};
use crate::support::{assert_same_text, project};

const MARKER: &str = "<!-- The rest of this page is generated from the commands' definitions. -->\n";

fn spellings(option: &Spec) -> Vec<String> {
    option
        .short
        .iter()
        .map(|short| format!("-{short}"))
        .chain(option.longs.iter().map(|long| format!("--{long}")))
        .collect()
}

fn lists() -> String {
    let mut text = "\n## Commands that are refused\n\n| Command | Instead |\n|---|---|\n".to_owned();
    for (name, instead) in REFUSED_COMMANDS {
        writeln!(text, "| `{name}` | {} |", instead.replace('\'', "`")).unwrap();
    }
    text += "\n## Options\n";
    for command in all_commands() {
        let options = (command.options)();
        let name = |option: &Spec| format!("`{}`", spellings(option).join(" "));
        let (supported, others): (Vec<&Spec>, Vec<&Spec>) =
            options.iter().partition(|option| option.support == Support::Supported);
        if !supported.is_empty() {
            let names: Vec<String> = supported.into_iter().map(name).collect();
            writeln!(text, "\n### {}\n\nSupported: {}.", command.name, names.join(", ")).unwrap();
        }
        for (index, option) in others.into_iter().enumerate() {
            let status = if option.support == Support::Ignored { "ignored" } else { "refused" };
            let header = if index == 0 { "\n| Option | Status | Why |\n|---|---|---|\n" } else { "" };
            writeln!(
                text,
                "{header}| {} | {status} | {} |",
                name(option),
                option.help.replace('\n', " ").replace('|', "\\|")
            )
            .unwrap();
        }
    }
    text
}

#[test]
fn the_compatibility_page_lists_what_the_parser_does() {
    let path = project("docs/compatibility.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{MARKER}{}", page.split(MARKER).next().unwrap(), lists());
    if std::env::var_os("RPERF_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert_same_text("RPERF_UPDATE_DOCS=1 rewrites the page", &expected, &std::fs::read_to_string(&path).unwrap());
}

/// A floor for the rule that a supported option has a test: it is typed in a test file that runs its command.
#[test]
fn every_supported_option_is_used_in_a_test() {
    let files = sources("tests");
    let mut untested = Vec::new();
    for command in all_commands() {
        let first_word = command.name.split(' ').next().unwrap();
        let is_about =
            |(path, text): &&(String, String)| path.contains(first_word) || text.contains(&format!("{first_word} "));
        let texts = files.iter().filter(is_about).map(|(_, text)| text);
        let words: std::collections::HashSet<&str> =
            texts.flat_map(|text| text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-' || c == '_'))).collect();
        for option in (command.options)().iter().filter(|option| option.support == Support::Supported) {
            let is_used = |name: &String| {
                words.contains(name.as_str()) || words.contains(name.replacen("--", "--no-", 1).as_str())
            };
            if !spellings(option).iter().any(is_used) {
                untested.push(format!("{} {}", command.name, option.name()));
            }
        }
    }
    assert!(untested.is_empty(), "{untested:#?}");
}

#[test]
fn every_command_has_a_page_and_every_link_leads_somewhere() {
    for command in all_commands().iter().filter(|command| !matches!(command.name, "help" | "version" | "manual")) {
        let page = format!("docs/commands/{}.md", command.name.split(' ').next().unwrap());
        assert!(project(&page).exists(), "{page} is missing");
    }
    let pages = glob::glob(project("docs/**/*.md").to_str().unwrap()).unwrap().map(Result::unwrap);
    for page in pages.chain([project("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://") && !target.is_empty()) {
            assert!(page.parent().unwrap().join(target).exists(), "{} links to {target}", page.display());
        }
    }
}
