//! What users see: tables, script lines, the browser, flame graphs and exports.

pub mod annotate;
pub mod browser;
pub mod diff;
pub mod dump;
pub mod export;
pub mod flamegraph;
pub mod header;
mod parts;
pub mod report;
pub mod script;
pub mod stat;
