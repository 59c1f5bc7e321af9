//! What an error from `perf_event_open` means for the event that got it.

use std::io;

use nix::sys::resource::{Resource, getrlimit};

use super::situation::{Situation, in_virtual_machine};
use super::{Diagnosis, Scope, permission, probe};
use crate::event::{Event, pmu};
use crate::perfdata::attr::kind;
use crate::perfdata::{Attr, AttrFlags, SampleType};
use crate::sys::procfs;

/// Explains a failed `perf_event_open`. `event.attr` must be the attribute that was tried last.
pub fn open_failure(event: &Event, scope: Scope, error: &io::Error) -> Diagnosis {
    let Diagnosis { cause, remedy } = explain(event, scope, error);
    Diagnosis { cause: format!("cannot open the event '{}': {cause}", event.name), remedy }
}

/// Why there are no hardware events, if there are none.
pub fn no_pmu() -> Option<Diagnosis> {
    const INSTEAD: &str =
        "These events work without one: cpu-clock, task-clock, page-faults, context-switches and tracepoints.";
    pmu::cores().next().is_none().then(|| match in_virtual_machine() {
        true => Diagnosis::new(
            "this virtual machine has no hardware counters (PMU)",
            format!("{INSTEAD}\nTo get one, enable the hypervisor's virtual PMU (QEMU: -cpu host,pmu=on), or use a bare-metal instance."),
        ),
        false => Diagnosis::new(
            "the kernel found no hardware counters (PMU)",
            format!("{INSTEAD}\nTo see why it has none: sudo dmesg | grep -i -e 'performance events' -e pmu"),
        ),
    })
}

pub(super) fn explain(event: &Event, scope: Scope, error: &io::Error) -> Diagnosis {
    let attr = &event.attr;
    let is_hardware = matches!(attr.kind, kind::HARDWARE | kind::HW_CACHE | kind::RAW);
    match (error.raw_os_error().unwrap_or(0), scope) {
        (libc::ENOENT | libc::ENODEV | libc::ENXIO | libc::EOPNOTSUPP | libc::EINVAL, _) => {
            no_pmu().filter(|_| is_hardware).unwrap_or_else(|| unsupported(event, scope, error))
        }
        (code @ (libc::EACCES | libc::EPERM | libc::ENOSYS), _) => {
            permission::explain(event, scope, code, &Situation::read())
        }
        (libc::ESRCH, Scope::Task(id)) => Diagnosis::bare(format!("task {id} has ended")),
        (libc::EMFILE, _) => {
            let (_, limit) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or_default();
            Diagnosis::new(
                format!("each event needs a descriptor for each thread or CPU, and the limit on open files is {limit}"),
                format!(
                    "Measure fewer events or threads, or raise it: sudo prlimit --pid $$ --nofile={}",
                    procfs::most_descriptors().unwrap_or(limit.saturating_mul(16))
                ),
            )
        }
        (libc::ENOSPC, _) if attr.kind == kind::BREAKPOINT => {
            Diagnosis::new("the CPU's breakpoint registers are all in use", "Ask for fewer; most CPUs have four.")
        }
        (libc::EBUSY, _) => {
            Diagnosis::new("another program has the PMU to itself", "Stop the other profiler, and try again.")
        }
        (libc::EOVERFLOW, _) => Diagnosis::new(
            format!("call chains of {} frames are above kernel.perf_event_max_stack", attr.sample_max_stack),
            format!(
                "Ask for fewer, or run: {}",
                Situation::read().sysctl("perf_event_max_stack", attr.sample_max_stack)
            ),
        ),
        (libc::E2BIG, _) if event.member => {
            Diagnosis::new("its group is too large to read at once", "Split the group.")
        }
        (libc::E2BIG, _) => Diagnosis::bare("this kernel is too old for one of its settings"),
        _ => Diagnosis::bare(error.to_string()),
    }
}

