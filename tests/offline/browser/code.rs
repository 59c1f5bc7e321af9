//! Annotation in the browser, of x86-64 code with made-up samples.
#![cfg(target_arch = "x86_64")]

use object::{Object, ObjectSymbol};
use rperf::perfdata::{CpuMode, Sample, SampleType};

use super::terminal::{DOWN, LEFT, Terminal};
use crate::support::builder::Builder;
use crate::support::{Scratch, project};

const BASE: u64 = 0x5500_0000_0000;

/// `loop.s` with 6, 3 and 1 samples at three of its instructions.
fn recorded() -> Scratch {
    let scratch = Scratch::new();
    let program = scratch.compile("cc -g -shared -nostdlib", "browser/loop.s");
    let bytes = std::fs::read(&program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let mut builder = Builder::with_events(&["cpu-clock"], |attr| attr.sample_type -= SampleType::CALLCHAIN);
    builder.map(CpuMode::User, BASE, 1 << 20, 0, program.as_os_str().as_encoded_bytes());
    for (function, distance, count) in [("count", 2, 3), ("count", 5, 6), ("helper", 0, 1)] {
        let ip = BASE + file.symbol_by_name(function).unwrap().address() + distance;
        let sample = Sample { misc: CpuMode::User as u16, ip, period: 1000, ..Sample::default() };
        (0..count).for_each(|_| _ = builder.sample(sample));
    }
    builder.save(&scratch, "perf.data");
    scratch
}

#[test]
fn code_opens_at_its_hottest_line_and_jumps_can_be_followed() {
    let scratch = recorded();
    let mut terminal = Terminal::rperf(&scratch, "report");
    terminal.shows("[.] count").press("a").selects("66.67 ││ imul %eax,%eax").shows("# square it");
    terminal
        .press("s")
        .hides("# square it")
        .shows("33.33 │┌─→ 2: add $0x1,%eax\n66.67 ││ imul %eax,%eax\n││ → call helper\n");
    terminal
        .press("\t")
        .selects("add")
        .press("H")
        .selects("imul")
        .press("p")
        .selects("60.00")
        .press("t")
        .selects("6000");
    terminal
        .press("tt")
        .press(DOWN)
        .press("\r")
        .shows("│ helper")
        .selects("10.00 │ ← ret")
        .press(LEFT)
        .selects("call helper");
    terminal
        .press("/JNE\r")
        .selects("│└── ↑ jne 2")
        .press("\r")
        .selects("2: add")
        .press("\r")
        .shows("Only jumps and calls");
    terminal.press("l").shows("loop.s:").press("j").hides("┌─→").press("P").shows("count.annotation written");
    assert!(scratch.read("count.annotation").contains("60.00"));
    terminal.press("q").shows("Overhead").press("d").shows("DSO: loop");
}

#[test]
fn report_takes_the_options_of_annotate() {
    let scratch = recorded();
    let mut terminal = Terminal::rperf(&scratch, "report -M intel --no-source --asm-raw --percent-type global-hits");
    terminal
        .shows("[.] count")
        .press("a")
        .selects("60.00 ││ 0f af c0 imul eax,eax")
        .shows("[global hits]")
        .hides("# square");

    let source = std::fs::read_to_string(project("tests/programs/browser/loop.s")).unwrap();
    scratch.write("moved/loop.s", source.replace("square it", "it has moved"));
    Terminal::rperf(&scratch, "report --source --prefix moved --prefix-strip 99")
        .shows("count")
        .press("a")
        .shows("it has moved");

    std::fs::remove_file(scratch.path("loop")).unwrap();
    Terminal::rperf(&scratch, "report").shows("Overhead").press("a").shows("cannot be annotated");
}

#[test]
fn annotate_opens_the_browser_on_a_terminal() {
    let scratch = recorded();
    let mut terminal = Terminal::rperf(&scratch, "annotate");
    terminal.selects("66.67 ││ imul").press(LEFT).shows("90.00% loop [.] count\n10.00% loop [.] helper");
    assert_eq!(Terminal::rperf(&scratch, "annotate --tui helper").selects("100.00 │ ← ret").press("q").ends(), 0);
}
