//! sysfs, and the layout of the CPUs that it describes. `SYSFS_PATH` names another tree, as it does for perf.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::text::parse_cpu_list;

pub fn root() -> &'static Path {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("SYSFS_PATH").filter(|path| !path.is_empty()).unwrap_or("/sys".into()).into()
    });
    &ROOT
}

/// The trimmed text of a file below the root.
pub fn read(file: &str) -> Option<String> {
    fs::read_to_string(root().join(file)).ok().map(|text| text.trim().to_owned())
}

pub fn number<T: FromStr>(file: &str) -> Option<T> {
    read(file)?.parse().ok()
}

pub fn cpu_list(file: &str) -> Option<Vec<u32>> {
    parse_cpu_list(&read(file)?).ok()
}

/// The names in a folder below the root, in no order. A missing folder is empty.
pub fn list(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(root().join(folder)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub fn online_cpus() -> Result<Vec<u32>> {
    const FILE: &str = "devices/system/cpu/online";
    let cpus = cpu_list(FILE).or_else(allowed_cpus);
    cpus.with_context(|| format!("cannot read {}; is sysfs mounted?", root().join(FILE).display()))
}

/// For a root with no sysfs: the kernel narrows a request for every CPU to the online ones of this cpuset.
fn allowed_cpus() -> Option<Vec<u32>> {
    let ask = || {
        let (mut all, this_thread) = (CpuSet::new(), Pid::from_raw(0));
        (0..CpuSet::count()).try_for_each(|cpu| all.set(cpu)).ok()?;
        let allowed = sched_setaffinity(this_thread, &all).and_then(|()| sched_getaffinity(this_thread)).ok()?;
        Some((0..CpuSet::count() as u32).filter(|&cpu| allowed.is_set(cpu as usize) == Ok(true)).collect())
    };
    // On a thread of its own, so that the caller's affinity stays.
    std::thread::Builder::new().spawn(ask).ok()?.join().ok()?
}

/// Whether cores run more than one thread.
pub fn smt_active() -> bool {
    number("devices/system/cpu/smt/active") == Some(1)
}

/// One of a CPU's places in the machine: `physical_package`, `die`, `cluster` or `core`.
/// A machine that lacks the level has one of it.
pub fn topology_id(cpu: u32, level: &str) -> u32 {
    number(&format!("devices/system/cpu/cpu{cpu}/topology/{level}_id")).unwrap_or(0)
}

/// The socket, die and core of a CPU.
pub fn core_of(cpu: u32) -> [u32; 3] {
    ["physical_package", "die", "core"].map(|level| topology_id(cpu, level))
}

pub fn node_of(cpu: u32) -> u32 {
    let nodes = list("devices/system/node").into_iter().filter_map(|name| name.strip_prefix("node")?.parse().ok());
    let holds =
        |node: &u32| cpu_list(&format!("devices/system/node/node{node}/cpulist")).is_some_and(|all| all.contains(&cpu));
    nodes.filter(holds).min().unwrap_or(0)
}

/// The level of each of a CPU's caches, and the first CPU that shares it.
pub fn caches_of(cpu: u32) -> Vec<(u32, u32)> {
    let cache = |index: u32| {
        let folder = format!("devices/system/cpu/cpu{cpu}/cache/index{index}");
        Some((number(&format!("{folder}/level"))?, *cpu_list(&format!("{folder}/shared_cpu_list"))?.first()?))
    };
    (0..).map_while(cache).collect()
}
