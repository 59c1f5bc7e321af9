//! The command lines of tools that run perf, with rperf installed under that name.

use std::os::unix::fs::symlink;

use super::readers::{CARGO_FLAMEGRAPH, INFERNO};
use super::{weight, with_spin};
use crate::support::{REFERENCE_PERF, RPERF, Run, Scratch, assert_same_text, run, shared_recordings};

struct Installed(Scratch);

impl Installed {
    fn new() -> Self {
        let scratch = with_spin();
        symlink(RPERF, scratch.path("perf")).unwrap();
        Self(scratch)
    }

    fn shell(&self, script: &str) -> Run {
        self.0.shell(&format!("PATH=$PWD:{}:$PATH; {script}", *INFERNO))
    }

    /// Gives the output, which must be what the reference perf prints for the same line.
    #[track_caller]
    fn like_perf(&self, arguments: &str) -> String {
        let ours = self.shell(&format!("perf {arguments}")).ok();
        assert_same_text(arguments, &self.shell(&format!("{} {arguments}", *REFERENCE_PERF)).ok(), &ours);
        assert!(!ours.is_empty(), "{arguments}");
        ours
    }

    /// Starts `./spin` as `$!` for the length of the script.
    fn beside_spin(&self, script: &str) -> Run {
        self.shell(&format!("./spin 60000 & spin=$!; trap 'kill $spin' EXIT; {script}"))
    }
}

