//! Finding the right file and its names, driven through the library with made-up records.

mod files;
mod jit;
mod kernel;
mod lines;
mod trailer;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rperf::perfdata::record::Mmap;
use rperf::perfdata::{BuildId, CpuMode, Header};
use rperf::symbols::{Dso, Library, Mapping, SavedNames, Settings, build_id_of};

use crate::support::Scratch;

const PID: i32 = 0x7fff_fff0;

fn build(scratch: &Scratch, flags: &str) -> PathBuf {
    scratch.compile(&format!("cc -O2 -Wl,--build-id {flags}"), "symbols/names.c")
}

fn build_id(path: &Path) -> Option<BuildId> {
    build_id_of(&std::fs::File::open(path).unwrap())
}

/// Settings that keep away from the user's own caches.
fn settings(scratch: &Scratch) -> Settings {
    Settings { buildid_dir: Some(scratch.path(".debug")), ..Settings::default() }
}

fn library(settings: Settings) -> Library {
    Library::new(settings, &Header::default(), SavedNames::default())
}

fn code(path: &[u8]) -> Mmap<'_> {
    Mmap { pid: PID, tid: PID, start: 0x1000, length: 1 << 30, protection: 5, path, ..Mmap::default() }
}

fn map_file(library: &Library, path: &Path, build_id: Option<BuildId>) -> Arc<Dso> {
    library.map(&Mmap { build_id, ..code(path.as_os_str().as_bytes()) }, CpuMode::User, 0).unwrap().dso
}

/// Where a function of a small program starts.
fn start_of(dso: &Dso, name: &str) -> Option<u64> {
    (0..0x20000).find(|&offset| dso.symbol(offset).is_some_and(|symbol| symbol.name() == name))
}

fn name_at(mapping: &Mapping, address: u64, time: u64) -> Option<&str> {
    mapping.dso.symbol(mapping.offset(address, time)).map(|symbol| symbol.name())
}

#[track_caller]
fn assert_notice(library: &Library, words: &str) {
    let notices = library.notices();
    assert!(notices.iter().any(|notice| notice.contains(words)), "no '{words}' in {notices:?}");
}
