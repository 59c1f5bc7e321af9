//! Changing tracefs files, each only once the watcher knows how to change it back.

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Result, bail, ensure};

use super::{Tracer, functions};
use crate::notice;
use crate::sys::procfs;
use crate::sys::tracefs::Tracefs;
use crate::sys::watcher::{Undo, Watcher};

const INSTANCE_PREFIX: &str = "rperf-";

/// The files that an instance lacks, since they apply to all.
const GLOBAL_FILES: [&str; 4] = ["set_graph_function", "set_graph_notrace", "max_graph_depth", "tracing_thresh"];

/// The options that are on after booting, among those that rperf sets.
const ON_BY_DEFAULT: [&str; 4] = ["sleep-time", "funcgraph-cpu", "funcgraph-irqs", "funcgraph-duration"];

pub(super) struct Controls<'a> {
    pub top: &'a Tracefs,
    /// A private instance, or the top level again.
    pub own: Tracefs,
    watcher: &'a mut Watcher,
    tracer: Tracer,
    /// The tracers that others are running, each with its folder.
    running: Vec<(String, Tracefs)>,
    verbose: bool,
}

impl<'a> Controls<'a> {
    /// Makes a private instance if the tracer works in one, and otherwise takes the top level if that is free.
    pub fn claim(top: &'a Tracefs, watcher: &'a mut Watcher, tracer: Tracer, verbose: bool) -> Result<Self> {
        let instances = top.instances()?;
        instances.iter().for_each(remove_if_abandoned);
        let with_tracer = |place: Tracefs| Some((setting(&place, "current_tracer").ok()?, place));
        let running = instances.into_iter().chain([top.clone()]).filter_map(with_tracer);
        let running = running.filter(|(tracer, _)| tracer != "nop").collect();

        let folder = format!("instances/{INSTANCE_PREFIX}{}", watcher.pid());
        let mut own = Tracefs::at(top.path(&folder));
        ensure!(top.lacks(&folder), "{} exists already", own.root().display());
        watcher.remember(Undo::RemoveFolder(own.root().into()))?;
        std::fs::create_dir(own.root()).map_err(|error| top.explain(error, "create", &folder))?;
        if !own.has_tracer(tracer.name())? {
            own = top.clone();
        }
        let controls = Self { top, own, watcher, tracer, running, verbose };
        if !controls.is_private() {
            controls.check_top_level_is_free()?;
        }
        Ok(controls)
    }

    pub fn is_private(&self) -> bool {
        self.own.root() != self.top.root()
    }

    fn check_top_level_is_free(&self) -> Result<()> {
        let top = self.top;
        let tracer = setting(top, "current_tracer")?;
        let (problem, remedy) = if tracer != "nop" {
            (format!("it is running the {tracer} tracer"), "nop > current_tracer")
        } else if !top.lacks("set_event") && !setting(top, "set_event")?.is_empty() {
            ("it has events enabled".into(), "> set_event")
        } else if !top.lacks("set_ftrace_filter") && top.read_text("set_ftrace_filter")?.contains(':') {
            ("its function filter holds commands".into(), "'!FUNCTION:COMMAND' >> set_ftrace_filter")
        } else if top.buffer_statistic("entries") > 0 {
            ("it holds unread events, which would be lost".into(), "> trace")
        } else {
            return Ok(());
        };
        bail!(
            "this kernel runs {} only in the top-level tracer, which is in use: {problem}.\n\
             If nobody needs that, run in {}: echo {remedy}",
            self.tracer.name(),
            top.root().display()
        )
    }

    /// Fails if somebody runs a tracer that `file` would disturb, or that could disturb rperf through it.
    fn check_unshared(&self, file: &str) -> Result<()> {
        let obeys = |tracer: &str| {
            tracer == self.tracer.name() || file == "tracing_thresh" && !matches!(tracer, "function" | "blk")
        };
        let Some((tracer, place)) = self.running.iter().find(|(tracer, _)| obeys(tracer)) else { return Ok(()) };
        bail!(
            "{file} applies to the whole kernel and is in use: {0} is running the {tracer} tracer.\n\
             Wait for that to end, or if nobody needs it, run: echo nop > {0}/current_tracer",
            place.root().display()
        )
    }

