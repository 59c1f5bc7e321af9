//! Man pages.

use clap_mangen::roff::{Inline, Roff, bold, italic, roman};

use crate::cli::framework::{Command, Spec, Support};

const SECTIONS: [(Support, &str); 3] = [
    (Support::Supported, "OPTIONS"),
    (Support::Ignored, "OPTIONS THAT HAVE NO EFFECT"),
    (Support::Refused, "OPTIONS OF PERF THAT ARE NOT SUPPORTED"),
];

/// Such as `rperf-ftrace-latency`.
pub fn name(command: &Command) -> String {
    command.invocation().replace(' ', "-")
}

pub fn render(command: &Command) -> String {
    let mut page = Roff::new();
    let (title, source) = (name(command).to_uppercase(), concat!("rperf ", env!("CARGO_PKG_VERSION")));
    page.control("TH", [title.as_str(), "1", " ", source, "rperf Manual"]);
    page.control("SH", ["NAME"]).text([roman(format!("{} - {}", name(command), command.summary))]);
    page.control("SH", ["SYNOPSIS"]).control("nf", []);
    for form in command.usage {
        page.text([bold(command.invocation()), roman(format!(" {form}"))]);
    }
    page.control("fi", []);
    let commands = command.subcommands.iter().map(|inner| (vec![bold(name(inner)), roman("(1)")], inner.summary));
    list(&mut page, "COMMANDS", commands);
    list(&mut page, "EXAMPLES", command.examples.iter().map(|&(line, purpose)| (vec![bold(line)], purpose)));
    let options = (command.options)();
    for (support, title) in SECTIONS {
        list(&mut page, title, options.iter().filter(|spec| spec.support == support).map(|it| (synopsis(it), it.help)));
    }
    if !command.name.is_empty() {
        page.control("SH", ["SEE ALSO"]).text([bold("rperf"), roman("(1)")]);
    }
    page.render()
}

fn synopsis(spec: &Spec) -> Vec<Inline> {
    let text = spec.synopsis();
    let (names, value) = text.split_at(text.find(['<', '[']).unwrap_or(text.len()));
    vec![bold(names), italic(value)]
}

fn list(page: &mut Roff, title: &str, entries: impl Iterator<Item = (Vec<Inline>, &'static str)>) {
    for (index, (term, description)) in entries.enumerate() {
        if index == 0 {
            page.control("SH", [title]);
        }
        page.control("TP", []).text(term);
        for (index, line) in description.lines().enumerate() {
            if index > 0 {
                page.control("br", []);
            }
            page.text([roman(line)]);
        }
    }
}
