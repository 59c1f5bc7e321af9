//! What `list`, `doctor` and `mem record` find on each kind of machine.

use super::made_up::MadeUp;

#[test]
fn kinds_and_globs() {
    let machine = MadeUp::new("intel").with_tables("perf/x86", "GenuineIntel-6-8F-4").with("TRACEFS_PATH", "tracing");
    machine.scratch.write("tracing/events/sched/sched_switch/id", "7\n");
    machine.scratch.write("tracing/events/irq/softirq_entry/id", "8\n");
    let list = |arguments: &str| machine.rperf(&format!("list {arguments}")).ok();
    for (arguments, expected) in [
        ("--raw-dump tracepoint", "irq:softirq_entry sched:sched_switch \n"),
        ("--raw-dump sch*:*switch", "sched:sched_switch \n"),
        ("--raw-dump l1d_pend", "l1d_pend_miss.fb_full_periods \n"),
        ("--raw-dump --deprecated L1D_PEND*stall", "l1d_pend_miss.l2_stall \n"),
        ("--raw-dump --unit power", "power/energy-pkg/ \n"),
        ("--raw-dump cas_count_read", "uncore_imc/cas_count_read/ \n"),
        ("--raw-dump --long-desc cas_count_read", "uncore_imc_0/cas_count_read/ uncore_imc_1/cas_count_read/ \n"),
        ("--raw-dump metricgroup", "Default Ret Summary \n"),
        (
            "--desc l3_miss",
            "\ncache:\n  mem_load_retired.l3_miss\n       [Loads that missed the last cache. Unit: cpu]\n",
        ),
        (
            "--details --no-desc l3_miss",
            &format!(
                "\ncache:\n  {:50} [Kernel PMU event]\n        cpu/event=0xd1,umask=0x20/\n",
                "mem_load_retired.l3_miss"
            ),
        ),
    ] {
        assert_eq!(list(arguments), expected, "{arguments}");
    }
    assert!(
        list("-v l3_miss").contains("whose data was in no cache")
            && list("metric").contains("  IPC\n       [Instructions in a cycle]")
    );
    assert!(list("hw").contains(&format!("  {:50} [Hardware event]\n", "cpu-cycles OR cycles")));
    assert!(list("").contains("cpu/cmask=0..255,edge,event=0..255,") && list("").contains("[Hardware breakpoint]"));
    let all: Vec<serde_json::Value> = serde_json::from_str(&list("--json")).unwrap();
    assert!(
        all.iter().any(|entry| entry["EventName"] == "power/energy-pkg/" && entry["Encoding"] == "power/event=0x02/")
    );
    assert_eq!((list("--output saved sw"), machine.scratch.read("saved")), (String::new(), list("software")));
    // Every name that is listed can be counted.
    let names = list("--raw-dump").split_whitespace().collect::<Vec<_>>().join(",");
    assert!(machine.stat(&format!("-e {names} true")).contains("sched:sched_switch"));
}

#[test]
fn a_machine_without_a_pmu_says_so_everywhere() {
    let machine = MadeUp::new("bare");
    assert_eq!(machine.rperf("list hw cache").ok(), "");
    let doctor = machine.rperf("doctor").ok();
    assert!(
        doctor.contains("hardware counters    limited") && doctor.contains("mem record -e page-faults"),
        "{doctor}"
    );
    machine.rperf("mem record true").fails_with("rperf mem record -e page-faults");
    let machine = machine.with("FAKE_PMU_ERRNO", "2");
    machine.rperf("record -o out -e cache-misses true").fails_with("These events work without one: cpu-clock");
}

#[test]
fn mem_record_picks_the_machines_events() {
    let golden_cove = "-e {cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=30/}:P";
    for (machine, arguments, expected) in [
        (
            "skylake",
            "-D --phys-data --data record --all-user --cgroup x",
            "-e cpu/mem-loads,ldlat=30/P -e cpu/mem-stores/P -W -d --phys-data --data-page-size --all-user --cgroup x",
        ),
        ("skylake", "record --type store --all-kernel -c 5 ls -t", "-e cpu/mem-stores/P -d --all-kernel -c 5 ls -t"),
        ("skylake", "record --event ldlat-stores --cpu 1", "-e cpu/mem-stores/P -W -d -C 1"),
        ("intel", "-t load record --ldlat 99", "-e {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=99/}:P -W -d"),
        (
            "hybrid",
            "record",
            &format!(
                "-e cpu_atom/mem-loads,ldlat=30/P {golden_cove} -e cpu_atom/mem-stores/P -e cpu_core/mem-stores/P -W -d"
            ),
        ),
        ("amd", "record -U", "-e ibs_op/ldlat=0,swfilt=1/ -W -d --all-user"),
    ] {
        // The events fail to open, so that nothing is recorded.
        let stderr =
            MadeUp::new(machine).with("FAKE_PMU_ERRNO", "16").rperf(&format!("mem --verbose {arguments}")).stderr;
        assert_eq!(stderr.lines().next().unwrap(), format!("calling: record {expected}"));
        assert!(!stderr.contains("option"), "{stderr}");
    }
    MadeUp::new("amd").rperf("mem record -t load true").fails_with("cannot sample only loads");
    MadeUp::new("arm").rperf("mem record true").fails_with("no PMU here samples memory accesses");
    assert_eq!(
        MadeUp::new("intel").rperf("mem record -e list").stderr,
        "ldlat-loads  : available\nldlat-stores : available\n"
    );
}
