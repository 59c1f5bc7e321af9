//! Events, `stat`, `list` and `mem` on made-up machines, whose counters need no permission.

mod grammar;
mod listing;
#[path = "../../programs/stat/made_up.rs"]
mod made_up;
mod stat;
mod tables;
