//! Recording when every CPU is busy, and when memory or time runs short.

use nix::sys::signal::Signal;
use rperf::perfdata::{Record, RecordType};

use super::{Background, Recorded, workshop};
use crate::support::{Scratch, run};

fn lost(recorded: &Recorded) -> u64 {
    let count = |record: rperf::perfdata::RawRecord<'_>| match record.parse().unwrap() {
        Record::Lost { count, .. } | Record::LostSamples { count } => count,
        other => panic!("{other:?}"),
    };
    let total = |kind| recorded.records(kind).into_iter().map(count).sum::<u64>();
    total(RecordType::LOST).max(total(RecordType::LOST_SAMPLES))
}

/// The share of samples lost with a deep stack on every CPU, and what rperf said. A hypervisor that holds back the
/// reader's CPU can spoil any one run, so this is the best of a few.
fn busy_loss(scratch: &Scratch, as_root: bool, setup: &str) -> (f64, String) {
    let cpus = std::thread::available_parallelism().unwrap();
    let line = format!("{setup}; ./rperf record -g -F 4000 -o out.data ./work deep {cpus} 1000");
    let mut best = (1.0, String::new());
    for _ in 0..4 {
        let mut command = if as_root { scratch.command("bash", "-c") } else { scratch.plain_user("bash", "-c") };
        let said = run(command.arg(&line)).stderr;
        let recorded = Recorded::read(scratch, "out.data");
        let share = lost(&recorded) as f64 / recorded.samples().len() as f64;
        best = if share < best.0 { (share, said) } else { best };
        if share == 0.0 {
            break;
        }
    }
    best
}

#[test]
fn nothing_is_lost_with_every_cpu_busy() {
    let scratch = workshop();
    scratch.install_rperf();
    assert_eq!(busy_loss(&scratch, true, "true").0, 0.0);
    assert_eq!(busy_loss(&scratch, false, "true").0, 0.0);
    let (share, said) = busy_loss(&scratch, false, "ulimit -l 64");
    assert!(share < 0.001 && said.contains("stack snapshots were reduced"), "{share}\n{said}");
}

#[test]
fn rings_shrink_to_what_may_be_locked() {
    let scratch = workshop();
    scratch.install_rperf();
    let line = "ulimit -l 0; ./rperf record -m 64M -o out.data ./work spin 30";
    assert!(run(scratch.plain_user("bash", "-c").arg(line)).stderr.contains("ring buffers were reduced"));
    Recorded::read(&scratch, "out.data").assert_sampled_ms(30);
}

#[test]
fn every_lost_sample_is_counted_and_shown() {
    let scratch = workshop();
    let mut work = Background::work(&scratch, "chain 200");
    work.expect("started");
    let mut recorder = Background::recorder(&scratch, &format!("-m 1 -e syscalls:sys_enter_getppid -p {}", work.pid()));
    recorder.signal(Signal::SIGSTOP);
    // The signal takes a moment to stop every thread.
    scratch
        .shell(&format!("while grep -q '^State:.[^T]' /proc/{}/task/*/status; do sleep 0.01; done", recorder.pid()))
        .ok();
    work.signal(Signal::SIGUSR1);
    work.wait();
    recorder.signal(Signal::SIGCONT);
    assert_eq!(recorder.wait(), 0);
    let recorded = Recorded::read(&scratch, "out.data");
    // The kernel counts a thread's EXIT record that finds no room as well.
    let accounted = lost(&recorded) + (recorded.samples().len() + recorded.count(RecordType::EXIT)) as u64;
    assert!(lost(&recorded) > 0 && (2000..=2201).contains(&accounted), "{accounted}");
    assert!(scratch.read("log").contains(&format!("lost {} samples", lost(&recorded))));
    assert!(scratch.perf("report --stdio -i out.data").ok().contains("# Total Lost Samples: "));
}
