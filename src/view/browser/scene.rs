//! What all views show: one event of a profile, narrowed by zooms and a filter.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::sync::Arc;

use hashbrown::HashMap;
use ratatui::text::Span;

use super::style;
use crate::perfdata::CpuMode;
use crate::profile::{Aspect, Attribute, Bucket, CallTrees, ContextId, FrameId, FrameRef, Key, KeyKind, Profile};
use crate::view::report::{EventGroup, Settings};

/// What a zoom keeps. It holds no ids, so it outlives a profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zoom {
    Dso(String),
    Kernel,
    Command(String),
    /// A thread, process or socket, with the text that names it.
    Numbered(Attribute, u64, String),
}

impl Zoom {
    pub fn admits(&self, profile: &Profile, context: ContextId, frame: FrameId) -> bool {
        match self {
            Self::Dso(name) => profile.frame(frame).dso_name() == name,
            Self::Kernel => profile.frame(frame).mode() == CpuMode::Kernel,
            Self::Command(name) => profile.text(context, &Attribute::Comm) == Some(name),
            Self::Numbered(attribute, number, _) => profile.number(context, attribute) == Some(*number),
        }
    }

    pub fn is_about_code(&self) -> bool {
        matches!(self, Self::Dso(_) | Self::Kernel)
    }

    /// Whether the samples of a row with these keys are all inside the zoom or all outside it.
    pub fn follows(&self, keys: &[Key]) -> bool {
        let has = |attribute: &Attribute| keys.iter().any(|key| key.kind == KeyKind::Plain(attribute.clone()));
        match self {
            Self::Dso(_) | Self::Kernel => names_dso(keys),
            Self::Command(_) => has(&Attribute::Comm),
            Self::Numbered(attribute, ..) => has(attribute),
        }
    }

    /// Zooms of one kind replace each other.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Dso(_) | Self::Kernel => "DSO",
            Self::Numbered(Attribute::Socket, ..) => "Socket",
            Self::Command(_) | Self::Numbered(..) => "Thread",
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Dso(name) | Self::Command(name) | Self::Numbered(_, _, name) => name,
            Self::Kernel => "the kernel",
        }
    }
}

/// What these keys show of the place that a row's frame stands for.
fn aspects(keys: &[Key]) -> impl Iterator<Item = Aspect> {
    keys.iter().filter_map(|key| match key.kind {
        KeyKind::Code(aspect) | KeyKind::Place(Attribute::BranchTo, aspect) => Some(aspect),
        _ => None,
    })
}

pub fn names_dso(keys: &[Key]) -> bool {
    aspects(keys).any(|aspect| matches!(aspect, Aspect::Dso | Aspect::Symbol))
}

pub fn names_function(keys: &[Key]) -> bool {
    aspects(keys).any(|aspect| matches!(aspect, Aspect::Symbol | Aspect::SymbolOffset | Aspect::SourceLine))
}

/// A function, known by content, so that it can be found again in a later profile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub label: String,
    pub dso: String,
}

impl Name {
    pub fn of(frame: FrameRef<'_>) -> Self {
        Self { label: frame.label().into_owned(), dso: frame.dso_name().to_owned() }
    }

    pub fn is(&self, frame: FrameRef<'_>) -> bool {
        frame.dso_name() == self.dso && frame.label() == self.label
    }
}

pub struct Scene {
    pub profile: Arc<Profile>,
    pub settings: Settings,
    pub group: EventGroup,
    /// `None` without call stacks.
    pub trees: Option<CallTrees>,
    /// The oldest first.
    pub zooms: Vec<Zoom>,
    /// Part of a name, in any case.
    pub filter: String,
    /// Whether call trees name each function's binary.
    pub shows_dsos: bool,
}

impl Scene {
    /// Those of the first event that are inside the zooms for which `applies` holds.
    pub fn buckets(&self, applies: fn(&Zoom) -> bool) -> impl Iterator<Item = Bucket<'_>> {
        self.profile.buckets().filter(move |bucket| {
            let admits = |zoom: &Zoom| !applies(zoom) || zoom.admits(&self.profile, bucket.context, bucket.leaf);
            self.group.events.first() == Some(&self.profile.event_of(bucket.context)) && self.zooms.iter().all(admits)
        })
    }

    /// The period of all samples of the first event.
    pub fn period(&self) -> u64 {
        self.group.events.first().map_or(0, |&event| self.profile.events[event].total.period)
    }

    /// The zoom into the thread of a context, as finely as the keys tell threads apart.
    pub fn thread_of(&self, context: ContextId, keys: &[Key]) -> Option<Zoom> {
        let numbered = |attribute: Attribute| {
            let id = self.profile.number(context, &attribute)?;
            let name = format!("{}({})", self.profile.thread_name(id as i32).unwrap_or_default(), id as i32);
            Some(Zoom::Numbered(attribute, id, name))
        };
        let command = self.profile.text(context, &Attribute::Comm).map(|name| Zoom::Command(name.to_owned()));
        [numbered(Attribute::Tid), numbered(Attribute::Pid), command].into_iter().flatten().find(|it| it.follows(keys))
    }

    /// The zoom into the command that spends the most time in frames that match, or below them.
    pub fn busiest_command(&self, matches: impl Fn(FrameRef<'_>) -> bool) -> Option<Zoom> {
        let is_wanted: Vec<bool> = self.profile.frame_ids().map(|id| matches(self.profile.frame(id))).collect();
        let mut periods = HashMap::<&str, u64>::new();
        for bucket in self.buckets(|zoom| !zoom.is_about_code()) {
            if [bucket.leaf].iter().chain(bucket.stack).any(|frame| is_wanted[frame.index()]) {
                let sum = periods.entry(self.profile.text(bucket.context, &Attribute::Comm)?).or_default();
                *sum = sum.saturating_add(bucket.weight.period);
            }
        }
        periods.into_iter().max_by_key(|&(name, period)| (period, name)).map(|(name, _)| Zoom::Command(name.to_owned()))
    }

    /// A frame as call trees show it.
    pub fn label(&self, frame: FrameId) -> Span<'static> {
        let frame = self.profile.frame(frame);
        let label = self.trees.as_ref().map_or_else(|| frame.label(), |trees| trees.label(frame));
        let text = if self.shows_dsos { format!("{label} {}", frame.dso_name()) } else { label.into_owned() };
        Span::styled(text, if frame.mode() == CpuMode::Kernel { style::KERNEL } else { style::PLAIN })
    }
}

/// Writes text to the first of these files that does not exist yet, and says how that went.
pub fn save(names: impl Iterator<Item = String>, text: &str) -> String {
    for name in names {
        match File::create_new(&name).and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return format!("Cannot write {name}: {error}"),
            Ok(()) => return format!("{name} written"),
        }
    }
    "Cannot write: every name is taken".to_owned()
}
