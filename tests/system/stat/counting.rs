//! Counts from the real kernel, and the options that decide what is counted and when.

use std::process::{Command, Stdio};

use crate::support::{OLD_PERF, RPERF, Scratch, project, run};

const WRITES: &str = "syscalls:sys_enter_write";

/// The first column of CSV.
fn counts(csv: &str) -> Vec<u64> {
    csv.lines().map(|line| line.split(',').next().unwrap().parse().unwrap_or_else(|_| panic!("{csv}"))).collect()
}

fn with_writer() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -no-pie", "stat/writes.c");
    scratch
}

#[test]
fn known_counts_are_exact() {
    let scratch = with_writer();
    let stat = |arguments: &str| counts(&scratch.shell(&format!("$RPERF stat -x, --log-fd 1 {arguments}")).ok());
    assert_eq!(stat(&format!("-e {WRITES} ./writes 5000")), [5000]);
    assert_eq!(
        stat(&format!("-e {WRITES} --filter 'count == 2' -e 'syscalls:sys_e*t_write' ./writes 5000")),
        [2500, 5000]
    );
    assert_eq!(stat(&format!("-e {WRITES} -r 3 -S ./writes 70")), [70]);
    let two_children = "sh -c './writes 10; ./writes 20; :'";
    assert_eq!(stat(&format!("-e {WRITES} {two_children}")), [30]);
    assert_eq!(stat(&format!("-e {WRITES} --no-inherit {two_children}")), [0]);
    assert_eq!(stat("-e mem:0x$(nm writes | sed -n 's/ . watched//p')/8:w:u ./writes 123"), [123]);
    let faults = "-e faults:u,faults:k,faults ./writes 1";
    let [user, kernel, both] = stat(faults)[..] else { panic!() };
    assert!(user > 0 && user + kernel == both);
    let [only_user, only_kernel] = ["--all-user", "--all-kernel"].map(|level| stat(&format!("{level} {faults}")));
    assert!(only_user[0] == only_user[1] && only_kernel[0] == only_kernel[2] && only_kernel[0] < only_user[0]);
}

#[test]
fn start_up_is_not_counted() {
    let scratch = with_writer();
    // Random addresses change the number of faults.
    let faults = |program: &str| {
        counts(&scratch.shell(&format!("setarch -R {program} stat -x, --log-fd 1 -r 5 -e page-faults ./writes 1")).ok())
            [0]
    };
    let (ours, theirs) = (faults(RPERF), faults(OLD_PERF));
    assert!(ours.abs_diff(theirs) <= theirs.div_ceil(50), "{ours} and {theirs}");
}

#[test]
fn running_tasks_are_counted_until_they_end_or_ctrl_c() {
    let scratch = with_writer();
    // The answer to a ping shows that the counters are open.
    let script = |target: &str, ending: &str| {
        format!(
            "set -m; rm -f go ctl ack written; mkfifo go ctl ack; sh -c 'read x <go; ./writes 40; : >written; read x <go; :' & task=$!
             $RPERF stat -x, -o counts -e {WRITES} --control fifo:ctl,ack {target} $task & stat=$!
             echo ping >ctl; read x <ack; exec 3>go; echo >&3
             until [ -e written ]; do sleep 0.02; done
             {ending}; wait $stat; echo $?; exec 3>&-; wait; tail -1 counts"
        )
    };
    for (target, ending, status) in [("-p", "kill -INT $stat", 130), ("--pid", "echo >&3", 0), ("--tid", "echo >&3", 0)]
    {
        assert_eq!(counts(&scratch.shell(&script(target, ending)).ok()), [status, 40], "{target} {ending}");
    }
}

#[test]
fn control_and_delay_choose_the_time() {
    let scratch = with_writer();
    let tell = |word: &str| format!("echo {word} >ctl; read x <ack");
    let script = format!(
        "mkfifo ctl ack; $RPERF stat -x, --log-fd 1 -e {WRITES} --filter 'count == 2' -D -1 --control fifo:ctl,ack \
         bash -c './writes 2; {}; ./writes 20; {}; ./writes 200'",
        tell("enable"),
        tell("disable")
    );
    assert_eq!(counts(&scratch.shell(&script).ok()), [10]);
    let late = format!("$RPERF stat -x, --log-fd 1 -e {WRITES} --delay 60000 ./writes 9");
    assert!(scratch.shell(&late).ok().starts_with("<not counted>"));
    let timed = scratch.rperf("stat -x, --log-fd 1 -e duration_time --timeout 50 sleep 60").ok();
    assert!((50_000_000..30_000_000_000).contains(&counts(&timed)[0]), "{timed}");
}

