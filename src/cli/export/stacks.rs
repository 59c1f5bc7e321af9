//! The options that `flamegraph` and `export` share: which samples, and what their stacks start with.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::cli::framework::Options;
use crate::cli::shared::{Input, Loaded, ProfileFlags};
use crate::notice;
use crate::profile::{Attribute, Profile, Spec, find_event};
use crate::view::flamegraph::{Root, Samples};

#[derive(Clone)]
pub struct StackChoice {
    pub profile: ProfileFlags,
    pub event: Option<String>,
    pub root: Option<Root>,
}

impl Default for StackChoice {
    fn default() -> Self {
        Self { profile: ProfileFlags { joins_hybrid: true, ..ProfileFlags::default() }, event: None, root: None }
    }
}

impl StackChoice {
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-e --event <event>", "Use the samples of this event", |flags, value| {
                value.text().map(|event| flags.event = Some(event.trim().to_owned()))
            })
            .value("--root <comm|pid|tid|none>", "What each stack starts with: comm by default", |flags, value| {
                flags.root = Some(match value.text()?.trim().to_lowercase().as_str() {
                    "comm" => Root::Comm,
                    "pid" => Root::Pid,
                    "tid" => Root::Tid,
                    "none" => Root::None,
                    other => bail!("'{other}' is not comm, pid, tid or none"),
                });
                Ok(())
            })
            .include(ProfileFlags::options(), |flags| &mut flags.profile)
            .flag("-q --quiet", "Print only errors", |flags, on| flags.profile.input.quiet = on)
    }

    /// Reads each `-i` into one profile. `complete` adds what the view needs.
    pub fn read(&self, complete: impl Fn(&mut Spec)) -> Result<Loaded> {
        ensure!(self.event.is_none() || !self.profile.wall, "-e does not go with --wall, which joins two events");
        let input = self.profile.open_first()?;
        let mut spec = self.profile.spec(&input.session.header)?;
        if self.profile.wall {
            spec.require(Attribute::Waiting);
        }
        complete(&mut spec);
        input.warm_kernel();
        self.profile.read(input, &spec, Input::with_progress)
    }

    /// The same choice, for one other recording.
    pub fn with_input(&self, path: &Path) -> Self {
        let mut choice = self.clone();
        choice.profile.input.paths = vec![path.to_owned()];
        choice
    }

    /// The event that was named, or else all that have samples. There is at least one.
    pub fn events(&self, profile: &Profile) -> Result<Vec<usize>> {
        let mut events: Vec<usize> = match self.event.as_deref() {
            Some(name) => vec![named_event(profile, name)?],
            None => (0..profile.events.len()).collect(),
        };
        events.retain(|&event| Samples { profile, event }.buckets().next().is_some());
        if events.is_empty() {
            let of_event = self.event.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
            bail!("no samples{of_event} were recorded, or none pass the filters");
        }
        Ok(events)
    }

    /// For views of one event. It says which others there are.
    pub fn one_event<'a>(&self, profile: &'a Profile) -> Result<Samples<'a>> {
        let event = self.events(profile)?[0];
        // Also those that the filters have emptied, so that no filter changes the event unnoticed.
        let others = profile.events.iter().enumerate().filter(|&(other, it)| other != event && it.sample_records > 0);
        let others: Vec<&str> = others.map(|(_, other)| other.name.as_str()).collect();
        if !others.is_empty() && self.event.is_none() && !self.profile.input.quiet {
            let name = &profile.events[event].name;
            let has_waits = others.iter().chain([&name.as_str()]).any(|name| name.starts_with("offcpu-time"));
            let hint = if has_waits { ", and --wall joins running and waiting" } else { "" };
            notice!("rperf: using the samples of {name}; -e picks from {}{hint}", others.join(", "));
        }
        Ok(Samples { profile, event })
    }
}

pub fn named_event(profile: &Profile, name: &str) -> Result<usize> {
    let Some(event) = find_event(&profile.events, name) else {
        let names: Vec<&str> = profile.events.iter().map(|event| event.name.as_str()).collect();
        bail!("the recording has no event '{name}', only {}", names.join(", "));
    };
    Ok(event)
}
