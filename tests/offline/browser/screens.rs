//! The browser and its terminal: sizes, colours, names, and every way to leave.

use std::io::{Read, Write};

use nix::sys::signal::Signal;
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rperf::sys::terminal;
use vt100::{Color, Screen};

use super::terminal::{DOWN, END, ESCAPE, HOME, LEFT, PAGE_DOWN, RIGHT, Terminal, UP};
use super::{browse, recorded};
use crate::support::Scratch;
use crate::support::builder::Builder;

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let scratch = recorded();
    for key in ["q", "\x03", "g\x03", "\rQ"] {
        assert_eq!(browse(&scratch, "").press(key).is_restored().ends(), 0);
    }
    use Signal::*;
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGABRT, SIGSEGV] {
        // A shell leaves the keyboard's signals ignored for what it starts in the background.
        let script = "ulimit -c 0; exec env --default-signal $RPERF report --kallsyms kallsyms";
        let mut terminal = Terminal::shell(&scratch, script);
        assert_eq!(terminal.shows("Samples").signal(signal).is_restored().ends(), 128 + signal as i32);
    }
    let mut terminal = browse(&scratch, "");
    let state = format!("/proc/{}/stat", terminal.child.id());
    terminal.press("\x1a").is_restored().until("a stop", |_| std::fs::read_to_string(&state).unwrap().contains(") T "));
    terminal.signal(SIGCONT).shows("80.00%").press("g").shows("▏main");

    let mut deaf = Terminal::shell(&scratch, "trap '' HUP; exec $RPERF report --kallsyms kallsyms");
    assert_eq!(deaf.shows("Samples").hang_up().ends(), 0);
}

/// No input makes rperf panic, so this test runs itself on a terminal and panics there.
#[test]
fn the_terminal_is_restored_before_a_panic_is_reported() {
    if std::env::var_os("ON_TERMINAL").is_some() {
        let _borrowed = terminal::Terminal::borrow(terminal::Mode::FullScreen).unwrap();
        std::io::stdin().read_exact(&mut [0]).unwrap();
        let _ = std::thread::spawn(|| panic!("on another thread")).join();
    }
    let (scratch, suite) = (Scratch::new(), std::env::current_exe().unwrap());
    let script = format!("ON_TERMINAL=1 RUST_BACKTRACE=0 exec '{}' --nocapture before_a_panic", suite.display());
    let mut terminal = Terminal::shell(&scratch, &script);
    terminal.until("the other screen", Screen::alternate_screen).press("x");
    assert_eq!(terminal.is_restored().shows("on another thread").ends(), 101);
}

#[test]
fn it_opens_before_the_recording_is_read() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    builder.stack("main;work", 50_000).save(&scratch, "unused.data");
    nix::unistd::mkfifo(&scratch.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for finishes in [true, false] {
        let mut terminal = Terminal::rperf(&scratch, "report --kallsyms kallsyms -i - <pipe");
        let mut pipe = std::fs::File::create(scratch.path("pipe")).unwrap();
        pipe.write_all(&builder.pipe_bytes()).unwrap();
        terminal.shows("Reading");
        if finishes {
            terminal.press("+");
            drop(pipe);
            terminal.shows("- 100.00% main\nwork");
        }
        assert_eq!(terminal.press("q").is_restored().ends(), 0);
    }
}

#[test]
fn damage_is_shown_and_fails_at_the_end() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    builder.stack("main", 5).record(
        rperf::perfdata::RecordType::LOST,
        0,
        &[&1_u64.to_le_bytes(), &7_u64.to_le_bytes()],
    );
    builder.records.extend([9, 0, 0, 0, 0, 0, 2, 0].repeat(4));
    builder.save(&scratch, "perf.data");
    let mut terminal = browse(&scratch, "");
    terminal.shows("lost: 7").shows("notices (i)").press("i").shows("only a part could be read");
    assert_eq!(terminal.press("qq").is_restored().shows("cannot read all of perf.data").ends(), 255);

    Builder::new().save(&scratch, "perf.data");
    assert_eq!(browse(&scratch, "").shows("No samples").press("+Etd\rqq").ends(), 0);
}

