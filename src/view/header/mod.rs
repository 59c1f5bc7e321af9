//! A recording's header as text: `--header`, `--header-only`, and the attributes of its events.

mod attr;
pub mod clock;
mod topology;

use std::collections::{BTreeMap, HashMap};
use std::io::{Result, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub use attr::{Hex, attr_block, attr_fields, attr_suffix};
use clock::{NANOSECONDS, clock_name, local_time, seconds};

use crate::perfdata::Header;
use crate::perfdata::features::{Capability, ClockData, Features, Group, bit};

/// Prints the header of the recording at `path`, which is `-` for stdin. `with_topology` is `-I`.
pub fn print(out: &mut dyn Write, header: &Header, path: &Path, with_topology: bool) -> Result<()> {
    let file = if path == "-" { Path::new("/dev/stdin") } else { path };
    let modified = std::fs::metadata(file.join("data")).or_else(|_| std::fs::metadata(file));
    let modified = modified.map_or(0, |metadata| metadata.mtime() as u64);
    writeln!(out, "# ========\n# captured on    : {}", local_time(modified, "%a %b %e %T %Y"))?;
    writeln!(out, "# header version : 1\n# data offset    : {}", header.data_offset)?;
    writeln!(out, "# data size      : {}", header.data_size)?;
    writeln!(out, "# feat offset    : {}", header.data_offset.saturating_add(header.data_size))?;
    const END: &str = "# ========\n#";
    if header.is_pipe {
        writeln!(out, "{END}")?;
    }
    let (listed, missing): (Vec<_>, Vec<_>) = bit::ALL.iter().partition(|(bit, _)| header.features.lists(*bit));
    for (bit, name) in listed {
        if with_topology || !topology::BITS.contains(&bit) {
            print_feature(out, header, bit)?;
        } else {
            writeln!(out, "# {name} info available, use -I to display")?;
        }
    }
    if !header.is_pipe {
        let missing: String = missing.iter().flat_map(|(_, name)| [name, " "]).collect();
        writeln!(out, "# missing features: {missing}\n{END}")?;
    }
    Ok(())
}

/// Prints the lines of one feature that the header lists.
pub fn print_feature(out: &mut dyn Write, header: &Header, bit: u32) -> Result<()> {
    let features = &header.features;
    let mut text = |label: &str, text: &Option<String>| writeln!(out, "# {label} : {}", text.as_deref().unwrap_or(""));
    match bit {
        bit::HOSTNAME => text("hostname", &features.hostname),
        bit::OSRELEASE => text("os release", &features.os_release),
        bit::VERSION => text("perf version", &features.version),
        bit::ARCH => text("arch", &features.arch),
        bit::CPUDESC => text("cpudesc", &features.cpu_description),
        bit::CPUID => text("cpuid", &features.cpu_id),
        bit::NRCPUS => features.cpu_counts.iter().try_for_each(|counts| {
            writeln!(out, "# nrcpus online : {}\n# nrcpus avail : {}", counts.online, counts.available)
        }),
        bit::TOTAL_MEM => writeln!(out, "# total memory : {} kB", features.total_memory_kb.unwrap_or_default()),
        bit::CMDLINE => {
            let words: String = features.cmdline.iter().map(|word| word.replace('\'', "\\'") + " ").collect();
            writeln!(out, "# cmdline : {words}")
        }
        bit::EVENT_DESC => events(out, features),
        bit::BRANCH_STACK => writeln!(out, "# contains samples with branch stack"),
        bit::PMU_MAPPINGS => {
            let mappings = features.pmu_mappings.iter().map(|pmu| format!("{} = {}", pmu.name, pmu.kind));
            writeln!(out, "# pmu mappings: {}", list_or_absent(mappings))
        }
        bit::GROUP_DESC => {
            features.groups.iter().try_for_each(|group| writeln!(out, "# group: {}", group_name(header, group)))
        }
        bit::AUXTRACE => writeln!(out, "# contains AUX area data (e.g. instruction trace)"),
        bit::STAT => writeln!(out, "# contains stat data"),
        bit::SAMPLE_TIME => features.sample_times.iter().try_for_each(|times| {
            writeln!(out, "# time of first sample : {}", seconds(times.first))?;
            writeln!(out, "# time of last sample : {}", seconds(times.last))?;
            writeln!(out, "# sample duration : {:10.3} ms", times.last.saturating_sub(times.first) as f64 / 1e6)
        }),
        bit::CLOCKID => {
            let frequency = features.clock_resolution_ns.unwrap_or_default().saturating_mul(1000);
            writeln!(out, "# clockid frequency: {frequency} MHz")
        }
        bit::DIR_FORMAT => writeln!(out, "# directory data version : {}", features.directory_format.unwrap_or(0)),
        bit::BPF_PROG_INFO => bpf_programs(out, features),
        bit::BPF_BTF if features.btfs.is_empty() => writeln!(out, "# btf info empty"),
        bit::BPF_BTF => {
            let ids: std::collections::BTreeSet<u32> = features.btfs.iter().map(|btf| btf.id).collect();
            ids.iter().try_for_each(|id| writeln!(out, "# btf info of id {id}"))
        }
        bit::COMPRESSED => features.compression.iter().try_for_each(|compression| {
            let kind = if compression.kind == 1 { "Zstd" } else { "Unknown" };
            writeln!(out, "# compressed : {kind}, level = {}, ratio = {}", compression.level, compression.ratio)
        }),
        bit::CPU_PMU_CAPS => capabilities(out, "cpu", &features.cpu_pmu_capabilities),
        bit::CLOCK_DATA => features.clock_data.iter().try_for_each(|clocks| reference_time(out, clocks)),
        bit::PMU_CAPS => other_capabilities(out, features),
        bit::E_MACHINE => (features.elf_machine.iter())
            .try_for_each(|elf| writeln!(out, "# e_machine : {}\n#   e_flags : {}", elf.machine, elf.flags)),
        bit::CLN_SIZE => writeln!(out, "# cacheline size: {}", features.cache_line_size.unwrap_or_default()),
        _ if topology::BITS.contains(&bit) => topology::print(out, features, bit),
        _ => Ok(()),
    }
}

/// As it is typed: `name{first,second}`.
pub fn group_name(header: &Header, group: &Group) -> String {
    let members = header.events.iter().skip(group.leader as usize).take(group.members as usize);
    let members: Vec<&str> = members.map(|event| event.name.as_str()).collect();
    let name = if group.name == Group::ANONYMOUS { "" } else { &group.name };
    format!("{name}{{{}}}", members.join(","))
}

fn events(out: &mut dyn Write, features: &Features) -> Result<()> {
    for event in &features.described_events {
        write!(out, "# event : name = {}, ", event.name)?;
        if !event.ids.is_empty() {
            write!(out, ", id = {{ {} }}", list_or_absent(event.ids.iter().map(u64::to_string)))?;
        }
        writeln!(out, "{}", attr_suffix(&event.attr, &event.name, &features.pmu_mappings))?;
    }
    Ok(())
}

fn list_or_absent(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect();
    if items.is_empty() { "not available".to_owned() } else { items.join(", ") }
}

fn capabilities(out: &mut dyn Write, pmu: &str, capabilities: &[Capability]) -> Result<()> {
    let pairs = capabilities.iter().map(|capability| format!("{}={}", capability.name, capability.value));
    writeln!(out, "# {pmu} pmu capabilities: {}", list_or_absent(pairs))
}

fn other_capabilities(out: &mut dyn Write, features: &Features) -> Result<()> {
    features.pmu_capabilities.iter().try_for_each(|pmu| capabilities(out, &pmu.pmu, &pmu.capabilities))?;
    let is_amd = features.cpu_id.as_ref().is_some_and(|id| id.starts_with("AuthenticAMD"));
    let has_ibs = features.pmu_mappings.iter().any(|pmu| pmu.name == "ibs_op");
    let is_imprecise = features.cpu_pmu_capabilities.iter().any(|it| it.name == "max_precise" && it.value == "0");
    if is_amd && has_ibs && is_imprecise {
        writeln!(
            out,
            "# AMD systems uses ibs_op// PMU for some precise events, e.g.: cycles:p, see the 'perf list' man page \
             for further details."
        )?;
    }
    Ok(())
}

fn reference_time(out: &mut dyn Write, clocks: &ClockData) -> Result<()> {
    let (name, wall, own) = (clock_name(clocks.clockid), clocks.wall_clock_ns, clocks.clock_ns);
    writeln!(out, "# clockid: {name} ({})", clocks.clockid)?;
    write!(out, "# reference time: {}.{:06}", local_time(wall / NANOSECONDS, "%F %T"), wall % NANOSECONDS / 1000)?;
    writeln!(out, " = {} (TOD) = {}.{:09} ({name})", seconds(wall), own / NANOSECONDS, own % NANOSECONDS)
}

fn bpf_programs(out: &mut dyn Write, features: &Features) -> Result<()> {
    if features.bpf_programs.is_empty() {
        return writeln!(out, "# bpf_prog_info empty");
    }
    let type_names: HashMap<_, _> = features.btfs.iter().map(|btf| (btf.id, btf.type_names())).collect();
    let programs: BTreeMap<_, _> = features.bpf_programs.iter().map(|program| (program.id(), program)).collect();
    for (id, program) in programs {
        let functions = program.functions(type_names.get(&program.btf_id()).map_or(&[], Vec::as_slice));
        write!(out, "# bpf_prog_info {id}:{}", if functions.len() == 1 { "" } else { "\n" })?;
        for (index, function) in functions.iter().enumerate() {
            if functions.len() > 1 {
                write!(out, "# \tsub_prog {index}:")?;
            }
            writeln!(out, " {} addr {:#x} size {}", function.name, function.address, function.size)?;
        }
    }
    Ok(())
}
