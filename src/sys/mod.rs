//! System calls and the kernel's file systems. All of rperf's `unsafe` is here.

pub mod files;
pub mod locale;
pub mod perf_event;
pub mod procfs;
pub mod ring;
pub mod signals;
pub mod sysfs;
pub mod terminal;
pub mod tracefs;
pub mod watcher;
pub mod workload;
