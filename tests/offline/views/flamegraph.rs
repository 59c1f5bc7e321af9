use rperf::perfdata::{CpuMode, Sample};

use super::{builder, example, named, save, with_waiting};
use crate::support::Scratch;

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

fn frames(svg: &str) -> impl Iterator<Item = &str> {
    svg.lines().filter(|line| line.starts_with("<g class="))
}

/// Each frame as `DEPTH LEFT PERIOD NAME`.
fn boxes(svg: &str) -> Vec<String> {
    frames(svg).map(|it| format!("{} {}", between(it, "data-at=\"", "\""), between(it, "<title>", " ("))).collect()
}

fn frame<'a>(svg: &'a str, name: &str) -> &'a str {
    frames(svg).find(|frame| frame.contains(&format!("<title>{name} ("))).unwrap()
}

fn draw(scratch: &Scratch, options: &str) -> String {
    named(scratch, &format!("flamegraph -o - {options}")).ok()
}

#[test]
fn frames_rest_on_their_callers_in_the_order_of_their_names() {
    let scratch = example();
    assert!(named(&scratch, "flamegraph --title a<b").stderr.contains("wrote flamegraph.svg"));
    let svg = scratch.read("flamegraph.svg");
    let expected = [
        "0 0 10000 all",
        "1 0 10000 app",
        "2 0 10000 main",
        "3 1000 6000 parse",
        "4 2000 5000 read",
        "3 7000 3000 write",
    ];
    assert_eq!(boxes(&svg), expected);
    assert!(svg.contains(">a&#60;b</text>"));
    assert!(frame(&svg, "read").contains(r#"50.00%)</title><rect x="246.00" y="92" width="590.00""#), "{svg}");
    assert_eq!(named(&scratch, "flamegraph -q").stderr, "");
}

#[test]
fn options_reshape_the_graph() {
    let scratch = example();
    let reversed = boxes(&draw(&scratch, "--reverse --root none --min-width 30"));
    let expected = [
        "0 0 10000 all",
        "1 2000 5000 read",
        "2 2000 5000 parse",
        "3 2000 5000 main",
        "1 7000 3000 write",
        "2 7000 3000 main",
    ];
    assert_eq!(reversed, expected);
    assert_eq!(boxes(&draw(&scratch, "-S write -i perf.data -i perf.data"))[3], "3 0 6000 write");
}

#[test]
fn widths_follow_periods_and_a_hybrid_cpus_events_are_one() {
    let (scratch, mut builder) = (Scratch::new(), builder(&["cpu_core/cycles/P", "cpu_atom/cycles/P", "faults"]));
    let ip = builder.address("write");
    builder.stack("read", 3).event(1).sample(Sample {
        misc: CpuMode::Kernel as u16,
        ip,
        period: 9000,
        ..Sample::default()
    });
    builder.event(2).stack("idle", 1).save(&scratch, "perf.data");
    let run = named(&scratch, "flamegraph -o - --root none");
    assert!(run.stderr.contains("using the samples of cycles:P; -e picks from faults"), "{}", run.stderr);
    assert_eq!(boxes(&run.ok()), ["0 0 12000 all", "1 0 3000 read", "1 3000 9000 write"]);
    assert_eq!(boxes(&draw(&scratch, "--root none -e faults"))[1..], ["1 0 1000 idle"]);
    assert_eq!(draw(&scratch, "--event cycles"), draw(&scratch, ""));
    assert!(named(&scratch, "flamegraph -S idle").stderr.contains("using the samples of faults"));
    named(&scratch, "flamegraph --wall -e faults").fails_with("-e does not go with --wall");
    named(&scratch, "flamegraph -e branches").fails_with("no event 'branches', only cycles:P, faults");
}

#[test]
fn waiting_is_drawn_beside_running() {
    let scratch = Scratch::new();
    with_waiting(&scratch, "perf.data");
    assert!(named(&scratch, "flamegraph").stderr.contains("--wall joins running and waiting"));
    let svg = draw(&scratch, "--wall");
    assert_eq!(boxes(&svg)[3..], ["3 0 3000000 idle", "4 0 3000000 [waiting]", "3 3000000 1000000 parse"]);
    assert!(frame(&svg, "[waiting]").contains("3.00 ms, 75.00%"));
}

#[test]
fn a_comparison_colours_only_what_noise_does_not_explain() {
    let scratch = Scratch::new();
    save(&scratch, "old", &[("main;read", 200), ("main;write", 600), ("main;parse", 100), ("main;rare", 100)]);
    save(&scratch, "perf.data", &[("main;read", 1200), ("main;write", 590), ("main;parse", 210)]);
    let svg = draw(&scratch, "--diff old");
    let red_and_blue = |name| {
        let color = u32::from_str_radix(between(frame(&svg, name), "fill=\"#", "\""), 16).unwrap();
        (color >> 16).cmp(&(color & 0xff))
    };
    assert!(red_and_blue("read").is_gt() && red_and_blue("write").is_lt() && red_and_blue("parse").is_eq());
    assert!(frame(&svg, "read").contains("60.00%; was 20.00%, +40.00)"));
    assert!(svg.contains("10.0% of it in stacks that are gone"));
}

#[test]
fn a_stack_as_deep_as_a_record_allows_is_drawn() {
    let scratch = Scratch::new();
    save(&scratch, "perf.data", &[(&["parse"; 8000].join(";"), 1)]);
    assert_eq!(boxes(&draw(&scratch, "")).last().unwrap(), "8001 0 1000 parse");
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let scratch = example();
    named(&scratch, "flamegraph -c nobody").fails_with("none pass the filters");
    named(&scratch, "flamegraph --wall").fails_with("record --off-cpu");
    named(&scratch, "flamegraph --diff missing").fails_with("cannot read missing");
    scratch.rperf("flamegraph perf.data").fails_with("name it with -i");
    scratch.rperf("flamegraph -i perf.data -- true").fails_with("give only one");
    scratch.rperf("flamegraph -F 99").fails_with("are for recording");
    scratch.rperf("flamegraph -o missing/graph.svg -- touch ran").fails_with("cannot write to missing/graph.svg");
    assert!(!scratch.path("flamegraph.svg").exists() && !scratch.path("ran").exists());
}
