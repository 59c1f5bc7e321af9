//! What decides this process's rights: settings, capabilities, filters, containers.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::event::vendor;
use crate::sys::{procfs, sysfs};

/// Bit numbers, from the kernel's ABI.
#[derive(Clone, Copy)]
pub enum Capability {
    IpcLock = 14,
    SysPtrace = 19,
    SysAdmin = 21,
    Syslog = 34,
    Perfmon = 38,
}

pub struct Situation {
    /// `None` if the kernel has no perf events.
    pub paranoid: Option<i32>,
    capabilities: u64,
    /// Capabilities in a user namespace mean nothing to perf events.
    pub in_user_namespace: bool,
    pub has_seccomp_filter: bool,
    /// In a container that was not started with the right to change the kernel's settings.
    pub in_container: bool,
}

impl Situation {
    pub fn read() -> Self {
        let status = fs::read("/proc/self/status").unwrap_or_default();
        let set = |name| procfs::field(&status, name).and_then(procfs::hex).unwrap_or(0);
        let has_container_marks = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
            || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| std::env::var_os(name).is_some());
        let is_whole = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
        Self {
            paranoid: procfs::kernel_setting("perf_event_paranoid"),
            capabilities: set("CapEff"),
            in_user_namespace: !fs::read_to_string("/proc/self/uid_map").map_or(true, is_whole),
            has_seccomp_filter: procfs::field(&status, "Seccomp") == Some("2"),
            in_container: has_container_marks && set("CapBnd") >> Capability::SysAdmin as u32 & 1 == 0,
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        !self.in_user_namespace && self.capabilities >> capability as u32 & 1 == 1
    }

    /// Whether perf_event_paranoid, up to level 2, does not apply.
    pub fn is_privileged(&self) -> bool {
        self.has(Capability::Perfmon) || self.has(Capability::SysAdmin)
    }

    /// The setting, if it keeps this process from what needs it to be `level` or lower.
    pub fn paranoid_above(&self, level: i32) -> Option<i32> {
        // The levels above 2 are Debian's and Ubuntu's own, and CAP_PERFMON does not lift them.
        let is_exempt = |paranoid| if paranoid > 2 { self.has(Capability::SysAdmin) } else { self.is_privileged() };
        self.paranoid.filter(|paranoid| *paranoid > level && !is_exempt(*paranoid))
    }

    /// How to get a capability, such as `PERFMON`.
    pub fn way_to_get(&self, capability: &str) -> String {
        if self.in_user_namespace {
            "run as root outside this user namespace".into()
        } else if self.in_container {
            format!("start the container with '--cap-add {capability}' and run as its root")
        } else if nix::unistd::geteuid().is_root() {
            format!("keep CAP_{capability}, which this root process has lost")
        } else {
            "run with sudo".into()
        }
    }

    /// The command that changes a kernel setting.
    pub fn sysctl(&self, setting: &str, value: impl std::fmt::Display) -> String {
        format!("sudo sysctl kernel.{setting}={value}{}", if self.in_container { " (on the host)" } else { "" })
    }

    /// How much the rings of this user may take in all, if there is a limit.
    pub fn lockable_kib(&self) -> Option<u64> {
        let (_, limit) = getrlimit(Resource::RLIMIT_MEMLOCK).ok()?;
        let is_limited = limit != RLIM_INFINITY && !self.has(Capability::IpcLock) && self.paranoid? >= 0;
        is_limited.then(|| limit / 1024 + mlock_kib() * cpu_count())
    }

    pub fn command_to_lock_more(&self, kib: u64) -> String {
        self.sysctl("perf_event_mlock_kb", mlock_kib() + kib.div_ceil(cpu_count()).next_multiple_of(4))
    }
}

fn mlock_kib() -> u64 {
    procfs::kernel_setting("perf_event_mlock_kb").unwrap_or(0)
}

pub fn cpu_count() -> u64 {
    sysfs::online_cpus().map_or(1, |cpus| cpus.len().max(1) as u64)
}

pub fn in_virtual_machine() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| {
        let has_flag = |flags: &str| flags.split(' ').any(|flag| flag == "hypervisor");
        procfs::field(&vendor::first_cpu_info(), "flags").is_some_and(has_flag)
            || sysfs::read("hypervisor/type").is_some()
    });
    *ANSWER
}

pub fn is_locked_down() -> bool {
    sysfs::read("kernel/security/lockdown").is_some_and(|modes| modes.contains("[confidentiality]"))
}
