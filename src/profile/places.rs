//! From addresses to a profile's frames. Each distinct place is looked up once per worker.

use super::frame::{Frame, NONE, SharedDso};
use super::probing::Probing;
use super::{Detail, FrameId, Profile, Unnamed};
use crate::perfdata::CpuMode;
use crate::pipeline;
use crate::symbols::{Lines, Mapping, SourceFrame};

/// How a place is to be named. A profile has two ways at most.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    /// Tells the two ways apart.
    pub is_for_stacks: bool,
    pub detail: Detail,
    pub inline_frames: bool,
    pub unnamed: Unnamed,
}

#[derive(Clone, Copy, Default)]
enum Known {
    #[default]
    Nothing,
    One(FrameId),
    /// An index into [`Places::expansions`].
    Many(u32),
    /// It has no name, and is in the DSO with this number in the profile.
    Unnamed(u32),
}

/// An offset, and its DSO's id above a bit that marks a return address.
type Key = (u64, u32);

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Entry {
    offset: u64,
    dso_and_return: u32,
    /// For each way of naming. A sampled place needs both, which then cost one cache miss.
    known: [Known; 2],
}

/// What one profile's frames were made from.
#[derive(Default)]
pub(super) struct Places {
    entries: Probing<Entry>,
    expansions: Vec<Box<[FrameId]>>,
}

impl Places {
    /// Brings what is known of these places into the cache. Nothing here waits for a miss, so the misses overlap.
    #[inline]
    pub fn prefetch(&self, places: &[pipeline::Frame<'_>]) {
        let keys = places.iter().filter_map(|place| Some(key(place, place.mapping?)));
        keys.for_each(|key| self.entries.prefetch(self.entries.hash(key)));
    }

    /// Appends the place's frames, innermost first: one, or more where functions are inlined.
    #[inline(always)]
    pub fn push(
        &mut self,
        profile: &mut Profile,
        lines: &mut Lines,
        place: &pipeline::Frame<'_>,
        naming: Naming,
        out: &mut Vec<FrameId>,
    ) {
        let Some(mapping) = place.mapping else {
            let address = if naming.unnamed == Unnamed::ByBinary { 0 } else { place.address };
            return out.push(unnamed(profile, NONE, place.mode, address));
        };
        let key @ (offset, dso_and_return) = key(place, mapping);
        let is_wanted = |entry: &Entry| (entry.offset, entry.dso_and_return) == key;
        let new = || Entry { offset, dso_and_return, known: Default::default() };
        let entry = self.entries.find_or_add(self.entries.hash(key), is_wanted, new);
        let known = &mut entry.known[usize::from(naming.is_for_stacks)];
        // The usual case comes first, since a jump by the variant would wait for the entry to arrive.
        if let Known::One(frame) = *known {
            return out.push(frame);
        } else if let Known::Nothing = known {
            *known = look_up(profile, lines, place, mapping, naming, &mut self.expansions);
        }
        match *known {
            Known::One(frame) => out.push(frame),
            Known::Many(index) => out.extend_from_slice(&self.expansions[index as usize]),
            Known::Unnamed(dso) => out.push(unnamed(profile, dso, place.mode, place.address)),
            Known::Nothing => {}
        }
    }
}

#[inline]
fn key(place: &pipeline::Frame<'_>, mapping: &Mapping) -> Key {
    (place.offset, mapping.dso_id() << 1 | u32::from(place.is_return))
}

#[cold]
fn look_up(
    profile: &mut Profile,
    lines: &mut Lines,
    place: &pipeline::Frame<'_>,
    mapping: &Mapping,
    naming: Naming,
    expansions: &mut Vec<Box<[FrameId]>>,
) -> Known {
    let dso = profile.dsos.intern(&SharedDso(mapping.dso.clone()));
    let mut base = Frame::unnamed(dso, place.mode, place.offset);
    let symbol = place.symbol();
    match symbol {
        Some(symbol) if naming.detail == Detail::Function => {
            (base.symbol_start, base.offset) = (symbol.start, symbol.start)
        }
        Some(symbol) => base.symbol_start = symbol.start,
        None if naming.unnamed == Unnamed::ByAddress => return Known::Unnamed(dso),
        None if naming.unnamed == Unnamed::ByBinary => base.offset = 0,
        None => {}
    }
    let expands = naming.inline_frames && symbol.is_some();
    let sources = match expands || naming.detail == Detail::Line {
        true => lines.frames(&mapping.dso, place.line_offset()),
        false => &[],
    };
    let mut intern = |source: Option<&SourceFrame>, inlined_name: Option<&str>| {
        let mut frame = Frame { inlined_name: inlined_name.map_or(NONE, |name| profile.intern_text(name)), ..base };
        if let Some(SourceFrame { file: Some(file), line, .. }) = source.filter(|_| naming.detail == Detail::Line) {
            (frame.file, frame.line) = (profile.intern_text(file), *line);
        }
        FrameId(profile.frames.intern(&frame))
    };
    let Some((outermost, inlined)) = sources.split_last().filter(|(_, inlined)| expands && !inlined.is_empty()) else {
        return Known::One(intern(sources.first(), None));
    };
    let named = inlined.iter().filter_map(|source| Some((source, Some(source.function.as_deref()?))));
    expansions.push(named.chain([(outermost, None)]).map(|(source, name)| intern(Some(source), name)).collect());
    Known::Many(expansions.len() as u32 - 1)
}

fn unnamed(profile: &mut Profile, dso: u32, mode: CpuMode, address: u64) -> FrameId {
    FrameId(profile.frames.intern(&Frame::unnamed(dso, mode, address)))
}
