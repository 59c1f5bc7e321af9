//! Which option each setting is a default for.

/// How a setting's value becomes an option.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// It is the option's value.
    Value(&'static str),
    /// It is the value of `--sort`, without the IPC column that spelling out `symbol` adds there.
    SortKeys,
    /// The option for true and the one for false. An empty one is the default, or cannot be had.
    Switch(&'static str, &'static str),
    /// One of these words, each with its option.
    Choice(&'static [(&'static str, &'static str)]),
}

pub struct Rule {
    pub key: &'static str,
    pub commands: &'static [&'static str],
    pub meaning: Meaning,
    /// Options that set it aside, besides its own.
    pub unless: &'static [&'static str],
}

const fn rule(key: &'static str, commands: &'static [&'static str], meaning: Meaning) -> Rule {
    Rule { key, commands, meaning, unless: &[] }
}

const RECORD: &[&str] = &["record"];
const REPORT: &[&str] = &["report"];
const ANNOTATE: &[&str] = &["annotate"];
const FTRACE: &[&str] = &["ftrace", "ftrace trace"];
const TEXT: Meaning = Meaning::Switch("", "--stdio");
const BUILD_IDS: &[(&str, &str)] = &[("cache", ""), ("no-cache", ""), ("mmap", ""), ("skip", "--no-buildid")];

pub static RULES: &[Rule] = {
    use Meaning::{Choice, Switch, Value};
    &[
        rule("core.proc-map-timeout", &["record", "top"], Value("--proc-map-timeout")),
        rule("record.build-id", RECORD, Choice(BUILD_IDS)),
        rule("hist.percentage", &["report", "top", "diff"], Value("--percentage")),
        rule("report.sort-order", REPORT, Meaning::SortKeys).unless(&["--mem-mode", "--branch-stack", "--fields"]),
        rule("report.percent-limit", REPORT, Value("--percent-limit")),
        rule("report.children", REPORT, Switch("", "--no-children")),
        rule("report.group", REPORT, Switch("", "--no-group")),
        rule("report.skip-empty", REPORT, Switch("", "--no-skip-empty")),
        rule("top.children", &["top"], Switch("", "--no-children")),
        rule("tui.report", REPORT, TEXT).unless(&["--tui"]),
        rule("tui.top", &["top"], TEXT).unless(&["--tui"]),
        rule("tui.annotate", ANNOTATE, TEXT).unless(&["--tui", "--stdio2"]),
        rule("annotate.hide-src-code", ANNOTATE, Switch("--no-source", "")),
        rule("annotate.disassembler-style", &["annotate", "report", "top"], Value("--disassembler-style")),
        rule("annotate.show-nr-samples", ANNOTATE, Switch("--show-nr-samples", "")).unless(&["--show-total-period"]),
        rule("annotate.show-total-period", ANNOTATE, Switch("--show-total-period", "")).unless(&["--show-nr-samples"]),
        rule("annotate.demangle", ANNOTATE, Switch("", "--no-demangle")),
        rule("annotate.demangle-kernel", ANNOTATE, Switch("--demangle-kernel", "")),
        rule("diff.compute", &["diff"], Value("--compute")),
        rule("diff.order", &["diff"], Value("--order")),
        rule("stat.big-num", &["stat"], Switch("", "--no-big-num")),
        rule("stat.no-csv-summary", &["stat"], Switch("--no-csv-summary", "")),
        rule("ftrace.tracer", FTRACE, Value("--tracer")).unless(&[
            "--graph-funcs",
            "--nograph-funcs",
            "--trace-funcs",
            "--notrace-funcs",
        ]),
    ]
};

impl Rule {
    const fn unless(self, unless: &'static [&'static str]) -> Self {
        Self { unless, ..self }
    }
}
