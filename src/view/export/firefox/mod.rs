//! The Firefox Profiler's processed format: a timeline of samples for each thread.

mod tables;

use std::io::Write;

use anyhow::Result;
use hashbrown::HashMap;
use rayon::prelude::*;

use self::tables::{Sample, Task, Timeline};
use super::EXPORTER;
use crate::perfdata::Header;
use crate::profile::{Attribute, Spec};
use crate::view::flamegraph::{Labels, Root, Samples, is_waiting};
use crate::view::parts::write_in_order;

/// In nanoseconds, where the samples do not tell.
const DEFAULT_INTERVAL: u64 = 1_000_000;
/// So many threads' text is made side by side, and then written.
const THREADS_AT_ONCE: usize = 256;

/// Recordings are not merged, since their clocks and process ids have nothing to do with each other.
pub struct Recording<'a> {
    pub name: String,
    pub header: &'a Header,
    pub samples: Samples<'a>,
}

/// Makes a profile keep each sample's thread and time.
pub fn complete(spec: &mut Spec) {
    [Attribute::Pid, Attribute::Tid, Attribute::Time, Attribute::Waiting].into_iter().for_each(|it| spec.require(it));
    (spec.time_quantum, spec.splits_waits) = (1, false);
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
    let started = super::wall_clock(first.header, start_of(&moments[0])).unwrap_or(0);
    let meta = tables::meta(&format!("{} ({EXPORTER})", first.samples.summary().name), started, interval);
    let scale = Scale { unit, time_per_sample: (!counts_time).then_some(interval) };

    write!(out, r#"{{"meta":{meta},"libs":[],"pages":[],"profilerOverhead":[],"counters":[],"threads":["#)?;
    let processes = processes(recordings, &moments);
    let threads = processes.iter().flat_map(|process| process.threads.iter().map(move |thread| (process, thread)));
    let mut separator = "";
    let format = |&(process, thread): &(&Process<'_>, &Thread<'_>)| {
        let timeline = timeline(recordings[process.source].samples, &labels, scale, process, thread.moments);
        let mut text = Vec::new();
        timeline.write(&mut text, [&process.task, &thread.task], thread.is_main, &labels.list).map(|()| text)
    };
    write_in_order(&threads.collect::<Vec<_>>(), THREADS_AT_ONCE, format, |text| {
        out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
        Ok(out.write_all(&text?)?)
    })?;
    Ok(writeln!(out, "]}}")?)
}

struct Process<'a> {
    task: Task,
    /// The place of its recording, and when that starts.
    source: usize,
    origin: u64,
    threads: Vec<Thread<'a>>,
}

struct Thread<'a> {
    task: Task,
    is_main: bool,
    moments: &'a [Moment],
}

/// In the order of their first samples, each with its main thread first.
fn processes<'a>(recordings: &[Recording<'_>], moments: &'a [Vec<Moment>]) -> Vec<Process<'a>> {
    let (mut processes, mut pids, mut tids) = (Vec::new(), HashMap::new(), HashMap::new());
    for (source, (recording, moments)) in recordings.iter().zip(moments).enumerate() {
        let suffix = if recordings.len() > 1 { format!(" ({})", recording.name) } else { String::new() };
        let origin = start_of(moments);
        let task = |id: i32, uses: &mut HashMap<i32, u32>, suffix: &str, moments: &[Moment]| Task {
            // The profiler needs ids that differ, which those of two recordings may not.
            id: match *uses.entry(id).and_modify(|uses| *uses += 1).or_default() {
                0 => (id as u32).to_string(),
                earlier => format!("{}.{earlier}", id as u32),
            },
            name: format!("{}{suffix}", recording.samples.profile.thread_name(id).unwrap_or_default()),
            start: start_of(moments) - origin,
        };
        for moments in moments.chunk_by(|left, right| left.pid == right.pid) {
            let threads = moments.chunk_by(|left, right| left.tid == right.tid).map(|moments| {
                let Moment { pid, tid, .. } = moments[0];
                Thread { task: task(tid, &mut tids, "", moments), is_main: tid == pid, moments }
            });
            let mut threads: Vec<Thread<'_>> = threads.collect();
            threads.sort_by_key(|thread| (!thread.is_main, thread.task.start));
            processes.push(Process {
                task: task(moments[0].pid, &mut pids, &suffix, moments),
                source,
                origin,
                threads,
            });
        }
    }
    processes.sort_by_key(|process| process.task.start);
    processes
}

fn start_of(moments: &[Moment]) -> u64 {
    moments.iter().map(Moment::start).min().unwrap_or(0)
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

#[derive(Clone, Copy)]
struct Scale {
    /// The period that weighs one.
    unit: u64,
    /// For an event whose periods are not times.
    time_per_sample: Option<u64>,
}

fn timeline(
    samples: Samples<'_>,
    labels: &Labels<'_>,
    scale: Scale,
    process: &Process<'_>,
    all: &[Moment],
) -> Timeline {
    let mut timeline = Timeline::default();
    let (mut stack, mut previous, mut ids) = (Vec::new(), Vec::new(), Vec::new());
    // Weights are whole numbers, so what rounding leaves over goes to the next sample.
    let mut remainder = scale.unit / 2;
    for moment in all {
        stack.clear();
        labels.write(process.source, &samples.profile.bucket(moment.bucket), &mut stack);
        ids.truncate(stack.iter().zip(&previous).take_while(|(now, before)| now == before).count());
        for &label in &stack[ids.len()..] {
            ids.push(timeline.stack(ids.last().copied(), label));
        }
        std::mem::swap(&mut stack, &mut previous);

        let period = remainder.saturating_add(moment.period);
        remainder = period % scale.unit;
        let weight = i32::try_from(period / scale.unit).unwrap_or(i32::MAX);
        let mut add = |time: u64, busy_time: u64, weight: i32| {
            timeline.samples.push(Sample {
                time: time - process.origin,
                stack: ids.last().copied(),
                weight,
                busy_time,
            });
        };
        if moment.is_waiting {
            // A sample at each end makes the wait fill its part of the timeline.
            add(moment.start(), 0, weight / 2);
            add(moment.time, 0, weight - weight / 2);
        } else {
            add(moment.time, scale.time_per_sample.unwrap_or(moment.period), weight);
        }
    }
    timeline
}
