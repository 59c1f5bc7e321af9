//! Running the measurement: once or repeatedly, whole or in intervals.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::flags::Flags;
use super::{Log, subject};
use crate::capture::{
    Control, Counter, Counters, Delay, Descriptor, Outcome, Places, Purpose, Request, Run, Target, Wake, fit_events,
};
use crate::event::{self, Event};
use crate::perfdata::attr::{AttrFlags, kind};
use crate::perfdata::sample::ReadValue;
use crate::sys::locale::signal_description;
use crate::sys::procfs;
use crate::sys::signals::{Signal, Signals, die_of};
use crate::sys::terminal::CLEAR_SCREEN;
use crate::sys::workload::Workload;
use crate::text::{format_cpu_list, printable};
use crate::view::header::attr_block;
use crate::view::stat::{Aggregation, Format, Grouping, Layout, Printer, Runs, Summary, Table};
use crate::{diagnosis, notice};

const INTERVALS_PER_HEADING: u64 = 25;

/// A value for each descriptor of each counter.
type Readings = Vec<Vec<ReadValue>>;

pub fn measure(flags: &Flags, events: &[Event], printer: &Printer, log: &mut Log) -> Result<u8> {
    let control = flags.control.as_deref().map(Control::open).transpose()?;
    let mut session =
        Session { flags, events, printer, log, control, unsupported: false, has_run: false, anchors: Vec::new() };
    let (wanted, mut done, mut runs) = (flags.repeat.unwrap_or(1), 0, Runs::default());
    // A run catches its own interrupts, but one can also come between two runs, or during a hook.
    let has_gaps = wanted != 1 || flags.before.is_some() || flags.after.is_some();
    // While SIGCHLD is ignored, a hook leaves no status.
    let caught = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGCHLD];
    let mut signals = has_gaps.then(|| Signals::catch(&caught)).transpose()?;
    let mut next_interrupt = || signals.as_mut()?.pending().into_iter().find(|signal| *signal != Signal::SIGCHLD);
    let mut latest = None;
    loop {
        let (before, mut interrupt) = (hook("--pre", flags.before.as_deref()), next_interrupt());
        if flags.sync {
            nix::unistd::sync();
        }
        let (table, outcome) = match before.and_then(|()| interrupt.is_none().then(|| session.run_once()).transpose()) {
            Ok(Some(run)) => run,
            // The runs so far still count.
            failed => {
                latest.filter(|_| wanted != 0).map(|outcome| session.summarize(&runs, &outcome)).transpose()?;
                interrupt.into_iter().for_each(die_of);
                return failed.map(|_| 0);
            }
        };
        latest = Some(outcome);
        let after = hook("--post", flags.after.as_deref());
        interrupt = outcome.interrupt.or_else(&mut next_interrupt);
        // A run that was cut short would spoil the mean of the whole ones.
        if outcome.interrupt.is_none() || done == 0 || wanted == 0 {
            runs.add(table);
        }
        done = u32::saturating_add(done, 1);
        let is_last = done == wanted || interrupt.is_some() || after.is_err();
        if is_last || wanted == 0 {
            session.summarize(&std::mem::take(&mut runs), &outcome)?;
        }
        if is_last {
            let ended_itself = !outcome.terminated && outcome.workload.is_some_and(|it| it.status.code().is_some());
            let has_own_status = wanted == 1 && outcome.interrupt.is_some() && ended_itself;
            interrupt.filter(|_| !has_own_status).into_iter().for_each(die_of);
            return after.map(|()| outcome.code());
        }
    }
}

fn hook(option: &str, command: Option<&OsStr>) -> Result<()> {
    let Some(command) = command else { return Ok(()) };
    let run = |mut shell: Workload| shell.start().and_then(|()| shell.wait());
    let words = ["/bin/sh".into(), "-c".into(), command.into()];
    let status = Workload::prepare(&words).and_then(run).context("cannot run /bin/sh")?.status;
    ensure!(status.success(), "the command of {option} failed ({status})");
    Ok(())
}

fn read(counters: &Counters) -> Result<Readings> {
    counters
        .0
        .iter()
        .map(|counter| counter.descriptors.iter().map(|descriptor| counter.read(descriptor)).collect())
        .collect()
}

/// The intervals of one run.
struct Intervals {
    shown: u64,
    /// When the last one ended, and what had been counted by then.
    time: Duration,
    readings: Readings,
}

impl Intervals {
    /// The time and the counts since the last call.
    fn advance(&mut self, counters: &Counters, time: Duration, readings: Readings) -> (Readings, Duration) {
        let mut increases = readings.clone();
        for ((counter, now), before) in counters.0.iter().zip(&mut increases).zip(&self.readings) {
            for (now, before) in now.iter_mut().zip(before) {
                now.value = now.value.saturating_sub(if counter.event.snapshot { 0 } else { before.value });
                now.time_enabled = now.time_enabled.saturating_sub(before.time_enabled);
                now.time_running = now.time_running.saturating_sub(before.time_running);
            }
        }
        let length = time.saturating_sub(self.time);
        *self = Self { shown: self.shown + 1, time, readings };
        (increases, length)
    }
}

