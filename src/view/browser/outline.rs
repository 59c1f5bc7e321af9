//! The rows of a table and their call trees, as one tree whose nodes open and close. Nodes are made when first shown.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::scene::{Scene, Zoom};
use crate::profile::{
    Aspect, Bucket, CallNode, Column, FrameId, Key, KeyKind, Measure, Profile, Query, Row, Table, Weight,
};
use crate::view::report::{Base, Columns, Style, level_key_counts, lineage};

/// The one table, or one of those of a hierarchy.
pub struct Level {
    pub table: Table,
    pub columns: Columns,
    /// Its own keys. Those before them tell its rows apart too.
    pub keys: Range<usize>,
    nodes: Range<usize>,
}

pub enum Entry {
    Row {
        level: usize,
        row: Row,
    },
    /// Where stacks part. `whole` is what its percentage is of, if not of the table.
    Branch {
        call: Box<CallNode>,
        whole: Option<u64>,
    },
    /// A frame that all stacks of its branch go on to.
    Step(FrameId),
    /// The branches below the threshold.
    Rest {
        calls: Vec<CallNode>,
        total: Weight,
        whole: Option<u64>,
    },
}

pub struct Node {
    pub entry: Entry,
    pub parent: Option<usize>,
    /// Counted from the top of the hierarchy, or from the row of a call tree.
    pub depth: usize,
    pub is_open: bool,
    children: Option<Range<usize>>,
    is_filtered: bool,
}

pub struct Outline {
    pub profile: Arc<Profile>,
    pub levels: Vec<Level>,
    /// The rows, level by level, and then the nodes of call trees.
    pub nodes: Vec<Node>,
    /// The nodes that are shown, from top to bottom.
    pub lines: Vec<usize>,
    /// The zooms that the tables were built with. The others only hide rows.
    narrowing: Vec<Zoom>,
    /// For each row of the last level, what the filter looks in.
    names: Vec<String>,
}

fn narrowing(scene: &Scene) -> Vec<Zoom> {
    let changes_sums = |zoom: &&Zoom| scene.settings.hierarchy || !zoom.follows(&scene.settings.layout.keys);
    scene.zooms.iter().filter(changes_sums).cloned().collect()
}

impl Outline {
    pub fn new(scene: &Scene) -> Self {
        let Scene { profile, settings, group, .. } = scene;
        let (layout, narrowing) = (&settings.layout, narrowing(scene));
        let include = |bucket: &Bucket<'_>| narrowing.iter().all(|it| it.admits(profile, bucket.context, bucket.leaf));
        let is_nested = settings.hierarchy && !layout.keys.is_empty();
        let (mut levels, mut nodes) = (Vec::<Level>::new(), Vec::<Node>::new());
        for key_count in if is_nested { level_key_counts(layout) } else { vec![layout.keys.len()] } {
            let table =
                Table::build(profile, &Query { key_count, include: Some(&include), ..settings.query(&group.events) });
            let mut columns = Columns::new(profile, settings, &table, &group.events, key_count);
            let is_blank = |key: usize| matches!(layout.keys[key].kind, KeyKind::Blank(_));
            columns.list.retain(|sized| !matches!(sized.column, Column::Key(key) if is_blank(key)));
            columns.narrow_counts(&table);

            let (first_key, start) = (levels.last().map_or(0, |above| above.keys.end), nodes.len());
            let parents: HashMap<Vec<u32>, usize> = (levels.last().into_iter())
                .flat_map(|above| above.nodes.clone().map(move |node| (above, node)))
                .filter_map(|(above, node)| Some((lineage(&above.table, layout, first_key, nodes[node].row()?), node)))
                .collect();
            nodes.extend(table.rows.iter().map(|&row| {
                let parent = parents.get(&lineage(&table, layout, first_key, &row)).copied();
                Node::new(Entry::Row { level: levels.len(), row }, parent, levels.len())
            }));
            nodes[start..].sort_by_key(|node| node.parent);
            for child in start..nodes.len() {
                if let Some(parent) = nodes[child].parent {
                    nodes[parent].children.get_or_insert(child..child).end = child + 1;
                }
            }
            levels.push(Level { table, columns, keys: first_key..key_count, nodes: start..nodes.len() });
        }
        let mut outline =
            Self { profile: profile.clone(), levels, nodes, lines: Vec::new(), narrowing, names: Vec::new() };
        outline.filter(scene);
        outline
    }

    /// Whether its tables still hold for the scene's zooms.
    pub fn suits(&self, scene: &Scene) -> bool {
        self.narrowing == narrowing(scene)
    }

