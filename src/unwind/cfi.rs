//! Call frame information: finding the entry for an address in `.eh_frame` or `.debug_frame`, and its row.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, Register, RegisterRule, UnwindContext, UnwindContextStorage, UnwindExpression, UnwindOffset,
    UnwindSection, UnwindTableRow, Vendor,
};
use object::read::elf::{FileHeader, ProgramHeader};

use super::Stop;
use super::registers::Isa;
use super::rule::{Cfa, Recipe, Restore, Rule};
use crate::perfdata::Arch;
use crate::symbols::{Binary, Elf};

/// An entry is run from its start for each new address. The largest in real programs have tens of kilobytes.
const MAX_ENTRY_SIZE: usize = 1 << 20;
/// Real expressions have a few dozen bytes.
const MAX_EXPRESSION_SIZE: usize = 256;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// Room for every arm64 register, at a third of the size of gimli's rows, which are copied often.
pub(super) struct Storage;

impl UnwindContextStorage<usize> for Storage {
    type Rules = [(Register, RegisterRule<usize>); 68];
    type Stack = Box<[UnwindTableRow<usize, Self>; 8]>;
}

pub(super) type Context = UnwindContext<usize, Storage>;

/// What the tables say about an address.
pub(super) struct Row {
    pub rule: Rule,
    pub function: Range<u64>,
    pub is_from_eh_frame: bool,
}

/// Where one binary's entries are. An index is built only for a section that has none and is needed.
#[derive(Debug, Default)]
pub(super) struct Cfi {
    /// The address of `.eh_frame_hdr`, the linker's index.
    linker_index: Option<u64>,
    eh_frame: OnceLock<Index>,
    debug_frame: OnceLock<Index>,
    separate_debug_frame: OnceLock<Index>,
}

/// Each entry's first address and its offset in the section, sorted.
type Index = Box<[(u64, usize)]>;

impl Cfi {
    pub fn new(elf: &Elf) -> Self {
        // The program headers have it even where the section headers are stripped.
        let (bytes, endian) = (elf.bytes(), object::LittleEndian);
        let header = object::elf::FileHeader64::<object::LittleEndian>::parse(bytes);
        let segments = header.and_then(|header| header.program_headers(endian, bytes)).unwrap_or_default();
        let index = segments.iter().find(|segment| segment.p_type(endian) == object::elf::PT_GNU_EH_FRAME);
        Self { linker_index: index.map(|segment| segment.p_vaddr(endian)), ..Self::default() }
    }

    pub fn row(&self, isa: &Isa, binary: &Binary, address: u64, context: &mut Context) -> Option<Row> {
        let mut query = Query { isa, address, context };
        (self.eh_frame_row(binary.elf(), &mut query))
            .or_else(|| query.debug_frame_row(binary.elf(), &self.debug_frame))
            .or_else(|| query.debug_frame_row(binary.debug_file()?, &self.separate_debug_frame))
    }

    fn eh_frame_row(&self, elf: &Elf, query: &mut Query<'_>) -> Option<Row> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.linker_index.unwrap_or(0));
        let header = (self.linker_index.and_then(|address| elf.bytes_at(address)))
            .and_then(|bytes| EhFrameHdr::new(bytes, LittleEndian).parse(&bases, 8).ok());
        let table = header.as_ref().and_then(|header| Some((header.table()?, header.eh_frame_ptr().direct().ok()?)));
        let (start, bytes) = match table {
            Some((_, start)) => (start, elf.bytes_at(start)?),
            None => elf.section(".eh_frame").map(|section| (section.address, section.data))?,
        };
        let (mut section, bases) = (EhFrame::new(bytes, LittleEndian), bases.set_eh_frame(start));
        section.set_address_size(8);
        section.set_vendor(query.vendor());
        let offset = match table {
            Some((table, _)) => {
                // gimli multiplies the count without checking it.
                table.iter(&bases).size_hint().1.filter(|&count| count <= bytes.len())?;
                table.pointer_to_offset(table.lookup(query.address, &bases).ok()?).ok()?.0
            }
            None => query.search(&self.eh_frame, &section, &bases)?,
        };
        query.row_at(&section, &bases, offset)
    }
}

struct Query<'a> {
    isa: &'a Isa,
    address: u64,
    context: &'a mut Context,
}

