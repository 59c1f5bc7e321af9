//! Sampling without end, and a snapshot for each refresh.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::feed::{Feed, Inlet};
use super::flags::Flags;
use super::history::History;
use crate::capture::{self, Consumer, Drain, Purpose, Run, Target, Wake, host_features};
use crate::cli::record::describe_run;
use crate::notice;
use crate::perfdata::attr::kind;
use crate::perfdata::{AttrFlags, EventDesc, Header, SampleType, samples_kernel};
use crate::pipeline::{EventSwitch, Session};
use crate::profile::{EventMap, Profile, Spec};
use crate::symbols::{Library, SavedNames};
use crate::sys::{memory, sysfs};
use crate::text::format_cpu_list;
use crate::view::browser::{self, Activity, Snapshot};
use crate::view::header::attr_block;
use crate::view::report::{Settings, percent_of};

const USUAL_DELAY: Duration = Duration::from_secs(2);
/// The first refresh comes early, so that the screen is not empty for long.
const FIRST_DELAY: Duration = Duration::from_millis(500);
/// How often the memory that a busy spell took is given back.
const RELEASE_INTERVAL: Duration = Duration::from_secs(20);

/// Why [`Sampler::wait`] returned.
pub enum News {
    Refreshed,
    Readable,
}

pub struct Sampler {
    pub settings: Settings,
    /// The target, in the words of perf's header.
    pub subject: String,
    pub delay: Duration,
    pub history: History,
    run: Run,
    drain: Drain<Inlet>,
    capture: capture::Session,
    feed: Feed,
    activity: Activity,
    lost_samples: u64,
    last_release: Instant,
    /// Since when the samples of the next refresh have been taken, with any time spent frozen left out.
    sampled_since: Instant,
    frozen_since: Instant,
    next_refresh: Instant,
}

impl Sampler {
    pub fn start(flags: &Flags) -> Result<Self> {
        let options = &flags.capture;
        let run = Run::prepare(&options.target, &[])?;
        // An event that the user named is never swapped for another.
        let purpose = if flags.names_events { Purpose::Sample } else { Purpose::SampleOrClock };
        let mut capture =
            capture::Session::open(&options.selection.events, &options.sampling, &options.target, None, purpose)?;
        let mut features = host_features(None);
        describe_run(&capture, &mut features)?;
        for EventDesc { attr, name, .. } in capture.events.iter().filter(|_| flags.table.settings.verbose) {
            notice!("{}", attr_block(attr, name, &features.pmu_mappings).trim_end());
        }
        if flags.table.settings.verbose {
            notice!("mmap size {}B", capture.ring_size);
        }
        let header = Header { events: capture.events.clone(), features, ..Header::default() };
        let library = Arc::new(Library::new(flags.symbols.clone(), &header, SavedNames::default()));
        if samples_kernel(&header.events) {
            library.warm_kernel();
        }
        let session = Session::new(header, library)?;
        let (spec, settings, switch) = resolve(flags, &session)?;
        let history = History::new(Profile::new(&spec), flags.hidden, flags.zeroes);

        let (feed, mut inlet) = Feed::start(session, spec, switch)?;
        let drain = capture.drain(&options.readers, Some(feed.session.unwind_tables.clone()))?;
        inlet.push(capture.track(&options.synthesis)?);
        inlet.flush();
        drain.attach(inlet);
        capture.counters.start()?;
        let (now, delay) = (Instant::now(), flags.delay.unwrap_or(USUAL_DELAY));
        Ok(Self {
            settings,
            subject: subject(&options.target)?,
            delay,
            history,
            run,
            drain,
            activity: Activity { paces: capture.events.iter().map(pace).collect(), ..Activity::default() },
            capture,
            feed,
            lost_samples: 0,
            last_release: now,
            sampled_since: now,
            frozen_since: now,
            next_refresh: now + delay.min(FIRST_DELAY),
        })
    }

    /// Whether the target has ended, or a signal has asked for the end.
    pub fn has_ended(&self) -> bool {
        self.activity.has_ended
    }

    pub fn is_frozen(&self) -> bool {
        self.activity.is_frozen
    }

    /// Waits for `keys` or the next refresh. The end brings a last one, with all that was still on its way.
    pub fn wait(&mut self, keys: Option<BorrowedFd<'_>>) -> Result<Option<News>> {
        let refresh = (!self.activity.is_frozen).then_some(self.next_refresh);
        match self.run.wait_or_read(refresh, keys)? {
            Wake::Readable => return Ok(Some(News::Readable)),
            Wake::Ended => {
                self.activity.has_ended = true;
                self.capture.counters.set_enabled(false)?;
                drop(self.drain.detach());
                self.feed.finish()?;
                if self.activity.is_frozen {
                    return Ok(Some(News::Refreshed));
                }
            }
            _ if refresh.is_some_and(|time| time <= Instant::now()) => {}
            _ => return Ok(None),
        }
        self.refresh().map(|()| Some(News::Refreshed))
    }

