//! `printf` conversions: their syntax, and padding and digits without `std::fmt`, which is several times slower.

use anyhow::{Context, Result};

use super::field::extend;

/// Widths and precisions stop here, which is the size of the kernel's own line buffer.
pub(super) const MAX_WIDTH: usize = 4096;

pub(super) const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// The flags, width and precision of a conversion.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Layout {
    pub left: bool,
    zeros: bool,
    alternate: bool,
    /// What stands before a number that is not negative.
    plus: &'static str,
    pub width: usize,
    pub precision: Option<usize>,
}

/// One `%` and what follows it.
pub(super) struct Conversion<'a> {
    pub layout: Layout,
    /// Whether the width, and the precision, are arguments.
    pub starred: [bool; 2],
    /// Of an integer argument, in bytes.
    pub size: usize,
    pub letter: char,
    /// The letters after `%p`.
    pub extension: &'a str,
}

impl<'a> Conversion<'a> {
    /// Takes a conversion from the text after a `%`.
    pub fn parse(text: &mut &'a str, long_size: usize) -> Result<Self> {
        let flags = take(text, |character| "-+ #0".contains(character));
        let width = take(text, |character| character.is_ascii_digit() || character == '*');
        let has_precision = !take(text, |character| character == '.').is_empty();
        let precision = take(text, |character| character.is_ascii_digit() || character == '*');
        let size = match take(text, |character| "hlLqzZtj".contains(character)) {
            "" => 4,
            "hh" => 1,
            "h" => 2,
            "l" | "z" | "Z" | "t" => long_size,
            _ => 8,
        };
        let letter = text.chars().next().context("the format ends within a conversion")?;
        *text = &text[letter.len_utf8()..];
        let extension = take(text, |character| letter == 'p' && character.is_ascii_alphanumeric());
        let amount = |digits: &str| digits.parse().unwrap_or(0).min(MAX_WIDTH);
        let layout = Layout {
            left: flags.contains('-'),
            zeros: flags.contains('0'),
            alternate: flags.contains('#'),
            plus: ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or(""),
            width: amount(width),
            precision: has_precision.then(|| amount(precision)),
        };
        Ok(Self { layout, starred: [width == "*", precision == "*"], size, letter, extension })
    }
}

fn take<'a>(text: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|character| !wanted(character)).unwrap_or(text.len()));
    taken
}

impl Layout {
    /// Appends the low `size` bytes of a value as one of `d i u o x X` prints them.
    #[inline]
    pub fn write_integer(&self, value: u64, size: usize, letter: char, out: &mut Vec<u8>) {
        let start = out.len();
        let signed = matches!(letter, 'd' | 'i');
        let mut value = extend(value, size, signed);
        if signed && (value as i64) < 0 {
            out.push(b'-');
            value = value.wrapping_neg();
        } else if signed && !self.plus.is_empty() {
            out.extend_from_slice(self.plus.as_bytes());
        } else if self.alternate && value != 0 && matches!(letter, 'x' | 'X') {
            out.extend_from_slice(b"0x");
        }
        let digits = out.len();
        let least = match self.precision {
            Some(precision) => precision.min(MAX_WIDTH),
            None if self.zeros && !self.left => self.width.saturating_sub(digits - start),
            None => 0,
        };
        match letter {
            _ if value == 0 && self.precision == Some(0) => {}
            'x' | 'X' => push_hex_digits(out, value, least),
            'o' => out.extend(format!("{value:o}").bytes()),
            _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
        }
        match letter {
            'X' => out[start..].make_ascii_uppercase(),
            'o' if self.alternate && out.get(digits) != Some(&b'0') => out.insert(digits, b'0'),
            _ => {}
        }
        fill(out, digits, b'0', digits + least);
        self.pad(out, start);
    }

    /// Widens what was appended from `start` on with spaces.
    #[inline]
    pub fn pad(&self, out: &mut Vec<u8>, start: usize) {
        fill(out, if self.left { out.len() } else { start }, b' ', start + self.width);
    }
}

/// Inserts `filler` at `at` until `out` is `length` long.
#[inline]
fn fill(out: &mut Vec<u8>, at: usize, filler: u8, length: usize) {
    let end = out.len();
    if length > end {
        out.resize(length, filler);
        out.copy_within(at..end, at + length - end);
        out[at..at + length - end].fill(filler);
    }
}

/// Appends a value in hex, with leading zeros up to `least` digits or 16.
#[inline]
pub(super) fn push_hex_digits(out: &mut Vec<u8>, value: u64, least: usize) {
    let count = (16 - value.leading_zeros() as usize / 4).max(least).clamp(1, 16);
    let aligned = value << (64 - 4 * count);
    // A copy of a fixed size is a single instruction.
    let digits: [u8; 16] = std::array::from_fn(|index| HEX_DIGITS[(aligned >> (60 - 4 * index)) as usize & 15]);
    out.extend_from_slice(&digits);
    out.truncate(out.len() - 16 + count);
}

/// Appends `0x` and a value in hex.
#[inline]
pub(super) fn push_hex(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(b"0x");
    push_hex_digits(out, value, 1);
}