struct Session<'a> {
    flags: &'a Flags,
    events: &'a [Event],
    printer: &'a Printer,
    log: &'a mut Log,
    control: Option<Control>,
    /// Whether the machine lacked one of the events.
    unsupported: bool,
    has_run: bool,
    /// From the last run.
    anchors: Vec<Descriptor>,
}

impl Session<'_> {
    fn run_once(&mut self) -> Result<(Table, Outcome)> {
        let flags = self.flags;
        let mut run = Run::prepare(&flags.target, &[])?;
        let (counters, layout) = self.open(&run)?;
        run.let_command_finish();
        run.listen(self.control.take(), flags.delay.clone());
        match flags.delay {
            None => counters.start()?,
            Some(_) if flags.quiet => {}
            Some(_) => notice!("Events disabled"),
        }
        let mut started = Instant::now();
        run.start()?;
        if !std::mem::replace(&mut self.has_run, true) && !flags.quiet {
            flags.target.why_unmeasurable().inspect(|diagnosis| notice!("rperf: {diagnosis}"));
        }
        // With a delay, the clock starts again when the counters do.
        let mut is_delayed = flags.delay.as_ref().is_some_and(|delay| *delay != Delay::default());
        let mut intervals = Intervals { shown: 0, time: Duration::ZERO, readings: Vec::new() };
        let mut next = flags.interval.or(flags.timeout);
        let ended_in_interval = loop {
            match (run.wait(next.filter(|_| !is_delayed).map(|next| started + next))?, flags.interval) {
                (Wake::Request(request), _) => {
                    counters.obey(&request)?;
                    if matches!(request, Request::Switch { enabled: true, .. }) && std::mem::take(&mut is_delayed) {
                        started = Instant::now();
                    }
                }
                (Wake::Deadline, Some(_)) if flags.interval_count == Some(intervals.shown + 1) => break true,
                (Wake::Deadline, Some(interval)) => {
                    let (time, readings) = (started.elapsed(), read(&counters)?);
                    let (increases, length) = intervals.advance(&counters, time, readings);
                    self.show_interval(layout.table(&increases, length, None), &intervals)?;
                    // Ticks that were missed are skipped, and the rest stay on the grid.
                    next = Some(interval.mul_f64(started.elapsed().div_duration_f64(interval).floor() + 1.0));
                }
                _ => break flags.interval.is_some(),
            }
        };
        let elapsed = started.elapsed();
        counters.set_enabled(false)?;
        let readings = read(&counters)?;
        self.control = run.take_control();
        if flags.target.is_command() {
            run.allow_clean_up()?;
        }
        let outcome = run.finish()?;
        if ended_in_interval {
            let (increases, length) = intervals.advance(&counters, elapsed, readings.clone());
            self.show_interval(layout.table(&increases, length, outcome.workload), &intervals)?;
        }
        self.show_details(&counters, &readings, &outcome)?;
        self.anchors = counters.into_anchors();
        Ok((layout.table(&readings, elapsed, outcome.workload), outcome))
    }

    fn open(&mut self, run: &Run) -> Result<(Counters, Layout)> {
        let flags = self.flags;
        let places = match flags.aggregation == Aggregation::Thread && flags.target.is_cpu_wide() {
            true => every_thread()?,
            false => flags.target.places(run.workload_pid(), false)?,
        };
        for event in self.events.iter().filter(|event| flags.verbosity > 1 && event.tool.is_none()) {
            notice!("{}", attr_block(&event.attr, &event.name, &[]));
        }
        let counters = Counters::open(&fit_events(self.events, &places), &places, Purpose::Count)?;
        let is_elsewhere = |it: &Counter| it.is_supported() && it.descriptors.is_empty() && it.event.tool.is_none();
        if let Some(Counter { event: Event { name, cpus: Some(cpus), .. }, .. }) =
            counters.0.first().filter(|_| counters.0.iter().all(is_elsewhere))
        {
            bail!("none of the events can be counted on the chosen CPUs; '{name}' has {}", format_cpu_list(cpus));
        }
        // A software event is refused only for its cgroup, which the table would not show.
        let is_puzzling = |it: &&Counter| it.event.cgroup.is_some() && it.event.attr.kind == kind::SOFTWARE;
        let explained =
            counters.0.iter().filter(|it| flags.verbosity > 0 || is_puzzling(it) && !self.unsupported && !flags.quiet);
        for diagnosis in
            explained.filter_map(Counter::why_unsupported).take(if flags.verbosity > 0 { usize::MAX } else { 1 })
        {
            notice!("{diagnosis}");
        }
        self.unsupported |= !counters.0.iter().all(Counter::is_supported);
        let grouping = Grouping {
            aggregation: flags.aggregation,
            merge_uncore: !flags.no_merge,
            merge_hybrid: flags.hybrid_merge && !flags.no_merge,
            repeat_per_core: flags.repeat_per_core,
            scale: !flags.unscaled,
        };
        let layout = Layout::new(&counters.0, &places, grouping);
        Ok((counters, layout))
    }

    fn show_interval(&mut self, mut table: Table, intervals: &Intervals) -> Result<()> {
        if self.flags.repeat.is_some_and(|runs| runs > 1) {
            // An interval has no deviation, but its fields keep the places that they have in the summary.
            table.rows.iter_mut().for_each(|row| row.noise = Some(0.0));
        }
        let clear = self.flags.interval_clear;
        let repeats_heading = self.printer.format == Format::Human && intervals.shown % INTERVALS_PER_HEADING == 1;
        let text = self.printer.interval(&table, intervals.time, clear || repeats_heading || intervals.shown == 1);
        self.log.write(&if clear { format!("{CLEAR_SCREEN}{text}") } else { text })
    }

    fn show_details(&mut self, counters: &Counters, readings: &Readings, outcome: &Outcome) -> Result<()> {
        let interrupt = outcome.interrupt.map(|signal| signal as i32);
        let killed_by = outcome.own_signal().filter(|signal| Some(*signal) != interrupt && !self.flags.quiet);
        if let Some((signal, program)) = killed_by.zip(self.flags.target.command.first()) {
            notice!("{}: {}", printable(program.as_bytes()), signal_description(signal));
        }
        if let Some(cpu) = counters.0.iter().zip(readings).find_map(stopped_cpu).filter(|_| !self.flags.quiet) {
            notice!("rperf: CPU {cpu} went offline, and was not counted from then on");
        }
        for (counter, readings) in counters.0.iter().zip(readings).filter(|_| self.flags.verbosity > 0) {
            let sum = |field: fn(&ReadValue) -> u64| readings.iter().map(field).fold(0, u64::saturating_add);
            let (value, enabled, running) = (sum(|it| it.value), sum(|it| it.time_enabled), sum(|it| it.time_running));
            self.log.write(&format!("{}: {value} {enabled} {running}\n", counter.event.name))?;
        }
        Ok(())
    }

    fn summarize(&mut self, runs: &Runs, outcome: &Outcome) -> Result<()> {
        let flags = self.flags;
        if flags.interval.is_none() || flags.summary {
            let labelled = flags.summary && !flags.unlabelled_summary;
            let summary = Summary {
                subject: &subject(flags),
                runs,
                ending: outcome.workload.filter(|_| flags.target.is_command() && flags.repeat != Some(0)),
                each_run: flags.each_run,
                labelled,
            };
            self.log.write(&self.printer.summary(&summary))?;
        }
        if self.printer.format != Format::Human || !self.log.is_terminal() {
            return Ok(());
        }
        if self.unsupported {
            let line = diagnosis::no_pmu().map_or_else(
                || "Some events are not supported; -v says why.\n".into(),
                |no_pmu| format!("Hardware events are missing because {}; see 'rperf doctor'.\n", no_pmu.cause),
            );
            self.log.write(&line)?;
        }
        if runs.has_starved_event() && procfs::kernel_setting("nmi_watchdog") == Some(1) {
            self.log.write(
                "Some events never got a counter. To free the watchdog's: sudo sysctl kernel.nmi_watchdog=0\n",
            )?;
        }
        Ok(())
    }
}

