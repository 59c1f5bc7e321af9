//! Hardware counters, and users at each level of perf_event_paranoid.

use std::collections::HashMap;

use crate::support::Scratch;

/// Runs each named command in one boot, and gives what each printed, with its exit status last.
fn outputs(scratch: &Scratch, kind: &str, commands: &[(String, String)]) -> HashMap<String, String> {
    let script: String =
        commands.iter().map(|(name, line)| format!("echo '@@{name}'; {line} 2>&1; echo status $?\n")).collect();
    let text = scratch.guest(kind, &script).ok();
    text.split("@@").filter_map(|part| part.split_once('\n')).map(|(name, text)| (name.into(), text.into())).collect()
}

fn column(csv: &str, at: usize) -> Vec<f64> {
    let rows = csv.lines().filter(|line| line.contains(",instructions"));
    rows.map(|line| line.split(',').nth(at).unwrap().parse().unwrap_or_else(|_| panic!("{csv}"))).collect()
}

#[test]
fn hardware_counters_count_multiplex_and_sample() {
    let scratch = Scratch::new();
    scratch.compile("aarch64-linux-gnu-gcc -O1 -static", "stat/spin.c");
    let nine = ["instructions"; 9].join(",");
    let commands = [
        ("theirs", "perf stat -x, -e instructions ./spin 60"),
        ("ours", "./rperf stat -x, -e instructions ./spin 60"),
        ("nine", &format!("./rperf stat -x, -e {nine} ./spin 60")),
        ("default", "./rperf stat ./spin 1"),
        ("group", &format!("./rperf stat -v -e '{{{nine}}}' true")),
        ("weak", &format!("./rperf stat -x, -e '{{{nine}}}:W' ./spin 20")),
        ("list", "./rperf list --raw-dump hw pmu"),
        ("record", "./rperf record -g -e cycles -o perf.data ./spin 20"),
        ("script", "perf script -i perf.data -F event,ip,sym"),
    ];
    let output = outputs(&scratch, "arm", &commands.map(|(name, line)| (name.into(), line.into())));
    let expected = column(&output["theirs"], 0)[0];
    assert!((column(&output["ours"], 0)[0] / expected - 1.0).abs() < 0.01, "{output:#?}");
    let (scaled, running) = (column(&output["nine"], 0), column(&output["nine"], 4));
    assert!(
        scaled.len() == 9 && scaled.iter().all(|count| (count / expected - 1.0).abs() < 0.03),
        "{scaled:?}, {expected}"
    );
    assert!(running.iter().all(|percent| *percent < 90.0), "{running:?}");
    assert_eq!(column(&output["weak"], 0).len(), 9);
    for (name, part) in [
        ("default", "GHz"),
        ("default", "insn per cycle"),
        ("group", "does not fit on the PMU"),
        ("list", "cpu-cycles cycles"),
        ("list", "inst_retired"),
        ("record", "status 0"),
        ("script", "cycles:"),
        ("script", " main"),
    ] {
        assert!(output[name].contains(part), "{name} lacks '{part}': {}", output[name]);
    }
}

#[test]
fn each_paranoid_level_gives_counts_or_the_remedy() {
    let scratch = Scratch::new();
    let as_user = |level: i32, line: &str| {
        format!(
            "sysctl -q kernel.perf_event_paranoid={level}; setpriv --reuid 65534 --regid 65534 --clear-groups {line}"
        )
    };
    let mut commands = Vec::new();
    let needs = [("faults", 2), ("faults:k", 1), ("faults -a", 0)];
    for level in -1..=3 {
        for (events, _) in needs {
            commands.push((format!("{level} {events}"), as_user(level, &format!("./rperf stat -x, -e {events} true"))));
        }
    }
    let capable = "--inh-caps +perfmon --ambient-caps +perfmon ./rperf stat -x, -e faults:k -a true";
    let large_rings = "prlimit --memlock=65536 ./rperf record -m 16M -o /tmp/out true";
    let others = [
        ("capable", 2, capable),
        ("not enough", 3, capable),
        ("rings", 2, large_rings),
        ("doctor", 2, "./rperf doctor"),
    ];
    commands.extend(others.map(|(name, level, line)| (name.into(), as_user(level, line))));
    commands.push(("root".into(), "./rperf doctor".into()));
    let output = outputs(&scratch, "old", &commands);

    let has_counts = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with("status 0\n");
    for level in -1..=3 {
        for (events, needed) in needs {
            let text = &output[&format!("{level} {events}")];
            let explained = text.contains(&format!("perf_event_paranoid is {level}"))
                && text.contains(&format!("sudo sysctl kernel.perf_event_paranoid={needed}"))
                && text.ends_with("status 255\n");
            assert!(if level <= needed { has_counts(text) } else { explained }, "{level} {events}: {text}");
        }
    }
    assert!(has_counts(&output["capable"]), "{}", output["capable"]);
    for (name, part) in [
        ("2 faults", ",faults:u,"),
        ("not enough", "needs 2 or less, or CAP_SYS_ADMIN"),
        ("1 faults", ",faults,"),
        ("doctor", "own processes        ok"),
        ("doctor", "kernel samples       limited"),
        ("doctor", "kernel symbols       limited"),
        ("doctor", "sudo sysctl kernel.perf_event_paranoid=0"),
        ("root", "function_graph       ok"),
    ] {
        assert!(output[name].contains(part), "{name} lacks '{part}': {}", output[name]);
    }
    // Either the rings shrink to fit, or the limit is named.
    assert!(
        output["rings"].ends_with("status 0\n") || output["rings"].contains("perf_event_mlock_kb="),
        "{}",
        output["rings"]
    );
}
