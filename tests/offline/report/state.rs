//! Order, threads, address spaces and samples that depend on other records.

use rperf::perfdata::bytes::{Cursor, Word};
use rperf::perfdata::sample::{ReadValues, context};
use rperf::perfdata::{AttrFlags, CpuMode, ReadFormat, RecordType, Sample, SampleType};

use super::{example, rows, saved};
use crate::support::builder::Builder;

fn user(ip: u64) -> Sample<'static> {
    Sample { misc: CpuMode::User as u16, ip, period: 1, ..Sample::default() }
}

fn counts(builder: &Builder, keys: &str) -> Vec<String> {
    rows(&saved(builder), &format!("--no-children -F sample,{keys} -s {keys}"))
}

#[test]
fn a_mapping_from_a_later_round_applies_by_its_time() {
    let mut builder = Builder::new();
    builder.who.time += 50_000;
    builder.sample(user(0x1010)).round();
    builder.who.time -= 20_000;
    builder.map(CpuMode::User, 0x1000, 0x1000, 0, b"/nowhere/early").round();
    assert_eq!(counts(&builder, "dso"), ["1 early"]);
    assert_eq!(rows(&saved(&builder), "--disable-order -F sample,dso"), rows(&saved(&builder), "-F sample,dso"));
    assert_ne!(saved(&builder).rperf("report -D --disable-order").ok(), saved(&builder).rperf("report -D").ok());
}

#[test]
fn a_child_keeps_the_mappings_that_it_was_forked_with() {
    let mut builder = Builder::new();
    builder.map(CpuMode::User, 0x1000, 0x3000, 0, b"/nowhere/old").task(RecordType::FORK, 200, 200);
    builder.task(RecordType::FORK, 100, 101).map(CpuMode::User, 0x2000, 0x1000, 0, b"/nowhere/new");
    builder.thread(100, 101).sample(user(0x2010)).sample(user(0x3010)).thread(200, 200).sample(user(0x2010));
    let expected = [
        "1 101:app new [.] 0x0000000000000010",
        "1 101:app old [.] 0x0000000000002010",
        "1 200:app old [.] 0x0000000000001010",
    ];
    assert_eq!(counts(&builder, "pid,dso,sym"), expected);
}

#[test]
fn a_sample_inside_exec_still_finds_the_old_program() {
    let mut builder = Builder::new();
    for round in 0..20 {
        builder.map(CpuMode::User, 0x1000 << (round % 2), 0x1000, 0, format!("/nowhere/{}", round % 2).as_bytes());
        builder.comm(b"app").sample(user(0x1010 << (round % 2)));
    }
    assert_eq!(counts(&builder, "dso"), ["10 0", "10 1"]);
}

#[test]
fn a_reused_pid_starts_afresh_and_an_exiting_thread_keeps_its_name() {
    let mut builder = Builder::new();
    builder.task(RecordType::FORK, 200, 200).thread(200, 200).comm(b"first");
    builder
        .map(CpuMode::User, 0x1000, 0x1000, 0, b"/nowhere/first")
        .task(RecordType::EXIT, 200, 200)
        .sample(user(0x1010));
    builder.thread(100, 100).task(RecordType::FORK, 200, 200).thread(200, 200).sample(user(0x1010));
    // A thread that has lost its tid must not displace the idle task.
    builder.thread(200, 0).sample(user(0)).thread(0, 0).sample(user(0));
    assert_eq!(counts(&builder, "comm,dso"), ["1 app [unknown]", "1 first first", "2 swapper [unknown]"]);
}

#[test]
fn a_deferred_call_chain_joins_its_samples() {
    let mut builder = Builder::with_events(&["cpu-clock"], |attr| attr.flags |= AttrFlags::DEFER_CALLCHAIN);
    let leaf = builder.address("read");
    for cookie in [7, 7, 8] {
        let chain: Vec<Word> = [context::KERNEL, leaf, context::USER_DEFERRED, cookie].map(Word::from).into();
        builder.sample(Sample {
            misc: CpuMode::Kernel as u16,
            ip: leaf,
            period: 1,
            callchain: &chain,
            ..Sample::default()
        });
        builder.round();
    }
    builder.record(RecordType::CALLCHAIN_DEFERRED, 0, &[[7, 1, 0x4000].map(u64::to_le_bytes).as_flattened()]);
    let report = saved(&builder).rperf("report --kallsyms kallsyms -q --no-children -g folded,count -s comm").ok();
    assert!(report.contains("2 read;0x4000\n1 read\n"), "{report}");
}

#[test]
fn a_leaders_sample_counts_each_members_increase() {
    let format = ReadFormat::GROUP | ReadFormat::ID;
    let mut builder = Builder::with_events(&["leader", "member"], |attr| {
        (attr.sample_type, attr.read_format) = (attr.sample_type | SampleType::READ, format);
    });
    for (function, leader, member) in [("first", 100, 5), ("second", 400, 5), ("third", 500, 25)] {
        let bytes = [2, leader, 1, member, 2].map(u64::to_le_bytes);
        let read = ReadValues::parse(format, &mut Cursor(bytes.as_flattened())).unwrap();
        let ip = builder.address(function);
        builder.sample(Sample { misc: CpuMode::Kernel as u16, ip, read, ..Sample::default() });
    }
    let expected =
        ["100 0 [k] first", "300 0 [k] second", "100 20 [k] third"].map(|row| row.replacen("100 0", "100 5", 1));
    assert_eq!(rows(&saved(&builder), "--group -F period,sym -s sym"), expected);
}

#[test]
fn lost_samples_are_counted_once_and_shown() {
    let mut builder = example();
    builder.record(RecordType::LOST, 0, &[[1, 30].map(u64::to_le_bytes).as_flattened()]);
    builder.record(RecordType::LOST_SAMPLES, 0, &[&30_u64.to_le_bytes()]).record(RecordType::THROTTLE, 0, &[&[0; 24]]);
    let run = saved(&builder).rperf("report");
    assert!(run.stderr.contains("30 samples (75.00%) were lost") && run.stderr.contains("throttled"), "{}", run.stderr);
    assert!(run.ok().contains("# Total Lost Samples: 30\n"));
}
