//! A recording from its start to its end, over one output file or several.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hashbrown::HashMap;

use super::destination::Destination;
use super::flags::Flags;
use super::messages;
use super::output::{Output, Written};
use crate::capture::stacks::Stacks;
use crate::capture::{Consumer, Drain, Request, Run, Session, Wake};
use crate::notice;
use crate::perfdata::RecordType;
use crate::perfdata::features::Features;
use crate::perfdata::record::write_record;
use crate::sys::signals::Signal;

/// How often the output and the CPUs are looked at.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Recorder<'a> {
    flags: &'a Flags,
    session: &'a Session,
    features: &'a Features,
    drain: Drain<Stacks>,
    output: Output,
    file_started: Instant,
    is_sampling: bool,
    has_started: bool,
    finished_files: VecDeque<PathBuf>,
    reported_losses: HashMap<u64, u64>,
}

fn begin(stacks: &mut Stacks, mut existing: Vec<u8>) {
    write_record(&mut existing, RecordType::FINISHED_INIT, 0, |_| {});
    stacks.push(existing);
    stacks.end_round();
}

impl<'a> Recorder<'a> {
    /// Starts sampling and the workload. Only when that has worked does the file take its name.
    pub fn start(
        flags: &'a Flags,
        session: &'a mut Session,
        features: &'a Features,
        destination: Destination,
        run: &mut Run,
    ) -> Result<Self> {
        let drain = session.drain(&flags.readers, None)?;
        let (output, mut stacks) = Output::start(destination, session, features, flags)?;
        begin(&mut stacks, session.track(&flags.synthesis)?);
        drain.attach(stacks);
        let mut recorder = Self {
            flags,
            session,
            features,
            drain,
            output,
            file_started: Instant::now(),
            is_sampling: false,
            has_started: false,
            finished_files: VecDeque::new(),
            reported_losses: HashMap::new(),
        };
        if flags.delay.is_none() {
            recorder.session.counters.start()?;
            recorder.note_sampling(true)?;
        }
        run.start()?;
        recorder.has_started = true;
        recorder.output.destination.commit()?;
        Ok(recorder)
    }

    /// Tells the stage that measures waits.
    fn note_sampling(&mut self, is_sampling: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_sampling, is_sampling) != is_sampling && self.flags.sampling.off_cpu {
            let threads: Vec<_> =
                self.session.existing_threads(self.has_started).iter().map(|it| (it.pid, it.tid)).collect();
            match is_sampling {
                true => self.drain.with_consumer(|stacks| stacks.enabled(&threads)).transpose()?,
                false => self.drain.with_consumer(Stacks::disabled),
            };
        }
        Ok(())
    }

    pub fn record_until_end(&mut self, run: &mut Run) -> Result<()> {
        let switching = &self.flags.switching;
        loop {
            let switch_time = switching.time.map(|time| self.file_started + time);
            let wake = run.wait([Some(Instant::now() + LOOK_INTERVAL), switch_time].into_iter().flatten().min())?;
            match &wake {
                Wake::Ended => return Ok(()),
                Wake::Request(request) => self.obey(request)?,
                _ => {}
            }
            if let Some(text) = self.session.news_of_cpus().filter(|_| !self.flags.quiet) {
                notice!("rperf: {text}");
            }
            let (size, is_full) = self.output.progress().unwrap_or_default();
            if is_full {
                messages::size_limit(self.flags, size);
            }
            if is_full || self.drain.with_consumer(|stacks| stacks.has_failed()) == Some(true) {
                return Ok(());
            }
            if switching.on_signal && wake == Wake::Signal(Signal::SIGUSR2)
                || switching.size.is_some_and(|limit| size >= limit)
                || switch_time.is_some_and(|time| time <= Instant::now())
            {
                self.switch_file()?;
            }
        }
    }

    fn obey(&mut self, request: &Request) -> Result<()> {
        self.session.counters.obey(request)?;
        match request {
            Request::Switch { enabled, event: None } => self.note_sampling(*enabled)?,
            Request::List(detail) => messages::event_list(self.session, self.features, detail),
            _ => {}
        }
        Ok(())
    }

    /// The state for the new file is taken at once, since completing the old one can take a while.
    fn switch_file(&mut self) -> Result<()> {
        let old_stacks = self.take_stacks()?;
        let existing = self.session.state_for_next_file(&self.flags.synthesis);
        let written = self.finish_file(old_stacks)?;
        self.retire()?;
        messages::switched(self.flags, &written, self.finished_files.back());
        let destination = Destination::open(self.flags.output.as_deref())?;
        let mut stacks;
        (self.output, stacks) = Output::start(destination, self.session, self.features, self.flags)?;
        self.output.destination.commit()?;
        begin(&mut stacks, existing?);
        self.drain.attach(stacks);
        self.file_started = Instant::now();
        let was_sampling = std::mem::take(&mut self.is_sampling);
        self.note_sampling(was_sampling)
    }

    fn take_stacks(&mut self) -> Result<Stacks> {
        if self.flags.synthesize_at_end {
            let state = self.session.present_state(&self.flags.synthesis)?;
            self.drain.with_consumer(|stacks| stacks.push(state));
        }
        self.drain.detach().context("the recording has no output")
    }

    fn finish_file(&mut self, stacks: Stacks) -> Result<Written> {
        self.output.finish(stacks, &self.session.lost_sample_records(&mut self.reported_losses)?, self.flags)
    }

    /// Puts the time in a finished file's name, and removes the oldest such file if there are too many.
    fn retire(&mut self) -> Result<()> {
        self.finished_files.push_back(self.output.destination.add_timestamp()?);
        let most = self.flags.switching.most_files.unwrap_or(usize::MAX);
        let excess = self.finished_files.len().saturating_sub(most);
        self.finished_files.drain(..excess).for_each(|oldest| drop(std::fs::remove_file(oldest)));
        Ok(())
    }

    /// Stops sampling and completes the file.
    pub fn finish(mut self) -> Result<()> {
        self.session.counters.set_enabled(false)?;
        let stacks = self.take_stacks()?;
        let written = self.finish_file(stacks)?;
        if self.flags.timestamp_filename {
            self.retire()?;
        }
        let name = self.output.destination.name.as_deref();
        messages::finished(self.flags, &written, name, self.finished_files.back(), &self.drain);
        Ok(())
    }
}
