//! Go programs: the runtime's own table of functions, which outlives stripping, and the runtime's stack switches.

use std::ops::Range;

use super::Stop;
use super::cfi::Row;
use super::registers::Isa;
use super::rule::{Cfa, Recipe, Restore, Rule};
use crate::perfdata::Arch;
use crate::perfdata::bytes::Cursor;
use crate::symbols::Elf;

/// The table's first word since Go 1.18, and since 1.20.
const MAGIC: [u32; 2] = [0xffff_fff0, 0xffff_fff1];
/// Real functions change their stack pointer a few times for each return.
const MAX_CHANGES: usize = 65_536;

/// Functions at the bottom of a stack. Go's DWARF does not mark them.
const ROOTS: [&str; 6] =
    ["runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack", "runtime.clone"];
/// Functions that make their calls on the thread's stack and not the goroutine's.
const SWITCHES: [&str; 5] =
    ["runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1", "runtime.walltime", "time.now"];

pub(super) fn table(elf: &Elf) -> Option<&[u8]> {
    elf.section(".gopclntab").or_else(|| elf.section(".data.rel.ro.gopclntab")).map(|section| section.data)
}

pub(super) struct Function<'a> {
    pub name: &'a [u8],
    range: Range<u64>,
    /// The size of its frame at each instruction, as pairs of changes to the size and to the address.
    frame_sizes: &'a [u8],
    instruction_unit: u64,
}

impl<'a> Function<'a> {
    pub fn at(elf: &'a Elf, address: u64) -> Option<Self> {
        let table = table(elf)?;
        let mut header = Cursor(table);
        header.u32().ok().filter(|magic| MAGIC.contains(magic))?;
        let [_, _, instruction_unit, 8] = header.read::<[u8; 4]>().ok()? else { return None };
        let [count, _, text, names, _, _, sizes, functions] = header.read::<[u64; 8]>().ok()?;
        let part = |offset: u64| table.get(usize::try_from(offset).ok()?..);
        // Each function's start and the place of its description. One more marks the end of the last.
        let index = Cursor(part(functions)?).slice::<[u8; 8]>(count.checked_add(1)?).ok()?;
        let start = |entry: &[u8; 8]| u64::from_le_bytes(*entry) & 0xffff_ffff;
        // Where the field is left to be relocated, the start is known only if Go's code is all there is.
        let sole_text = || {
            let section = elf.section(".text")?;
            ((section.data.len() as u64).abs_diff(start(index.last()?)) < 32).then_some(section.address)
        };
        let text = Some(text).filter(|&text| text != 0).or_else(sole_text)?;
        let into = address.checked_sub(text)?;
        let position = index.partition_point(|entry| start(entry) <= into).checked_sub(1)?;
        let [entry, next, ..] = &index[position..] else { return None };
        let description = part(functions.checked_add(u64::from_le_bytes(*entry) >> 32)?)?;
        let [_, name, _, _, frame_sizes] = Cursor(description).read::<[u32; 5]>().ok()?;
        Some(Self {
            name: Cursor(part(names.checked_add(name.into())?)?).c_string().ok()?,
            range: text.checked_add(start(entry))?..text.checked_add(start(next))?,
            frame_sizes: part(sizes.checked_add(frame_sizes.into())?).filter(|_| frame_sizes != 0)?,
            instruction_unit: instruction_unit.into(),
        })
    }

    fn frame_size(&self, address: u64) -> Option<i64> {
        let mut changes = gimli::EndianSlice::new(self.frame_sizes, gimli::LittleEndian);
        let mut number = || u32::try_from(gimli::leb128::read::unsigned(&mut changes).ok()?).ok();
        let (mut size, mut end) = (-1, self.range.start);
        for _ in 0..MAX_CHANGES {
            let zigzag = i64::from(number().filter(|&change| change != 0)?);
            size += (zigzag >> 1) ^ -(zigzag & 1);
            end = end.checked_add(u64::from(number()?) * self.instruction_unit)?;
            if address < end {
                return Some(size);
            }
        }
        None
    }

    /// The row that Go's DWARF would have.
    pub fn row(&self, isa: &Isa, address: u64) -> Option<Row> {
        let size = self.frame_size(address)?;
        let (cfa, return_address) = match isa.arch {
            Arch::Arm64 if size == 0 => (0, Restore::InRegister(isa.ra)),
            Arch::Arm64 => (size, Restore::SavedAt(-size)),
            _ => (size + 8, Restore::SavedAt(-8)),
        };
        let recipe = Recipe::inferred(Cfa::Register(isa.sp, cfa), [(isa.ra, return_address)]);
        Some(Row { rule: Rule::Recipe(recipe), function: self.range.clone(), is_from_eh_frame: false })
    }
}

/// Adds what Go's tables leave out to the rule for an address in the function `name`.
pub(super) fn refine(isa: &Isa, name: &[u8], mut recipe: Recipe, is_exact: bool) -> Rule {
    let name = name.strip_suffix(b".abi0").unwrap_or(name);
    let is_among = |names: &[&str]| names.iter().any(|other| name == other.as_bytes());
    let has_record = isa.arch == Arch::X86_64 && matches!(recipe.cfa, Cfa::Register(_, 16..));
    if is_among(&ROOTS) {
        return Rule::Stop(Stop::Complete);
    }
    if is_among(&SWITCHES) && !is_exact {
        // Before Go 1.21 some keep no frame record, and the thread's stack is all that can be known.
        return if has_record { Rule::StackSwitch } else { Rule::Stop(Stop::Complete) };
    }
    if has_record {
        recipe.restores = [(isa.fp, Restore::SavedAt(-16)), (isa.ra, Restore::SavedAt(-8))].into_iter().collect();
        recipe.frame_record = Some(-16);
    }
    Rule::Recipe(Recipe { is_inferred: true, ..recipe })
}
