//! Threads: their names, their processes' address spaces, and when they can be forgotten.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;

use super::AddressSpace;
use crate::perfdata::record::Task;
use crate::symbols::Mapping;

/// A thread runs on in the kernel after its EXIT record, and is still sampled.
const EXIT_GRACE_NS: u64 = 5_000_000_000;

/// A thread at one moment.
#[derive(Clone, Debug)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    /// -1 if unknown.
    pub parent_tid: i32,
    /// Printable. `:TID` if unknown.
    pub comm: Arc<str>,
    /// The name of its process's first thread.
    pub process_comm: Arc<str>,
    /// Its cgroup namespace's device and inode, or zeros.
    pub cgroup_namespace: (u64, u64),
    pub space: Arc<AddressSpace>,
}

struct State {
    pid: i32,
    parent_tid: i32,
    comm: Option<Arc<str>>,
    cgroup_namespace: (u64, u64),
    is_running: bool,
    exit_time: Option<u64>,
}

#[derive(Default)]
struct Process {
    space: Arc<AddressSpace>,
    thread_count: usize,
}

/// Every thread that the records have mentioned and that can still be sampled.
pub struct Threads {
    threads: HashMap<i32, State>,
    processes: HashMap<i32, Process>,
    /// Oldest first. `None` if exited threads are kept.
    exits: Option<VecDeque<(u64, i32)>>,
    running_count: u32,
}

impl Threads {
    pub fn new(keep_exited: bool) -> Self {
        let exits = (!keep_exited).then(VecDeque::new);
        let mut threads = Self { threads: HashMap::new(), processes: HashMap::new(), exits, running_count: 0 };
        threads.rename(0, 0, "swapper");
        threads
    }

    pub fn snapshot(&mut self, pid: i32, tid: i32) -> Thread {
        let state = self.state(pid, tid);
        let &mut State { parent_tid, ref comm, cgroup_namespace, .. } = state;
        let pid = if pid == -1 { state.pid } else { pid };
        let comm = comm.clone().unwrap_or_else(|| format!(":{tid}").into());
        let leader = self.threads.get(&pid).filter(|_| pid != tid).and_then(|leader| leader.comm.clone());
        let space = self.processes.get(&pid).map(|process| process.space.clone()).unwrap_or_default();
        let process_comm = leader.unwrap_or_else(|| comm.clone());
        Thread { pid, tid, parent_tid, comm, process_comm, cgroup_namespace, space }
    }

    /// All that are remembered, by tid.
    pub fn snapshots(&mut self) -> Vec<Thread> {
        let mut tids: Vec<i32> = self.threads.keys().copied().collect();
        tids.sort_unstable();
        tids.into_iter().map(|tid| self.snapshot(-1, tid)).collect()
    }

    /// How many threads the context-switch records show on a CPU.
    pub fn running_count(&self) -> u32 {
        self.running_count
    }

    /// Finds or creates a thread. A `pid` of -1 is unknown, and any other that differs means that the tid was reused.
    /// A thread that is being released has lost its tid, and shows 0 or -1 under its own pid.
    fn state(&mut self, pid: i32, tid: i32) -> &mut State {
        let is_stale = |known: &State| known.pid != pid && pid != -1 && tid > 0;
        let comm = match self.threads.get(&tid) {
            Some(known) if is_stale(known) => self.forget(tid).filter(|old| old.pid == -1).and_then(|old| old.comm),
            _ => None,
        };
        self.threads.entry(tid).or_insert_with(|| {
            self.processes.entry(pid).or_default().thread_count += 1;
            State { pid, parent_tid: -1, comm, cgroup_namespace: (0, 0), is_running: false, exit_time: None }
        })
    }

    fn space(&mut self, pid: i32) -> &mut Arc<AddressSpace> {
        &mut self.processes.entry(pid).or_default().space
    }

    fn forget(&mut self, tid: i32) -> Option<State> {
        self.set_running(tid, false);
        let state = self.threads.remove(&tid)?;
        let process = self.processes.get_mut(&state.pid)?;
        process.thread_count -= 1;
        if process.thread_count == 0 {
            self.processes.remove(&state.pid);
        }
        Some(state)
    }

    pub(super) fn exec(&mut self, pid: i32) {
        if let Some(process) = self.processes.get_mut(&pid).filter(|process| process.space.iter().next().is_some()) {
            process.space = Arc::new(process.space.after_exec());
        }
    }

    pub(super) fn rename(&mut self, pid: i32, tid: i32, name: &str) {
        let state = self.state(pid, tid);
        // A thread that execs takes over the tid of its leader, whose exit has just been reported.
        (state.comm, state.exit_time) = (Some(name.into()), None);
    }

    pub(super) fn map(&mut self, pid: i32, tid: i32, mapping: Mapping) {
        let pid = self.state(pid, tid).pid;
        Arc::make_mut(self.space(pid)).insert(mapping);
    }

    /// `inherits_mappings` is false for synthesized records, whose processes list their own.
    pub(super) fn fork(&mut self, task: &Task, inherits_mappings: bool) {
        let parent = self.state(task.parent_pid, task.parent_tid);
        let (parent_pid, comm, cgroup_namespace) = (parent.pid, parent.comm.clone(), parent.cgroup_namespace);
        let space = self.space(parent_pid).clone();
        self.forget(task.tid);
        let child = self.state(task.pid, task.tid);
        (child.parent_tid, child.comm, child.cgroup_namespace) = (task.parent_tid, comm, cgroup_namespace);
        if task.pid == parent_pid || task.pid == task.tid {
            *self.space(task.pid) = if inherits_mappings || task.pid == parent_pid { space } else { Arc::default() };
        }
    }

    pub(super) fn exit(&mut self, tid: i32, time: u64) {
        self.set_running(tid, false);
        let (Some(state), Some(exits)) = (self.threads.get_mut(&tid), &mut self.exits) else { return };
        state.exit_time = Some(time);
        exits.push_back((time, tid));
        let is_old = |(exit_time, _): &mut (u64, i32)| time.saturating_sub(*exit_time) > EXIT_GRACE_NS;
        while let Some((exit_time, tid)) = self.exits.as_mut().and_then(|exits| exits.pop_front_if(is_old)) {
            if self.threads.get(&tid).is_some_and(|state| state.exit_time == Some(exit_time)) {
                self.forget(tid);
            }
        }
    }

    pub(super) fn set_running(&mut self, tid: i32, is_running: bool) {
        if let Some(state) = self.threads.get_mut(&tid).filter(|state| state.is_running != is_running && tid > 0) {
            state.is_running = is_running;
            self.running_count = if is_running { self.running_count + 1 } else { self.running_count - 1 };
        }
    }

    pub(super) fn set_cgroup_namespace(&mut self, pid: i32, tid: i32, namespace: (u64, u64)) {
        self.state(pid, tid).cgroup_namespace = namespace;
    }
}
