//! The layout of samples.

use rperf::perfdata::attr::kind;
use rperf::perfdata::bytes::Word;
use rperf::perfdata::features::ClockData;
use rperf::perfdata::sample::{Branch, BranchStack, Registers};
use rperf::perfdata::{CpuMode, Sample, SampleType};

use super::script;
use crate::support::builder::Builder;
use crate::support::{RPERF, Scratch, assert_same_text, run};

fn two_samples() -> Builder {
    let mut builder = Builder::new();
    builder.stack("main;work", 2).features.clock_data =
        Some(ClockData { version: 1, clockid: 1, wall_clock_ns: 86_400_000_000_000, clock_ns: 0 });
    builder
}

#[test]
fn the_default_layouts() {
    let chain = "app     100 [000]     1.000002:       1000 cpu-clock: \n\
        \tffffffff81000110 work+0x10 ([kernel.kallsyms])\n\
        \tffffffff81000210 main+0x10 ([kernel.kallsyms])\n\n";
    assert!(script(&two_samples(), "").ok().starts_with(chain));
    let line = "             app     100 [000]     1.000002:       1000 cpu-clock:  ffffffff81000110 work+0x10 \
        ([kernel.kallsyms])\n";
    assert!(script(&two_samples(), "-G").ok().starts_with(line));
}

#[test]
fn options_shape_the_line() {
    for (options, expected) in [
        ("-F pid,tid,misc", "    100/100     K     \n".repeat(2)),
        ("-F comm,cpu -L", "     app   0 \n".repeat(2)),
        ("-F time --ns", "    1.000002000: \n    1.000003000: \n".into()),
        ("-F time --reltime", "    0.000000: \n    0.000001: \n".into()),
        ("-F tod", "1970-01-02 00:00:01.000002 \n1970-01-02 00:00:01.000003 \n".into()),
        ("-F ip,sym --max-stack 1", "\n\tffffffff81000110 work\n\n".repeat(2)),
        ("-F ip --stop-bt work", "\n\tffffffff81000110\n\n".repeat(2)),
        ("-F event -F sw:+period", "      1000 cpu-clock: \n".repeat(2)),
        ("-F Period,EVENT,", "      1000 cpu-clock: \n".repeat(2)),
        ("-F -comm,-tid,-cpu,-time,-period,-event,-sym,-dso -G", " ffffffff81000110\n".repeat(2)),
        ("-F sw:", String::new()),
    ] {
        assert_eq!(script(&two_samples(), options).ok(), expected, "{options}");
    }
}

#[test]
fn mistakes_are_named() {
    for (options, cause) in [
        ("-F symof", "did you mean 'symoff'?"),
        ("-F +sym,ip", "either all fields start with + or -"),
        ("-F soft:ip", "'soft' is not a kind of event"),
        ("-F sw:trace", "no field 'trace'"),
        ("-F ,", "the list of fields is empty"),
        ("-F brstackinsn", "'brstackinsn' is not supported"),
        ("-F ip,symoff", "'symoff' needs 'sym'"),
        ("-F srcline", "need 'ip'"),
        // perf2bolt looks for these words.
        (
            "-F pid,event,addr,ip",
            "Samples for 'cpu-clock' event do not have ADDR attribute set. Cannot print 'addr' field.",
        ),
        ("--reltime --deltatime", "cannot be used together"),
        ("--itrace=i", "hardware trace"),
        ("perf.data", "name a recording with -i"),
    ] {
        script(&two_samples(), options).fails_with(cause);
    }
    let mut builder = Builder::new();
    script(builder.stack("main", 1), "-F +tod").fails_with("record with -k");
    builder.features.is_stat = true;
    script(&builder, "").fails_with("holds counts");
}

#[test]
fn memory_registers_and_branches() {
    use SampleType as S;
    let mut builder = Builder::with_events(&["loads"], |attr| {
        let memory = S::ADDR | S::DATA_SRC | S::WEIGHT_STRUCT | S::PHYS_ADDR | S::DATA_PAGE_SIZE;
        attr.sample_type = (attr.sample_type - S::CALLCHAIN) | memory | S::REGS_USER | S::BRANCH_STACK;
        (attr.kind, attr.sample_regs_user) = (kind::RAW, 0x101);
    });
    let (from, to) = (builder.address("caller"), builder.address("callee"));
    let branches = [Branch { from: from.into(), to: to.into(), flags: 0x40_0051.into() }];
    let values = [Word::new(7), Word::new(0xabc)];
    builder.sample(Sample {
        misc: CpuMode::Kernel as u16,
        ip: to,
        address: 0x1234,
        data_source: 0x2800_0142,
        weights: (5, 6, 7),
        physical_address: 0xf000,
        data_page_size: 2 << 20,
        user_registers: Registers { abi: 2, mask: 0x101, values: &values },
        branches: BranchStack { entries: &branches, ..BranchStack::default() },
        ..Sample::default()
    });
    let default = script(&builder, "").ok().split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = "loads: 1234 28000142 |OP LOAD|LVL L1 hit|SNP N/A|TLB L1 hit|LCK No|BLK N/A 5 6 7 ffffffff81000210 \
        callee+0x10 ([kernel.kallsyms]) f000 2M";
    assert!(default.ends_with(expected), "{default}");
    for (fields, expected) in [
        ("uregs", " ABI:2    AX:0x7    IP:0xabc \n"),
        ("brstack", " 0xffffffff81000110/0xffffffff81000210/M/-/-/5/CALL/- \n"),
        ("brstacksym", "caller+0x10/callee+0x10/M/-/-/5/CALL/- \n"),
        ("brstackoff,dso", " 0x110 ([kernel.kallsyms])/0x210 ([kernel.kallsyms])/M/-/-/5/CALL/- \n"),
    ] {
        assert_eq!(script(&builder, &format!("-F {fields}")).ok(), expected);
    }
}

#[test]
fn a_bpf_programs_payload() {
    let mut builder = Builder::with_events(&["out"], |attr| {
        (attr.config, attr.sample_type) = (10, attr.sample_type | SampleType::RAW)
    });
    builder.sample(Sample { raw: b"hello world\0", ..Sample::default() });
    let expected = "\n      BPF output: 0000: 68 65 6c 6c 6f 20 77 6f  hello wo\n                  \
        0008: 72 6c 64 00              rld.    \n      BPF string: \"hello world\"\n\n";
    assert_eq!(script(&builder, "-F bpf-output").ok(), expected);
}

#[test]
fn many_batches_print_the_same_on_any_number_of_threads() {
    let (scratch, mut builder) = (Scratch::new(), Builder::new());
    for round in 0..300 {
        builder.thread(100, 100 + round % 7).stack(&format!("main;step{};leaf{}", round % 11, round % 5), 50).round();
    }
    builder.save(&scratch, "perf.data");
    for options in ["", "--deltatime"] {
        let arguments = format!("script --kallsyms kallsyms {options}");
        let with_threads = |count| run(scratch.command(RPERF, &arguments).env("RPERF_THREADS", count)).ok();
        let alone = with_threads("1");
        assert_eq!(alone.matches(" main+0x10 ").count(), 15_000);
        assert_same_text(options, &alone, &with_threads("5"));
    }
    assert_eq!(scratch.shell("$RPERF script | head -1 | wc -l").ok(), "1\n");
    scratch.shell("$RPERF script >/dev/full").fails_with("No space left");
}
