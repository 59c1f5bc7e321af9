//! `stat`, `list`, `doctor` and `mem` against perf and the real kernel.

mod attributes;
mod counting;
mod layout;
#[path = "../../programs/stat/made_up.rs"]
mod made_up;
mod memory;
mod permissions;
