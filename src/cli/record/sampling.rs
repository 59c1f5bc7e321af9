//! The options that say how to sample, shared with `top`.

use anyhow::{Context, Result, ensure};

use crate::capture::syntax::{CallGraph, parse_branch_filter, parse_clock, parse_registers};
use crate::capture::{Sampling, max_frequency};
use crate::cli::framework::{Options, Value};
use crate::perfdata::{Arch, AttrFlags, BranchSampleType, SampleType};
use crate::sys::ring::page_size;
use crate::text::parse_size;

/// The kernel's own limit is lower still.
const LARGEST_RING: u64 = 4 << 30;

pub fn options() -> Options<Sampling> {
    contents(rate_and_stacks())
}

fn rate_and_stacks() -> Options<Sampling> {
    Options::<Sampling>::default()
        .value("-F --freq <hz>", "Take this many samples a second (4000), or 'max'", |sampling, value| {
            let is_max = value.text()?.trim().eq_ignore_ascii_case("max");
            let frequency =
                if is_max { max_frequency().context("the kernel has no limit to read")? } else { value.number()? };
            ensure!(frequency != 0, "a frequency of 0 would take no samples");
            sampling.frequency = Some(frequency);
            Ok(())
        })
        .flag("--strict-freq", "Fail if the kernel's limit is below the frequency", |it, on| it.strict_frequency = on)
        .value("-c --count <n>", "Take a sample every n events", |sampling, value| {
            sampling.period = Some(value.number()?);
            ensure!(sampling.period != Some(0), "a period of 0 would take no samples");
            Ok(())
        })
        .flag("-n --no-samples", "Take no samples", |sampling, on| sampling.no_samples = on)
        .flag("-g", "Record call stacks: --call-graph auto, unless a mode is given", |sampling, _| {
            sampling.call_graph.get_or_insert(CallGraph::Auto(None));
        })
        .value(
            "--call-graph <mode>",
            "auto[,SIZE]: unwind a stack snapshot while recording\n\
             fp[,DEPTH][,defer]: follow frame pointers in the kernel\n\
             dwarf[,SIZE]: store the snapshot (8192 bytes), to unwind later\n\
             lbr: use the CPU's last branch records",
            |sampling, value| CallGraph::parse(value.text()?).map(|mode| sampling.call_graph = mode),
        )
        .negated_by(|sampling| sampling.call_graph = None)
        .flag("--kernel-callchains", "Keep only the kernel's part of call stacks", |sampling, on| {
            sampling.exclusions.set(AttrFlags::EXCLUDE_CALLCHAIN_USER, on);
        })
        .flag("--user-callchains", "Keep only the user part of call stacks", |sampling, on| {
            sampling.exclusions.set(AttrFlags::EXCLUDE_CALLCHAIN_KERNEL, on);
        })
        .flag("--all-kernel", "Sample every event in the kernel only", |sampling, on| {
            sampling.exclusions.set(AttrFlags::EXCLUDE_USER, on);
        })
        .flag("--all-user", "Sample every event in user space only", |sampling, on| {
            sampling.exclusions.set(AttrFlags::EXCLUDE_KERNEL, on);
        })
        .flag("-i --no-inherit", "Do not follow new threads and processes", |it, on| it.inherit = Some(!on))
        .flag("--per-thread", "Give each thread a ring buffer, not each CPU; implies -i", |it, on| it.per_thread = on)
        .value("-m --mmap-pages <size>", "Size of each ring buffer, in pages or as in 16M", |sampling, value| {
            ring_size(value).map(|size| sampling.ring_size = size)
        })
        .flag("--overwrite", "Keep only the newest samples that fit in the ring buffers", |it, on| it.overwrite = on)
        .flag("--no-buffering", "Read each sample as soon as it is taken", |sampling, on| sampling.unbuffered = on)
        .value("-k --clockid <clock>", "Take times from this clock, such as monotonic", |sampling, value| {
            parse_clock(value.text()?).map(|clock| sampling.clock = Some(clock))
        })
        .negated_by(|sampling| sampling.clock = None)
}

