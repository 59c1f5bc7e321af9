//! Layouts, call trees and filters.

use rperf::perfdata::attr::software;
use rperf::perfdata::record::misc;
use rperf::perfdata::{AttrFlags, CpuMode, RecordType, Sample, SampleType};

use super::{example, rows, saved};
use crate::support::builder::Builder;
use crate::support::{Scratch, assert_same_text};

#[track_caller]
fn assert_report(options: &str, expected: &str) {
    let report = saved(&example()).rperf(&format!("report --stdio --kallsyms kallsyms {options}")).ok();
    let trimmed: String = report.trim_end().lines().map(|line| format!("\n{}", line.trim_end())).collect();
    assert_same_text(options, expected, &trimmed);
}

#[test]
fn children_count_recursion_once() {
    assert_report(
        "--percent-limit 45",
        "
# To display the perf.data header info, please use --header/--header-only options.
#
#
# Total Lost Samples: 0
#
# Samples: 10  of event 'cpu-clock'
# Event count (approx.): 10000
#
# Children      Self  Command  Shared Object      Symbol
# ........  ........  .......  .................  .........
#
   100.00%     0.00%  app      [kernel.kallsyms]  [k] main
            |
            ---main
               |
               |--50.00%--parse
               |
                --50.00%--walk

    70.00%    70.00%  app      [kernel.kallsyms]  [k] read
            |
            ---main

    50.00%    20.00%  app      [kernel.kallsyms]  [k] walk
    50.00%    10.00%  app      [kernel.kallsyms]  [k] parse",
    );
}

#[test]
fn fractal_trees_are_relative_to_each_node() {
    assert_report(
        "-q --no-children -g fractal,50 -S read",
        "
    70.00%  app      [kernel.kallsyms]
            |
            ---read
               |
               |--57.14%--parse
               |          main
                --42.86%--[...]",
    );
}

#[test]
fn folded_stacks_follow_the_order_and_value() {
    assert_report(
        "-q --no-children --call-graph folded,count --inverted -s comm",
        "
   100.00%  app
4 main;parse;read
3 main;walk;walk;read
2 main;walk
1 main;parse",
    );
}

#[test]
fn addresses_can_tell_nodes_apart() {
    assert_report(
        "-q --no-children -g flat,address,30,1 -s comm",
        &format!("\n   100.00%  app\n{:11}40.00%\n{0:16}read +16\n{0:16}parse +16\n{0:16}main +16", ""),
    );
}

#[test]
fn a_hierarchy_refines_each_row() {
    let rows = rows(&saved(&example()), "--hierarchy -s comm,sym --percent-limit 60");
    assert_eq!(rows, ["100.00% 100.00% app", "100.00% 0.00% [k] main", "70.00% 70.00% [k] read"]);
    let filtered = super::rows(&saved(&example()), "-H --no-children -s comm,sym -c app walk");
    assert_eq!(filtered, ["20.00% app", "20.00% [k] walk"]);
}

#[test]
fn long_stacks_are_cut_only_on_request() {
    let stack: Vec<String> = (0..300).map(|depth| format!("f{depth}")).collect();
    let scratch = saved(Builder::new().stack(&stack.join(";"), 1));
    assert_eq!(rows(&scratch, "--children").len(), 300);
    assert_eq!(rows(&scratch, "--max-stack 5 -g callee").len(), 5);
}

#[test]
fn filters_keep_or_change_the_total() {
    let mut builder = example();
    builder.thread(200, 201).comm(b"other").stack("idle", 10);
    let scratch = saved(&builder);
    scratch.write("names", "\u{feff}walk \r\n\r\nidle\r\n");
    let by_symbol = |options: &str| rows(&scratch, &format!("--no-children -s sym {options}"));
    assert_eq!(by_symbol("--symbols file://names"), ["50.00% [k] idle", "10.00% [k] walk"]);
    assert_eq!(by_symbol("--comms other --percentage relative"), ["100.00% [k] idle"]);
    assert_eq!(by_symbol("--tid 201"), by_symbol("--pid 200"));
    assert_eq!(by_symbol("ars"), ["5.00% [k] parse"]);
    assert_eq!(by_symbol("--time 1.000013,"), ["100.00% [k] idle"]);
    assert_eq!(by_symbol("--parent walk --exclude-other"), ["15.00% [k] read walk", "10.00% [k] walk walk"]);
}

