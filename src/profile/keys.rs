//! Sort keys: their names, what each needs of a profile, and the cell that it gives.

use std::borrow::Cow;

use super::{Attribute, Cell, ContextId, Detail, FrameId, FrameRef, Mode, Profile, TraceField};
use crate::perfdata::data_source::{DataSource, size_name};
use crate::perfdata::sample::Branch;
use crate::symbols::DsoKind;

/// The branch flags that keys show: prediction, transaction, abort and cycles.
const PREDICTION: u64 = 0b11;
const IN_TRANSACTION: u64 = 1 << 2;
const ABORT: u64 = 1 << 3;
const CYCLES: u64 = 0xffff << 4;
const CACHE_LINE: u64 = 64;

/// What of a place in code a key shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Dso,
    Symbol,
    SymbolSize,
    /// The symbol and the offset in it.
    SymbolOffset,
    SourceLine,
    SourceFile,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// Of the sampled place, and of its callers in a report with children.
    Code(Aspect),
    /// Of a place that is an attribute.
    Place(Attribute, Aspect),
    Plain(Attribute),
    CommWithoutDigits,
    CgroupNamespace,
    /// A weight, times the row's samples.
    TotalWeight(u8),
    /// The function at an address, where each address has its own row.
    SymbolAt(Attribute),
    CacheLine,
    Access(Access),
    /// A column that perf fills only from data that rperf does not decode.
    Blank(&'static str),
}

/// What of a memory access a key shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Level,
    Snoop,
    Tlb,
    Locked,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    /// Left, with no padding at the end of a line.
    Ragged,
    Right,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub name: Cow<'static, str>,
    pub header: Cow<'static, str>,
    pub kind: KeyKind,
    pub align: Align,
    pub min_width: usize,
    /// The only mode that it works in, if there is one.
    pub(super) mode: Option<Mode>,
    /// Whole paths for binaries and source files, and nanoseconds for times.
    pub(super) is_long: bool,
    /// Its depth in a hierarchy.
    pub level: usize,
}