fn contents(options: Options<Sampling>) -> Options<Sampling> {
    use {AttrFlags as F, SampleType as S};
    options
        .flag("-T --timestamp", "Record each sample's time (the default)", |it, on| field(it, S::TIME, on))
        .flag("-P --period", "Record each sample's period", |it, on| field(it, S::PERIOD, on))
        .flag("-R --raw-samples", "Record each sample's raw data", |it, on| it.fields.set(S::RAW, on))
        .flag("--sample-cpu", "Record each sample's CPU", |it, on| it.fields.set(S::CPU, on))
        .flag("--sample-identifier", "Record each sample's event id", |it, on| it.fields.set(S::IDENTIFIER, on))
        .flag("-d --data", "Record data addresses, with their sources and mappings", |sampling, on| {
            sampling.fields.set(S::ADDR | S::DATA_SRC, on);
        })
        .flag("--sample-mem-info", "Record where in memory data was found", |it, on| it.fields.set(S::DATA_SRC, on))
        .flag("--data-mmap", "Record mappings that are not executable", |it, on| side_band(it, F::MMAP_DATA, on))
        .flag("--phys-data", "Record physical data addresses", |it, on| it.fields.set(S::PHYS_ADDR, on))
        .flag("--data-page-size", "Record the page size of data", |it, on| it.fields.set(S::DATA_PAGE_SIZE, on))
        .flag("--code-page-size", "Record the page size of code", |it, on| it.fields.set(S::CODE_PAGE_SIZE, on))
        .flag("-W --weight", "Record each sample's cost, such as a load's latency", |sampling, on| {
            sampling.fields.set(if Arch::host() == Arch::X86_64 { S::WEIGHT_STRUCT } else { S::WEIGHT }, on);
        })
        .flag("--transaction", "Record the flags of hardware transactions", |it, on| it.fields.set(S::TRANSACTION, on))
        .flag("-b --branch-any", "Record the latest taken branches, of any kind", |sampling, on| {
            sampling.branches = if on { BranchSampleType::ANY } else { BranchSampleType::empty() };
        })
        .value(
            "-j --branch-filter <kinds>",
            "Record the latest branches of these kinds, as in any_call,u",
            |it, value| parse_branch_filter(value.text()?).map(|filter| it.branches = filter),
        )
        .optional("-I --intr-regs [=list]", "Record registers at the interrupt; '?' lists them", |sampling, value| {
            parse_registers(value.map(Value::text).transpose()?).map(|mask| sampling.interrupt_registers = mask)
        })
        .optional("--user-regs [=list]", "Record user-space registers; '?' lists them", |sampling, value| {
            parse_registers(value.map(Value::text).transpose()?).map(|mask| sampling.user_registers = mask)
        })
        .flag("-s --stat", "Record each thread's count when it ends", |sampling, on| sampling.thread_counts = on)
        .flag("--running-time", "Record enabled and running times with the counts of :S", |it, on| it.running_time = on)
        .flag("--switch-events", "Record context switches", |it, on| side_band(it, F::CONTEXT_SWITCH, on))
        .flag("--latency", "Record the context switches that a latency profile needs", |sampling, on| {
            side_band(sampling, F::CONTEXT_SWITCH, on);
        })
        .flag("--namespaces", "Record each task's namespaces", |it, on| side_band(it, F::NAMESPACES, on))
        .flag("--all-cgroups", "Record each sample's cgroup", |sampling, on| {
            sampling.fields.set(S::CGROUP, on);
            side_band(sampling, F::CGROUP, on);
        })
        .flag("--buildid-mmap", "Record build ids with mappings (the default)", |it, on| side_band(it, F::BUILD_ID, on))
        .flag("--no-bpf-event", "Do not record BPF programs as they load", |it, on| side_band(it, F::BPF_EVENT, !on))
}

fn field(sampling: &mut Sampling, field: SampleType, on: bool) {
    sampling.fields.set(field, on);
    sampling.omitted_fields.set(field, !on);
}

fn side_band(sampling: &mut Sampling, records: AttrFlags, on: bool) {
    sampling.side_band.set(records, on);
    sampling.omitted_side_band.set(records, !on);
}

/// What follows a comma is the size of the hardware trace area, which nothing uses.
fn ring_size(value: Value<'_>) -> Result<Option<usize>> {
    let Some(size) = value.text()?.split(',').next().map(str::trim).filter(|size| !size.is_empty()) else {
        return Ok(None);
    };
    let is_pages = size.ends_with(|last: char| last.is_ascii_digit());
    let bytes = parse_size(size)?.saturating_mul(if is_pages { page_size() as u64 } else { 1 });
    ensure!((1..=LARGEST_RING).contains(&bytes), "a ring buffer has between one page and {} GB", LARGEST_RING >> 30);
    Ok(Some((bytes as usize).next_power_of_two().max(page_size())))
}
