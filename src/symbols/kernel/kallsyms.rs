//! The text of `/proc/kallsyms`.

use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::symbols::symbol::Traits;
use crate::symbols::table::{Builder, Table};
use crate::sys::files::open_regular;

/// Real ones have under 30 MB.
const LARGEST_FILE: u64 = 512 << 20;

/// Symbols at their addresses. Each reaches to the next, so of several aliases the last is the name.
pub struct Kallsyms {
    pub core: Table,
    /// By names such as `[ext4]`.
    pub modules: HashMap<Vec<u8>, Table>,
}

impl Kallsyms {
    /// `None` if it cannot be read or hides its addresses.
    pub fn read(path: &Path) -> Option<Self> {
        let (mut file, mut text) = (open_regular(path).ok()?.take(LARGEST_FILE), Vec::with_capacity(8 << 20));
        // A look at the start saves printing the rest for a user who gets only zeros. The kernel prints the small
        // offsets of its per-CPU variables first, and only the first of those is zero.
        file.by_ref().take(4096).read_to_end(&mut text).ok()?;
        text.lines().filter_map(parse_line).find(|line| line.address != 0)?;
        file.read_to_end(&mut text).ok()?;
        Some(Self::parse(&text))
    }

    fn parse(text: &[u8]) -> Self {
        let (mut core, mut modules) = (Builder::default(), HashMap::<&[u8], Builder>::default());
        for line in text.lines().filter_map(parse_line) {
            let binding = match line.kind {
                b'T' | b'D' | b'B' => 'g',
                b't' | b'd' | b'b' => 'l',
                b'W' | b'w' => 'w',
                _ => continue,
            };
            // Arm's `$x` and `$d` only mark where code and data start.
            if line.address != 0 && !line.name.starts_with(b"$") {
                let table = line.module.map_or(&mut core, |module| modules.entry(module).or_default());
                table.add(line.address, 0, Traits::new(binding, true, b"DdBb".contains(&line.kind)), line.name);
            }
        }
        let modules = modules.into_iter().map(|(name, table)| (name.to_vec(), table.finish(&[], false)));
        Self { core: core.finish(&[], false), modules: modules.collect() }
    }
}

struct Line<'a> {
    address: u64,
    kind: u8,
    name: &'a [u8],
    module: Option<&'a [u8]>,
}

fn parse_line(line: &[u8]) -> Option<Line<'_>> {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let address = crate::symbols::parse_hex(words.next()?)?;
    Some(Line { address, kind: *words.next()?.first()?, name: words.next()?, module: words.next() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_alias_wins_and_modules_stand_apart() {
        let text = "1000 T _text\r\n1000 t start\n\n1010 R rodata\n1020 T next\n9010 t b\t[m]\n9000 t a\t[m]\nnonsense";
        let Kallsyms { core, modules } = Kallsyms::parse(text.as_bytes());
        assert_eq!((core.find(0x101f).unwrap().name(), core.start_of(b"_text")), ("start", Some(0x1000)));
        assert!(core.find(0x9000).is_none());
        assert_eq!(modules[b"[m]".as_slice()].find(0x900f).unwrap().name(), "a");
    }
}
