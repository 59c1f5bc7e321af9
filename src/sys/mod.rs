//! System calls and the kernel's file systems. All of rperf's `unsafe` is here.

pub mod entry;
pub mod files;
pub mod locale;
pub mod memory;
pub mod perf_event;
pub mod procfs;
pub mod ring;
pub mod signals;
pub mod sysfs;
pub mod terminal;
pub mod threads;
pub mod tracefs;
pub mod watcher;
pub mod workload;

// The loader takes a tenth of a short command's time over each shared library, so the unwinder's is linked in.
#[cfg_attr(target_env = "gnu", link(name = "gcc_eh", kind = "static", modifiers = "-bundle"))]
unsafe extern "C" {}
