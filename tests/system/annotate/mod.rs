//! `annotate` against perf's, and each of its options.

use std::os::unix::ffi::OsStrExt;

use rperf::perfdata::{CpuMode, Sample};

use crate::support::builder::Builder;
use crate::support::{Scratch, assert_same_text, project};

fn recorded(flags: &str, events: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile(&format!("cc -O2 -g {flags}"), "annotate/loop.c");
    scratch.perf(&format!("record -q --sample-cpu -e {events} -o perf.data ./loop")).ok();
    scratch
}

fn annotate(scratch: &Scratch, options: &str) -> String {
    scratch.rperf(&format!("annotate -i perf.data {options}")).ok()
}

/// All but the source lines, whose numbers perf gets wrong, and the names that objdump guesses for unnamed data.
fn figures_and_code(listing: &str) -> String {
    let lines = listing.lines().filter(|line| !line.trim_start().starts_with(':'));
    lines.map(|line| format!("{}\n", line.split(" # ").next().unwrap().trim_end())).collect()
}

#[test]
fn figures_and_instructions_equal_perfs() {
    let events = "{cpu-clock:u,task-clock:u},major-faults:u";
    let lone = "cpu-clock:u,task-clock:u,major-faults:u";
    for (flags, events, options) in [
        (
            "",
            "cpu-clock:u",
            &["", "--asm-raw -s leaf", "-n", "--show-total-period", "-P --no-source", "-M intel leaf"][..],
        ),
        ("-fuse-ld=lld", events, &["leaf", "--percent-type global-period --percent-limit 50"]),
        ("-no-pie", lone, &["--group", "--group --skip-empty", "-l leaf"]),
    ] {
        let scratch = recorded(flags, events);
        for options in options {
            let function = if options.contains("leaf") || options.contains("limit") { "" } else { "hot" };
            let options = format!("--stdio {options} {function}");
            let theirs = scratch.perf(&format!("annotate -i perf.data {options}")).ok();
            assert_same_text(&options, &figures_and_code(&theirs), &figures_and_code(&annotate(&scratch, &options)));
        }
    }
}

#[test]
fn with_a_fixed_period_hits_weigh_as_periods_do() {
    let scratch = recorded("", "cpu-clock:u -c 250000");
    let listing =
        |kind: &str| annotate(&scratch, &format!("--percent-type {kind} leaf")).split_once("-\n").unwrap().1.to_owned();
    assert_eq!(listing("global-hits"), listing("global-period"));
    assert_eq!(listing("local-hits"), listing("local-period"));
    assert_ne!(listing("global-hits"), listing("local-hits"));
}

#[test]
fn a_group_can_be_split() {
    let scratch = recorded("", "{cpu-clock:u,task-clock:u}");
    let listings = |options| annotate(&scratch, options).matches("<hot>:").count();
    assert_eq!([listings("hot"), listings("--no-group hot")], [1, 2]);
}

#[test]
fn a_terminal_gets_the_browser() {
    let scratch = recorded("", "cpu-clock:u");
    // The keys are sent once the function is on the screen.
    let script = "export TERM=xterm; touch screen
        { timeout 60 sh -c 'until grep -q idiv screen; do sleep 0.1; done'; printf qqq; } |
            timeout 90 script -qefc \"stty rows 60 cols 100; $RPERF annotate --tui hot\" screen";
    let screen = scratch.shell(script).ok();
    assert!(screen.contains("\x1b[?1049h") && screen.contains("idiv"), "{screen}");
}

#[test]
fn source_arrows_and_names() {
    let scratch = recorded("-fno-plt", "cpu-clock:u");
    let listing = annotate(&scratch, "--stdio hot");
    assert!(listing.contains(": 15   sum ^= i / (sink + 7);\n") && listing.contains(": 8    // Most of"), "{listing}");
    assert!(!annotate(&scratch, "--stdio --no-source hot").contains("sum ^="));
    assert_eq!(annotate(&scratch, "--source hot"), listing);

    let arrows = annotate(&scratch, "--stdio2 hot");
    for part in ["↑ j", "↓ j", "→ call   leaf\n", "→ call   *puts@got\n", "← ret", "mov    sink,", "sum ^="] {
        assert!(arrows.contains(part), "no {part} in\n{arrows}");
    }
    let summary = annotate(&scratch, "--stdio --print-line --full-paths hot");
    let hottest = summary.lines().nth(4).unwrap();
    assert!(hottest.contains(project("tests/programs/annotate/loop.c:1").to_str().unwrap()), "{summary}");
    assert!(annotate(&scratch, "--stdio --stdio-color always hot").contains("\x1b[31m"));
}

#[test]
fn moved_sources_are_found_with_a_prefix() {
    let scratch = recorded("", "cpu-clock:u");
    let source = project("tests/programs/annotate/loop.c");
    let moved = std::fs::read_to_string(&source).unwrap().replace("sum ^=", "\tmoved \x1b^=").replace('\n', "\r\n");
    scratch.write("moved/annotate/loop.c", moved);
    let options = format!("--stdio --prefix moved --prefix-strip {} hot", source.components().count() - 3);
    assert!(annotate(&scratch, &options).contains(": 15   moved \\x1b^= i / (sink + 7);\n"));
    scratch.rperf("annotate -i perf.data --prefix-strip 1").fails_with("needs --prefix");
}

