//! Vendors' tables, and the metrics in them.

use super::made_up::MadeUp;
use crate::support::RPERF;

fn server() -> MadeUp {
    MadeUp::new("intel").with_tables("perf/x86", "GenuineIntel-6-8F-4").with("FAKE_PMU_CLOCK", "1")
}

/// The type and first config of each event opened.
fn codes(machine: &MadeUp, arguments: &str) -> String {
    let opened = machine.opened(RPERF, &format!("stat {arguments} true"));
    opened.iter().map(|line| line.split(',').next().unwrap()).collect::<Vec<_>>().join("; ")
}

#[test]
fn the_table_is_chosen_by_the_cpu() {
    let event = "-e MEM_LOAD_RETIRED.L3_MISS";
    assert_eq!(codes(&server(), event), "type=4 config=0x20d1");
    let machine = server().with_tables("intel", "GenuineIntel-6-8F-8");
    assert_eq!(codes(&machine, event), "type=4 config=0x20d1");
    machine.with("PERF_CPUID", "GenuineIntel-6-8F1-8").rperf(&format!("stat {event} true")).fails_with("unknown event");
    let hybrid = MadeUp::new("hybrid").with_tables("intel", "GenuineIntel-6-97-2");
    assert_eq!(codes(&hybrid, "-e br_inst_retired.cond"), "type=10 config=0x7ec4; type=4 config=0x11c4");
    let arm = MadeUp::new("arm").with_tables("perf/arm64", "0x00000000413fd0c1");
    assert_eq!(codes(&arm, "-e stall_backend"), "type=8 config=0x24");
    arm.rperf("stat -e stall_slot true").fails_with("unknown event");
}

