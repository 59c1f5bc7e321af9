//! How soon and where rperf's own threads run, beside the workload.

use std::io;

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;

/// The shortest time slice that the kernel grants, in nanoseconds.
const SHORTEST_SLICE: u64 = 100_000;
const HIGHEST_NICE: i32 = -20;

/// `struct sched_attr`, in its first size.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

fn set_attributes(attributes: Attributes) -> io::Result<()> {
    let attributes = Attributes { size: size_of::<Attributes>() as u32, ..attributes };
    // SAFETY: the structure is as large as its size field says, and outlives the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) })?;
    Ok(())
}

/// Makes the calling thread run soon after it wakes, even when every CPU is busy: with the highest weight that this
/// user may have, and a short slice, which since Linux 6.12 lets it preempt tasks that have the usual one.
pub fn hurry() {
    // SAFETY: both calls take plain numbers.
    let (policy, nice) = unsafe { (libc::sched_getscheduler(0), libc::getpriority(libc::PRIO_PROCESS, 0)) };
    if policy == libc::SCHED_OTHER {
        let with_nice = |nice| set_attributes(Attributes { nice, runtime: SHORTEST_SLICE, ..Attributes::default() });
        let _ = with_nice(HIGHEST_NICE).or_else(|_| with_nice(nice));
    }
}

/// Puts the calling thread under SCHED_FIFO.
pub fn set_realtime_priority(priority: u32) -> io::Result<()> {
    set_attributes(Attributes { policy: libc::SCHED_FIFO as u32, priority, ..Attributes::default() })
}

/// Keeps the calling thread on these CPUs.
pub fn confine_to(cpus: &[u32]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu as usize))?;
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}