impl Query<'_> {
    fn vendor(&self) -> Vendor {
        if self.isa.arch == Arch::Arm64 { Vendor::AArch64 } else { Vendor::Default }
    }

    fn debug_frame_row(&mut self, elf: &Elf, index: &OnceLock<Index>) -> Option<Row> {
        let mut section = DebugFrame::new(elf.section(".debug_frame")?.data, LittleEndian);
        section.set_address_size(8);
        section.set_vendor(self.vendor());
        let bases = BaseAddresses::default();
        let offset = self.search(index, &section, &bases)?;
        Some(Row { is_from_eh_frame: false, ..self.row_at(&section, &bases, offset)? })
    }

    /// The offset of the last entry that starts at or before the address.
    fn search<'a, S>(&self, index: &OnceLock<Index>, section: &S, bases: &BaseAddresses) -> Option<usize>
    where
        S: UnwindSection<Bytes<'a>>,
    {
        let index = index.get_or_init(|| {
            let (mut entries, mut index) = (section.entries(bases), Vec::new());
            while let Ok(Some(entry)) = entries.next() {
                // Linkers leave the entries of discarded functions behind, at address zero.
                if let CieOrFde::Fde(entry) = entry
                    && let Ok(entry) = entry.parse(S::cie_from_offset)
                    && entry.initial_address() != 0
                    && entry.len() != 0
                {
                    index.push((entry.initial_address(), entry.offset()));
                }
            }
            index.sort_unstable();
            index.into()
        });
        index[..index.partition_point(|entry| entry.0 <= self.address)].last().map(|entry| entry.1)
    }

    fn row_at<'a, S>(&mut self, section: &S, bases: &BaseAddresses, offset: usize) -> Option<Row>
    where
        S: UnwindSection<Bytes<'a>>,
        S::Offset: UnwindOffset<usize>,
    {
        let entry = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
        entry.contains(self.address).then(|| Row {
            rule: self.rule(section, bases, &entry).unwrap_or(Rule::Stop(Stop::BadRules)),
            function: entry.initial_address()..entry.end_address(),
            is_from_eh_frame: true,
        })
    }

    fn rule<'a, S>(
        &mut self,
        section: &S,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<Bytes<'a>>,
    ) -> Option<Rule>
    where
        S: UnwindSection<Bytes<'a>>,
    {
        if entry.entry_len().max(entry.cie().entry_len()) > MAX_ENTRY_SIZE {
            return None;
        }
        let isa = self.isa;
        let row = entry.unwind_info_for_address(section, bases, self.context, self.address).ok()?;
        let number = |register: Register| u8::try_from(register.0).ok().filter(|&number| number < isa.register_count());
        let code = |expression: &UnwindExpression<usize>| {
            let bytes = expression.get(section).ok()?.0.slice();
            (bytes.len() <= MAX_EXPRESSION_SIZE).then(|| Box::from(bytes))
        };
        let restore = |rule: &RegisterRule<usize>, register: Register| match rule {
            RegisterRule::Offset(offset) => Some(Restore::SavedAt(*offset)),
            RegisterRule::ValOffset(offset) => Some(Restore::IsAddress(*offset)),
            RegisterRule::SameValue => number(register).map(Restore::InRegister),
            RegisterRule::Register(other) => number(*other).map(Restore::InRegister),
            RegisterRule::Expression(expression) => code(expression).map(Restore::SavedAtExpression),
            RegisterRule::ValExpression(expression) => code(expression).map(Restore::IsExpression),
            _ => None,
        };

        let column = entry.cie().return_address_register();
        let return_address = match row.register(column) {
            Some(RegisterRule::Undefined) => return Some(Rule::Stop(Stop::Complete)),
            Some(rule) => restore(&rule, column)?,
            None if isa.arch == Arch::Arm64 => Restore::InRegister(number(column)?),
            None => return None,
        };
        let others = row.registers().filter(|(register, _)| *register != column).filter_map(|(register, rule)| {
            Some((number(*register)?, restore(rule, *register).unwrap_or(Restore::Lost)))
        });
        let recipe = Recipe {
            cfa: match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => Cfa::Register(number(*register)?, *offset),
                CfaRule::Expression(expression) => Cfa::Expression(code(expression)?),
            },
            restores: others.chain([(isa.ra, return_address)]).collect(),
            frame_record: None,
            is_signal_frame: entry.is_signal_trampoline(),
            is_inferred: false,
        };
        Some(Rule::Recipe(recipe.with_evident_record(isa)))
    }
}
