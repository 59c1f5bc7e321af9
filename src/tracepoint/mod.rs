//! Tracepoint formats: the tracing data that carries them, their fields, and printing a payload as text.
//!
//! A `print fmt` is a C `printf` call. On first use `lexer` and `parser` turn each argument into a typed `number` or
//! `string` expression with its constants folded, and `program` pairs them with the format's `conversion`s.

mod builtins;
mod conversion;
mod data;
mod errno;
mod field;
mod format;
mod kernel;
mod lexer;
mod number;
mod parser;
mod pointer;
mod program;
mod string;

pub use data::{Formats, tracing_data};
pub use errno::errno_name;
pub use field::Field;
pub use format::Format;

/// Gives the kernel symbol that holds an address: its name, and the address's offset in it.
pub type KernelNames<'a> = &'a dyn Fn(u64) -> Option<(&'a str, u64)>;
