//! `perf_event_attr`, as the kernel's ABI defines it.

use bitflags::bitflags;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Values of [`Attr::kind`] that do not depend on the machine.
pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
}

/// Values of [`Attr::config`] for software events.
pub mod software {
    pub const CPU_CLOCK: u64 = 0;
    pub const TASK_CLOCK: u64 = 1;
    pub const PAGE_FAULTS: u64 = 2;
    pub const CONTEXT_SWITCHES: u64 = 3;
    pub const DUMMY: u64 = 9;
    pub const BPF_OUTPUT: u64 = 10;
}

/// The sizes that the structure has had, oldest first.
const ABI_SIZES: [usize; 10] = [64, 72, 80, 96, 104, 112, 120, 128, 136, 144];

/// What to count or sample. Where the kernel has a union, the field is named after its first member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Attr {
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    /// A frequency with [`AttrFlags::FREQ`].
    pub sample_period: u64,
    pub sample_type: SampleType,
    pub read_format: ReadFormat,
    pub flags: AttrFlags,
    /// Bytes with [`AttrFlags::WATERMARK`].
    pub wakeup_events: u32,
    pub bp_type: u32,
    /// Also a breakpoint's address.
    pub config1: u64,
    /// Also a breakpoint's length.
    pub config2: u64,
    pub branch_sample_type: BranchSampleType,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub reserved: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
    pub config4: u64,
}

impl Attr {
    /// Reads an attribute of any age: missing fields are zero and unknown ones are dropped.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut attr = Self::default();
        let known = bytes.len().min(size_of::<Self>());
        attr.as_mut_bytes()[..known].copy_from_slice(&bytes[..known]);
        attr
    }

    /// The smallest ABI size that holds every field in use, so that old kernels and readers accept it.
    pub fn smallest_size(&self) -> usize {
        let used = self.as_bytes().iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        ABI_SIZES.into_iter().find(|&size| size >= used).unwrap_or(size_of::<Self>())
    }

    /// The first `size` bytes, with the size field set. `size` is at least [`Self::smallest_size`].
    pub fn to_bytes(mut self, size: usize) -> Vec<u8> {
        self.size = size as u32;
        let mut bytes = self.as_bytes().to_vec();
        bytes.resize(size, 0);
        bytes
    }

    pub fn precise_ip(&self) -> u8 {
        ((self.flags & AttrFlags::PRECISE_IP).0 >> AttrFlags::PRECISE_IP.0.trailing_zeros()) as u8
    }

    pub fn set_precise_ip(&mut self, level: u8) {
        self.flags -= AttrFlags::PRECISE_IP;
        self.flags.0 |= u64::from(level.min(3)) << AttrFlags::PRECISE_IP.0.trailing_zeros();
    }

    pub fn is_software(&self, config: u64) -> bool {
        self.kind == kind::SOFTWARE && self.config == config
    }

    /// Whether the event exists only to carry side-band records.
    pub fn is_dummy(&self) -> bool {
        self.is_software(software::DUMMY)
    }
}

/// Declares a 64-bit flag set from bit numbers. Unknown bits are kept.
macro_rules! abi_flags {
    ($(#[$doc:meta])* $name:ident { $($flag:ident = $bit:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        bitflags! {
            impl $name: u64 {
                $(const $flag = 1 << $bit;)*
                const _ = !0;
            }
        }
    };
}

abi_flags! {
    /// The fields that a sample holds.
    SampleType {
        IP = 0, TID = 1, TIME = 2, ADDR = 3, READ = 4, CALLCHAIN = 5, ID = 6, CPU = 7, PERIOD = 8, STREAM_ID = 9,
        RAW = 10, BRANCH_STACK = 11, REGS_USER = 12, STACK_USER = 13, WEIGHT = 14, DATA_SRC = 15, IDENTIFIER = 16,
        TRANSACTION = 17, REGS_INTR = 18, PHYS_ADDR = 19, AUX = 20, CGROUP = 21, DATA_PAGE_SIZE = 22,
        CODE_PAGE_SIZE = 23, WEIGHT_STRUCT = 24,
    }
}

abi_flags! {
    /// The fields that reading a counter gives.
    ReadFormat { TOTAL_TIME_ENABLED = 0, TOTAL_TIME_RUNNING = 1, ID = 2, GROUP = 3, LOST = 4 }
}

abi_flags! {
    /// The attribute's one-bit fields.
    AttrFlags {
        DISABLED = 0, INHERIT = 1, PINNED = 2, EXCLUSIVE = 3, EXCLUDE_USER = 4, EXCLUDE_KERNEL = 5, EXCLUDE_HV = 6,
        EXCLUDE_IDLE = 7, MMAP = 8, COMM = 9, FREQ = 10, INHERIT_STAT = 11, ENABLE_ON_EXEC = 12, TASK = 13,
        WATERMARK = 14, MMAP_DATA = 17, SAMPLE_ID_ALL = 18, EXCLUDE_HOST = 19, EXCLUDE_GUEST = 20,
        EXCLUDE_CALLCHAIN_KERNEL = 21, EXCLUDE_CALLCHAIN_USER = 22, MMAP2 = 23, COMM_EXEC = 24, USE_CLOCKID = 25,
        CONTEXT_SWITCH = 26, WRITE_BACKWARD = 27, NAMESPACES = 28, KSYMBOL = 29, BPF_EVENT = 30, AUX_OUTPUT = 31,
        CGROUP = 32, TEXT_POKE = 33, BUILD_ID = 34, INHERIT_THREAD = 35, REMOVE_ON_EXEC = 36, SIGTRAP = 37,
        DEFER_CALLCHAIN = 38, DEFER_OUTPUT = 39,
    }
}

impl AttrFlags {
    const PRECISE_IP: Self = Self(3 << 15);
}

abi_flags! {
    /// Which branches a branch stack holds, and what it says of each.
    BranchSampleType {
        USER = 0, KERNEL = 1, HV = 2, ANY = 3, ANY_CALL = 4, ANY_RETURN = 5, IND_CALL = 6, ABORT_TX = 7, IN_TX = 8,
        NO_TX = 9, COND = 10, CALL_STACK = 11, IND_JUMP = 12, CALL = 13, NO_FLAGS = 14, NO_CYCLES = 15,
        TYPE_SAVE = 16, HW_INDEX = 17, PRIV_SAVE = 18, COUNTERS = 19,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_form_round_trips() {
        let mut attr = Attr { sample_regs_user: 0xff, ..Attr::default() };
        attr.set_precise_ip(2);
        assert_eq!(attr.smallest_size(), 96);
        assert_eq!(Attr::from_bytes(&attr.to_bytes(96)), Attr { size: 96, ..attr });
        assert_eq!((attr.precise_ip(), attr.flags.0), (2, 1 << 16));
    }
}
