//! `rperf top` on a machine with hardware counters.

use crate::support::Scratch;

#[test]
fn top_samples_cycles_on_arm64() {
    let scratch = Scratch::new();
    scratch.compile("aarch64-linux-gnu-gcc -O2 -static -pthread", "browser/busy.c");
    // Emulation is slow enough for the kernel to throttle sampling. `sed` ends each top by closing its pipe.
    let script = "set -e; echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
        ./busy >/dev/null &
        ./rperf top -e cycles -F 200 -d 1 | sed '/\\[\\.\\] inner/q' >plain.txt
        ./rperf top -e cycles -F 100 -d 1 -g -p $! | sed '/^ *[-0-9.%]*outer$/q' >trees.txt
        ./rperf top -e instructions -F 200 -d 1 -p $! --sym-annotate inner | sed '/↑ b\\./q' >code.txt
        kill $!";
    scratch.guest("arm", script).ok();
    let (plain, trees, code) = (scratch.read("plain.txt"), scratch.read("trees.txt"), scratch.read("code.txt"));
    assert!(plain.contains("[200Hz cycles],  (all, ") && plain.ends_with("[.] inner\n"), "{plain}");
    assert!(trees.contains("main\n") && trees.ends_with("outer\n"), "{trees}");
    assert!(code.contains("of event 'instructions'") && code.contains("inner() "), "{code}");
}
