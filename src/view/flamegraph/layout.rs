//! From sorted stacks to the boxes of a flame graph.

use std::ops::Range;

use super::{NEW, OLD, Stack};
use crate::profile::Weight;

/// The stacks that have one start.
pub struct Node {
    /// `None` for the one that holds all stacks.
    pub label: Option<u32>,
    pub depth: usize,
    /// The period of everything to its left.
    pub left: u64,
    pub new: Weight,
    pub old: Weight,
}

pub struct Graph {
    /// Each before those that rest on it, and from left to right. The first holds all stacks.
    pub nodes: Vec<Node>,
    /// The old recording's period in stacks that the new one lacks.
    pub vanished: u64,
}

impl Graph {
    pub fn new(stacks: &[Stack<'_>], min_percent: f64) -> Self {
        // The weights before each stack, so that those of any run of stacks take one subtraction.
        let mut before = vec![[Weight::default(); 2]];
        let mut vanished = 0_u64;
        for stack in stacks {
            let (mut sums, new, old) = (before[before.len() - 1], stack.weight(NEW), stack.weight(OLD));
            sums[NEW] += new;
            sums[OLD] += old;
            before.push(sums);
            vanished = vanished.saturating_add(if new.samples == 0 { old.period } else { 0 });
        }
        let weight = |run: &Range<usize>, column: usize| {
            let (start, end) = (before[run.start][column], before[run.end][column]);
            Weight { period: end.period - start.period, samples: end.samples - start.samples }
        };
        let least = (weight(&(0..stacks.len()), NEW).period as f64 * min_percent / 100.0).max(1.0);

        let mut nodes = Vec::new();
        let mut pending = vec![(None, 0, 0..stacks.len())];
        while let Some((label, depth, run)) = pending.pop() {
            let left = before[run.start][NEW].period;
            nodes.push(Node { label, depth, left, new: weight(&run, NEW), old: weight(&run, OLD) });
            let mut end = run.end;
            while let Some(&label) = stacks[run.start..end].last().and_then(|last| last.frames.get(depth)) {
                let is_before = |stack: &Stack<'_>| stack.frames.get(depth) < Some(&label);
                let start = run.start + stacks[run.start..end].partition_point(is_before);
                if weight(&(start..end), NEW).period as f64 >= least {
                    pending.push((Some(label), depth + 1, start..end));
                }
                end = start;
            }
        }
        Self { nodes, vanished }
    }
}
