//! The text that follows an address: its function, binary and source line.
//!
//! The same few callers come up in millions of frames, so each is formatted once per worker and then copied. Sampled
//! instructions are spread far too widely for that: their text would not stay in the CPU's caches.

use std::borrow::Cow;
use std::io::Write;

use hashbrown::HashMap;

use super::Script;
use super::fields::Fields;
use super::line::Line;
use crate::pipeline::Frame;
use crate::symbols::{Dso, DsoKind, Lines, SourceFrame};
use crate::text::printable;

/// Past this much text, a worker starts afresh.
const MAX_TEXT: usize = 24 << 20;
/// Stands for the address in the lines of inlined functions. No name holds it.
const ADDRESS_MARK: u8 = 0;
const UNKNOWN: &str = "[unknown]";

/// Where in a line a place stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// On lines of its own, with one more for each inlined function.
    Chain,
    /// The sampled instruction.
    Leaf,
    /// The address that was accessed.
    Data,
    /// One end of a branch, by name.
    NamedBranch,
    /// One end of a branch, after its number.
    Branch,
}

impl Role {
    /// Those of an event's fields that shape a place in this role.
    #[inline]
    fn fields(self, fields: Fields) -> Fields {
        let (binary, name) = (Fields::DSO | Fields::DSOFF, Fields::SYM | Fields::SYMOFF);
        match self {
            Self::Chain | Self::Leaf => fields & (binary | name | Fields::SRCLINE),
            Self::Data => fields & (binary | name),
            Self::NamedBranch => fields & binary | name,
            Self::Branch => fields & binary,
        }
    }
}

/// Where a place's text is.
#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    end: u32,
    has_inlines: bool,
    ends_chain: bool,
}

#[derive(Default)]
pub(super) struct Places {
    /// By offset, and by DSO and style.
    entries: HashMap<(u64, u64), Entry>,
    text: Vec<u8>,
    pub lines: Lines,
}

impl Places {
    /// Appends what follows the frame's address, and tells whether a call chain goes on after it.
    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, place: &Place<'_>) -> bool {
        let &Place { frame, role, fields, .. } = place;
        let style = fields.bits() << 4 | (role as u64) << 1 | u64::from(frame.is_return);
        let key = match frame.mapping {
            Some(mapping) => (frame.offset, u64::from(mapping.dso_id()) << 32 | style),
            None => (0, u64::from(u32::MAX) << 32 | style),
        };
        let entry = match self.entries.get(&key) {
            Some(entry) => *entry,
            None => self.add(key, place),
        };
        let text = &self.text[entry.start as usize..entry.end as usize];
        if entry.has_inlines {
            let mut start = 0;
            for mark in memchr::memchr_iter(ADDRESS_MARK, text) {
                out.extend_from_slice(&text[start..mark]);
                out.address(frame.address);
                start = mark + 1;
            }
            out.extend_from_slice(&text[start..]);
        } else {
            out.extend_from_slice(text);
        }
        !entry.ends_chain
    }

    /// The same, for a place that is unlikely to come up again soon.
    #[inline]
    pub fn print_once(&mut self, out: &mut Vec<u8>, place: &Place<'_>) -> bool {
        !place.print(out, &mut self.lines, |out| out.address(place.frame.address))
    }

    #[cold]
    fn add(&mut self, key: (u64, u64), place: &Place<'_>) -> Entry {
        if self.text.len() + self.entries.len() * size_of::<((u64, u64), Entry)>() > MAX_TEXT {
            self.text.clear();
            self.entries.clear();
        }
        let start = self.text.len();
        let ends_chain = place.print(&mut self.text, &mut self.lines, |text| text.push(ADDRESS_MARK));
        let has_inlines = self.text[start..].contains(&ADDRESS_MARK);
        let entry = Entry { start: start as u32, end: self.text.len() as u32, has_inlines, ends_chain };
        self.entries.insert(key, entry);
        entry
    }
}

pub(super) struct Place<'a> {
    script: &'a Script<'a>,
    frame: &'a Frame<'a>,
    role: Role,
    fields: Fields,
}

impl<'a> Place<'a> {
    #[inline]
    pub fn new(script: &'a Script<'a>, frame: &'a Frame<'a>, role: Role, fields: Fields) -> Self {
        Self { script, frame, role, fields: role.fields(fields) }
    }