#[test]
fn whole_cpus_and_cgroups() {
    let scratch = with_writer();
    let ours = format!("-x, --log-fd 1 -e {WRITES} --filter 'count == 2'");
    let stat = |arguments: &str| scratch.shell(&format!("$RPERF stat {ours} {arguments}")).ok();
    assert!(counts(&stat("--all-cpus ./writes 600"))[0] >= 300);
    assert!(counts(&stat("--cpu 0 taskset -c 0 ./writes 600"))[0] >= 300);
    assert!(stat("-a --per-thread -e task-clock sleep 0.05").contains("rperf-"));

    let root = rperf::sys::procfs::cgroup_root().unwrap();
    let name = format!("rperf-test-{}", std::process::id());
    let folders = ["a", "b"].map(|suffix| root.join(format!("{name}-{suffix}")));
    folders.iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let inside = format!("sh -c './writes 10; echo $$ >{}/cgroup.procs; exec ./writes 600'", folders[0].display());
    let outputs = [format!("--cgroup {name}-a"), format!("--for-each-cgroup '^{name}-[ab]$'")]
        .map(|choice| scratch.shell(&format!("$RPERF stat {ours} -a {choice} {inside}")));
    folders.iter().for_each(|folder| std::fs::remove_dir(folder).unwrap());
    let [one, each] = outputs.map(|output| output.ok());
    assert!(one.starts_with(&format!("300,,{WRITES},{name}-a,")), "{one}");
    assert!(
        each.starts_with(&one[..one.find("-a,").unwrap()]) && each.lines().nth(1).unwrap().contains("-b,"),
        "{each}"
    );
}

#[test]
fn the_command_lines_of_users_and_wrappers() {
    let scratch = Scratch::new();
    let classic = scratch.rperf("stat -B dd if=/dev/zero of=/dev/null count=10000").stderr;
    assert!(
        classic.contains("msec task-clock") && classic.contains("CPUs utilized") && !classic.contains("NaN"),
        "{classic}"
    );
    assert!(scratch.rperf("stat -e cycles:u,instructions,cache-misses true").stderr.contains("cycles:u"));
    let rustc = "stat -x; -e instructions:u,cycles:u,task-clock,cpu-clock,faults,context-switches --log-fd 1 true";
    assert_eq!(scratch.rperf(rustc).ok().lines().filter(|line| line.split(';').count() == 7).count(), 6);
    let jmh = scratch.rperf("stat --log-fd 2 --field-separator , --event faults,cs -I 100 sleep 0.25").stderr;
    assert!(jmh.lines().count() >= 2 && jmh.lines().all(|line| line.split(',').count() == 8), "{jmh}");
    let listed = scratch.rperf("list").ok();
    assert!(listed.contains("page-faults OR faults") && listed.contains("sched:sched_switch"));
    let tracepoints =
        |output: String| output.split_whitespace().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(
        tracepoints(scratch.rperf("list --raw-dump sched:*").ok()),
        tracepoints(scratch.old_perf("list --raw-dump sched:*").ok())
    );
}

