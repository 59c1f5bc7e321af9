//! Sample records, and the identifying fields that end every other kernel record.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::attr::{Attr, AttrFlags, BranchSampleType, ReadFormat, SampleType};
use super::bytes::{Cursor, Truncated, Word};
use super::record::{CpuMode, RawRecord};

/// Markers in a call chain that say whose addresses follow.
pub mod context {
    pub const HYPERVISOR: u64 = -32_i64 as u64;
    pub const KERNEL: u64 = -128_i64 as u64;
    pub const USER: u64 = -512_i64 as u64;
    /// The next entry is a cookie that a later record with the user part repeats.
    pub const USER_DEFERRED: u64 = -640_i64 as u64;
    pub const GUEST: u64 = -2048_i64 as u64;
    pub const GUEST_KERNEL: u64 = -2176_i64 as u64;
    pub const GUEST_USER: u64 = -2560_i64 as u64;
    /// Every value from here up is a marker.
    pub const LOWEST: u64 = -4095_i64 as u64;
}

/// Who, when and where. A missing pid, tid or CPU is -1, and anything else that is missing is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleId {
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub id: u64,
    pub stream_id: u64,
    pub cpu: i32,
}

impl Default for SampleId {
    fn default() -> Self {
        Self { pid: -1, tid: -1, time: 0, id: 0, stream_id: 0, cpu: -1 }
    }
}

impl SampleId {
    /// The fields that `attr` puts at the end of records other than samples.
    pub fn fields(attr: &Attr) -> SampleType {
        use SampleType as S;
        match attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
            true => attr.sample_type & (S::TID | S::TIME | S::ID | S::STREAM_ID | S::CPU | S::IDENTIFIER),
            false => S::empty(),
        }
    }

    /// Reads the end of a kernel record that is not a sample.
    pub fn parse(attr: &Attr, record: RawRecord<'_>) -> Result<Self, Truncated> {
        let (present, body) = (Self::fields(attr), record.body());
        let start = body.len().checked_sub(present.0.count_ones() as usize * 8).ok_or(Truncated)?;
        let mut fields = Fields { present, cursor: Cursor(&body[start..]) };
        let (pid, tid) = fields.pair(SampleType::TID)?;
        Ok(Self {
            pid,
            tid,
            time: fields.word(SampleType::TIME, 0)?,
            id: fields.word(SampleType::ID, 0)?,
            stream_id: fields.word(SampleType::STREAM_ID, 0)?,
            cpu: fields.pair(SampleType::CPU)?.0,
        }
        .with_identifier(fields.word(SampleType::IDENTIFIER, 0)?))
    }

    fn with_identifier(self, identifier: u64) -> Self {
        if identifier == 0 { self } else { Self { id: identifier, ..self } }
    }

    /// Appends what [`Self::parse`] reads.
    pub fn write(&self, attr: &Attr, out: &mut Vec<u8>) {
        let fields = [
            (SampleType::TID, join(self.pid, self.tid)),
            (SampleType::TIME, self.time),
            (SampleType::ID, self.id),
            (SampleType::STREAM_ID, self.stream_id),
            (SampleType::CPU, join(self.cpu, 0)),
            (SampleType::IDENTIFIER, self.id),
        ];
        write_present(out, Self::fields(attr), fields);
    }
}

/// One taken branch. `flags` holds the kernel's bit fields: prediction, cycles, type and so on.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Branch {
    pub from: Word,
    pub to: Word,
    pub flags: Word,
}

/// Sampled branches, newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct BranchStack<'a> {
    pub hardware_index: u64,
    pub entries: &'a [Branch],
    /// One word per entry, or none.
    pub counters: &'a [Word],
}

/// Sampled registers, one value per bit of `mask`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers<'a> {
    /// 0 if there are none, as in kernel threads; 1 for 32-bit code; 2 for 64-bit code.
    pub abi: u64,
    pub mask: u64,
    pub values: &'a [Word],
}

