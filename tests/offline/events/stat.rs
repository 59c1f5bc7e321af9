//! What `stat` works out from given counts, where perf 6.1 is no oracle.

use super::made_up::MadeUp;
use crate::support::{RPERF, Scratch, run};

fn timed(machine: &str) -> MadeUp {
    MadeUp::new(machine).with("FAKE_PMU_CLOCK", "1")
}

#[test]
fn repeated_runs_give_means() {
    // The runs count 200, 260 and 360 ms, and take 250, 264 and 278 ms.
    let text = timed("amd").stat("--repeat 3 --table -e task-clock true");
    let expected = "
 Performance counter stats for 'true' (3 runs):

            273.33 msec task-clock                       #    1.035 CPUs utilized            ( +- 17.07% )

           # Table of individual measurements:
           0.25000 (-0.01400) ##
           0.26400 (+0.00000) #
           0.27800 (+0.01400) ##

           # Final result:
           0.26400 +- 0.00808 seconds time elapsed  ( +-  3.06% )

";
    assert_eq!(text.replace("(-0.00000)", "(+0.00000)"), expected);
}

#[test]
fn times_are_events() {
    let rows = timed("bare").columns("-e duration_time,user_time,system_time,task-clock true", &[0, 1, 5]);
    assert_eq!(rows, "250000000 ns 1.250; 150000000 ns 750.000; 50000000 ns 250.000; 200.00 msec 0.800");
}

#[test]
fn the_commands_times_end_the_summary() {
    let times =
        "0.250000000 seconds time elapsed\n\n       0.150000000 seconds user\n       0.050000000 seconds sys\n\n\n";
    assert!(timed("bare").stat("-n true").ends_with(times));
}

#[test]
fn rows_follow_the_topology() {
    let machine = MadeUp::new("intel");
    for (option, expected) in [
        ("--per-socket", "S0 4 1000.00; S1 4 1320.00"),
        ("--per-die", "S0-D0 4 1000.00; S1-D0 4 1320.00"),
        ("--per-node", "N0 4 1000.00; N1 4 1320.00"),
        ("--per-cache", "S0-D0-L3-ID0 4 1000.00; S1-D0-L3-ID4 4 1320.00"),
        ("--per-cache=L2 -C 1-3", "S0-D0-L2-ID0 1 240.00; S0-D0-L2-ID2 2 540.00"),
        ("--per-cluster -C 3-4", "S0-D0-CLS1 1 280.00; S1-D0-CLS2 1 300.00"),
        ("--per-core -C 4-7", "S1-D0-C0 2 620.00; S1-D0-C1 2 700.00"),
        ("--no-aggr -C 7", "CPU7 360.00 msec"),
    ] {
        assert_eq!(machine.columns(&format!("-a -e cpu-clock {option} true"), &[0, 1, 2]), expected, "{option}");
    }
    assert_eq!(machine.columns("--per-socket -e imc/event=1/ true", &[0, 1, 2]), "S0 1 495000002; S1 1 675000002");
    assert_eq!(
        machine.columns("--pmu-filter uncore_imc_1 --no-merge -e imc/event=1/ true", &[2]),
        "uncore_imc_1/event=1/"
    );
}

#[test]
fn each_kind_of_core_has_its_own_ratios() {
    let machine = MadeUp::new("hybrid");
    let rows = machine.columns("-e cycles,instructions true", &[2, 5]);
    assert_eq!(rows, "cpu_atom/cycles/; cpu_core/cycles/; cpu_atom/instructions/ 0.25; cpu_core/instructions/ 0.25");
    assert_eq!(
        machine.columns("--cputype atom -e {cs,cycles},cpu_core/r1/ true", &[2]),
        "cs; cpu_atom/cycles/; cpu_core/r1/"
    );
    // Each kind counts 3734439 in its half of the time, so nothing is left to estimate.
    machine.scratch.write("sys/bus/event_source/devices/cpu_atom/events/half", "event=0x50");
    machine.scratch.write("sys/bus/event_source/devices/cpu_core/events/half", "event=0x50");
    assert_eq!(machine.columns("--hybrid-merge -e half true", &[0, 2, 4]), "7468878 half 100.00");
}

