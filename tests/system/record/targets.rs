//! What is sampled, and how a recording ends.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;
use rperf::perfdata::{AttrFlags, CpuMode, RecordType};
use rperf::sys::procfs;

use super::{Background, Recorded, is_running, record, wait_until, workshop};
use crate::support::{RPERF, Scratch, run};

#[test]
fn the_workload_keeps_its_input_status_signals_and_limits() {
    let scratch = Scratch::new();
    assert_eq!(scratch.shell("echo hello | $RPERF record -o out.data cat").ok(), "hello\n");
    assert_eq!(scratch.shell("$RPERF record -o out.data sh -c 'exit 7'").status, 7);
    let mut killed = Background::spawn(scratch.command(RPERF, "record -q -o out.data sh -c").arg("kill -USR1 $$"));
    assert_eq!(killed.wait(), -(Signal::SIGUSR1 as i32));
    let state = "sh -c 'grep -E \"^Sig(Ign|Blk)\" /proc/self/status; ulimit -n; ls /proc/self/fd'";
    let setup = "trap '' INT HUP; ulimit -Sn 200; env --block-signal=CHLD";
    let alone = scratch.shell(&format!("{setup} {state}")).ok();
    assert_eq!(scratch.shell(&format!("{setup} $RPERF record -o out.data {state}")).ok(), alone);
}

#[test]
fn an_attached_process_is_followed_into_new_threads_until_a_signal_or_its_end() {
    let scratch = workshop();
    let mut work = Background::work(&scratch, "idle 2");
    for ending in [Some(Signal::SIGINT), Some(Signal::SIGTERM), None] {
        let mut recorder = Background::recorder(&scratch, &format!("-g --pid {}", work.pid()));
        work.compute(40);
        match ending {
            Some(signal) => recorder.stop(signal),
            None => assert_eq!((work.wait(), recorder.wait()), (0, 0)),
        }
        let recorded = Recorded::read(&scratch, "out.data");
        recorded.assert_sampled_ms(40);
        assert!(recorded.warnings.is_empty() && recorded.samples().iter().all(|it| it.who.pid == work.pid()));
    }
    assert!(scratch.perf("script -F ip,sym -G -i out.data").ok().matches(" compute").count() > 40);
}

#[test]
fn new_threads_are_left_out_without_inheritance() {
    let scratch = workshop();
    let mut work = Background::work(&scratch, "idle 0");
    let pid = work.pid();
    for (options, follows) in
        [("--tid", false), ("--inherit -t", true), ("--no-inherit -p", false), ("--per-thread -p", false)]
    {
        let mut recorder = Background::recorder(&scratch, &format!("{options} {pid}"));
        work.compute(20);
        recorder.stop(Signal::SIGINT);
        let recorded = Recorded::read(&scratch, "out.data");
        assert_eq!(recorded.samples().iter().any(|it| it.who.tid != pid), follows, "{options}");
    }
    let per_thread = record(&scratch, "--per-thread ./work spin 30");
    per_thread.assert_sampled_ms(30);
    assert_eq!(per_thread.header.events[0].ids.len(), 1);
    let mut recorder = Background::recorder(&scratch, &format!("-t {pid}"));
    assert_eq!((work.wait(), recorder.wait()), (0, 0));
}

#[test]
fn whole_cpus_are_sampled() {
    let scratch = workshop();
    let last = *rperf::sys::sysfs::online_cpus().unwrap().last().unwrap();
    let everywhere = record(&scratch, "--all-cpus ./work spin 30");
    assert!(everywhere.maps_the_workload() && everywhere.count(RecordType::COMM) > 10);
    let one = record(&scratch, &format!("--cpu {last} taskset -c {last} ./work spin 30"));
    assert!(one.samples().len() > 50 && one.samples().iter().all(|it| it.who.cpu == last as i32));
}

