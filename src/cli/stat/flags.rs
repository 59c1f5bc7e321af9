//! The options of `rperf stat`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::selection::Selection;
use crate::capture::{Delay, Target};
use crate::cli::framework::{Options, Value};
use crate::cli::record::target::{self, assign_cgroups};
use crate::text::parse_cpu_list;
use crate::view::stat::{Aggregation, Format};

#[derive(Default)]
pub struct Flags {
    pub target: Target,
    pub cpus_as_written: String,
    pub no_inherit: bool,

    pub selection: Selection,
    pub detail: u8,
    pub null: bool,
    pub one_group: bool,
    pub transactions: bool,
    pub top_down: bool,
    pub top_down_level: u8,
    pub metrics: Vec<String>,
    pub metrics_ungrouped: bool,
    pub metrics_unshared: bool,
    pub all_user: bool,
    pub all_kernel: bool,
    pub core_kind: Option<String>,
    pub pmu_filter: Option<String>,
    pub each_cgroup: Option<String>,

    /// 0 is for ever.
    pub repeat: Option<u32>,
    pub interval: Option<Duration>,
    pub interval_count: Option<u64>,
    pub timeout: Option<Duration>,
    pub delay: Option<Delay>,
    pub control: Option<String>,
    pub before: Option<OsString>,
    pub after: Option<OsString>,
    pub sync: bool,

    pub aggregation: Aggregation,
    pub no_merge: bool,
    pub hybrid_merge: bool,
    pub repeat_per_core: bool,
    pub unscaled: bool,

    pub output: Option<PathBuf>,
    pub append: bool,
    pub log_descriptor: Option<i32>,
    pub separator: Option<String>,
    pub json: bool,
    pub plain_numbers: bool,
    pub metric_only: Option<bool>,
    pub hide_zero: bool,
    pub interval_clear: bool,
    pub summary: bool,
    pub unlabelled_summary: bool,
    pub each_run: bool,
    pub quiet: bool,
    pub verbosity: u8,
}

/// As in perf, 0 is none.
fn milliseconds(value: Value<'_>) -> Result<Option<Duration>> {
    Ok(Some(value.number::<u32>()?).filter(|count| *count > 0).map(|count| Duration::from_millis(count.into())))
}

/// Counts the uses of a switch.
fn raise(level: &mut u8, on: bool) {
    *level = if on { level.saturating_add(1) } else { 0 };
}

impl Flags {
    pub fn options() -> Options<Self> {
        let options = Options::<Self>::default()
            .value("-C --cpu <cpus>", "Count everything that runs on these CPUs, as in 0,2-3", |flags, value| {
                flags.cpus_as_written = value.list()?.collect::<Vec<_>>().join(",");
                flags.target.cpus = Some(parse_cpu_list(&flags.cpus_as_written)?);
                ensure!(!flags.cpus_as_written.is_empty(), "the list is empty");
                Ok(())
            })
            .include(target::options().without(&["--uid"]), |flags| &mut flags.target)
            .flag("-i --no-inherit", "Leave out the threads and processes that the target starts", |flags, on| {
                flags.no_inherit = on
            });
        Self::printing(Self::summing(Self::running(Self::choosing(options))))
            .ignored("--affinity", "rperf does not move itself between CPUs to read counters")
            .ignored("--metric-no-threshold", "no events are counted for the thresholds of metrics")
            .refused("--iostat [=ports]", "count the uncore_iio events with -e")
            .refused("--smi-cost", "it changes a global setting; count msr/smi/ and msr/aperf/ with -e")
            .refused("--record-tpebs", "retirement latencies are not sampled")
            .refused("--tpebs-mode <mode>", "retirement latencies are not sampled")
            .refused("-b --bpf-prog <ids>", "BPF programs cannot be targets")
            .refused("--bpf-counters", "BPF is not used to share counters")
            .refused("--bpf-attr-map <path>", "BPF is not used to share counters")
    }