#[test]
fn a_name_in_a_list_can_hold_commas() {
    let scratch = saved(example().stack("pair<int,char>", 10));
    assert_eq!(
        rows(&scratch, "--no-children -F sample,sym -S pair<int,char>,walk"),
        ["10 [k] pair<int,char>", "2 [k] walk"]
    );
}

#[test]
fn unnamed_samples_can_be_hidden() {
    let mut builder = example();
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x1234, period: 10_000, ..Sample::default() });
    let scratch = saved(&builder);
    assert_eq!(rows(&scratch, "--no-children -s dso,sym")[0], "50.00% [unknown] [.] 0x0000000000001234");
    assert_eq!(rows(&scratch, "--no-children -s dso --hide-unresolved"), ["100.00% [kernel.kallsyms]"]);
}

#[test]
fn events_can_switch_others_on_and_off() {
    let mut builder = Builder::with_events(&["work", "begin", "end"], |_| {});
    builder.stack("before", 1).event(1).stack("mark", 1).event(0).stack("during", 1);
    builder.event(2).stack("mark", 1).event(0).stack("after", 1);
    let scratch = saved(&builder);
    let switched = "--no-children -s sym --switch-on begin --switch-off end";
    assert_eq!(rows(&scratch, switched), ["100.00% [k] during"]);
    assert_eq!(rows(&scratch, &format!("{switched} --show-on-off-events")).len(), 3);
    scratch.rperf("report --switch-on begn").fails_with("did you mean 'begin'");
}

#[test]
fn latency_divides_by_the_threads_that_run() {
    let mut builder = Builder::with_events(&["cpu-clock"], |attr| attr.flags |= AttrFlags::CONTEXT_SWITCH);
    builder.record(RecordType::SWITCH, 0, &[]).stack("serial", 2);
    builder.thread(100, 101).comm(b"app").record(RecordType::SWITCH, 0, &[]).stack("parallel", 4);
    builder.record(RecordType::SWITCH, misc::SWITCH_OUT, &[]).thread(100, 100).stack("serial", 1);
    let scratch = saved(&builder);
    assert_eq!(
        rows(&scratch, "--no-children -s sym --latency"),
        ["60.00% 42.86% [k] serial", "40.00% 57.14% [k] parallel"]
    );
    assert_eq!(rows(&scratch, "--no-children -s sym --parallelism 2-8"), ["57.14% 40.00% [k] parallel"]);
    saved(&example()).rperf("report --latency").fails_with("record with --latency");
}

#[test]
fn wall_time_joins_running_and_waiting() {
    let mut builder = Builder::with_events(&["cpu-clock", "offcpu-time"], |_| {});
    builder.events[1].attr.config = software::BPF_OUTPUT;
    builder.stack("main;compute", 1).event(1).stack("main;sleep", 3);
    let rows = rows(&saved(&builder), "--wall --no-children -s state,sym");
    assert_eq!(rows, ["75.00% waiting [k] sleep", "25.00% running [k] compute"]);
    // The waits end at 3, 4 and 5 µs and last one each, so half of the first is within the time.
    let clipped = super::rows(&saved(&builder), "--wall --no-children -F period,state --time 1.0000025,");
    assert_eq!(clipped, ["2500 waiting"]);
    let sliced =
        super::rows(&saved(&builder), "--wall --no-children -F time,period -S sleep --time-quantum 500ns --ns");
    assert_eq!(sliced, ["2000", "2500", "3000", "3500", "4000", "4500"].map(|time| format!("1.00000{time} 500")));
    saved(&example()).rperf("report --wall").fails_with("--off-cpu");
}

