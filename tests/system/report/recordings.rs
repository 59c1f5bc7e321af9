//! Recordings from other people's machines.

use super::{assert_same_output, assert_same_reports};
use crate::support::{Scratch, shared_recordings};

/// perf would take kernel names from this machine, whatever kernel was recorded.
const NO_NAMES: &str = "--kallsyms /dev/null --ignore-vmlinux --symfs .";
/// perf 7.3 cannot read these.
const FOR_OLD_PERF: [&str; 3] = ["cycles-armv7-3.14.data", "pipe-features-4.16.data", "simpleperf-etm-arm64.data"];

/// Without a binary perf drops even the sampled user frame of a stack snapshot, so the trees differ.
const WITHOUT_BINARIES: [&str; 2] = ["pipe-zstd2-fibo.data", "simpleperf-dwarf-arm64.data"];
const WITH_HARDWARE_TRACE: [&str; 2] = ["intel-pt-4.14.data", "pipe-intel-pt-4.14.data"];

#[test]
fn every_recording_gives_perfs_report() {
    let scratch = Scratch::new();
    let files = std::fs::read_dir(shared_recordings()).unwrap().map(|entry| entry.unwrap().path());
    let mut lines = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "data")) {
        let is_among = |names: &[&str]| names.iter().any(|name| file.ends_with(name));
        let coarser = match () {
            () if is_among(&WITHOUT_BINARIES) => "--no-children -g none",
            // perf splits some equal rows of unnamed branches in two.
            () if is_among(&["raw-callgraph-lbr-3.4.data"]) => "-s comm,dso_from,dso_to",
            () => "",
        };
        let options = format!("{NO_NAMES} {coarser} -i {}", file.display());
        let arguments = format!("report --stdio {options}");
        if is_among(&FOR_OLD_PERF) {
            assert_same_output(scratch.old_perf(&format!("{arguments} --no-itrace")), scratch.rperf(&arguments));
        } else if is_among(&WITH_HARDWARE_TRACE) {
            // Decoding only the errors adds no events.
            assert_same_output(scratch.perf(&format!("{arguments} --itrace=e")), scratch.rperf(&arguments));
        } else {
            lines.push(options);
        }
    }
    assert!(lines.len() > 30);
    assert_same_reports(&scratch, &lines);
}

#[test]
fn branch_and_memory_keys() {
    let lines = [
        ("lbr-skylake-4.14.data", "-b -s dso_from,dso_to,abort,in_tx,cycles"),
        ("lbr-skylake-4.14.data", "-s mispredict"),
        ("lbr-skylake-server-4.13.data", "-s addr_from,addr_to,srcline_from,srcline_to"),
        ("lbr-skylake-server-4.13.data", "-s symbol"),
        ("lbr-skylake-server-4.13.data", "--no-branch-stack"),
        ("raw-callgraph-lbr-3.4.data", "--no-branch-stack"),
        ("mem-weightstruct-skylake-5.17.data", "--mem-mode"),
        ("mem-weightstruct-skylake-5.17.data", "--mem-mode -s mem,snoop,weight,p_stage_cyc"),
        ("mem-weightstruct-skylake-5.17.data", "--mem-mode -s dcacheline,symbol_iaddr"),
        ("callgraph-fp-3.8.data", "--no-children -g fractal,5"),
        ("hw6-i686-3.4.data", "--group -n"),
        ("lost-samples-4.4.data", "--stats"),
        ("forkexit-3.8.data", "-s pid,cpu"),
    ];
    let line = |(file, options)| format!("{NO_NAMES} {options} -i {}", shared_recordings().join(file).display());
    assert_same_reports(&Scratch::new(), &lines.map(line));
}
