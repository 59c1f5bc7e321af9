//! Option groups and plumbing that the commands which read recordings share.

mod filters;
mod input;
mod output;
pub mod paths;
mod profiles;
mod progress;
mod symbols;
mod tables;

pub use filters::FilterFlags;
pub use input::{Input, InputFlags, Reading};
pub use output::{ColorChoice, Output};
pub use profiles::{Loaded, ProfileFlags, StackFlags};
pub use symbols::{choose_build_id_folder, symbol_options};
pub use tables::TableFlags;
