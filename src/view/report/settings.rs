//! How a profile is to be shown, as text or in the browser.

use super::{CallGraph, Style};
use crate::perfdata::Header;
use crate::perfdata::features::Group;
use crate::profile::{CallOrder, CallTrees, Layout, Mode, Profile, Query};

/// Events that share a table.
#[derive(Clone, Debug, Default)]
pub struct EventGroup {
    /// Set by [`Settings::tables`].
    pub title: String,
    name: Option<String>,
    /// Indexes into the profile's events.
    pub events: Vec<usize>,
    pub is_group: bool,
}

impl EventGroup {
    /// For `--no-group`, where the other members get tables of their own.
    pub fn keep_only_leader(&mut self) {
        self.events.truncate(1);
        self.name = None;
    }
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
    /// Hide rows with fewer samples of their own.
    pub least_samples: u64,
    /// At most this many rows in a table, or below one row of a hierarchy.
    pub most_rows: Option<usize>,
    /// Whether percentages are of what the filters leave, not of all samples.
    pub relative: bool,
    /// Show only rows whose function's name contains this.
    pub symbol_filter: Option<String>,
    /// The filters that the title names: `--time` as it was given, and `--socket-filter`.
    pub time_slices: Option<String>,
    pub socket: Option<i32>,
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
            let events: Vec<usize> = (group.leader as usize..count).take(group.members as usize).collect();
            let name = Some(if group.name == Group::ANONYMOUS { "anon group" } else { &group.name }.to_owned());
            (events.len() > 1).then(|| EventGroup { name, events, is_group: true, ..Default::default() })
        });
        let mut groups: Vec<EventGroup> = recorded.collect();
        if groups.is_empty() && is_forced && count > 1 {
            groups.push(EventGroup { events: (0..count).collect(), is_group: true, ..Default::default() });
        }
        groups
    }

    /// One entry per table, in the order of the events.
    pub fn tables(&self, profile: &Profile) -> Vec<EventGroup> {
        let tables = (0..profile.events.len()).filter_map(|index| {
            let alone = || EventGroup { events: vec![index], ..Default::default() };
            let mut table =
                self.groups.iter().find(|group| group.events.contains(&index)).cloned().unwrap_or_else(alone);
            let is_first = table.events.first() == Some(&index);
            table.events.retain(|&member| !self.skip_empty || profile.events[member].sample_records > 0);
            let names: Vec<&str> = table.events.iter().map(|&member| profile.events[member].name.as_str()).collect();
            let names = names.join(", ");
            table.title = table.name.as_ref().map_or_else(|| names.clone(), |name| format!("{name} {{ {names} }}"));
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
        let trees = || CallTrees::new(self.order, self.call_graph.detail, self.full_source_paths);
        (has_stacks && self.call_graph.style != Style::None).then(trees)
    }
}