impl Registers<'_> {
    /// The register with this number in the kernel's `perf_regs.h`.
    #[inline]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1_u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize).map(|value| value.get())
    }
}

/// Counter values, as a sample holds them and as reading an event's descriptor gives them.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadValues<'a> {
    format: ReadFormat,
    words: &'a [Word],
}

/// One counter of [`ReadValues`]. What the format lacks is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadValue {
    pub value: u64,
    pub time_enabled: u64,
    pub time_running: u64,
    pub id: u64,
    pub lost: u64,
}

impl<'a> ReadValues<'a> {
    pub fn parse(format: ReadFormat, cursor: &mut Cursor<'a>) -> Result<Self, Truncated> {
        let (times, extras) = Self::field_counts(format);
        let count = match format.contains(ReadFormat::GROUP) {
            true => { *cursor }.u64()?.saturating_mul(1 + extras as u64).saturating_add(1 + times as u64),
            false => (1 + times + extras) as u64,
        };
        Ok(Self { format, words: cursor.slice(count)? })
    }

    /// How many time fields there are in all, and how many fields follow each value.
    fn field_counts(format: ReadFormat) -> (usize, usize) {
        let count = |fields: ReadFormat| (format & fields).0.count_ones() as usize;
        (
            count(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING),
            count(ReadFormat::ID | ReadFormat::LOST),
        )
    }

    pub fn iter(self) -> impl Iterator<Item = ReadValue> + 'a {
        let Self { format, words } = self;
        let (times, extras) = Self::field_counts(format);
        let (first, stride) = match format.contains(ReadFormat::GROUP) {
            true => (1 + times, 1 + extras),
            false => (0, 1 + times + extras),
        };
        words.get(first..).unwrap_or_default().chunks_exact(stride).map(move |counter| {
            let field = |flag, index: usize, words: &[Word]| if format.contains(flag) { words[index].get() } else { 0 };
            ReadValue {
                value: counter[0].get(),
                time_enabled: field(ReadFormat::TOTAL_TIME_ENABLED, 1, words),
                time_running: field(ReadFormat::TOTAL_TIME_RUNNING, times, words),
                id: field(ReadFormat::ID, stride - extras, counter),
                lost: field(ReadFormat::LOST, stride - 1, counter),
            }
        })
    }
}

/// A decoded sample. Fields that the event does not record are zero or empty, but see [`SampleId`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// Those that it was parsed with.
    pub fields: SampleType,
    pub misc: u16,
    pub who: SampleId,
    pub ip: u64,
    pub address: u64,
    /// The event's fixed period if the sample has none of its own.
    pub period: u64,
    pub read: ReadValues<'a>,
    pub callchain: &'a [Word],
    pub raw: &'a [u8],
    pub branches: BranchStack<'a>,
    pub user_registers: Registers<'a>,
    /// The part of the stack snapshot that the kernel filled. It starts at the stack pointer.
    pub user_stack: &'a [u8],
    /// The weight, then the instruction latency and the pipeline or retire latency.
    pub weights: (u64, u16, u16),
    pub data_source: u64,
    pub transaction: u64,
    pub interrupt_registers: Registers<'a>,
    pub physical_address: u64,
    pub cgroup: u64,
    pub data_page_size: u64,
    pub code_page_size: u64,
}

impl<'a> Sample<'a> {
    #[inline]
    pub fn cpu_mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    pub fn parse(attr: &Attr, record: RawRecord<'a>) -> Result<Self, Truncated> {
        let mut sample = Self::default();
        sample.reparse(attr, record).map(|()| sample)
    }

