//! One field of a tracepoint's payload.

use crate::text::until_nul;

/// Where a field's value lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Scalar,
    Array,
    /// An array with no declared length, which runs to the end of the payload.
    Tail,
    /// `__data_loc`: the field holds the value's length and its offset from the payload's start.
    Dynamic,
    /// `__rel_loc`: the same, with the offset counted from the field's end.
    Relative,
}

/// A field's name, type and place.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// The C type, without array bounds.
    pub type_name: String,
    pub offset: usize,
    pub size: usize,
    pub signed: bool,
    pub(super) storage: Storage,
    /// The declared length of an array, if it is a number.
    pub(super) length: Option<usize>,
}

impl Field {
    /// Parses `field:char comm[16]; offset:8; size:16; signed:0;`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';').filter_map(|part| Some(part.split_once(':')?.1.trim()));
        let declaration = parts.next()?;
        let mut number = || parts.next()?.parse::<u16>().ok().map(usize::from);
        let (offset, size, signed) = (number()?, number()?, number() == Some(1));
        let (declaration, bounds) = match declaration.split_once('[') {
            Some((before, bounds)) if declaration.ends_with(']') => (before.trim_end(), Some(bounds)),
            _ => (declaration, None),
        };
        let type_name = declaration.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = &declaration[type_name.len()..];
        let (storage, type_name) = match (type_name.split_once(' '), bounds) {
            (Some(("__data_loc", rest)), _) => (Storage::Dynamic, rest),
            (Some(("__rel_loc", rest)), _) => (Storage::Relative, rest),
            _ if size == 0 => (Storage::Tail, type_name),
            (_, Some(_)) => (Storage::Array, type_name),
            (_, None) => (Storage::Scalar, type_name),
        };
        let length = bounds.and_then(|bounds| bounds.trim_end_matches(']').parse().ok());
        let type_name = type_name.trim().trim_end_matches("[]").to_owned();
        (!name.is_empty()).then(|| Self { name: name.to_owned(), type_name, offset, size, signed, storage, length })
    }

    /// Whether it is an array of characters.
    pub fn is_string(&self) -> bool {
        self.storage != Storage::Scalar
            && !self.type_name.contains('*')
            && ["char", "u8", "s8"].iter().any(|byte| self.type_name.contains(byte))
    }

    /// The value's bytes, as far as the payload holds them. Two values are equal if these are.
    #[inline]
    pub fn bytes<'a>(&self, payload: &'a [u8]) -> &'a [u8] {
        let within = |start: usize, size: usize| {
            let rest = payload.get(start..).unwrap_or_default();
            &rest[..size.min(rest.len())]
        };
        let own = within(self.offset, self.size);
        let located = |base: usize| {
            let location = little_endian(own) as usize;
            within(base + (location & 0xffff), location >> 16 & 0xffff)
        };
        match self.storage {
            Storage::Scalar | Storage::Array => own,
            Storage::Tail => within(self.offset, usize::MAX),
            Storage::Dynamic => located(0),
            Storage::Relative => located(self.offset + self.size),
        }
    }

    /// A string's bytes, without its end or what follows it.
    pub fn string<'a>(&self, payload: &'a [u8]) -> &'a [u8] {
        until_nul(self.bytes(payload))
    }

    /// A scalar's value, with its sign extended if it has one.
    #[inline]
    pub fn number(&self, payload: &[u8]) -> Option<u64> {
        let bytes = payload.get(self.offset..self.offset + self.size)?;
        (self.storage == Storage::Scalar && self.size <= 8)
            .then(|| extend(little_endian(bytes), self.size, self.signed))
    }
}

/// The number in the first eight bytes, or fewer.
#[inline]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h, ..] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// Keeps the low `size` bytes, and extends them with zeros or their sign.
#[inline]
pub(super) fn extend(value: u64, size: usize, signed: bool) -> u64 {
    let unused = 64 - 8 * size.clamp(1, 8);
    if signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}
