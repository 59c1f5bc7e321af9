//! Records: their common header, and the side-band records that describe threads and mappings.

use super::bytes::{Cursor, Truncated, Word};
use super::header::BuildId;
use crate::text::until_nul;

/// The size of the header that starts every record.
pub const HEADER_SIZE: usize = 8;

/// The kind of a record. The kernel writes those below 64, and tools the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordType(pub u32);

macro_rules! record_types {
    ($($name:ident = $number:literal),* $(,)?) => {
        impl RecordType {
            $(pub const $name: Self = Self($number);)*

            /// The name that perf prints after `PERF_RECORD_`.
            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($number => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

record_types! {
    MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8, SAMPLE = 9, MMAP2 = 10,
    AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14, SWITCH_CPU_WIDE = 15, NAMESPACES = 16, KSYMBOL = 17,
    BPF_EVENT = 18, CGROUP = 19, TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21, CALLCHAIN_DEFERRED = 22,
    ATTR = 64, EVENT_TYPE = 65, TRACING_DATA = 66, BUILD_ID = 67, FINISHED_ROUND = 68, ID_INDEX = 69,
    AUXTRACE_INFO = 70, AUXTRACE = 71, AUXTRACE_ERROR = 72, THREAD_MAP = 73, CPU_MAP = 74, STAT_CONFIG = 75,
    STAT = 76, STAT_ROUND = 77, EVENT_UPDATE = 78, TIME_CONV = 79, FEATURE = 80, COMPRESSED = 81,
    FINISHED_INIT = 82, COMPRESSED2 = 83, BPF_METADATA = 84,
}

impl RecordType {
    #[inline]
    pub fn is_from_kernel(self) -> bool {
        self < Self::ATTR
    }

    pub fn is_compressed(self) -> bool {
        matches!(self, Self::COMPRESSED | Self::COMPRESSED2)
    }
}

/// Bits of a record's `misc` field. Their meaning depends on the record's type.
pub mod misc {
    pub const PROC_MAP_PARSE_TIMEOUT: u16 = 1 << 12;
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const EXACT_IP: u16 = 1 << 14;
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

/// The privilege level that an address belongs to. The values are those of `misc`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CpuMode {
    #[default]
    Unknown = 0,
    Kernel = 1,
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

impl CpuMode {
    #[inline]
    pub fn from_misc(misc: u16) -> Self {
        match misc & 7 {
            1 => Self::Kernel,
            2 => Self::User,
            3 => Self::Hypervisor,
            4 => Self::GuestKernel,
            5 => Self::GuestUser,
            _ => Self::Unknown,
        }
    }
}

/// A record whose body has not been looked at.
#[derive(Clone, Copy, Debug)]
pub struct RawRecord<'a> {
    pub kind: RecordType,
    pub misc: u16,
    /// The whole record, header included.
    pub bytes: &'a [u8],
}

impl<'a> RawRecord<'a> {
    /// The record at the start of `bytes`, unless it is incomplete or its size is impossible.
    #[inline]
    pub fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let size = (u64::from_le_bytes(*bytes.first_chunk()?) >> 48) as usize;
        bytes.get(..size).filter(|_| size >= HEADER_SIZE).map(Self::whole)
    }

    /// The bytes of a record that [`Self::first_in`] has found before.
    #[inline]
    pub(crate) fn whole(bytes: &'a [u8]) -> Self {
        let header = bytes.first_chunk().map_or(0, |header| u64::from_le_bytes(*header));
        Self { kind: RecordType(header as u32), misc: (header >> 32) as u16, bytes }
    }

    /// The whole records at the start of `bytes`.
    pub fn all_in(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let record = Self::first_in(bytes)?;
            bytes = &bytes[record.bytes.len()..];
            Some(record)
        })
    }

    #[inline]
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_SIZE..]
    }

    #[inline]
    pub fn cpu_mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// Decodes the side-band records that change what samples mean. The rest are [`Record::Other`].
    pub fn parse(&self) -> Result<Record<'a>, Truncated> {
        let mut body = Cursor(self.body());
        Ok(match self.kind {
            RecordType::MMAP | RecordType::MMAP2 => Record::Mmap(self.parse_mmap()?),
            RecordType::COMM => Record::Comm {
                pid: body.i32()?,
                tid: body.i32()?,
                name: until_nul(body.0),
                is_exec: self.misc & misc::COMM_EXEC != 0,
            },
            RecordType::FORK => Record::Fork(Task::parse(body)?),
            RecordType::EXIT => Record::Exit(Task::parse(body)?),
            RecordType::LOST => Record::Lost { id: body.u64()?, count: body.u64()? },
            RecordType::LOST_SAMPLES => Record::LostSamples { count: body.u64()? },
            RecordType::KSYMBOL => Record::Ksymbol {
                address: body.u64()?,
                length: body.u32()?,
                kind: body.u16()?,
                is_removed: body.u16()? & 1 != 0,
                name: until_nul(body.0),
            },
            RecordType::CGROUP => Record::Cgroup { id: body.u64()?, path: until_nul(body.0) },
            RecordType::CALLCHAIN_DEFERRED => {
                let (cookie, count) = (body.u64()?, body.u64()?);
                Record::DeferredCallchain { cookie, addresses: body.slice(count)? }
            }
            _ => Record::Other,
        })
    }

    fn parse_mmap(&self) -> Result<Mmap<'a>, Truncated> {
        let mut body = Cursor(self.body());
        let mut mmap = Mmap {
            pid: body.i32()?,
            tid: body.i32()?,
            start: body.u64()?,
            length: body.u64()?,
            offset: body.u64()?,
            protection: if self.misc & misc::MMAP_DATA == 0 { libc::PROT_EXEC as u32 } else { 0 },
            ..Mmap::default()
        };
        if self.kind == RecordType::MMAP2 {
            if self.misc & misc::MMAP_BUILD_ID == 0 {
                mmap.inode =
                    Inode { major: body.u32()?, minor: body.u32()?, number: body.u64()?, generation: body.u64()? };
            } else {
                let [size, _, _, _, id @ ..] = body.read::<[u8; 24]>()?;
                mmap.build_id = BuildId::new(&id[..id.len().min(size.into())]);
            }
            (mmap.protection, mmap.flags) = (body.u32()?, body.u32()?);
        }
        mmap.path = until_nul(body.0);
        Ok(mmap)
    }
}

