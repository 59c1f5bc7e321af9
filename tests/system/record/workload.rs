//! What the command keeps, and what stays apart from it.

use crate::support::Scratch;

#[test]
fn an_ignored_sigpipe_stays_ignored() {
    let line = "grep SigIgn /proc/self/status";
    let lines = Scratch::new().shell(&format!("trap '' PIPE; {line}; $RPERF record -q -o perf.data {line}")).ok();
    let (alone, recorded) = lines.split_once('\n').unwrap();
    assert_eq!(alone, recorded.trim_end());
}

#[test]
fn its_output_stays_out_of_a_recording_to_dev_stdout() {
    let run = Scratch::new().shell("$RPERF record -q -o /dev/stdout echo hello | $RPERF report --stats");
    assert_eq!(run.stderr, "hello\n");
}

#[test]
fn an_orphan_keeps_its_name_in_later_files() {
    let scratch = Scratch::new();
    scratch.compile("cc -O1", "workloads/spin.c");
    scratch.shell("$RPERF record -q -o part --switch-output=1s sh -c '(./spin 1500 &); sleep 1.7'").ok();
    let last = scratch.shell("$RPERF report -q -s comm -i $(ls part.* | sed -n 2p)").ok();
    assert!(last.contains("spin") && !last.contains(" :"), "{last}");
    let tasks = scratch.shell("$RPERF script --show-task-events -F comm -i $(ls part.* | sed -n 2p)").ok();
    assert!(!tasks.contains(":1/1\n"), "an older process is described: {tasks}");
}

#[test]
fn under_stat_it_may_clean_up_after_ctrl_c() {
    let scratch = Scratch::new();
    scratch.write("careful", "trap 'sleep 0.2; echo cleaned; exit 7' INT; touch ready; sleep 20");
    let script = "set -m; $RPERF stat -n -e cs env --default-signal sh careful & until [ -e ready ]; do sleep 0.05; done; sleep 0.2; kill -INT -$!; wait $!";
    let run = scratch.shell(script);
    assert_eq!((run.status, run.stdout.as_str()), (7, "cleaned\n"), "{}", run.stderr);
    assert!(run.stderr.contains(" cs "), "{}", run.stderr);
}