#[test]
fn choosing_functions() {
    let scratch = recorded("", "cpu-clock:u");
    let shown = |options: &str| {
        let listing = annotate(&scratch, &format!("--stdio --no-source {options}"));
        listing
            .lines()
            .filter_map(|line| Some(line.strip_suffix(">:")?.split_once('<')?.1.to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(shown("--dsos loop")[..2], ["hot", "leaf"]);
    assert_eq!(shown("--percent-limit 50"), ["hot"]);
    assert_eq!(shown("--symbol leaf --cpu 0-4095"), ["leaf"]);
    scratch.rperf("annotate -i perf.data --cpu 4095").fails_with("no samples");
    scratch.rperf("annotate -i perf.data hott").fails_with("did you mean 'hot'?");
    scratch.rperf("annotate -i perf.data -n --show-total-period").fails_with("exclude each other");
    scratch.rperf("annotate -i perf.data --disassembler-style masm").fails_with("neither att nor intel");
    assert!(annotate(&scratch, "--dump-raw-trace").contains("PERF_RECORD_SAMPLE"));
    assert!(scratch.rperf("annotate --input perf.data --verbose hot").stderr.contains("/loop"));

    scratch.shell("mkdir kept && mv loop kept && rm -r .debug").ok();
    assert_eq!(shown("--symfs kept,flat --show-nr-samples hot"), ["hot"]);
    std::os::unix::fs::chown(scratch.path("perf.data"), Some(1), None).unwrap();
    scratch.rperf("annotate -i perf.data").fails_with("another user");
    assert_eq!(shown("--force --symfs kept,flat hot"), ["hot"]);
}

#[test]
fn missing_code_is_explained_or_skipped() {
    let scratch = Scratch::new();
    let mut builder = Builder::new();
    builder.stack("work", 1).save(&scratch, "perf.data");
    let command = "annotate -i perf.data --kallsyms kallsyms --ignore-vmlinux";
    scratch.rperf(command).fails_with("cannot annotate work: no vmlinux");
    let skipped = scratch.rperf(&format!("{command} --skip-missing --quiet"));
    assert_eq!((skipped.status, skipped.stdout + &skipped.stderr), (0, String::new()));
}

/// A small program stands in for the kernel, whose mapping starts at `_text`.
#[test]
fn a_vmlinux_with_cpp_names() {
    let scratch = Scratch::new();
    scratch.write("kernel.cpp", "int twice(int x) { return x * 2; }");
    scratch.shell("c++ -O2 -g -nostdlib -no-pie kernel.cpp -e _Z5twicei -Wl,--defsym=_text=_Z5twicei -o vmlinux").ok();
    let mut builder = Builder::new();
    let ip = builder.address("_text") - 0x10;
    builder
        .sample(Sample { misc: CpuMode::Kernel as u16, ip, period: 1, ..Sample::default() })
        .save(&scratch, "perf.data");
    let listing = annotate(&scratch, "--stdio --vmlinux vmlinux --demangle-kernel twice");
    assert!(
        listing.contains("<twice(int)>:") && listing.contains("return x * 2") && listing.contains(" 100.00 :"),
        "{listing}"
    );
    assert!(annotate(&scratch, "--stdio -k vmlinux --no-demangle").contains("<_Z5twicei>:"));
}

#[test]
fn arm64_code_has_objdumps_mnemonics_and_targets() {
    let scratch = Scratch::new();
    let program = scratch.compile("aarch64-linux-gnu-gcc -O2 -g", "annotate/loop.c");
    let objdump = scratch.shell("aarch64-linux-gnu-objdump --no-show-raw-insn --disassemble=hot loop").ok();
    // Each instruction's address, mnemonic and, for a branch, its target's name.
    let outline = |line: &str| {
        let (address, rest) = line.trim().split_once(':')?;
        let mnemonic = rest.split_whitespace().next()?.replace("b.", "b");
        let target = rest.split(['<', '>']).nth(1).filter(|_| mnemonic != "adrp").unwrap_or_default().to_owned();
        Some((u64::from_str_radix(address, 16).ok()?, mnemonic, target))
    };
    let expected: Vec<_> = objdump.lines().filter_map(outline).collect();
    let mut builder = Builder::new();
    builder.map(CpuMode::User, 0x10000, 1 << 20, 0, program.as_os_str().as_bytes());
    builder.sample(Sample { misc: CpuMode::User as u16, ip: 0x10000 + expected[0].0, period: 1, ..Sample::default() });
    builder.save(&scratch, "perf.data");
    let listing = annotate(&scratch, "--stdio --no-source");
    assert_eq!(listing.lines().filter_map(|line| outline(line.split_once(" : ")?.1)).collect::<Vec<_>>(), expected);
    assert!(listing.contains("<puts@plt>"), "{listing}");
}
