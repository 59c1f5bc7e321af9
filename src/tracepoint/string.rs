//! Expressions that `%s` prints.

use super::Field;
use super::conversion::{HEX_DIGITS, push_hex, push_hex_digits};
use super::field::little_endian;
use super::kernel::Kernel;
use super::number::Number;
use crate::text::format_cpu_list;

/// Values or masks with their names, in the order written.
type Names = Vec<(u64, String)>;

#[derive(Clone, Debug)]
pub(super) enum Text {
    Literal(String),
    Characters(Field),
    /// The address of one of the kernel's constant strings.
    Pointer(Number),
    Choice(Number, Box<[Text; 2]>),
    Symbolic(Number, Names),
    Flags {
        value: Number,
        separator: String,
        names: Names,
    },
    Hex {
        bytes: Field,
        count: Number,
        separator: &'static str,
    },
    Array {
        bytes: Field,
        count: Number,
        element_size: usize,
    },
    /// Up to `bits` bits, as groups of hex digits or as a list of ranges.
    Bitmap {
        bytes: Field,
        bits: Number,
        as_list: bool,
    },
}

impl Text {
    /// Appends bytes that may not be printable.
    pub fn write(&self, payload: &[u8], kernel: &Kernel, out: &mut Vec<u8>) {
        match self {
            Self::Literal(text) => out.extend_from_slice(text.as_bytes()),
            Self::Characters(field) => out.extend_from_slice(field.string(payload)),
            Self::Pointer(address) => {
                let address = address.bits(payload);
                match kernel.string(address) {
                    Some(string) => out.extend_from_slice(string),
                    None => push_hex_digits(out, address, 1),
                }
            }
            Self::Choice(test, texts) => texts[usize::from(test.value(payload) == 0)].write(payload, kernel, out),
            Self::Symbolic(value, names) => {
                let value = value.bits(payload);
                match names.iter().find(|(named, _)| *named == value) {
                    Some((_, name)) => out.extend_from_slice(name.as_bytes()),
                    None => push_hex(out, value),
                }
            }
            Self::Flags { value, separator, names } => write_flags(value.bits(payload), separator, names, out),
            Self::Hex { bytes, count, separator } => {
                write_bytes(bytes.bytes(payload).iter().take(count.count(payload)), separator, out);
            }
            Self::Array { bytes, count, element_size } => {
                out.push(b'{');
                let elements = bytes.bytes(payload).chunks_exact(*element_size).take(count.count(payload));
                join(elements, ",", out, |out, element| push_hex(out, little_endian(element)));
                out.push(b'}');
            }
            Self::Bitmap { bytes, bits, as_list } => {
                let bytes = bytes.bytes(payload);
                let bits = bits.count(payload).min(8 * bytes.len());
                if *as_list { write_bit_list(bytes, bits, out) } else { write_bit_groups(bytes, bits, out) }
            }
        }
    }
}

fn join<T>(items: impl Iterator<Item = T>, separator: &str, out: &mut Vec<u8>, write: impl Fn(&mut Vec<u8>, T)) {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.extend_from_slice(separator.as_bytes());
        }
        write(out, item);
    }
}

/// Appends two hex digits for each byte.
pub(super) fn write_bytes<'a>(bytes: impl IntoIterator<Item = &'a u8>, separator: &str, out: &mut Vec<u8>) {
    join(bytes.into_iter(), separator, out, |out, byte| {
        out.extend([byte >> 4, byte & 15].map(|digit| HEX_DIGITS[usize::from(digit)]));
    });
}

fn write_flags(mut value: u64, separator: &str, names: &Names, out: &mut Vec<u8>) {
    let mut before = "";
    for (mask, name) in names {
        if value == 0 {
            return;
        }
        if *mask != 0 && value & mask == *mask {
            out.extend_from_slice(before.as_bytes());
            out.extend_from_slice(name.as_bytes());
            before = separator;
            value &= !mask;
        }
    }
    if value != 0 {
        out.extend_from_slice(before.as_bytes());
        push_hex(out, value);
    }
}

fn write_bit_list(bytes: &[u8], bits: usize, out: &mut Vec<u8>) {
    let set: Vec<u32> = (0..bits).filter(|bit| bytes[bit / 8] >> (bit % 8) & 1 == 1).map(|bit| bit as u32).collect();
    out.extend_from_slice(format_cpu_list(&set).as_bytes());
}

fn write_bit_groups(bytes: &[u8], bits: usize, out: &mut Vec<u8>) {
    join((0..bits).step_by(32).rev(), ",", out, |out, first| {
        let count = (bits - first).min(32);
        let group = little_endian(&bytes[first / 8..]) & ((1 << count) - 1);
        push_hex_digits(out, group, count.div_ceil(4));
    });
}
