//! The same counts give the same bytes as in perf 6.1.

use regex_lite::Regex;

use super::made_up::MadeUp;
use crate::support::{OLD_PERF, RPERF, assert_same_text, run};

/// Has a ratio on a second line, a multiplexed event, and events that are unsupported, never run and count nothing.
const MIXED: &str = "-e cpu-clock,cycles,instructions,stalled-cycles-frontend,r50,rbad,rdead,rf0";

/// Hides what depends on the real time, and a misspelling and a tip of perf's.
fn timeless(text: &str) -> String {
    let patterns = [
        (r"(?m)^ +[0-9.]+( \+- [0-9.]+)? seconds time elapsed.*", "ELAPSED"),
        (r" *[0-9.]+(,| |, .metric-unit. : .)CPUs utilized *", " UTILIZED"),
        (r"\b[0-9]\.[0-9]{9}(,| [^s])", "TIME$1"),
        // perf misses these if the command ends before it starts to wait.
        (r"0\.[0-9]{9} seconds (user|sys)", "CPU seconds $1"),
        (r"started on .*", "started"),
        ("Ghz", "GHz"),
        ("Topdown accuracy.*\n.*\n", ""),
    ];
    patterns
        .iter()
        .fold(text.to_owned(), |text, (pattern, mask)| Regex::new(pattern).unwrap().replace_all(&text, *mask).into())
}

fn compare(machine: &MadeUp, arguments: &str) {
    let output = |program| timeless(&run(&mut machine.command(program, &format!("stat --log-fd 1 {arguments}"))).ok());
    assert_same_text(arguments, &output(OLD_PERF), &output(RPERF));
}

fn compare_formats(machine: &MadeUp, arguments: &str) {
    for format in ["", "-x,", "-j"] {
        compare(machine, &format!("{format} {arguments}"));
    }
}

#[test]
fn totals_and_ratios() {
    let machine = MadeUp::new("amd");
    for arguments in [
        "true",
        "-ddd true",
        "--detailed --detailed true",
        &format!("{MIXED} true"),
        &format!("{MIXED} --no-scale true"),
        &format!("{MIXED} -r 2 true"),
        "-e cache-references,cache-misses,cycles:u,instructions:u,instructions:k,branch-misses,cs true",
        "-e {cycles,instructions},cpu/event=0x11,name=mine/ --no-big-num true",
        "-n true",
    ] {
        compare_formats(&machine, arguments);
    }
}

#[test]
fn places_and_intervals() {
    let machine = MadeUp::new("amd");
    for place in ["", "-A", "--per-core", "--per-die", "--per-socket", "--per-node"] {
        // perf stops adding up a place at the first CPU where the event never ran.
        let events = if place.starts_with("--per") { &MIXED.replace("rdead,", "") } else { MIXED };
        compare_formats(&machine, &format!("-C 0,1 {place} {events} true"));
        compare_formats(&machine, &format!("-C 1 {place} {events} -I 10 --interval-count 2"));
    }
    let own = std::process::id();
    for arguments in [
        &format!("-t {own} --per-thread {MIXED} true"),
        &format!("-t {own} --per-thread {MIXED} -I 10 --interval-count 1"),
        "-C 0 -e cpu-clock,cs,rbad -G /,,/ true",
        "-C 0 -e cpu-clock,cs --for-each-cgroup / true",
    ] {
        compare_formats(&machine, arguments);
    }
    for arguments in ["", "-x,", "-x, --no-csv-summary"] {
        compare(&machine, &format!("-C 0 -e cpu-clock,cs -I 10 --interval-count 1 --summary {arguments}"));
    }
    compare(&machine, "-C 0 -e cs -I 1 --interval-count 27");
    compare(&machine, "-C 0-3 -A -e cpu/event=1,percore=1/ true");
    compare(&machine, "-C 0-3 -A -e cpu/event=1,percore=1/ --percore-show-thread true");
}

#[test]
fn intel_machines() {
    let machine = MadeUp::new("intel");
    // perf's JSON for the second level is not valid.
    compare(&machine, "true");
    compare(&machine, "-x, true");
    compare(&machine, "--topdown --no-metric-only true");
    compare_formats(&machine, "-e imc/cas_count_read/,power/energy-pkg/,cas_count_read true");
    compare_formats(&machine, "-A -e imc/cas_count_read/ true");
    compare(&MadeUp::new("skylake"), "--topdown -C 0 --no-metric-only true");
}

#[test]
fn an_output_file() {
    let machine = MadeUp::new("amd");
    for (program, file) in [(OLD_PERF, "theirs"), (RPERF, "ours")] {
        for arguments in ["-x,", "", "--append -x,"] {
            run(&mut machine.command(program, &format!("stat -e cs -o {file} {arguments} true"))).ok();
        }
    }
    assert_same_text("-o", &timeless(&machine.scratch.read("theirs")), &timeless(&machine.scratch.read("ours")));
}
