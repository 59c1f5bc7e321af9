//! Known call chains on arm64.

// The host's tests use the rest of it.
#[allow(dead_code)]
#[path = "../../system/unwind/known.rs"]
mod known;

use self::known::{CASES, assert_chain, assert_prefix, chain_of, complete_share, read_with_perf};
use crate::support::Scratch;

#[test]
fn known_chains_on_arm64() {
    let scratch = Scratch::new();
    let builds = [
        ("bare", "-fomit-frame-pointer", &*CASES.replace(" generated", "")),
        ("signed", "-mbranch-protection=standard", "plain signalled generated"),
        ("untabled", "-fno-asynchronous-unwind-tables -fno-unwind-tables", "sorting"),
    ];
    let record = "./rperf record -g -e cycles -c 200000";
    let mut script = String::from("set -e\n");
    for (name, flags, cases) in builds {
        let compiler = format!("aarch64-linux-gnu-gcc -O2 -pthread -static -DSTATIC -DMILLISECONDS=25 {flags}");
        std::fs::rename(scratch.compile(&compiler, "unwind/chains.c"), scratch.path(name)).unwrap();
        script += &format!("{record} -o {name}.data ./{name} {cases} 2>{name}.txt\n");
    }
    script += &format!("{record} -o beyond.data ./signed beyond\n");
    scratch.guest("arm", &script).ok();

    for (name, _, cases) in &builds[..2] {
        let (summary, stacks) =
            (scratch.read(&format!("{name}.txt")), read_with_perf(&scratch, &format!("{name}.data")));
        assert!(complete_share(&summary) >= 99.0, "{name}: {summary}");
        for (thread, chain) in cases.split(' ').map(chain_of) {
            assert_chain(name, &stacks, thread, &chain);
        }
    }
    assert_prefix(&read_with_perf(&scratch, "beyond.data"), "beyond", &chain_of("beyond").1, "_start");
}
