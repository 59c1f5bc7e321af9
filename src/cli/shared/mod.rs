//! Option groups and plumbing that the commands which read recordings share.

mod filters;
mod input;
mod output;
mod symbols;

pub use filters::FilterFlags;
pub use input::{Input, InputFlags, Reading};
pub use output::{ColorChoice, Output};
pub use symbols::symbol_options;
