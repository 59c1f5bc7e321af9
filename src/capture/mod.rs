//! Measuring a live system: targets, open events, and the stream of records that they give.

mod clock;
mod control;
mod copier;
mod counters;
mod drain;
mod fallback;
mod host;
mod modules;
mod placement;
mod readers;
mod rings;
mod run;
mod sampling;
mod session;
mod sizing;
pub mod stacks;
pub mod syntax;
mod synthesize;
mod target;

pub use clock::read_clock;
pub use control::{Control, Delay, Request};
pub use copier::{Copier, Layouts};
pub use counters::{Counter, Counters, Descriptor, Purpose};
pub use drain::{Consumer, Drain};
pub use host::host_features;
pub use placement::fit_events;
pub use readers::{Grouping, Readers};
pub use run::{Outcome, Run, Wake};
pub use sampling::{Sampling, max_frequency};
pub use session::Session;
pub use sizing::Demand;
pub use synthesize::{Image, Synthesis, kernel_mappings};
pub use target::{Places, Target, Thread};
