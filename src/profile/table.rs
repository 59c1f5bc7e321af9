//! Rows: buckets projected onto sort keys.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::frame::NONE;
use super::intern::{SliceInterner, ranks};
use super::{Bucket, CallNode, CallOrder, CallTrees, Cell, Column, ContextId, FrameId, Key, Layout, Measure, Profile};

/// Which rows to make.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub layout: &'a Layout,
    /// How many of the layout's keys tell rows apart: all, except at the upper levels of a hierarchy.
    pub key_count: usize,
    /// The events that stand side by side. Call trees are those of the first.
    pub events: &'a [usize],
    /// The place in `events` of the one whose numbers order the rows.
    pub leading_event: usize,
    /// Put a caller above its callee when both have the same children, as suits rows with call trees.
    pub callers_first: bool,
    /// Leaves buckets out, as a zoom does.
    pub include: Option<&'a (dyn Fn(&Bucket<'_>) -> bool + Sync)>,
}

impl<'a> Query<'a> {
    pub fn new(layout: &'a Layout, events: &'a [usize]) -> Self {
        Self { layout, key_count: layout.keys.len(), events, leading_event: 0, callers_first: false, include: None }
    }
}

/// A row, with one of the contexts and one of the frames that it stands for.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    id: u32,
    /// The length of the longest path in its call tree, seen from the caller.
    depth: u32,
    pub context: ContextId,
    pub frame: FrameId,
}

/// Contexts or frames, grouped by the cells that they give.
struct Classes {
    class_of: Vec<u32>,
    /// For each class, the rank of its cell under each key.
    ranks: SliceInterner<u32>,
}

impl Classes {
    fn new<'a>(count: usize, keys: &[&Key], cell: impl Fn(&Key, u32) -> Cell<'a> + Sync) -> Self {
        let by_key: Vec<Vec<u32>> = keys.iter().map(|key| ranks(count, |id| cell(key, id))).collect();
        let (mut ranks, mut tuple) = (SliceInterner::default(), Vec::new());
        let classify = |id| {
            tuple.clear();
            tuple.extend(by_key.iter().map(|ranks| ranks[id]));
            ranks.intern(&tuple)
        };
        Self { class_of: (0..count).map(classify).collect(), ranks }
    }
}

/// It borrows nothing, so its methods take the profile that it was built from.
pub struct Table {
    /// In the order in which they are shown.
    pub rows: Vec<Row>,
    measures: Vec<Measure>,
    event_count: usize,
    /// By row id, then event, then measure.
    sums: Vec<u64>,
    contexts: Classes,
    frames: Classes,
    /// The buckets of the first event that the query includes.
    buckets: Vec<u32>,
    is_cumulative: bool,
    /// Whether any frame that was counted has no name.
    pub has_unnamed: bool,
}

impl Table {
    pub fn build(profile: &Profile, query: &Query<'_>) -> Self {
        let keys = &query.layout.keys[..query.key_count];
        let (frame_keys, context_keys): (Vec<&Key>, Vec<&Key>) = keys.iter().partition(|key| key.is_about_frames());
        let measures = query.layout.measures();
        let mut table = Self {
            rows: Vec::new(),
            event_count: query.events.len(),
            sums: Vec::new(),
            contexts: Classes::new(profile.contexts.len(), &context_keys, |key, id| {
                key.cell(profile, ContextId(id), FrameId(0))
            }),
            frames: Classes::new(profile.frame_count(), &frame_keys, |key, id| {
                key.cell(profile, ContextId(0), FrameId(id))
            }),
            buckets: Vec::new(),
            has_unnamed: false,
            is_cumulative: measures.iter().any(|measure| measure.is_cumulative()),
            measures,
        };
        table.add_buckets(profile, query);
        table.sort(query);
        table
    }