#[test]
fn only_the_human_layout_follows_the_locale() {
    let scratch = with_writer();
    run(&mut scratch.command("localedef", "-i de_DE -f ISO-8859-1 ./de")).ok();
    let stat = |arguments: &str| {
        let mut command =
            scratch.command(RPERF, &format!("stat --log-fd 1 -e {WRITES},task-clock {arguments} ./writes 5000"));
        run(command.env("LOCPATH", scratch.path("")).env("LC_ALL", "de")).ok()
    };
    assert!(stat("--big-num").contains(" 5.000 ") && stat("").contains(" 0,"));
    assert!(stat("--no-big-num").contains(" 5000 "));
    assert!(stat("-x;").starts_with("5000;") && !stat("-x;").contains(','));
    assert!(stat("--json-output").lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

#[test]
fn a_terminal_is_told_why_hardware_counts_are_missing() {
    let scratch = Scratch::new();
    run(scratch.command(project("tests/programs/events/made-up-sysfs"), "bare sys").stdout(Stdio::null())).ok();
    let library = scratch.compile("cc -shared -fPIC -ldl", "stat/fake_pmu.c");
    let line = format!("SYSFS_PATH=sys LD_PRELOAD={} {RPERF} stat -e rbad true", library.display());
    let on_terminal = run(Command::new("script")
        .args(["-qec", &line, "/dev/null"])
        .current_dir(scratch.path(""))
        .stdin(Stdio::null()));
    assert_eq!(on_terminal.ok().matches("no hardware counters").count(), 1);
    assert!(!scratch.shell(&line).stderr.contains("no hardware counters"));
}

/// The same checks run in the arm64 guest, so a host with no PMU only has to say that it has none.
#[test]
fn the_hosts_hardware_counters() {
    let scratch = Scratch::new();
    if scratch.old_perf("stat -x, -e instructions:u true").stderr.contains("<not supported>") {
        assert!(
            scratch.rperf("stat -v -e instructions:u true").stderr.contains("cannot open the event 'instructions:u'")
        );
        return;
    }
    scratch.compile("cc -O1", "stat/spin.c");
    let instructions = |program: &str, copies: usize| {
        let events = vec!["instructions:u"; copies].join(",");
        // One CPU, so that only one kind of core counts.
        let line = format!("taskset -c 0 {program} stat -x, --log-fd 1 -e {events} ./spin 600 | grep -v '^<not'");
        counts(&scratch.shell(&line).ok())
    };
    let expected = instructions(OLD_PERF, 1)[0];
    assert!(instructions(RPERF, 1)[0].abs_diff(expected) < expected / 100);
    // A busy host disturbs single estimates, so the mean of the copies is held to the limit.
    let scaled = instructions(RPERF, 9);
    assert!((scaled.iter().sum::<u64>() / 9).abs_diff(expected) < expected * 3 / 100, "{scaled:?} and {expected}");
    scratch.rperf("record -g -e cycles -o perf.data ./spin 100").ok();
    assert!(scratch.perf("script -i perf.data -F ip,sym").ok().contains("main"));
}

#[test]
fn the_command_outlasts_the_process_and_has_its_times_with_any_target() {
    let scratch = Scratch::new();
    let run = scratch.shell("sleep 0.1 & $RPERF stat -e cs -p $! sh -c 'sleep 0.4; echo done; exit 4'");
    assert_eq!((run.status, run.stdout.as_str()), (4, "done\n"));
    assert_eq!(counts(&scratch.rperf("stat -x, -a -e user_time,system_time true").stderr).len(), 2);
    assert_eq!(scratch.shell("unshare -p $RPERF stat -e cs -o log echo ran").ok(), "ran\n");
    assert!(scratch.shell("$RPERF stat -e cs sh -c 'kill -34 $$'").stderr.contains("sh: Real-time signal"));
}

#[test]
fn finished_runs_count_when_a_later_one_cannot_start() {
    let scratch = Scratch::new();
    for (stop, status) in [("exit 1", 255), ("kill $PPID", 143)] {
        let pre = format!("echo >>runs; [ $(wc -l <runs) -lt 3 ] || {stop}");
        let run = scratch.shell(&format!("rm -f runs; $RPERF stat -e cs -r 5 --pre '{pre}' true; exit $?"));
        assert!(run.status == status && run.stderr.contains("(2 runs)"), "{}", run.stderr);
    }
}

#[test]
fn times_keep_their_place_in_a_group() {
    for events in ["faults,duration_time,cs", "duration_time,faults,cs"] {
        let csv = Scratch::new().rperf(&format!("stat -x, -e {{{events}}} true")).stderr;
        assert_eq!(csv.lines().map(|line| line.split(',').nth(2).unwrap()).collect::<Vec<_>>().join(","), events);
        assert_eq!(counts(&csv).len(), 3);
    }
    assert!(Scratch::new().rperf("list tool").ok().contains("duration_time"));
}