#[test]
fn a_users_processes_are_sampled() {
    const USER: u32 = 54321;
    let scratch = workshop();
    let mut theirs = Background::spawn(scratch.command(scratch.path("work"), "idle 0").uid(USER));
    theirs.expect("ready");
    let mut ours = Background::work(&scratch, "idle 0");
    let mut recorder = Background::recorder(&scratch, &format!("--uid {USER}"));
    theirs.compute(30);
    ours.compute(30);
    recorder.stop(Signal::SIGINT);
    let recorded = Recorded::read(&scratch, "out.data");
    recorded.assert_sampled_ms(30);
    assert!(recorded.samples().iter().all(|it| it.who.pid == theirs.pid()));
}

#[test]
fn a_plain_user_gets_user_stacks_and_the_cause_of_a_refusal() {
    let scratch = workshop();
    let rperf = scratch.install_rperf();
    run(&mut scratch.plain_user(&rperf, "record -g -o out.data ./work spin 50")).ok();
    let recorded = Recorded::read(&scratch, "out.data");
    recorded.assert_sampled_ms(50);
    assert!(recorded.samples().iter().any(|it| it.cpu_mode() == CpuMode::User && it.callchain.len() > 4));
    if procfs::kernel_setting("perf_event_paranoid") >= Some(2) {
        assert!(recorded.attr().flags.contains(AttrFlags::EXCLUDE_KERNEL));
        run(&mut scratch.plain_user(&rperf, "record -a -o out.data true")).fails_with("perf_event_paranoid");
    }
    run(&mut scratch.plain_user(&rperf, "record --realtime 5 -o out.data true")).fails_with("CAP_SYS_NICE");
}

#[test]
fn five_thousand_threads_are_attached_to_under_a_low_soft_limit() {
    let scratch = workshop();
    let mut work = Background::work(&scratch, "idle 5000");
    let line = format!("ulimit -Sn 256; exec {RPERF} record -g -o out.data -p {}", work.pid());
    let mut recorder = Background::recording(&scratch, scratch.command("bash", "-c").arg(line));
    work.compute(50);
    recorder.stop(Signal::SIGINT);
    let recorded = Recorded::read(&scratch, "out.data");
    recorded.assert_sampled_ms(50);
    assert_eq!(recorded.count(RecordType::COMM), 5001);
}

#[test]
fn a_hard_limit_on_descriptors_is_named() {
    let scratch = workshop();
    scratch.install_rperf();
    let mut work = Background::spawn(&mut scratch.plain_user(scratch.path("work"), "idle 100"));
    work.expect("ready");
    let line = format!("ulimit -n 64; ./rperf record -o out.data -p {} true", work.pid());
    run(scratch.plain_user("bash", "-c").arg(line)).fails_with("limit on open files is 64");
}

#[test]
fn threads_that_start_during_the_attach_are_each_sampled_once() {
    const THREADS: usize = 1500;
    let scratch = workshop();
    let mut work = Background::work(&scratch, &format!("chain {THREADS}"));
    wait_until("some threads run", || procfs::threads(work.pid()).unwrap().len() > 100);
    let mut recorder =
        Background::recorder(&scratch, &format!("-m 4M -e syscalls:sys_enter_getppid -p {}", work.pid()));
    work.expect("started");
    work.signal(Signal::SIGUSR1);
    assert_eq!((work.wait(), recorder.wait()), (0, 0));
    let mut calls: HashMap<i32, usize> = HashMap::new();
    Recorded::read(&scratch, "out.data").samples().iter().for_each(|it| *calls.entry(it.who.tid).or_default() += 1);
    assert_eq!(calls.len(), THREADS);
    assert!(calls.values().all(|&count| count == 10), "{calls:?}");
}

#[test]
fn the_workload_never_outlives_the_recorder() {
    let scratch = Scratch::new();
    for (signal, script) in [
        (Signal::SIGTERM, "echo $$; exec sleep 1000"),
        (Signal::SIGKILL, "echo $$; exec sleep 1000"),
        (Signal::SIGINT, "echo $$; kill -STOP $$"),
    ] {
        let mut recorder =
            Background::recording(&scratch, scratch.command(RPERF, "record -o out.data sh -c").arg(script));
        let workload = recorder.read_line().parse().unwrap();
        recorder.stop(signal);
        wait_until("the workload ended", || !is_running(workload));
    }
}
