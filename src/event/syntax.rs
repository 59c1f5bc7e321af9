//! The shape of an event specification, before any name is looked up.
//!
//! ```text
//! list   = item, item, ...
//! item   = event | [name]{event, ...}[:modifiers]
//! event  = name[:name][/term, .../][[:]modifiers] | mem:address[/length][:access][/term, .../][[:]modifiers]
//! term   = name[=value]
//! ```

use std::fmt;

use crate::text::printable;

/// What is wrong, and with which part of the specification.
#[derive(Debug)]
pub struct Fault<'a> {
    /// A slice of the specification, whose address gives the place.
    pub at: &'a str,
    pub message: String,
}

pub type Parsed<'a, T> = Result<T, Fault<'a>>;

pub fn fault<T>(at: &str, message: impl fmt::Display) -> Parsed<'_, T> {
    Err(Fault { at, message: format!("{message:#}") })
}

impl Fault<'_> {
    /// The message, then the specification with a mark under the offending part.
    pub fn explain(&self, specification: &str) -> anyhow::Error {
        const CONTEXT: usize = 40;
        let offset = (self.at.as_ptr() as usize).wrapping_sub(specification.as_ptr() as usize);
        let (before, after) = specification.split_at_checked(offset).unwrap_or(("", specification));
        let skipped = before.chars().count().saturating_sub(CONTEXT);
        let before: String = before.chars().skip(skipped).collect();
        let before = format!("{}{}", if skipped > 0 { "..." } else { "" }, printable(before.as_bytes()));
        let after: String = after.chars().take(CONTEXT).collect();
        let mut lines = self.message.lines().map(|line| printable(line.as_bytes()));
        anyhow::anyhow!(
            "{}\n  {before}{}\n  {}{}{}",
            lines.next().unwrap_or_default(),
            printable(after.as_bytes()),
            " ".repeat(before.chars().count()),
            "^".repeat(self.at.chars().count().clamp(1, CONTEXT)),
            lines.map(|line| format!("\n{line}")).collect::<String>()
        )
    }
}

#[derive(Debug)]
pub struct Item<'a> {
    /// For a group, the word before its braces, which may be empty.
    pub group: Option<&'a str>,
    pub events: Vec<Written<'a>>,
    pub modifiers: &'a str,
}

/// One event as the user wrote it. Parts that are absent are empty.
#[derive(Clone, Copy, Debug)]
pub struct Written<'a> {
    pub text: &'a str,
    pub name: &'a str,
    /// After a colon: a tracepoint's name, or a breakpoint's address.
    pub second: &'a str,
    pub length: &'a str,
    pub access: &'a str,
    /// What stands between the slashes.
    pub terms: Option<&'a str>,
    pub modifiers: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    pub key: &'a str,
    pub value: Option<&'a str>,
}

pub const MODIFIERS: &str = "ukhIGHpPSDWebRX";

pub fn items(specification: &str) -> Parsed<'_, Vec<Item<'_>>> {
    let mut cursor = Cursor(specification);
    let items = cursor.separated(Cursor::item)?;
    if !cursor.0.is_empty() {
        return cursor.expected("a comma");
    }
    if items.is_empty() {
        return cursor.expected("an event");
    }
    Ok(items)
}

/// Parses `event=0x3c,inv,name='a,b'`.
pub fn terms(text: &str) -> Parsed<'_, Vec<Term<'_>>> {
    let mut cursor = Cursor(text);
    let terms = cursor.separated(Cursor::term)?;
    if cursor.0.is_empty() { Ok(terms) } else { cursor.expected("a comma") }
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The code of `r1a8` or `r0x1a8`.
pub fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

/// The text that is not yet consumed.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take_while(&mut self, wanted: impl FnMut(char) -> bool) -> &'a str {
        let mut wanted = wanted;
        let (taken, rest) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn skip_spaces(&mut self) {
        self.take_while(char::is_whitespace);
    }

    fn eat(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_alphanumeric() || "_-.*?[]!".contains(c))
    }

    fn expected<T>(&self, what: &str) -> Parsed<'a, T> {
        match self.0.chars().next() {
            Some(found) => fault(&self.0[..found.len_utf8()], format!("expected {what}, not '{found}'")),
            None => fault(self.0, format!("expected {what} at the end")),
        }
    }

    /// Parts with commas between them, up to the end or a closing brace. Spaces and spare commas do no harm.
    fn separated<T>(&mut self, part: fn(&mut Self) -> Parsed<'a, T>) -> Parsed<'a, Vec<T>> {
        let mut parts = Vec::new();
        loop {
            self.take_while(|c| c == ',' || c.is_whitespace());
            if self.0.is_empty() || self.0.starts_with('}') {
                return Ok(parts);
            }
            parts.push(part(self)?);
            self.skip_spaces();
            if !self.0.starts_with(',') {
                return Ok(parts);
            }
        }
    }

    fn item(&mut self) -> Parsed<'a, Item<'a>> {
        let start = self.0;
        let name = self.word();
        if !self.eat('{') {
            self.0 = start;
            return Ok(Item { group: None, events: vec![self.event()?], modifiers: "" });
        }
        let events = self.separated(Self::event)?;
        if events.is_empty() {
            return self.expected("an event");
        }
        if !self.eat('}') {
            return self.expected("a comma or '}'");
        }
        Ok(Item { group: Some(name), events, modifiers: if self.eat(':') { self.word() } else { "" } })
    }

    fn event(&mut self) -> Parsed<'a, Written<'a>> {
        let start = self.0;
        let name = self.word();
        if name.is_empty() {
            return self.expected("an event");
        }
        let second = if self.eat(':') { self.word() } else { "" };
        let mut event = Written { text: start, name, second, length: "", access: "", terms: None, modifiers: "" };
        if name == "mem" && !second.is_empty() {
            let followed_by = |text: &str, mark, wanted: fn(char) -> bool| {
                text.strip_prefix::<char>(mark).is_some_and(|rest| rest.starts_with(wanted))
            };
            if followed_by(self.0, '/', |c| c.is_ascii_digit()) && self.eat('/') {
                event.length = self.word();
            }
            if followed_by(self.0, ':', |c| "rwx".contains(c)) && self.eat(':') {
                event.access = self.word();
            }
        }
        if self.eat('/') {
            let mut quoted = false;
            event.terms = Some(self.take_while(|c| {
                quoted ^= c == '\'';
                quoted || c != '/'
            }));
            if !self.eat('/') {
                return self.expected(if quoted { "a closing quote" } else { "a closing '/'" });
            }
        }
        self.eat(':');
        event.modifiers = self.word();
        event.text = &start[..start.len() - self.0.len()];
        if event.terms.is_none() && event.modifiers.is_empty() && second.chars().all(|c| MODIFIERS.contains(c)) {
            (event.second, event.modifiers) = ("", second);
        }
        Ok(event)
    }

    fn term(&mut self) -> Parsed<'a, Term<'a>> {
        let key = self.word();
        if key.is_empty() {
            return self.expected("a term");
        }
        self.skip_spaces();
        if !self.eat('=') {
            return Ok(Term { key, value: None });
        }
        self.skip_spaces();
        let quoted = self.eat('\'');
        let value = self.take_while(|c| c != if quoted { '\'' } else { ',' });
        self.eat('\'');
        if value.is_empty() { self.expected("a value") } else { Ok(Term { key, value: Some(value.trim_end()) }) }
    }
}
