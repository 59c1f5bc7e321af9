//! Features that describe the machine's CPUs, caches, memory and PMUs. CPU lists are text such as `0-3`.

use super::codec::{Codec, read, read_many, sequences, write_many};
use crate::perfdata::bytes::{Cursor, Truncated};

sequences! {
    CpuCounts {
        available: u32,
        online: u32,
    }

    /// Both are -1 for an offline CPU.
    CpuPlace {
        core: i32,
        socket: i32,
    }

    NumaNode {
        node: u32,
        total_kb: u64,
        free_kb: u64,
        cpus: String,
    }

    Cache {
        level: u32,
        line_size: u32,
        sets: u32,
        ways: u32,
        /// `Data`, `Instruction` or `Unified`.
        kind: String,
        /// As sysfs has it: `48K`.
        size: String,
        cpus: String,
    }

    /// The number that attributes use for a PMU.
    PmuMapping {
        kind: u32,
        name: String,
    }

    /// A file in a PMU's `caps` directory.
    Capability {
        name: String,
        value: String,
    }

    PmuCapabilities {
        capabilities: Vec<Capability>,
        pmu: String,
    }

    /// The CPUs of one kind of core.
    HybridPmu {
        pmu: String,
        cpus: String,
    }
}

/// The section grew over time, so old recordings leave the later fields empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuTopology {
    /// One CPU list per socket.
    pub sockets: Vec<String>,
    /// One CPU list per core.
    pub threads: Vec<String>,
    /// One per available CPU.
    pub places: Vec<CpuPlace>,
    /// One CPU list per die.
    pub dies: Vec<String>,
    /// One per available CPU, if there are `dies`.
    pub die_ids: Vec<i32>,
}

impl CpuTopology {
    pub(super) fn read(input: &mut Cursor<'_>, cpu_count: u32) -> Result<Self, Truncated> {
        // In pipe mode the section is padded to eight bytes.
        let has_more = |input: &Cursor<'_>| input.0.len() >= 8;
        let mut topology = Self { sockets: read(input)?, threads: read(input)?, ..Self::default() };
        if has_more(input) && cpu_count > 0 {
            topology.places = read_many(input, cpu_count.into())?;
            if has_more(input) {
                topology.dies = read(input)?;
                topology.die_ids = read_many(input, cpu_count.into())?;
            }
        }
        Ok(topology)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        self.sockets.write(out);
        self.threads.write(out);
        write_many(&self.places, out);
        if !self.dies.is_empty() {
            self.dies.write(out);
            write_many(&self.die_ids, out);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryTopology {
    pub block_size: u64,
    pub nodes: Vec<MemoryNode>,
}

impl Codec for MemoryTopology {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let (_version, block_size, count) = (input.u64()?, input.u64()?, input.u64()?);
        Ok(Self { block_size, nodes: read_many(input, count)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_many(&[1, self.block_size, self.nodes.len() as u64], out);
        write_many(&self.nodes, out);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryNode {
    pub node: u64,
    /// The numbers of its memory blocks, ascending.
    pub blocks: Vec<u32>,
}

impl Codec for MemoryNode {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let (node, _, bits) = (input.u64()?, input.u64()?, input.u64()?);
        let bitmap = input.bytes(bits.div_ceil(64) * 8)?;
        let bits = u32::try_from(bits).map_err(|_| Truncated)?;
        Ok(Self {
            node,
            blocks: (0..bits).filter(|block| bitmap[*block as usize / 8] >> (block % 8) & 1 != 0).collect(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let bits = self.blocks.iter().max().map_or(0, |last| u64::from(*last) + 1);
        let mut bitmap = vec![0_u64; bits.div_ceil(64) as usize];
        for block in &self.blocks {
            bitmap[*block as usize / 64] |= 1 << (block % 64);
        }
        write_many(&[self.node, bits, bits], out);
        write_many(&bitmap, out);
    }
}

/// The scheduler's domains, from `/proc/schedstat`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SchedulerDomains {
    pub version: u32,
    pub most_domains: u32,
    pub cpus: Vec<(u32, Vec<SchedulerDomain>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SchedulerDomain {
    pub number: u32,
    /// There from version 17 of `/proc/schedstat`.
    pub name: Option<String>,
    pub mask: String,
    pub cpus: String,
}

impl Codec for SchedulerDomains {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let (version, most_domains) = (input.u32()?, input.u32()?);
        let mut cpus = Vec::new();
        while input.0.len() >= 8 {
            let (cpu, count) = (input.u32()?, input.u32()?);
            let domains = (0..count).map(|_| {
                Ok(SchedulerDomain {
                    number: input.u32()?,
                    name: (version >= 17).then(|| read(input)).transpose()?,
                    mask: read(input)?,
                    cpus: read(input)?,
                })
            });
            cpus.push((cpu, domains.collect::<Result<_, _>>()?));
        }
        Ok(Self { version, most_domains, cpus })
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_many(&[self.version, self.most_domains], out);
        for (cpu, domains) in &self.cpus {
            write_many(&[*cpu, domains.len() as u32], out);
            for domain in domains {
                domain.number.write(out);
                domain.name.iter().chain([&domain.mask, &domain.cpus]).for_each(|text| text.write(out));
            }
        }
    }
}
