//! From addresses to a profile's frames. Each distinct place is looked up once per worker.

use hashbrown::HashMap;

use super::frame::{Frame, NONE, SharedDso};
use super::{Detail, FrameId, Profile};
use crate::perfdata::CpuMode;
use crate::pipeline;
use crate::symbols::{Lines, Mapping, SourceFrame};

/// How a place is to be named.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    pub detail: Detail,
    pub inline_frames: bool,
    pub unnamed_by_address: bool,
}

#[derive(Clone, Copy)]
enum Known {
    One(FrameId),
    /// A range of [`Places::expansions`].
    Many(u32, u32),
    /// It has no name, and is in the DSO with this number in the profile.
    Unnamed(u32),
}

/// What one profile's frames were made from.
#[derive(Default)]
pub(super) struct Places {
    /// By offset, and by the DSO's id with the way of naming.
    known: HashMap<(u64, u64), Known>,
    expansions: Vec<FrameId>,
}

impl Places {
    /// Appends the place's frames, innermost first: one, or more where functions are inlined.
    #[inline]
    pub fn push(
        &mut self,
        profile: &mut Profile,
        lines: &mut Lines,
        place: &pipeline::Frame<'_>,
        naming: Naming,
        out: &mut Vec<FrameId>,
    ) {
        let Some(mapping) = place.mapping else { return out.push(unnamed(profile, NONE, place.mode, place.address)) };
        let way = naming.detail as u64
            | u64::from(naming.inline_frames) << 2
            | u64::from(naming.unnamed_by_address) << 3
            | u64::from(place.is_return) << 4;
        let key = (place.offset, u64::from(mapping.dso.id()) << 8 | way);
        let known = self.known.get(&key).copied().unwrap_or_else(|| {
            let known = self.look_up(profile, lines, place, mapping, naming);
            self.known.insert(key, known);
            known
        });
        match known {
            Known::One(frame) => out.push(frame),
            Known::Many(start, end) => out.extend_from_slice(&self.expansions[start as usize..end as usize]),
            Known::Unnamed(dso) => out.push(unnamed(profile, dso, place.mode, place.address)),
        }
    }

    #[cold]
    fn look_up(
        &mut self,
        profile: &mut Profile,
        lines: &mut Lines,
        place: &pipeline::Frame<'_>,
        mapping: &Mapping,
        naming: Naming,
    ) -> Known {
        let dso = profile.dsos.intern(&SharedDso(mapping.dso.clone()));
        let mut base = Frame::unnamed(dso, place.mode, place.offset);
        let symbol = place.symbol();
        match symbol {
            Some(symbol) if naming.detail == Detail::Function => {
                (base.symbol_start, base.offset) = (symbol.start, symbol.start)
            }
            Some(symbol) => base.symbol_start = symbol.start,
            None if naming.unnamed_by_address => return Known::Unnamed(dso),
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
        let Some((outermost, inlined)) = sources.split_last().filter(|(_, inlined)| expands && !inlined.is_empty())
        else {
            return Known::One(intern(sources.first(), None));
        };
        let start = self.expansions.len();
        let named = inlined.iter().filter(|source| source.function.is_some());
        self.expansions.extend(named.map(|source| intern(Some(source), source.function.as_deref())));
        self.expansions.push(intern(Some(outermost), None));
        Known::Many(start as u32, self.expansions.len() as u32)
    }
}

fn unnamed(profile: &mut Profile, dso: u32, mode: CpuMode, address: u64) -> FrameId {
    FrameId(profile.frames.intern(&Frame::unnamed(dso, mode, address)))
}
