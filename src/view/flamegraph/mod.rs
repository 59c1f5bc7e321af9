//! Flame graphs, and the labelled stacks that they and the exports are made of.

mod labels;
mod layout;
mod stacks;
mod svg;

use std::io::Write;

use anyhow::Result;

pub use self::labels::{Kind, Label, Labels, Root, frames_of, is_waiting};
pub use self::stacks::{Stack, Stacks, rank};
use crate::profile::{Bucket, EventSummary, Profile};

/// The columns of the drawn recording, and of the one that it is compared with.
const NEW: usize = 0;
const OLD: usize = 1;

/// One event of a profile.
#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub profile: &'a Profile,
    pub event: usize,
}

impl<'a> Samples<'a> {
    pub fn summary(self) -> &'a EventSummary {
        &self.profile.events[self.event]
    }

    pub fn buckets(self) -> impl Iterator<Item = Bucket<'a>> {
        self.profile.buckets().filter(move |bucket| self.profile.event_of(bucket.context) == self.event)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub title: Option<String>,
    pub root: Root,
    /// Merge stacks from the sampled function on, and hang them from the top.
    pub reverse: bool,
    /// The least share of the whole, in percent, that gets a frame.
    pub min_percent: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { title: None, root: Root::default(), reverse: false, min_percent: 0.01 }
    }
}

/// Writes the SVG. With `old`, colours show how each frame's share has changed since then.
pub fn write(out: &mut dyn Write, new: Samples<'_>, old: Option<Samples<'_>>, settings: &Settings) -> Result<()> {
    let sources: Vec<Samples<'_>> = [new].into_iter().chain(old).collect();
    let profiles: Vec<&Profile> = sources.iter().map(|source| source.profile).collect();
    // A function is the same one in two builds, even if only one of them inlines it.
    let labels = Labels::new(&profiles, settings.root, |label| match label.kind {
        Kind::Inlined if old.is_some() => Label { kind: Kind::User, ..label },
        _ => label,
    });
    let mut stacks = Stacks::default();
    for (column, source) in sources.iter().enumerate() {
        for bucket in source.buckets() {
            stacks.push(column, bucket.weight, |frames| {
                let start = frames.len();
                labels.write(column, &bucket, frames);
                if settings.reverse {
                    frames[start..].reverse();
                }
            });
        }
    }
    let graph = layout::Graph::new(&stacks.sorted().collect::<Vec<_>>(), settings.min_percent);
    let (event, is_comparison) = (new.summary(), old.is_some());
    Ok(svg::Drawing { graph: &graph, labels: &labels.list, event, is_comparison, settings }.write(out)?)
}