impl Key {
    /// Every key but tracepoint fields. A prefix means the first that has it.
    pub(super) fn all() -> Vec<Self> {
        use self::{Align::*, Attribute as A, KeyKind::*};
        let no_ipc = "IPC   [IPC Coverage]";
        let common = [
            ("pid", "    Pid:Command", Plain(A::Tid), Left, 0),
            ("comm", "Command", Plain(A::Comm), Left, 0),
            ("comm_nodigit", "CommandNoDigit", CommWithoutDigits, Left, 0),
            ("dso", "Shared Object", Code(Aspect::Dso), Left, 0),
            ("symbol", "Symbol", Code(Aspect::Symbol), Ragged, 0),
            ("parent", "Parent symbol", Plain(A::Parent), Left, 0),
            ("cpu", "CPU", Plain(A::Cpu), Right, 0),
            ("socket", "Socket", Plain(A::Socket), Right, 0),
            ("srcline", "Source:Line", Code(Aspect::SourceLine), Ragged, 0),
            ("srcfile", "Source File", Code(Aspect::SourceFile), Ragged, 0),
            ("local_weight", "Local Weight", Plain(A::Weight(0)), Left, 0),
            ("weight", "Weight", TotalWeight(0), Left, 12),
            ("transaction", "Transaction                ", Plain(A::Transaction), Left, 0),
            ("trace", "Trace output", Plain(A::Trace), Ragged, 0),
            ("symbol_size", "Symbol size", Code(Aspect::SymbolSize), Right, 0),
            ("dso_size", "DSO size", Plain(A::MappingSize), Right, 0),
            ("cgroup", "Cgroup", Plain(A::Cgroup), Ragged, 0),
            ("cgroup_id", "cgroup id (dev/inode)", CgroupNamespace, Ragged, 0),
            ("ipc_null", no_ipc, Blank("-      -"), Left, 0),
            ("time", "Time", Plain(A::Time), Ragged, 12),
            ("code_page_size", "Code Page Size", Plain(A::CodePageSize), Left, 0),
            ("local_ins_lat", "Local INSTR Latency", Plain(A::Weight(1)), Left, 0),
            ("ins_lat", "INSTR Latency", TotalWeight(1), Left, 0),
            ("local_retire_lat", "Local Retire Latency", Plain(A::Weight(2)), Left, 0),
            ("retire_lat", "Retire Latency", TotalWeight(2), Left, 0),
            ("local_p_stage_cyc", "Local Retire Latency", Plain(A::Weight(2)), Left, 0),
            ("p_stage_cyc", "Retire Latency", TotalWeight(2), Left, 0),
            ("addr", "Address", Plain(A::Ip), Left, 18),
            ("symoff", "Symbol Offset", Code(Aspect::SymbolOffset), Ragged, 0),
            ("parallelism", "Parallelism", Plain(A::Parallelism), Right, 0),
            ("tgid", "   Tgid:Command", Plain(A::Pid), Left, 0),
            ("state", "State", Plain(A::Waiting), Left, 0),
        ];
        let branch = [
            ("dso_from", "Source Shared Object", Place(A::BranchFrom, Aspect::Dso), Left, 0),
            ("dso_to", "Target Shared Object", Place(A::BranchTo, Aspect::Dso), Left, 0),
            ("symbol_from", "Source Symbol", Place(A::BranchFrom, Aspect::Symbol), Ragged, 0),
            ("symbol_to", "Target Symbol", Place(A::BranchTo, Aspect::Symbol), Ragged, 0),
            ("mispredict", "Branch Mispredicted", Plain(A::BranchFlags(PREDICTION)), Left, 0),
            ("abort", "Transaction abort", Plain(A::BranchFlags(ABORT)), Left, 0),
            ("in_tx", "Branch in transaction", Plain(A::BranchFlags(IN_TRANSACTION)), Left, 0),
            ("cycles", "Basic Block Cycles", Plain(A::BranchFlags(CYCLES)), Left, 0),
            ("srcline_from", "From Source:Line", Place(A::BranchFrom, Aspect::SourceLine), Left, 0),
            ("srcline_to", "To Source:Line", Place(A::BranchTo, Aspect::SourceLine), Left, 0),
            ("ipc_lbr", no_ipc, Blank("-"), Left, 0),
            ("addr_from", "Source Address", Place(A::BranchFrom, Aspect::SymbolOffset), Ragged, 0),
            ("addr_to", "Target Address", Place(A::BranchTo, Aspect::SymbolOffset), Ragged, 0),
        ];
        let memory = [
            ("symbol_daddr", "Data Symbol", SymbolAt(A::DataAddress), Ragged, 0),
            ("dso_daddr", "Data Object", Place(A::Data, Aspect::Dso), Left, 0),
            ("locked", "Locked", Access(self::Access::Locked), Left, 0),
            ("tlb", "TLB access", Access(self::Access::Tlb), Left, 22),
            ("mem", "Memory access", Access(self::Access::Level), Left, 39),
            ("snoop", "Snoop", Access(self::Access::Snoop), Left, 12),
            ("dcacheline", "Data Cacheline", CacheLine, Ragged, 0),
            ("symbol_iaddr", "Code Symbol", SymbolAt(A::Ip), Ragged, 0),
            ("phys_daddr", "Data Physical Address", Plain(A::PhysicalAddress), Left, 22),
            ("data_page_size", "Data Page Size", Plain(A::DataPageSize), Left, 22),
            ("blocked", "Blocked", Access(self::Access::Blocked), Left, 10),
        ];
        let sets = [(None, &common[..]), (Some(Mode::Branch), &branch), (Some(Mode::Memory), &memory)];
        let keys = sets.into_iter().flat_map(|(mode, set)| {
            set.iter().cloned().map(move |(name, header, kind, align, min_width)| Self {
                name: name.into(),
                header: header.into(),
                kind,
                align,
                min_width,
                mode,
                is_long: false,
                level: 0,
            })
        });
        keys.collect()
    }

    pub(super) fn field(field: TraceField, min_width: usize) -> Self {
        let name: Cow<'static, str> = field.name.clone().into();
        let kind = KeyKind::Plain(Attribute::Field(field));
        Self { header: name.clone(), name, kind, align: Align::Right, min_width, mode: None, is_long: false, level: 0 }
    }

    pub fn is_about_frames(&self) -> bool {
        matches!(self.kind, KeyKind::Code(_))
    }

    /// A tracepoint's field is shown only for the events that have it.
    pub fn applies_to(&self, event: usize) -> bool {
        !matches!(&self.kind, KeyKind::Plain(Attribute::Field(field)) if field.event != event)
    }

    pub(super) fn attributes(&self) -> Vec<Attribute> {
        match &self.kind {
            KeyKind::Code(_) | KeyKind::Blank(_) => vec![],
            KeyKind::Place(attribute, _) | KeyKind::Plain(attribute) => vec![attribute.clone()],
            KeyKind::CommWithoutDigits => vec![Attribute::Comm],
            KeyKind::CgroupNamespace => vec![Attribute::CgroupDevice, Attribute::CgroupInode],
            KeyKind::TotalWeight(which) => vec![Attribute::Weight(*which)],
            KeyKind::SymbolAt(Attribute::Ip) => vec![Attribute::Ip, Attribute::Code],
            KeyKind::SymbolAt(_) | KeyKind::CacheLine => vec![Attribute::DataAddress, Attribute::Data],
            KeyKind::Access(_) => vec![Attribute::DataSource],
        }
    }

