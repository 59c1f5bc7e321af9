//! The argument of `-g`: how call trees are shown.

use anyhow::{Result, bail, ensure};

use crate::profile::{CallOrder, Detail};
use crate::text::did_you_mean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A tree whose percentages are of the whole profile.
    Graph,
    /// A tree whose percentages are of the parent node.
    Fractal,
    Flat,
    Folded,
    None,
}

/// What stands beside a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeValue {
    Percent,
    Period,
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallGraph {
    pub style: Style,
    /// The least percentage that is shown.
    pub threshold: f64,
    /// The most entries at each level of a tree. Zero is no limit.
    pub print_limit: usize,
    /// By default the caller is first when children are shown, and otherwise the callee.
    pub order: Option<CallOrder>,
    pub detail: Detail,
    pub value: NodeValue,
}

impl Default for CallGraph {
    fn default() -> Self {
        let (style, detail, value) = (Style::Graph, Detail::Function, NodeValue::Percent);
        Self { style, threshold: 0.5, print_limit: 0, order: None, detail, value }
    }
}

type Change = fn(&mut CallGraph);

/// A prefix means the first word that has it.
const WORDS: [(&str, Change); 13] = [
    ("graph", |graph| graph.style = Style::Graph),
    ("flat", |graph| graph.style = Style::Flat),
    ("fractal", |graph| graph.style = Style::Fractal),
    ("folded", |graph| graph.style = Style::Folded),
    ("none", |graph| graph.style = Style::None),
    ("caller", |graph| graph.order = Some(CallOrder::Caller)),
    ("callee", |graph| graph.order = Some(CallOrder::Callee)),
    ("function", |graph| graph.detail = Detail::Function),
    ("address", |graph| graph.detail = Detail::Address),
    ("srcline", |graph| graph.detail = Detail::Line),
    ("percent", |graph| graph.value = NodeValue::Percent),
    ("period", |graph| graph.value = NodeValue::Period),
    ("count", |graph| graph.value = NodeValue::Count),
];

impl CallGraph {
    /// Applies comma-separated words, in any order. The first number is the threshold, and the second the limit.
    pub fn apply(&mut self, words: &str) -> Result<()> {
        let mut has_threshold = false;
        for word in words.split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()) {
            if let Some((_, change)) = WORDS.iter().find(|(known, _)| known.starts_with(&word)) {
                change(self);
            } else if let (true, Ok(limit)) = (has_threshold, word.parse()) {
                self.print_limit = limit;
            } else if let (false, Ok(threshold)) = (has_threshold, word.trim_end_matches('%').parse::<f64>()) {
                ensure!(threshold >= 0.0, "the threshold '{word}' is not a percentage");
                (self.threshold, has_threshold) = (threshold, true);
            } else if word == "branch" {
                bail!("'branch' is not supported: it needs --branch-history");
            } else {
                bail!("'{word}' is not a word of -g{}", did_you_mean(&word, WORDS.map(|(known, _)| known)));
            }
        }
        Ok(())
    }
}
