//! Header features: what a recording says about the machine and the run.

mod bpf;
mod codec;
mod registers;
mod run;
#[cfg(test)]
mod tests;
mod topology;

use anyhow::{Context, Result};

pub use bpf::{BpfFunction, BpfProgram, Btf};
use codec::{Codec, read};
pub use registers::register_names;
pub use run::{BuildIdEntry, ClockData, Compression, ElfMachine, Group, SampleTimes};
pub use topology::{
    Cache, Capability, CpuCounts, CpuPlace, CpuTopology, HybridPmu, MemoryNode, MemoryTopology, NumaNode,
    PmuCapabilities, PmuMapping, SchedulerDomain, SchedulerDomains,
};

use super::attr::kind;
use super::bytes::{Cursor, Truncated};
use super::{EventDesc, RawRecord, RecordType};
use crate::text::{printable, until_nul};

macro_rules! bits {
    ($($name:ident = $number:literal),* $(,)?) => {
        /// The features' numbers in a file's bitmap.
        pub mod bit {
            $(pub const $name: u32 = $number;)*

            /// Each number with perf's name for it, ascending.
            pub const ALL: &[(u32, &str)] = &[$(($number, stringify!($name))),*];
        }
    };
}

bits! {
    TRACING_DATA = 1, BUILD_ID = 2, HOSTNAME = 3, OSRELEASE = 4, VERSION = 5, ARCH = 6, NRCPUS = 7, CPUDESC = 8,
    CPUID = 9, TOTAL_MEM = 10, CMDLINE = 11, EVENT_DESC = 12, CPU_TOPOLOGY = 13, NUMA_TOPOLOGY = 14,
    BRANCH_STACK = 15, PMU_MAPPINGS = 16, GROUP_DESC = 17, AUXTRACE = 18, STAT = 19, CACHE = 20, SAMPLE_TIME = 21,
    MEM_TOPOLOGY = 22, CLOCKID = 23, DIR_FORMAT = 24, BPF_PROG_INFO = 25, BPF_BTF = 26, COMPRESSED = 27,
    CPU_PMU_CAPS = 28, CLOCK_DATA = 29, HYBRID_TOPOLOGY = 30, PMU_CAPS = 31, CPU_DOMAIN_INFO = 32, E_MACHINE = 33,
    CLN_SIZE = 34,
}

/// The kind of EVENT_UPDATE record that carries a name.
const UPDATE_NAME: u64 = 2;

/// A feature that is absent is `None`, empty or false. Strings that were read are printable.
#[derive(Clone, Debug, Default)]
pub struct Features {
    pub tracing_data: Option<Vec<u8>>,
    pub build_ids: Vec<BuildIdEntry>,
    pub hostname: Option<String>,
    pub os_release: Option<String>,
    /// Of the tool that recorded.
    pub version: Option<String>,
    /// The machine field of `uname`.
    pub arch: Option<String>,
    pub cpu_counts: Option<CpuCounts>,
    pub cpu_description: Option<String>,
    pub cpu_id: Option<String>,
    pub total_memory_kb: Option<u64>,
    pub cmdline: Vec<String>,
    /// The events as EVENT_DESC repeats them. Only reading sets it.
    pub described_events: Vec<EventDesc>,
    pub cpu_topology: Option<CpuTopology>,
    pub numa_nodes: Vec<NumaNode>,
    pub has_branch_stack: bool,
    pub pmu_mappings: Vec<PmuMapping>,
    pub groups: Vec<Group>,
    /// Whether `perf stat record` wrote the file.
    pub is_stat: bool,
    pub caches: Vec<Cache>,
    pub sample_times: Option<SampleTimes>,
    pub memory_topology: Option<MemoryTopology>,
    pub clock_resolution_ns: Option<u64>,
    /// The version of the directory format, if the records are in `data.N` files.
    pub directory_format: Option<u64>,
    pub bpf_programs: Vec<BpfProgram>,
    pub btfs: Vec<Btf>,
    pub compression: Option<Compression>,
    /// Those of the PMU named `cpu`.
    pub cpu_pmu_capabilities: Vec<Capability>,
    pub clock_data: Option<ClockData>,
    pub hybrid_pmus: Vec<HybridPmu>,
    /// Those of the other PMUs.
    pub pmu_capabilities: Vec<PmuCapabilities>,
    pub scheduler_domains: Option<SchedulerDomains>,
    pub elf_machine: Option<ElfMachine>,
    pub cache_line_size: Option<u32>,
    /// A bit for each feature that was read, even if it was empty.
    pub listed: u64,
}

impl Features {
    /// Whether the feature was read from a recording.
    pub fn lists(&self, bit: u32) -> bool {
        self.listed.checked_shr(bit).is_some_and(|rest| rest & 1 != 0)
    }

