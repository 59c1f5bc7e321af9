//! The Firefox Profiler's processed format: a timeline of samples for each thread.

use std::io::Write;

use anyhow::Result;
use fxprof_processed_profile::{
    self as fx, CategoryColor, CategoryPairHandle, CpuDelta, FrameFlags, FrameInfo, ReferenceTimestamp,
    SamplingInterval, ThreadHandle, Timestamp,
};
use hashbrown::HashMap;
use rayon::prelude::*;

use super::EXPORTER;
use crate::perfdata::Header;
use crate::profile::{Attribute, Spec};
use crate::view::flamegraph::{Kind, Labels, Root, Samples, is_waiting};

/// In nanoseconds, where the samples do not tell.
const DEFAULT_INTERVAL: u64 = 1_000_000;

/// Recordings are not merged, since their clocks and process ids have nothing to do with each other.
pub struct Recording<'a> {
    pub name: String,
    pub header: &'a Header,
    pub samples: Samples<'a>,
}

/// Makes a profile keep each sample's thread and time.
pub fn complete(spec: &mut Spec) {
    [Attribute::Pid, Attribute::Tid, Attribute::Time, Attribute::Waiting].into_iter().for_each(|it| spec.require(it));
    spec.time_quantum = 1;
    Root::None.complete(spec);
}

/// Samples of one thread and time.
#[derive(Clone, Copy)]
struct Moment {
    pid: i32,
    tid: i32,
    time: u64,
    period: u64,
    is_waiting: bool,
    bucket: u32,
}

