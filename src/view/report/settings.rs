//! How a profile is to be shown, as text or in the browser.

use super::{CallGraph, Style};
use crate::perfdata::Header;
use crate::profile::{CallOrder, CallTrees, Layout, Mode, Profile, Query};
use crate::view::header::group_name;

/// Events that share a table.
#[derive(Clone, Debug)]
pub struct EventGroup {
    pub title: String,
    /// Indexes into the profile's events.
    pub events: Vec<usize>,
    pub is_group: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub layout: Layout,
    pub mode: Mode,
    pub call_graph: CallGraph,
    pub order: CallOrder,
    pub hierarchy: bool,
    /// Groups of events. An event that is in none has a table of its own.
    pub groups: Vec<EventGroup>,
    /// The place in its group of the event that orders the rows.
    pub leading_event: usize,
    /// Leave out events that have no samples.
    pub skip_empty: bool,
    /// Indexes of keys that a filter has narrowed to one value, with that value.
    pub elided: Vec<(usize, String)>,
    pub percent_limit: f64,
    /// Whether percentages are of what the filters leave, not of all samples.
    pub relative: bool,
    /// Show only rows whose function's name contains this.
    pub symbol_filter: Option<String>,
    pub separator: Option<String>,
    /// One per column. Zero fits the column to its contents.
    pub widths: Vec<usize>,
    pub full_source_paths: bool,
    pub color: bool,
    pub quiet: bool,
    pub verbose: bool,
}

impl Settings {
    /// The recording's groups, or all events as one if `is_forced` and it has none.
    pub fn groups_of(header: &Header, is_forced: bool) -> Vec<EventGroup> {
        let count = header.events.len();
        let recorded = header.features.groups.iter().filter_map(|group| {
            let events = (group.leader as usize..count).take(group.members as usize).collect::<Vec<_>>();
            (events.len() > 1).then(|| EventGroup { title: group_name(header, group), events, is_group: true })
        });
        let mut groups: Vec<EventGroup> = recorded.collect();
        if groups.is_empty() && is_forced && count > 1 {
            let names: Vec<&str> = header.events.iter().map(|event| event.name.as_str()).collect();
            groups.push(EventGroup { title: names.join(", "), events: (0..count).collect(), is_group: true });
        }
        groups
    }

    /// One entry per table, in the order of the events.
    pub fn tables(&self, profile: &Profile) -> Vec<EventGroup> {
        let tables = profile.events.iter().enumerate().filter_map(|(index, event)| {
            let alone = || EventGroup { title: event.name.clone(), events: vec![index], is_group: false };
            let mut table =
                self.groups.iter().find(|group| group.events.contains(&index)).cloned().unwrap_or_else(alone);
            let is_first = table.events.first() == Some(&index);
            table.events.retain(|&member| !self.skip_empty || profile.events[member].sample_records > 0);
            (is_first && !table.events.is_empty()).then_some(table)
        });
        tables.collect()
    }

    pub fn query<'a>(&'a self, events: &'a [usize]) -> Query<'a> {
        let leading_event = if self.leading_event < events.len() { self.leading_event } else { 0 };
        Query { leading_event, callers_first: self.call_graph.style != Style::None, ..Query::new(&self.layout, events) }
    }

    /// `None` if no trees are to be shown.
    pub fn call_trees(&self, profile: &Profile) -> Option<CallTrees> {
        let has_stacks = profile.events.iter().any(|event| event.has_stacks) && self.mode != Mode::Branch;
        let trees = || CallTrees::new(profile, self.order, self.call_graph.detail, self.full_source_paths);
        (has_stacks && self.call_graph.style != Style::None).then(trees)
    }
}
