//! The header features that describe this machine.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use hashbrown::HashSet;
use nix::sys::utsname::uname;
use nix::time::{ClockId, clock_getres, clock_gettime};

use crate::event::{pmu, vendor};
use crate::perfdata::features::{
    BpfProgram, Btf, Cache, Capability, ClockData, CpuCounts, CpuPlace, CpuTopology, Features, HybridPmu, MemoryNode,
    MemoryTopology, NumaNode, PmuCapabilities, PmuMapping,
};
use crate::sys::perf_event::bpf;
use crate::sys::{procfs, sysfs};
use crate::text::{format_cpu_list, parse_cpu_list};

const CPUS: &str = "devices/system/cpu";
const NODES: &str = "devices/system/node";
/// More than `/proc/cpuinfo` says of the first CPU before its flags. The rest can be slow to produce.
const CPUINFO_START: u64 = 1024;

/// `clock` is the one that the events use, if it is not the kernel's own.
pub fn host_features(clock: Option<i32>) -> Features {
    let mut features =
        Features { version: Some(format!("rperf {}", env!("CARGO_PKG_VERSION"))), ..Features::default() };
    if let Ok(system) = uname() {
        let text = |name: &std::ffi::OsStr| Some(name.to_string_lossy().into_owned());
        (features.hostname, features.os_release) = (text(system.nodename()), text(system.release()));
        features.arch = text(system.machine());
    }
    features.total_memory_kb = procfs::memory_kib("MemTotal");
    add_processor(&mut features);
    add_topology(&mut features);
    add_memory(&mut features);
    add_pmus(&mut features);
    add_bpf_programs(&mut features);
    clock.inspect(|&clock| add_clock(&mut features, clock));
    features
}

fn add_processor(features: &mut Features) {
    let mut cpuinfo = Vec::new();
    let _ = File::open("/proc/cpuinfo").and_then(|file| file.take(CPUINFO_START).read_to_end(&mut cpuinfo));
    let field = |name| procfs::field(&cpuinfo, name);
    features.cpu_description = field("model name").map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "));
    let x86: Option<Vec<&str>> = ["vendor_id", "cpu family", "model", "stepping"].into_iter().map(field).collect();
    features.cpu_id = x86.map(|parts| parts.join(",")).or_else(|| Some(vendor::cpu_ids().into_iter().next()?.1));
}

fn add_topology(features: &mut Features) {
    let Ok(online) = sysfs::online_cpus() else { return };
    let present = sysfs::cpu_list(&format!("{CPUS}/present")).unwrap_or_default();
    let available = present.iter().chain(&online).max().map_or(0, |last| last + 1);
    features.cpu_counts = Some(CpuCounts { available, online: online.len() as u32 });
    // A CPU that is in a list already would give the same list.
    let lists = |file: &str| {
        let mut covered = HashSet::new();
        let list_of = |cpu: &u32| {
            let list = (!covered.contains(cpu)).then(|| sysfs::read(&format!("{CPUS}/cpu{cpu}/{file}")))??;
            covered.extend(parse_cpu_list(&list).ok()?);
            Some((*cpu, list))
        };
        online.iter().filter_map(list_of).collect::<Vec<(u32, String)>>()
    };
    let siblings = |level: &str| lists(&format!("topology/{level}_list")).into_iter().map(|(_, list)| list).collect();
    let id = |cpu: u32, level: &str| sysfs::number(&format!("{CPUS}/cpu{cpu}/topology/{level}_id")).unwrap_or(-1);
    let place = |cpu| CpuPlace { core: id(cpu, "core"), socket: id(cpu, "physical_package") };
    features.cpu_topology = Some(CpuTopology {
        sockets: siblings("core_siblings"),
        threads: siblings("thread_siblings"),
        places: (0..available).map(place).collect(),
        dies: siblings("die_cpus"),
        die_ids: (0..available).map(|cpu| id(cpu, "die")).collect(),
    });
    let levels = (0..).map(|index| (index, lists(&format!("cache/index{index}/shared_cpu_list"))));
    let mut caches: Vec<(u32, Cache)> = Vec::new();
    for (index, sharers) in levels.take_while(|(_, sharers)| !sharers.is_empty()) {
        caches.extend(sharers.into_iter().filter_map(|(cpu, cpus)| Some((cpu, cache(cpu, index, cpus)?))));
    }
    caches.sort_by_key(|(cpu, cache)| (cache.level, *cpu));
    features.caches = caches.into_iter().map(|(_, cache)| cache).collect();
}