#[test]
fn long_wide_and_hostile_names_keep_to_their_columns() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    builder.comm("関数処理".as_bytes()).stack(&format!("{}tail", "計".repeat(40)), 3);
    builder.thread(7, 7).comm(b"a\x1b[2J").stack("short", 1).save(&scratch, "perf.data");
    let mut terminal = browse(&scratch, "--no-children -s comm,sym");
    terminal.shows(r"a\x1b[2J [k] short").shows("…\n").hides("tail").until("aligned columns", |screen| {
        let column = |line| (0..80).rfind(|&column| screen.cell(line, column).unwrap().contents() == "[");
        column(3).is_some() && column(3) == column(4)
    });
    terminal.press(">>>").shows("tail").press("<<<").hides("tail").resize(130, 10).shows("計tail");
    terminal.until("hints on the last line", |screen| screen.contents_between(9, 0, 9, 130).contains("q quit"));
}

#[test]
fn colours_leave_the_background_alone_and_no_color_has_none() {
    let scratch = recorded();
    let any = |screen: &Screen, holds: fn(&vt100::Cell) -> bool| {
        (0..24).any(|line| (0..80).any(|column| holds(screen.cell(line, column).unwrap())))
    };
    browse(&scratch, "").until("red on the terminal's own background", |screen| {
        any(screen, |cell| cell.fgcolor() == Color::Idx(1)) && !any(screen, |cell| cell.bgcolor() != Color::Default)
    });
    let mut terminal = Terminal::shell(&scratch, "NO_COLOR=1 exec $RPERF report --kallsyms kallsyms");
    for (keys, selected) in [("", "main"), ("g", "all")] {
        terminal.press(keys).selects(selected).until("no colour", |screen| {
            !any(screen, |cell| (cell.fgcolor(), cell.bgcolor()) != (Color::Default, Color::Default))
        });
    }
    Terminal::shell(&scratch, "TERM=dumb PAGER= exec $RPERF report -q -g none --kallsyms kallsyms")
        .shows("touch")
        .is_restored();
}

#[test]
fn no_keys_at_any_size_bring_it_down() {
    let (scratch, mut random) = (recorded(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    // A click far away closes a note and does nothing else. Whether a message becomes a note depends on the size,
    // and keys can overtake a resize.
    let (filter, limit, help) = ("\x1b[<0;999;999M/r\r", "\x1b[<0;999;999ML9\r", "\x1b[<0;999;999M?");
    let moves = [UP, DOWN, DOWN, LEFT, RIGHT, HOME, END, PAGE_DOWN, "\t", "\x7f", filter, limit];
    let keys: Vec<&str> = moves.into_iter().chain("+ - e c E C a g b d t k S F H V i ? < > m".split(' ')).collect();
    for arguments in ["", "--hierarchy --no-children", "--group -s pid -g address"] {
        let mut terminal = browse(&scratch, arguments);
        for (columns, lines) in [(2, 2), (80, 3), (3, 40), (11, 6), (200, 5), (80, 24)] {
            terminal.resize(columns, lines);
            for _ in 0..150 {
                match random.next_u32() % 8 {
                    0 => terminal.mouse(
                        [0, 64, 65][random.random_range(0..3)],
                        columns / 3,
                        random.random_range(0..lines.min(5)),
                    ),
                    // The menu is closed again, since its last line would end the test.
                    _ => terminal.press(
                        &keys[random.random_range(0..keys.len())].replace('m', "m\x7f").replace(RIGHT, "\x1b[C\x7f"),
                    ),
                };
                terminal.until("the browser to stay", |screen| screen.alternate_screen());
            }
        }
        terminal.press(help).until("an answer", |screen| screen.contents().contains("Help"));
        assert_eq!(terminal.press(ESCAPE).hides("Help").press("\x03").ends(), 0);
    }
}