    /// Reads one section. Sections must come in ascending order, and unknown ones are skipped.
    /// EVENT_DESC names those of `events` that have no name yet.
    pub fn parse_one(&mut self, bit: u32, bytes: &[u8], events: &mut [EventDesc]) -> Result<()> {
        let Some((_, name)) = bit::ALL.iter().find(|(known, _)| *known == bit) else { return Ok(()) };
        self.read_section(bit, &mut Cursor(bytes))
            .with_context(|| format!("the header's {name} section is damaged"))?;
        self.listed |= 1 << bit;
        if bit == bit::EVENT_DESC {
            for (event, described) in events.iter_mut().zip(&self.described_events) {
                if event.name.is_empty() {
                    event.name.clone_from(&described.name);
                }
            }
        }
        Ok(())
    }

    fn read_section(&mut self, bit: u32, input: &mut Cursor<'_>) -> Result<(), Truncated> {
        match bit {
            bit::TRACING_DATA => self.tracing_data = Some(input.0.to_vec()),
            bit::BUILD_ID => {
                while !input.0.is_empty() {
                    let record = RawRecord::first_in(input.0).ok_or(Truncated)?;
                    self.build_ids.extend(BuildIdEntry::parse(record)?);
                    input.0 = &input.0[record.bytes.len()..];
                }
            }
            bit::HOSTNAME => self.hostname = Some(read_text(input)?),
            bit::OSRELEASE => self.os_release = Some(read_text(input)?),
            bit::VERSION => self.version = Some(read_text(input)?),
            bit::ARCH => self.arch = Some(read_text(input)?),
            bit::NRCPUS => self.cpu_counts = Some(read(input)?),
            bit::CPUDESC => self.cpu_description = Some(read_text(input)?),
            bit::CPUID => self.cpu_id = Some(read_text(input)?),
            bit::TOTAL_MEM => self.total_memory_kb = Some(read(input)?),
            bit::CMDLINE => self.cmdline = read(input)?,
            bit::EVENT_DESC => self.described_events = run::read_events(input)?,
            bit::CPU_TOPOLOGY => {
                let cpu_count = self.cpu_counts.as_ref().map_or(0, |counts| counts.available);
                self.cpu_topology = Some(CpuTopology::read(input, cpu_count)?);
            }
            bit::NUMA_TOPOLOGY => self.numa_nodes = read(input)?,
            bit::BRANCH_STACK => self.has_branch_stack = true,
            bit::PMU_MAPPINGS => self.pmu_mappings = read(input)?,
            bit::GROUP_DESC => self.groups = read(input)?,
            bit::STAT => self.is_stat = true,
            bit::CACHE => {
                let _version = input.u32()?;
                self.caches = read(input)?;
            }
            bit::SAMPLE_TIME => self.sample_times = Some(read(input)?),
            bit::MEM_TOPOLOGY => self.memory_topology = Some(read(input)?),
            bit::CLOCKID => self.clock_resolution_ns = Some(read(input)?),
            bit::DIR_FORMAT => self.directory_format = Some(read(input)?),
            bit::BPF_PROG_INFO => self.bpf_programs = read(input)?,
            bit::BPF_BTF => self.btfs = read(input)?,
            bit::COMPRESSED => self.compression = Some(read(input)?),
            bit::CPU_PMU_CAPS => self.cpu_pmu_capabilities = read(input)?,
            bit::CLOCK_DATA => self.clock_data = Some(read(input)?),
            bit::HYBRID_TOPOLOGY => self.hybrid_pmus = read(input)?,
            bit::PMU_CAPS => self.pmu_capabilities = read(input)?,
            bit::CPU_DOMAIN_INFO => self.scheduler_domains = Some(read(input)?),
            bit::E_MACHINE => self.elf_machine = Some(read(input)?),
            bit::CLN_SIZE => self.cache_line_size = Some(read(input)?),
            // AUXTRACE is an index of hardware trace data, which is skipped.
            _ => {}
        }
        Ok(())
    }

