//! What the user asked to measure, and the threads and CPUs that this comes to.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};

use crate::diagnosis::{self, Diagnosis};
use crate::notice;
use crate::sys::{procfs, sysfs};
use crate::text::format_cpu_list;

/// The target options, as given. With none of them and no command, the whole machine is measured.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Measured if nothing else is named. Otherwise it only sets how long the measurement lasts.
    pub command: Vec<OsString>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub uid: Option<u32>,
    pub all_cpus: bool,
    pub cpus: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
}

/// Where events are opened: on each of the threads, on each of the CPUs.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// `None` is wherever the threads run.
    pub cpus: Option<Vec<u32>>,
    /// `None` is whatever runs on the CPUs.
    pub threads: Option<Vec<Thread>>,
}

impl Target {
    /// Whether it names processes or threads that already exist.
    pub fn has_tasks(&self) -> bool {
        !self.pids.is_empty() || !self.tids.is_empty() || self.uid.is_some()
    }

    /// Whether whole CPUs are measured, and not threads.
    pub fn is_cpu_wide(&self) -> bool {
        !self.has_tasks() && (self.all_cpus || self.cpus.is_some() || self.command.is_empty())
    }

    /// Whether the command itself is what is measured.
    pub fn is_command(&self) -> bool {
        !self.has_tasks() && !self.is_cpu_wide()
    }

    /// Why the kernel measures nothing of it, if that can be foreseen.
    pub fn why_unmeasurable(&self) -> Option<Diagnosis> {
        diagnosis::unmeasurable_command(self.command.first().filter(|_| self.is_command())?)
    }

    /// Resolves options that conflict as perf does, and says which one won.
    pub fn settle(&mut self) {
        let has_ids = !self.pids.is_empty() || !self.tids.is_empty();
        let winner = if has_ids { "PID/TID" } else { "UID" };
        let has_tasks = self.has_tasks();
        let overridden = [
            (has_tasks && self.cpus.take().is_some(), "CPU"),
            (has_ids && self.uid.take().is_some(), "UID"),
            (has_tasks && std::mem::take(&mut self.all_cpus), "SYSTEM"),
        ];
        for (_, loser) in overridden.iter().filter(|(overridden, _)| *overridden) {
            notice!("Warning:\n{winner} switch overriding {loser}");
        }
    }

    /// `workload` is the pid of the prepared command. With `split_by_cpu`, a thread gets one event for each CPU,
    /// which the kernel requires of inherited events that have a ring.
    pub fn places(&self, workload: Option<i32>, split_by_cpu: bool) -> Result<Places> {
        let threads = match workload {
            _ if self.has_tasks() => Some(self.threads()?),
            Some(pid) if self.is_command() => Some(vec![Thread { pid, tid: pid }]),
            _ => None,
        };
        let cpus = (split_by_cpu || threads.is_none()).then(|| self.cpus()).transpose()?;
        Ok(Places { cpus, threads })
    }

    fn cpus(&self) -> Result<Vec<u32>> {
        let online = sysfs::online_cpus()?;
        let Some(cpus) = &self.cpus else { return Ok(online) };
        match cpus.iter().find(|cpu| !online.contains(cpu)) {
            Some(cpu) => bail!("CPU {cpu} is not online; this machine has {}", format_cpu_list(&online)),
            None => Ok(cpus.clone()),
        }
    }

    /// The threads that `-p`, `-t` and `-u` name at this moment.
    pub fn threads(&self) -> Result<Vec<Thread>> {
        let mut threads = Vec::new();
        let mut add_process = |pid| {
            threads.extend(procfs::threads(pid).unwrap_or_default().into_iter().map(|tid| Thread { pid, tid }));
        };
        for &pid in &self.pids {
            let status = procfs::status(pid).ok().with_context(|| format!("there is no process with the id {pid}"))?;
            add_process(status.pid);
        }
        if let Some(uid) = self.uid {
            let others = procfs::processes()?.into_iter().filter(|&pid| pid as u32 != std::process::id());
            let is_users = |&pid: &i32| procfs::status(pid).is_ok_and(|status| status.uid == uid);
            // A user's own agents and setuid programs cannot be traced, and should not spoil the rest.
            let is_own = nix::unistd::geteuid().as_raw() == uid && uid != 0;
            others.filter(is_users).filter(|&pid| !is_own || procfs::may_trace(pid)).for_each(add_process);
            ensure!(!threads.is_empty(), "the user with the id {uid} has no processes");
        }
        for &tid in &self.tids {
            let status = procfs::status(tid).ok().with_context(|| format!("there is no thread with the id {tid}"))?;
            threads.push(Thread { pid: status.pid, tid });
        }
        threads.sort_unstable();
        threads.dedup();
        Ok(threads)
    }
}
