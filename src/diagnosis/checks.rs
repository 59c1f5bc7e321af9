//! What this user can do on this machine, found by trying it. Nothing here changes anything.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::situation::{Capability, Situation, cpu_count};
use super::{Diagnosis, Scope, no_pmu, opening, probe};
use crate::event::{self, Event, memory, pmu};
use crate::perfdata::attr::kind;
use crate::perfdata::{Attr, AttrFlags, SampleType};
use crate::sys::tracefs::Tracefs;
use crate::sys::{procfs, sysfs};

/// With less, a recording that copies stacks starts to lose samples.
const COMFORTABLE_RING_KIB: u64 = 4096;

/// An ability, and either what is available or why it is not.
pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
}

type Outcome = Result<String, Diagnosis>;

pub fn checks() -> Vec<Check> {
    let situation = Situation::read();
    let first_cpu = sysfs::online_cpus().ok().and_then(|cpus| cpus.first().copied()).unwrap_or(0);
    let checks = [
        ("own processes", opens("cpu-clock:u", Scope::Task(0)).map(|()| "can be counted and sampled".into())),
        ("hardware counters", hardware()),
        ("kernel samples", opens("cpu-clock", Scope::Task(0)).map(|()| "time in the kernel is visible".into())),
        ("kernel symbols", kernel_symbols(&situation)),
        ("system-wide", opens("cpu-clock", Scope::Cpu(first_cpu)).map(|()| "-a, -C and -G work".into())),
        ("tracepoints", tracepoints(first_cpu)),
        ("function_graph", function_graph()),
        ("memory sampling", memory_sampling(first_cpu)),
        ("locked memory", locked_memory(&situation)),
        ("perf_event_paranoid", paranoid(&situation)),
        ("container", container(&situation)),
    ];
    checks.into_iter().map(|(name, outcome)| Check { name, outcome }).collect()
}

impl From<anyhow::Error> for Diagnosis {
    /// Errors put their remedy on the second line.
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        text.split_once('\n').map_or_else(|| Self::bare(&text), |(cause, remedy)| Self::new(cause, remedy))
    }
}

fn tries(event: &Event, scope: Scope) -> Result<(), Diagnosis> {
    probe(event, scope).map_err(|error| opening::explain(event, scope, &error))
}

fn opens(specification: &str, scope: Scope) -> Result<(), Diagnosis> {
    event::parse(specification)?.iter().try_for_each(|event| tries(event, scope))
}

fn hardware() -> Outcome {
    no_pmu().map_or_else(|| opens("cycles:u", Scope::Task(0)), Err)?;
    Ok(pmu::cores().map(|pmu| &*pmu.name).collect::<Vec<_>>().join(", "))
}

fn kernel_symbols(situation: &Situation) -> Outcome {
    let file = File::open("/proc/kallsyms").map_err(|error| {
        Diagnosis::new(
            format!("cannot read /proc/kallsyms: {error}"),
            "Use a kernel built with CONFIG_KALLSYMS, or give report a vmlinux with -k.",
        )
    })?;
    let function = BufReader::new(file).lines().map_while(Result::ok).find(|line| line.contains(" T "));
    if function.is_some_and(|line| line.split(' ').next().and_then(procfs::hex).is_some_and(|address| address != 0)) {
        return Ok("/proc/kallsyms shows addresses".into());
    }
    let restrict: i32 = procfs::kernel_setting("kptr_restrict").unwrap_or(0);
    let may_read = situation.has(Capability::Syslog);
    let too_paranoid = situation.paranoid.filter(|level| *level > 1 && !may_read);
    let settings = [
        ("kptr_restrict", Some(restrict).filter(|level| *level > 0), i32::from(may_read)),
        ("perf_event_paranoid", too_paranoid, 1),
    ];
    let (causes, commands): (Vec<String>, Vec<String>) = (settings.into_iter())
        .filter_map(|(name, value, wanted)| {
            Some((format!("kernel.{name} is {}", value?), situation.sysctl(name, wanted)))
        })
        .unzip();
    Err(match causes.is_empty() {
        true => Diagnosis::new(
            "/proc/kallsyms is masked",
            "Unmask it in the container, or give report a copy with --kallsyms.",
        ),
        false => Diagnosis::new(
            format!("/proc/kallsyms hides addresses: {}", causes.join(" and ")),
            format!("Run: {}", commands.join("; ")),
        ),
    })
}

fn tracefs() -> Result<Tracefs, Diagnosis> {
    Tracefs::mounted()
        .ok_or_else(|| Diagnosis::new("tracefs is not mounted", "Run: sudo mount -t tracefs nodev /sys/kernel/tracing"))
}

