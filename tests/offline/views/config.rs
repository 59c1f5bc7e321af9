use rperf::perfdata::SampleType;

use super::{example, named, save};
use crate::support::builder::Builder;
use crate::support::{RPERF, Scratch, run};

fn with_settings(scratch: &Scratch, settings: &str, line: &str) -> String {
    scratch.write(".perfconfig", settings);
    named(scratch, line).ok()
}

#[test]
fn a_setting_does_what_its_option_does() {
    let scratch = example();
    save(&scratch, "perf.data.old", &[("main;write", 9), ("main", 2)]);
    for (settings, line, options) in [
        ("[report]\nchildren = false", "report", "--no-children"),
        ("[report]\nsort_order = sym,comm", "report", "--sort sym,comm"),
        ("[report]\nsort_order = dso, symbol", "report", "--sort dso,sym"),
        ("[report]\npercent-limit = 40", "report", "--percent-limit 40"),
        ("[hist]\npercentage = relative", "report -S write", "--percentage relative"),
        ("[call-graph]\nprint-type = fractal\norder = callee\nthreshold = 35", "report", "-g fractal,35,callee"),
        ("[call-graph]\nprint-limit = 1\nsort-key = address", "report", "-g 0.5,1,address"),
        ("[diff]\ncompute = ratio\norder = 0", "diff", "-c ratio -o 0"),
    ] {
        let (plain, expected) = (with_settings(&scratch, "", line), named(&scratch, &format!("{line} {options}")).ok());
        assert_ne!(plain, expected, "{options}");
        assert_eq!(with_settings(&scratch, settings, line), expected, "{settings}");
    }
}

#[test]
fn the_command_line_wins() {
    let (scratch, line) = (example(), "report --children -ns comm -g flat");
    let settings = "[report]\nchildren = off\nsort_order = dso\n[call-graph]\nprint-type = none";
    assert_eq!(with_settings(&scratch, "", line), with_settings(&scratch, settings, line));
}

#[test]
fn settings_for_call_trees_do_not_demand_call_chains() {
    let scratch = Scratch::new();
    let mut flat = Builder::with_events(&["cpu-clock"], |attr| attr.sample_type.remove(SampleType::CALLCHAIN));
    flat.stack("main", 1).save(&scratch, "perf.data");
    assert!(with_settings(&scratch, "[call-graph]\nprint-type = graph", "report").contains("[k] main"));
}

#[test]
fn the_file_may_be_typed_in_many_ways() {
    let scratch = example();
    let expected = named(&scratch, "report --no-children").ok();
    for settings in [
        "\u{feff}[report]\r\n\r\n\tchildren=No\r\n",
        "# mine\r[ REPORT ] ; tables\rChildren = \"false\" # flat\r",
        "[colors]\ntop = red, default\n[report]\nchildren = true\nchildren = 0\nunknown = 1",
    ] {
        assert_eq!(with_settings(&scratch, settings, "report"), expected, "{settings}");
    }
}

#[test]
fn the_environment_chooses_the_files() {
    let scratch = example();
    scratch.write(".perfconfig", "[report]\nsort_order = cpu");
    scratch.write("other", "[report]\nsort_order = pid");
    let header = |variable, value| {
        let report = run(scratch.command(RPERF, "report").env(variable, value)).ok();
        report.lines().find(|line| line.contains("Self")).unwrap().split_whitespace().nth(3).unwrap().to_owned()
    };
    assert_eq!(header("PERF_CONFIG_NOSYSTEM", "1"), "CPU");
    assert_eq!(header("PERF_CONFIG", "other"), "Pid:Command");
    assert_eq!(header("PERF_CONFIG", "/dev/null"), "Command");
    assert_eq!(header("PERF_CONFIG_NOGLOBAL", "1"), "Command");
    run(scratch.command(RPERF, "report").env("PERF_CONFIG", "/dev/zero")).fails_with("larger than 1 MB");
}

#[test]
fn mistakes_name_their_file_and_line() {
    let scratch = example();
    for (settings, cause) in [
        ("\n[report", ".perfconfig: line 2: the section's name has no closing ]"),
        ("[report]\nchildren = maybe", "line 2: report.children: 'maybe' is neither true nor false"),
        ("[report]\nsort_order = bogus", "line 2: report.sort-order stands for --sort=bogus"),
        ("[call-graph]\n\norder = sideways", "line 3: call-graph.order: 'sideways'"),
    ] {
        scratch.write(".perfconfig", settings);
        scratch.rperf("report").fails_with(cause);
        scratch.rperf("version").ok();
    }
}
