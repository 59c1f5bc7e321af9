//! Tests in emulated machines, for kernels and hardware that the host lacks.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod record;
mod stat;
mod symbols;
mod trace;
mod unwind;
