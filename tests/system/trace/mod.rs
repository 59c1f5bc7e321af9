//! Recorded tracepoints, held against perf.

mod every_format;
mod recorded;

/// The systems whose events must print as in perf.
const SYSTEMS: [&str; 11] =
    ["sched", "syscalls", "raw_syscalls", "kmem", "block", "ext4", "filemap", "timer", "irq", "signal", "net"];

/// Asserts that two outputs of `script` are equal, but for where perf is known to be wrong.
#[track_caller]
fn assert_same_events(perf: &str, rperf: &str) {
    assert_eq!(perf.lines().count(), rperf.lines().count());
    for (expected, actual) in perf.lines().zip(rperf.lines()) {
        let same_until = |text| expected.split(text).next() == actual.split(text).next();
        let agree = match expected.split_once("[FAILED TO PARSE]") {
            Some((start, _)) => actual.starts_with(start),
            // perf misreads `a & (b | c)` as an argument of `__print_flags`, and `a < (b ? c : d)` anywhere.
            None if expected.contains("timer:timer_start:") => same_until(" flags="),
            None if expected.contains("kmem:mm_page_alloc_extfrag:") => same_until(" fragmenting="),
            // From a pipe, it prints a string pointer's own bytes.
            None if expected.contains("ext4:ext4_error:") => same_until(" function "),
            // It has no `%*pbl`.
            None if expected.ends_with("(nil)bl") => same_until(" mem_nodes_allowed="),
            None => expected == actual,
        };
        assert!(agree, "\n perf: {expected}\nrperf: {actual}");
    }
}
