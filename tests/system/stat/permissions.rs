//! Refusals name their real cause. Those that depend on a sysctl are tested in a guest.

use crate::support::{RPERF, Scratch, run};

#[test]
fn a_seccomp_filter_is_named() {
    let scratch = Scratch::new();
    let filtered = scratch.compile("cc", "stat/filtered.c");
    run(&mut scratch.command(&filtered, &format!("{RPERF} stat true"))).fails_with("a seccomp filter forbids");
    let doctor = run(&mut scratch.command(&filtered, &format!("{RPERF} doctor"))).ok();
    assert!(
        doctor.starts_with("own processes        limited  a seccomp filter") && doctor.contains("--cap-add"),
        "{doctor}"
    );
}

#[test]
fn another_users_process_is_named() {
    let scratch = Scratch::new();
    let arguments = format!("stat -e cs -p {} true", std::process::id());
    run(&mut scratch.plain_user(scratch.install_rperf(), &arguments)).fails_with("belongs to another user, root");
}

#[test]
fn a_plain_user_gets_the_part_that_is_allowed() {
    let scratch = Scratch::new();
    let rperf = scratch.install_rperf();
    let rows = run(&mut scratch.plain_user(&rperf, "stat -a --per-thread -x, --log-fd 1 -e task-clock sleep 0.1")).ok();
    assert!(rows.lines().any(|row| row.starts_with("rperf-") && row.contains(",msec,task-clock")), "{rows}");
    assert!(run(&mut scratch.plain_user(&rperf, "list --raw-dump sw tracepoint")).ok().contains("task-clock"));
}

#[test]
fn limits_of_the_process_and_the_cpu_are_named() {
    let scratch = Scratch::new();
    scratch
        .shell("ulimit -n 40; $RPERF stat -e 'syscalls:sys_enter_s*' true")
        .fails_with("the limit on open files is 40");
    let many: Vec<String> = (1..=17).map(|n| format!("mem:{:#x}:w", n * 4096)).collect();
    scratch.rperf(&format!("stat -e {} true", many.join(","))).fails_with("breakpoint registers are all in use");
}

#[test]
fn root_may_do_what_needs_no_hardware() {
    let doctor = Scratch::new().rperf("doctor").ok();
    for name in
        ["own processes", "kernel samples", "system-wide", "tracepoints", "locked memory", "perf_event_paranoid"]
    {
        assert!(doctor.contains(&format!("{name:20} ok ")), "{doctor}");
    }
}
