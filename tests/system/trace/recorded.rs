//! Real events, through `record`, `script` and `report`.

use std::sync::LazyLock;

use super::assert_same_events;
use crate::support::{Scratch, assert_same_text, shared_recordings};

/// Closing a tracepoint takes the kernel a while, so these are a few of each system. The others' are made up.
const EVENTS: &str = "sched:sched_switch,sched:sched_wak*,sched:sched_process_*,syscalls:sys_*_openat,\
    syscalls:sys_enter_write,raw_syscalls:*,kmem:kmalloc,kmem:kfree,kmem:mm_page_alloc,kmem:rss_stat,block:block_rq_i*,\
    block:block_bio_queue,filemap:mm_filemap_*_page_cache,timer:hrtimer_start,timer:timer_start,irq:softirq_*,signal:*,\
    net:net_dev_*xmit,net:netif_rx";

/// Holds rperf's recording as `perf.data`.
static RECORDED: LazyLock<Scratch> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.compile("cc -O1", "trace/busy_kernel.c");
    scratch.rperf(&format!("record -o perf.data -e {EVENTS} ./busy_kernel")).ok();
    scratch
});

#[test]
fn script_prints_rperfs_recording_as_perf_does() {
    let text = RECORDED.rperf("script -i perf.data").ok();
    for wanted in
        ["next_comm=", "\"written\", flags: O_WRONLY|O_CREAT", "gfp_flags=GFP_", "sig=10", "dev=lo", "[action=NET_RX]"]
    {
        assert!(text.contains(wanted), "no '{wanted}'");
    }
    assert!(text.contains("({0x68,0x69"), "perf cannot print a write's data, but rperf can");
    assert_same_events(&RECORDED.perf("script -i perf.data").ok(), &text);
    assert_eq!(RECORDED.old_perf("script -i perf.data -F event").ok().lines().count(), text.lines().count());
}

#[test]
fn script_prints_perfs_recording_as_perf_does() {
    let events = "sched:sched_switch,kmem:kmalloc,raw_syscalls:sys_enter,signal:signal_generate";
    RECORDED.perf(&format!("record -o theirs.data -e {events} ./busy_kernel")).ok();
    let text = RECORDED.rperf("script -i theirs.data").ok();
    assert!(text.contains("call_site=") && !text.contains("call_site=0x"));
    assert_same_text("script", &RECORDED.perf("script -i theirs.data").ok(), &text);
}

#[test]
fn other_machines_recordings_print_as_in_perf() {
    let scratch = Scratch::new();
    for name in ["tracepoint-userevents-6.6.data", "pipe-tracepoint-userevents.data"] {
        let arguments = format!("script -f -F trace:time,event,trace -i {}", shared_recordings().join(name).display());
        let text = scratch.rperf(&arguments).ok();
        assert!(text.contains("prev_comm=perf") && text.contains("eventheader_flags=7"));
        assert_same_text(name, &scratch.perf(&arguments).ok(), &text);
    }
}

/// The headings and rows of a report. Rows with equal shares come in no fixed order in perf.
fn rows(report: &str) -> String {
    let is_kept = |line: &&str| line.starts_with("# Overhead") || !line.is_empty() && !line.starts_with('#');
    let mut rows: Vec<&str> = report.lines().filter(is_kept).map(str::trim_end).collect();
    rows.sort();
    rows.join("\n")
}

#[test]
fn report_sorts_by_trace_and_by_field_as_perf_does() {
    for (event, sorts) in [
        ("sched:sched_switch", ["-s trace", "-s prev_comm,prev_state", "-s trace --raw-trace", "-s sched_switch.*"]),
        ("kmem:kmalloc", ["", "-s call_site,bytes_req", "-s trace --raw-trace", "-s gfp_flags/raw"]),
        ("syscalls:sys_enter_openat", ["-s trace", "-s filename/raw", "-s trace --raw-trace", "-s __syscall_nr"]),
    ] {
        RECORDED.rperf(&format!("record -o one.data -e {event} ./busy_kernel")).ok();
        for sort in sorts {
            let arguments = format!("report -i one.data --stdio {sort}");
            let text = rows(&RECORDED.rperf(&arguments).ok());
            assert!(text.contains('%'));
            assert_same_text(&format!("{event}: {arguments}"), &rows(&RECORDED.perf(&arguments).ok()), &text);
        }
    }
}

#[test]
fn a_plain_user_is_told_how_to_get_tracefs() {
    let scratch = Scratch::new();
    let closed = scratch.path("tracefs");
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).create(&closed).unwrap();
    let mut command = scratch.plain_user(scratch.install_rperf(), "record -o x -e sched:sched_switch true");
    crate::support::run(command.env("TRACEFS_PATH", closed)).fails_with("mount -o remount,mode=750,gid=65534");
}
