//! Which of the kernel's guards refused an event.

use nix::unistd::{Uid, User, getuid};

use super::situation::{Capability, Situation, is_locked_down};
use super::{Diagnosis, Scope, probe_as_user};
use crate::event::{self, Event};
use crate::perfdata::attr::kind;
use crate::perfdata::{AttrFlags, BranchSampleType, SampleType};
use crate::sys::procfs;

pub const ONLY_USER_SPACE: &str = "measure only user space, with the modifier ':u', or ";

/// Explains `EACCES`, `EPERM` or `ENOSYS`. The guards are tried in the order in which the kernel meets them.
pub fn explain(event: &Event, scope: Scope, code: i32, situation: &Situation) -> Diagnosis {
    if let Some(diagnosis) = seccomp(code, situation) {
        return diagnosis;
    }
    if code == libc::ENOSYS && situation.paranoid.is_none() {
        return Diagnosis::new(
            "this kernel or sandbox has no perf events",
            "Use a kernel built with CONFIG_PERF_EVENTS.",
        );
    }
    let found = foreign_task(scope, situation)
        .or_else(|| needs_capability(event, situation))
        .or_else(|| paranoid(event, scope, situation));
    found.or_else(|| undumpable_task(scope, situation)).unwrap_or_else(|| match is_locked_down() {
        true => Diagnosis::new("the kernel is locked down for confidentiality", "Boot with lockdown=integrity."),
        false => Diagnosis::new(
            "the kernel denies it, though kernel.perf_event_paranoid allows it",
            "A security module such as SELinux or AppArmor may forbid it; see the audit log.",
        ),
    })
}

/// A filter refuses the system call itself, so the most harmless event fails in the same way.
fn seccomp(code: i32, situation: &Situation) -> Option<Diagnosis> {
    let harmless = probe_as_user(event::parse("dummy").ok()?.first()?).err()?;
    let could_be_paranoid = code == libc::EACCES && situation.paranoid_above(2).is_some();
    (situation.has_seccomp_filter && harmless.raw_os_error() == Some(code) && !could_be_paranoid).then(|| {
        Diagnosis::new(
            "a seccomp filter forbids the perf_event_open system call",
            "Start a Docker or Podman container with '--cap-add PERFMON' (older ones: '--security-opt seccomp=unconfined'); \
             in a systemd unit, add 'SystemCallFilter=perf_event_open'.",
        )
    })
}

fn other_task(scope: Scope, situation: &Situation) -> Option<(u32, u32)> {
    let Scope::Task(id @ 1..) = scope else { return None };
    let is_guarded = !situation.is_privileged() && !situation.has(Capability::SysPtrace);
    Some((id, procfs::status(id as i32).ok().filter(|_| is_guarded)?.uid))
}

fn foreign_task(scope: Scope, situation: &Situation) -> Option<Diagnosis> {
    let (id, uid) = other_task(scope, situation).filter(|(_, uid)| *uid != getuid().as_raw())?;
    let owner = User::from_uid(Uid::from_raw(uid)).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    Some(Diagnosis::new(
        format!("task {id} belongs to another user, {owner}"),
        format!("Run as that user, or {}.", situation.way_to_get("PERFMON")),
    ))
}

fn undumpable_task(scope: Scope, situation: &Situation) -> Option<Diagnosis> {
    let (id, _) =
        other_task(scope, situation).filter(|(id, _)| std::fs::read_link(format!("/proc/{id}/exe")).is_err())?;
    Some(Diagnosis::new(
        format!("task {id} is set-uid, has capabilities or has made itself undumpable"),
        format!("To measure it, {}.", situation.way_to_get("PERFMON")),
    ))
}

fn needs_capability(event: &Event, situation: &Situation) -> Option<Diagnosis> {
    let (what, capability, held) = if event.attr.kind == kind::BREAKPOINT && (event.attr.config1 as i64) < 0 {
        ("a breakpoint in the kernel", "SYS_ADMIN", situation.has(Capability::SysAdmin))
    } else if matches!(event.pmu.as_deref(), Some("kprobe" | "uprobe")) {
        ("creating a probe", "PERFMON", situation.is_privileged())
    } else if event.attr.flags.contains(AttrFlags::NAMESPACES) {
        ("recording namespaces", "PERFMON", situation.is_privileged())
    } else {
        return None;
    };
    (!held).then(|| {
        Diagnosis::new(
            format!("{what} needs CAP_{capability}"),
            format!("To get it, {}.", situation.way_to_get(capability)),
        )
    })
}

/// The strictest requirement comes first, so that one change is enough.
pub fn paranoid(event: &Event, scope: Scope, situation: &Situation) -> Option<Diagnosis> {
    let attr = &event.attr;
    let sees_kernel =
        !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) || attr.branch_sample_type.contains(BranchSampleType::KERNEL);
    let needs_kernel = attr.flags.contains(AttrFlags::EXCLUDE_USER) || event.name.contains("--off-cpu");
    let requirements = [
        (
            attr.kind == kind::TRACEPOINT && attr.sample_type.contains(SampleType::RAW),
            -1,
            "recording a tracepoint's fields",
            "",
        ),
        (
            matches!(scope, Scope::Cpu(_)),
            0,
            "measuring whole CPUs",
            if event.uncore { "" } else { "measure a command or a process of your own, or " },
        ),
        (attr.sample_type.contains(SampleType::PHYS_ADDR), 1, "sampling physical addresses", ""),
        (sees_kernel, 1, "measuring the kernel", if needs_kernel { "" } else { ONLY_USER_SPACE }),
        (true, 2, "measuring anything", ""),
    ];
    let (_, level, what, instead) = requirements.into_iter().find(|(applies, ..)| *applies)?;
    let paranoid = situation.paranoid_above(level)?;
    let capability = if paranoid > 2 { "SYS_ADMIN" } else { "PERFMON" };
    // Above 2, measuring less does not help.
    let instead = if paranoid > 2 { "" } else { instead };
    // The capability that the process has is enough from level 2 down.
    let (level, what, instead) =
        if situation.is_privileged() { (2, "measuring anything", "") } else { (level, what, instead) };
    Some(Diagnosis::new(
        format!("kernel.perf_event_paranoid is {paranoid}, and {what} needs {level} or less, or CAP_{capability}"),
        format!(
            "Either {instead}{}, or allow it for all users: {}",
            situation.way_to_get(capability),
            situation.sysctl("perf_event_paranoid", level)
        ),
    ))
}