fn cache(cpu: u32, index: u32, cpus: String) -> Option<Cache> {
    let path = |file: &str| format!("{CPUS}/cpu{cpu}/cache/index{index}/{file}");
    let number = |file| sysfs::number(&path(file));
    Some(Cache {
        level: number("level")?,
        line_size: number("coherency_line_size")?,
        sets: number("number_of_sets")?,
        ways: number("ways_of_associativity")?,
        kind: sysfs::read(&path("type"))?,
        size: sysfs::read(&path("size"))?,
        cpus,
    })
}

/// The numbers after `prefix` in a folder's names, ascending.
fn numbered(folder: &str, prefix: &str) -> Vec<u32> {
    let mut numbers: Vec<u32> =
        sysfs::list(folder).iter().filter_map(|it| it.strip_prefix(prefix)?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

fn add_memory(features: &mut Features) {
    let nodes = numbered(NODES, "node");
    let numa_node = |&node: &u32| {
        let meminfo = sysfs::read(&format!("{NODES}/node{node}/meminfo"))?;
        let kib = |name| procfs::number_field(meminfo.as_bytes(), &format!("Node {node} {name}"));
        let cpus = sysfs::read(&format!("{NODES}/node{node}/cpulist"))?;
        Some(NumaNode { node, total_kb: kib("MemTotal")?, free_kb: kib("MemFree")?, cpus })
    };
    features.numa_nodes = nodes.iter().filter_map(numa_node).collect();
    let blocks =
        |&node: &u32| MemoryNode { node: node.into(), blocks: numbered(&format!("{NODES}/node{node}"), "memory") };
    let block_size = sysfs::read("devices/system/memory/block_size_bytes").and_then(|size| procfs::hex(&size));
    features.memory_topology =
        block_size.map(|block_size| MemoryTopology { block_size, nodes: nodes.iter().map(blocks).collect() });
}

fn add_pmus(features: &mut Features) {
    for pmu in pmu::all() {
        let name = pmu.name.clone();
        features.pmu_mappings.extend(pmu.kind().map(|kind| PmuMapping { kind, name: name.clone() }));
        let capability = |name: String| Some(Capability { value: pmu.read(&format!("caps/{name}"))?, name });
        let listed = sysfs::list(&format!("bus/event_source/devices/{name}/caps"));
        let capabilities: Vec<Capability> = listed.into_iter().filter_map(capability).collect();
        if let Some(cpus) = pmu.cpus().filter(|_| pmu.core && pmu::is_hybrid()) {
            features.hybrid_pmus.push(HybridPmu { pmu: name.clone(), cpus: format_cpu_list(cpus) });
        }
        if name == "cpu" {
            features.cpu_pmu_capabilities = capabilities;
        } else if !capabilities.is_empty() {
            features.pmu_capabilities.push(PmuCapabilities { capabilities, pmu: name });
        }
    }
}

pub(super) fn add_bpf_programs(features: &mut Features) {
    /// Addresses, sizes, types and tags.
    const ARRAYS: u64 = 1 << 3 | 1 << 4 | 1 << 5 | 1 << 8;
    features.bpf_programs =
        bpf::programs().map(|it| BpfProgram { arrays: ARRAYS, info: it.info, data: it.data }).collect();
    let ids: BTreeSet<u32> = features.bpf_programs.iter().map(BpfProgram::btf_id).collect();
    features.btfs = ids.into_iter().filter_map(|id| Some(Btf { id, data: bpf::btf(id)? })).collect();
}

fn add_clock(features: &mut Features, clock: i32) {
    let nanoseconds = |time: nix::Result<_>| Some(std::time::Duration::from(time.ok()?).as_nanos() as u64);
    features.clock_resolution_ns = nanoseconds(clock_getres(ClockId::from_raw(clock)));
    let now = nanoseconds(clock_gettime(ClockId::CLOCK_REALTIME))
        .zip(procfs::kernel_time(clock).map(|time| time.as_nanos() as u64));
    features.clock_data =
        now.map(|(wall_clock_ns, clock_ns)| ClockData { version: 1, clockid: clock as u32, wall_clock_ns, clock_ns });
}
