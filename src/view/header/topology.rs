//! The features that `-I` shows.

use std::io::{Result, Write};

use crate::perfdata::data_source::size_name;
use crate::perfdata::features::{CpuTopology, Features, MemoryTopology, SchedulerDomains, bit};
use crate::text::format_cpu_list;

pub(super) const BITS: [u32; 6] =
    [bit::CPU_TOPOLOGY, bit::NUMA_TOPOLOGY, bit::CACHE, bit::MEM_TOPOLOGY, bit::HYBRID_TOPOLOGY, bit::CPU_DOMAIN_INFO];

pub(super) fn print(out: &mut dyn Write, features: &Features, bit: u32) -> Result<()> {
    match bit {
        bit::CPU_TOPOLOGY => features.cpu_topology.iter().try_for_each(|topology| cpus(out, topology)),
        bit::NUMA_TOPOLOGY => features.numa_nodes.iter().try_for_each(|node| {
            writeln!(out, "# node{} meminfo  : total = {} kB, free = {} kB", node.node, node.total_kb, node.free_kb)?;
            writeln!(out, "# node{} cpu list : {}", node.node, node.cpus)
        }),
        bit::CACHE => {
            writeln!(out, "# CPU cache info:")?;
            features.caches.iter().try_for_each(|cache| {
                writeln!(out, "#  L{} {:<15} {:>8} [{}]", cache.level, cache.kind, cache.size, cache.cpus)
            })
        }
        bit::MEM_TOPOLOGY => features.memory_topology.iter().try_for_each(|topology| memory(out, topology)),
        bit::HYBRID_TOPOLOGY => {
            writeln!(out, "# hybrid cpu system:")?;
            features.hybrid_pmus.iter().try_for_each(|kind| writeln!(out, "# {} cpu list : {}", kind.pmu, kind.cpus))
        }
        _ => features.scheduler_domains.iter().try_for_each(|domains| scheduler(out, domains)),
    }
}

fn cpus(out: &mut dyn Write, topology: &CpuTopology) -> Result<()> {
    for (level, lists) in [("sockets", &topology.sockets), ("dies", &topology.dies), ("threads", &topology.threads)] {
        lists.iter().try_for_each(|list| writeln!(out, "# sibling {level:<7} : {list}"))?;
    }
    if topology.places.is_empty() {
        writeln!(out, "# Core ID and Socket ID information is not available")?;
    }
    for (cpu, place) in topology.places.iter().enumerate() {
        let die = topology.die_ids.get(cpu).map(|die| format!("Die ID {die}, ")).unwrap_or_default();
        writeln!(out, "# CPU {cpu}: Core ID {}, {die}Socket ID {}", place.core, place.socket)?;
    }
    Ok(())
}

fn memory(out: &mut dyn Write, topology: &MemoryTopology) -> Result<()> {
    writeln!(out, "# memory nodes (nr {}, block size {:#x}):", topology.nodes.len(), topology.block_size)?;
    topology.nodes.iter().try_for_each(|node| {
        let size = match topology.block_size.saturating_mul(node.blocks.len() as u64) {
            0 => "0B".to_owned(),
            size => size_name(size),
        };
        writeln!(out, "#  {:3} [{size}]: {}", node.node, format_cpu_list(&node.blocks))
    })
}

fn scheduler(out: &mut dyn Write, all: &SchedulerDomains) -> Result<()> {
    writeln!(out, "# schedstat version\t: {}\n# Maximum sched domains\t: {}", all.version, all.most_domains)?;
    for (cpu, domains) in &all.cpus {
        writeln!(out, "# cpu\t\t: {cpu}\n# nr_domains\t: {}", domains.len())?;
        for domain in domains {
            writeln!(out, "# Domain\t\t: {}", domain.number)?;
            domain.name.iter().try_for_each(|name| writeln!(out, "# Domain name      : {name}"))?;
            writeln!(out, "# Domain cpu map   : {}\n# Domain cpu list  : {}", domain.mask, domain.cpus)?;
        }
    }
    Ok(())
}
