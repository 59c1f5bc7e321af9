//! pprof's gzipped protocol buffer, with mappings, build ids, lines and labels.

mod code;
mod messages;

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use hashbrown::HashMap;
use prost::Message;

use self::code::Place;
use crate::perfdata::Header;
use crate::profile::{Attribute, ContextId, Detail, EventSummary, FrameId, Profile, Spec};
use crate::view::flamegraph::{Stack, Stacks, frames_of, rank};
use crate::view::parts::write_in_order;

/// How many samples are encoded at a time.
const CHUNK_SAMPLES: usize = 1024;
const CHUNKS_AT_ONCE: usize = 32;

/// Makes a profile keep addresses, lines and threads.
pub fn complete(spec: &mut Spec) {
    (spec.leaf_detail, spec.stack_detail) = (Detail::Line, Some(Detail::Line));
    [Attribute::Comm, Attribute::Pid, Attribute::Tid].into_iter().for_each(|attribute| spec.require(attribute));
}

#[derive(Default)]
struct Strings {
    ids: HashMap<String, u64>,
    list: Vec<String>,
}

impl Strings {
    fn id(&mut self, text: &str) -> u64 {
        *self.ids.entry_ref(text).or_insert_with(|| {
            self.list.push(text.to_owned());
            self.list.len() as u64 - 1
        })
    }
}

/// `header` gives the time and the duration, if the profile is that of one recording.
pub fn write(out: &mut dyn Write, profile: &Profile, events: &[usize], header: Option<&Header>) -> Result<()> {
    let mut strings = Strings::default();
    // The format reserves the first.
    strings.id("");
    let mut top =
        describe_values(&events.iter().map(|&event| &profile.events[event]).collect::<Vec<_>>(), &mut strings);
    if let Some((header, times)) = header.and_then(|header| Some((header, header.features.sample_times.as_ref()?))) {
        top.time_nanos = super::wall_clock(header, times.first).unwrap_or(0);
        top.duration_nanos = times.last.saturating_sub(times.first);
    }

    let (mut stacks, contexts, places) = gather(profile, events);
    let (threads, thread_ranks) = rank(contexts.into_iter().map(|context| labels_of(profile, context)));
    let (places, place_ranks) = rank(places.into_iter().map(|frames| Place::new(profile, &frames)));
    stacks.renumber(|stack| {
        stack[0] = thread_ranks[stack[0] as usize];
        stack[1..].iter_mut().for_each(|place| *place = place_ranks[*place as usize] + 1);
    });
    code::describe(&places, &mut strings, &mut top);
    let mut label = |(key, text): &(&str, String)| messages::Label { key: strings.id(key), text: strings.id(text) };
    let threads: Vec<Vec<_>> = threads.iter().map(|labels| labels.iter().map(&mut label).collect()).collect();
    top.strings = strings.list;

    let sample = |stack: &Stack<'_>| {
        let weights = (0..events.len()).map(|column| stack.weight(column));
        let values = weights.flat_map(|weight| [weight.samples, weight.period]);
        messages::Sample {
            locations: stack.frames[1..].iter().rev().copied().collect(),
            values: values.map(|value| i64::try_from(value).unwrap_or(i64::MAX)).collect(),
            labels: threads[stack.frames[0] as usize].clone(),
        }
    };
    // Messages that follow each other read as one, whose lists are theirs joined.
    let mut out = GzEncoder::new(out, Compression::fast());
    out.write_all(&top.encode_to_vec())?;
    let encode = |chunk: &&[Stack<'_>]| {
        messages::Profile { samples: chunk.iter().map(sample).collect(), ..Default::default() }.encode_to_vec()
    };
    let stacks: Vec<_> = stacks.sorted().collect();
    let chunks: Vec<_> = stacks.chunks(CHUNK_SAMPLES).collect();
    write_in_order(&chunks, CHUNKS_AT_ONCE, encode, |bytes| Ok(out.write_all(&bytes)?))?;
    out.finish()?;
    Ok(())
}

/// Each stack is an index into the contexts, and then indexes into the places, outermost first.
fn gather(profile: &Profile, events: &[usize]) -> (Stacks, Vec<ContextId>, Vec<Vec<FrameId>>) {
    let (mut stacks, mut contexts, mut places) = (Stacks::default(), Vec::new(), Vec::new());
    let (mut context_ids, mut place_ids) = (HashMap::new(), HashMap::<Vec<FrameId>, u32>::new());
    // Most places are one frame, and need no hashing.
    let mut plain_ids = vec![None; profile.frame_count()];
    let is_inlined: Vec<bool> = profile.frame_ids().map(|id| profile.frame(id).is_inlined()).collect();
    for bucket in profile.buckets() {
        let Some(column) = events.iter().position(|&event| event == profile.event_of(bucket.context)) else { continue };
        stacks.push(column, bucket.weight, |stack| {
            stack.push(*context_ids.entry(bucket.context).or_insert_with(|| append(&mut contexts, bucket.context)));
            for frames in frames_of(&bucket).split_inclusive(|frame| !is_inlined[frame.index()]).rev() {
                let add = || append(&mut places, frames.to_vec());
                stack.push(match frames {
                    [frame] => *plain_ids[frame.index()].get_or_insert_with(add),
                    _ => *place_ids.entry_ref(frames).or_insert_with(add),
                });
            }
        });
    }
    (stacks, contexts, places)
}

fn append<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

/// All are text, since some readers drop labels that are numbers.
fn labels_of(profile: &Profile, context: ContextId) -> Vec<(&'static str, String)> {
    let number = |attribute| profile.number(context, &attribute).map(|number| number as i64);
    let labels = [
        ("comm", profile.text(context, &Attribute::Comm).filter(|comm| !comm.is_empty()).map(str::to_owned)),
        ("pid", number(Attribute::Pid).map(|pid| pid.to_string())),
        ("tid", number(Attribute::Tid).map(|tid| tid.to_string())),
        ("state", number(Attribute::Waiting).map(|waits| if waits == 0 { "running" } else { "waiting" }.to_owned())),
    ];
    labels.into_iter().filter_map(|(key, text)| Some((key, text?))).collect()
}

/// Two values for each event: its samples and its period. A lone event gets the names that fleet profilers know.
fn describe_values(events: &[&EventSummary], strings: &mut Strings) -> messages::Profile {
    let mut top = messages::Profile::default();
    for event in events {
        let (samples, period) = match event.name.split(':').next() {
            _ if events.len() > 1 => (format!("{}_samples", event.name), event.name.as_str()),
            Some("wall-time") => ("samples".to_owned(), "wall"),
            Some("cpu-clock" | "task-clock") => ("samples".to_owned(), "cpu"),
            _ => ("samples".to_owned(), event.name.as_str()),
        };
        let unit = if event.counts_time { "nanoseconds" } else { "count" };
        let types = [(samples.as_str(), "count"), (period, unit)];
        let types = types.map(|(name, unit)| messages::ValueType { name: strings.id(name), unit: strings.id(unit) });
        if top.period_type.is_none() {
            (top.period_type, top.default_sample_type) = (Some(types[1]), types[1].name);
            top.period = event.total.period / event.total.samples.max(1);
        }
        top.sample_types.extend(types);
    }
    top
}
