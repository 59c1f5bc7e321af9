//! Bounds-checked reading of little-endian fields at any alignment.

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable};

use crate::text::until_nul;

/// A 64-bit value inside a record, which need not be aligned.
pub type Word = U64;

/// A field, count or size reaches past the end of what holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truncated;

impl std::fmt::Display for Truncated {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it is shorter than its own fields say")
    }
}

impl std::error::Error for Truncated {}

/// The bytes that are still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn read<T: FromBytes>(&mut self) -> Result<T, Truncated> {
        let (value, rest) = T::read_from_prefix(self.0).map_err(|_| Truncated)?;
        self.0 = rest;
        Ok(value)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Truncated> {
        self.read().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Truncated> {
        self.read().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32, Truncated> {
        self.read().map(i32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, Truncated> {
        self.read().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn bytes(&mut self, count: u64) -> Result<&'a [u8], Truncated> {
        self.slice(count)
    }

    /// `count` elements of a type with no alignment, such as [`Word`].
    #[inline]
    pub fn slice<T: FromBytes + Immutable>(&mut self, count: u64) -> Result<&'a [T], Truncated> {
        let count = usize::try_from(count).map_err(|_| Truncated)?;
        let (slice, rest) = <[T]>::ref_from_prefix_with_elems(self.0, count).map_err(|_| Truncated)?;
        self.0 = rest;
        Ok(slice)
    }

    /// A NUL-terminated string, without its NUL.
    pub fn c_string(&mut self) -> Result<&'a [u8], Truncated> {
        let string = until_nul(self.0);
        self.0 = self.0.get(string.len() + 1..).ok_or(Truncated)?;
        Ok(string)
    }
}
