//! `record -g` on programs whose call chains are known by construction.

mod known;
mod load;
mod off_cpu;

use self::known::{
    SCRIPT, Stack, assert_chain, assert_no_false_frames_in_throw, assert_prefix, chain_of, complete_share,
    read_with_perf,
};
use crate::support::{Scratch, project, run};

/// Records into `perf.data`, and gives what `record` said.
#[track_caller]
fn record(scratch: &Scratch, arguments: &str) -> String {
    let recorded = scratch.rperf(&format!("record -o perf.data -e cpu-clock -F 4000 {arguments}"));
    assert_eq!(recorded.status, 0, "{}", recorded.stderr);
    recorded.stderr
}

/// Records with `-g`, and asserts that 99% of the stacks are counted as complete.
#[track_caller]
fn record_complete(scratch: &Scratch, command: &str) -> Vec<Stack> {
    let summary = record(scratch, &format!("-g -- {command}"));
    assert!(complete_share(&summary) >= 99.0, "{command}: {summary}");
    read_with_perf(scratch, "perf.data")
}

fn build_chains(flags: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile(&format!("cc -O2 -pthread {flags}"), "unwind/chains.c");
    scratch.compile("cc -O2 -shared -fPIC", "unwind/plugin.c");
    scratch
}

#[track_caller]
fn assert_cases(build: &str, stacks: &[Stack], cases: &str) {
    for (thread, chain) in cases.split(' ').map(chain_of) {
        assert_chain(build, stacks, thread, &chain);
    }
}

#[test]
fn c_without_frame_pointers() {
    let cases = "plain sorting signalled recursion threads loaded forked executed vdso plt realigned generated";
    assert_cases("bfd", &record_complete(&build_chains("-fomit-frame-pointer"), &format!("./chains {cases}")), cases);
}

#[test]
fn every_linker_and_layout() {
    let cases = "plain signalled threads plt";
    for flags in [
        "-no-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie",
        "-DSTATIC -static",
        "-DSTATIC -static -fuse-ld=lld",
        "-DSTATIC -static-pie",
    ] {
        assert_cases(flags, &record_complete(&build_chains(flags), &format!("./chains {cases}")), cases);
    }
}

#[test]
fn tables_in_a_separate_debug_file() {
    let scratch = build_chains("-g -fno-asynchronous-unwind-tables");
    let split = "objcopy --only-keep-debug --compress-debug-sections chains chains.debug";
    scratch.shell(&format!("{split} && objcopy --strip-all --add-gnu-debuglink=chains.debug chains")).ok();
    assert_cases("separate", &record_complete(&scratch, "./chains plain realigned"), "plain realigned");
}

#[test]
fn a_stack_beyond_the_snapshot_is_a_true_prefix_and_counts_as_truncated() {
    let scratch = build_chains("");
    let summary = record(&scratch, "-g ./chains overflow");
    assert!(complete_share(&summary) < 10.0, "{summary}");
    let program = scratch.path("chains");
    assert!(
        summary.contains(&format!("in {}, where the", program.display())) && summary.contains("auto,64000"),
        "{summary}"
    );
    assert_prefix(&read_with_perf(&scratch, "perf.data"), "overflow", &chain_of("overflow").1, "large");
}

#[test]
fn the_advice_for_deep_stacks_works() {
    let scratch = build_chains("");
    let depth = |arguments: &str| {
        record(&scratch, &format!("{arguments} ./chains overflow"));
        read_with_perf(&scratch, "perf.data").iter().map(|stack| stack.functions.len()).max().unwrap()
    };
    assert!(depth("--call-graph auto,64000") > depth("-g") + 20);

    // 80 KB of frames, and the kernel's chain takes over. It is trusted up to the first function of libc.
    let scratch = build_chains("-fno-omit-frame-pointer");
    record(&scratch, "-g ./chains beyond");
    assert_prefix(&read_with_perf(&scratch, "perf.data"), "beyond", &chain_of("beyond").1, "..");
}

