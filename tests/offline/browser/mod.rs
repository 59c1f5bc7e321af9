//! The browser of `rperf report`, on a pseudo-terminal.

mod code;
mod screens;
mod terminal;

use self::terminal::{DOWN, END, ESCAPE, F1, HOME, LEFT, PAGE_DOWN, RIGHT, Terminal, UP};
use crate::support::Scratch;
use crate::support::builder::Builder;

/// A thousand samples of the first event, and ten of the second.
fn recorded() -> Scratch {
    let (scratch, mut builder) = (Scratch::new(), Builder::with_events(&["cpu-clock", "page-faults"], |_| {}));
    builder.stack("main;parse;lex;read", 400).stack("main;parse", 100).stack("main;emit;write", 297);
    builder.stack("main;emit;flush", 2).stack("main;emit;sync", 1);
    builder.thread(200, 200).comm(b"helper").stack("serve;walk;walk;read", 200);
    builder.event(1).stack("serve;touch", 10).save(&scratch, "perf.data");
    scratch
}

fn browse(scratch: &Scratch, arguments: &str) -> Terminal {
    let mut terminal = Terminal::rperf(scratch, &format!("report --kallsyms kallsyms {arguments}"));
    terminal.shows("Samples: ").shows("q quit");
    terminal
}

#[test]
fn rows_are_those_of_the_text_report() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "--tui -n -s comm,sym");
    terminal.shows("Samples: 1000 of event 'cpu-clock', Event count (approx.): 1000000\n");
    terminal.shows("Children Self Samples Command Symbol\n+ 80.00% 0.00% 0 app [k] main\n");
    let text = scratch.rperf("report --kallsyms kallsyms -n -s comm,sym -q -g none").ok();
    for row in text.lines().take_while(|line| !line.is_empty()) {
        terminal.shows(&row.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    terminal.press("\t").shows("of event 'page-faults'").shows("100.00% 100.00% 10 helper [k] touch");
    terminal.press("\x1b[Z").shows("of event 'cpu-clock'").press("H").hides("Children");
    assert_eq!(terminal.press("q").ends(), 0);
}

#[test]
fn call_trees_open_and_close() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "-s sym");
    terminal.press("+").shows("- 80.00% 0.00% [k] main\n- 80.00% main\n+ 50.00% parse\n+ 30.00% emit\n+ 60.00%");
    terminal.press("ce").shows("- 50.00% parse\n- 40.00% lex\nread\n- 30.00% emit\n29.70% write\n+ 0.30% [2 more]\n");
    terminal.press(&DOWN.repeat(7)).selects("[2 more]").press("+").shows("[2 more]\n0.20% flush\n0.10% sync\n");
    terminal.press("V").shows("0.20% flush [kernel.kallsyms]").press("V");
    terminal.press("C").selects("+ 80.00% 0.00% [k] main").hides("29.70% write");
    terminal.press("EP").shows("perf.hist.0 written").press("CP").shows("perf.hist.1 written");
    let expanded = scratch.read("perf.hist.0");
    assert!(
        expanded.starts_with("-   80.00%     0.00%  [k] main\n   - 80.00% main\n      - 50.00% parse\n"),
        "{expanded}"
    );
    assert!(expanded.ends_with("+    0.10%     0.10%  [k] sync\n"), "{expanded}");
    assert_eq!(scratch.read("perf.hist.1").lines().count(), 10);

    let mut terminal = browse(&scratch, "-s sym --no-children -g fractal,callee");
    terminal.press("+").shows("- 60.00% [k] read\n- 100.00% read\n+ 66.67% lex\n+ 33.33% walk\n");
}

#[test]
fn zooms_narrow_the_rows_and_left_undoes_them() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "--no-children");
    terminal.press(DOWN).press(DOWN).selects("20.00% helper").press(RIGHT).shows("t Zoom into helper thread");
    terminal.press(DOWN).press("\r").shows("Thread: helper").hides("% app").press("d").shows("DSO: [kernel.kallsyms]");
    terminal.press("F").shows("100.00% helper").press("F").press(LEFT).hides("DSO:").shows("Thread: helper");
    terminal.press(LEFT).shows("40.00% app").selects("20.00% helper");
    terminal.press("L25\r").shows("Limit: 25%").hides("helper").press("Lx\r").shows("The limit is a percentage");

    // Rows that mix threads are summed anew, for the command that has the most of the selected one.
    let mut terminal = browse(&scratch, "--no-children -s sym");
    terminal.selects("60.00% [k] read").press("t").shows("Thread: app").selects("40.00% [k] read");
    terminal.press("t").selects("60.00% [k] read");
    browse(&scratch, "-s pid")
        .press("t")
        .shows("Thread: app(100)")
        .hides("helper")
        .press("a")
        .shows("names a function");
}