    /// Gives the folder that holds a file, once it is safe to change, or `None` if it needs no change.
    fn prepare(&mut self, file: &str, value: &str) -> Result<Option<Tracefs>> {
        let is_global = GLOBAL_FILES.contains(&file);
        let place = if is_global { self.top } else { &self.own };
        let is_neutral = matches!(value, "" | "0");
        if is_neutral && place.lacks(file) {
            return Ok(None);
        }
        let old = setting(place, file)?;
        if is_global && !(is_neutral && old == value) {
            self.check_unshared(file)?;
        }
        if old == value {
            return Ok(None);
        }
        if self.verbose {
            notice!("{}: {}", place.path(file).display(), value.replace('\n', " "));
        }
        // The rest goes with the instance. Some of its options are the top level's too.
        if is_global || !self.is_private() || file.starts_with("options/") || file == "current_tracer" {
            ensure!(old != "X", "{} is in use: the CPUs' buffers differ in size", place.path(file).display());
            self.watcher.remember(Undo::Write(place.path(file), old + "\n"))?;
        }
        Ok(Some(place.clone()))
    }

    pub fn set(&mut self, file: &str, value: impl ToString) -> Result<()> {
        let value = value.to_string();
        self.prepare(file, &value)?.map_or(Ok(()), |place| place.write(file, &value))
    }

    pub fn set_buffer_size(&mut self, kib: u64) -> Result<()> {
        let file = "buffer_size_kb";
        let will_grow = |top: &Tracefs| top.read_text(file).is_ok_and(|size| size.contains("expanded"));
        let promised = (self.is_private() && will_grow(self.top)).then(|| setting(self.top, file)).transpose()?;
        self.set(file, kib)?;
        // The top level's buffer grows on first use. Linux 6.1 forgets that once an instance has been sized.
        promised.filter(|_| !will_grow(self.top)).map_or(Ok(()), |size| self.top.write(file, &size))
    }

    /// Replaces a list of functions.
    pub fn set_functions(&mut self, file: &str, globs: &[String]) -> Result<()> {
        ensure!(
            globs.is_empty() || !self.top.lacks(file),
            "this kernel cannot filter functions: it was built without CONFIG_DYNAMIC_FTRACE"
        );
        let globs = globs.iter().map(|glob| self.spelled_for(file, glob)).collect::<Result<Vec<_>>>()?.concat();
        let Some(place) = self.prepare(file, &globs.join("\n"))? else { return Ok(()) };
        let mut list = File::create(place.path(file)).map_err(|error| place.explain(error, "write", file))?;
        for glob in &globs {
            match list.write_all(format!("{glob}\n").as_bytes()) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    return Err(functions::unknown(self.top, glob));
                }
                result => result.map_err(|error| place.explain(error, "write", file))?,
            }
        }
        Ok(())
    }

    /// The graph filters do not know `:mod:`. The others do, and wait for a module that is not loaded.
    fn spelled_for(&self, file: &str, glob: &str) -> Result<Vec<String>> {
        let names = glob.contains(":mod:").then(|| functions::in_module(self.top, glob)).transpose()?;
        match (names, file.starts_with("set_graph")) {
            (Some(names), true) if names.is_empty() => return Err(functions::unknown(self.top, glob)),
            (Some(names), true) => return Ok(names),
            (Some(names), false) if names.is_empty() => {
                notice!("rperf: '{glob}' matches no function that is loaded now")
            }
            _ => {}
        }
        Ok(vec![glob.to_owned()])
    }

    /// Sets an option that belongs to a tracer. In all but recent kernels, the instances share these.
    pub fn set_tracer_option(&mut self, name: &str, on: bool) -> Result<()> {
        let file = format!("options/{name}");
        let before = self.top.is_on(name);
        self.set(&file, u8::from(on))?;
        let is_default = on == ON_BY_DEFAULT.contains(&name);
        if self.top.is_on(name) == on && (before != on || !is_default) {
            self.check_unshared(&file)?;
        }
        Ok(())
    }
}

/// Removes the instance of an rperf that was killed together with its watcher. The kernel refuses if it is open.
fn remove_if_abandoned(instance: &Tracefs) {
    let name = instance.root().file_name().and_then(|name| name.to_str());
    let watcher = name.and_then(|name| name.strip_prefix(INSTANCE_PREFIX)?.parse().ok());
    if watcher.is_some_and(|pid| !procfs::status(pid).is_ok_and(|status| !status.is_zombie)) {
        let _ = std::fs::remove_dir(instance.root());
    }
}

/// A file's value in the form that sets it again.
fn setting(place: &Tracefs, file: &str) -> Result<String> {
    let text = place.read_text(file)?;
    let lines = text.lines().filter(|line| !line.starts_with('#') && *line != "no pid");
    // A size reads `7 (expanded: 1408)` before first use, and a module's function `name [module]`.
    let values = lines.filter_map(|line| line.rsplit("expanded: ").next()?.split([' ', ')']).next());
    Ok(values.collect::<Vec<_>>().join("\n"))
}
