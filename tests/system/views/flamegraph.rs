use std::collections::HashSet;

use super::readers::browse;
use super::{weight, with_spin};
use crate::support::Scratch;

#[test]
fn a_browser_zooms_and_searches() {
    let scratch = with_spin();
    scratch.rperf("flamegraph --root none -- ./spin 300").ok();
    let steps = ["hover=heavy", "click=light", "reset", "type=^(heavy|light)$", "key=Escape", "type=LEAF("];
    let [opened, hovered, zoomed, reset, found, cleared, missed] = &browse(&scratch, "flamegraph.svg", &steps)[..]
    else {
        panic!("a step is missing");
    };
    let width = |page: &super::readers::Page, name| page.frame(name).unwrap().width / page.frame("all").unwrap().width;
    assert!((0.6..0.9).contains(&width(opened, "heavy")), "{opened:?}");
    assert_eq!(opened.frame("heavy").unwrap().text, "heavy");
    assert!(hovered.details.starts_with("heavy (") && hovered.details.contains(" ms, "), "{}", hovered.details);
    assert!(width(zoomed, "light") > 0.999 && zoomed.frame("heavy").is_none(), "{zoomed:?}");
    assert_eq!(width(reset, "heavy"), width(opened, "heavy"));

    let folded = scratch.rperf("export --format folded").ok();
    let share = 100.0 * (weight(&folded, ";heavy") + weight(&folded, ";light")) as f64 / weight(&folded, "") as f64;
    let matched: f64 = found.matched.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap();
    assert!((matched - share).abs() < 0.01, "{matched} {share}");
    let is_marked =
        |page: &super::readers::Page, name| page.frame(name).unwrap().fill != opened.frame(name).unwrap().fill;
    assert!(is_marked(found, "heavy") && is_marked(found, "light") && !is_marked(found, "main"));
    assert!(cleared.matched.is_empty() && !is_marked(cleared, "heavy"));
    assert_eq!(missed.matched, "Matched: 0.00%");
}

#[test]
fn kernel_user_inlined_and_jit_frames_differ_in_colour() {
    let scratch = with_spin();
    scratch.write("hot.js", "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } fib(33);");
    scratch.write("work", "./spin 100; node hot.js");
    scratch.rperf("flamegraph -o all.svg sh work").ok();
    let svg = scratch.read("all.svg");
    let fills = |kind: &str| -> HashSet<&str> {
        let frames = svg.lines().filter(|line| line.starts_with(&format!("<g class=\"{kind}\"")));
        frames.map(|line| &line.split_once("fill=\"").unwrap().1[..7]).collect()
    };
    let kinds = ["user", "inlined", "kernel", "JIT"].map(fills);
    assert!(kinds.iter().all(|fills| !fills.is_empty()), "{kinds:?}");
    assert_eq!(kinds.iter().flatten().collect::<HashSet<_>>().len(), kinds.iter().map(HashSet::len).sum::<usize>());
    assert!(
        svg.contains("<title>mix (") && !scratch.rperf("flamegraph --no-inline -o -").ok().contains("<title>mix (")
    );
}

#[test]
fn running_processes_are_recorded_first() {
    let scratch = with_spin();
    for target in ["-p $!", "-t $!", "-a"] {
        let line =
            format!("$RPERF flamegraph {target} -F 500 -e cpu-clock --call-graph dwarf --save kept -- sleep 0.3");
        scratch.shell(&format!("./spin 60000 & trap 'kill $!' EXIT; {line}")).ok();
        assert!(scratch.read("flamegraph.svg").contains("<title>heavy ("), "{target}");
    }
    let event = scratch.rperf("evlist -v -i kept").ok();
    assert!(event.starts_with("cpu-clock") && event.contains(": 500,") && event.contains("STACK_USER"), "{event}");
}

#[test]
fn an_interrupt_or_a_failure_of_the_command_still_draws() {
    let scratch = with_spin();
    scratch.write("interrupts", "./spin 100; kill -INT $PPID; exec sleep 60");
    scratch.rperf("flamegraph -o interrupted.svg -- sh interrupts").ok();
    scratch.write("fails", "./spin 100; exit 3");
    assert_eq!(scratch.rperf("flamegraph -o failed.svg --diff perf.data -- sh fails").status, 3);
    assert!(
        scratch.read("interrupted.svg").contains("<title>heavy (") && scratch.read("failed.svg").contains("; was ")
    );
    scratch.rperf("flamegraph -o failed.svg -- ./mistyped").fails_with("mistyped");
    assert!(scratch.read("failed.svg").contains("<title>heavy ("));
}

#[test]
fn wall_records_waiting_too() {
    let scratch = Scratch::new();
    scratch.compile("cc -O2 -g -pthread", "unwind/waiting.c");
    scratch.rperf("flamegraph --wall -c waiting -- ./waiting").ok();
    let svg = scratch.read("flamegraph.svg");
    assert!(["nap", "compute", "[waiting]"].iter().all(|name| svg.contains(&format!("<title>{name} ("))));
    assert!(!svg.contains("<title>forever"));
}
