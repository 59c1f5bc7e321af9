//! The options that choose events, for every command that opens them.

use anyhow::{Result, ensure};

use crate::cli::framework::Options;
use crate::event::{self, Event};
use crate::perfdata::attr::kind;

/// The events named so far. Empty if the user named none.
#[derive(Default)]
pub struct Selection {
    pub events: Vec<Event>,
    /// Where the events of the last `-e` start.
    latest: usize,
}

impl Selection {
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-e --event <event>", "Events, separated by commas; 'rperf list' shows them", |selection, value| {
                selection.add(value.text()?)
            })
            .value(
                "--filter <filter>",
                "A condition on the fields of the tracepoints just named",
                |selection, value| selection.filter(value.text()?),
            )
    }

    pub fn add(&mut self, specification: &str) -> Result<()> {
        self.latest = self.events.len();
        self.events.extend(event::parse(specification)?);
        ensure!(self.events.len() <= event::MOST_EVENTS, "more than {} events", event::MOST_EVENTS);
        Ok(())
    }

    /// Adds a condition to the tracepoints of the last `-e`.
    pub fn filter(&mut self, condition: &str) -> Result<()> {
        let latest = self.events[self.latest..].iter_mut();
        let mut tracepoints = latest.filter(|event| event.attr.kind == kind::TRACEPOINT).peekable();
        ensure!(tracepoints.peek().is_some(), "it must follow an -e that names a tracepoint");
        for event in tracepoints {
            let earlier = event.filter.take();
            event.filter =
                Some(earlier.map_or_else(|| condition.to_owned(), |old| format!("({old}) && ({condition})")));
        }
        Ok(())
    }
}
