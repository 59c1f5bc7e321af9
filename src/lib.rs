//! Linux `perf`, rebuilt. The binary is the product; this library is its inside, with no stable interface.
//!
//! A module imports only from those listed before it in `docs/architecture.md`.

// The print macros panic on a closed pipe or a full disk.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod capture;
pub mod cli;
pub mod diagnosis;
pub mod event;
pub mod ftrace;
pub mod machine;
pub mod perfdata;
pub mod pipeline;
pub mod profile;
pub mod symbols;
#[allow(unsafe_code)]
pub mod sys;
pub mod text;
pub mod tracepoint;
pub mod unwind;
pub mod view;
