//! The options of `rperf script`.

use crate::cli::framework::Options;
use crate::cli::shared::{FilterFlags, InputFlags};
use crate::view::script::{Settings, Shown};

const SCRIPTING: &str = "scripting is not built in; pipe the output to your own program";
const HARDWARE_TRACE: &str = "hardware trace data is not decoded";
const GUEST: &str = "guest samples are not resolved";

#[derive(Default)]
pub(super) struct Flags {
    pub input: InputFlags,
    pub filter: FilterFlags,
    pub address_range: u64,
    pub settings: Settings,
    pub header: bool,
    pub header_only: bool,
    pub topology: bool,
    pub dump: bool,
    pub unsorted: bool,
    pub check_order: bool,
    pub per_event: bool,
    pub relative_time: bool,
    pub delta_time: bool,
}

pub(super) fn options() -> Options<Flags> {
    let options = Options::<Flags>::default()
        .flag("--header", "Print the recording's header first", |flags, on| flags.header = on)
        .flag("--header-only", "Print only the header", |flags, on| flags.header_only = on)
        .flag("-I --show-info", "Add the CPU, cache and memory topology to the header", |flags, on| flags.topology = on)
        .flag("--reltime", "Count times from the first line", |flags, on| flags.relative_time = on)
        .flag("--deltatime", "Count each time from the line before", |flags, on| flags.delta_time = on)
        .flag("--per-event-dump", "Write each event's samples to FILE.EVENT.dump", |flags, on| flags.per_event = on)
        .flag("-D --dump-raw-trace", "Dump every record, as bytes and as fields", |flags, on| flags.dump = on)
        .flag("--dump-unsorted-raw-trace", "The same, in the order of the file", |flags, on| flags.unsorted = on)
        .flag("-d --debug-mode", "Only count the samples that come out of order", |flags, on| flags.check_order = on)
        .value("--addr-range <n>", "How many bytes each address given to -S covers", |flags, value| {
            value.number().map(|bytes| flags.address_range = bytes)
        })
        .include(layout_options(), |flags| &mut flags.settings)
        .include(shown_options(), |flags| &mut flags.settings.shown)
        .include(InputFlags::options(), |flags| &mut flags.input)
        .include(FilterFlags::options(), |flags| &mut flags.filter);
    others(options)
}

fn layout_options() -> Options<Settings> {
    Options::<Settings>::default()
        .value(
            "-F --fields <list>",
            "The fields to print; +field adds one, -field drops one, and hw:, sw:, trace: or raw: limits the list to \
             such events. Fields: comm pid tid cpu time tod misc period event trace ip sym symoff dso dsoff srcline \
             srccode insn insnlen addr data_src weight ins_lat retire_lat phys_addr data_page_size code_page_size \
             cgroup iregs uregs brstack brstacksym brstackoff bpf-output",
            |settings, value| settings.fields.apply(value.text()?),
        )
        .flag("-G --hide-call-graph", "Print only the sampled function", |settings, on| settings.hide_chains = on)
        .value("--max-stack <n>", "Print at most this many frames of a call chain", |settings, value| {
            value.number().map(|frames| settings.max_stack = frames)
        })
        .value("--stop-bt <list>", "End call chains at these functions", |settings, value| {
            value.list().map(|names| settings.stop_at.extend(names.map(str::to_owned)))
        })
        .flag("--inline", "Print inlined functions in call chains (default)", |settings, on| settings.inline = on)
        .flag("--full-source-path", "Keep the folders in srcline", |settings, on| settings.full_source_path = on)
        .flag("--show-kernel-path", "Name the kernel by its vmlinux", |settings, on| settings.kernel_path = on)
        .flag("--ns", "Print times to the nanosecond", |settings, on| settings.nanoseconds = on)
        .flag("-L --Latency", "Print commands and CPUs in narrow columns", |settings, on| settings.latency_layout = on)
}

fn shown_options() -> Options<Shown> {
    Options::<Shown>::default()
        .flag("--show-task-events", "Print forks, execs and exits", |shown, on| shown.set(Shown::TASK, on))
        .flag("--show-mmap-events", "Print new mappings", |shown, on| shown.set(Shown::MMAP, on))
        .flag("--show-switch-events", "Print context switches", |shown, on| shown.set(Shown::SWITCH, on))
        .flag("--show-namespace-events", "Print threads' namespaces", |shown, on| shown.set(Shown::NAMESPACE, on))
        .flag("--show-cgroup-events", "Print new cgroups", |shown, on| shown.set(Shown::CGROUP, on))
        .flag("--show-lost-events", "Print where records were lost", |shown, on| shown.set(Shown::LOST, on))
        .flag("--show-round-events", "Print the ends of rounds, in file order", |shown, on| shown.set(Shown::ROUND, on))
        .flag("--show-bpf-events", "Print BPF programs as they come and go", |shown, on| shown.set(Shown::BPF, on))
        .flag("--show-text-poke-events", "Print changes to kernel code", |shown, on| shown.set(Shown::TEXT_POKE, on))
        .flag("--merge-callchains", "Join deferred user call chains to their samples (default)", |shown, on| {
            shown.set(Shown::DEFERRED, !on)
        })
}

fn others(options: Options<Flags>) -> Options<Flags> {
    options
        .ignored("-a --all-cpus", "it matters only to scripts that record")
        .ignored("-v --verbose", "notices are always printed")
        .ignored("--addr2line <path>", "source lines are read without another program")
        .ignored("--unwind-style <style>", "there is one unwinder")
        .refused("--stitch-lbr", "LBR call stacks are not joined across samples")
        .refused("--max-blocks <n>", "it limits the brstackinsn field, which is not built in")
        .refused("-s --script <name>", SCRIPTING)
        .refused("-g --gen-script <language>", SCRIPTING)
        .refused("-l --list", SCRIPTING)
        .refused("--dlfilter <file>", SCRIPTING)
        .refused("--dlarg <argument>", SCRIPTING)
        .refused("--list-dlfilters", SCRIPTING)
        .refused("--itrace [=options]", HARDWARE_TRACE)
        .refused("--insn-trace [=form]", HARDWARE_TRACE)
        .refused("--call-trace [=options]", HARDWARE_TRACE)
        .refused("--call-ret-trace [=options]", HARDWARE_TRACE)
        .refused("--graph-function <list>", HARDWARE_TRACE)
        .refused("--xed [=options]", HARDWARE_TRACE)
        .refused("--guest-code", GUEST)
        .refused("--guestmount <folder>", GUEST)
        .refused("--guestvmlinux <file>", GUEST)
        .refused("--guestkallsyms <file>", GUEST)
        .refused("--guestmodules <file>", GUEST)
}
