//! What to trace, and how.

use std::time::Duration;

use crate::capture::Target;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tracer {
    Function,
    #[default]
    Graph,
}

impl Tracer {
    /// As tracefs spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Graph => "function_graph",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GraphOptions {
    pub arguments: bool,
    pub return_values: bool,
    pub hex_return_values: bool,
    pub return_addresses: bool,
    pub without_sleep: bool,
    pub without_interrupts: bool,
    /// Times, tasks and interrupt state on each line.
    pub verbose: bool,
    /// The function's name after each closing brace.
    pub tail: bool,
    /// In microseconds. Zero is none, as for `depth`.
    pub threshold: u32,
    pub depth: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub target: Target,
    pub tracer: Tracer,
    /// Globs, for `set_ftrace_filter`.
    pub functions: Vec<String>,
    pub skipped_functions: Vec<String>,
    /// Globs, for `set_graph_function`.
    pub graph_roots: Vec<String>,
    pub skipped_graph_roots: Vec<String>,
    pub graph: GraphOptions,
    /// Whether rperf parses the graph, which then needs a known layout.
    pub is_parsed: bool,
    pub stacks: bool,
    pub interrupt_state: bool,
    pub inherit: bool,
    /// For each CPU, in bytes.
    pub buffer_size: Option<u64>,
    pub delay: Duration,
    /// Whether to tell of each setting that is written.
    pub verbose: bool,
}
