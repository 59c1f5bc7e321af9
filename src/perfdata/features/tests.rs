use super::*;
use crate::perfdata::record::write_record;
use crate::perfdata::{Attr, BuildId, CpuMode};

fn event(name: &str, id: u64) -> EventDesc {
    EventDesc { attr: Attr { size: 64, config: id, ..Attr::default() }, ids: vec![id], name: name.into() }
}

fn everything() -> Features {
    let text = |text: &str| Some(text.to_owned());
    let capabilities = vec![Capability { name: "branches".into(), value: "32".into() }];
    let domain = SchedulerDomain { number: 0, name: text("MC"), mask: "3".into(), cpus: "0-1".into() };
    let id = BuildId::new(b"12345678").unwrap();
    Features {
        tracing_data: Some(b"formats".to_vec()),
        build_ids: vec![BuildIdEntry { pid: -1, mode: CpuMode::User, id, path: b"/bin/\xff".to_vec() }],
        hostname: text("host"),
        os_release: text("6.1"),
        version: text(""),
        arch: text("x86_64"),
        cpu_counts: Some(CpuCounts { available: 2, online: 1 }),
        cpu_description: text(&"x".repeat(64)),
        cpu_id: text("id"),
        total_memory_kb: Some(1 << 40),
        cmdline: vec!["rperf".into(), "record".into()],
        described_events: vec![event("cycles", 1)],
        cpu_topology: Some(CpuTopology {
            sockets: vec!["0-1".into()],
            threads: vec!["0".into()],
            places: vec![CpuPlace { core: 0, socket: 0 }, CpuPlace { core: -1, socket: -1 }],
            dies: vec!["0".into()],
            die_ids: vec![0, -1],
        }),
        numa_nodes: vec![NumaNode { node: 1, total_kb: 2, free_kb: 3, cpus: "0".into() }],
        has_branch_stack: true,
        pmu_mappings: vec![PmuMapping { kind: 4, name: "cpu".into() }],
        groups: vec![Group { name: "pair".into(), leader: 0, members: 2 }],
        is_stat: true,
        caches: vec![Cache { level: 2, ways: 8, ..Cache::default() }],
        sample_times: Some(SampleTimes { first: 1, last: 2 }),
        memory_topology: Some(MemoryTopology {
            block_size: 9,
            nodes: vec![MemoryNode { node: 1, blocks: vec![0, 64] }],
        }),
        clock_resolution_ns: Some(1),
        directory_format: Some(1),
        bpf_programs: vec![BpfProgram { arrays: 3, info: vec![1; 8], data: vec![2; 3] }],
        btfs: vec![Btf { id: 4, data: vec![5; 6] }],
        compression: Some(Compression { kind: 1, level: 3, ..Compression::default() }),
        cpu_pmu_capabilities: capabilities.clone(),
        clock_data: Some(ClockData { version: 1, clockid: 1, wall_clock_ns: 2, clock_ns: 3 }),
        hybrid_pmus: vec![HybridPmu { pmu: "cpu_atom".into(), cpus: "1".into() }],
        pmu_capabilities: vec![PmuCapabilities { capabilities, pmu: "cpu_atom".into() }],
        scheduler_domains: Some(SchedulerDomains { version: 17, most_domains: 1, cpus: vec![(1, vec![domain])] }),
        elf_machine: Some(ElfMachine { machine: 62, flags: 1 }),
        cache_line_size: Some(64),
        listed: bit::ALL.iter().filter(|(bit, _)| *bit != bit::AUXTRACE).map(|(bit, _)| 1 << bit).sum(),
    }
}

#[test]
fn every_feature_round_trips() {
    let (written, mut read, mut events) = (everything(), Features::default(), [event("", 1)]);
    for (bit, bytes) in written.sections(&written.described_events) {
        read.parse_one(bit, &bytes, &mut events).unwrap();
    }
    assert_eq!(format!("{read:#?}"), format!("{written:#?}"));
    assert_eq!(events[0].name, "cycles");
}

#[test]
fn damage_is_named_and_unknown_features_are_skipped() {
    let written = everything();
    for (bit, bytes) in written.sections(&written.described_events) {
        let cut = (0..bytes.len()).map(|size| bytes[..size].to_vec());
        let inflated = (0..bytes.len()).map(|at| [&bytes[..at], &[0xff], &bytes[at + 1..]].concat());
        for error in cut.chain(inflated).filter_map(|bytes| written.clone().parse_one(bit, &bytes, &mut []).err()) {
            assert!(error.to_string().ends_with("section is damaged"), "{error}");
        }
    }
    let mut features = Features::default();
    assert!(features.parse_one(bit::CMDLINE, &[0xff; 8], &mut []).is_err());
    assert!(features.parse_one(200, b"new", &mut []).is_ok() && features.listed == 0);
}

#[test]
fn records_name_events() {
    let (mut features, mut events) = (Features::default(), [event("", 1), event("", 2)]);
    events[0].attr.kind = kind::TRACEPOINT;
    let mut records = Vec::new();
    let mut add = |kind, words: &[u64], text: &[u8]| {
        write_record(&mut records, kind, 0, |out| {
            codec::write_many(words, out);
            out.extend_from_slice(text);
        });
    };
    add(RecordType::EVENT_TYPE, &[1], b"sched:sched_switch\0");
    add(RecordType::EVENT_UPDATE, &[UPDATE_NAME, 2], b"new\x1b\0");
    add(RecordType::EVENT_UPDATE, &[0, 2], b"msec\0");
    add(RecordType::FEATURE, &[bit::TOTAL_MEM.into(), 7], b"");
    add(RecordType::FEATURE, &[bit::CPU_DOMAIN_INFO.into()], b"");
    RawRecord::all_in(&records).for_each(|record| features.apply_record(record, &mut events).unwrap());
    assert_eq!(events.map(|event| event.name), ["sched:sched_switch", r"new\x1b"]);
    assert_eq!((features.total_memory_kb, features.listed), (Some(7), 1 << bit::TOTAL_MEM));
}
