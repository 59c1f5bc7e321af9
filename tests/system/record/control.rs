//! Switching sampling on and off, and going on in new files.

use std::fs::File;
use std::io::{Read, Write};

use nix::sys::signal::Signal;
use rperf::perfdata::RecordType;
use rperf::sys::procfs;

use super::{Background, Recorded, record, wait_until, workshop};
use crate::support::Scratch;

/// The files whose names have a timestamp, oldest first.
fn stamped(scratch: &Scratch) -> Vec<String> {
    let names = std::fs::read_dir(scratch.path("")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> =
        names.filter(|name| name.strip_prefix("out.data.2").is_some_and(|it| it.len() == 15)).collect();
    names.sort();
    names
}

#[test]
fn another_program_enables_disables_and_stops() {
    let scratch = workshop();
    scratch.shell("mkfifo ctl ack").ok();
    let mut work = Background::work(&scratch, "idle 0");
    let mut recorder = Background::recorder(&scratch, &format!("--pid {} -D -1 --control fifo:ctl,ack", work.pid()));
    let open = |name| File::options().read(true).write(true).open(scratch.path(name)).unwrap();
    let (mut commands, mut answers) = (open("ctl"), open("ack"));
    let mut command = |line: &str| {
        commands.write_all(line.as_bytes()).unwrap();
        let mut answer = [0; 5];
        answers.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"ack\n\0");
    };
    work.compute(100);
    command("enable\n");
    work.compute(20);
    command("disable");
    work.compute(100);
    ["ping\r\n", "evlist -F\n", "stop\n"].into_iter().for_each(command);
    assert_eq!(recorder.wait(), 0);
    Recorded::read(&scratch, "out.data").assert_sampled_ms(20);
    let log = scratch.read("log");
    assert!(
        log.starts_with("Events disabled\nEvents enabled\nEvents disabled\n") && log.contains("sample_freq=4000"),
        "{log}"
    );
}

#[test]
fn a_delay_skips_the_start_but_not_its_mappings() {
    let scratch = workshop();
    let never = record(&scratch, "--delay 100000 ./work spin 20");
    assert!(never.samples().is_empty() && never.maps_the_workload());
    let late = record(&scratch, "-k mono -D 100-200000 ./work spin 500");
    let start = late.header.features.clock_data.as_ref().unwrap().clock_ns;
    assert!(!late.samples().is_empty() && late.samples().iter().all(|it| it.who.time > start + 100_000_000));
}

#[test]
fn each_switched_file_stands_alone() {
    let scratch = workshop();
    let mut recorder = Background::recorder(&scratch, "--switch-output --switch-max-files 2 -g -z ./work idle 0");
    recorder.expect("ready");
    for switches in 1..=2 {
        recorder.compute(30);
        recorder.signal(Signal::SIGUSR2);
        wait_until("the file was switched", || scratch.read("log").matches("Dump").count() == switches);
    }
    recorder.compute(30);
    assert_eq!(recorder.wait(), 0);
    assert!(stamped(&scratch).len() == 2 && !scratch.path("out.data").exists());
    for name in stamped(&scratch) {
        Recorded::read(&scratch, &name).assert_sampled_ms(30);
        assert!(scratch.perf(&format!("script -F ip,sym -G -i {name}")).ok().matches(" compute").count() > 30);
    }
}

#[test]
fn sizes_times_and_events_switch_files() {
    for options in ["--switch-output=8K", "--switch-output=1s", "--switch-output-event syscalls:sys_enter_write"] {
        let scratch = workshop();
        let mut recorder = Background::recorder(&scratch, &format!("{options} ./work idle 0"));
        recorder.expect("ready");
        recorder.compute(100);
        wait_until(options, || !stamped(&scratch).is_empty());
        assert_eq!(recorder.wait(), 0);
        assert!(stamped(&scratch).len() >= 2);
    }
    let scratch = Scratch::new();
    scratch.rperf("record -o out.data --timestamp-filename true").ok();
    assert_eq!(stamped(&scratch).len(), 1);
}

