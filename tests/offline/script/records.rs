//! Records other than samples, and dumps.

use rperf::perfdata::bytes::Word;
use rperf::perfdata::sample::context;
use rperf::perfdata::{AttrFlags, CpuMode, RecordType, Sample};

use super::script;
use crate::support::Scratch;
use crate::support::builder::Builder;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn each_option_shows_its_own_records() {
    const PROGRAM: u64 = 0xffff_ffff_c000_0000;
    let mut builder = Builder::new();
    builder
        .map(CpuMode::User, 0x1000, 0x2000, 0, b"/bin/\x1b[2J")
        .task(RecordType::FORK, 101, 101)
        .record(RecordType::SWITCH_CPU_WIDE, 3 << 13, &[&words(&[4 << 32 | 3])])
        .record(RecordType::LOST, 0, &[&words(&[1, 33])])
        .record(RecordType::CGROUP, 0, &[&words(&[3]), b"/jobs\0"])
        .record(RecordType::NAMESPACES, 0, &[&words(&[100 << 32 | 100, 1, 4, 0xf0])])
        .record(RecordType::KSYMBOL, 0, &[&words(&[PROGRAM, 1 << 32 | 64]), b"bpf_prog_x\0"])
        .record(RecordType::BPF_EVENT, 0, &[&words(&[9 << 32 | 1, 0])])
        .record(RecordType::TEXT_POKE, 1, &[&words(&[PROGRAM + 16]), &[1, 0, 2, 0, 0x90, 0xeb, 0xfe]])
        .round();
    let symbol = "KSYMBOL addr ffffffffc0000000 len 64 type 1 flags 0x0 name bpf_prog_x\n";
    for (option, expected) in [
        ("--show-task-events", "COMM exec: app:100/100\nFORK(101:101):(100:100)\n"),
        (
            "--show-mmap-events",
            "MMAP -1/0: [0xffffffff81000000(0x1000000) @ 0xffffffff81000000]: x [kernel.kallsyms]_text\n\
             MMAP 100/100: [0x1000(0x2000) @ 0]: x /bin/\\x1b[2J\n",
        ),
        ("--show-switch-events", "SWITCH_CPU_WIDE OUT preempt  next pid/tid:     3/4    \n"),
        ("--show-lost-events", "LOST lost 33\n"),
        ("--show-cgroup-events", "CGROUP cgroup: 3 /jobs\n"),
        ("--show-namespace-events", "NAMESPACES 100/100 - nr_namespaces: 1\n\t\t[0/net: 4/0xf0]\n"),
        ("--show-round-events", "FINISHED_ROUND\n"),
        ("--show-bpf-events", &format!("{symbol}BPF_EVENT type 1, flags 0, id 9\n")),
        (
            "--show-text-poke-events",
            &format!(
                "{symbol}TEXT_POKE ffffffffc0000010 bpf_prog_x+0x10 old len 1 new len 2\n            \
                 Old bytes: 90\n            New bytes: eb fe\n"
            ),
        ),
        ("--show-task-events --cpu 1", ""),
    ] {
        assert_eq!(script(&builder, &format!("-F ip {option}")).ok().replace("PERF_RECORD_", ""), expected);
    }
}

#[test]
fn deferred_call_chains_are_joined_unless_told_otherwise() {
    let mut builder = Builder::with_events(&["cpu-clock"], |attr| attr.flags |= AttrFlags::DEFER_CALLCHAIN);
    let ip = builder.address("read");
    let chain = [context::KERNEL, ip, context::USER_DEFERRED, 0x55].map(Word::new);
    builder.sample(Sample { misc: CpuMode::Kernel as u16, ip, callchain: &chain, ..Sample::default() });
    builder.record(RecordType::CALLCHAIN_DEFERRED, 2, &[&words(&[0x55, 1, 0x1000])]);
    let (kernel, user) = ("\n\tffffffff81000110 read\n", "\t            1000 [unknown]\n\n");
    assert_eq!(script(&builder, "-F ip,sym --merge-callchains").ok(), format!("{kernel}{user}"));
    let apart = format!("{kernel}\t              55 (cookie)\n\nDEFERRED CALLCHAIN [cookie: 55]\n{user}");
    assert_eq!(script(&builder, "-F ip,sym --no-merge-callchains").ok(), apart);
}

/// The last sample is older than rounds that have been closed.
fn out_of_order() -> Builder {
    let mut builder = Builder::new();
    builder.who.time = 5_000_000_000;
    builder.stack("late", 1).who.time = 4_000_000_000;
    builder.stack("early", 1).round().round().who.time = 3_000_000_000;
    builder.stack("too_late", 1);
    builder
}

#[test]
fn debug_mode_counts_what_sorting_could_not_fix() {
    let checked = script(&out_of_order(), "--debug-mode");
    assert_eq!(checked.stderr, "Samples misordered, previous: 5000000000 this: 3000000000\nMisordered timestamps: 1\n");
    assert_eq!(checked.ok(), "");
}

#[test]
fn dumps_are_sorted_or_not() {
    let is_sorted = |dump: &str| dump.find("\n0 4000000000 0x").unwrap() < dump.find("\n0 5000000000 0x").unwrap();
    let dump = script(&out_of_order(), "--dump-raw-trace").ok();
    assert!(is_sorted(&dump) && !is_sorted(&script(&out_of_order(), "--dump-unsorted-raw-trace").ok()));
    let sample = "PERF_RECORD_SAMPLE(IP, 0x1): 100/100: 0xffffffff81000110 period: 1000 addr: 0\n... FP chain: nr:2\n\
        .....  0: ffffffffffffff80 (PERF_CONTEXT_KERNEL)\n.....  1: ffffffff81000110\n ... thread: app:100\n";
    assert!(dump.contains(sample) && dump.contains("\n.  0000:  09 00 00 00 01 00 50 00 "), "{dump}");
}

#[test]
fn a_damaged_record_keeps_what_came_before() {
    let mut builder = Builder::new();
    builder.stack("main", 2).record(RecordType::SAMPLE, 1, &[&words(&[1, 0, 0, 2_000_000_000, 0, 0, 1 << 40])]);
    for options in ["-G -F ip,sym", "-G -F ip,sym -D"] {
        let printed = script(&builder, options);
        assert_eq!(printed.stdout.matches(" main\n").count(), 2);
        printed.fails_with("the SAMPLE record at offset");
    }
}

#[test]
fn an_events_name_cannot_move_its_file() {
    let (scratch, mut builder) = (Scratch::new(), Builder::with_events(&["cpu/../x/", "faults"], |_| {}));
    builder.stack("main", 2).event(1).stack("main", 1).save(&scratch, "perf.data");
    let summary = scratch.rperf("script --per-event-dump -F tid --show-task-events").ok();
    assert!(summary.contains("PERF_RECORD_COMM") && summary.ends_with("perf.data.faults.dump (1 samples) ]\n"));
    assert_eq!(scratch.read("perf.data.cpu_.._x_.dump"), "    100 \n    100 \n");
}
