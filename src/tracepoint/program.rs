//! A compiled `print fmt`.

use anyhow::{Context, Result, bail, ensure};

use super::conversion::{Conversion, Layout, MAX_WIDTH};
use super::kernel::Kernel;
use super::lexer::{Token, tokens, unescape};
use super::number::{Int, Number};
use super::parser::{Parser, Value};
use super::pointer::{has_pointee, write_address, write_pointee};
use super::string::Text;
use super::{Field, KernelNames};
use crate::text::printable;

/// The kernel's longest `print fmt` is about 30 KiB.
const MAX_SOURCE_SIZE: usize = 256 << 10;
/// One event's text ends with the first conversion that passes this size. The kernel's own ends at a page or two.
pub(super) const MAX_TEXT_SIZE: usize = 1 << 20;

enum Argument {
    Integer { value: Number, size: usize, letter: char },
    Character(Number),
    Text(Text),
    Address(Number, Option<char>),
    Pointee(Field, String),
}

/// A conversion with its argument and the text before it.
pub(super) struct Piece {
    before: String,
    layout: Layout,
    /// The width and the precision, where they are arguments.
    starred: [Option<Number>; 2],
    argument: Argument,
}

pub(super) struct Program {
    pieces: Vec<Piece>,
    ending: String,
}

impl Program {
    pub fn compile(source: &str, fields: &[Field], long_size: usize) -> Result<Self> {
        ensure!(source.len() <= MAX_SOURCE_SIZE, "it is longer than {} KiB", MAX_SOURCE_SIZE >> 10);
        let tokens = tokens(source)?;
        let mut parser = Parser::new(&tokens, fields, long_size);
        let template = unescape(&parser.string().context("it does not start with a string")?);
        let (mut rest, mut before, mut pieces) = (template.as_str(), String::new(), Vec::new());
        while let Some((text, after)) = rest.split_once('%') {
            push_literal(&mut before, text);
            rest = after;
            match Conversion::parse(&mut rest, long_size)? {
                Conversion { letter: '%', .. } => before.push('%'),
                conversion => pieces.push(Piece::compile(std::mem::take(&mut before), &conversion, &mut parser)?),
            }
        }
        push_literal(&mut before, rest);
        ensure!(matches!(parser.peek(0), Token::End | Token::Sign(",")), "{:?} follows an argument", parser.peek(0));
        Ok(Self { pieces, ending: before })
    }

    pub fn write(&self, payload: &[u8], kernel: &Kernel, names: KernelNames<'_>, out: &mut Vec<u8>) {
        let limit = out.len() + MAX_TEXT_SIZE;
        for piece in &self.pieces {
            out.extend_from_slice(piece.before.as_bytes());
            piece.write(payload, kernel, names, out);
            if out.len() > limit {
                return out.extend_from_slice(b"...");
            }
        }
        out.extend_from_slice(self.ending.as_bytes());
    }

    /// The first conversion that prints a scalar field and nothing else.
    pub fn piece_for(&self, field: &Field) -> Option<&Piece> {
        self.pieces.iter().find(|piece| match &piece.argument {
            Argument::Integer { value, .. }
            | Argument::Character(value)
            | Argument::Address(value, _)
            | Argument::Text(Text::Pointer(value)) => value.as_field() == Some(field.offset),
            _ => false,
        })
    }
}

/// A format may lay out its text with tabs and line ends, but not drive the terminal.
fn push_literal(out: &mut String, text: &str) {
    for part in text.split_inclusive(['\t', '\n']) {
        let plain = part.trim_end_matches(['\t', '\n']);
        out.push_str(&printable(plain.as_bytes()));
        out.push_str(&part[plain.len()..]);
    }
}

impl Piece {
    fn compile(before: String, conversion: &Conversion<'_>, parser: &mut Parser<'_>) -> Result<Self> {
        let &Conversion { mut layout, starred, size, letter, extension } = conversion;
        let mut next = || parser.expect(",").and_then(|()| parser.expression());
        let [width, precision] = starred.map(|starred| starred.then(|| next()?.number()).transpose());
        let mut starred = [width?, precision?];
        let argument = match (letter, next()?) {
            ('d' | 'i' | 'u' | 'o' | 'x' | 'X', value) => Argument::Integer { value: value.number()?, size, letter },
            ('c', value) => Argument::Character(value.number()?),
            ('s', value) => Argument::Text(value.text()),
            ('p', value) => {
                // A width is a count for `%ph` and `%pb`, and perf ignores any other.
                let count = starred[0].take().unwrap_or(Number::constant(layout.width.max(1) as u64, Int::INT));
                (layout, starred) = Default::default();
                pointer_argument(extension, value, count, parser)?
            }
            _ => bail!("%{letter} is not a conversion"),
        };
        Ok(Self { before, layout, starred, argument })
    }

    /// Whether the format puts `0x` before the value.
    pub fn follows_hex_prefix(&self) -> bool {
        self.before.ends_with("0x")
    }

    /// Appends the value alone.
    #[inline]
    pub fn write(&self, payload: &[u8], kernel: &Kernel, names: KernelNames<'_>, out: &mut Vec<u8>) {
        let layout = self.layout_for(payload);
        let start = out.len();
        match &self.argument {
            Argument::Integer { value, size, letter } => {
                return layout.write_integer(value.value(payload), *size, *letter, out);
            }
            Argument::Address(address, form) => return write_address(*form, address.bits(payload), names, out),
            Argument::Pointee(field, form) => {
                return write_pointee(form, field.bytes(payload), out).unwrap_or_default();
            }
            Argument::Character(code) => out.push(code.value(payload) as u8),
            Argument::Text(text) => text.write(payload, kernel, out),
        }
        if let Some(precision) = layout.precision {
            out.truncate(start + precision);
        }
        layout.pad(out, start);
        make_printable(out, start);
    }

    #[inline]
    fn layout_for(&self, payload: &[u8]) -> Layout {
        let mut layout = self.layout;
        if let Some(width) = &self.starred[0] {
            let width = width.value(payload) as i32;
            layout.left |= width < 0;
            layout.width = (width.unsigned_abs() as usize).min(MAX_WIDTH);
        }
        if let Some(precision) = &self.starred[1] {
            layout.precision = usize::try_from(precision.value(payload) as i32).ok();
        }
        layout
    }
}

fn pointer_argument(form: &str, value: Value, count: Number, parser: &Parser<'_>) -> Result<Argument> {
    let hex = |bytes, count, separator| Argument::Text(Text::Hex { bytes, count, separator });
    Ok(match form {
        "h" => hex(value.memory()?, count, " "),
        "hC" => hex(value.memory()?, count, ":"),
        "hD" => hex(value.memory()?, count, "-"),
        "hN" => hex(value.memory()?, count, ""),
        "b" | "bl" => Argument::Text(Text::Bitmap { bytes: value.memory()?, bits: count, as_list: form == "bl" }),
        // Some formats pass the field where they mean its address.
        _ if has_pointee(form) => Argument::Pointee(parser.address_of(value)?.memory()?, form.to_owned()),
        _ => Argument::Address(value.number()?, form.chars().next()),
    })
}

/// Escapes what was appended from `start` on, if it needs that.
#[inline]
pub(super) fn make_printable(out: &mut Vec<u8>, start: usize) {
    if !out[start..].iter().all(|byte| (b' '..=b'~').contains(byte)) {
        let raw = out.split_off(start);
        out.extend_from_slice(printable(&raw).as_bytes());
    }
}