    pub(super) fn detail(&self) -> Detail {
        match self.kind {
            KeyKind::Code(aspect) | KeyKind::Place(_, aspect) => match aspect {
                Aspect::SourceLine | Aspect::SourceFile => Detail::Line,
                Aspect::SymbolOffset => Detail::Address,
                Aspect::Dso | Aspect::Symbol | Aspect::SymbolSize => Detail::Function,
            },
            KeyKind::SymbolAt(_) | KeyKind::CacheLine => Detail::Address,
            _ => Detail::Function,
        }
    }

    /// The frame that the cell is about, if it is about one.
    pub fn place<'a>(&self, profile: &'a Profile, context: ContextId, frame: FrameId) -> Option<FrameRef<'a>> {
        match &self.kind {
            KeyKind::Code(_) => Some(profile.frame(frame)),
            KeyKind::Place(attribute, _) => profile.place(context, attribute),
            KeyKind::SymbolAt(Attribute::Ip) => profile.place(context, &Attribute::Code),
            KeyKind::SymbolAt(_) | KeyKind::CacheLine => profile.place(context, &Attribute::Data),
            _ => None,
        }
    }

    /// A key about frames reads only `frame`, and any other only `context`.
    pub fn cell<'a>(&self, profile: &'a Profile, context: ContextId, frame: FrameId) -> Cell<'a> {
        let number = |attribute: &Attribute| profile.number(context, attribute).unwrap_or(0);
        match (&self.kind, self.place(profile, context, frame)) {
            (&KeyKind::Code(aspect) | &KeyKind::Place(_, aspect), Some(place)) => self.aspect(profile, place, aspect),
            (KeyKind::SymbolAt(attribute), Some(place)) => {
                let address = number(attribute);
                Cell::Text { order: address, text: data_symbol(place, place.level(), address).into() }
            }
            (KeyKind::CacheLine, Some(place)) => {
                let line = |address: u64| address - address % CACHE_LINE;
                let address = line(number(&Attribute::DataAddress));
                let is_mapped = place.dso().is_some_and(|dso| dso.kind() != DsoKind::Anonymous);
                let level = if place.dso().is_some() { place.level() } else { 'X' };
                let shown = if is_mapped { line(place.offset()) } else { address };
                Cell::Text { order: address, text: data_symbol(place, level, shown).into() }
            }
            (KeyKind::Plain(attribute), _) => match profile.text(context, attribute) {
                Some(text) => Cell::text(text),
                None => self.number_cell(profile, attribute, number(attribute)),
            },
            (KeyKind::CommWithoutDigits, _) => {
                Cell::text(without_digits(profile.text(context, &Attribute::Comm).unwrap_or_default()))
            }
            (KeyKind::CgroupNamespace, _) => {
                let (device, inode) = (number(&Attribute::CgroupDevice), number(&Attribute::CgroupInode));
                Cell::Text { order: inode, text: format!("{device}/{inode:#x}").into() }
            }
            (&KeyKind::TotalWeight(which), _) => {
                self.number_cell(profile, &Attribute::Weight(which), number(&Attribute::Weight(which)))
            }
            (KeyKind::Access(access), _) => {
                let source = DataSource(number(&Attribute::DataSource));
                match access {
                    Access::Level => Cell::text(source.level()),
                    Access::Snoop => Cell::text(source.snoop()),
                    Access::Tlb => Cell::text(source.tlb()),
                    Access::Locked => Cell::text(source.locked()),
                    Access::Blocked => Cell::text(source.blocked()),
                }
            }
            (KeyKind::Blank(text), _) => Cell::text(*text),
            (_, None) => Cell::text("N/A"),
        }
    }

    fn aspect<'a>(&self, profile: &Profile, place: FrameRef<'a>, aspect: Aspect) -> Cell<'a> {
        let in_symbol = || place.symbol().zip(place.symbol_offset());
        match aspect {
            Aspect::Dso if self.is_long => Cell::text(place.dso().map_or("[unknown]", |dso| dso.long_name())),
            Aspect::Dso => Cell::text(place.dso_name()),
            Aspect::Symbol if profile.joins_unnamed && place.name().is_none() => Cell::Function {
                name: "[unknown]",
                dso: place.dso_name(),
                start: 0,
                is_inlined: false,
                level: place.level(),
            },
            Aspect::Symbol => Cell::function(place, profile.matches_by_name),
            Aspect::SymbolSize => match place.symbol() {
                Some(symbol) => Cell::Text { order: !symbol.size, text: symbol.size.to_string().into() },
                None => Cell::Text { order: u64::MAX, text: "unknown".into() },
            },
            Aspect::SymbolOffset => Cell::text(match in_symbol() {
                Some((symbol, offset)) => format!("[{}] {}+{offset:#x}", place.level(), symbol.name()),
                None if self.is_about_frames() => format!("[{}] {:#010x}", place.level(), place.shown_offset()),
                None => Cell::function(place, true).to_string(),
            }),
            Aspect::SourceFile => Cell::text(place.file_name(self.is_long).unwrap_or_default()),
            Aspect::SourceLine => Cell::text(place.source_line(self.is_long).unwrap_or_else(|| match in_symbol() {
                Some((symbol, offset)) => format!("{}+{offset}", symbol.name()),
                None if place.dso().is_some() => format!("{}[{:x}]", place.dso_name(), place.shown_offset()),
                None => "??:0".to_owned(),
            })),
        }
    }

    fn number_cell(&self, profile: &Profile, attribute: &Attribute, value: u64) -> Cell<'static> {
        let signed = value as i64;
        let branch = Branch { from: 0.into(), to: 0.into(), flags: value.into() };
        let letter = |is_set: bool, letter: &str| if is_set { letter } else { "." }.to_owned();
        let text = match *attribute {
            Attribute::Pid | Attribute::Tid => {
                format!("{signed:7}:{}", profile.thread_name(signed as i32).unwrap_or_default())
            }
            Attribute::Cpu | Attribute::Socket => {
                format!("{}{:03}", if signed < 0 { "-" } else { "" }, signed.unsigned_abs())
            }
            Attribute::Time if self.is_long => format!("{}.{:09}", value / 1_000_000_000, value % 1_000_000_000),
            Attribute::Time => format!("{}.{:06}", value / 1_000_000_000, value % 1_000_000_000 / 1000),
            Attribute::Waiting => if value == 0 { "running" } else { "waiting" }.to_owned(),
            Attribute::Ip => format!("{value:#x}"),
            Attribute::MappingSize if value == 0 => "unknown".to_owned(),
            Attribute::CodePageSize | Attribute::DataPageSize => size_name(value),
            Attribute::PhysicalAddress => Cell::Address { address: value, dso: "", level: '.' }.to_string(),
            Attribute::Transaction => transaction_flags(value),
            Attribute::BranchFlags(PREDICTION) if branch.is_mispredicted() => "Y".to_owned(),
            Attribute::BranchFlags(PREDICTION) => if branch.is_predicted() { "N" } else { "N/A" }.to_owned(),
            Attribute::BranchFlags(ABORT) => letter(branch.is_abort(), "A"),
            Attribute::BranchFlags(IN_TRANSACTION) => letter(branch.is_in_transaction(), "T"),
            Attribute::BranchFlags(_) if value == 0 => "-".to_owned(),
            Attribute::BranchFlags(_) => branch.cycles().to_string(),
            _ => value.to_string(),
        };
        let is_size = matches!(attribute, Attribute::Weight(_) | Attribute::MappingSize);
        Cell::Text { order: if is_size { !value } else { value }, text: text.into() }
    }
}

/// A variable with the offset in it, a function, or else the address.
fn data_symbol(place: FrameRef<'_>, level: char, address: u64) -> String {
    match place.symbol() {
        Some(symbol) if symbol.is_variable => {
            format!("[{level}] {}+{:#x}", symbol.name(), place.symbol_offset().unwrap_or(0))
        }
        Some(symbol) => format!("[{level}] {}", symbol.name()),
        None => Cell::Address { address, dso: "", level }.to_string(),
    }
}

fn without_digits(name: &str) -> String {
    let runs = name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { "<N>".into() } else { String::from_utf8_lossy(run) }).collect()
}

/// The kind of an aborted transaction, its causes, and its abort code.
fn transaction_flags(flags: u64) -> String {
    let names = ["EL ", "TX ", "SYNC ", "ASYNC ", "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ "];
    let mut text: String = (0..).zip(names).filter(|(bit, _)| flags >> bit & 1 != 0).map(|(_, name)| name).collect();
    if flags != 0 && flags & 0b1100 == 0 {
        text += "NEITHER ";
    }
    if flags >> 32 != 0 {
        text += &format!(":{:x}", flags >> 32);
    }
    text
}