    fn add_buckets(&mut self, profile: &Profile, query: &Query<'_>) {
        let mut members = vec![None; profile.events.len()];
        query.events.iter().enumerate().for_each(|(member, &event)| members[event] = Some(member));
        let width = self.measures.len();
        // The last bucket that each row has counted, so that recursion counts once.
        let mut counted: Vec<u32> = Vec::new();
        let mut ids = HashMap::<(u32, u32), u32>::new();
        // For each frame, the class of the context that it was last seen in, and the row of the two.
        let mut latest = vec![(NONE, 0); profile.frame_count()];
        let (mut own, mut inherited) = (vec![0; width], vec![0; width]);
        for bucket in profile.buckets() {
            let member = members[profile.event_of(bucket.context)];
            let Some(member) = member.filter(|_| query.include.is_none_or(|include| include(&bucket))) else {
                continue;
            };
            if member == 0 {
                self.buckets.push(bucket.index);
            }
            for (index, measure) in self.measures.iter().enumerate() {
                own[index] = measure.amount(profile, &bucket);
                inherited[index] = if measure.is_cumulative() { own[index] } else { 0 };
            }
            let context_class = self.contexts.class_of[bucket.context.0 as usize];
            let callers = if self.is_cumulative { bucket.stack } else { &[] };
            let mut count = |frame: FrameId, depth: usize, amounts: &[u64]| {
                let (class, id) = &mut latest[frame.index()];
                if std::mem::replace(class, context_class) != context_class {
                    self.has_unnamed = self.has_unnamed || profile.frame(frame).symbol_offset().is_none();
                    *id = *ids.entry((context_class, self.frames.class_of[frame.index()])).or_insert_with(|| {
                        self.rows.push(Row { id: counted.len() as u32, depth: 0, context: bucket.context, frame });
                        self.sums.resize(self.sums.len() + self.event_count * width, 0);
                        counted.push(NONE);
                        counted.len() as u32 - 1
                    });
                }
                let id = *id as usize;
                self.rows[id].depth = self.rows[id].depth.max(depth as u32);
                if std::mem::replace(&mut counted[id], bucket.index) != bucket.index {
                    let sums = &mut self.sums[(id * self.event_count + member) * width..][..width];
                    sums.iter_mut().zip(amounts).for_each(|(sum, &amount)| *sum = sum.saturating_add(amount));
                }
            };
            count(bucket.leaf, callers.len(), &own);
            (1..).zip(callers).for_each(|(depth, &frame)| count(frame, depth, &inherited));
        }
    }

    /// Numbers descend and cells ascend. The leading columns are packed into one integer, which settles most pairs.
    fn sort(&mut self, query: &Query<'_>) {
        let mut rows = std::mem::take(&mut self.rows);
        let others = (0..self.event_count).filter(|&member| member != query.leading_event);
        let members = [query.leading_event].into_iter().chain(others);
        let mut criteria: Vec<Vec<u64>> = Vec::new();
        for column in &query.layout.order {
            match *column {
                Column::Key(key) if key < query.key_count => {
                    criteria.push(rows.iter().map(|row| self.rank(query.layout, key, row).into()).collect());
                }
                Column::Key(_) => {}
                Column::Measure(measure) => criteria.extend(members.clone().map(|member| {
                    let most = rows.iter().map(|row| self.sort_value(row, member, measure)).max().unwrap_or(0);
                    rows.iter().map(|row| most - self.sort_value(row, member, measure)).collect()
                })),
            }
            if query.callers_first && *column == Column::Measure(Measure::Children) {
                let deepest = rows.iter().map(|row| row.depth).max().unwrap_or(0);
                criteria.push(rows.iter().map(|row| (deepest - row.depth).into()).collect());
            }
        }
        let mut packed: Vec<(u128, u32)> = rows.iter().map(|row| (0, row.id)).collect();
        let (mut free_bits, mut packed_count) = (u128::BITS, 0);
        for values in &criteria {
            let bits = u64::BITS - values.iter().fold(0, |all, value| all | value).leading_zeros();
            let Some(left) = free_bits.checked_sub(bits) else { break };
            packed.iter_mut().zip(values).for_each(|((key, _), &value)| *key = *key << bits | u128::from(value));
            (free_bits, packed_count) = (left, packed_count + 1);
        }
        let rest = |id: u32| criteria[packed_count..].iter().map(move |values| values[id as usize]);
        packed.par_sort_unstable_by(|left, right| left.0.cmp(&right.0).then_with(|| rest(left.1).cmp(rest(right.1))));
        rows = packed.into_iter().map(|(_, id)| rows[id as usize]).collect();
        self.rows = rows;
    }