    /// Tells whether it is one of the functions at which chains stop.
    #[inline]
    fn print(&self, out: &mut Vec<u8>, lines: &mut Lines, print_address: impl Fn(&mut Vec<u8>)) -> bool {
        let (frame, settings) = (self.frame, &self.script.settings);
        let dso = frame.mapping.map(|mapping| &*mapping.dso);
        let is_chain = self.role == Role::Chain;
        let symbol = (is_chain || self.fields.contains(Fields::SYM)).then(|| frame.symbol()).flatten();
        let offset = symbol.map(|symbol| frame.offset.wrapping_sub(symbol.start));
        let expands = is_chain && settings.inline && symbol.is_some();
        let sources = match dso {
            Some(dso) if expands || self.fields.contains(Fields::SRCLINE) => lines.frames(dso, frame.line_offset()),
            _ => &[],
        };
        let (inlined, own) = match sources.split_last() {
            Some((outermost, inlined)) if expands => (inlined, Some(outermost)),
            _ => (&[][..], sources.first()),
        };
        let stops_at = |name: Option<&str>| {
            is_chain && !settings.stop_at.is_empty() && name.is_some_and(|name| settings.stop_at.contains(name))
        };

        for source in inlined {
            self.function(out, source.function.as_deref().or(Some("??")), offset);
            self.source_line(out, dso, Some(source));
            out.text(" (inlined)\n");
            if stops_at(source.function.as_deref()) {
                return true;
            }
            out.push(b'\t');
            print_address(out);
        }
        let name = symbol.map(|symbol| symbol.name());
        self.function(out, name, offset);
        self.binary(out, dso);
        self.source_line(out, dso, own);
        if is_chain {
            out.push(b'\n');
        }
        stops_at(name)
    }

    #[inline]
    fn function(&self, out: &mut Vec<u8>, name: Option<&str>, offset: Option<u64>) {
        if !self.fields.contains(Fields::SYM) {
            return;
        }
        if self.role != Role::NamedBranch {
            out.push(b' ');
        }
        out.text(name.unwrap_or(UNKNOWN));
        if let Some(offset) = offset.filter(|_| self.fields.contains(Fields::SYMOFF)) {
            out.push(b'+');
            out.hex(offset);
        }
    }

    #[inline]
    fn binary(&self, out: &mut Vec<u8>, dso: Option<&Dso>) {
        if !self.fields.intersects(Fields::DSO | Fields::DSOFF) {
            return;
        }
        out.text(" (");
        out.text(&dso.map_or(UNKNOWN.into(), |dso| self.binary_name(dso)));
        let is_file = |dso: &&Dso| !matches!(dso.kind(), DsoKind::Kernel | DsoKind::Ksymbol | DsoKind::Jit);
        if dso.filter(is_file).is_some() && self.fields.contains(Fields::DSOFF) {
            out.push(b'+');
            out.hex(self.frame.offset);
        }
        out.push(b')');
    }

    #[inline]
    fn binary_name<'d>(&self, dso: &'d Dso) -> Cow<'d, str> {
        let wants_path = self.script.settings.kernel_path;
        match dso.kind() {
            DsoKind::Kernel if wants_path => match dso.binary() {
                Some(vmlinux) => printable(vmlinux.elf().path().as_os_str().as_encoded_bytes()),
                None => dso.long_name().into(),
            },
            // As in perf, only the modules that the header lists go by their paths.
            DsoKind::Module if !wants_path && !self.script.listed_modules.contains(dso.long_name().as_bytes()) => {
                dso.short_name().into()
            }
            _ => dso.long_name().into(),
        }
    }

    /// Without line information, it is the binary's name and the address in it.
    fn source_line(&self, out: &mut Vec<u8>, dso: Option<&Dso>, source: Option<&SourceFrame>) {
        let Some(dso) = dso.filter(|_| self.fields.contains(Fields::SRCLINE)) else { return };
        // Writing to memory cannot fail.
        let _ = match source.and_then(|source| Some((source.file.as_deref()?, source.line))) {
            Some((path, line)) if self.script.settings.full_source_path => write!(out, "\n  {path}:{line}"),
            Some((path, line)) => write!(out, "\n  {}:{line}", path.rsplit('/').next().unwrap_or(path)),
            None => {
                let linked = dso.binary().filter(|_| !dso.kind().is_kernel());
                let address = linked.and_then(|binary| binary.address_of(self.frame.offset));
                write!(out, "\n  {}[{:x}]", dso.short_name(), address.unwrap_or(dso.shown_offset(self.frame.offset)))
            }
        };
    }
}
