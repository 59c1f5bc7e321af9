use super::with_spin;
use crate::support::{NOBODY, assert_same_text};

#[test]
fn the_record_mode_applies_only_with_g() {
    let scratch = with_spin();
    scratch.write(".perfconfig", "[call-graph]\nrecord-mode = dwarf\ndump-size = 4096");
    let event = |line: &str| {
        scratch.rperf(line).ok();
        scratch.rperf("evlist -v").ok()
    };
    assert!(event("record -qg -o perf.data ./spin 20").contains("sample_stack_user: 4096"));
    assert!(event("flamegraph -- ./spin 20").contains("sample_stack_user: 4096"));
    assert!(!event("record -o perf.data -g --call-graph fp ./spin 20").contains("STACK_USER"));
    assert!(!event("record -o perf.data ./spin 20 -g").contains("CALLCHAIN"));
}

#[test]
fn perf_makes_the_same_of_the_same_file() {
    let scratch = with_spin();
    scratch.perf("record -e cpu-clock:u -g -o perf.data ./spin 100").ok();
    scratch.write(".perfconfig", "[report]\n children = no\n sort_order = comm\n[call-graph]\n threshold = 100\n");
    let rows = |report: String| {
        report
            .lines()
            .filter(|line| line.contains('%') || line.contains("Overhead"))
            .map(str::trim_end)
            .collect::<String>()
    };
    assert_same_text("report", &rows(scratch.perf("report").ok()), &rows(scratch.rperf("report").ok()));
}

#[test]
fn root_does_not_obey_another_users_file() {
    let scratch = with_spin();
    std::os::unix::fs::chown(scratch.write(".perfconfig", "[broken"), Some(NOBODY), None).unwrap();
    let run = scratch.rperf("record -o perf.data true");
    assert!(run.status == 0 && run.stderr.contains(".perfconfig, which belongs to another user"), "{run:?}");
}