#[test]
fn mistakes_name_the_nearest_event_or_the_file() {
    let machine = server();
    machine.rperf("stat -e mem_load_retired.l3_mis true").fails_with("did you mean 'mem_load_retired.l3_miss'?");
    machine.rperf("stat -e unc_cha_clockticks true").fails_with("this machine has no PMU for it");
    machine.rperf("stat -M mesh_clock true").fails_with("metric mesh_clock: the event 'UNC_CHA_CLOCKTICKS'");
    assert!(machine.rperf("stat -M Summary true").stderr.starts_with("Leaving out metric mesh_clock"));
    machine.rperf("stat -M IPX true").fails_with("did you mean 'IPC'?");
    let machine = machine.with("RPERF_EVENT_TABLES", "own");
    machine.scratch.write(
        "own/a.json",
        "\u{feff}[\r\n{\"EventName\": \" My.Event \", \"EventCode\": 17, \"UMask\": \"0X2\"}\r\n]\r\n",
    );
    assert_eq!(codes(&machine, "-e my.event"), "type=4 config=0x211");
    for (json, cause) in [
        (r#"[{"EventName": "x", "EventCode": "0xZZ"}]"#, "a.json: event x: its EventCode, '0xZZ', is not a number"),
        ("[{]", "own/a.json: key must be a string at line 1"),
        (&"[".repeat(100_000), "recursion limit"),
    ] {
        machine.scratch.write("own/a.json", json);
        machine.rperf("stat -e my.event true").fails_with(cause);
    }
    for (mapfile, cause) in [
        ("Genuine.*;v1;a;core", "mapfile.csv: no line has the form"),
        ("Genuine.*,v1,/a.json,hybridcore", "line 1: its seventh column"),
    ] {
        machine.scratch.write("own/mapfile.csv", mapfile);
        machine.scratch.write("own/a.json", "[]");
        machine.rperf("stat -e my.event true").fails_with(cause);
    }
    assert_eq!(codes(&machine, "-e cycles"), "type=0 config=0", "a broken table must not stop generic events");
}

#[test]
fn fixed_counters_get_the_codes_that_the_kernel_knows() {
    let machine = server().with("RPERF_EVENT_TABLES", "fixed.json");
    for (name, fields, config) in [
        ("INST_RETIRED.ANY", r#""Counter": "Fixed counter 1""#, "0xc0"),
        ("INST_RETIRED.ANY", r#""Counter": "Fixed counter 1", "EventCode": "0xA""#, "0xc0"),
        ("INST_RETIRED.PREC_DIST", r#""Counter": "Fixed counter 0", "UMask": "0x1""#, "0x100"),
        ("CPU_CLK_UNHALTED.THREAD", r#""UMask": "0x2""#, "0x3c"),
        ("CPU_CLK_UNHALTED.REF", r#""Counter": "Fixed counter 3""#, "0x300"),
        ("CPU_CLK_UNHALTED.REF", r#""Counter": "0,1", "EventCode": "0x3C", "UMask": "0x1""#, "0x13c"),
    ] {
        machine.scratch.write("fixed.json", format!(r#"[{{"EventName": "{name}", {fields}}}]"#));
        assert_eq!(codes(&machine, &format!("-e {name}")), format!("type=4 config={config}"), "{name} {fields}");
    }
}

#[test]
fn a_tree_may_lie_one_folder_down() {
    let machine = server().with_tables("", "GenuineIntel-6-8F-4");
    assert_eq!(codes(&machine, "-e l1d_pend_miss.l2_stall"), "type=4 config=0x448");
    let machine = machine.with_tables("intel", "GenuineIntel-6-FE-0");
    machine.rperf("stat -e l1d_pend_miss.l2_stall true").fails_with("intel/mapfile.csv has no line for it");
}

#[test]
fn a_system_pmus_table_is_chosen_by_its_identifier() {
    let machine = MadeUp::new("arm").with("RPERF_EVENT_TABLES", "own").with("PERF_CPUID", "0x410fd490");
    machine.scratch.write("own/mapfile.csv", "0x410fd0c0,v1,arm/other,core");
    let entry = |code, models| {
        format!(r#"{{"EventName": "mesh_hit", "EventidCode": "{code}", "Unit": "arm_cmn", "Compat": "{models}"}}"#)
    };
    machine.scratch.write("own/arm/cmn/sys/a.json", format!("[{}, {}]", entry(1, "434.*"), entry(2, "(436|43c).*")));
    machine.rperf("stat -e mesh_hit true").fails_with("unknown event");
    machine.scratch.write("sys/bus/event_source/devices/arm_cmn_0/identifier", "43600\n");
    assert_eq!(codes(&machine, "-e mesh_hit"), "type=9 config=0x20000");
}

#[test]
fn the_json_of_list_is_a_table_too() {
    let machine = server();
    machine.scratch.write("saved/all.json", machine.rperf("list --json pmu sw metric").ok());
    let (before, machine) = (codes(&machine, "-M miss_share"), machine.with("RPERF_EVENT_TABLES", "saved"));
    assert_eq!(codes(&machine, "-M miss_share"), before);
}

#[test]
fn metrics_are_worked_out() {
    let machine = server();
    let rows = "225000001 INST_RETIRED.ANY 0.25 IPC; CPI; 900000007 CPU_CLK_UNHALTED.THREAD";
    assert_eq!(machine.columns("-M Summary true", &[0, 2, 5, 6]), rows);
    assert_eq!(machine.stat("-x, --metric-only --metrics ipc,CPI true"), "IPC,CPI,\n0.25,4.00,\n");
    assert_eq!(
        machine.stat("-j --metric-only -M channels,insn_per_cycle true"),
        "{\"insn_per_cycle\" : \"0.25\", \"channels\" : \"4.00\"}\n"
    );
    let reads: f64 = machine.columns("-M read_bandwidth true", &[0]).parse().unwrap();
    assert_eq!(
        machine.columns("-M read_bandwidth true", &[5, 6]),
        format!("{:.1} MB/s  read_bandwidth", reads * 64.0 / 0.25 / 1e6)
    );
    assert_eq!(codes(&machine, "-M retiring"), "type=4 config=0x400; type=4 config=0x8000; type=4 config=0x8300");
}

#[test]
fn metrics_share_weak_groups_unless_told_not_to() {
    let machine = server();
    let shape = |machine: &MadeUp, arguments: &str| {
        let opened = machine.opened(RPERF, &format!("stat -M IPC,CPI,miss_share {arguments} true"));
        (opened.len(), opened.iter().filter(|line| line.ends_with("leader=ffffffffffffffff")).count())
    };
    assert_eq!(shape(&machine, ""), (4, 2));
    assert_eq!(shape(&machine, "--metric-no-merge"), (6, 3));
    assert_eq!(shape(&machine, "--metric-no-group"), (3, 3));
    assert!(machine.with("FAKE_PMU_GROUP", "1").stat("-M IPC true").contains("0.25 IPC"));
}
