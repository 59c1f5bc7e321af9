//! Names for one process's generated code.
//!
//! An offset here is an address, which the last entry of the perf map names, unless a jitdump says which function was
//! there at the time. Then it is [`TIMED`], the function's number and the distance from its start.

mod files;
mod formats;
mod index;

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use files::{Foreign, Progress, Whereabouts};
use foldhash::HashMap;
pub use formats::{DumpHeader, DumpRecord, DumpRecords, Function, parse_map};
use index::{Entry, Index, MOST_FUNCTIONS};

use super::origin::Origin;
use super::saved::{SavedDso, SavedSymbol};
use super::symbol::{Slots, Symbol, Traits};

const TIMED: u64 = 1 << 63;
const REFRESH_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Jit {
    pid: i32,
    whereabouts: Whereabouts,
    /// The path of the jitdump that the process announced by mapping it, and the file if it was opened at once.
    dump: OnceLock<(PathBuf, OnceLock<Option<File>>)>,
    state: RwLock<State>,
    symbols: OnceLock<Slots>,
    pub has_unnamed_code: AtomicBool,
    pub has_foreign_file: AtomicBool,
    /// Whether an address held several functions, and the clocks did not allow telling which one ran.
    pub was_ambiguous: AtomicBool,
}

#[derive(Default)]
struct State {
    index: Index,
    refreshed: Option<Instant>,
    has_read_dump: bool,
    map_progress: Progress,
    dump_progress: Progress,
    dump_has_other_clock: bool,
    /// The entry that each of the runtime's own numbers stands for.
    by_dump_index: HashMap<u64, u32>,
}

fn split(offset: u64) -> Option<(u32, u64)> {
    (offset & TIMED != 0).then_some((((offset & !TIMED) >> 32) as u32, offset & u64::from(u32::MAX)))
}

fn timed_start(number: u32) -> u64 {
    TIMED | u64::from(number) << 32
}

/// What a [`Jit`] needs from its DSO.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub origin: &'a Origin,
    pub saved: Option<&'a SavedDso>,
}

impl Jit {
    pub fn new(pid: i32, origin: &Origin) -> Self {
        Self {
            pid,
            whereabouts: Whereabouts::of(pid, origin.settings.live),
            dump: OnceLock::new(),
            state: RwLock::default(),
            symbols: OnceLock::new(),
            has_unnamed_code: false.into(),
            has_foreign_file: false.into(),
            was_ambiguous: false.into(),
        }
    }

    pub fn announce_dump(&self, path: &Path, origin: &Origin) {
        self.dump.get_or_init(|| (path.to_owned(), OnceLock::new()));
        if origin.settings.live {
            self.dump_file(origin);
        }
    }

    fn unless_foreign(&self, file: Result<Option<File>, Foreign>) -> Option<File> {
        file.inspect_err(|Foreign| self.has_foreign_file.store(true, Ordering::Relaxed)).ok()?
    }

