//! `rperf top` over time, as text and in the browser.

use nix::sys::signal::Signal;

use super::terminal::{DOWN, LEFT, Terminal};
use super::{Page, Process, workshop};

#[test]
fn old_samples_fade_by_an_eighth_unless_zeroed() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let [mut fading, mut zeroing] = ["", "-z"].map(|it| Process::top(&scratch, &format!("-n -p {} {it}", busy.pid())));
    fading.until(|page| page.number("inner", 1) > 500.0);
    zeroing.shows("inner");
    busy.signal(Signal::SIGSTOP);
    let mut before = 0.0;
    fading.until(|page| {
        let (earlier, now) = (std::mem::replace(&mut before, page.number("inner", 1)), before);
        page.has("PerfTop: 0 ") && earlier > 200.0 && (now - earlier * 7.0 / 8.0).abs() <= 8.0
    });
    assert!(zeroing.shows("PerfTop: 0 ").rows().len() < 2);
    fading.press("z").until(|page| page.rows().is_empty());

    drop(busy);
    assert_eq!(fading.ends(), "");
}

#[test]
fn keys_change_the_text() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "both");
    let mut top = Process::top(&scratch, &format!("-p {}", busy.pid()));
    top.until(|page| page.has("[k]") && page.has("[.]"));
    top.press("K").until(|page| !page.has("[k]") && page.has("[.]"));
    top.press("KU").until(|page| page.has("[k]") && !page.has("[.]"));
    top.press("Ue1\n").until(|page| page.rows().len() == 1);
    top.press("dsoon\n").shows("a delay is a number");
    top.press("sinner\n").shows("inner() ");
    top.press("Sf999999\n").until(|page| page.rows().is_empty());
    top.press("h ").shows("annotate a function");
    top.press("q").ends();

    let mut terminal = Terminal::rperf(&scratch, &format!("top --stdio -d 0.2 -p {}", busy.pid()));
    assert_eq!(terminal.shows("PerfTop:").shows("[.] inner").press("\x03").ends(), 0);
    terminal.is_restored();
    let mut terminal = Terminal::rperf(&scratch, &format!("top --stdio -d 0.2 --sym-annotate no -p {}", busy.pid()));
    assert_eq!(terminal.shows("target_pid").shows("no has no samples").press("q").ends(), 0);
}

#[test]
fn each_short_refresh_has_the_samples_of_its_own_time() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let mut top = Process::top(&scratch, &format!("-z -d 0.1 -F 1000 -p {}", busy.pid()));
    top.shows("inner");
    let rate = |page: Page| page.0.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap();
    let rates: Vec<u32> = (0..12).map(|_| rate(top.page())).collect();
    assert!(rates.iter().filter(|rate| (1..1300).contains(*rate)).count() >= 10, "{rates:?}");
}

#[test]
fn the_columns_of_an_everyday_line_fit_80_columns_and_a_pipes_writer_leaves_no_marks() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let line = format!("top -d 0.2 -p {} -n --show-total-period -s comm,pid,dso,parent,symbol", busy.pid());
    Terminal::rperf(&scratch, &line).shows("[.] inner");
    let mut piped = Terminal::shell(&scratch, "$RPERF record -o - -p $$ sleep 0.3 | $RPERF report -i -");
    piped.shows("Samples").hides("perf record");
}

#[test]
fn the_browser_follows_freezes_and_zeroes() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let mut terminal = Terminal::rperf(&scratch, &format!("top --tui -e cpu-clock -g -d 0.1 -p {}", busy.pid()));
    terminal.shows("of event 'cpu-clock', 4000 Hz").shows("lost: 0/0").shows("samples/s").shows("[.] inner");
    terminal.press("/outer\r+").shows("% inner").shows("work::minor()");
    let title = |text: &str| text.lines().next().unwrap_or_default().split_whitespace().collect::<String>();
    let first = title(&terminal.text());
    terminal.until("a refresh", |screen| title(&screen.contents()) != first).shows("% inner");
    terminal.press(LEFT).press("g").shows("▏outer").press(DOWN).selects("_start").press("q");
    terminal.press("C/inner\ra").shows("sink = sink * 31").press("q").press("t").shows("Thread: busy");

    terminal.press("f").shows("Frozen").press("z").shows("Zeroing").shows("Samples: 0 of").shows("No samples");
    terminal.press("zf").hides("Frozen").shows("[.] inner");
    drop(busy);
    assert_eq!(terminal.shows("Ended").shows("[.] inner").press("q").ends(), 0);

    let busy = Process::busy(&scratch, "");
    let mut terminal = Terminal::rperf(&scratch, &format!("top -d 60 -p {}", busy.pid()));
    let shown = title(&terminal.shows("[.] inner").text());
    std::thread::sleep(std::time::Duration::from_millis(700));
    terminal.press("f").shows("Frozen");
    drop(busy);
    let count = |title: String| title.split("of").next().unwrap().to_owned();
    assert_eq!(count(title(&terminal.shows("Ended").text())), count(shown.clone()));
    terminal.press("f").until("the last samples", |screen| count(title(&screen.contents())) != count(shown.clone()));
    assert_eq!(terminal.shows("Ended").shows("[.] inner").press("q").is_restored().ends(), 0);
}

#[test]
fn the_browser_opens_a_function_and_switches_events() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "both");
    let arguments =
        format!("top -d 0.2 -e cpu-clock,syscalls:sys_enter_getpgid --sym-annotate inner -p {}", busy.pid());
    let mut terminal = Terminal::rperf(&scratch, &arguments);
    terminal
        .shows("Percent │ inner")
        .press("q\t")
        .shows("'syscalls:sys_enter_getpgid', period 1")
        .shows("Event 2 of 2");
    assert_eq!(terminal.signal(Signal::SIGTERM).is_restored().ends(), 128 + Signal::SIGTERM as i32);
}

#[test]
fn lost_samples_are_counted() {
    let scratch = workshop();
    let busy = Process::busy(&scratch, "");
    let mut top = Process::top(&scratch, &format!("-m 1 -p {}", busy.pid()));
    top.shows("inner");
    top.signal(Signal::SIGSTOP);
    // A second top tells when the workload has run for long enough to fill the first one's ring.
    Process::top(&scratch, &format!("-n -p {}", busy.pid())).until(|page| page.number("inner", 1) > 500.0);
    top.signal(Signal::SIGCONT);
    top.until(|page| !page.has("lost: 0/0"));
    top.signal(Signal::SIGINT);
    assert!(top.ends().contains("samples were lost; try a larger -m"));
}
