//! Recordings from other people's machines.

use regex_lite::Regex;

use super::compare::{assert_agree, same, with_vdso_last};
use crate::support::{Scratch, assert_same_text, shared_recordings};

/// perf 7.3 fails on these, so perf 6.1 is the oracle.
const FOR_OLD_PERF: [&str; 3] = ["cycles-armv7-3.14", "pipe-features-4.16", "simpleperf-etm-arm64"];
/// perf would take names from this machine's kernel and libraries.
const SCRIPT: &str = "script --symfs empty";
const SIDE_BAND: &str = "--show-task-events --show-mmap-events --show-switch-events --show-lost-events \
    --show-namespace-events --show-bpf-events";

/// Calls `check` with each recording's name, in a folder where it is `perf.data`.
fn for_each(check: impl Fn(&Scratch, &str)) {
    let mut count = 0;
    for path in shared_recordings().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".data") {
            eprintln!("{name}");
            check(&with_recording(name), name);
            count += 1;
        }
    }
    assert!(count > FOR_OLD_PERF.len());
}

fn with_recording(name: &str) -> Scratch {
    let scratch = Scratch::new();
    std::fs::copy(shared_recordings().join(format!("{name}.data")), scratch.path("perf.data")).unwrap();
    std::fs::create_dir(scratch.path("empty")).unwrap();
    scratch
}

/// perf 6.1 has narrower columns.
fn words(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

fn lines_where(text: &str, keep: impl Fn(&str) -> bool) -> String {
    text.split_inclusive('\n').filter(|line| keep(line)).collect()
}

#[test]
fn samples_and_side_band_records() {
    for_each(|scratch, name| {
        if FOR_OLD_PERF.contains(&name) {
            let arguments = format!("{SCRIPT} --no-itrace");
            let (perfs, ours) = (scratch.old_perf(&arguments).stdout, scratch.rperf(&arguments).ok());
            return assert_agree(name, &words(&perfs), &words(&ours));
        }
        if name.contains("intel-pt") {
            // perf cannot leave the trace undecoded here, and decoding it adds events and widens the columns.
            let is_sample = |line: &str| line.contains(" cycles:");
            let perfs = lines_where(&scratch.perf(SCRIPT).ok(), is_sample);
            return assert_agree(name, &words(&perfs), &words(&scratch.rperf(SCRIPT).ok()));
        }
        let extra = match name {
            // perf turns the CPUs that this machine lacks into CPU 0.
            "pipe-hw-and-sw-3.4" | "pipe-throttled-3.4" => "-F -cpu",
            // Without the binaries perf prints no user frame at all, though the sampled one is known.
            "pipe-zstd2-fibo" | "simpleperf-dwarf-arm64" => "-G",
            _ => "",
        };
        same(scratch, &format!("{SCRIPT} {extra} {SIDE_BAND}"));
    });
}

#[test]
fn headers_and_events() {
    // perf looks these numbers up on the machine that reads the file.
    let names = Regex::new(r"((?:type|config)(?: =|:) \w+) \([^,]*\)").unwrap();
    for_each(|scratch, name| {
        let header = scratch.rperf("script --header-only -I").ok();
        if FOR_OLD_PERF.contains(&name) {
            let perfs = scratch.old_perf("report --header-only").stdout;
            let is_stable = |line: &str| ["# hostname", "# os release", "# arch"].iter().any(|it| line.starts_with(it));
            return assert_same_text(name, &lines_where(&perfs, is_stable), &lines_where(&header, is_stable));
        }
        // perf overlooks the CPUs' ids in this file, whose strings are less padded than its own.
        let is_compared = |line: &str| name != "mem-weightstruct-skylake-5.17" || !line.contains("Core ID");
        let comparable = |text: &str| lines_where(&names.replace_all(text, "$1"), is_compared);
        assert_same_text(name, &comparable(&scratch.perf("report --header-only -I").stdout), &comparable(&header));

        let events = comparable(&scratch.rperf("evlist -v").ok());
        if name.starts_with("pipe-") {
            // perf's evlist does not read a pipe's names, nor past a feature.
            let attributes = events.lines().filter_map(|line| line.split_once(": type: "));
            let perfs = comparable(&scratch.perf("evlist -v").stdout);
            assert!(attributes.clone().count() > 0, "{name}");
            assert!(perfs.is_empty() || attributes.clone().all(|(_, attribute)| perfs.contains(attribute)), "{name}");
        } else {
            assert_same_text(name, &comparable(&scratch.perf("evlist -v").ok()), &events);
        }
    });
}

#[test]
fn build_ids() {
    for_each(|scratch, name| {
        let ours = scratch.rperf("buildid-list").ok();
        if FOR_OLD_PERF.contains(&name) {
            let sorted = |text: &str| text.lines().map(words).collect::<std::collections::BTreeSet<_>>();
            return assert_eq!(sorted(&scratch.old_perf("buildid-list").stdout), sorted(&ours), "{name}");
        }
        let perfs = scratch.perf("buildid-list").ok();
        // perf gives up on the compressed records and tracing data of a pipe.
        if !(perfs.is_empty() && (name.starts_with("pipe-zstd") || name.starts_with("pipe-tracepoint"))) {
            assert_same_text(name, &with_vdso_last(&perfs), &ours);
        }
    });
}

#[test]
fn branch_stacks_as_compilers_tools_ask_for_them() {
    for name in ["lbr-skylake-4.14", "lbr-zen4-spec-5.19", "lbr-skylake-server-4.13", "branch-hwindex-arm64-5.15"] {
        let scratch = with_recording(name);
        for fields in ["pid,ip,brstack", "ip,brstack --show-mmap-events", "brstacksym,dso", "brstackoff,dso"] {
            same(&scratch, &format!("{SCRIPT} --no-itrace -F {fields}"));
        }
    }
}

#[test]
fn raw_dumps() {
    for name in ["lbr-zen4-spec-5.19", "lost-samples-4.4", "switch-namespaces-4.14", "hybrid-raptorlake-5.15"] {
        same(&with_recording(name), &format!("{SCRIPT} -D"));
    }
}
