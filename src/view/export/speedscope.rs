//! speedscope's JSON: a table of frames, and weighted stacks for each event.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::EXPORTER;
use crate::profile::Profile;
use crate::view::flamegraph::{Kind, Label, Labels, Root, Samples, Stacks};

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    exporter: &'a str,
    shared: Shared<'a>,
    profiles: Vec<Sampled<'a>>,
}

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    name: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "sampled", rename_all = "camelCase")]
struct Sampled<'a> {
    name: &'a str,
    unit: &'a str,
    start_value: u64,
    end_value: u64,
    /// Outermost first.
    samples: Vec<Vec<u32>>,
    weights: Vec<u64>,
}

pub fn write(out: &mut dyn Write, profile: &Profile, events: &[usize], root: Root) -> Result<()> {
    let labels = Labels::new(&[profile], root, |label| Label { kind: Kind::User, ..label });
    // Frames are numbered as they are used, since the profile may hold others.
    let (mut frames, mut numbers) = (Vec::new(), vec![None; labels.list.len()]);
    let mut number = |&label: &u32| {
        *numbers[label as usize].get_or_insert_with(|| {
            frames.push(Frame { name: &labels.list[label as usize].name });
            frames.len() as u32 - 1
        })
    };
    let mut profiles = Vec::new();
    for event in events.iter().map(|&event| Samples { profile, event }) {
        let mut stacks = Stacks::default();
        for bucket in event.buckets() {
            stacks.push(0, bucket.weight, |frames| labels.write(0, &bucket, frames));
        }
        let (samples, weights): (_, Vec<u64>) = stacks
            .sorted()
            .map(|stack| (stack.frames.iter().map(&mut number).collect(), stack.weight(0).period))
            .unzip();
        profiles.push(Sampled {
            name: &event.summary().name,
            unit: if event.summary().counts_time { "nanoseconds" } else { "none" },
            start_value: 0,
            end_value: weights.iter().fold(0, |sum, &weight| sum.saturating_add(weight)),
            samples,
            weights,
        });
    }
    let schema = "https://www.speedscope.app/file-format-schema.json";
    super::write_json(out, &File { schema, exporter: EXPORTER, shared: Shared { frames }, profiles })
}
