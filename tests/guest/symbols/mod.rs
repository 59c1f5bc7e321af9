//! Modules, KASLR and `/proc/kcore`, which the host may lack.

use crate::support::{Scratch, assert_same_text};

/// Reading the shared folder runs the 9p modules.
const SCRIPT: &str = "set -e
export HOME=/tmp
work='for i in 1 2 3 4 5 6 7 8 9 10; do ls -lR /usr/include/linux; done >/dev/null'
./rperf record -e cpu-clock -F 500 -g -o perf.data timeout 3 sh -c \"$work\" || test $? = 124
./rperf script -i perf.data -F ip,sym,symoff,dso --no-inline >saved.txt
head -c -1 perf.data >/tmp/bare.data
./rperf script -i /tmp/bare.data -F ip,sym,symoff,dso --no-inline >cold.txt
./rperf script -i /tmp/bare.data -F ip,sym,symoff,dso --no-inline >warm.txt
perf script -i perf.data -F ip,sym,symoff --no-inline --kallsyms /proc/kallsyms >perf.txt
./rperf script -i perf.data -F ip,sym,symoff --no-inline --kallsyms /proc/kallsyms >ours.txt
./rperf annotate -i perf.data --stdio2 -d '[kernel.kallsyms]' --percent-limit 0.3 >kernel.txt
./rperf annotate -i perf.data --stdio2 -d '[9pnet],[9p],[9pnet_virtio]' >modules.txt
";

#[test]
fn modules_and_kernel_memory() {
    let scratch = Scratch::new();
    scratch.guest("new", SCRIPT).ok();
    let kernel_frames = |text: String| {
        text.lines().filter(|line| line.trim().starts_with("ffff")).map(|line| format!("{line}\n")).collect::<String>()
    };
    let saved = kernel_frames(scratch.read("saved.txt"));
    assert!(saved.contains("p9_client_rpc+0x") && saved.contains("([9pnet])"), "{saved}");
    assert_same_text("kallsyms", &saved, &kernel_frames(scratch.read("cold.txt")));
    assert_same_text("the cache", &saved, &kernel_frames(scratch.read("warm.txt")));
    assert_same_text("perf", &kernel_frames(scratch.read("perf.txt")), &kernel_frames(scratch.read("ours.txt")));
    let on_host = scratch.rperf("script -i perf.data -F ip,sym,symoff,dso --no-inline").ok();
    assert_same_text("another machine", &saved, &kernel_frames(on_host));

    for listing in ["kernel.txt", "modules.txt"].map(|name| scratch.read(name)) {
        let named_call =
            |line: &str| line.split_once("→ call   ").is_some_and(|(_, to)| to.starts_with(char::is_alphabetic));
        assert!(listing.lines().any(named_call), "{listing}");
    }
}
