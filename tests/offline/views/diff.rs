use rperf::perfdata::{CpuMode, Sample};

use super::{builder, named, save, with_waiting};
use crate::support::Scratch;

fn recordings() -> Scratch {
    let scratch = Scratch::new();
    save(
        &scratch,
        "perf.data.old",
        &[("main;parse;read", 200), ("main;write", 600), ("main;parse", 100), ("rare", 100)],
    );
    save(&scratch, "perf.data", &[("main;parse;read", 1200), ("main;write", 586), ("main;parse", 210), ("idle", 4)]);
    scratch
}

/// The rows, with single spaces.
fn rows(scratch: &Scratch, options: &str) -> Vec<String> {
    let table = named(scratch, &format!("diff -q -s symbol {options}")).ok().replace("[k]", "");
    table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_table_has_perfs_layout() {
    let expected = "\
# Event 'cpu-clock'
#
# Baseline  Delta Abs  Shared Object      Symbol   
# ........  .........  .................  .........
#
    20.00%    +40.00%  [kernel.kallsyms]  [k] read
    60.00%    -30.70%  [kernel.kallsyms]  [k] write
    10.00%     +0.50%  [kernel.kallsyms]  [k] parse
               +0.20%  [kernel.kallsyms]  [k] idle
    10.00%             [kernel.kallsyms]  [k] rare
";
    assert_eq!(named(&recordings(), "diff").ok(), expected);
}

#[test]
fn options_choose_the_numbers_and_their_order() {
    let scratch = recordings();
    assert_eq!(rows(&scratch, "-c delta")[2..4], ["+0.20% idle", "60.00% -30.70% write"]);
    assert_eq!(rows(&scratch, "-c ratio -F")[0], "20.00% 6.000000 1200000 / 200000 read");
    assert_eq!(rows(&scratch, "-c wdiff:2,1 -p")[0], "20.00% 200000 800000 1200000 read");
    assert_eq!(rows(&scratch, "-o 0 -b"), ["60.00% -30.70% write", "20.00% +40.00% read", "10.00% +0.50% parse"]);
    assert_eq!(rows(&scratch, "--children")[..2], ["30.00% +40.50% parse", "20.00% +40.00% read"]);
    assert_eq!(rows(&scratch, "-S read,write --percentage relative")[0].split(' ').nth(1).unwrap()[1..], *"42.19%");
    assert_eq!(rows(&scratch, "-t ,")[0], "20.00 ,+40.00% , read");
    assert_eq!(rows(&scratch, "--time :,1.001 -c ratio")[0], "20.00% 4.995000 read");
    assert!(named(&scratch, "diff -v").ok().contains("#  [0] perf.data.old (Baseline)\n"));
    for nothing in ["--pid 1", "--tid 1", "-C nobody", "-d libc.so.6"] {
        assert_eq!(rows(&scratch, nothing), [""; 0]);
    }
    named(&scratch, "diff --cpu 1").fails_with("has no samples");
    with_waiting(&scratch, "waits");
    assert_eq!(rows(&scratch, "--wall waits waits"), ["75.00% +0.00% idle", "25.00% +0.00% parse"]);
}

#[test]
fn changes_within_sampling_noise_are_marked() {
    let expected =
        ["20.00% +40.00% read", "60.00% -30.70% write", "10.00% +0.50%~ parse", "+0.20%~ idle", "10.00% rare"];
    assert_eq!(rows(&recordings(), "--noise"), expected);
}

#[test]
fn only_growth_beyond_the_limit_and_beyond_noise_fails() {
    let scratch = recordings();
    let failed = named(&scratch, "diff --fail-above 0.1");
    assert_eq!(failed.stderr, "rperf: in perf.data, [kernel.kallsyms] [k] read grew from 20.00% to 60.00%\n");
    assert!(failed.status == 1 && failed.stdout.contains("+40.00%"));
    named(&scratch, "diff --fail-above 41%").ok();
    named(&scratch, "diff --fail-above 0 perf.data perf.data").ok();
    named(&scratch, "diff --fail-above 2 -S mistyped").fails_with("no samples pass the filters");
    // Its share is as it was, but it takes twice as long.
    named(&scratch, "diff -c ratio --fail-above 50 -S parse -s symbol").fails_with("[k] parse grew by 110.0%");
}

#[test]
fn events_match_whatever_their_modifiers_and_must_match() {
    let scratch = recordings();
    builder(&["faults", "cpu-clock:u"]).stack("idle", 1).event(1).stack("read", 1).save(&scratch, "user");
    assert_eq!(rows(&scratch, "user")[0], "20.00% +80.00% read");
    builder(&["faults"]).stack("read", 1).save(&scratch, "faults");
    named(&scratch, "diff faults").fails_with("faults has no samples of what perf.data.old has: cpu-clock");
}

/// Each is a process with one sample in a mapping.
fn save_mappings(scratch: &Scratch, name: &str, mappings: &[(i32, &str)]) {
    let mut builder = builder(&["cpu-clock"]);
    for (pid, path) in mappings {
        builder.thread(*pid, *pid).map(CpuMode::User, 0x1000, 0x1000, 0, path.as_bytes());
        builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x1100 + *pid as u64, period: 1, ..Sample::default() });
    }
    builder.save(scratch, name);
}

#[test]
fn namesakes_stay_with_their_binaries_and_jit_code_matches_across_processes() {
    let scratch = Scratch::new();
    save_mappings(&scratch, "perf.data.old", &[(1, "/gone/a"), (2, "/gone/b"), (3, "//anon"), (4, "//anon")]);
    save_mappings(&scratch, "perf.data", &[(5, "/gone/b"), (6, "/gone/b"), (7, "/gone/b"), (8, "//anon")]);
    let expected = ["25.00% +50.00% [.] [unknown]", "50.00% -25.00% [.] [unknown]", "25.00% [.] [unknown]"];
    assert_eq!(rows(&scratch, ""), expected);
    assert!(rows(&scratch, "-s dso")[1].starts_with("50.00% -25.00% "));
}

#[test]
fn mistakes_are_named() {
    let scratch = recordings();
    scratch.rperf("diff -c wdiff:1").fails_with("two whole weights");
    scratch.rperf("diff -c fastest").fails_with("is not delta");
    scratch.rperf("diff -o 2").fails_with("--order 2 needs more");
    scratch.rperf("diff --time 1,2:3,4:5,6").fails_with("3 parts, for 2 recordings");
    scratch.rperf("diff --fail-above nan").fails_with("not a percentage");
    scratch.rperf("diff perf.data missing").fails_with("cannot read missing");
}