#[test]
fn the_filter_applies_as_it_is_typed() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "-s comm,sym");
    terminal.press("/R").hides("main").shows("parse").press("ea").hides("parse").shows("helper [k] read");
    terminal.press("q").shows("No rows match").press("\x7f\r").shows("Filter: Rea").shows("app [k] read");
    terminal.press(ESCAPE).shows("main").hides("Filter");
    browse(&scratch, "walk").shows("Filter: walk").hides("main");
}

#[test]
fn a_hierarchy_nests_its_levels() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "--hierarchy --no-children -s comm,sym");
    terminal.shows("Overhead Command / Symbol\n+ 80.00% app\n+ 20.00% helper\n");
    terminal.press("+").shows("- 80.00% app\n+ 40.00% [k] read\n+ 29.70% [k] write\n");
    terminal.press("/wri\r").shows("- 80.00% app\n+ 29.70% [k] write\n").hides("helper");
}

#[test]
fn the_flame_graph_zooms() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "");
    let starts = |terminal: &mut Terminal, name: &str, (line, column): (u16, u16)| {
        terminal.until(name, |screen| screen.contents_between(line, column, line, 80).starts_with(&format!("▏{name}")));
    };
    terminal.press("g");
    for (name, place) in [("main", (4, 0)), ("serve", (4, 64)), ("emit", (5, 40)), ("read", (7, 64))] {
        starts(&mut terminal, name, place);
    }
    terminal.press(DOWN).press(DOWN).shows("50.00% total 10.00% self parse").press(RIGHT).selects("emit");
    terminal.press("\r").hides("parse").press(DOWN).press(RIGHT).shows("0.20% total 0.20% self flush");
    starts(&mut terminal, "write", (6, 0));
    terminal.press(UP).press(ESCAPE).shows("parse").hides("serve").press(HOME).shows("serve");
    terminal.press("/rea\r").until("marked frames", |screen| screen.cell(7, 65).unwrap().underline());
    terminal.mouse(0, 70, 5).selects("walk").mouse(0, 70, 5).hides("main").press("q").shows("Children");
}

#[test]
fn callers_and_callees_stand_side_by_side() {
    let scratch = recorded();
    let mut terminal = browse(&scratch, "-s sym");
    terminal
        .press("/parse\rb")
        .shows("50.00% total 10.00% self parse")
        .shows("Callers Callees\n50.00% main 40.00% lex\n");
    terminal.press(RIGHT).press("\r\r").shows("60.00% total 60.00% self read").shows("40.00% lex\n20.00% walk\n");
    terminal
        .press(DOWN)
        .press("\r")
        .shows("20.00% total 0.00% self walk")
        .shows("20.00% serve 20.00% read\n20.00% walk 20.00% walk");
    terminal.press(ESCAPE).shows("self read").press("q").shows("Children");
    browse(&scratch, "-g none").press("b").shows("needs call stacks");
}

#[test]
fn long_lists_page_and_scroll() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    (0..100).for_each(|index| _ = builder.stack(&format!("f{index:03}"), 1));
    builder.save(&scratch, "perf.data");
    let mut terminal = browse(&scratch, "");
    terminal.press(PAGE_DOWN).selects("f020").press(END).selects("f099").shows("100/100").press(HOME).selects("f000");
    terminal
        .mouse(65, 5, 5)
        .selects("f003")
        .hides("f002")
        .mouse(64, 5, 5)
        .selects("f000")
        .mouse(0, 5, 10)
        .selects("f007");
    for key in ["h", "?", F1] {
        terminal.press(key).shows("Zoom out").shows("Ctrl-C always quits").press("x").hides("Zoom out");
    }
    assert_eq!(terminal.press("i").shows("# arch : x86_64").press("Q").ends(), 0);
}