    fn last_level(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    /// Makes what the filter looks in, unless that has been done.
    pub fn list_names(&mut self, scene: &Scene) {
        if self.names.is_empty() {
            let keys = searched_keys(&scene.settings.layout.keys);
            let rows = self.nodes[self.last_level().nodes.clone()].par_iter().filter_map(Node::row);
            self.names = rows.map(|row| self.cells(keys.iter().copied(), row).to_lowercase()).collect();
        }
    }

    /// Hides the rows that are outside the zooms or the filter, and sets what percentages are of.
    pub fn filter(&mut self, scene: &Scene) {
        let (leaves, wanted) = (self.last_level().nodes.clone(), scene.filter.to_lowercase());
        if !wanted.is_empty() {
            self.list_names(scene);
        }
        let (finder, keys) = (memchr::memmem::Finder::new(&wanted), &scene.settings.layout.keys);
        let zooms: Vec<&Zoom> = scene.zooms.iter().filter(|zoom| zoom.follows(keys)).collect();
        self.nodes[..leaves.end].iter_mut().for_each(|node| node.is_filtered = true);
        let mut kept = vec![Base { period: 0, latency: 0, samples: 0 }; scene.group.events.len()];
        for (place, leaf) in leaves.enumerate() {
            let Some(&row) = self.nodes[leaf].row() else { continue };
            let is_inside = zooms.iter().all(|zoom| zoom.admits(&self.profile, row.context, row.frame));
            let is_named = wanted.is_empty() || finder.find(self.names[place].as_bytes()).is_some();
            let mut next = (is_inside && is_named).then_some(leaf);
            for (member, base) in kept.iter_mut().enumerate().filter(|_| next.is_some() && scene.settings.relative) {
                let sum = |measure| self.last_level().table.sum(&row, member, measure);
                base.period = base.period.saturating_add(sum(Measure::Overhead));
                base.latency = base.latency.saturating_add(sum(Measure::Latency));
                base.samples += sum(Measure::Samples);
            }
            while let Some(node) = next {
                (self.nodes[node].is_filtered, next) = (false, self.nodes[node].parent);
            }
        }
        if !scene.settings.relative {
            kept = Base::of(&self.profile, &scene.settings, &self.last_level().table, &scene.group.events);
        }
        self.levels.iter_mut().for_each(|level| level.columns.bases.clone_from(&kept));
        self.flatten(scene);
    }

    fn cells<'a>(&self, keys: impl Iterator<Item = &'a Key>, row: &Row) -> String {
        let mut text = String::new();
        for key in keys {
            key.cell(&self.profile, row.context, row.frame).write(usize::MAX, &mut text);
            text.push('\n');
        }
        text
    }

    /// The period that percentages are of.
    pub fn base(&self) -> u64 {
        self.last_level().columns.bases[0].period
    }

    /// Lists the lines anew.
    pub fn flatten(&mut self, scene: &Scene) {
        let settings = &scene.settings;
        let is_shown = |&node: &usize| match &self.nodes[node] {
            Node { is_filtered: true, .. } => false,
            Node { entry: Entry::Row { level, row }, .. } => {
                let Level { table, columns, .. } = &self.levels[*level];
                columns.percent(table, row) >= settings.percent_limit
                    && table.sum(row, 0, Measure::Samples) >= settings.least_samples
            }
            _ => true,
        };
        let (mut lines, mut pending) = (Vec::new(), Vec::new());
        for top in self.levels[0].nodes.clone().filter(is_shown).take(settings.most_rows.unwrap_or(usize::MAX)) {
            pending.push(top);
            while let Some(node) = pending.pop() {
                lines.push(node);
                if self.nodes[node].is_open {
                    pending.extend(self.children(node).rev().filter(is_shown));
                }
            }
        }
        self.lines = lines;
    }

    pub fn children(&self, node: usize) -> Range<usize> {
        self.nodes[node].children.clone().unwrap_or_default()
    }

    pub fn can_open(&self, scene: &Scene, node: usize) -> bool {
        match (&self.nodes[node].children, &self.nodes[node].entry) {
            (Some(children), _) => !children.is_empty(),
            (_, Entry::Row { .. }) => scene.trees.is_some(),
            (_, Entry::Branch { call, .. }) => call.has_children(),
            (_, Entry::Step(_)) => false,
            (_, Entry::Rest { .. }) => true,
        }
    }

    /// Opens nodes, and below them those for which `goes_on` holds.
    pub fn open(&mut self, scene: &Scene, mut nodes: Vec<usize>, goes_on: impl Fn(&Self, usize) -> bool) {
        while !nodes.is_empty() {
            nodes.retain(|&node| self.can_open(scene, node));
            self.grow(scene, &nodes);
            nodes.iter().for_each(|&node| self.nodes[node].is_open = true);
            nodes = nodes.iter().flat_map(|&node| self.children(node)).filter(|&child| goes_on(self, child)).collect();
        }
    }

    /// Whether opening everything opens this node too: what the text report would show of it is not empty.
    pub fn is_notable(&self, scene: &Scene, node: usize) -> bool {
        match &self.nodes[node].entry {
            Entry::Row { level, row } if level + 1 == self.levels.len() => {
                self.levels[*level].table.tree_period(row) >= least(scene, self.base())
            }
            Entry::Rest { .. } => false,
            _ => true,
        }
    }

