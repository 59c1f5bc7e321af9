//! Runs commands on a made-up machine: its sysfs, and counters that always count the same.
//! Both the offline and the system suite include this file.

#![allow(dead_code)]

use std::ffi::OsStr;
use std::process::Command;

use crate::support::{RPERF, Run, Scratch, project, run};

pub struct MadeUp {
    pub scratch: Scratch,
    environment: Vec<(&'static str, String)>,
}

impl MadeUp {
    /// `machine` is one of those of `made-up-sysfs`.
    pub fn new(machine: &str) -> Self {
        let scratch = Scratch::new();
        run(scratch.command(project("tests/programs/events/made-up-sysfs"), machine).arg("sys")).ok();
        let library = scratch.compile("cc -shared -fPIC -ldl", "stat/fake_pmu.c");
        let paths =
            [("SYSFS_PATH", scratch.path("sys")), ("LD_PRELOAD", library), ("FAKE_PMU_LOG", scratch.path("opened"))];
        let environment = paths.map(|(name, path)| (name, path.display().to_string())).into();
        Self { scratch, environment }.with("RPERF_EVENT_TABLES", "none")
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.environment.push((name, value.to_owned()));
        self
    }

    /// Uses a folder of `tests/programs/events/tables`, as the CPU with this id.
    pub fn with_tables(self, folder: &str, cpu: &str) -> Self {
        let folder = project("tests/programs/events/tables").join(folder);
        self.with("RPERF_EVENT_TABLES", folder.to_str().unwrap()).with("PERF_CPUID", cpu)
    }

    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = self.scratch.command(program, arguments);
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn rperf(&self, arguments: &str) -> Run {
        run(&mut self.command(RPERF, arguments))
    }

    /// What a successful `rperf stat` printed.
    #[track_caller]
    pub fn stat(&self, arguments: &str) -> String {
        self.rperf(&format!("stat --log-fd 1 {arguments}")).ok()
    }

    /// The chosen columns of `stat -x'|'`: a space between columns, and a semicolon between rows.
    #[track_caller]
    pub fn columns(&self, arguments: &str, wanted: &[usize]) -> String {
        let row =
            |line: &str| wanted.iter().map(|&at| line.split('|').nth(at).unwrap_or("")).collect::<Vec<_>>().join(" ");
        self.stat(&format!("-x| {arguments}"))
            .lines()
            .map(|line| row(line).trim().to_owned())
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// A line for each event that the command opened.
    #[track_caller]
    pub fn opened(&self, program: impl AsRef<OsStr>, arguments: &str) -> Vec<String> {
        self.scratch.write("opened", "");
        run(&mut self.command(program, arguments)).ok();
        self.scratch.read("opened").lines().map(str::to_owned).collect()
    }
}