#[test]
fn intels_presets() {
    let top_down = MadeUp::new("intel").stat("--topdown --td-level 1 -x, true");
    assert_eq!(top_down, "Retiring,Bad Speculation,Frontend Bound,Backend Bound,\n28.1,25.8,23.9,22.2,\n");
    let labels = MadeUp::new("skylake").columns("--transaction true", &[6]);
    assert!(
        labels.ends_with("transactional cycles; cycles / transaction; cycles / elision; aborted cycles"),
        "{labels}"
    );
    MadeUp::new("bare").rperf("stat --topdown true").fails_with("no hardware counters");
}

#[test]
fn switches_change_what_is_opened_and_shown() {
    let machine = MadeUp::new("amd");
    assert!(machine.opened(RPERF, "stat --group -e cycles,cs true")[1].ends_with("leader=0"));
    assert_eq!(machine.columns("--no-scale -c -e r50 true", &[0]), "7468878");
    assert_eq!(machine.columns("--scale --no-scale -e r50 true", &[0]), "3734439");
    assert_eq!(machine.columns("--hide-zero-events -e rf0,cs,rbad true", &[2]), "cs; rbad");
    assert_eq!(machine.columns("-e {cs,rbad,faults} true", &[0]), "90000000; <not supported>; 128571429");
    assert!(machine.opened(RPERF, "stat --null true").is_empty());
    assert_eq!(machine.stat("--quiet true"), "");
    assert!(machine.stat("--verbose -e r50 true").starts_with("r50: 3734439 200000000 100000000\n"));
    assert!(machine.rperf("stat -vv -e cpu/event=0x28f/ true").stderr.contains("0x20000008f"));
    let cleared = machine.rperf("stat -C 0 -e cs --interval-print 5 --interval-count 2 --interval-clear").stderr;
    assert_eq!(cleared.matches("\x1b[H\x1b[2J#           time").count(), 2);
    machine.rperf("stat --output rows.json -j -e cs true").ok();
    assert!(machine.scratch.read("rows.json").starts_with("{\"counter-value\""));
}

#[test]
fn the_exit_status_is_the_commands() {
    let machine = MadeUp::new("bare");
    let with_script =
        |options: &str, script: &str| run(machine.command(RPERF, &format!("stat {options} sh -c")).arg(script));
    assert_eq!(with_script("", "exit 7").status, 7);
    assert_eq!(with_script("", "kill -SEGV $$").fails_with("sh: Segmentation fault"), 139);
    assert_eq!(machine.rperf("stat no-such-program").fails_with("cannot run 'no-such-program'"), 255);
    machine.rperf("stat -o /dev/full true").fails_with("cannot write the counts");
    let forever = with_script("-r 0 -x, -e cs", "echo >>runs; [ $(wc -l <runs) -lt 3 ] || kill -INT $PPID");
    assert_eq!((forever.status, forever.stderr.matches(",cs,").count()), (130, 3));
}

#[test]
fn hooks_surround_each_run() {
    let machine = MadeUp::new("bare");
    let mut command = machine.command(RPERF, "stat -r 2 --sync");
    assert_eq!(run(command.args(["--pre", "echo a", "--post", "echo c", "echo", "b"])).ok(), "a\nb\nc\na\nb\nc\n");
    let failed = machine.rperf("stat --pre false echo ran");
    assert_eq!(failed.stdout, "");
    failed.fails_with("the command of --pre failed");
}

#[test]
fn hooks_have_the_callers_signals_and_do_not_hide_an_interrupt() {
    let machine = MadeUp::new("bare");
    let state = "grep SigIgn /proc/$$/status";
    let ignoring = |line: &str| machine.command("env", &format!("--ignore-signal=CHLD,PIPE,TERM {line}"));
    let expected = run(ignoring("/bin/sh -c").arg(state)).ok();
    assert_eq!(run(ignoring(&format!("{RPERF} stat -n --pre")).args([state, "true"])).ok(), expected);
    assert_eq!(run(machine.command(RPERF, "stat -n --post").args(["kill $PPID", "true"])).status, 143);
}