    fn refresh(&mut self) -> Result<()> {
        let now = Instant::now();
        let (profile, tally) = self.feed.take(|| catch_up(&mut self.drain))?;
        self.capture.notices.extend(self.capture.news_of_cpus());
        let idle = self.history.add(&profile);
        self.feed.session.library.sweep(|_| false);
        if now - self.last_release > RELEASE_INTERVAL {
            memory::release_unused();
            self.last_release = now;
        }
        self.lost_samples += tally.lost;
        self.activity = Activity {
            samples_per_second: (tally.all as f64 / (now - self.sampled_since).as_secs_f64()) as u64,
            kernel_percent: percent_of(tally.kernel.saturating_sub(idle), tally.all),
            exact_percent: percent_of(tally.exact, tally.all),
            idle_percent: percent_of(idle, tally.all).min(100.0),
            newly_lost: tally.lost,
            ..std::mem::take(&mut self.activity)
        };
        (self.sampled_since, self.next_refresh) = (now, now + self.delay);
        Ok(())
    }

    pub fn toggle_zeroing(&mut self) {
        self.history.is_zeroing = !self.history.is_zeroing;
        if self.history.is_zeroing {
            self.history.clear();
        }
    }

    pub fn toggle_freezing(&mut self) -> Result<()> {
        self.activity.is_frozen = !self.activity.is_frozen;
        let now = Instant::now();
        match self.activity.is_frozen {
            true => self.frozen_since = now,
            false => self.sampled_since += now - self.frozen_since,
        }
        self.next_refresh = now + self.delay.min(FIRST_DELAY);
        if self.has_ended() {
            return self.refresh();
        }
        let leaders = self.capture.counters.0.iter().filter(|it| !it.event.member && !it.event.attr.is_dummy());
        let mut descriptors = leaders.flat_map(|counter| &counter.descriptors);
        Ok(descriptors.try_for_each(|descriptor| descriptor.handle.set_enabled(!self.activity.is_frozen))?)
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut tables = self.settings.tables(&self.history.profile);
        // The last event only follows tasks and mappings.
        tables.retain(|table| table.events[0] + 1 < self.capture.events.len());
        Snapshot {
            profile: self.history.profile.clone(),
            tables,
            lost_samples: self.lost_samples,
            notices: self.notices(),
            header: String::new(),
            activity: Some(Activity { is_zeroing: self.history.is_zeroing, ..self.activity.clone() }),
        }
    }

    /// What the user should know about missing samples and names.
    pub fn notices(&self) -> Vec<String> {
        let (lost, cut) = (self.lost_samples, self.drain.shortened());
        let lost = (lost > 0).then(|| format!("{lost} samples were lost; try a larger -m or a lower -F"));
        let cut = (cut > 0).then(|| format!("{cut} stacks were cut short to keep up; try a lower -F"));
        let others = self.capture.notices.iter().cloned().chain(self.feed.session.library.notices());
        lost.into_iter().chain(cut).chain(others).collect()
    }
}

/// Sends on all that has been sampled. A record is let through by the end of the round after its own.
fn catch_up(drain: &mut Drain<Inlet>) {
    for _ in 0..2 {
        let Some(mut inlet) = drain.detach() else { return };
        inlet.flush();
        drain.attach(inlet);
    }
    drain.with_consumer(|inlet| inlet.mark());
}

fn resolve(flags: &Flags, session: &Session) -> Result<(Spec, Settings, EventSwitch)> {
    let (mut filter, switch) = flags.filter.resolve(&session.header)?;
    // That is the kernel's name in perf's top, and only there.
    if filter.dsos.remove("[kernel]") {
        filter.dsos.insert("[kernel.kallsyms]".to_owned());
    }
    let mut spec = Spec { filter, ..Spec::new(EventMap::separate(&session.header)) };
    flags.stacks.apply(&mut spec);
    spec.inline_frames = flags.shows_inlined;

    let mut attrs = session.header.events.iter().map(|event| &event.attr).filter(|attr| !attr.is_dummy());
    let has_branches = attrs.clone().any(|attr| attr.sample_type.contains(SampleType::BRANCH_STACK));
    let counts_branches = has_branches && !flags.capture.sampling.branches.is_empty();
    let mut table = flags.table.clone();
    table.layout.default_sort = match attrs.all(|attr| attr.kind == kind::TRACEPOINT) {
        _ if counts_branches => None,
        true => Some("trace"),
        false => Some("dso,symbol"),
    };
    let settings = table.resolve(session, &mut spec)?;
    browser::complete(&mut spec);
    Ok((spec, settings, switch))
}

fn pace(event: &EventDesc) -> String {
    let rate = event.attr.sample_period;
    if event.attr.flags.contains(AttrFlags::FREQ) { format!("{rate} Hz") } else { format!("period {rate}") }
}

fn subject(target: &Target) -> Result<String> {
    let list = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
    let plural = |count: usize| if count > 1 { "s" } else { "" };
    Ok(match (&target.pids[..], &target.tids[..], target.uid, &target.cpus) {
        (pids @ [_, ..], ..) => format!("target_pid: {}", list(pids)),
        (_, tids @ [_, ..], ..) => format!("target_tid: {}", list(tids)),
        (.., Some(uid), _) => format!("uid: {uid}"),
        (.., Some(cpus)) => format!("all, CPU{}: {}", plural(cpus.len()), format_cpu_list(cpus)),
        _ => sysfs::online_cpus().map(|cpus| format!("all, {} CPU{}", cpus.len(), plural(cpus.len())))?,
    })
}
