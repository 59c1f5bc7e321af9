//! Turning settings into the contents of tracefs files.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, bail, ensure};

use super::controls::Controls;
use super::{Settings, Tracer};
use crate::capture::Places;
use crate::sys::procfs;
use crate::sys::tracefs::Tracefs;

/// Buffers are larger than the kernel's default, since it writes events faster than it can turn them into text.
const BUFFER_SIZE: u64 = 16 << 20;
const ALL_BUFFERS_SIZE: u64 = 64 << 20;
const KERNEL_BUFFER_SIZE: u64 = 1408 << 10;

/// The inode of the first pid namespace, whose numbers are the only ones that tracefs knows.
const ROOT_PID_NAMESPACE: u64 = 0xefff_fffc;

/// Fails with the kernel setting that is missing, and the nearest thing that works without it.
pub(super) fn check_support(top: &Tracefs, settings: &Settings) -> Result<()> {
    let sampling = "'rperf record -g' samples kernel call stacks without it.";
    ensure!(
        top.has_tracer(Tracer::Function.name())?,
        "this kernel has no function tracer: it was built without CONFIG_FUNCTION_TRACER.\n{sampling}"
    );
    if !top.has_tracer(settings.tracer.name())? {
        let function = settings.graph_roots.iter().chain(&settings.functions).next().map_or("FUNCTION", String::as_str);
        bail!(
            "this kernel has no function_graph tracer: it was built without CONFIG_FUNCTION_GRAPH_TRACER.\n\
             'rperf ftrace -T {function} --func-opts call-graph' shows each call with its callers, but no durations."
        );
    }
    ensure!(
        procfs::kernel_setting("ftrace_enabled") != Some(0),
        "function tracing is switched off; 'sysctl kernel.ftrace_enabled=1' switches it on"
    );
    let graph = &settings.graph;
    let results = "'rperf record -e raw_syscalls:sys_exit' records the results of system calls.";
    let arguments = "'rperf record -e \"syscalls:sys_enter_*\"' records the arguments of system calls.";
    let callers = "'rperf ftrace -T FUNCTION' shows each call's caller.";
    for (wanted, option, setting, instead) in [
        (graph.return_values, "funcgraph-retval", "CONFIG_FUNCTION_GRAPH_RETVAL (Linux 6.5)", results),
        (graph.return_addresses, "funcgraph-retaddr", "CONFIG_FUNCTION_GRAPH_RETADDR (Linux 6.13)", callers),
        (graph.arguments, "funcgraph-args", "CONFIG_FUNCTION_TRACE_ARGS (Linux 6.15)", arguments),
        (settings.stacks, "func_stack_trace", "CONFIG_STACKTRACE", callers),
    ] {
        let is_missing = wanted && top.lacks(&format!("options/{option}"));
        ensure!(!is_missing, "this kernel has no {option} option: that needs {setting}.\n{instead}");
    }
    Ok(())
}

/// Sets everything up, and leaves tracing switched off.
pub(super) fn configure(controls: &mut Controls<'_>, settings: &Settings, places: &Places) -> Result<()> {
    controls.set("tracing_on", 0)?;
    controls.set_functions("set_ftrace_filter", &settings.functions)?;
    controls.set_functions("set_ftrace_notrace", &settings.skipped_functions)?;
    set_places(controls, places)?;
    set_layout(controls, settings)?;
    match settings.tracer {
        Tracer::Function => controls.set_tracer_option("func_stack_trace", settings.stacks)?,
        Tracer::Graph => set_graph(controls, settings)?,
    }
    set_buffer_size(controls, settings.buffer_size)?;
    controls.set("current_tracer", settings.tracer.name())
}

fn set_places(controls: &mut Controls<'_>, places: &Places) -> Result<()> {
    let knows_our_pids = std::fs::metadata("/proc/self/ns/pid").map_or(true, |file| file.ino() == ROOT_PID_NAMESPACE);
    ensure!(
        knows_our_pids || places.threads.is_none(),
        "the kernel's tracer knows tasks only by their ids outside this pid namespace.\n\
         Run rperf on the host or in a container with --pid=host, or trace all tasks with -a."
    );
    let tids: Vec<String> = places.threads.iter().flatten().map(|thread| thread.tid.to_string()).collect();
    ensure!(places.threads.is_none() || !tids.is_empty(), "the target has ended");
    controls.set("set_ftrace_pid", tids.join("\n"))?;
    // Reading the trace would itself fill it.
    if !controls.own.lacks("set_ftrace_notrace_pid") {
        let rperf = (knows_our_pids && places.threads.is_none()).then(|| std::process::id().to_string());
        controls.set("set_ftrace_notrace_pid", rperf.unwrap_or_default())?;
    }
    controls.set("tracing_cpumask", cpu_mask(&places.cpus.clone().unwrap_or_else(|| controls.own.cpus())))
}

