//! From an address to a name: finding the right binary, its symbols, its source lines and its instructions.
//!
//! A place in code is a [`Dso`] and an offset. In a file the offset is the position in the file, in a kernel module
//! the distance from its start, and in the kernel and in anonymous memory the address itself.

mod binary;
mod cache;
mod contents;
mod demangle;
mod disassembly;
mod dso;
mod dwarf;
mod elf;
mod elf_symbols;
pub mod jit;
mod kernel;
mod library;
mod lines;
mod locate;
mod mapping;
mod notices;
mod origin;
mod plt;
mod saved;
mod settings;
mod symbol;
mod table;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use binary::Binary;
pub use disassembly::{Flow, Instruction, Syntax, Target, disassemble};
pub use dso::Dso;
pub use elf::{Elf, Section, build_id_of};
pub use kernel::{running_kernel_build_id, running_module_build_id};
pub use library::Library;
pub use lines::{Lines, SourceFrame};
pub use mapping::Mapping;
pub use origin::{DsoKind, NO_MODULE};
pub use saved::SavedNames;
pub use settings::Settings;
pub use symbol::Symbol;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// With or without `0x`.
fn parse_hex(word: &[u8]) -> Option<u64> {
    let digits = word.strip_prefix(b"0x").or_else(|| word.strip_prefix(b"0X")).unwrap_or(word);
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
