//! Tests that need neither root, perf nor permission to profile.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod cli;
mod events;
mod report;
mod script;
mod symbols;
mod trace;
mod unwind;
mod views;
