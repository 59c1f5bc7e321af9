//! The mappings, locations and functions of a pprof profile.
//!
//! A binary is one mapping from its first byte on, wherever processes loaded it. Readers turn an address back into an offset in the file, so
//! the mapping's start is arbitrary.

use hashbrown::HashMap;

use super::{Strings, messages};
use crate::profile::{FrameId, Profile};
use crate::symbols::{Dso, DsoKind};

const PAGE: u64 = 4096;
/// The distance between the made-up starts of mappings.
const SPACING: u64 = 1 << 36;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Binary<'a> {
    /// pprof takes the first mapping for the program.
    is_library: bool,
    path: &'a str,
    build_id: String,
    is_kernel: bool,
    is_jit: bool,
}

impl<'a> Binary<'a> {
    fn of(dso: &'a Dso) -> Self {
        Self {
            is_library: dso.kind() != DsoKind::File || dso.short_name().contains(".so"),
            path: dso.long_name(),
            build_id: dso.build_id().map(|id| id.to_string()).unwrap_or_default(),
            is_kernel: dso.kind() == DsoKind::Kernel,
            is_jit: dso.kind() == DsoKind::Jit,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Line<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
}

/// An instruction, with the functions that are inlined there.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place<'a> {
    binary: Option<Binary<'a>>,
    offset: u64,
    lines: Vec<Line<'a>>,
}

impl<'a> Place<'a> {
    /// `frames` are innermost first, and share their address.
    pub fn new(profile: &'a Profile, frames: &[FrameId]) -> Self {
        let lines = frames.iter().map(|&id| profile.frame(id)).filter_map(|frame| {
            Some(Line { function: frame.name()?, file: frame.file().unwrap_or_default(), line: frame.line() })
        });
        let first = profile.frame(frames[0]);
        Self { binary: first.dso().map(|dso| Binary::of(dso)), offset: first.shown_offset(), lines: lines.collect() }
    }
}

/// Describes sorted places. The id of each one's location is one more than its index.
pub fn describe(places: &[Place<'_>], strings: &mut Strings, out: &mut messages::Profile) {
    let mut functions = HashMap::new();
    for places in places.chunk_by(|left, right| left.binary == right.binary) {
        let (mapping, bias) = add_mapping(places, strings, &mut out.mappings).unwrap_or_default();
        for place in places {
            let lines = place.lines.iter().map(|&Line { function, file, line }| {
                let function = *functions.entry((function, file)).or_insert_with(|| {
                    let (id, name, file) = (out.functions.len() as u64 + 1, strings.id(function), strings.id(file));
                    // With a system name that equals the name, pprof would cut the parameters off C++ functions.
                    out.functions.push(messages::Function { id, name, system_name: 0, file });
                    id
                });
                messages::Line { function, line }
            });
            let (id, address) = (out.locations.len() as u64 + 1, place.offset.wrapping_add(bias));
            out.locations.push(messages::Location { id, mapping, address, lines: lines.collect() });
        }
    }
}

/// For the places of one binary: gives its id, and what turns their offsets into addresses.
fn add_mapping(places: &[Place<'_>], strings: &mut Strings, out: &mut Vec<messages::Mapping>) -> Option<(u64, u64)> {
    let (binary, id) = (places[0].binary.as_ref()?, out.len() as u64 + 1);
    let (first, last) = (places[0].offset, places[places.len() - 1].offset);
    let (start, limit) = (first - first % PAGE, (last - last % PAGE).saturating_add(PAGE));
    let has_own_addresses = binary.is_jit || binary.is_kernel || limit > SPACING;
    let (start, bias) = if has_own_addresses { (start, 0) } else { (0, id * SPACING) };
    let lines = || places.iter().flat_map(|place| &place.lines);
    let has_lines = lines().any(|line| line.line != 0);
    out.push(messages::Mapping {
        id,
        start: start + bias,
        limit: limit + bias,
        path: strings.id(binary.path),
        build_id: strings.id(&binary.build_id),
        // Readers look for the binaries of the other mappings, to name their addresses.
        has_functions: binary.is_jit || lines().next().is_some(),
        has_files: has_lines,
        has_lines,
        has_inline_frames: has_lines,
    });
    Some((id, bias))
}