    /// Becomes another sample. The structure is large, and this writes only the fields that the event records.
    #[inline(always)]
    pub fn reparse(&mut self, attr: &Attr, record: RawRecord<'a>) -> Result<(), Truncated> {
        use SampleType as S;
        if self.fields != attr.sample_type {
            *self = Self { fields: attr.sample_type, ..Self::default() };
        }
        let mut fields = Fields { present: attr.sample_type, cursor: Cursor(record.body()) };
        self.misc = record.misc;
        let identifier = fields.word(S::IDENTIFIER, 0)?;
        self.ip = fields.word(S::IP, 0)?;
        (self.who.pid, self.who.tid) = fields.pair(S::TID)?;
        self.who.time = fields.word(S::TIME, 0)?;
        self.address = fields.word(S::ADDR, 0)?;
        self.who.id = fields.word(S::ID, identifier)?;
        self.who.stream_id = fields.word(S::STREAM_ID, 0)?;
        self.who.cpu = fields.pair(S::CPU)?.0;
        self.period = fields.word(S::PERIOD, attr.sample_period)?;
        if fields.has(S::READ) {
            self.read = ReadValues::parse(attr.read_format, &mut fields.cursor)?;
        }
        let count = fields.word(S::CALLCHAIN, 0)?;
        self.callchain = fields.cursor.slice(count)?;
        if (attr.sample_type - S::IDENTIFIER).0 >= S::RAW.0 {
            self.parse_rest(attr, fields)?;
        }
        Ok(())
    }

    fn parse_rest(&mut self, attr: &Attr, mut fields: Fields<'a>) -> Result<(), Truncated> {
        use SampleType as S;
        if fields.has(S::RAW) {
            let size = fields.cursor.u32()?;
            self.raw = fields.cursor.bytes(size.into())?;
        }
        if fields.has(S::BRANCH_STACK) {
            let count = fields.cursor.u64()?;
            self.branches = BranchStack::default();
            if attr.branch_sample_type.contains(BranchSampleType::HW_INDEX) {
                self.branches.hardware_index = fields.cursor.u64()?;
            }
            self.branches.entries = fields.cursor.slice(count)?;
            if attr.branch_sample_type.contains(BranchSampleType::COUNTERS) {
                self.branches.counters = fields.cursor.slice(count)?;
            }
        }
        self.user_registers = fields.registers(S::REGS_USER, attr.sample_regs_user)?;
        let snapshot_size = fields.word(S::STACK_USER, 0)?;
        self.user_stack = &[];
        if snapshot_size != 0 {
            let mut snapshot = Cursor(fields.cursor.bytes(snapshot_size)?);
            self.user_stack = snapshot.bytes(fields.cursor.u64()?)?;
        }
        let weight = fields.word(S::WEIGHT | S::WEIGHT_STRUCT, 0)?;
        self.weights = match fields.has(S::WEIGHT_STRUCT) {
            true => (weight & 0xffff_ffff, (weight >> 32) as u16, (weight >> 48) as u16),
            false => (weight, 0, 0),
        };
        self.data_source = fields.word(S::DATA_SRC, 0)?;
        self.transaction = fields.word(S::TRANSACTION, 0)?;
        self.interrupt_registers = fields.registers(S::REGS_INTR, attr.sample_regs_intr)?;
        self.physical_address = fields.word(S::PHYS_ADDR, 0)?;
        self.cgroup = fields.word(S::CGROUP, 0)?;
        self.data_page_size = fields.word(S::DATA_PAGE_SIZE, 0)?;
        self.code_page_size = fields.word(S::CODE_PAGE_SIZE, 0)?;
        Ok(())
    }

