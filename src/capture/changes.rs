//! What the kernel changes during a recording without writing a record: its modules, and which CPUs are online.

use std::time::Duration;

use super::synthesize::{Module, loaded_modules};
use crate::sys::sysfs;
use crate::text::format_cpu_list;

pub(super) struct Changes {
    /// `None` if the kernel is not sampled.
    modules: Option<Vec<Module>>,
    /// `None` once a change has been seen, or if no event is tied to a CPU.
    cpus: Option<Vec<u32>>,
}

/// How often to look. Samples wait longer than this for their turn, so a new module's are still named.
pub const LOOK_INTERVAL: Duration = Duration::from_millis(50);

impl Changes {
    pub fn watch(modules: bool, cpus: bool) -> Self {
        Self { modules: modules.then(loaded_modules), cpus: cpus.then(|| sysfs::online_cpus().ok()).flatten() }
    }

    /// Those that have been loaded since the last call.
    pub fn new_modules(&mut self) -> Vec<Module> {
        let Some(known) = &mut self.modules else { return Vec::new() };
        let earlier = std::mem::replace(known, loaded_modules());
        known.iter().filter(|module| !earlier.iter().any(|other| other.is(module))).cloned().collect()
    }

    /// What to tell the user, once, if the CPUs are no longer the same.
    pub fn about_cpus(&mut self) -> Option<String> {
        let now = self.cpus.as_ref().and_then(|_| sysfs::online_cpus().ok())?;
        let before = self.cpus.take_if(|before| *before != now)?;
        Some(format!(
            "the online CPUs changed from {} to {}; one that comes online, or comes back, is not sampled",
            format_cpu_list(&before),
            format_cpu_list(&now)
        ))
    }
}