    fn choosing(options: Options<Self>) -> Options<Self> {
        options
            .include(Selection::options(), |flags| &mut flags.selection)
            .flag("-d --detailed", "Add cache events; twice for TLBs, three times for prefetches", |flags, on| {
                raise(&mut flags.detail, on)
            })
            .flag("-n --null", "Count nothing, and only measure the time", |flags, on| flags.null = on)
            .flag("-g --group", "Count all the events at the same time, as one group", |flags, on| flags.one_group = on)
            .flag("-T --transaction", "Count Intel's hardware transactions", |flags, on| flags.transactions = on)
            .flag("--topdown", "Show where the pipeline's slots went", |flags, on| flags.top_down = on)
            .value("--td-level <n>", "The depth of --topdown; 0 is all that the PMU has", |flags, value| {
                value.number().map(|level| flags.top_down_level = level)
            })
            .value(
                "-M --metrics <names>",
                "Metrics or groups of them; 'rperf list metricgroup' shows them",
                |flags, value| value.list().map(|names| flags.metrics.extend(names.map(str::to_owned))),
            )
            .flag("--metric-no-group", "Do not insist on counting a metric's events at the same time", |flags, on| {
                flags.metrics_ungrouped = on
            })
            .flag("--metric-no-merge", "Give each metric events of its own", |flags, on| flags.metrics_unshared = on)
            .flag("--all-user", "Count every event in user space only", |flags, on| flags.all_user = on)
            .flag("--all-kernel", "Count every event in the kernel only", |flags, on| flags.all_kernel = on)
            .value("--cputype <kind>", "On a hybrid CPU, use only this kind of core: core or atom", |flags, value| {
                value.string().map(|kind| flags.core_kind = Some(kind))
            })
            .value("--pmu-filter <pmu>", "Where a name opens on several PMUs, use only this one", |flags, value| {
                value.string().map(|pmu| flags.pmu_filter = Some(pmu))
            })
            .value(
                "-G --cgroup <names>",
                "Limit the events just named to these cgroups, one for each or one for all",
                |flags, value| assign_cgroups(&mut flags.selection.events, value.text()?),
            )
            .value(
                "--for-each-cgroup <names>",
                "Count every event in each of these cgroups, which may be regular expressions",
                |flags, value| value.string().map(|names| flags.each_cgroup = Some(names)),
            )
    }

    fn running(options: Options<Self>) -> Options<Self> {
        options
            .value(
                "-r --repeat <n>",
                "Run the command n times and show the means; 0 repeats until Ctrl-C",
                |flags, value| value.number().map(|runs| flags.repeat = Some(runs)),
            )
            .value("-I --interval-print <ms>", "Show the counts of each interval", |flags, value| {
                milliseconds(value).map(|time| flags.interval = time)
            })
            .value("--interval-count <n>", "Stop after n intervals", |flags, value| {
                value.number().map(|count| flags.interval_count = Some(count).filter(|count| *count > 0))
            })
            .value("--timeout <ms>", "Stop counting, and end the command, after this time", |flags, value| {
                milliseconds(value).map(|time| flags.timeout = time)
            })
            .value("-D --delay <ms>", "Start counting after this time; -1 waits for --control", |flags, value| {
                Delay::parse(value.text()?).map(|delay| flags.delay = delay)
            })
            .value(
                "--control <fd:CTL[,ACK] or fifo:CTL[,ACK]>",
                "Take 'enable' and 'disable' from a descriptor or FIFO",
                |flags, value| value.string().map(|text| flags.control = Some(text)),
            )
            .value("--pre <command>", "A shell command to run before each run", |flags, value| {
                flags.before = Some(value.0.into());
                Ok(())
            })
            .value("--post <command>", "A shell command to run after each run", |flags, value| {
                flags.after = Some(value.0.into());
                Ok(())
            })
            .flag("-S --sync", "Write cached file data to disk before each run", |flags, on| flags.sync = on)
    }

