//! Tracepoint formats: the tracing data that carries them, their fields, and printing a payload as text.

mod data;
mod field;
mod format;

pub use data::{Formats, tracing_data};
pub use field::Field;
pub use format::Format;

/// Gives the kernel symbol that holds an address: its name, and the address's offset in it.
pub type KernelNames<'a> = &'a dyn Fn(u64) -> Option<(&'a str, u64)>;
