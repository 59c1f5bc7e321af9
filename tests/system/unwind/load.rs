//! `record -g` with every core busy.

use super::build_chains;
use super::known::complete_share;
use crate::support::{Scratch, run};

/// How many samples the file holds, and how many the kernel says that it lost.
fn counts(scratch: &Scratch) -> (u64, u64) {
    let script = scratch.perf("script -f -G -F event --show-lost-events").ok();
    let lost = script.lines().filter_map(|line| line.split_once("LOST lost ")?.1.trim().parse::<u64>().ok());
    (script.lines().filter(|line| line.contains("cpu-clock")).count() as u64, lost.sum())
}

#[test]
fn no_sample_is_lost_as_root_or_as_a_plain_user() {
    let scratch = build_chains("-DMILLISECONDS=900");
    scratch.install_rperf();
    scratch.write("busy", "for _ in $(seq $(nproc)); do ./chains plain & done; wait");
    let record = "rm -f perf.data; exec ./rperf record -o perf.data -e cpu-clock -F 4000 -g sh busy";
    for (is_root, limit, lost_per_thousand) in [(true, "", 0), (false, "", 0), (false, "ulimit -l 64;", 1)] {
        let mut command = if is_root { scratch.command("bash", "-c") } else { scratch.plain_user("bash", "-c") };
        let recorded = run(command.arg(format!("{limit} {record}")));
        let context = format!("root: {is_root}, {limit}\n{}", recorded.stderr);
        assert!(recorded.status == 0 && complete_share(&recorded.stderr) >= 99.0, "{context}");
        let (samples, lost) = counts(&scratch);
        assert!(samples > 2000 && lost * 1000 <= samples * lost_per_thousand, "{lost} of {samples} lost; {context}");
    }
}
