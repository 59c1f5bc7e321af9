//! The call tree below a row, in each of the styles of `-g`.

use std::fmt::Write;

use super::columns::{colored, pad, percent_of};
use super::{NodeValue, Settings, Style};
use crate::profile::{CallNode, CallTrees, FrameId, Profile, Weight};

/// Where trees start, and how far each level is indented.
const MARGIN: usize = 12;
const INDENT: &str = "          ";

/// A run of frames with no branch and no stack ending inside it.
struct Run {
    frames: Vec<FrameId>,
    total: Weight,
    /// Of the stacks that end at its last frame.
    own: Weight,
    children: Vec<CallNode>,
}

pub(super) struct GraphWriter<'a> {
    pub profile: &'a Profile,
    pub settings: &'a Settings,
    pub trees: &'a CallTrees,
    /// The period that percentages are of.
    pub total: u64,
}

impl GraphWriter<'_> {
    /// Whether a row with this period can have anything to show.
    pub fn can_show(&self, period: u64) -> bool {
        self.settings.call_graph.style == Style::Fractal || period >= self.least(self.total)
    }

    /// `period` is the row's own, which is more than its tree's if some samples had no stack.
    pub fn write(&self, root: &CallNode, period: u64, out: &mut String) {
        let start = out.len();
        let children = self.trees.children(self.profile, root);
        match self.settings.call_graph.style {
            Style::Flat | Style::Folded => return self.write_stacks(children, out),
            _ => self.write_tree(self.shown(children, root.total.period), period, out),
        }
        if out.len() > start {
            out.push('\n');
        }
    }

    fn least(&self, whole: u64) -> u64 {
        let least = whole as f64 * self.settings.call_graph.threshold / 100.0;
        if self.settings.call_graph.style == Style::Fractal { least.ceil() as u64 } else { least as u64 }
    }

    /// What the percentages below a node are of, given the period of all its children.
    fn whole(&self, children_period: u64) -> u64 {
        if self.settings.call_graph.style == Style::Fractal { children_period } else { self.total }
    }

    fn shown(&self, mut children: Vec<CallNode>, children_period: u64) -> Vec<CallNode> {
        let least = self.least(self.whole(children_period));
        children.retain(|child| child.total.period >= least);
        children
    }

    fn run_from(&self, mut node: CallNode) -> Run {
        let mut frames = vec![node.frame];
        while self.trees.descend(self.profile, &mut node) {
            frames.push(node.frame);
        }
        Run { frames, total: node.total, own: node.own, children: self.trees.children(self.profile, &node) }
    }

    fn write_tree(&self, mut nodes: Vec<CallNode>, period: u64, out: &mut String) {
        let mut prefix = " ".repeat(MARGIN);
        let is_only = nodes.len() == 1;
        let Some(trunk) = nodes.pop_if(|node| is_only && node.total.period == period) else {
            return self.write_branches(nodes, self.whole(period), &mut prefix, out);
        };
        // It needs no percentage, and no first frame if the row starts with the same name.
        let run = self.run_from(trunk);
        let layout = &self.settings.layout;
        let repeats_row = !layout.has_own_fields && layout.sort.starts_with("sym");
        for (index, &frame) in run.frames.iter().skip(repeats_row.into()).enumerate() {
            if index == 0 {
                let _ = write!(out, "{prefix}|\n{prefix}---");
                prefix.push_str("   ");
            } else {
                out.push_str(&prefix);
            }
            self.write_label(frame, out);
        }
        let children = self.shown(run.children, run.total.period.saturating_sub(run.own.period));
        self.write_branches(children, self.whole(period), &mut prefix, out);
    }

    fn write_branches(&self, nodes: Vec<CallNode>, whole: u64, prefix: &mut String, out: &mut String) {
        let graph = &self.settings.call_graph;
        let (count, depth, mut rest) = (nodes.len(), prefix.len(), whole);
        let all_samples: u64 = nodes.iter().map(|node| node.total.samples).sum();
        for (index, node) in nodes.into_iter().enumerate() {
            let run = self.run_from(node);
            rest = rest.saturating_sub(run.total.period);
            let is_last = index + 1 == count && (graph.style != Style::Fractal || rest == 0);
            let stem = if is_last { ' ' } else { '|' };
            let _ = write!(out, "{prefix}|{INDENT}\n{prefix}{stem}--{}--", self.value(run.total, whole));
            prefix.push(stem);
            prefix.push_str(INDENT);
            for (index, &frame) in run.frames.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { prefix });
                self.write_label(frame, out);
            }
            let below = run.total.period.saturating_sub(run.own.period);
            self.write_branches(self.shown(run.children, below), self.whole(below), prefix, out);
            prefix.truncate(depth);
            if index + 1 == graph.print_limit {
                break;
            }
        }
        if graph.style == Style::Fractal && rest != 0 && rest != whole {
            let samples = (all_samples as f64 * rest as f64 / (whole - rest) as f64).round() as u64;
            let _ = writeln!(out, "{prefix} --{}--[...]", self.value(Weight { period: rest, samples }, whole));
        }
    }

    fn write_stacks(&self, children: Vec<CallNode>, out: &mut String) {
        let mut stacks = Vec::new();
        self.find_stacks(children, &mut Vec::new(), &mut stacks);
        stacks.sort_by_key(|(weight, _)| std::cmp::Reverse(weight.period));
        let graph = &self.settings.call_graph;
        let limit = if graph.print_limit == 0 { usize::MAX } else { graph.print_limit };
        let separator = self.settings.separator.as_deref().unwrap_or(";");
        for (weight, frames) in stacks.iter().take(limit) {
            if graph.style == Style::Folded {
                let _ = write!(out, "{} ", self.value(*weight, self.total));
                for (index, &frame) in frames.iter().enumerate() {
                    // A separator inside a name would read as two frames.
                    out.push_str(&self.trees.label(self.profile.frame(frame)).replace(separator, "."));
                    out.push_str(if index + 1 == frames.len() { "\n" } else { separator });
                }
                continue;
            }
            let _ = writeln!(out, "{INDENT} {}", self.value(*weight, self.total));
            for &frame in frames {
                pad(out, 16);
                self.write_label(frame, out);
            }
            out.push('\n');
        }
    }

    fn find_stacks(&self, nodes: Vec<CallNode>, above: &mut Vec<FrameId>, found: &mut Vec<(Weight, Vec<FrameId>)>) {
        let depth = above.len();
        for node in self.shown(nodes, self.total) {
            let run = self.run_from(node);
            above.extend(run.frames);
            self.find_stacks(run.children, above, found);
            if run.own.period > 0 && run.own.period >= self.least(self.total) {
                found.push((run.own, above.clone()));
            }
            above.truncate(depth);
        }
    }

    fn write_label(&self, frame: FrameId, out: &mut String) {
        out.push_str(&self.trees.label(self.profile.frame(frame)));
        out.push('\n');
    }

    fn value(&self, weight: Weight, whole: u64) -> String {
        let percent = percent_of(weight.period, whole);
        match self.settings.call_graph.value {
            NodeValue::Period => weight.period.to_string(),
            NodeValue::Count => weight.samples.to_string(),
            NodeValue::Percent if self.settings.color => colored(format!("{percent:.2}%"), percent),
            NodeValue::Percent => format!("{percent:.2}%"),
        }
    }
}