#[test]
fn cargo_flamegraph_draws_a_crate() {
    let scratch = Scratch::new();
    scratch.write(
        "Cargo.toml",
        "[package]\nname = 'busy'\nedition = '2021'\n[profile.release]\ndebug = true\n[workspace]",
    );
    let source = "#[inline(always)] fn inner(n: u64) -> u64 { std::hint::black_box(n).wrapping_mul(n) % 7 }
        #[inline(never)] fn outer() -> u64 { let mut sum = 0; for n in 0..100_000_000 { sum += inner(n) } sum }
        fn main() { println!(\"{}\", outer()) }";
    scratch.write("src/main.rs", source);
    for options in ["", "--no-inline --compression-level 3"] {
        let mut command = scratch.command(format!("{}/cargo-flamegraph", *CARGO_FLAMEGRAPH), "flamegraph");
        command.env("HOME", std::env::var_os("HOME").unwrap()).env("PERF_CONFIG", "/dev/null").env("PERF", RPERF);
        run(command.env_remove("CARGO_TARGET_DIR").args(options.split_whitespace())).ok();
        let svg = scratch.read("flamegraph.svg");
        let share = |name: &str| {
            let titles = svg.split("<title>").filter(|title| title.split(" (").next().unwrap().ends_with(name));
            titles
                .map(|title| title.split(['%']).next().unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap())
                .sum::<f64>()
        };
        assert!(share("busy::outer") > 80.0 && share("_start") > 80.0, "{options}: {}", share("busy::outer"));
        assert_eq!(share("inner") > 0.0, options.is_empty());
    }
}

#[test]
fn cargo_flamegraph_attaches_to_processes() {
    let installed = Installed::new();
    let line =
        "./spin 300 & first=$!; ./spin 300 & perf record -F 997 --call-graph dwarf,64000 -g -z=3 -o F -p $first,$!";
    installed.shell(line).ok();
    let folded = installed.shell("perf script --force --no-inline -i F | inferno-collapse-perf --tid").ok();
    let processes: std::collections::HashSet<_> = folded.lines().map(|line| line.split(';').next()).collect();
    assert!(processes.len() == 2 && folded.contains(";main;heavy;leaf "), "{folded}");
}

#[test]
fn inferno_reads_script() {
    let installed = Installed::new();
    installed.shell("perf record -g -o perf.data sh -c './spin 100; dd if=/dev/zero of=/dev/null count=100000'").ok();
    let folded = installed.shell("perf script | inferno-collapse-perf --all").ok();
    assert!(folded.contains(";main;heavy;leaf;mix") && folded.contains("_[k] "), "{folded}");
    let ours = installed.shell("perf export --format folded").ok();
    for part in ["", ";heavy;", ";mix", ";vfs_read"] {
        assert_eq!(weight(&folded, part), weight(&ours, part), "{part}");
    }
    assert!(
        installed.shell("perf script | inferno-collapse-perf | inferno-flamegraph").ok().contains("<title>heavy (")
    );
}

#[test]
fn hotspot() {
    let installed = Installed::new();
    assert!(installed.shell("perf version --build-options").ok().contains("zstd: [ on  ]"));
    let help = installed.shell("perf record --help").ok();
    assert!(help.contains("--sample-cpu") && help.contains("--switch-events"));
    let record = "perf record -o F --call-graph dwarf,8192 --aio -z --sample-cpu --mmap-pages 16M";
    let script = format!(
        "mkfifo CTL ACK; exec 3<>CTL 4<>ACK
        {record} --pid $spin -D -1 --control fifo:CTL,ACK & recorder=$!
        echo enable >&3; read -t 60 -u 4 answer; [[ $answer == ack ]] || exit
        ./spin 100; echo stop >&3; wait $recorder"
    );
    installed.beside_spin(&script).ok();
    assert!(installed.0.perf("script -i F -F cpu,ip,sym").ok().contains(" leaf\n"));
}

#[test]
fn firefox_profiler_and_speedscope() {
    let installed = Installed::new();
    installed.beside_spin("perf record -a -F 999 -g -p $spin -- ./spin 100 > perf.data").ok();
    let script = installed.shell("perf script -F +pid").ok();
    let ids = script.lines().next().unwrap().split_whitespace().nth(1).unwrap().split_once('/').unwrap();
    assert!(ids.0 == ids.1 && script.contains(" heavy+0x"), "{script}");
}

#[test]
fn jmh() {
    let installed = Installed::new();
    let stat = |options: &str| {
        let run = installed.shell(&format!("perf stat --log-fd 2 --field-separator , {options} ./spin 250"));
        assert_eq!(run.status, 0, "{}", run.stderr);
        run.stderr
    };
    let intervals = stat("--event task-clock,page-faults -I 100");
    let rows: Vec<Vec<&str>> =
        intervals.lines().filter(|line| !line.starts_with('#')).map(|it| it.split(',').collect()).collect();
    assert!(rows.len() >= 4 && rows.iter().all(|row| row[0].trim().parse::<f64>().is_ok()), "{intervals}");
    assert_eq!([rows[0][3], rows[1][3]], ["task-clock", "page-faults"]);
    assert!(stat("--detailed --detailed --detailed").contains(",task-clock,"));
    installed.shell("perf record --freq 1000 --event cpu-clock:u --output F ./spin 100").ok();
    assert!(
        installed.like_perf("script --fields time,event,ip,sym,dso --input F | grep leaf").contains("cpu-clock:u:")
    );
}

#[test]
fn llvm_profgen_and_perf2bolt() {
    let installed = Installed::new();
    std::fs::copy(shared_recordings().join("lbr-skylake-4.14.data"), installed.0.path("F")).unwrap();
    let pids = installed.like_perf("script -F pid -i F");
    let pid = pids.split_whitespace().last().unwrap();
    for arguments in [
        "script --show-mmap-events -F comm,pid",
        &format!("script --show-mmap-events -F ip,brstack --pid {pid},1"),
        "buildid-list",
        "script -F pid,event,ip",
        "script -F pid,ip,brstack",
    ] {
        installed.like_perf(&format!("{arguments} -f -i F"));
    }
    installed.like_perf("script --show-mmap-events --no-itrace -f -i F | grep PERF_RECORD");
    installed.like_perf("script --show-task-events --no-itrace -f -i F | grep PERF_RECORD");
    // perf2bolt goes on without memory samples if it finds this text.
    let missing = "Samples for 'cycles:ppp' event do not have ADDR attribute set. Cannot print 'addr' field.";
    installed.shell("perf script -F pid,event,addr,ip -f -i F").fails_with(missing);
    installed.shell("perf record -e page-faults -d -o F ./spin 1").ok();
    installed.like_perf("script -F pid,event,addr,ip -f -i F");
}

#[test]
fn rustc_perf() {
    let installed = Installed::new();
    let events = "instructions:u,cycles:u,task-clock,cpu-clock,faults,context-switches";
    let counts = installed.shell(&format!("perf stat -x';' -e {events} --log-fd 1 ./spin 20")).ok();
    let rows: Vec<Vec<&str>> = counts.lines().map(|line| line.split(';').collect()).collect();
    let clock = rows.iter().find(|row| row[2] == "task-clock").unwrap();
    assert!(rows.len() >= 6 && clock[0].parse::<f64>().is_ok() && clock[4] == "100.00", "{counts}");

    // On a machine with no PMU, only cycles has a stand-in.
    let has_pmu = !counts.contains("<not supported>");
    let record =
        "perf record --call-graph=dwarf --output=recording --freq=299 --event=cycles:u,instructions:u ./spin 100";
    if has_pmu {
        installed.shell(record).ok();
    } else {
        installed.shell(record).fails_with("instructions:u");
        installed.shell(&record.replace(",instructions:u", "")).ok();
    }
    assert!(installed.shell("perf script -i recording").ok().contains(" heavy+0x"));
}