#[test]
fn code_that_cannot_be_unwound_is_named() {
    let scratch = build_chains("-s -fno-asynchronous-unwind-tables");
    let summary = record(&scratch, "-g ./chains plain");
    assert!(complete_share(&summary) < 10.0, "{summary}");
    assert!(
        summary.contains("/chains, in code with neither") && summary.contains("-fasynchronous-unwind"),
        "{summary}"
    );
}

#[test]
fn cpp() {
    let scratch = Scratch::new();
    scratch.compile("c++ -O2", "unwind/virtuals.cpp");
    let chain = "shapes::fill shapes::Circle::draw .. shapes::render main .. _start";
    assert_chain("C++", &record_complete(&scratch, "./virtuals"), "known", chain);
}

#[test]
fn rust() {
    let scratch = Scratch::new();
    scratch.compile("rustc -O", "unwind/closures.rs");
    let chain = "closures::mix closures::churn .. closures::dispatch ..";
    assert_chain("Rust", &record_complete(&scratch, "./closures"), "known", chain);
}

#[test]
fn go() {
    let scratch = Scratch::new();
    let mut build = std::process::Command::new("go");
    build.args(["build", "-o"]).arg(scratch.path("goroutines"));
    run(build.arg(project("tests/programs/unwind/goroutines.go"))).ok();
    let named = std::fs::read(scratch.path("goroutines")).unwrap();
    for (build, preparation) in [("Go", "true"), ("stripped Go", "strip goroutines")] {
        scratch.shell(preparation).ok();
        let summary = record(&scratch, "-g ./goroutines");
        assert!(complete_share(&summary) >= 90.0, "{build}: {summary}");
        // perf needs the symbols back to name the frames.
        scratch.write("goroutines", &named);
        let mut stacks = read_with_perf(&scratch, "perf.data");
        let crosses_stacks = |stack: &Stack| {
            stack
                .functions
                .windows(4)
                .skip(1)
                .any(|run| run == ["time.now", "time.Now", "main.clock", "main.main.func1"])
        };
        assert!(stacks.iter().any(crosses_stacks), "{build}");
        stacks.retain(|stack| {
            stack.functions.first().is_some_and(|leaf| leaf.starts_with("main.") && leaf != "main.clock")
        });
        assert_chain(build, &stacks, "goroutines", "main.leaf main.step main.spin main.main.func1 runtime.goexit.abi0");
    }
}

#[test]
fn cpython_reaches_its_entry_in_a_small_file() {
    let scratch = Scratch::new();
    let script = project("tests/programs/unwind/interpreter.py");
    let stacks = record_complete(&scratch, &format!("/usr/bin/python3 {} 1", script.display()));
    let at_entry = stacks.iter().filter(|stack| stack.functions.last().is_some_and(|name| name == "_start")).count();
    assert!(at_entry * 100 >= stacks.len() * 99, "{at_entry} of {}", stacks.len());
    let size = scratch.path("perf.data").metadata().unwrap().len() as usize;
    assert!(size / stacks.len() <= 400, "{size} bytes for {} samples", stacks.len());
    assert!(!scratch.old_perf("evlist -v").ok().contains("STACK_USER"));
}

#[test]
fn perfs_dwarf_files_are_unwound() {
    let (scratch, cases) = (build_chains("-fuse-ld=lld"), "plain sorting signalled threads vdso plt");
    scratch
        .perf(&format!("record -o perf.data -e cpu-clock -F 2000 -m 8M --call-graph dwarf,16384 ./chains {cases}"))
        .ok();
    assert_cases("dwarf", &known::parse(&scratch.rperf(SCRIPT).ok()), cases);
}

