//! The JSON of version 55 of the format. Each thread has tables of its own, stored column by column.

use hashbrown::HashMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::view::flamegraph::{Kind, Label};

/// With their colours. The profiler needs a grey category before them.
const CATEGORIES: [(Kind, &str); 5] = [
    (Kind::User, "yellow"),
    (Kind::Inlined, "lightgreen"),
    (Kind::Kernel, "orange"),
    (Kind::Jit, "green"),
    (Kind::Waiting, "lightblue"),
];

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

/// What the file says of itself. Times are in nanoseconds.
pub fn meta(product: &str, started: u64, interval: u64) -> Value {
    let categories = [("Other", "grey")].into_iter().chain(CATEGORIES.map(|(kind, color)| (kind.name(), color)));
    let category = |(name, color)| json!({ "name": name, "color": color, "subcategories": ["Other"] });
    json!({
        "categories": categories.map(category).collect::<Value>(),
        "debug": false,
        "extensions": { "baseURL": [], "id": [], "length": 0, "name": [] },
        "interval": milliseconds(interval),
        "markerSchema": [],
        "pausedRanges": [],
        "preprocessedProfileVersion": 55,
        "processType": 0,
        "product": product,
        "sampleUnits": { "eventDelay": "ms", "threadCPUDelta": "µs", "time": "ms" },
        "sourceCodeIsNotOnSearchfox": true,
        "startTime": milliseconds(started),
        "symbolicated": true,
        "usesOnlyOneStackType": true,
        "version": 24,
    })
}

/// A process or a thread.
pub struct Task {
    pub id: String,
    pub name: String,
    /// In nanoseconds since the start of the recording, as all times here are.
    pub start: u64,
}

pub struct Sample {
    pub time: u64,
    pub stack: Option<u32>,
    pub weight: i32,
    pub busy_time: u64,
}

/// One thread's samples, and the stacks that they point to.
#[derive(Default)]
pub struct Timeline {
    pub samples: Vec<Sample>,
    /// The label of each.
    frames: Vec<u32>,
    frames_by_label: HashMap<u32, u32>,
    /// The stack of its callers, and its frame.
    stacks: Vec<(Option<u32>, u32)>,
    stacks_by_label: HashMap<(Option<u32>, u32), u32>,
}

/// A column that is made while it is written.
struct Column<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Column<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn all(count: usize, value: impl Serialize + Clone) -> impl Serialize {
    Column(std::iter::repeat_n(value, count))
}

/// Appends an object. Unlike `json!`, it builds no values.
macro_rules! object {
    ($out:ident, $($name:literal: $value:tt),+ $(,)?) => {{
        $out.push(b'{');
        $(
            $out.extend_from_slice(concat!('"', $name, "\":").as_bytes());
            object!(@ $out $value);
            $out.push(b',');
        )+
        $out.pop();
        $out.push(b'}');
    }};
    (@ $out:ident { $($inner:tt)+ }) => { object!($out, $($inner)+) };
    (@ $out:ident []) => { $out.extend_from_slice(b"[]") };
    (@ $out:ident null) => { $out.extend_from_slice(b"null") };
    (@ $out:ident $value:expr) => { serde_json::to_writer(&mut *$out, &$value)? };
}

impl Timeline {
    /// The stack in which `callers` call the function with this label.
    pub fn stack(&mut self, callers: Option<u32>, label: u32) -> u32 {
        *self.stacks_by_label.entry((callers, label)).or_insert_with(|| {
            let frame = *self.frames_by_label.entry(label).or_insert_with(|| {
                self.frames.push(label);
                self.frames.len() as u32 - 1
            });
            self.stacks.push((callers, frame));
            self.stacks.len() as u32 - 1
        })
    }

    pub fn write<'a>(
        mut self,
        out: &mut Vec<u8>,
        [process, thread]: [&Task; 2],
        is_main: bool,
        labels: &'a [Label<'_>],
    ) -> serde_json::Result<()> {
        self.samples.sort_by_key(|sample| sample.time);
        let (frames, stacks, samples) = (self.frames.iter(), self.stacks.iter(), self.samples.iter());
        let (count, labels) = (frames.len(), frames.map(|&label| &labels[label as usize]));
        // A function is the same one where it is inlined.
        let (mut names, mut ids) = (Vec::new(), HashMap::new());
        let identify = |label: &'a Label<'_>| {
            *ids.entry(&label.name).or_insert_with(|| {
                names.push(&label.name);
                names.len() - 1
            })
        };
        let functions: Vec<usize> = labels.clone().map(identify).collect();
        let category = |label: &Label<'_>| CATEGORIES.iter().position(|it| it.0 == label.kind).map_or(0, |at| at + 1);
        let times = samples.clone().map(|sample| sample.time);
        let gaps = times.clone().zip([0].into_iter().chain(times)).map(|(time, last)| milliseconds(time - last));
        object!(out,
            "name": (thread.name),
            "tid": (thread.id),
            "isMainThread": is_main,
            "registerTime": (milliseconds(thread.start)),
            "unregisterTime": null,
            "processName": (process.name),
            "pid": (process.id),
            "processType": "default",
            "processStartupTime": (milliseconds(process.start)),
            "processShutdownTime": null,
            "pausedRanges": [],
            "showMarkersInTimeline": false,
            "markers": {
                "length": 0, "category": [], "data": [], "endTime": [], "name": [], "phase": [], "startTime": [],
            },
            "nativeSymbols": { "length": 0, "address": [], "functionSize": [], "libIndex": [], "name": [] },
            "resourceTable": { "length": 0, "lib": [], "name": [], "host": [], "type": [] },
            "stringArray": names,
            "funcTable": {
                "length": (names.len()),
                "name": (Column(0..names.len())),
                "isJS": (all(names.len(), false)),
                "relevantForJS": (all(names.len(), false)),
                "resource": (all(names.len(), -1)),
                "fileName": (all(names.len(), ())),
                "lineNumber": (all(names.len(), ())),
                "columnNumber": (all(names.len(), ())),
            },
            "frameTable": {
                "length": count,
                "func": functions,
                "category": (Column(labels.map(category))),
                "subcategory": (all(count, 0)),
                "address": (all(count, -1)),
                "inlineDepth": (all(count, 0)),
                "innerWindowID": (all(count, 0)),
                "nativeSymbol": (all(count, ())),
                "line": (all(count, ())),
                "column": (all(count, ())),
            },
            "stackTable": {
                "length": (stacks.len()),
                "prefix": (Column(stacks.clone().map(|(callers, _)| callers))),
                "frame": (Column(stacks.map(|(_, frame)| frame))),
            },
            "samples": {
                "length": (samples.len()),
                "weightType": "samples",
                "stack": (Column(samples.clone().map(|sample| sample.stack))),
                "timeDeltas": (Column(gaps)),
                "weight": (Column(samples.clone().map(|sample| sample.weight))),
                "threadCPUDelta": (Column(samples.map(|sample| sample.busy_time / 1000))),
            },
        );
        Ok(())
    }
}
