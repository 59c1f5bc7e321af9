//! Reading one or more recordings into a profile.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{FilterFlags, Input, InputFlags, Reading};
use crate::cli::framework::{Options, abandon};
use crate::perfdata::{Header, SampleType};
use crate::pipeline::{Plan, Session, Totals};
use crate::profile::{Attribute, Collector, EventMap, Profile, Spec};

#[derive(Clone, Default)]
pub struct ProfileFlags {
    pub input: InputFlags,
    pub filter: FilterFlags,
    pub stacks: StackFlags,
    pub wall: bool,
    /// Whether the events of a hybrid CPU's kinds of core are one. No option sets it.
    pub joins_hybrid: bool,
}

/// Options that shape stacks, wherever they come from.
#[derive(Clone, Default)]
pub struct StackFlags {
    max_stack: Option<usize>,
    no_inline: bool,
    hide_unnamed: bool,
    ignore_callees: Option<regex_lite::Regex>,
}

impl StackFlags {
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("--max-stack <n>", "Keep at most this many frames of each stack", |flags, value| {
                value.number().map(|depth| flags.max_stack = Some(depth))
            })
            .flag("--inline", "Show inlined functions as frames (default)", |flags, on| flags.no_inline = !on)
            .flag("-U --hide-unresolved", "Leave out samples and frames with no name", |flags, on| {
                flags.hide_unnamed = on;
            })
            .value("--ignore-callees <regex>", "Count what matching functions call as their own", |flags, value| {
                flags.ignore_callees = Some(regex_lite::Regex::new(value.text()?)?);
                Ok(())
            })
    }

    pub fn apply(&self, spec: &mut Spec) {
        spec.max_stack = self.max_stack.unwrap_or(usize::MAX);
        spec.inline_frames = !self.no_inline;
        spec.hide_unnamed = self.hide_unnamed;
        spec.ignore_callees.clone_from(&self.ignore_callees);
    }
}

impl ProfileFlags {
    /// The input, filter and stack options, and `--wall`.
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .include(InputFlags::options(), |flags| &mut flags.input)
            .include(FilterFlags::options(), |flags| &mut flags.filter)
            .include(StackFlags::options(), |flags| &mut flags.stacks)
            .flag("--wall", "Show running and waiting as one profile; needs record --off-cpu", |flags, on| {
                flags.wall = on
            })
    }

    /// The first recording. The others are opened by [`Self::read`].
    pub fn open_first(&self) -> Result<Input> {
        self.input.open_path(&self.input.paths()[0])
    }

    /// What the options ask of a profile. The command adds what it needs itself.
    pub fn spec(&self, header: &Header) -> Result<Spec> {
        let events = match (self.wall, self.joins_hybrid) {
            (true, _) => EventMap::wall_clock(header)?,
            (_, true) => EventMap::joining_hybrid(header),
            _ => EventMap::separate(header),
        };
        let mut spec = Spec { filter: self.filter.resolve(header)?.0, splits_waits: self.wall, ..Spec::new(events) };
        self.stacks.apply(&mut spec);
        Ok(spec)
    }

    /// Reads `first`, then each further `-i`, into one profile. `prepare` can wrap each input, to show progress.
    pub fn read(&self, first: Input, spec: &Spec, prepare: impl Fn(Input) -> Input) -> Result<Loaded> {
        let mut loaded = self.read_one(prepare(first), spec)?;
        for path in &self.input.paths()[1..] {
            let input = prepare(self.input.open_path(path)?);
            let own = self.adapt(spec, &loaded.session.header, &input.session.header);
            let next = self.read_one(input, &own.with_context(|| format!("cannot add {}", path.display()))?)?;
            loaded.profile.merge_recording(next.profile);
            loaded.readings.extend(next.readings);
        }
        Ok(loaded)
    }

    /// The spec that was made for the first recording, for another.
    fn adapt(&self, spec: &Spec, first: &Header, other: &Header) -> Result<Spec> {
        for (field, what) in [(SampleType::CALLCHAIN, "call chains"), (SampleType::BRANCH_STACK, "branch stacks")] {
            let has = |header: &Header| header.events.iter().any(|event| event.attr.sample_type.contains(field));
            ensure!(has(first) == has(other), "either it or the first recording lacks {what}, so they do not add up");
        }
        let Spec { events, filter, .. } = self.spec(other)?;
        let mut own = Spec { events, filter, ..spec.clone() };
        for attribute in &mut own.attributes {
            if let Attribute::Field(field) = attribute {
                let name = &first.events[field.event].name;
                field.event = other.events.iter().position(|event| event.name == *name).unwrap_or(usize::MAX);
            }
        }
        Ok(own)
    }

    /// Reads just this recording.
    pub fn read_one(&self, input: Input, spec: &Spec) -> Result<Loaded> {
        let Input { session, blocks, reading } = input;
        let switch = self.filter.resolve(&session.header)?.1;
        let plan = Plan { switch, batch_bytes: usize::MAX, ..Plan::default() };
        let collector = Collector::new(&session, spec)?;
        let totals = crate::pipeline::run(&session, blocks, &plan, &collector, |()| Ok(()))?.totals;
        Ok(Loaded { profile: collector.take(), readings: vec![(reading, totals)], session: session.clone() })
    }
}

pub struct Loaded {
    pub profile: Profile,
    /// That of the first recording.
    pub session: Arc<Session>,
    pub readings: Vec<(Reading, Totals)>,
}

impl Loaded {
    pub fn lost_samples(&self) -> u64 {
        self.readings.iter().fold(0, |sum, (_, totals)| sum.saturating_add(totals.lost_samples()))
    }

    /// Call after the output: see [`Reading::finish`].
    pub fn finish(self) -> Result<()> {
        abandon(self.profile);
        self.readings.into_iter().try_for_each(|(reading, totals)| reading.finish(totals))
    }
}
