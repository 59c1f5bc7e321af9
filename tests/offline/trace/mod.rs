//! Tracepoint formats, and what `ftrace` does without a kernel.

mod errors;
mod fixture;
mod formats;
mod options;
mod properties;
mod summaries;
