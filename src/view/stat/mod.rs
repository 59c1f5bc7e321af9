//! Counts as `stat` shows them: summed by place, with ratios beside them, for people, as CSV or as JSON.

mod lines;
mod metric_only;
mod ratios;
mod summary;
mod table;

pub use lines::{Format, Printer};
pub use summary::{Runs, Summary};
pub use table::{Aggregation, Grouping, Layout, Table};