#[test]
fn events_can_differ_in_their_call_graphs() {
    let scratch = build_chains("");
    record(&scratch, "-e task-clock/call-graph=dwarf/ -e page-faults/call-graph=no/ -g ./chains plain");
    let attrs = scratch.perf("evlist -v").ok();
    assert_eq!(attrs.lines().filter(|line| line.contains("STACK_USER")).count(), 1, "{attrs}");
    let mut stacks = known::parse(&scratch.rperf(SCRIPT).ok());
    let others = stacks.extract_if(.., |stack| stack.event.starts_with("task-clock")).collect::<Vec<_>>();
    assert_cases("auto", &stacks, "plain");
    assert_cases("dwarf", &others, "plain");
}

#[test]
fn registers_that_were_asked_for_stay() {
    let scratch = build_chains("");
    record(&scratch, "-e cpu-clock:u -g --user-regs=bx,ip ./chains plain");
    let script = scratch.perf("script -G -F ip,uregs,event").ok();
    let mut samples = script.lines().filter(|line| line.contains("cpu-clock:u")).peekable();
    assert!(samples.peek().is_some(), "{script}");
    for sample in samples {
        let [_, ip, "ABI:2", bx, register] = sample.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{sample}")
        };
        assert!(bx.starts_with("BX:") && register == format!("IP:0x{ip}"), "{sample}");
    }
}

#[test]
fn first_instructions_long_jumps_trampolines_labels_and_cold_parts() {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -fno-toplevel-reorder -falign-functions=1", "unwind/corners.c");
    let by_perf = record_complete(&scratch, "./corners signal");
    for stacks in [by_perf, known::parse(&scratch.rperf(SCRIPT).ok())] {
        let mut handled = stacks.iter().filter(|stack| stack.functions.contains(&"handler".to_owned())).peekable();
        assert!(handled.peek().is_some());
        handled.for_each(|stack| assert!(stack.functions.join(" ").contains(" victim main "), "{:?}", stack.functions));
    }
    record_complete(&scratch, "./corners jump");
    let interpreted = record_complete(&scratch, "./corners python");
    assert!(interpreted.iter().any(|stack| stack.functions.join(" ").contains("Default [unknown] interpret main ")));
    let labelled = record_complete(&scratch, "./corners label");
    assert!(
        labelled
            .iter()
            .all(|stack| stack.functions.get(1).is_none_or(|it| it != "descend") || stack.functions[0] == "descend")
    );

    scratch.compile("cc -O2 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables", "unwind/corners.c");
    let stacks = record_complete(&scratch, "./corners cold");
    assert!(stacks.iter().any(|stack| stack.functions.join(" ").starts_with("spin rare split.cold main ")));
}

#[test]
fn dwarf_stacks_say_that_they_need_the_binary() {
    let scratch = build_chains("");
    record(&scratch, "--call-graph dwarf ./chains plain");
    std::fs::remove_file(scratch.path("chains")).unwrap();
    assert!(scratch.rperf("script").stderr.contains("dwarf call stacks end there"));
}

#[test]
fn an_exception_that_lands_leaves_no_false_frames() {
    let scratch = Scratch::new();
    for flags in ["-O2", "-O0 -static"] {
        scratch.compile(&format!("c++ {flags}"), "unwind/throwing.cpp");
        assert!(complete_share(&record(&scratch, "-g ./throwing")) > 85.0);
        assert_no_false_frames_in_throw(flags, &read_with_perf(&scratch, "perf.data"));
    }
}

#[test]
fn a_handler_with_no_tables_is_not_hung_on_the_interrupted_functions_caller() {
    let scratch = Scratch::new();
    scratch.compile("cc -O0 -fno-asynchronous-unwind-tables", "unwind/bare_handler.c");
    scratch.shell("strip -N handler bare_handler").ok();
    record(&scratch, "-g ./bare_handler");
    let stacks = read_with_perf(&scratch, "perf.data");
    let handled: Vec<_> =
        stacks.iter().filter(|stack| stack.functions.first().is_some_and(|it| it == "[unknown]")).collect();
    assert!(handled.len() > 50 && handled.iter().all(|stack| stack.functions.get(1).is_none_or(|it| it != "main")));
}