    fn summing(options: Options<Self>) -> Options<Self> {
        options
            .flag("-A --no-aggr", "A row for each CPU", |flags, on| flags.by(Aggregation::Cpu, on))
            .flag("--per-thread", "A row for each thread", |flags, on| flags.by(Aggregation::Thread, on))
            .flag("--per-core", "A row for each core", |flags, on| flags.by(Aggregation::Core, on))
            .optional(
                "--per-cache [=level]",
                "A row for each cache of this level, such as L2; the last by default",
                |flags, value| {
                    let level = |value: Value<'_>| {
                        let digits = value.text()?.trim_start_matches(['l', 'L']);
                        digits.parse().ok().filter(|level| (1..=4).contains(level)).context("the levels are L1 to L4")
                    };
                    value.map(level).transpose().map(|level| flags.aggregation = Aggregation::Cache(level))
                },
            )
            .flag("--per-cluster", "A row for each cluster of cores", |flags, on| flags.by(Aggregation::Cluster, on))
            .flag("--per-die", "A row for each die", |flags, on| flags.by(Aggregation::Die, on))
            .flag("--per-socket", "A row for each socket", |flags, on| flags.by(Aggregation::Socket, on))
            .flag("--per-node", "A row for each NUMA node", |flags, on| flags.by(Aggregation::Node, on))
            .flag("--no-merge", "A row for each instance of an uncore PMU", |flags, on| flags.no_merge = on)
            .flag("--hybrid-merge", "One row for all kinds of core", |flags, on| flags.hybrid_merge = on)
            .flag(
                "--percore-show-thread",
                "With -A, repeat a 'percore' event's sum for each CPU of the core",
                |flags, on| flags.repeat_per_core = on,
            )
            .flag(
                "-c --scale",
                "Estimate the whole count of multiplexed events; --no-scale shows what was counted",
                |flags, on| flags.unscaled = !on,
            )
    }

    fn printing(options: Options<Self>) -> Options<Self> {
        options
            .value("-o --output <file>", "Write the counts to this file, not to stderr", |flags, value| {
                flags.output = Some(value.path());
                Ok(())
            })
            .flag("--append", "Add to the file of -o or --log-fd", |flags, on| flags.append = on)
            .value("--log-fd <n>", "Write the counts to this descriptor", |flags, value| {
                value.number().map(|number| flags.log_descriptor = Some(number))
            })
            .value("-x --field-separator <text>", "Write CSV with this separator; \\t is a tab", |flags, value| {
                ensure!(!value.0.is_empty(), "the separator is empty");
                value.text().map(|text| flags.separator = Some(if text == "\\t" { "\t" } else { text }.into()))
            })
            .flag("-j --json-output", "Write a JSON object for each row", |flags, on| flags.json = on)
            .flag("-B --big-num", "Group digits as the locale does; on by default", |flags, on| {
                flags.plain_numbers = !on
            })
            .flag("--metric-only", "Show only the ratios, side by side", |flags, on| flags.metric_only = Some(on))
            .flag("--hide-zero-events", "Leave out rows that counted nothing", |flags, on| flags.hide_zero = on)
            .flag("--interval-clear", "Clear the screen before each interval", |flags, on| flags.interval_clear = on)
            .flag("--summary", "After the intervals, show their totals", |flags, on| flags.summary = on)
            .flag("--no-csv-summary", "Do not start the CSV lines of the totals with 'summary'", |flags, on| {
                flags.unlabelled_summary = on
            })
            .flag("--table", "With -r, list the time of each run", |flags, on| flags.each_run = on)
            .flag("--quiet", "Show nothing but errors", |flags, on| flags.quiet = on)
            .flag(
                "-v --verbose",
                "Show raw readings and why events failed; twice, also their attributes",
                |flags, on| raise(&mut flags.verbosity, on),
            )
    }

    fn by(&mut self, aggregation: Aggregation, on: bool) {
        self.aggregation = if on { aggregation } else { Aggregation::Whole };
    }

    pub fn format(&self) -> Format {
        if self.json { Format::Json } else { self.separator.clone().map_or(Format::Human, Format::Csv) }
    }

    /// Refuses options that contradict each other.
    pub fn check(&self) -> Result<(), &'static str> {
        let (target, repeats) = (&self.target, self.repeat.unwrap_or(1));
        let redirected = [self.output.is_some(), self.log_descriptor.is_some()];
        let by_cpu = !matches!(self.aggregation, Aggregation::Whole | Aggregation::Thread);
        let has_cgroups =
            self.each_cgroup.is_some() || self.selection.events.iter().any(|event| event.cgroup.is_some());
        let has_cpu_terms = self.selection.events.iter().any(|event| event.terms.has_cpus && !event.uncore);
        let conflicts = [
            (redirected == [true, true], "-o and --log-fd both say where the counts go; give one"),
            (self.json && self.separator.is_some(), "-j and -x ask for different formats; give one"),
            (self.all_user && self.all_kernel, "--all-user and --all-kernel together would count nothing"),
            (
                self.interval_clear && redirected.contains(&true),
                "--interval-clear is for a screen, not for -o or --log-fd",
            ),
            (self.interval_count.is_some() && self.interval.is_none(), "--interval-count needs -I"),
            (self.timeout.is_some() && self.interval.is_some(), "--timeout does not go with -I; use --interval-count"),
            (
                repeats != 1 && target.command.is_empty() && self.timeout.is_none(),
                "-r needs a command or --timeout to end each run",
            ),
            (self.each_run && repeats < 2, "--table needs -r with two runs or more"),
            (by_cpu && !target.is_cpu_wide(), "rows for CPUs, cores, sockets and the like need -a or -C"),
            (has_cpu_terms && !target.is_cpu_wide(), "the term 'cpu' counts whole CPUs: add -a or -C"),
            (has_cgroups && !target.is_cpu_wide(), "cgroups are counted on whole CPUs: add -a or -C"),
            (
                self.aggregation == Aggregation::Thread && (target.is_command() || target.cpus.is_some()),
                "--per-thread needs -p, -t or -a",
            ),
        ];
        conflicts.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, message)| Err(message))
    }
}