fn tracepoints(cpu: u32) -> Outcome {
    let tracefs = tracefs()?;
    let all = tracefs.tracepoints()?;
    // The ftrace system's own entries cannot be opened.
    let any = all
        .iter()
        .find(|tracepoint| tracepoint.system == "sched")
        .ok_or_else(|| Diagnosis::bare("this kernel has none"))?;
    let attr =
        Attr { kind: kind::TRACEPOINT, config: tracefs.id(any)?, sample_type: SampleType::RAW, ..Attr::default() };
    tries(&Event { attr, ..Event::default() }, Scope::Cpu(cpu))?;
    Ok(format!("{} can be recorded", all.len()))
}

fn function_graph() -> Outcome {
    let tracefs = tracefs()?;
    let tracers = tracefs.read("available_tracers")?;
    if !tracers.split(u8::is_ascii_whitespace).any(|tracer| tracer == b"function_graph") {
        let remedy = "Use a kernel built with CONFIG_FUNCTION_GRAPH_TRACER, as those of the large distributions are.";
        return Err(Diagnosis::new("this kernel lacks the tracer", remedy));
    }
    nix::unistd::access(&tracefs.path("current_tracer"), nix::unistd::AccessFlags::W_OK)
        .map_err(|_| Diagnosis::new("this user may not write to tracefs", "Run 'rperf ftrace' with sudo."))?;
    std::fs::File::open(tracefs.path("available_filter_functions")).map_err(|error| {
        let remedy = "Lockdown or a security policy forbids it; boot without that, or trace in a virtual machine.";
        Diagnosis::new(format!("the kernel does not list its functions: {error}"), remedy)
    })?;
    let has_values = tracefs.path("options/funcgraph-retval").exists();
    Ok(format!("available, {} return values", if has_values { "with" } else { "without" }))
}

/// Why no PMU here samples loads and stores, and what to do instead.
pub fn no_memory_sampling() -> Diagnosis {
    let cause = match no_pmu() {
        Some(diagnosis) => diagnosis.cause,
        None if !pmu::matching("arm_spe").is_empty() => {
            "this CPU samples memory through SPE, a hardware trace that rperf does not decode".into()
        }
        None => "no PMU here samples memory accesses, as Intel's mem-loads and AMD's ibs_op do".into(),
    };
    Diagnosis::new(
        cause,
        "The addresses of page faults can be sampled anywhere: rperf mem record -e page-faults COMMAND",
    )
}

fn memory_sampling(cpu: u32) -> Outcome {
    let specifications: Vec<String> =
        memory::samplers(None, false).into_iter().flat_map(|it| it.specifications).collect();
    let mut event = event::parse(specifications.last().ok_or_else(no_memory_sampling)?)?.remove(0);
    event.attr.sample_period = 1 << 16;
    event.attr.set_precise_ip(event.modifiers.precise_max.into());
    event.attr.flags.set(AttrFlags::EXCLUDE_KERNEL, event.modifiers.precise_max);
    tries(&event, if event.modifiers.precise_max { Scope::Task(0) } else { Scope::Cpu(cpu) })?;
    Ok(specifications.join(", "))
}

fn locked_memory(situation: &Situation) -> Outcome {
    let Some(lockable) = situation.lockable_kib() else { return Ok("no limit on buffers".into()) };
    let text = format!("{} KiB of buffers for each CPU", lockable / cpu_count());
    match ((COMFORTABLE_RING_KIB + 4) * cpu_count()).checked_sub(lockable) {
        None | Some(0) => Ok(text),
        Some(more) => Err(Diagnosis::new(
            format!("only {text}; call stacks may lose samples"),
            format!("Run: {}", situation.command_to_lock_more(more)),
        )),
    }
}

fn paranoid(situation: &Situation) -> Outcome {
    let level = situation.paranoid.ok_or_else(|| {
        Diagnosis::new("this kernel or sandbox has no perf events", "Use a kernel built with CONFIG_PERF_EVENTS.")
    })?;
    let allowed = match level {
        _ if situation.is_privileged() && situation.paranoid_above(2).is_none() => {
            return Ok(format!("{level}, which this user's capabilities override"));
        }
        ..0 => return Ok(format!("{level}, which allows everything")),
        0 => "everything but the fields of tracepoints",
        1 => "only your own processes, with their time in the kernel",
        2 => "only the user space of your own processes",
        3.. => "nothing on Debian's and Ubuntu's kernels, and elsewhere what 2 does",
    };
    let remedy =
        format!("To allow the next step, run: {}", situation.sysctl("perf_event_paranoid", (level - 1).min(2)));
    Err(Diagnosis::new(format!("{level}, which allows {allowed}"), remedy))
}

fn container(situation: &Situation) -> Outcome {
    if situation.in_user_namespace {
        let remedy = "Lower kernel.perf_event_paranoid on the host, or measure from the host as root.";
        Err(Diagnosis::new("this is a user namespace, whose root has no rights over perf events", remedy))
    } else if situation.in_container && !situation.is_privileged() {
        Err(Diagnosis::new(
            "this process lacks CAP_PERFMON",
            format!("To get it, {}.", situation.way_to_get("PERFMON")),
        ))
    } else {
        Ok(if situation.in_container { "has CAP_PERFMON" } else { "none that limits this process" }.into())
    }
}
