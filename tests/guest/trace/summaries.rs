//! `ftrace latency` and `ftrace profile`.

use super::{NEW, RETVAL, all};

/// The labels of a histogram or its statistics, with the width of each line.
fn frame(text: &str) -> Vec<(&str, usize)> {
    text.lines().map(|line| (line.split(['|', ':']).next().unwrap(), line.len())).collect()
}

fn bucket_counts(text: &str) -> Vec<u64> {
    text.lines().filter_map(|line| line.split('|').nth(1)?.trim().parse().ok()).collect()
}

#[test]
fn latency_counts_every_call_in_perfs_layout() {
    for guest in all() {
        let text = guest.text("latency");
        assert_eq!(bucket_counts(&text).iter().sum::<u64>(), 200);
        assert!(text.ends_with(" 200\n"), "{text}");
    }
    // With --bucket-range, --min-latency, --max-latency and -n.
    for step in ["latency", "latency-linear", "latency-bounded"] {
        assert_eq!(frame(&NEW.text(step)), frame(&NEW.text(&format!("perf-{step}"))));
    }
    let text = RETVAL.text("latency-pid");
    assert!(text.contains("(in nsec)") && !bucket_counts(&text).contains(&0), "--hide-empty: {text}");
}

/// Each row's total, average, maximum and count, and its name.
fn rows(text: &str) -> Vec<([f64; 4], String)> {
    let row = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        ([0, 1, 2, 3].map(|column| words[column].parse().unwrap()), words[4].to_owned())
    };
    text.lines().skip(1).map(row).collect()
}

#[test]
fn profile_sorts_perfs_table() {
    let ends = |text: String| text.lines().map(|line| line[34..].to_owned()).collect::<Vec<_>>();
    assert_eq!(ends(NEW.text("profile")), ends(NEW.text("perf-profile")));
    for (column, key) in ["total", "avg", "max", "count"].into_iter().enumerate() {
        let rows = rows(&RETVAL.text(&format!("profile-{key}")));
        assert!(rows.is_sorted_by(|one, other| one.0[column] >= other.0[column]), "-s {key}");
    }
    let rows = rows(&RETVAL.text("profile-name"));
    let count = |function| rows.iter().find(|(_, name)| name == function).map(|(numbers, _)| numbers[3]);
    assert!(rows.is_sorted_by_key(|(_, name)| name));
    assert_eq!(["ksys_read", "rw_verify_area", "read_zero"].map(count), [Some(7.0), None, None]);
}

#[test]
fn sleep_counts_unless_it_is_left_out() {
    let total = |step| rows(&RETVAL.text(step))[0].0[0];
    assert!(total("asleep") >= 200_000.0 && total("awake") < total("asleep") - 100_000.0);
}
