//! The encodings that feature sections share, each read and written in one place.

use crate::perfdata::bytes::{Cursor, Truncated};
use crate::text::{printable, until_nul};

/// perf pads the strings in its header to this many bytes.
pub(super) const STRING_ALIGNMENT: usize = 64;

/// A value with one encoding in a feature section.
pub(super) trait Codec: Sized {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated>;
    fn write(&self, out: &mut Vec<u8>);
}

/// Reads the type that the context asks for.
pub(super) fn read<T: Codec>(input: &mut Cursor<'_>) -> Result<T, Truncated> {
    T::read(input)
}

/// Reads `count` values. Memory grows with what is really there, whatever the count claims.
pub(super) fn read_many<T: Codec>(input: &mut Cursor<'_>, count: u64) -> Result<Vec<T>, Truncated> {
    (0..count).map(|_| T::read(input)).collect()
}

pub(super) fn write_many<T: Codec>(values: &[T], out: &mut Vec<u8>) {
    values.iter().for_each(|value| value.write(out));
}

/// Appends `text`, then at least one NUL up to a multiple of `alignment`.
pub(super) fn write_padded(text: &[u8], alignment: usize, out: &mut Vec<u8>) {
    let end = out.len() + (text.len() + 1).next_multiple_of(alignment);
    out.extend_from_slice(text);
    out.resize(end, 0);
}

macro_rules! integers {
    ($($integer:ident),*) => {$(
        impl Codec for $integer {
            fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
                input.$integer()
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

integers!(u32, i32, u64);

impl Codec for String {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let size = input.u32()?;
        Ok(printable(until_nul(input.bytes(size.into())?)).into_owned())
    }

    fn write(&self, out: &mut Vec<u8>) {
        ((self.len() + 1).next_multiple_of(STRING_ALIGNMENT) as u32).write(out);
        write_padded(self.as_bytes(), STRING_ALIGNMENT, out);
    }
}

/// A 32-bit count, then the values.
impl<T: Codec> Codec for Vec<T> {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let count = input.u32()?;
        read_many(input, count.into())
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.len() as u32).write(out);
        write_many(self, out);
    }
}

/// Declares structures that are encoded as their fields in order.
macro_rules! sequences {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl Codec for $name {
            fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
                Ok(Self { $($field: Codec::read(input)?,)* })
            }

            fn write(&self, out: &mut Vec<u8>) {
                $(self.$field.write(out);)*
            }
        }
    )*};
}

pub(super) use sequences;
