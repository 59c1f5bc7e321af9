//! What all formats of a recording share: facts about the kernel that made it.

use std::sync::OnceLock;

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::Field;

pub(super) struct Kernel {
    pub long_size: usize,
    printk_formats: Box<[u8]>,
    strings: OnceLock<HashMap<u64, Box<[u8]>>>,
}

impl Kernel {
    /// The recorder may be a 32-bit program on a 64-bit kernel, so a `long` in the kernel's page header decides.
    pub fn new(header_page: &[u8], recorder_long_size: u8, printk_formats: &[u8]) -> Self {
        let header_page = String::from_utf8_lossy(header_page);
        let commit = header_page.lines().filter_map(Field::parse).find(|field| field.name == "commit");
        let long_size = if commit.map_or(recorder_long_size.into(), |field| field.size) == 4 { 4 } else { 8 };
        Self { long_size, printk_formats: printk_formats.into(), strings: OnceLock::new() }
    }

    /// The constant string at an address, if the kernel published it.
    pub fn string(&self, address: u64) -> Option<&[u8]> {
        let strings = self.strings.get_or_init(|| self.printk_formats.lines().filter_map(parse_string).collect());
        strings.get(&address).map(|string| &**string)
    }
}

/// Parses `0xffffffff82825f24 : "text\n"`.
fn parse_string(line: &[u8]) -> Option<(u64, Box<[u8]>)> {
    let (address, text) = line.strip_prefix(b"0x")?.strip_suffix(b"\"")?.split_once_str(" : \"")?;
    let address = u64::from_str_radix(address.to_str().ok()?, 16).ok()?;
    Some((address, text.strip_suffix(br"\n").unwrap_or(text).into()))
}