    /// Applies a FEATURE, BUILD_ID, EVENT_UPDATE or EVENT_TYPE record. Other records are ignored.
    pub fn apply_record(&mut self, record: RawRecord<'_>, events: &mut [EventDesc]) -> Result<()> {
        let mut body = Cursor(record.body());
        let damaged = || format!("a {} record is damaged", record.kind.name().unwrap_or_default());
        match record.kind {
            RecordType::FEATURE => {
                let bit = u32::try_from(body.u64().with_context(damaged)?).unwrap_or(u32::MAX);
                // An empty record with the writer's first unused number ends the features.
                if !body.0.is_empty() || matches!(bit, bit::BRANCH_STACK | bit::STAT) {
                    self.parse_one(bit, body.0, events)?;
                }
            }
            RecordType::BUILD_ID => self.build_ids.extend(BuildIdEntry::parse(record).with_context(damaged)?),
            RecordType::EVENT_UPDATE => {
                let (what, id) = (body.u64().with_context(damaged)?, body.u64().with_context(damaged)?);
                let is_alone = events.len() == 1;
                let event = events.iter_mut().find(|event| is_alone || event.ids.contains(&id));
                if let Some(event) = event.filter(|_| what == UPDATE_NAME) {
                    event.name = printable(until_nul(body.0)).into_owned();
                }
            }
            RecordType::EVENT_TYPE => {
                // It gives only the config, which is unique among tracepoints alone.
                let wanted = (kind::TRACEPOINT, body.u64().with_context(damaged)?);
                for event in events.iter_mut().filter(|event| (event.attr.kind, event.attr.config) == wanted) {
                    event.name = printable(until_nul(body.0)).into_owned();
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The bit and bytes of each feature that is present, ascending. `events` gives EVENT_DESC, whose attributes
    /// get the largest of their smallest sizes. perf 6.1 knows the bits below 32 only.
    pub fn sections(&self, events: &[EventDesc]) -> Vec<(u32, Vec<u8>)> {
        bit::ALL.iter().filter_map(|&(bit, _)| Some((bit, self.section(bit, events)?))).collect()
    }

    fn section(&self, bit: u32, events: &[EventDesc]) -> Option<Vec<u8>> {
        fn some<T>(list: &Vec<T>) -> Option<&Vec<T>> {
            (!list.is_empty()).then_some(list)
        }
        let mut bytes = Vec::new();
        let out = &mut bytes;
        match bit {
            bit::TRACING_DATA => out.extend_from_slice(self.tracing_data.as_ref()?),
            bit::BUILD_ID => some(&self.build_ids)?.iter().for_each(|entry| entry.write(out)),
            bit::HOSTNAME => self.hostname.as_ref()?.write(out),
            bit::OSRELEASE => self.os_release.as_ref()?.write(out),
            bit::VERSION => self.version.as_ref()?.write(out),
            bit::ARCH => self.arch.as_ref()?.write(out),
            bit::NRCPUS => self.cpu_counts.as_ref()?.write(out),
            bit::CPUDESC => self.cpu_description.as_ref()?.write(out),
            bit::CPUID => self.cpu_id.as_ref()?.write(out),
            bit::TOTAL_MEM => self.total_memory_kb?.write(out),
            bit::CMDLINE => some(&self.cmdline)?.write(out),
            bit::EVENT_DESC if !events.is_empty() => run::write_events(events, out),
            bit::CPU_TOPOLOGY => self.cpu_topology.as_ref()?.write(out),
            bit::NUMA_TOPOLOGY => some(&self.numa_nodes)?.write(out),
            bit::BRANCH_STACK if self.has_branch_stack => {}
            bit::PMU_MAPPINGS => some(&self.pmu_mappings)?.write(out),
            bit::GROUP_DESC => some(&self.groups)?.write(out),
            bit::STAT if self.is_stat => {}
            bit::CACHE => {
                1_u32.write(out);
                some(&self.caches)?.write(out);
            }
            bit::SAMPLE_TIME => self.sample_times.as_ref()?.write(out),
            bit::MEM_TOPOLOGY => self.memory_topology.as_ref()?.write(out),
            bit::CLOCKID => self.clock_resolution_ns?.write(out),
            bit::DIR_FORMAT => self.directory_format?.write(out),
            bit::BPF_PROG_INFO => some(&self.bpf_programs)?.write(out),
            bit::BPF_BTF => some(&self.btfs)?.write(out),
            bit::COMPRESSED => self.compression.as_ref()?.write(out),
            bit::CPU_PMU_CAPS => some(&self.cpu_pmu_capabilities)?.write(out),
            bit::CLOCK_DATA => self.clock_data.as_ref()?.write(out),
            bit::HYBRID_TOPOLOGY => some(&self.hybrid_pmus)?.write(out),
            bit::PMU_CAPS => some(&self.pmu_capabilities)?.write(out),
            bit::CPU_DOMAIN_INFO => self.scheduler_domains.as_ref()?.write(out),
            bit::E_MACHINE => self.elf_machine.as_ref()?.write(out),
            bit::CLN_SIZE => self.cache_line_size?.write(out),
            _ => return None,
        }
        Some(bytes)
    }
}

/// A section that is one string. Where old perf could not learn the value, it left the section empty.
fn read_text(input: &mut Cursor<'_>) -> Result<String, Truncated> {
    if input.0.is_empty() { Ok(String::new()) } else { read(input) }
}
