//! The options that pick samples or change times.

use super::compare::{record, same, workload};
use crate::support::{Scratch, assert_same_text};

#[test]
fn filters_pick_what_perfs_do() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    scratch.write("run", "./spin 30 & ./spin 30; wait");
    record(&scratch, "--sample-cpu -e cpu-clock sh run");
    let first = scratch.rperf("script -S leaf -c spin -F pid,cpu,time,ip").ok();
    let [pid, cpu, time, ip] = first.split_whitespace().take(4).collect::<Vec<_>>()[..] else { panic!("{first}") };
    let (cpu, time) = (cpu.trim_matches(['[', ']']).parse::<u32>().unwrap(), time.trim_end_matches(':'));
    for filter in [
        format!("--pid {pid}"),
        format!("--tid {pid}"),
        format!("--cpu {cpu}"),
        format!("--time {time},"),
        "--time 0%-10%,50%-100%".to_owned(),
        "--dsos spin --comms spin --symbols leaf,heavy".to_owned(),
        format!("--dsos spin -S 0x{ip}"),
        format!("--dsos spin -S {ip} --addr-range 8"),
        "--dsos spin --reltime".to_owned(),
        "--deltatime".to_owned(),
    ] {
        same(&scratch, &format!("script -F +pid {filter}"));
    }
}

#[test]
fn each_event_can_go_to_its_own_file() {
    let scratch = Scratch::new();
    workload(&scratch, "spin");
    record(&scratch, "-e cpu-clock,faults ./spin 20");
    let dumps = || ["cpu-clock", "faults"].map(|event| scratch.read(&format!("perf.data.{event}.dump"))).concat();
    let summary = scratch.rperf("script -F time,event,ip --per-event-dump").ok();
    let ours = dumps();
    assert!(summary.contains("perf.data.faults.dump (") && ours.contains("faults:"), "{summary}");
    scratch.perf("script -F time,event,ip --per-event-dump").ok();
    assert_same_text("the files", &dumps(), &ours);
}
