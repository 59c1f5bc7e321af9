//! From an address to a name: finding the right binary, its symbols, its source lines and its instructions.
//!
//! A place in code is a [`Dso`] and an offset. In a file the offset is the position in the file, in a kernel module
//! the distance from its start, and in the kernel and in anonymous memory the address itself.

mod binary;
mod dso;
mod elf;
mod library;
mod lines;
mod mapping;
mod saved;
mod settings;
mod table;

pub use binary::Binary;
pub use dso::{Dso, DsoKind};
pub use elf::{Elf, Section};
pub use library::Library;
pub use lines::{Lines, SourceFrame};
pub use mapping::Mapping;
pub use saved::SavedNames;
pub use settings::Settings;
pub use table::Symbol;
