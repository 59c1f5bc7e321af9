//! `report` against the reference perf, on files that perf recorded.

mod canonical;
mod programs;
mod recordings;

use crate::support::{Run, Scratch, assert_same_text};

/// Fails unless both tools printed the same report.
#[track_caller]
fn assert_same_output(perf: Run, rperf: Run) {
    let line = rperf.line.clone();
    let (mut perf, mut rperf) = (perf.ok(), rperf.ok());
    if ["Children", "Source Symbol", "Source Address", "Target Symbol", "-                   \n"]
        .iter()
        .any(|header| perf.contains(header))
    {
        (perf, rperf) = (canonical::without_levels(&perf), canonical::without_levels(&rperf));
    }
    let (perf, rperf) = canonical::pair(&perf, &rperf);
    assert_same_text(&line, &perf, &rperf);
}

/// Compares the reports of `perf.data` for each line of options, and fails at the end if any differed.
fn assert_same_reports(scratch: &Scratch, lines: &[impl AsRef<str>]) {
    let differs = |options: &&str| {
        let arguments = format!("report --stdio {options}");
        let (perf, rperf) = (scratch.perf(&arguments), scratch.rperf(&arguments));
        std::panic::catch_unwind(|| assert_same_output(perf, rperf)).is_err()
    };
    let different: Vec<&str> = lines.iter().map(AsRef::as_ref).filter(differs).collect();
    assert!(different.is_empty(), "these differ: {different:#?}");
}