#[test]
fn a_log_descriptor_is_checked_first_and_a_closed_pipe_is_no_success() {
    let scratch = Scratch::new();
    let stat = "$RPERF stat -x, -e duration_time";
    scratch.shell(&format!("echo old >log; {stat} --log-fd 3 --append true 3<>log")).ok();
    assert!(scratch.read("log").starts_with("old\n") && scratch.read("log").contains(",duration_time,"));
    scratch.shell(&format!("{stat} --log-fd 3 touch ran 3<log")).fails_with("--log-fd 3: it is not open for writing");
    assert!(!scratch.path("ran").exists());
    scratch.shell(&format!("{{ {stat} -I 10 sleep 20 2>&1; echo $? >status; }} | true")).ok();
    assert_eq!(scratch.read("status"), "141\n");
}

#[test]
fn a_member_that_reaches_further_than_its_leader_is_counted_everywhere() {
    let count = |machine: &MadeUp, events: &str| {
        let rows = machine.columns(&format!("{events} true"), &[0, 2]);
        rows.split("; ").find(|row| row.ends_with(" cs")).unwrap().to_owned()
    };
    for (machine, target, groups) in [
        ("hybrid", "-a", &["{cycles,cs,instructions}", "{cpu_core/cycles/,cs}", "cycles,cs --group"][..]),
        ("intel", "-a", &["{power/energy-pkg/,cs}", "{faults/cpu=1/,cs}"]),
        ("intel", "", &["{power/energy-pkg/,cs}"]),
    ] {
        let machine = MadeUp::new(machine);
        for group in groups {
            assert_eq!(count(&machine, &format!("{target} -e {group}")), count(&machine, &format!("{target} -e cs")));
        }
    }
    let opened = MadeUp::new("hybrid").opened(RPERF, "stat -C 3-4 -e {cpu_atom/r11/,cs,cpu_atom/r22/} true");
    assert!(opened[1].contains("config=0x22,") && opened[1].ends_with("leader=11"), "the rest stay: {opened:?}");
}

#[test]
fn an_uncore_unit_is_counted_once_from_any_of_its_cpus() {
    let machine = MadeUp::new("intel");
    for (cpus, expected) in [("1", "CPU1"), ("0-2", "CPU0"), ("1-3", "CPU1"), ("2,4,5", "CPU2; CPU4"), ("7", "CPU7")] {
        assert_eq!(machine.columns(&format!("-A -C {cpus} -e power/energy-pkg/ true"), &[0]), expected, "{cpus}");
    }
    MadeUp::new("hybrid").rperf("stat -C 5 -e cpu_core/cycles/ true").fails_with("'cpu_core/cycles/' has 0-3");
}

#[test]
fn intervals_of_repeated_runs_have_the_summarys_fields() {
    let rows = MadeUp::new("bare").columns("-r 2 -I 1000 -e cs true", &[3, 4]);
    assert_eq!(rows, "cs 0.00%; cs 0.00%");
}

#[test]
fn contradictions_are_refused() {
    let machine = MadeUp::new("bare");
    for (arguments, cause) in [
        ("-A true", "need -a or -C"),
        ("--per-thread true", "needs -p, -t or -a"),
        ("--interval-count 2 true", "needs -I"),
        ("-I 10 --timeout 10 true", "does not go with -I"),
        ("--table true", "needs -r"),
        ("-r 2 -a", "needs a command or --timeout"),
        ("-e cs/cpu=0/ true", "counts whole CPUs"),
        ("-o x --log-fd 1 true", "give one"),
        ("-e cs -G / true", "add -a or -C"),
        ("--log-fd 77 true", "--log-fd 77"),
        ("--filter x true", "must follow an -e"),
        ("record true", "'stat record' is not supported"),
    ] {
        machine.rperf(&format!("stat {arguments}")).fails_with(cause);
    }
}

#[test]
fn a_threads_name_stays_one_field() {
    let machine = MadeUp::new("bare");
    let script = r#"printf 'a,"b\033' >/proc/$$/comm; "$0" stat --log-fd 1 -e cs --per-thread -t $$ $1 true; :"#;
    let output = |format: &str| run(machine.command("sh", "-c").args([script, RPERF, format])).ok();
    assert!(output("-x,").starts_with(r#""a,""b\x1b-"#), "{}", output("-x,"));
    let row: serde_json::Value = serde_json::from_str(&output("-j")).unwrap();
    assert!(row["thread"].as_str().unwrap().starts_with(r#"a,"b\x1b-"#));
}
