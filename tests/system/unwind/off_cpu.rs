//! `record --off-cpu`.

use std::time::{Duration, Instant};

use super::known::{Stack, read_with_perf};
use super::record;
use crate::support::{Scratch, run};

const WAITING: &str = "offcpu-time";

/// The seconds of an event whose stacks hold these functions in a row.
fn seconds(stacks: &[Stack], event: &str, functions: &[&str]) -> f64 {
    let matching = stacks.iter().filter(|stack| {
        stack.event.starts_with(event) && stack.functions.windows(functions.len()).any(|run| run == functions)
    });
    matching.map(|stack| stack.period as f64 / 1e9).sum()
}

/// From the output of `script -F event,period`.
fn nanoseconds_waited(periods: &str) -> u64 {
    let waits = periods.lines().filter(|line| line.contains(WAITING));
    waits.map(|line| line.split_whitespace().next().unwrap().parse::<u64>().unwrap()).sum()
}

fn build(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile(&format!("cc -O2 -pthread {flags}"), "unwind/waiting.c");
    scratch
}

#[test]
fn three_parts_sleep_and_one_part_work_is_75_percent_waiting() {
    let scratch = build("");
    record(&scratch, "--off-cpu ./waiting 4");
    let stacks = read_with_perf(&scratch, "perf.data");
    let (waiting, running) = (seconds(&stacks, WAITING, &["nap", "main"]), seconds(&stacks, "cpu-clock", &["main"]));
    let share = 100.0 * waiting / (waiting + running);
    assert!((72.0..=78.0).contains(&share), "{waiting} s waiting and {running} s running");
    assert!(seconds(&stacks, WAITING, &["compute"]) < 0.02, "being preempted is not waiting");
    assert!(seconds(&stacks, WAITING, &["stuck", "forever"]) > 1.5);
    assert!(scratch.old_perf("report --stdio").ok().contains(WAITING));

    let wall = scratch.rperf("report --stdio --wall -g none --sort symbol --comms waiting --percentage relative").ok();
    let row = wall.lines().find(|row| row.contains("[.] nap ")).unwrap_or_else(|| panic!("{wall}"));
    let share: f64 = row.trim().split('%').next().unwrap().parse().unwrap();
    assert!((72.0..=78.0).contains(&share), "{wall}");
}

#[test]
fn system_wide_it_leaves_out_kernel_threads() {
    let scratch = build("");
    record(&scratch, "--off-cpu -a ./waiting 1");
    let mut waits = read_with_perf(&scratch, "perf.data");
    waits.retain(|stack| stack.event.starts_with(WAITING));
    assert!(waits.iter().all(|wait| !wait.functions.is_empty() && !wait.thread.starts_with("swapper")));
    assert!(seconds(&waits, WAITING, &["nap", "main"]) >= 0.29);
}

#[test]
fn a_thread_that_never_runs_while_attached_waits_all_the_time() {
    // The kernel does not show such a thread's frame pointer, which this build's tables rely on.
    let scratch = build("-fno-omit-frame-pointer");
    let mut target = scratch.command("./waiting", "1000").spawn().unwrap();
    let is_stuck = || {
        let mut threads = std::fs::read_dir(format!("/proc/{}/task", target.id())).unwrap();
        threads
            .any(|thread| std::fs::read_to_string(thread.unwrap().path().join("stat")).unwrap().contains("(forever) S"))
    };
    while !is_stuck() {
        std::thread::sleep(Duration::from_millis(5));
    }
    let start = Instant::now();
    let recorded = scratch.rperf(&format!("record -o perf.data --off-cpu -p {} sleep 0.6", target.id()));
    let elapsed = start.elapsed().as_secs_f64();
    target.kill().and_then(|()| target.wait()).unwrap();
    recorded.ok();
    let waited = seconds(&read_with_perf(&scratch, "perf.data"), WAITING, &["stuck", "forever"]);
    assert!((0.5..elapsed).contains(&waited), "{waited} s of {elapsed}");
}

#[test]
fn a_time_namespace_does_not_lengthen_waits() {
    let scratch = Scratch::new();
    let waiting = "sleep 5 & $RPERF record -o perf.data --off-cpu -p $! sleep 0.4; kill $!";
    scratch.shell(&format!("unshare --time --monotonic 1000 --fork sh -c '{waiting}'")).ok();
    let periods = scratch.rperf("script -G -F event,period").ok();
    assert!((300_000_000..2_000_000_000).contains(&nanoseconds_waited(&periods)), "{periods}");
}

#[test]
fn it_says_which_privilege_it_needs() {
    let scratch = Scratch::new();
    let recorded = run(&mut scratch.plain_user(scratch.install_rperf(), "record -o perf.data --off-cpu true"));
    let paranoid: i32 =
        std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap();
    if paranoid >= 2 {
        recorded.fails_with("perf_event_paranoid");
    } else {
        recorded.ok();
    }
}

#[test]
fn a_wait_that_began_during_the_delay_counts_and_partial_targets_are_refused() {
    let scratch = Scratch::new();
    record(&scratch, "--off-cpu -D 200 sleep 0.8");
    let periods = scratch.rperf("script -G -F event,period").ok();
    assert!((300_000_000..900_000_000).contains(&nanoseconds_waited(&periods)), "{periods}");
    scratch.rperf("record -o perf.data --off-cpu -C 0 true").fails_with("-C");
}

#[test]
fn a_child_born_during_the_delay_waits_and_an_older_one_is_left_out() {
    let scratch = Scratch::new();
    let script = "cp /bin/sleep older; cp /bin/sleep newer; mkfifo gate
        sh -c './older 3 & read _ <gate; ./newer 1.5; kill $!' & sleep 0.2
        $RPERF record -o perf.data --off-cpu -D 700 -p $! -- sh -c 'sleep 0.1; echo >gate; sleep 1.2'; wait";
    scratch.shell(script).ok();
    let waits = scratch.rperf("script -G -F comm,event").ok();
    let waited = |name: &str| waits.lines().any(|line| line.contains(name) && line.contains(WAITING));
    assert!(waited("newer") && !waited("older"), "{waits}");
}

#[test]
fn running_time_comes_from_the_clock_and_waits_keep_their_length() {
    let scratch = build("");
    record(&scratch, "--off-cpu --no-period ./waiting 1");
    assert!(seconds(&read_with_perf(&scratch, "perf.data"), WAITING, &["nap", "main"]) >= 0.29);
    scratch.rperf("record -q -o perf.data --off-cpu -e page-faults,cpu-clock ./waiting 1").ok();
    let running = |options: &str| scratch.rperf(&format!("report -q -g none --no-children -F period,{options}")).ok();
    let clock =
        running("comm").split_whitespace().filter_map(|it| it.parse::<u64>().ok()).filter(|&it| it > 10_000_000).min();
    assert!(running("state --wall").contains(&format!("{}  running", clock.unwrap())));
    scratch.rperf("record -q -o perf.data --off-cpu -e page-faults ./waiting 1").ok();
    scratch.rperf("report --wall").fails_with("needs a clock event");
}
