//! The text of `/proc/kallsyms`.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;

use crate::symbols::symbol::Traits;
use crate::symbols::table::{Builder, Table};
use crate::sys::files::open_regular;

/// Real ones have under 30 MB.
const LARGEST_FILE: u64 = 512 << 20;
const CHUNK_SIZE: usize = 64 << 10;

/// Symbols at their addresses. Each reaches to the next, so of several aliases the last is the name.
pub struct Kallsyms {
    pub core: Table,
    /// By names such as `[ext4]`.
    pub modules: HashMap<Vec<u8>, Table>,
}

impl Kallsyms {
    /// `None` if it cannot be read or hides its addresses.
    pub fn read(path: &Path) -> Option<Self> {
        let mut file = BufReader::with_capacity(CHUNK_SIZE, open_regular(path).ok()?.take(LARGEST_FILE));
        let mut whole_lines = |least: usize| {
            let mut text = Vec::with_capacity(least + 1024);
            file.by_ref()
                .take(least as u64)
                .read_to_end(&mut text)
                .and_then(|_| file.read_until(b'\n', &mut text))
                .ok()?;
            Some(text)
        };
        // A look at the start saves printing the rest for a user who gets only zeros. The kernel prints the small
        // offsets of its per-CPU variables first, and only the first of those is zero.
        let mut text = whole_lines(4096)?;
        ByteSlice::lines(&text[..]).filter_map(parse_line).find(|line| line.address != 0)?;
        // The kernel takes long to print them, so they are parsed meanwhile.
        std::thread::scope(|scope| {
            let (sender, receiver) = std::sync::mpsc::channel::<Vec<u8>>();
            let parser = std::thread::Builder::new().spawn_scoped(scope, || Self::parse(receiver)).ok()?;
            while !text.is_empty() {
                sender.send(std::mem::replace(&mut text, whole_lines(CHUNK_SIZE)?)).ok()?;
            }
            drop(sender);
            parser.join().ok()
        })
    }

    fn parse(chunks: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let (mut core, mut modules) = (Builder::default(), HashMap::<Vec<u8>, Builder>::new());
        for text in chunks {
            for line in ByteSlice::lines(&text[..]).filter_map(parse_line) {
                let binding = match line.kind {
                    b'T' | b'D' | b'B' => 'g',
                    b't' | b'd' | b'b' => 'l',
                    b'W' | b'w' => 'w',
                    _ => continue,
                };
                // Arm's `$x` and `$d` only mark where code and data start.
                if line.address != 0 && !line.name.starts_with(b"$") {
                    let table = line.module.map_or(&mut core, |module| modules.entry_ref(module).or_default());
                    let is_variable = b"DdBb".contains(&line.kind);
                    table.add(line.address, 0, Traits::new(binding, true, is_variable), line.name);
                }
            }
        }
        let modules = modules.into_iter().map(|(name, table)| (name, table.finish_module()));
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
        let Kallsyms { core, modules } = Kallsyms::parse([text.into()]);
        assert_eq!((core.find(0x101f).unwrap().name(), core.start_of(b"_text")), ("start", Some(0x1000)));
        assert!(core.find(0x9000).is_none());
        assert_eq!(modules[b"[m]".as_slice()].find(0x900f).unwrap().name(), "a");
    }

    #[test]
    fn a_modules_last_function_does_not_reach_to_its_data() {
        let module = &Kallsyms::parse(["9010 t last [m]\nf000 d data [m]".into()]).modules[b"[m]".as_slice()];
        assert_eq!([0x9fff, 0xa000].map(|address| module.find(address).is_some()), [true, false]);
    }
}