    /// Appends the body that [`Self::parse`] reads under `attr`. AUX data, which rperf skips, is written empty.
    pub fn write_body(&self, attr: &Attr, out: &mut Vec<u8>) {
        use SampleType as S;
        let (present, who) = (attr.sample_type, &self.who);
        let word = |out: &mut Vec<u8>, value: u64| out.extend_from_slice(&value.to_le_bytes());
        let registers = |out: &mut Vec<u8>, field: S, registers: &Registers<'_>| {
            if present.contains(field) {
                word(out, registers.abi);
                out.extend_from_slice(registers.values.as_bytes());
            }
        };
        let leading = [
            (S::IDENTIFIER, who.id),
            (S::IP, self.ip),
            (S::TID, join(who.pid, who.tid)),
            (S::TIME, who.time),
            (S::ADDR, self.address),
            (S::ID, who.id),
            (S::STREAM_ID, who.stream_id),
            (S::CPU, join(who.cpu, 0)),
            (S::PERIOD, self.period),
        ];
        write_present(out, present, leading);
        if present.contains(S::READ) {
            out.extend_from_slice(self.read.words.as_bytes());
        }
        if present.contains(S::CALLCHAIN) {
            word(out, self.callchain.len() as u64);
            out.extend_from_slice(self.callchain.as_bytes());
        }
        if present.contains(S::RAW) {
            let padded = (self.raw.len() + 4).next_multiple_of(8) - 4;
            out.extend_from_slice(&(padded as u32).to_le_bytes());
            out.extend_from_slice(self.raw);
            out.resize(out.len() + padded - self.raw.len(), 0);
        }
        if present.contains(S::BRANCH_STACK) {
            word(out, self.branches.entries.len() as u64);
            if attr.branch_sample_type.contains(BranchSampleType::HW_INDEX) {
                word(out, self.branches.hardware_index);
            }
            out.extend_from_slice(self.branches.entries.as_bytes());
            out.extend_from_slice(self.branches.counters.as_bytes());
        }
        registers(out, S::REGS_USER, &self.user_registers);
        if present.contains(S::STACK_USER) {
            let padded = self.user_stack.len().next_multiple_of(8);
            word(out, padded as u64);
            if padded != 0 {
                out.extend_from_slice(self.user_stack);
                out.resize(out.len() + padded - self.user_stack.len(), 0);
                word(out, self.user_stack.len() as u64);
            }
        }
        let weight = self.weights.0 | u64::from(self.weights.1) << 32 | u64::from(self.weights.2) << 48;
        let weights = S::WEIGHT | S::WEIGHT_STRUCT;
        write_present(out, present, [(weights, weight), (S::DATA_SRC, self.data_source)]);
        write_present(out, present, [(S::TRANSACTION, self.transaction)]);
        registers(out, S::REGS_INTR, &self.interrupt_registers);
        let trailing = [
            (S::PHYS_ADDR, self.physical_address),
            (S::CGROUP, self.cgroup),
            (S::DATA_PAGE_SIZE, self.data_page_size),
            (S::CODE_PAGE_SIZE, self.code_page_size),
            (S::AUX, 0),
        ];
        write_present(out, present, trailing);
    }
}

/// Reads only the fields that are present.
struct Fields<'a> {
    present: SampleType,
    cursor: Cursor<'a>,
}

impl<'a> Fields<'a> {
    #[inline]
    fn has(&self, field: SampleType) -> bool {
        self.present.intersects(field)
    }

    #[inline]
    fn word(&mut self, field: SampleType, absent: u64) -> Result<u64, Truncated> {
        if self.has(field) { self.cursor.u64() } else { Ok(absent) }
    }

    #[inline]
    fn pair(&mut self, field: SampleType) -> Result<(i32, i32), Truncated> {
        self.word(field, u64::MAX).map(|word| (word as i32, (word >> 32) as i32))
    }

    fn registers(&mut self, field: SampleType, mask: u64) -> Result<Registers<'a>, Truncated> {
        Ok(match self.word(field, 0)? {
            0 => Registers::default(),
            abi => Registers { abi, mask, values: self.cursor.slice(mask.count_ones().into())? },
        })
    }
}

fn join(low: i32, high: i32) -> u64 {
    u64::from(low as u32) | u64::from(high as u32) << 32
}

fn write_present<const N: usize>(out: &mut Vec<u8>, present: SampleType, fields: [(SampleType, u64); N]) {
    for (field, value) in fields {
        if present.intersects(field) {
            out.extend_from_slice(&value.to_le_bytes());
        }
    }
}
