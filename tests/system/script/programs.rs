//! Real programs, recorded by perf.

use regex_lite::Regex;

use super::compare::{assert_agree, record, same, with_vdso_last, workload};
use crate::support::{REFERENCE_PERF, RPERF, Scratch, assert_same_text, run};

#[test]
fn a_cpu_loop() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    record(&scratch, "-k monotonic ./spin 100");
    assert!(same(&scratch, "script").contains(" leaf+0x"));
    for arguments in [
        "script --header -I --ns -F +pid,+misc,+tod,+dsoff",
        "script --show-task-events --show-mmap-events --show-round-events",
        "script -D",
        "report -D",
        "script --dump-unsorted-raw-trace",
        "evlist -v",
        "evlist --freq",
        "buildid-list -i spin",
        "buildid-list --kernel",
        "buildid-list --kernel-maps",
    ] {
        same(&scratch, arguments);
    }
    for arguments in ["buildid-list", "buildid-list --with-hits"] {
        assert_same_text(arguments, &with_vdso_last(&scratch.perf(arguments).ok()), &scratch.rperf(arguments).ok());
    }
    assert!(same(&scratch, "script -S leaf -F +srcline").contains("\n  spin.c:"));
    assert!(same(&scratch, "script -S leaf -F ip,srcline --full-source-path").contains("/workloads/spin.c:"));
    assert!(same(&scratch, "script -S leaf -F +srccode").contains("sink = sink * 31"));
    assert!(same(&scratch, "script -S leaf -F +insn,+insnlen").contains(" insn: "));
}

#[test]
fn unwound_stacks_have_inline_frames() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    record(&scratch, "--call-graph dwarf -e cpu-clock:u ./spin 50");
    let text = same(&scratch, "script -S leaf");
    assert!(text.contains(" mix+0x") && text.contains(" (inlined)\n") && text.contains(" heavy+0x"), "{text}");
    assert!(!same(&scratch, "script -S leaf --force --no-inline").contains("(inlined)"));
    let with_lines = "script -S leaf --inline -F +srcline";
    let (perfs, ours) = (scratch.perf(with_lines).ok(), scratch.rperf(with_lines).ok());
    // perf finds no line for one address of the loop, which is seldom sampled. addr2line gives this one.
    let lost_line = Regex::new(r"(\t +[0-9a-f]+ )leaf(\+0x\w+)( .*\n)  spin\[\w+\]\n").unwrap();
    let perfs = lost_line.replace_all(&perfs, "${1}mix$2\n  spin.c:8 (inlined)\n${1}leaf$2$3  spin.c:13\n");
    assert_agree(with_lines, &perfs, &ours);
    assert!(ours.contains("\n  spin.c:8 (inlined)\n"));
    assert!(!same(&scratch, "script -S leaf --stop-bt heavy,light").contains(" main+0x"));
    assert!(!same(&scratch, "script -S leaf --max-stack 2").contains(" main+0x"));
    same(&scratch, "script -S leaf -F ip,uregs");
}

#[test]
fn ten_threads_that_write_files() {
    let scratch = Scratch::new();
    workload(&scratch, "writers");
    record(&scratch, "-g -F 15000 ./writers 24");
    let text = same(&scratch, "script --no-inline");
    assert!(text.contains("writer-9") && text.contains(" vfs_write+0x"));
    same(&scratch, "script --no-inline -F +pid --show-task-events");
    same(&scratch, "script --hide-call-graph --fields time,event,ip,sym,dso");

    let with_threads = |count| run(scratch.command(RPERF, "script").env("RPERF_THREADS", count)).ok();
    assert_same_text("one thread and many", &with_threads("1"), &with_threads("7"));
}

#[test]
fn a_sleeping_process_that_forks() {
    let scratch = Scratch::new();
    workload(&scratch, "sleeper");
    // Ctrl-C comes once recording is on and five more children have come and gone.
    let script = format!(
        "set -m; mkfifo control ack lines; exec 3<>control 4<>ack 5<>lines
        ./sleeper >&5 & sleeper=$!
        read -r <&5
        {} record -q --no-bpf-event -o perf.data -g --switch-events -D -1 --control fd:3,4 -p $sleeper & perf=$!
        echo enable >&3; read -r -t 50 <&4
        while read -r -t 0 <&5; do read -r <&5; done
        for _ in 1 2 3 4 5; do read -r -t 10 <&5; done
        kill -INT $perf; wait $perf; kill $sleeper",
        *REFERENCE_PERF
    );
    scratch.shell(&script).ok();
    assert!(same(&scratch, "script --no-inline").contains(" work+0x"));
    let text = same(&scratch, "script -G --show-switch-events --show-task-events --show-mmap-events");
    assert!(text.contains("PERF_RECORD_SWITCH OUT") && text.contains("PERF_RECORD_FORK"));
}

#[test]
fn tracepoints_beside_samples() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    scratch.write("run", "./spin 5; sleep 0.01; ./spin 5; sleep 0.01");
    record(&scratch, "-g -e sched:sched_switch -e sched:sched_process_exec -e {cpu-clock,faults} sh run");
    assert!(same(&scratch, "script --no-inline").contains("sched:sched_switch: prev_comm="));
    for arguments in [
        "script -G -L",
        "script -G --Latency -F trace:comm,cpu,trace -F sw:",
        "script -G --switch-on sched:sched_process_exec --switch-off sched:sched_switch",
        "script -G --switch-on sched:sched_process_exec --show-on-off-events",
        "script --header-only --show-info",
        "evlist --verbose --trace-fields",
        "evlist --group",
    ] {
        same(&scratch, arguments);
    }
}

#[test]
fn memory_fields_and_counter_groups() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    let sampled = "-d -W --phys-data --data-page-size --code-page-size --all-cgroups --namespaces -I";
    record(&scratch, &format!("-e page-faults -c 1 {sampled} ./spin 1"));
    same(&scratch, "script --header -F +addr,+data_src,+weight,+phys_addr,+data_page_size");
    same(&scratch, "script -F ip,iregs,cgroup,code_page_size,ins_lat,retire_lat");
    let text = same(&scratch, "script -F comm --show-cgroup-events --show-namespace-events");
    assert!(text.contains("PERF_RECORD_CGROUP") && text.contains("PERF_RECORD_NAMESPACES"));

    record(&scratch, "-e {cpu-clock,faults}:S ./spin 20");
    assert!(same(&scratch, "script").contains(" faults: "));
    same(&scratch, "script --dump-raw-trace");
}

#[test]
fn a_pipe() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    scratch.write("perf.data", scratch.perf("record -q --no-bpf-event -o - ./spin 20").bytes);
    let text = same(&scratch, "script --header -I");
    let piped = scratch.shell("cat perf.data | $RPERF script").ok();
    assert!(!piped.is_empty() && text.ends_with(&piped));
}
