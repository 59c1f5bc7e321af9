//! Reading the symbol tables of a binary, its debug file and its MiniDebugInfo.

use object::LittleEndian as LE;
use object::elf::{self, Sym32, Sym64};
use object::read::elf::Sym;

use super::binary::Binary;
use super::contents::Compression;
use super::elf::{Elf, SectionInfo};
use super::plt;
use super::symbol::Traits;
use super::table::{Builder, Table};
use crate::perfdata::Arch;

/// The fullest static table that there is, together with the dynamic one.
pub fn load(binary: &Binary, should_demangle: bool) -> Table {
    let (elf, mut table) = (binary.elf(), Builder::default());
    let mut add = |from: &Elf, kind| {
        let section = from.sections.iter().find(|section| section.kind == kind)?;
        if from.is_64_bit {
            add_symbols::<Sym64<LE>>(&mut table, binary, from, section)
        } else {
            add_symbols::<Sym32<LE>>(&mut table, binary, from, section)
        }
    };
    let _ = add(elf, elf::SHT_SYMTAB)
        .or_else(|| add(binary.debug_file()?, elf::SHT_SYMTAB))
        .or_else(|| add(&mini_debug_info(elf)?, elf::SHT_SYMTAB));
    add(elf, elf::SHT_DYNSYM);
    let barriers: Vec<u64> = plt::sections(elf).filter_map(|section| binary.offset_of(section.address)).collect();
    table.finish(&barriers, should_demangle)
}

/// The address of the symbol with this name, whatever its kind, without sorting the table.
pub fn address_of(binary: &Binary, name: &[u8]) -> Option<u64> {
    fn search<S: Sym<Endian = LE>>(symbols: &[u8], names: &[u8], name: &[u8]) -> Option<u64> {
        let is_named = |symbol: &&S| names.get(symbol.st_name(LE) as usize..).is_some_and(|own| own.starts_with(name));
        Some(object::pod::slice_from_all_bytes::<S>(symbols).ok()?.iter().find(is_named)?.st_value(LE).into())
    }
    let name = [name, b"\0"].concat();
    let in_file = |elf: &Elf| {
        let table = elf.sections.iter().find(|section| section.kind == elf::SHT_SYMTAB)?;
        let search = if elf.is_64_bit { search::<Sym64<LE>> } else { search::<Sym32<LE>> };
        search(table.contents()?, elf.sections.get(table.link)?.contents()?, &name)
    };
    in_file(binary.elf()).or_else(|| in_file(binary.debug_file()?))
}

/// A compressed ELF file with only symbols, which some distributions put in their stripped binaries.
fn mini_debug_info(elf: &Elf) -> Option<Elf> {
    Elf::parse(Compression::Xz.decompress(elf.section(".gnu_debugdata")?.data)?, elf.path())
}

fn add_symbols<S: Sym<Endian = LE>>(table: &mut Builder, binary: &Binary, elf: &Elf, from: &SectionInfo) -> Option<()> {
    let symbols: &[S] = object::pod::slice_from_all_bytes(from.contents()?).ok()?;
    let names = elf.sections.get(from.link)?.contents()?;
    table.use_pool(names.clone());
    let is_arm = matches!(elf.arch(), Arch::Arm | Arch::Arm64);
    for symbol in symbols {
        let (kind, name) = (symbol.st_type(), symbol.st_name(LE));
        let section = elf.sections.get(usize::from(symbol.st_shndx(LE).0));
        let Some(section) = section.filter(|section| section.is_loaded && name != 0) else { continue };
        let is_wanted = match kind {
            elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
            // `$x` and `$d` only mark where code and data start.
            elf::STT_NOTYPE => is_label(symbol, section) && !(is_arm && names.get(name as usize) == Some(&b'$')),
            _ => false,
        };
        let mut address: u64 = symbol.st_value(LE).into();
        if elf.is_relocatable {
            address = address.wrapping_add(section.address);
        }
        if elf.arch() == Arch::Arm && kind == elf::STT_FUNC {
            // The low bit marks Thumb code.
            address &= !1;
        }
        if is_wanted && let Some(start) = binary.offset_of(address) {
            let binding = match symbol.st_bind() {
                elf::STB_GLOBAL => 'g',
                elf::STB_WEAK => 'w',
                _ => 'l',
            };
            let traits = Traits::new(binding, kind != elf::STT_NOTYPE, kind == elf::STT_OBJECT);
            table.add_from_pool(start, symbol.st_size(LE).into(), traits, name);
        }
    }
    Some(())
}

fn is_label<S: Sym>(symbol: &S, section: &SectionInfo) -> bool {
    !matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL)
        && section.name().windows(4).any(|word| word == b"text" || word == b"data")
}
