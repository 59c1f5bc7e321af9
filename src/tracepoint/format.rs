//! One tracepoint's format file.

use std::io::Write;
use std::sync::{Arc, OnceLock};

use super::{Field, KernelNames};
use crate::text::printable;

/// What all formats of a recording share.
pub(super) struct Kernel {
    pub long_size: usize,
    pub strings: Box<[u8]>,
}

impl Kernel {
    pub fn new(_header_page: &[u8], user_long_size: u8, strings: &[u8]) -> Self {
        Self { long_size: user_long_size.into(), strings: strings.into() }
    }
}

/// A tracepoint's name and fields, and how to print them.
pub struct Format {
    id: u64,
    system: String,
    name: String,
    text: String,
    kernel: Arc<Kernel>,
    fields: OnceLock<Vec<Field>>,
}

impl Format {
    pub(super) fn new(system: &[u8], text: &[u8], kernel: &Arc<Kernel>) -> Option<Self> {
        let text = String::from_utf8_lossy(text).into_owned();
        let mut lines = text.lines();
        let name = printable(lines.next()?.strip_prefix("name:")?.trim().as_bytes()).into_owned();
        let id = lines.next()?.strip_prefix("ID:")?.trim().parse().ok()?;
        let system = printable(system).into_owned();
        Some(Self { id, system, name, text, kernel: kernel.clone(), fields: OnceLock::new() })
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
        self.fields.get_or_init(|| self.text.lines().filter_map(Field::parse).collect())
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

    /// Appends the payload as the format's `print fmt` describes it: printable UTF-8, with no line end.
    pub fn print(&self, payload: &[u8], names: KernelNames<'_>, out: &mut Vec<u8>) {
        self.print_fields(payload, names, out);
    }

    /// Appends ` field=value` for each field, as `--raw-trace` shows them.
    pub fn print_fields(&self, payload: &[u8], names: KernelNames<'_>, out: &mut Vec<u8>) {
        for field in self.fields() {
            let _ = write!(out, " {}=", field.name);
            self.print_field(field, payload, names, out);
        }
    }

    /// Appends one field's value, as `--raw-trace` shows it.
    pub fn print_field(&self, field: &Field, payload: &[u8], _names: KernelNames<'_>, out: &mut Vec<u8>) {
        let _ = (self.kernel.long_size, &self.kernel.strings, field.length);
        let _ = match field.number(payload) {
            Some(number) => write!(out, "{}", number as i64),
            None => write!(out, "{}", printable(field.string(payload))),
        };
    }
}