pub fn write(out: &mut dyn Write, recordings: &[Recording<'_>]) -> Result<()> {
    let profiles: Vec<_> = recordings.iter().map(|recording| recording.samples.profile).collect();
    let labels = Labels::new(&profiles, Root::None, |label| label);
    let moments: Vec<Vec<Moment>> = (0..).zip(recordings).map(|(at, it)| moments(it.samples, &labels, at)).collect();
    let (first, unit) = (&recordings[0], usual_period(recordings));
    let counts_time = first.samples.summary().counts_time;
    let interval = if counts_time { unit } else { usual_gap(&moments[0]) };
    let start_of = |moments: &[Moment]| moments.iter().map(Moment::start).min().unwrap_or(0);
    let started = super::wall_clock(first.header, start_of(&moments[0])).unwrap_or(0);

    let mut profile = fx::Profile::new(
        &format!("{} ({EXPORTER})", first.samples.summary().name),
        ReferenceTimestamp::from_millis_since_unix_epoch(started as f64 / 1e6),
        SamplingInterval::from_nanos(interval),
    );
    profile.set_symbolicated(true);
    let colors = [
        (Kind::User, CategoryColor::Yellow),
        (Kind::Inlined, CategoryColor::LightGreen),
        (Kind::Kernel, CategoryColor::Orange),
        (Kind::Jit, CategoryColor::Green),
        (Kind::Waiting, CategoryColor::LightBlue),
    ];
    let categories = colors.map(|(kind, color)| (kind, profile.add_category(kind.name(), color).into())).into();
    let mut builder =
        Builder { profile, labels: &labels, categories, unit, time_per_sample: (!counts_time).then_some(interval) };
    for (source, (recording, moments)) in recordings.iter().zip(&moments).enumerate() {
        let suffix = if recordings.len() > 1 { format!(" ({})", recording.name) } else { String::new() };
        let (name, origin) = (|id| recording.samples.profile.thread_name(id).unwrap_or_default(), start_of(moments));
        let since = |moments| Timestamp::from_nanos_since_reference(start_of(moments) - origin);
        for moments in moments.chunk_by(|left, right| left.pid == right.pid) {
            let pid = moments[0].pid;
            let process = builder.profile.add_process(&format!("{}{suffix}", name(pid)), pid as u32, since(moments));
            for moments in moments.chunk_by(|left, right| left.tid == right.tid) {
                let tid = moments[0].tid;
                let thread = builder.profile.add_thread(process, tid as u32, since(moments), tid == pid);
                builder.profile.set_thread_name(thread, name(tid));
                builder.add_samples(thread, recording.samples, source, moments, origin);
            }
        }
    }
    super::write_json(out, &builder.profile)
}

impl Moment {
    /// A wait is stamped with its end.
    fn start(&self) -> u64 {
        self.time.saturating_sub(if self.is_waiting { self.period } else { 0 })
    }
}

/// By thread, then by time.
fn moments(samples: Samples<'_>, labels: &Labels<'_>, source: usize) -> Vec<Moment> {
    let profile = samples.profile;
    let moments = samples.buckets().map(|bucket| {
        let number = |attribute| profile.number(bucket.context, &attribute).unwrap_or(0);
        Moment {
            pid: number(Attribute::Pid) as i32,
            tid: number(Attribute::Tid) as i32,
            time: number(Attribute::Time),
            period: bucket.weight.period,
            is_waiting: is_waiting(profile, &bucket),
            bucket: bucket.index,
        }
    });
    let stack = |moment: &Moment| {
        let mut stack = Vec::new();
        labels.write(source, &profile.bucket(moment.bucket), &mut stack);
        stack
    };
    let key = |moment: &Moment| (moment.pid, moment.tid, moment.time, moment.period);
    let mut moments: Vec<Moment> = moments.collect();
    moments.par_sort_unstable_by(|left, right| key(left).cmp(&key(right)).then_with(|| stack(left).cmp(&stack(right))));
    moments
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<u64> = values.filter(|&value| value != 0).collect();
    let middle = values.len() / 2;
    if values.is_empty() { DEFAULT_INTERVAL } else { *values.select_nth_unstable(middle).1 }
}

/// The period that counts as one of the profiler's samples.
fn usual_period(recordings: &[Recording<'_>]) -> u64 {
    median(recordings.iter().flat_map(|Recording { samples, .. }| {
        let running = samples.buckets().filter(|bucket| !is_waiting(samples.profile, bucket));
        running.map(|bucket| bucket.weight.period / bucket.weight.samples.max(1))
    }))
}

fn usual_gap(moments: &[Moment]) -> u64 {
    let neighbours = moments.windows(2).filter(|pair| pair[0].tid == pair[1].tid);
    median(neighbours.map(|pair| pair[1].time.saturating_sub(pair[0].time)))
}

struct Builder<'a> {
    profile: fx::Profile,
    labels: &'a Labels<'a>,
    categories: HashMap<Kind, CategoryPairHandle>,
    unit: u64,
    /// For an event whose periods are not times.
    time_per_sample: Option<u64>,
}

impl Builder<'_> {
    fn add_samples(&mut self, thread: ThreadHandle, samples: Samples<'_>, source: usize, all: &[Moment], origin: u64) {
        let (mut frames, mut stack, mut previous, mut handles) = (HashMap::new(), Vec::new(), Vec::new(), Vec::new());
        // Weights are whole numbers, so what rounding leaves over goes to the next sample.
        let mut remainder = self.unit / 2;
        for moment in all {
            stack.clear();
            self.labels.write(source, &samples.profile.bucket(moment.bucket), &mut stack);
            handles.truncate(stack.iter().zip(&previous).take_while(|(now, before)| now == before).count());
            for &label in &stack[handles.len()..] {
                let frame = *frames.entry(label).or_insert_with(|| {
                    let label = &self.labels.list[label as usize];
                    let frame = fx::Frame::Label(self.profile.intern_string(&label.name));
                    let category_pair = self.categories[&label.kind];
                    self.profile.intern_frame(thread, FrameInfo { frame, category_pair, flags: FrameFlags::empty() })
                });
                handles.push(self.profile.intern_stack(thread, handles.last().copied(), frame));
            }
            std::mem::swap(&mut stack, &mut previous);

            let period = remainder.saturating_add(moment.period);
            remainder = period % self.unit;
            let weight = i32::try_from(period / self.unit).unwrap_or(i32::MAX);
            let mut add = |time: u64, busy: u64, weight: i32| {
                let time = Timestamp::from_nanos_since_reference(time - origin);
                self.profile.add_sample(thread, time, handles.last().copied(), CpuDelta::from_nanos(busy), weight);
            };
            if moment.is_waiting {
                // A sample at each end makes the wait fill its part of the timeline.
                add(moment.start(), 0, weight / 2);
                add(moment.time, 0, weight - weight / 2);
            } else {
                add(moment.time, self.time_per_sample.unwrap_or(moment.period), weight);
            }
        }
    }
}
