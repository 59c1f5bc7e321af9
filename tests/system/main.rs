//! Tests that profile real programs and compare with perf. They need root; `.ci/run` installs the rest.

#[path = "../support/mod.rs"]
mod support;

mod annotate;
mod browser;
mod cli;
mod install;
mod record;
mod report;
mod script;
mod stat;
mod symbols;
mod trace;
mod unwind;
mod views;
