//! Measuring a live system: targets, open events, and the stream of records that they give.

mod control;
mod counters;
mod fallback;
mod run;
pub mod stacks;
mod target;

pub use control::{Control, Delay, Request};
pub use counters::{Counter, Counters, Descriptor, Purpose};
pub use run::{Outcome, Run, Wake};
pub use target::{Places, Target, Thread};
