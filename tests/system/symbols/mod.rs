//! Names from real recordings, and names compared with perf's.

mod lasting;
mod like_perf;
mod runtimes;

use crate::support::Scratch;

/// The share of a recording's samples whose `DSO FUNCTION` holds `words`, and what rperf said.
fn share_of(scratch: &Scratch, words: &str) -> (f64, String) {
    let run = scratch.rperf("report --stdio --no-children -g none -s dso,sym -t | -i perf.data");
    let (notices, report) = (run.stderr.clone(), run.ok());
    let rows = report.lines().filter(|row| !row.starts_with('#') && row.contains(words));
    (rows.map(|row| row.split(['%', '|']).next().unwrap().trim().parse::<f64>().unwrap()).sum(), notices + &report)
}

#[track_caller]
fn assert_share(scratch: &Scratch, words: &str, least: f64) {
    let (share, output) = share_of(scratch, words);
    assert!(share >= least, "{words} has {share}%:\n{output}");
}
