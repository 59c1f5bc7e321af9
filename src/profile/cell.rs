//! A row's value for one sort key.

use std::borrow::Cow;
use std::fmt::Write;

use super::FrameRef;

/// `[.] ` before a name.
const LEVEL_WIDTH: usize = 4;
const ADDRESS_WIDTH: usize = 18;

/// Rows whose cells are all equal are one row. The order of cells is the order of rows with equal numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    Function {
        name: &'a str,
        dso: &'a str,
        start: u64,
        is_inlined: bool,
        level: char,
    },
    /// A place with no name.
    Address {
        address: u64,
        dso: &'a str,
        level: char,
    },
    Text {
        order: u64,
        text: Cow<'a, str>,
    },
}

impl<'a> Cell<'a> {
    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text { order: 0, text: text.into() }
    }

    pub(super) fn function(frame: FrameRef<'a>, by_name: bool) -> Self {
        let (dso, level) = (frame.dso_name(), frame.level());
        match frame.name() {
            Some(name) => {
                let start = frame.symbol_offset().filter(|_| !by_name).map_or(0, |into| frame.offset() - into);
                Self::Function { name, dso, start, is_inlined: frame.is_inlined(), level }
            }
            None => Self::Address { address: frame.shown_offset(), dso, level },
        }
    }

    /// The columns that perf reserves for it. The mark of an inlined function is not counted.
    pub fn width(&self) -> usize {
        match self {
            Self::Function { name, .. } => LEVEL_WIDTH + name.len(),
            Self::Address { .. } => LEVEL_WIDTH + ADDRESS_WIDTH,
            Self::Text { text, .. } => text.len(),
        }
    }

    /// Appends it. Names are cut to fit `width` bytes, and addresses are never cut.
    pub fn write(&self, width: usize, out: &mut String) {
        let cut = |text: &str, width: usize, out: &mut String| out.push_str(&text[..text.floor_char_boundary(width)]);
        match *self {
            Self::Function { name, is_inlined, level, .. } => {
                out.extend(['[', level, ']', ' ']);
                cut(name, width.saturating_sub(LEVEL_WIDTH), out);
                out.push_str(if is_inlined { " (inlined)" } else { "" });
            }
            Self::Address { address, level, .. } => {
                out.extend(['[', level, ']', ' ']);
                let _ = write!(out, "{}{address:016x}", if address == 0 { "" } else { "0x" });
            }
            Self::Text { ref text, .. } => cut(text, width, out),
        }
    }
}

impl std::fmt::Display for Cell<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = String::new();
        self.write(usize::MAX, &mut text);
        formatter.pad(&text)
    }
}