/// Groups of 32 bits in hex, the highest first.
fn cpu_mask(cpus: &[u32]) -> String {
    let group = |index| cpus.iter().filter(|cpu| *cpu / 32 == index).map(|cpu| 1u32 << (cpu % 32)).sum::<u32>();
    let highest = cpus.iter().max().map_or(0, |cpu| cpu / 32);
    (0..highest).rev().fold(format!("{:x}", group(highest)), |mask, index| format!("{mask},{:08x}", group(index)))
}

/// An instance starts with the top level's options, which may be anything.
fn set_layout(controls: &mut Controls<'_>, settings: &Settings) -> Result<()> {
    let always_on = ["function-trace", "context-info", "overwrite"].map(|name| (name, true));
    let always_off = ["raw", "hex", "bin", "fields"].map(|name| (name, false));
    let chosen = [
        ("function-fork", settings.inherit),
        ("irq-info", settings.interrupt_state),
        ("latency-format", settings.graph.verbose),
        ("disable_on_free", controls.is_private()),
    ];
    let mut all = always_on.into_iter().chain(always_off).chain(chosen);
    all.try_for_each(|(name, on)| controls.set(&format!("options/{name}"), u8::from(on)))
}

fn set_graph(controls: &mut Controls<'_>, settings: &Settings) -> Result<()> {
    let graph = &settings.graph;
    controls.set_functions("set_graph_function", &settings.graph_roots)?;
    controls.set_functions("set_graph_notrace", &settings.skipped_graph_roots)?;
    controls.set("max_graph_depth", graph.depth)?;
    controls.set("tracing_thresh", graph.threshold)?;
    for (name, on) in [("funcgraph-retval", graph.return_values), ("funcgraph-retval-hex", graph.hex_return_values)] {
        // The user may have asked for these at the top level.
        if controls.top.is_on(name) {
            controls.set(&format!("options/{name}"), 1)?;
        } else {
            controls.set_tracer_option(name, on)?;
        }
    }
    [
        ("sleep-time", !graph.without_sleep),
        ("funcgraph-irqs", !graph.without_interrupts),
        ("funcgraph-args", graph.arguments),
        ("funcgraph-retaddr", graph.return_addresses),
        ("funcgraph-abstime", graph.verbose),
        ("funcgraph-proc", graph.verbose || settings.is_parsed),
        ("funcgraph-tail", graph.tail || settings.is_parsed),
        ("funcgraph-cpu", true),
        ("funcgraph-duration", true),
    ]
    .into_iter()
    .try_for_each(|(name, on)| controls.set_tracer_option(name, on))
}

fn set_buffer_size(controls: &mut Controls<'_>, wanted: Option<u64>) -> Result<()> {
    let cpus = controls.own.cpus().len().max(1) as u64;
    let free = procfs::memory_kib("MemAvailable").map_or(u64::MAX, |kib| kib << 10);
    let size = wanted.unwrap_or((ALL_BUFFERS_SIZE.min(free / 16) / cpus).clamp(KERNEL_BUFFER_SIZE, BUFFER_SIZE));
    ensure!(
        size.saturating_mul(cpus) <= free,
        "{cpus} buffers of {} KiB do not fit in the {} KiB of memory that is free; choose a smaller -m",
        size >> 10,
        free >> 10
    );
    controls.set_buffer_size(size.div_ceil(1024)).context("cannot size the trace buffers")
}

#[cfg(test)]
mod tests {
    #[test]
    fn masks_have_a_group_for_each_32_cpus() {
        assert_eq!(super::cpu_mask(&[0, 1]), "3");
        assert_eq!(super::cpu_mask(&[4, 65]), "2,00000000,00000010");
    }
}