/// The kernel gives one error for many causes, so this asks it again without each suspect in turn.
fn unsupported(event: &Event, scope: Scope, error: &io::Error) -> Diagnosis {
    const LEVELS: AttrFlags = AttrFlags::EXCLUDE_KERNEL.union(AttrFlags::EXCLUDE_USER).union(AttrFlags::EXCLUDE_HV);
    let attr = &event.attr;
    let changed = |change: &dyn Fn(&mut Attr)| {
        let mut event = event.clone();
        change(&mut event.attr);
        event
    };
    let works_if = |change: &dyn Fn(&mut Attr)| probe(&changed(change), scope).is_ok();
    let situation = Situation::read();
    let too_fast = procfs::kernel_setting::<u64>("perf_event_max_sample_rate")
        .filter(|most| attr.flags.contains(AttrFlags::FREQ) && attr.sample_period > *most);
    let is_other_pmu = event.pmu.as_deref().and_then(pmu::named).is_some_and(|pmu| !pmu.core);
    let at_all_levels = changed(&|attr| attr.flags -= LEVELS);

    if let Some(most) = too_fast {
        let raise = situation.sysctl("perf_event_max_sample_rate", attr.sample_period);
        let cause =
            format!("{} samples a second is above kernel.perf_event_max_sample_rate, {most}", attr.sample_period);
        Diagnosis::new(cause, format!("Use -F {most}, or run: {raise}"))
    } else if event.cgroup.is_some() && error.raw_os_error() == Some(libc::ENOENT) && works_if(&|_| {}) {
        let control = procfs::cgroup_root().unwrap_or_default().join("cgroup.subtree_control");
        Diagnosis::new(
            "its cgroup is being removed, or lacks the perf_event controller",
            format!("Enabling any controller attaches it: echo +pids | sudo tee {}", control.display()),
        )
    } else if event.member && works_if(&|_| {}) {
        Diagnosis::new(
            "it does not fit on the PMU together with the rest of its group",
            "Split the group, or make it weak with ':W'.",
        )
    } else if attr.precise_ip() > 0 && works_if(&|attr| attr.set_precise_ip(0)) {
        Diagnosis::new("the PMU cannot sample it that precisely", "Use ':P' for the highest precision that it has.")
    } else if attr.sample_type.contains(SampleType::BRANCH_STACK)
        && works_if(&|attr| attr.sample_type -= SampleType::BRANCH_STACK)
    {
        Diagnosis::new(
            "it cannot record these branches",
            "Branch stacks need a hardware event on a CPU with LBR or BRBE; -g works everywhere.",
        )
    } else if attr.flags.intersects(LEVELS) && probe(&at_all_levels, scope).is_ok() {
        Diagnosis::new(
            "its PMU cannot tell user space from the kernel",
            "Leave out the modifiers u, k and h, --all-user and --all-kernel.",
        )
    } else if let Some(diagnosis) = permission::paranoid(&at_all_levels, scope, &situation)
        .filter(|_| is_other_pmu && attr.flags.intersects(LEVELS))
    {
        let remedy = diagnosis.remedy.map(|remedy| remedy.replace(permission::ONLY_USER_SPACE, ""));
        Diagnosis { cause: format!("its PMU cannot leave out the kernel; {}", diagnosis.cause), remedy }
    } else if attr.sample_period != 0
        && works_if(&|attr| {
            *attr = Attr {
                kind: attr.kind,
                config: attr.config,
                config1: attr.config1,
                config2: attr.config2,
                ..Attr::default()
            }
        })
    {
        Diagnosis::new(
            "its PMU can count it, but cannot sample it in this way",
            "Count it with 'rperf stat', or sample cpu-clock.",
        )
    } else if matches!(scope, Scope::Task(_)) && is_other_pmu && probe(event, Scope::Cpu(0)).is_ok() {
        Diagnosis::new("its PMU cannot follow a task", "Measure whole CPUs, with -a.")
    } else if attr.kind == kind::BREAKPOINT {
        Diagnosis::new(
            "the CPU has no such breakpoint",
            "The length must be 1, 2, 4 or 8 and divide the address; x86 has w, rw and x, but no r.",
        )
    } else if error.raw_os_error() == Some(libc::ENOENT) {
        Diagnosis::new("this machine cannot count it", "'rperf list' shows what it can.")
    } else {
        Diagnosis::new(
            format!("the kernel does not accept it: {error}"),
            "'rperf list' shows the events and terms of each PMU.",
        )
    }
}