    fn sort_value(&self, row: &Row, member: usize, measure: Measure) -> u64 {
        let sum = self.sum(row, member, measure);
        match measure {
            Measure::Weight(_) => sum.saturating_mul(10) / self.sum(row, member, Measure::Samples).max(1),
            _ => sum,
        }
    }

    /// The place of the row's cell among all cells of a key. Tables of one profile and layout agree on it.
    pub fn rank(&self, layout: &Layout, key: usize, row: &Row) -> u32 {
        let is_about_frames = layout.keys[key].is_about_frames();
        let position = layout.keys[..key].iter().filter(|other| other.is_about_frames() == is_about_frames).count();
        let (classes, id) = if is_about_frames { (&self.frames, row.frame.0) } else { (&self.contexts, row.context.0) };
        classes.ranks.get(classes.class_of[id as usize])[position]
    }

    /// `member` is a place in the query's events. Overhead and samples are always there; others if the layout has them.
    #[inline]
    pub fn sum(&self, row: &Row, member: usize, measure: Measure) -> u64 {
        let measure = if measure == Measure::Period { Measure::Overhead } else { measure };
        let start = (row.id as usize * self.event_count + member) * self.measures.len();
        self.measures.iter().position(|&other| other == measure).map_or(0, |index| self.sums[start + index])
    }

    /// Over all rows. It means nothing for a cumulative measure.
    pub fn total(&self, member: usize, measure: Measure) -> u64 {
        self.rows.iter().fold(0, |total, row| total.saturating_add(self.sum(row, member, measure)))
    }

    /// The first event's period that the row's call tree divides up: with its callees, if the table counts those.
    pub fn tree_period(&self, row: &Row) -> u64 {
        self.sum(row, 0, Measure::Children).max(self.sum(row, 0, Measure::Overhead))
    }

    /// The roots of these rows' call trees, found in one pass over the buckets.
    ///
    /// A row's own samples bring their whole stacks. Those of its callees bring the part from the row's frame on.
    pub fn tree_roots(&self, profile: &Profile, trees: &CallTrees, rows: &[Row]) -> Vec<CallNode> {
        let mut is_wanted = vec![false; self.frames.ranks.len()];
        let mut roots_by_class = HashMap::new();
        for (index, row) in rows.iter().enumerate() {
            let frame_class = self.frames.class_of[row.frame.index()];
            is_wanted[frame_class as usize] = true;
            roots_by_class.insert((self.contexts.class_of[row.context.0 as usize], frame_class), index);
        }
        let is_wanted: Vec<bool> = self.frames.class_of.iter().map(|&class| is_wanted[class as usize]).collect();
        let mut roots: Vec<CallNode> = rows.iter().map(|row| CallNode::root(row.frame)).collect();
        for bucket in self.buckets.iter().map(|&index| profile.bucket(index)).filter(|bucket| !bucket.stack.is_empty())
        {
            let context_class = self.contexts.class_of[bucket.context.0 as usize];
            let mut add = |frame: FrameId, depth: usize| {
                if is_wanted[frame.index()]
                    && let Some(&root) = roots_by_class.get(&(context_class, self.frames.class_of[frame.index()]))
                {
                    roots[root].add_once(&bucket, depth);
                }
            };
            add(bucket.leaf, 0);
            let callers = if self.is_cumulative { bucket.stack } else { &[] };
            match trees.order {
                CallOrder::Callee => callers.iter().enumerate().for_each(|(depth, &frame)| add(frame, depth)),
                CallOrder::Caller => callers.iter().rev().enumerate().for_each(|(depth, &frame)| add(frame, depth)),
            }
        }
        roots
    }
}