/// Appends one record to `out`: the header, then what `write_body` appends. The body must stay under 64 KiB.
pub fn write_record(out: &mut Vec<u8>, kind: RecordType, misc: u16, write_body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER_SIZE]);
    write_body(out);
    let size = (out.len() - start) as u64;
    debug_assert!(size <= u64::from(u16::MAX));
    let header = u64::from(kind.0) | u64::from(misc) << 32 | size << 48;
    out[start..start + HEADER_SIZE].copy_from_slice(&header.to_le_bytes());
}

/// A decoded side-band record.
#[derive(Clone, Copy, Debug)]
pub enum Record<'a> {
    Mmap(Mmap<'a>),
    Comm { pid: i32, tid: i32, name: &'a [u8], is_exec: bool },
    Fork(Task),
    Exit(Task),
    Lost { id: u64, count: u64 },
    LostSamples { count: u64 },
    Ksymbol { address: u64, length: u32, kind: u16, is_removed: bool, name: &'a [u8] },
    Cgroup { id: u64, path: &'a [u8] },
    DeferredCallchain { cookie: u64, addresses: &'a [Word] },
    Other,
}

/// A new mapping, from either form of the record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mmap<'a> {
    pub pid: i32,
    pub tid: i32,
    pub start: u64,
    pub length: u64,
    pub offset: u64,
    /// Zero in the old form, and where the record has a build id instead.
    pub inode: Inode,
    pub build_id: Option<BuildId>,
    pub protection: u32,
    pub flags: u32,
    pub path: &'a [u8],
}

impl Mmap<'_> {
    /// Where an MMAP2 record without a build id has its inode's generation.
    pub const GENERATION: std::ops::Range<usize> = 56..64;
}

/// Which file was mapped, on the recording machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inode {
    pub major: u32,
    pub minor: u32,
    pub number: u64,
    pub generation: u64,
}

/// A thread that starts or ends, and its parent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub pid: i32,
    pub parent_pid: i32,
    pub tid: i32,
    pub parent_tid: i32,
    pub time: u64,
}

impl Task {
    fn parse(mut body: Cursor<'_>) -> Result<Self, Truncated> {
        Ok(Self {
            pid: body.i32()?,
            parent_pid: body.i32()?,
            tid: body.i32()?,
            parent_tid: body.i32()?,
            time: body.u64()?,
        })
    }
}