#[test]
fn several_recordings_merge() {
    let scratch = saved(&example());
    example().stack("main;walk", 10).save(&scratch, "second.data");
    let rows = rows(&scratch, "-i perf.data --input second.data --no-children -s sym --show-nr-samples");
    assert_eq!(rows, ["46.67% 14 [k] read", "46.67% 14 [k] walk", "6.67% 2 [k] parse"]);

    let mut other = example();
    other.events[0].name = "cpu-clock:u".into();
    other.save(&scratch, "second.data");
    assert_eq!(super::rows(&scratch, "-i perf.data -i second.data -F sample,comm"), ["20 app"]);
    Builder::with_events(&["cpu-clock"], |attr| attr.sample_type -= SampleType::CALLCHAIN).save(&scratch, "flat.data");
    scratch.rperf("report -i perf.data -i flat.data").fails_with("lacks call chains");
}

#[test]
fn hostile_names_stay_text() {
    let mut builder = Builder::new();
    builder.comm(b"a;b\n\x1b[2J\xff").stack("main", 1);
    let report = saved(&builder).rperf("report --kallsyms kallsyms -q -g none -s comm --field-separator ;").ok();
    assert_eq!(report.trim(), r"100.00%; 100.00%;a.b\x0a\x1b[2J\xff");
}

#[test]
fn verbose_rows_have_whole_paths() {
    let mut builder = Builder::new();
    builder.map(CpuMode::User, 0x1000, 0x1000, 0, b"/nowhere/lib.so");
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x1010, period: 1, ..Sample::default() });
    let scratch = saved(&builder);
    assert_eq!(rows(&scratch, "--verbose --no-children -s dso"), ["100.00% /nowhere/lib.so"]);
    assert!(scratch.rperf("report --mmaps").ok().contains(" 1000-2000 r-xp 00000000  /nowhere/lib.so\n"));
    assert!(scratch.rperf("report --dump-raw-trace").ok().contains("PERF_RECORD_SAMPLE(IP, 0x2): 100/100: 0x1010"));
}

#[test]
fn mistakes_name_their_cause() {
    let scratch = saved(&example());
    for (options, cause) in [
        ("--sort symbl", "did you mean 'symbol'"),
        ("-s symbol_from", "needs -b"),
        ("-s type", "not supported"),
        ("-g grahp", "did you mean 'graph'"),
        ("--branch-stack", "record with -b"),
        ("--mem-mode", "mem record"),
        ("--time 2,1", "stops before it starts"),
        ("-p (", "--parent"),
        ("--branch-history", "--branch-history: not supported"),
    ] {
        scratch.rperf(&format!("report {options}")).fails_with(cause);
    }
    assert_eq!(Scratch::new().rperf("report").fails_with("rperf record"), 254);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let mut builder = Builder::new();
    (0..3000).for_each(|number| _ = builder.stack(&format!("function_{number:0500}"), 1));
    let scratch = saved(&builder);
    let closed = scratch.shell("$RPERF report --kallsyms kallsyms | head -1");
    assert_eq!((closed.status, closed.stderr.as_str()), (0, ""));
    scratch.shell("$RPERF report >/dev/full").fails_with("cannot write the output");
}

#[test]
fn a_symbol_filter_takes_the_address_of_a_function_or_of_an_instruction() {
    let mut builder = example();
    let (sampled, scratch) = (builder.address("walk"), saved(&builder));
    let rows = |address: u64| rows(&scratch, &format!("--no-children -s sym,comm -S {address:#x}"));
    assert_eq!([rows(sampled), rows(sampled - 0x10)], [["20.00% [k] walk app"]; 2]);
    assert!(rows(sampled + 1).is_empty());
}
