//! `rperf record` where settings may be changed: a full disk, throttling, cgroups, modules and an older kernel.

use crate::support::Scratch;

const SCRIPT: &str = r#"
samples() { perf script -G -F "$2" -i "$1" 2>/dev/null; }
say() { echo "$1: $2"; }

mkdir /tmp/small && mount -t tmpfs -o size=64k small /tmp/small
./rperf record -F 500 -o /tmp/small/full.data ./work spin 100000 2> full.log
say "full disk" "$? $(grep -c 'No space left' full.log)"
say "kept" "$(samples /tmp/small/full.data ip | wc -l)"

./rperf record -q -g -F 200 -o stacks.data ./work spin 300
say "stacks" "$(perf script -F ip,sym --no-inline -i stacks.data | grep -c ' main$')"
say "modules" "$(perf script --show-mmap-events -F pid -i stacks.data | grep -c '\[9pnet\]')"

in_cgroup() {
    mkdir "$2/inside"
    ./rperf record -q -F 200 -a -e cpu-clock --cgroup inside -o cgroup.data \
        sh -c "./work spin 200; echo \$\$ > $2/inside/cgroup.procs; exec ./inside spin 200"
    say "$1 inside" "$(samples cgroup.data comm | grep -c inside)"
    say "$1 outside" "$(samples cgroup.data comm | grep -c work)"
    rmdir "$2/inside"
}
cp work inside
# New cgroups get the implicit perf_event controller only once some controller has been enabled.
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
in_cgroup v2 /sys/fs/cgroup
mkdir /tmp/v1
until mount -t cgroup -o perf_event v1 /tmp/v1 2>/dev/null; do sleep 0.2; done
in_cgroup v1 /tmp/v1

echo 1 > /proc/sys/kernel/perf_event_max_sample_rate
./rperf record -e cpu-clock -c 500000 -o throttled.data ./work spin 300 2> throttled.log
say "throttled" "$(grep -c 'the kernel throttled sampling' throttled.log)"
"#;

#[test]
fn recording_on_linux_6_1() {
    let scratch = Scratch::new();
    scratch.compile("cc -O1 -pthread", "record/work.c");
    let said = scratch.guest("old", SCRIPT).ok();
    let value = |name: &str| said.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap();
    assert_eq!(value("full disk"), "255 1", "{said}");
    for (name, least) in
        [("kept", 500), ("stacks", 20), ("modules", 1), ("v2 inside", 10), ("v1 inside", 10), ("throttled", 1)]
    {
        assert!(value(name).parse::<u32>().unwrap() >= least, "{name}\n{said}");
    }
    assert_eq!([value("v2 outside"), value("v1 outside")], ["0", "0"], "{said}");
}
