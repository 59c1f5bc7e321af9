//! Modules, KASLR and `/proc/kcore`, which the host may lack.

use crate::support::{Scratch, assert_same_text};

/// Reading the shared folder runs the 9p modules, and their tracepoint puts samples inside them.
const SCRIPT: &str = "set -e
export HOME=/tmp
./rperf record -e 9p:9p_client_req,sched:sched_process_exec --call-graph fp -o /tmp/perf.data ls -l /usr/games
head -c -1 /tmp/perf.data >/tmp/bare.data
for cache in cold warm; do ./rperf script -i /tmp/bare.data -F ip,sym,symoff,dso --no-inline >$cache.txt; done
./rperf annotate -i /tmp/perf.data --stdio2 -d '[kernel.kallsyms]' >kernel.txt
./rperf annotate -i /tmp/perf.data --stdio2 -d '[9pnet]' >modules.txt
cp /tmp/perf.data .
";

#[test]
fn modules_and_kernel_memory() {
    let scratch = Scratch::new();
    scratch.guest("new", SCRIPT).ok();
    let kernel_frames = |text: String| {
        text.lines().filter(|line| line.trim().starts_with("ffff")).map(|line| format!("{line}\n")).collect::<String>()
    };
    // Here, on another kernel, the names can only be the saved ones.
    let saved = kernel_frames(scratch.rperf("script -i perf.data -F ip,sym,symoff,dso --no-inline").ok());
    assert!(saved.contains("p9_client_rpc+0x") && saved.contains("([9pnet])"), "{saved}");
    assert_same_text("kallsyms", &saved, &kernel_frames(scratch.read("cold.txt")));
    assert_same_text("the cache", &saved, &kernel_frames(scratch.read("warm.txt")));

    for listing in ["kernel.txt", "modules.txt"].map(|name| scratch.read(name)) {
        let named_call =
            |line: &str| line.split_once("→ call   ").is_some_and(|(_, to)| to.starts_with(char::is_alphabetic));
        assert!(listing.lines().any(named_call), "{listing}");
    }
}
