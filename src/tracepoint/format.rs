//! One tracepoint's format file.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::conversion::push_hex;
use super::kernel::Kernel;
use super::program::{MAX_TEXT_SIZE, Program, make_printable};
use super::string::write_bytes;
use super::{Field, KernelNames};
use crate::text::printable;

/// The kernel's events have up to about 60.
const MAX_FIELDS: usize = 1024;

/// A tracepoint's name and fields, and how to print them.
pub struct Format {
    id: u64,
    system: String,
    name: String,
    text: String,
    kernel: Arc<Kernel>,
    fields: OnceLock<Vec<Field>>,
    program: OnceLock<Result<Program>>,
}

impl Format {
    pub(super) fn new(system: &[u8], text: &[u8], kernel: &Arc<Kernel>) -> Option<Self> {
        let text = String::from_utf8_lossy(text).into_owned();
        let mut lines = text.lines();
        let name = printable(lines.next()?.strip_prefix("name:")?.trim().as_bytes()).into_owned();
        let id = lines.next()?.strip_prefix("ID:")?.trim().parse().ok()?;
        let system = printable(system).into_owned();
        Some(Self { id, system, name, text, kernel: kernel.clone(), fields: OnceLock::new(), program: OnceLock::new() })
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn all_fields(&self) -> &[Field] {
        self.fields.get_or_init(|| {
            let declarations = self.text.lines().filter(|line| line.trim_start().starts_with("field"));
            declarations.filter_map(Field::parse).take(MAX_FIELDS).collect()
        })
    }

    /// The event's own fields, without those that every event starts with.
    pub fn fields(&self) -> &[Field] {
        let all = self.all_fields();
        &all[all.iter().take_while(|field| field.name.starts_with("common_")).count()..]
    }

    /// Finds a field, which may be a common one such as `common_pid`.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.all_fields().iter().find(|field| field.name == name)
    }

    fn program(&self) -> &Result<Program> {
        self.program.get_or_init(|| {
            let (_, source) = self.text.split_once("\nprint fmt:").context("it has no print fmt")?;
            Program::compile(source, self.all_fields(), self.kernel.long_size)
        })
    }

    /// Why the `print fmt` cannot be evaluated, if that is so.
    pub fn fallback_reason(&self) -> Option<String> {
        self.program().as_ref().err().map(|error| printable(error.to_string().as_bytes()).into_owned())
    }

    /// Appends the payload as the `print fmt` describes it, or else as its fields. The text is UTF-8, with no control
    /// characters but the tabs and line ends of the `print fmt` itself.
    pub fn print(&self, payload: &[u8], names: KernelNames<'_>, out: &mut Vec<u8>) {
        // Fields are declared in the order of their offsets.
        let size = self.all_fields().last().map_or(0, |last| last.offset + last.size);
        match self.program() {
            Ok(program) if payload.len() >= size => return program.write(payload, &self.kernel, names, out),
            Ok(_) => out.extend_from_slice(b"[TRUNCATED]"),
            Err(_) => out.extend_from_slice(b"[FAILED TO PARSE]"),
        }
        self.print_fields(payload, names, out);
    }

    /// Appends ` field=value` for each field that the payload holds, as `--raw-trace` shows them.
    pub fn print_fields(&self, payload: &[u8], names: KernelNames<'_>, out: &mut Vec<u8>) {
        let limit = out.len() + MAX_TEXT_SIZE;
        for field in self.fields().iter().filter(|field| field.offset + field.size <= payload.len()) {
            if out.len() > limit {
                return out.extend_from_slice(b"...");
            }
            [" ", &field.name, "="].iter().for_each(|text| out.extend_from_slice(text.as_bytes()));
            self.print_field(field, payload, names, out);
        }
    }

    /// Appends one field's value, as `--raw-trace` shows it.
    pub fn print_field(&self, field: &Field, payload: &[u8], names: KernelNames<'_>, out: &mut Vec<u8>) {
        let Some(number) = field.number(payload) else { return print_array(field, payload, out) };
        if let Some(piece) = self.program().as_ref().ok().and_then(|program| program.piece_for(field)) {
            if piece.follows_hex_prefix() {
                out.extend_from_slice(b"0x");
            }
            piece.write(payload, &self.kernel, names, out);
        } else if field.type_name.contains('*') || (!field.signed && field.type_name.contains("long")) {
            push_hex(out, number);
        } else if field.signed {
            out.extend_from_slice(itoa::Buffer::new().format(number as i64).as_bytes());
        } else {
            out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
    }
}

fn print_array(field: &Field, payload: &[u8], out: &mut Vec<u8>) {
    let string = field.string(payload);
    if field.is_string() && string.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        let start = out.len();
        out.extend_from_slice(string);
        make_printable(out, start);
    } else {
        out.extend_from_slice(b"ARRAY[");
        write_bytes(field.bytes(payload), ", ", out);
        out.push(b']');
    }
}
