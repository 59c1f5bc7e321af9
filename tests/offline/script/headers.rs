//! Headers, `evlist` and `buildid-list`.

use rperf::perfdata::features::{BuildIdEntry, Group, NumaNode, PmuMapping};
use rperf::perfdata::{BuildId, CpuMode, Sample};

use super::script;
use crate::support::Scratch;
use crate::support::builder::Builder;

fn described() -> Builder {
    let mut builder = Builder::with_events(&["first", "second", "power/energy/"], |_| {});
    builder.events[2].attr.kind = 23;
    let features = &mut builder.features;
    features.cmdline = vec!["rperf".into(), "it's".into()];
    features.groups = vec![Group { name: Group::ANONYMOUS.into(), leader: 0, members: 2 }];
    features.pmu_mappings = vec![PmuMapping { kind: 23, name: "power".into() }];
    features.numa_nodes = vec![NumaNode { node: 0, total_kb: 8, free_kb: 4, cpus: "0-1".into() }];
    let entry = |path: &str, byte| BuildIdEntry {
        pid: -1,
        mode: CpuMode::User,
        id: BuildId::new(&[byte; 20]).unwrap(),
        path: path.into(),
    };
    features.build_ids = vec![entry("/idle", 0xbb), entry("/busy", 0xaa)];
    builder.map(CpuMode::User, 0x1000, 0x1000, 0, b"/busy").map(CpuMode::User, 0x2000, 0x1000, 0, b"/no-id");
    for ip in [0x1000, 0x2000] {
        builder.sample(Sample { misc: CpuMode::User as u16, ip, ..Sample::default() });
    }
    builder
}

#[test]
fn the_header_comes_first_or_alone() {
    let header = script(&described(), "--header-only").ok();
    for line in
        ["# cmdline : rperf it\\'s ", "# group: {first,second}", "# NUMA_TOPOLOGY info available, use -I to display"]
    {
        assert!(header.contains(&format!("\n{line}\n")), "{header}");
    }
    assert!(header.contains("\n# missing features: TRACING_DATA HOSTNAME ") && header.ends_with("# ========\n#\n"));
    let text = script(&described(), "--header --show-info -F tid").ok();
    assert!(text.contains("\n# node0 cpu list : 0-1\n") && text.ends_with("# ========\n#\n    100 \n    100 \n"));
}

#[test]
fn evlist_names_events_from_the_recording() {
    let scratch = Scratch::new();
    described().save(&scratch, "perf.data");
    assert!(scratch.rperf("evlist").ok().starts_with("first\nsecond\npower/energy/\n# Tip"));
    assert_eq!(scratch.rperf("evlist -g").ok(), "{first,second}\npower/energy/\n");
    assert!(
        scratch.rperf("evlist -F --trace-fields").ok().starts_with("first: sample_period=1000, (not a tracepoint)\n")
    );
    let attribute = "power/energy/: type: 23 (power), size: 128, config: 0 (energy), { sample_period, sample_freq }: \
        1000, sample_type: IP|TID|TIME|CALLCHAIN|CPU|PERIOD|IDENTIFIER, sample_id_all: 1\n";
    assert!(scratch.rperf("evlist -v").ok().contains(attribute));
    assert_eq!(scratch.rperf("evlist -g -v").fails_with("cannot be used with"), 129);
}

#[test]
fn buildid_list_gives_the_listed_or_the_hit() {
    let scratch = Scratch::new();
    described().save(&scratch, "perf.data");
    let [busy, idle, none] = ["a", "b", " "].map(|digit| digit.repeat(40));
    assert_eq!(scratch.rperf("buildid-list").ok(), format!("{busy} /busy\n{idle} /idle\n"));
    assert_eq!(scratch.rperf("buildid-list -H").ok(), format!("{busy} /busy\n{none} /no-id\n"));
    scratch.rperf("buildid-list -i kallsyms").fails_with("not a perf recording");
}