/// A CPU on which the kernel switched a counter off early.
fn stopped_cpu((counter, readings): (&Counter, &Vec<ReadValue>)) -> Option<u32> {
    /// Far more nanoseconds than switching all CPUs on or off takes.
    const GAP: u64 = 500_000_000;
    let longest = readings.iter().map(|reading| reading.time_enabled).max()?;
    let (early, _) = counter.descriptors.iter().zip(readings).find(|(_, it)| longest - it.time_enabled > GAP)?;
    early.cpu.filter(|_| {
        early.thread.is_none()
            && counter.event.cgroup.is_none()
            && !counter.event.attr.flags.contains(AttrFlags::PINNED)
    })
}

/// What `-a --per-thread` measures: the threads that this user may.
fn every_thread() -> Result<Places> {
    let cheapest = event::parse("dummy:u")?.remove(0);
    let is_denied = |pid: i32| {
        let opened = diagnosis::probe(&cheapest, diagnosis::Scope::Task(pid as u32));
        opened.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    };
    let mut processes = procfs::processes()?;
    // For a user who may not even measure rperf itself, the real events give the better message.
    if !is_denied(0) {
        processes.retain(|&pid| !is_denied(pid));
    }
    let threads_of = |pid| Target { pids: vec![pid], ..Target::default() }.threads().unwrap_or_default();
    Ok(Places { cpus: None, threads: Some(processes.into_iter().flat_map(threads_of).collect()) })
}
