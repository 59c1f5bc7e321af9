//! Names for PLT stubs. Each stub is decoded to find the GOT slot that it jumps through, so any linker's layout works.

use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::elf::{self, Rela64, Sym64};

use super::binary::Binary;
use super::elf::{Elf, SectionInfo};
use super::symbol::{Symbol, Traits};
use super::table::{Builder, Table};
use crate::perfdata::Arch;
use crate::text::until_nul;

pub fn sections(elf: &Elf) -> impl Iterator<Item = &SectionInfo> {
    let is_plt = |section: &&SectionInfo| matches!(section.name(), b".plt" | b".plt.sec" | b".plt.got" | b".iplt");
    elf.sections.iter().filter(|section| section.is_code && section.is_loaded).filter(is_plt).take(4)
}

struct Stub {
    address: u64,
    size: u64,
    slot: u64,
}

/// `symbols` names the resolvers of indirect functions.
pub fn load(binary: &Binary, symbols: &Table, should_demangle: bool) -> Table {
    let (elf, mut table) = (binary.elf(), Builder::default());
    let stubs_of = |section: &SectionInfo| match (elf.arch(), section.contents()) {
        (Arch::X86_64, Some(code)) => x86_64_stubs(section, code),
        (Arch::Arm64, Some(code)) => arm64_stubs(section, code),
        _ => Vec::new(),
    };
    let stubs: Vec<Stub> = sections(elf).flat_map(stubs_of).collect();
    let targets = targets(binary, symbols, stubs.iter().map(|stub| stub.slot));
    let mut add = |address, size, name: &[u8]| {
        if let Some(start) = binary.offset_of(address).filter(|_| size > 0) {
            table.add(start, size, Traits::FUNCTION, name);
        }
    };
    let named = || stubs.iter().filter_map(|stub| Some((stub, (*targets.get(&stub.slot)?)?)));
    for (stub, name) in named() {
        add(stub.address, stub.size, &[name, b"@plt"].concat());
    }
    // What comes before the first stub calls the dynamic linker.
    if let Some(plt) = sections(elf).find(|section| section.name() == b".plt") {
        let size = named().map(|(stub, _)| stub.address.wrapping_sub(plt.address)).fold(plt.size, u64::min);
        add(plt.address, size, b".plt");
    }
    table.finish(&[], should_demangle)
}

/// Names for the GOT's slots, through which code built without stubs makes its calls.
pub fn load_slots(binary: &Binary, symbols: &Table, should_demangle: bool) -> Table {
    let (got, mut table) = (binary.elf().section(".got").filter(|_| binary.elf().is_64_bit), Builder::default());
    let slots = got
        .into_iter()
        .flat_map(|got| (0..got.data.len() as u64).step_by(8).map(move |at| got.address.wrapping_add(at)));
    for (slot, name) in targets(binary, symbols, slots) {
        if let (Some(start), Some(name)) = (binary.offset_of(slot), name) {
            table.add(start, 8, Traits::FUNCTION, &[name, b"@got"].concat());
        }
    }
    table.finish(&[], should_demangle)
}

/// The name of what each slot is relocated to.
fn targets<'a>(
    binary: &'a Binary,
    symbols: &'a Table,
    slots: impl Iterator<Item = u64>,
) -> BTreeMap<u64, Option<&'a [u8]>> {
    let elf = binary.elf();
    let mut targets: BTreeMap<_, _> = slots.map(|slot| (slot, None)).collect();
    for section in elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA && section.is_loaded).take(4) {
        for relocation in array::<Rela64<LE>>(section) {
            let Some(target) = targets.get_mut(&relocation.r_offset.get(LE)) else { continue };
            *target = match relocation.r_sym(LE, false) {
                0 => {
                    let offset = binary.offset_of(relocation.r_addend.get(LE) as u64);
                    offset
                        .and_then(|offset| symbols.find(offset).filter(|symbol| symbol.start == offset))
                        .map(Symbol::raw_name)
                }
                index => dynamic_name(elf, section, index),
            };
        }
    }
    targets
}

fn dynamic_name<'a>(elf: &'a Elf, relocations: &SectionInfo, index: u32) -> Option<&'a [u8]> {
    let table = elf.sections.get(relocations.link)?;
    let symbol = array::<Sym64<LE>>(table).get(index as usize)?;
    Some(until_nul(elf.sections.get(table.link)?.contents()?.get(symbol.st_name.get(LE) as usize..)?))
}

fn array<T: object::Pod>(section: &SectionInfo) -> &[T] {
    section.contents().and_then(|bytes| object::pod::slice_from_all_bytes(bytes).ok()).unwrap_or_default()
}

/// Each stub is `jmp *slot(%rip)`, perhaps after `endbr64`, a `bnd` prefix or mold's `mov $index, %r11d`.
fn x86_64_stubs(section: &SectionInfo, code: &[u8]) -> Vec<Stub> {
    let size = if section.entry_size == 8 || section.entry_size == 0 && section.alignment == 8 { 8 } else { 16 };
    let stub = |(index, bytes): (usize, &[u8])| {
        let mut rest = bytes.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(bytes);
        if rest.starts_with(b"\x41\xbb") {
            rest = rest.get(6..)?;
        }
        let rest = rest.strip_prefix(b"\xf2").unwrap_or(rest).strip_prefix(b"\xff\x25")?;
        let (displacement, after) = rest.split_first_chunk()?;
        let address = section.address.wrapping_add((index * size) as u64);
        let next = address.wrapping_add((size - after.len()) as u64);
        Some(Stub {
            address,
            size: size as u64,
            slot: next.wrapping_add_signed(i32::from_le_bytes(*displacement).into()),
        })
    };
    code.chunks_exact(size).enumerate().filter_map(stub).collect()
}

/// Each stub is `adrp x16, page; ldr x17, [x16, offset]`, perhaps after `bti c`, and lasts until the next.
fn arm64_stubs(section: &SectionInfo, code: &[u8]) -> Vec<Stub> {
    const BTI_C: u32 = 0xd503_245f;
    let words: Vec<u32> = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    let mut stubs: Vec<Stub> = Vec::new();
    for (index, pair) in words.windows(2).enumerate() {
        if pair[0] & 0x9f00_001f != 0x9000_0010 || pair[1] & 0xffc0_03ff != 0xf940_0211 {
            continue;
        }
        let at = section.address.wrapping_add(4 * index as u64);
        let pages = (pair[0] >> 5 & 0x7ffff) << 2 | pair[0] >> 29 & 3;
        let page = (at & !0xfff).wrapping_add_signed(i64::from((pages << 11) as i32) << 1);
        let first = index - usize::from(index > 0 && words[index - 1] == BTI_C);
        let address = section.address.wrapping_add(4 * first as u64);
        if let Some(previous) = stubs.last_mut() {
            previous.size = address.wrapping_sub(previous.address);
        }
        let slot = page.wrapping_add(u64::from(pair[1] >> 10 & 0xfff) * 8);
        stubs.push(Stub { address, size: 4 * (words.len() - first) as u64, slot });
    }
    stubs
}