#[test]
fn a_size_limit_ends_the_recording() {
    let scratch = workshop();
    let recorded = record(&scratch, "--max-size 64K -g ./work spin 100000");
    assert!((60_000..66_000).contains(&recorded.header.data_size) && recorded.warnings.is_empty());
}

#[test]
fn overwriting_keeps_the_newest_samples_with_their_names() {
    let scratch = workshop();
    let recorded = record(&scratch, "--overwrite -m 1 -k mono -e task-clock ./work spin 300");
    let start = recorded.header.features.clock_data.as_ref().unwrap().clock_ns;
    let most = rperf::sys::ring::page_size() / 48 * recorded.header.events[0].ids.len();
    assert!((50..=most).contains(&recorded.samples().len()));
    assert!(recorded.samples().iter().any(|it| it.who.time > start + 280_000_000));
    assert!(scratch.perf("script -F ip,sym -i out.data").ok().matches(" compute").count() > 40);

    record(&scratch, "--overwrite -g ./work spin 300").assert_sampled_ms(300);
    let _work = Background::work(&scratch, "idle 0");
    assert!(record(&scratch, "--overwrite -a sleep 0.05").maps_the_workload());
}

#[test]
fn overwritten_rings_stop_together() {
    let scratch = workshop();
    let script = "for cpu in 0 1; do taskset -c $cpu ./work spin 1500 >/dev/null & done
        $RPERF record -q -o out -C 0,1 -g --overwrite --switch-output=1s sleep 1.2; wait
        for cpu in 0 1; do $RPERF script -G -F time -C $cpu -i $(ls out.* | head -n 1) | tail -n 1; done";
    let ends = scratch.shell(script).ok();
    let ends: Vec<f64> = ends.lines().map(|time| time.trim_matches([' ', ':']).parse().unwrap()).collect();
    assert!((ends[0] - ends[1]).abs() < 0.05, "{ends:?}");
}

#[test]
fn unbuffered_recording_wakes_for_each_sample() {
    let scratch = workshop();
    let wakeups = |options: &str| {
        let said = scratch.rperf(&format!("record -o out.data -F 500 {options} ./work spin 100")).stderr;
        said.split("Woken up ").nth(1).unwrap().split(' ').next().unwrap().parse::<u32>().unwrap()
    };
    assert!(wakeups("") == 1 && wakeups("--no-buffering") > 5);
}

#[test]
fn readers_run_where_and_how_they_are_told() {
    let scratch = workshop();
    let cpus = rperf::sys::sysfs::online_cpus().unwrap();
    let readers = |options: &str| {
        let mut recorder = Background::recorder(&scratch, &format!("{options} ./work idle 0"));
        recorder.expect("ready");
        recorder.compute(20);
        let threads = procfs::threads(recorder.pid()).unwrap().into_iter();
        let readers = threads.filter(|&tid| procfs::thread_name(tid).is_ok_and(|name| name == b"rperf-drain"));
        let allowed = |tid| {
            procfs::field(&std::fs::read(format!("/proc/{tid}/status")).unwrap(), "Cpus_allowed_list")
                .map(str::to_owned)
        };
        let allowed: Vec<String> = readers.map(|tid| allowed(tid).unwrap()).collect();
        assert_eq!(recorder.wait(), 0);
        Recorded::read(&scratch, "out.data").assert_sampled_ms(20);
        allowed
    };
    let each: Vec<String> = cpus.iter().map(u32::to_string).collect();
    assert_eq!(readers("--threads"), each);
    assert_eq!(readers("--affinity cpu"), each);
    assert_eq!(readers(&format!("--threads={}/{}", each.join(","), each[0])), each[..1]);
}

#[test]
fn waits_are_recorded_as_their_own_event() {
    let scratch = Scratch::new();
    let recorded = record(&scratch, "--off-cpu sleep 0.1");
    assert_eq!(recorded.header.events[1].name, "offcpu-time");
    assert!(recorded.samples_of(1).iter().map(|it| it.period).sum::<u64>() > 50_000_000);
    assert_eq!(recorded.count(RecordType::SWITCH), 0);
}
