//! The options of `rperf record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{sampling, target};
use crate::capture::syntax::CallGraph;
use crate::capture::{Delay, Grouping, Readers, Sampling, Synthesis, Target};
use crate::cli::framework::{Options, Value};
use crate::cli::stat::selection::Selection;
use crate::event::{self, Event};
use crate::notice;
use crate::perfdata::{AttrFlags, SampleType};
use crate::text::parse_size;

const MAX_COMPRESSION_LEVEL: i32 = 22;

/// Which binaries get their build ids and names into the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuildIds {
    None,
    #[default]
    Hit,
    All,
}

/// What makes `record` go on in a new file.
#[derive(Clone, Debug, Default)]
pub struct Switching {
    pub on_signal: bool,
    pub size: Option<u64>,
    pub time: Option<Duration>,
    pub events: Vec<Event>,
    pub most_files: Option<usize>,
}

impl Switching {
    pub fn is_on(&self) -> bool {
        self.on_signal || self.size.is_some() || self.time.is_some()
    }

    fn set(&mut self, value: Option<Value<'_>>) -> Result<()> {
        let text = value.map_or(Ok("signal"), Value::text)?.trim();
        let expected = || format!("'{text}' is not 'signal', a size such as 100M, or a time such as 30s");
        // The case matters: 5m is minutes and 5M is megabytes.
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
        if text.eq_ignore_ascii_case("signal") {
            self.on_signal = true;
        } else if let Some((count, unit)) = units.iter().find_map(|&(it, unit)| Some((text.strip_suffix(it)?, unit))) {
            let count: u32 = count.trim().parse().ok().filter(|&count| count != 0).with_context(expected)?;
            self.time = Some(Duration::from_secs(u64::from(count) * unit));
        } else {
            let has_unit = !text.ends_with(|last: char| last.is_ascii_digit());
            self.size = Some(parse_size(text).ok().filter(|&size| has_unit && size != 0).with_context(expected)?);
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Flags {
    pub selection: Selection,
    pub target: Target,
    pub sampling: Sampling,
    pub synthesis: Synthesis,
    pub synthesize_at_end: bool,
    pub readers: Readers,
    pub control: Option<String>,
    pub delay: Option<Delay>,
    pub output: Option<PathBuf>,
    pub compression_level: Option<i32>,
    pub max_size: Option<u64>,
    pub switching: Switching,
    pub timestamp_filename: bool,
    pub omit_sample_times: bool,
    pub build_ids: BuildIds,
    pub vmlinux: Option<PathBuf>,
    pub quiet: bool,
    pub verbosity: u8,
    pub dry_run: bool,
    /// A switch that was out of place.
    mistake: Option<anyhow::Error>,
}

impl Flags {
    /// Works out what options imply for each other.
    pub fn settle(&mut self) -> Result<()> {
        self.mistake.take().map_or(Ok(()), Err)?;
        self.target.settle();
        let sampling = &mut self.sampling;
        let both_levels = AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL;
        ensure!(!sampling.exclusions.contains(both_levels), "--all-user and --all-kernel together leave nothing");
        if self.target.is_cpu_wide() && std::mem::take(&mut sampling.per_thread) {
            notice!("Warning:\nSYSTEM/CPU switch overriding PER-THREAD");
        }
        if sampling.off_cpu {
            ensure!(self.target.cpus.is_none(), "--off-cpu does not go with -C, since a thread can wake on any CPU");
            let has_cgroups = self.selection.events.iter().any(|event| event.cgroup.is_some());
            ensure!(!has_cgroups, "--off-cpu does not go with -G; use -a or -p");
            sampling.call_graph.get_or_insert(CallGraph::Auto(None));
            sampling.clock.get_or_insert(libc::CLOCK_MONOTONIC);
        }
        if matches!(sampling.call_graph, Some(CallGraph::Auto(_))) {
            // Unwinding must know which mappings held at the time.
            sampling.omitted_fields -= SampleType::TIME;
        }
        (sampling.delayed, sampling.controlled) = (self.delay.is_some(), self.control.is_some());
        self.synthesize_at_end |= sampling.overwrite && self.target.is_cpu_wide();
        self.switching.on_signal |= !self.switching.events.is_empty();
        self.timestamp_filename |= self.switching.is_on();
        Ok(())
    }
}

pub fn options() -> Options<Flags> {
    let options = Options::<Flags>::default()
        .include(Selection::options(), |flags| &mut flags.selection)
        .flag("--exclude-perf", "Leave rperf itself out of the tracepoints just named", |flags, _| {
            let result = flags.selection.filter(&format!("common_pid != {}", std::process::id()));
            flags.mistake = flags.mistake.take().or(result.context("option --exclude-perf").err());
        })
        .include(target::options(), |flags| &mut flags.target)
        .value("-G --cgroup <names>", "Limit the events named so far to these cgroups, one each", |flags, value| {
            target::assign_cgroups(&mut flags.selection.events, value.text()?)
        })
        .include(sampling::options(), |flags| &mut flags.sampling)
        .flag("--off-cpu", "Also record where threads wait, and for how long", |flags, on| flags.sampling.off_cpu = on)
        .value(
            "-D --delay <ms>",
            "Start sampling after this time, in ranges such as 10-20,30-40, or on 'enable' for -1",
            |flags, value| Delay::parse(value.text()?).map(|delay| flags.delay = delay),
        )
        .value(
            "--control <channel>",
            "Obey enable, disable, stop, ping and evlist from fd:CTL[,ACK] or fifo:CTL[,ACK]",
            |flags, value| value.string().map(|channel| flags.control = Some(channel)),
        );
    others(threads(output(options)))
}

fn output(options: Options<Flags>) -> Options<Flags> {
    options
        .value("-o --output <file>", "Write to this file (perf.data), or to standard output for -", |flags, value| {
            flags.output = Some(value.path());
            Ok(())
        })
        .optional(
            "-z --compression-level [=n]",
            "Compress with zstd, at level 1 (the default) to 22",
            |flags, value| {
                let level = value.map_or(Ok(1), Value::number)?;
                ensure!((0..=MAX_COMPRESSION_LEVEL).contains(&level), "levels go from 1 to {MAX_COMPRESSION_LEVEL}");
                flags.compression_level = (level != 0).then_some(level);
                Ok(())
            },
        )
        .negated_by(|flags| flags.compression_level = None)
        .value("--max-size <size>", "Stop when the records reach this size, as in 500M", |flags, value| {
            parse_size(value.text()?).map(|size| flags.max_size = (size != 0).then_some(size))
        })
        .optional(
            "--switch-output [=when]",
            "Go on in a new file at SIGUSR2, or after a size (100M) or a time (30s, 5m, 1h, 1d)",
            |flags, value| flags.switching.set(value),
        )
        .value("--switch-output-event <event>", "Go on in a new file when this event happens", |flags, value| {
            event::parse(value.text()?).map(|events| flags.switching.events.extend(events))
        })
        .value("--switch-max-files <n>", "Keep only the newest n of those files", |flags, value| {
            value.number().map(|most| flags.switching.most_files = (most != 0).then_some(most))
        })
        .flag("--timestamp-filename", "Add the time to the file's name", |flags, on| flags.timestamp_filename = on)
        .flag("--timestamp-boundary", "Note the first and last sample's time (the default)", |flags, on| {
            flags.omit_sample_times = !on;
        })
        .flag("-B --no-buildid", "Save neither build ids nor function names", |flags, on| {
            flags.build_ids = if on { BuildIds::None } else { BuildIds::Hit };
        })
        .flag("--buildid-all", "Save the build id of every mapped binary, sampled or not", |flags, on| {
            flags.build_ids = if on { BuildIds::All } else { BuildIds::Hit };
        })
        .value("--vmlinux <file>", "Take the kernel's function names from this image", |flags, value| {
            flags.vmlinux = Some(value.path());
            Ok(())
        })
        .value("--synth <kinds>", "Describe what already exists: all, no, or some of task,mmap,cgroup", synthesized)
        .flag("--tail-synthesize", "Describe what exists at the end too", |flags, on| flags.synthesize_at_end = on)
        .value("--proc-map-timeout <ms>", "Give up on a process's mappings after this time", |flags, value| {
            value.number().map(|time| flags.synthesis.map_timeout = Some(Duration::from_millis(time)))
        })
}

fn synthesized(flags: &mut Flags, value: Value<'_>) -> Result<()> {
    let synthesis = &mut flags.synthesis;
    (synthesis.tasks, synthesis.mappings, synthesis.cgroups) = (false, false, false);
    for kind in value.list()? {
        match kind.to_ascii_lowercase().as_str() {
            "no" | "none" => {}
            "all" => (synthesis.tasks, synthesis.mappings, synthesis.cgroups) = (true, true, true),
            "task" => synthesis.tasks = true,
            "mmap" => (synthesis.tasks, synthesis.mappings) = (true, true),
            "cgroup" => synthesis.cgroups = true,
            _ => bail!("'{kind}' is not one of all, no, task, mmap and cgroup"),
        }
    }
    Ok(())
}

fn threads(options: Options<Flags>) -> Options<Flags> {
    options
        .value("-r --realtime <priority>", "Read the ring buffers under SCHED_FIFO", |flags, value| {
            let priority = value.number()?;
            ensure!(priority <= 99, "real-time priorities go from 1 to 99");
            flags.readers.realtime_priority = (priority != 0).then_some(priority);
            Ok(())
        })
        .optional(
            "--threads [=layout]",
            "Read with one thread for each cpu, core, package, numa node or CPUS/AFFINITY pair",
            |flags, value| Grouping::parse(value.map_or(Ok(""), Value::text)?).map(|it| flags.readers.grouping = it),
        )
        .value("--affinity <cpu|node>", "Read each ring buffer on its own CPU or NUMA node", |flags, value| {
            flags.readers.grouping = match Grouping::parse(value.text()?) {
                Ok(level @ (Grouping::Cpu | Grouping::Node)) => level,
                _ => bail!("'{}' is neither cpu nor node", value.text()?),
            };
            Ok(())
        })
        .value("--num-thread-synthesize <n>", "Describe existing processes on this many threads", |flags, value| {
            value.number().map(|count: u8| flags.synthesis.threads = Some(count.into()))
        })
}

fn others(options: Options<Flags>) -> Options<Flags> {
    options
        .flag("-q --quiet", "Print only errors", |flags, on| flags.quiet = on)
        .flag("-v --verbose", "Print the sizes that were chosen; twice, the events' attributes", |flags, on| {
            flags.verbosity = if on { flags.verbosity.saturating_add(1) } else { 0 };
        })
        .flag("--dry-run", "Check the options and stop; with -vv, print the attributes", |flags, on| flags.dry_run = on)
        .ignored("-N --no-buildid-cache", "rperf keeps names in the recording, and copies no binaries")
        .ignored("--debuginfod [=urls]", "It fills perf's cache of binaries, which rperf does not write")
        .ignored("--aio [=n]", "Writing never holds up the reading of ring buffers")
        .ignored("--mmap-flush <bytes>", "Records are written in batches already")
        .ignored("--off-cpu-thresh <ms>", "Every wait is a sample of its own")
        .refused("--kcore", "rperf keeps the kernel's function names in the recording, but not its code")
        .refused("-S --snapshot [=options]", "hardware trace is not recorded")
        .refused("--aux-sample [=options]", "hardware trace is not recorded")
        .refused("--setup-filter <pin|unpin>", "BPF filters are not built in")
}
