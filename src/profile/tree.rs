//! Call trees. A node knows which stacks pass through it, and finds its children only when asked.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::intern::ranks;
use super::{Bucket, Detail, FrameId, FrameRef, Profile, Weight};

/// Which end of the stacks is the root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallOrder {
    /// The sampled function, with its callers below it.
    #[default]
    Callee,
    /// The thread's entry, with its callees below it.
    Caller,
}

/// A stack, and how many of its frames lie between the root and the next node.
#[derive(Clone, Copy)]
struct Path {
    bucket: u32,
    depth: u32,
}

#[derive(Clone)]
pub struct CallNode {
    /// One of the frames that it stands for. A root's frame is not part of the tree.
    pub frame: FrameId,
    /// Of the stacks that pass through it or end in it.
    pub total: Weight,
    /// Of those that end in it.
    pub own: Weight,
    /// Those that go on.
    paths: Vec<Path>,
}

impl CallNode {
    pub(super) fn root(frame: FrameId) -> Self {
        Self { frame, total: Weight::default(), own: Weight::default(), paths: Vec::new() }
    }

    /// A root above some stacks, each from the depth given with it: zero for the whole stack.
    pub fn above<'a>(stacks: impl IntoIterator<Item = (Bucket<'a>, usize)>) -> Self {
        let mut root = Self::root(FrameId(0));
        stacks.into_iter().for_each(|(bucket, depth)| root.add(&bucket, depth));
        root
    }

    pub fn has_children(&self) -> bool {
        !self.paths.is_empty()
    }

    /// Adds a stack unless it has just been added, as happens in recursion.
    pub(super) fn add_once(&mut self, bucket: &Bucket<'_>, depth: usize) {
        if self.paths.last().is_none_or(|path| path.bucket != bucket.index) {
            self.add(bucket, depth);
        }
    }

    #[inline]
    fn add(&mut self, bucket: &Bucket<'_>, depth: usize) {
        self.total += bucket.weight;
        match depth < bucket.stack.len() {
            true => self.paths.push(Path { bucket: bucket.index, depth: depth as u32 }),
            false => self.own += bucket.weight,
        }
    }
}

/// What makes frames one node.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    Named { label: Cow<'a, str>, dso: &'a str, offset: u64 },
    Unnamed { offset: u64, dso: &'a str },
}

/// How the trees of one profile are formed.
#[derive(Clone)]
pub struct CallTrees {
    pub order: CallOrder,
    /// Per frame: equal for those that are one node, and in the order of nodes with equal weights.
    classes: Arc<OnceLock<Vec<u32>>>,
    detail: Detail,
    full_paths: bool,
}

impl CallTrees {
    /// `detail` tells nodes apart, and can be no finer than the profile's stacks.
    pub fn new(order: CallOrder, detail: Detail, full_paths: bool) -> Self {
        Self { order, classes: Arc::default(), detail, full_paths }
    }

    /// Does now what the first use would. It uses the thread pool, so it must come before uses that run in parallel.
    pub fn prepare(&self, profile: &Profile) {
        self.classes(profile);
    }

    fn classes(&self, profile: &Profile) -> &[u32] {
        self.classes.get_or_init(|| ranks(profile.frame_count(), |id| self.identity(profile.frame(FrameId(id)))))
    }

    /// The same nodes, from the other end.
    pub fn with_order(&self, order: CallOrder) -> Self {
        Self { order, ..self.clone() }
    }

    /// Whether two frames are one node wherever they meet.
    pub fn is_same(&self, profile: &Profile, left: FrameId, right: FrameId) -> bool {
        self.classes(profile)[left.index()] == self.classes(profile)[right.index()]
    }

    /// The text of a node.
    pub fn label<'a>(&self, frame: FrameRef<'a>) -> Cow<'a, str> {
        let Some(name) = frame.name().filter(|_| self.detail != Detail::Function) else { return frame.label() };
        let place = frame.source_line(self.full_paths).unwrap_or_else(|| match self.detail {
            Detail::Address => format!("+{}", frame.symbol_offset().unwrap_or(0)),
            _ => "??:0".to_owned(),
        });
        format!("{name} {place}{}", if frame.is_inlined() { " (inlined)" } else { "" }).into()
    }

    fn identity<'a>(&self, frame: FrameRef<'a>) -> Identity<'a> {
        let dso = frame.dso_name();
        if frame.name().is_none() {
            return Identity::Unnamed { offset: frame.shown_offset(), dso };
        }
        let offset = if self.detail == Detail::Address { frame.offset() } else { 0 };
        Identity::Named { label: self.label(frame), dso, offset }
    }

    /// The frame that a path goes to next.
    #[inline]
    fn next_frame(&self, bucket: &Bucket<'_>, path: Path) -> FrameId {
        let depth = path.depth as usize;
        bucket.stack[if self.order == CallOrder::Callee { depth } else { bucket.stack.len() - 1 - depth }]
    }

    /// Turns a node into its only child, if all its stacks go on to that one.
    pub fn descend(&self, profile: &Profile, node: &mut CallNode) -> bool {
        let mut frames = node.paths.iter().map(|&path| self.next_frame(&profile.bucket(path.bucket), path));
        let Some(frame) = frames.next().filter(|_| node.own.samples == 0) else { return false };
        if !frames.all(|other| self.is_same(profile, frame, other)) {
            return false;
        }
        node.frame = frame;
        node.paths.retain_mut(|path| {
            let bucket = profile.bucket(path.bucket);
            path.depth += 1;
            let goes_on = (path.depth as usize) < bucket.stack.len();
            node.own += if goes_on { Weight::default() } else { bucket.weight };
            goes_on
        });
        true
    }

    /// Heaviest first.
    pub fn children(&self, profile: &Profile, node: &CallNode) -> Vec<CallNode> {
        let mut children: Vec<CallNode> = Vec::new();
        let (mut by_class, classes) = (HashMap::new(), self.classes(profile));
        // Most nodes have one child, or one that most of their stacks go to.
        let mut latest = (u32::MAX, 0);
        for &path in &node.paths {
            let bucket = profile.bucket(path.bucket);
            let frame = self.next_frame(&bucket, path);
            let class = classes[frame.index()];
            if class != latest.0 {
                let index = *by_class.entry(class).or_insert_with(|| {
                    children.push(CallNode::root(frame));
                    children.len() - 1
                });
                latest = (class, index);
            }
            children[latest.1].add(&bucket, path.depth as usize + 1);
        }
        children.sort_unstable_by_key(|child| (Reverse(child.total.period), classes[child.frame.index()]));
        children
    }
}