    fn dump_file(&self, origin: &Origin) -> Option<(&Path, &File)> {
        let (path, file) = self.dump.get()?;
        let open = || self.unless_foreign(self.whereabouts.open_dump(self.pid, path, &origin.settings));
        Some((path, file.get_or_init(open).as_ref()?))
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn current(&self, sources: Sources<'_>) -> RwLockReadGuard<'_, State> {
        let state = self.read();
        let is_recent = |at: Instant| !sources.origin.settings.live || at.elapsed() < REFRESH_INTERVAL;
        if state.refreshed.is_some_and(is_recent) && state.has_read_dump == self.dump.get().is_some() {
            return state;
        }
        drop(state);
        self.refresh(sources);
        self.read()
    }

    fn refresh(&self, Sources { origin, saved }: Sources<'_>) {
        let state = &mut *self.state.write().unwrap_or_else(PoisonError::into_inner);
        state.has_read_dump = self.dump.get().is_some();
        if let Some(file) = self.unless_foreign(self.whereabouts.open_map(&origin.settings)) {
            state.read_map(&file, Path::new(&format!("perf-{}.map", self.pid)), origin.settings.live);
        }
        if let Some((path, file)) = self.dump_file(origin) {
            state.read_dump(file, path);
        }
        // These come last so that they win: the files may be another process's by now.
        for symbol in saved.filter(|_| state.refreshed.is_none()).iter().flat_map(|saved| &saved.symbols) {
            let function = Function { address: symbol.start, size: symbol.size, name: &symbol.name };
            state.index.add(Entry::new(function, symbol.since, None));
        }
        state.refreshed = Some(Instant::now());
    }

    pub fn offset(&self, sources: Sources<'_>, address: u64, time: u64) -> u64 {
        if self.dump.get().is_none() {
            return address;
        }
        let state = self.current(sources);
        let timed = || state.index.covering(address).filter(|(_, entry)| entry.since.is_some());
        let can_compare =
            sources.origin.clock == Some(libc::CLOCK_MONOTONIC) && !state.dump_has_other_clock && time != 0;
        let candidates = timed().filter(|(_, entry)| !can_compare || entry.since <= Some(time));
        let Some((number, entry)) = candidates.max_by_key(|&(number, entry)| (entry.since, number)) else {
            return address;
        };
        if !can_compare && timed().any(|(_, other)| other.name != entry.name) {
            self.was_ambiguous.store(true, Ordering::Relaxed);
            return address;
        }
        timed_start(number) + (address - entry.address)
    }

    pub fn address(&self, offset: u64) -> u64 {
        let timed = |(number, distance)| Some(self.read().index.get(number)?.address.wrapping_add(distance));
        split(offset).and_then(timed).unwrap_or(offset)
    }

    pub fn symbol(&self, sources: Sources<'_>, offset: u64) -> Option<&Symbol> {
        let state = self.current(sources);
        let number = split(offset).map(|(number, _)| number).or_else(|| state.index.last_untimed(offset));
        let Some((number, entry)) = number.and_then(|number| Some((number, state.index.get(number)?))) else {
            self.has_unnamed_code.store(true, Ordering::Relaxed);
            return None;
        };
        let make = || {
            let covered = if entry.since.is_some() { 0 } else { state.index.covered_start(number) };
            let start = if entry.since.is_some() { timed_start(number) } else { entry.address.wrapping_add(covered) };
            Symbol::new(start, u64::from(entry.size) - covered, Traits::FUNCTION, &entry.name, false)
        };
        let symbols = self.symbols.get_or_init(|| Slots::new(MOST_FUNCTIONS));
        Some(symbols.get_or_make(number as usize, make)).filter(|symbol| symbol.contains(offset))
    }

    /// A function's instructions, which only a jitdump has, and when they were made.
    pub fn code(&self, sources: Sources<'_>, symbol: &Symbol) -> Option<(Vec<u8>, u64)> {
        let (address, state) = (self.address(symbol.start), self.current(sources));
        let since = state.index.get(split(symbol.start)?.0)?.since;
        // An entry from the trailer has no code, but its twin from the file has.
        let mut twins =
            state.index.covering(address).filter(|(_, entry)| (entry.address, entry.since) == (address, since));
        let (position, size) = twins.find_map(|(_, entry)| Some((entry.code?, entry.size)))?;
        let mut code = vec![0; size as usize];
        self.dump_file(sources.origin)?.1.read_exact_at(&mut code, position).ok()?;
        Some((code, since?))
    }

    /// Every function that can be the name of one of these offsets, now that the files are complete.
    pub fn symbols_to_save(&self, sources: Sources<'_>, offsets: &[u64]) -> Vec<SavedSymbol> {
        self.refresh(sources);
        let addresses: Vec<u64> = offsets.iter().map(|&offset| self.address(offset)).collect();
        let (state, mut numbers) = (self.read(), BTreeSet::new());
        for address in addresses {
            let timed = state.index.covering(address).filter(|(_, entry)| entry.since.is_some());
            let names: Vec<u32> = timed.map(|(number, _)| number).chain(state.index.last_untimed(address)).collect();
            self.has_unnamed_code.fetch_or(names.is_empty(), Ordering::Relaxed);
            numbers.extend(names);
        }
        let save = |entry: &Entry| SavedSymbol {
            start: entry.address,
            size: entry.size.into(),
            since: entry.since,
            traits: Traits::FUNCTION,
            name: entry.name.clone(),
        };
        numbers.into_iter().filter_map(|number| state.index.get(number)).map(save).collect()
    }
}

impl State {
    fn read_map(&mut self, file: &File, name: &Path, is_growing: bool) {
        self.map_progress.advance(file, name, |text, from| {
            let whole_lines = memchr::memrchr(b'\n', text).map_or(0, |end| end + 1);
            let end = if is_growing { whole_lines.max(from) } else { text.len() };
            for function in parse_map(&text[from..end]) {
                self.index.add(Entry::new(function, None, None));
            }
            end
        });
    }

    fn read_dump(&mut self, file: &File, path: &Path) {
        self.dump_progress.advance(file, path, |bytes, from| {
            let Some(header) = DumpHeader::parse(bytes).filter(|header| header.size <= bytes.len()) else { return 0 };
            self.dump_has_other_clock = !header.has_monotonic_clock;
            let mut records = DumpRecords(&bytes[from.max(header.size)..]);
            for record in records.by_ref() {
                let (dump_index, entry) = match record {
                    DumpRecord::Load { time, index, function, code } => {
                        let position =
                            (!code.is_empty()).then(|| (code.as_ptr().addr() - bytes.as_ptr().addr()) as u64);
                        (index, Entry::new(function, Some(time), position))
                    }
                    DumpRecord::Move { time, index, address } => {
                        let moved = self.by_dump_index.get(&index).and_then(|&number| self.index.get(number));
                        let Some(moved) = moved else { continue };
                        (index, Entry { address, since: Some(time), ..moved.clone() })
                    }
                    DumpRecord::Other => continue,
                };
                self.by_dump_index.extend(self.index.add(entry).map(|number| (dump_index, number)));
            }
            bytes.len() - records.0.len()
        });
    }
}