    /// Closes a node and all below it.
    pub fn close(&mut self, node: usize) {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            self.nodes[node].is_open = false;
            pending.extend(self.children(node));
        }
    }

    pub fn top_nodes(&self) -> impl Iterator<Item = usize> {
        self.levels[0].nodes.clone().filter(|&node| !self.nodes[node].is_filtered)
    }

    /// Makes the children of those nodes that have none yet.
    fn grow(&mut self, scene: &Scene, nodes: &[usize]) {
        let Some(trees) = &scene.trees else { return };
        let bare: Vec<usize> = nodes.iter().copied().filter(|&node| self.nodes[node].children.is_none()).collect();
        let rows: Vec<Row> = bare.iter().filter_map(|&node| self.nodes[node].row().copied()).collect();
        let roots = (!rows.is_empty()).then(|| self.last_level().table.tree_roots(&self.profile, trees, &rows));
        let mut roots = roots.into_iter().flatten();
        for node in bare {
            let (base, mut entries) = (self.base(), Vec::new());
            match &mut self.nodes[node].entry {
                Entry::Row { .. } => entries.extend(
                    roots
                        .next()
                        .into_iter()
                        .flat_map(|it| branches(scene, base, &it, trees.children(&self.profile, &it))),
                ),
                Entry::Branch { call, .. } => {
                    let mut last = CallNode::clone(call);
                    while trees.descend(&self.profile, &mut last) {
                        entries.push(Entry::Step(last.frame));
                    }
                    entries.extend(branches(scene, base, call, trees.children(&self.profile, &last)));
                }
                Entry::Rest { calls, whole, .. } => {
                    entries.extend(calls.iter().map(|call| Entry::Branch { call: call.clone().into(), whole: *whole }));
                }
                Entry::Step(_) => {}
            }
            let (start, depth) = (self.nodes.len(), self.nodes[node].depth + 1);
            self.nodes.extend(entries.into_iter().map(|entry| Node::new(entry, Some(node), depth)));
            self.nodes[node].children = Some(start..self.nodes.len());
        }
    }

    /// The node, and those above it.
    pub fn ancestry(&self, node: usize) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&self.nodes[node]), |node| node.parent.map(|parent| &self.nodes[parent]))
    }

    /// Equal for the nodes of two outlines that stand for the same thing.
    pub fn identity(&self, scene: &Scene, node: usize) -> u64 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        for node in self.ancestry(node) {
            match &node.entry {
                Entry::Row { level, row } => {
                    let keys = &scene.settings.layout.keys[self.levels[*level].keys.clone()];
                    self.cells(keys.iter(), row).hash(&mut hasher);
                }
                _ => node.frame().map(|frame| self.profile.frame(frame).label()).hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    /// Opens what is open in an earlier outline.
    pub fn reopen(&mut self, scene: &Scene, earlier: &Self) {
        let open = (0..earlier.nodes.len()).filter(|&node| earlier.nodes[node].is_open);
        let open: HashSet<u64> = open.map(|node| earlier.identity(scene, node)).collect();
        if !open.is_empty() {
            let was_open = |outline: &Self, node| open.contains(&outline.identity(scene, node));
            self.open(scene, self.levels[0].nodes.clone().filter(|&node| was_open(self, node)).collect(), was_open);
            self.flatten(scene);
        }
    }
}

impl Node {
    fn new(entry: Entry, parent: Option<usize>, depth: usize) -> Self {
        Self { entry, parent, depth, is_open: false, children: None, is_filtered: false }
    }

    pub fn row(&self) -> Option<&Row> {
        if let Entry::Row { row, .. } = &self.entry { Some(row) } else { None }
    }

    pub fn frame(&self) -> Option<FrameId> {
        match &self.entry {
            Entry::Row { row, .. } => Some(row.frame),
            Entry::Branch { call, .. } => Some(call.frame),
            Entry::Step(frame) => Some(*frame),
            Entry::Rest { .. } => None,
        }
    }
}

/// Those that name functions, or else all.
fn searched_keys(keys: &[Key]) -> Vec<&Key> {
    let is_symbol = |key: &Key| matches!(key.kind, KeyKind::Code(Aspect::Symbol) | KeyKind::Place(_, Aspect::Symbol));
    keys.iter().filter(|key| is_symbol(key) || !keys.iter().any(is_symbol)).collect()
}

fn least(scene: &Scene, whole: u64) -> u64 {
    (whole as f64 * scene.settings.call_graph.threshold / 100.0) as u64
}

/// Children below the threshold share one entry, unless their parent is below it too.
fn branches(scene: &Scene, base: u64, parent: &CallNode, mut children: Vec<CallNode>) -> Vec<Entry> {
    let graph = &scene.settings.call_graph;
    let whole = (graph.style == Style::Fractal).then_some(parent.total.period);
    let least = Some(least(scene, whole.unwrap_or(base))).filter(|&least| least <= parent.total.period).unwrap_or(0);
    let most = if graph.print_limit == 0 { usize::MAX } else { graph.print_limit };
    let calls = children.split_off(children.partition_point(|child| child.total.period >= least).min(most));
    let mut total = Weight::default();
    calls.iter().for_each(|call| total += call.total);
    let rest = (!calls.is_empty()).then_some(Entry::Rest { calls, total, whole });
    children.into_iter().map(|call| Entry::Branch { call: call.into(), whole }).chain(rest).collect()
}
