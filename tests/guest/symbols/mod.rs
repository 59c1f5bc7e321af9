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

const CHANGES: &str = r#"export HOME=/tmp
cp rperf /tmp; results=$PWD; cd /tmp
reads='dd if=/dev/ram0 of=/dev/null bs=4k iflag=direct status=none count=20000'
./rperf record -e cpu-clock -F 2000 -o perf.data sh -c "insmod brd.ko rd_nr=1 rd_size=100000; $reads; sleep 3; rmmod brd; sleep 1"
./rperf script --show-mmap-events -F time,pid | grep -e brd -e unknown >"$results/mapped.txt"
./rperf report -s dso,sym >"$results/late.txt"
insmod brd.ko rd_nr=1 rd_size=100000
./rperf ftrace -F '*:mod:brd' >"$results/listed.txt"
./rperf ftrace -G '*:mod:brd' dd if=/dev/ram0 of=/dev/null bs=4k iflag=direct count=1 >"$results/graph.txt"

cpu=/sys/devices/system/cpu/cpu1/online
for command in 'record -o perf.data -F 99' 'stat -e cs'; do
  ./rperf $command -a sh -c "echo 0 >$cpu; sleep 1; echo 1 >$cpu"
done 2>"$results/cpus.txt"

rm -r .cache; echo 2 >/proc/sys/kernel/kptr_restrict
{ ./rperf record -e cpu-clock -o perf.data ls; ./rperf report; } >/dev/null 2>"$results/hidden.txt"
"#;

#[test]
fn modules_and_cpus_that_come_and_go_and_hidden_addresses() {
    let scratch = Scratch::new();
    let cache = std::env::var("RPERF_DEV_CACHE").unwrap_or("/var/cache/rperf-dev".into());
    scratch.guest("new", &format!("cp {cache}/guest-new/brd.ko /tmp\n{CHANGES}")).ok();
    let late = scratch.read("late.txt");
    assert!(late.lines().any(|row| row.contains("[brd]") && row.contains("brd_submit_bio")), "{late}");
    let mapped = scratch.read("mapped.txt");
    assert!(mapped.trim_end().ends_with("[unknown]") && !mapped.contains(" 0.000000"), "{mapped}");
    assert!(scratch.read("listed.txt").contains("brd_submit_bio [brd]\n"));
    assert!(scratch.read("graph.txt").contains("brd_submit_bio"));
    let cpus = scratch.read("cpus.txt");
    assert!(cpus.contains("online CPUs changed from 0-1 to 0") && cpus.contains("CPU 1 went offline"), "{cpus}");
    assert_eq!(scratch.read("hidden.txt").matches("hides its addresses").count(), 2, "{}", scratch.read("hidden.txt"));
}
