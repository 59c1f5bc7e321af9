//! Comparing rperf's text with perf's, apart from the differences that the documentation lists.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::support::{Scratch, assert_same_text};

/// perf forgets a thread's name when it exits, though it is still sampled.
static FORGOTTEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ *:\d+( .*)$").unwrap());
/// perf names the next function if a call is the last instruction of its caller.
static NEXT_FUNCTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\t +[0-9a-f]+ )\S+\+0x0( .*)$").unwrap());
/// perf names the vDSO after its own temporary copy.
static VDSO_COPY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"/tmp/perf-vdso\.so-\w+").unwrap());

fn perf_is_wrong(perfs: &str, ours: &str) -> bool {
    FORGOTTEN.captures(perfs).is_some_and(|parts| ours.ends_with(&parts[1]))
        || NEXT_FUNCTION.captures(perfs).is_some_and(|parts| ours.starts_with(&parts[1]) && ours.ends_with(&parts[2]))
        || VDSO_COPY.replace_all(perfs, "[vdso]") == ours
}

#[track_caller]
pub fn assert_agree(what: &str, perfs: &str, ours: &str) {
    let mut our_lines = ours.split_inclusive('\n');
    let corrected = perfs.split_inclusive('\n').map(|line| match our_lines.next() {
        Some(ours) if line != ours && perf_is_wrong(line.trim_end_matches('\n'), ours.trim_end_matches('\n')) => ours,
        _ => line,
    });
    assert_same_text(what, &corrected.collect::<String>(), ours);
}

/// perf's list of build ids, with the vDSO under its own name and so at the end.
pub fn with_vdso_last(listing: &str) -> String {
    let mut lines: Vec<_> = listing.split_inclusive('\n').map(|line| VDSO_COPY.replace(line, "[vdso]")).collect();
    lines.sort_by_key(|line| line.ends_with(" [vdso]\n"));
    lines.concat()
}

/// Runs both tools, and gives the text on which they agree. It must not be empty.
#[track_caller]
pub fn same(scratch: &Scratch, arguments: &str) -> String {
    let ours = scratch.rperf(arguments).ok();
    assert_agree(arguments, &scratch.perf(arguments).ok(), &ours);
    assert!(!ours.is_empty(), "{arguments} printed nothing");
    ours
}

/// Builds a workload with frame pointers. It is not position-independent, since perf finds no source lines in those.
pub fn workload(scratch: &Scratch, name: &str) {
    scratch.compile("cc -O1 -g -no-pie -pthread -fno-omit-frame-pointer", &format!("workloads/{name}.c"));
}

/// Records with the reference perf. Without BPF records it ends a second sooner.
pub fn record(scratch: &Scratch, arguments: &str) {
    scratch.perf(&format!("record -q --no-bpf-event -o perf.data {arguments}")).ok();
}
