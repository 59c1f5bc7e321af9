//! Known call chains on arm64.

// The host's tests use the rest of it.
#[allow(dead_code)]
#[path = "../../system/unwind/known.rs"]
mod known;

use self::known::{
    assert_chain, assert_no_false_frames_in_throw, assert_prefix, chain_of, complete_share, in_terms_of, read_with_perf,
};
use crate::support::Scratch;

#[test]
fn known_chains_on_arm64() {
    let scratch = Scratch::new();
    for (name, flags) in [
        ("bare", "-fomit-frame-pointer"),
        ("signed", "-mbranch-protection=standard"),
        ("untabled", "-fno-asynchronous-unwind-tables -fno-unwind-tables"),
    ] {
        let compiler = format!("aarch64-linux-gnu-gcc -O2 -pthread -static -DSTATIC -DMILLISECONDS=30 {flags}");
        std::fs::rename(scratch.compile(&compiler, "unwind/chains.c"), scratch.path(name)).unwrap();
    }
    let runs = [
        ("bare", "plain sorting signalled recursion vdso plt realigned"),
        ("signed", "plain signalled generated"),
        ("bare", "threads forked executed"),
        ("signed", "beyond"),
        ("untabled", "plain"),
    ];
    // Emulation is slow enough for the kernel to throttle sampling.
    let mut script = String::from("set -e; echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent\n");
    for (run, (program, cases)) in runs.iter().enumerate() {
        script += &format!("./rperf record -g -e cycles -c 250000 -o {run}.data ./{program} {cases} 2>{run}.txt\n");
    }
    scratch.guest("arm", &script).ok();
    let stacks = |run: usize| read_with_perf(&scratch, &format!("{run}.data"));

    for (run, (program, cases)) in runs[..3].iter().enumerate() {
        let (summary, stacks) = (scratch.read(&format!("{run}.txt")), stacks(run));
        // Here `clone` and `execve`, in which the kernel cannot copy a stack, can take as long as the cases themselves.
        assert!(complete_share(&summary) >= 99.0 || cases.ends_with("executed"), "{program}: {summary}");
        for (thread, chain) in cases.split(' ').map(chain_of) {
            assert_chain(program, &stacks, thread, &chain);
        }
    }
    assert_prefix(&stacks(3), "beyond", &chain_of("beyond").1, "_start");

    let (untabled, chain) = (stacks(4), chain_of("plain").1);
    let chain: Vec<_> = chain.split(' ').collect();
    let mut untabled = in_terms_of(&untabled, "plain", &chain);
    untabled.retain(|stack| stack.first() != Some(&".."));
    let skips = untabled.iter().find(|stack| !chain.windows(stack.len()).any(|part| part == *stack));
    assert!(skips.is_none() && untabled.contains(&chain), "{skips:?}");
}

#[test]
fn an_exception_that_lands_on_arm64_leaves_no_false_frames() {
    let scratch = Scratch::new();
    scratch.compile("aarch64-linux-gnu-gcc -O2 -static -fexceptions -fno-optimize-sibling-calls", "unwind/landing.c");
    let script = "echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
                  ./rperf record -g -e cycles:u -c 250000 -o perf.data ./landing 2>summary.txt";
    scratch.guest("arm", script).ok();
    let (summary, stacks) = (scratch.read("summary.txt"), read_with_perf(&scratch, "perf.data"));
    assert!(complete_share(&summary) > 80.0 && summary.contains("about to land"), "{summary}");
    assert_no_false_frames_in_throw("arm64", &stacks);
}
