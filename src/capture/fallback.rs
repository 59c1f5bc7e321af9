//! What to try next when the kernel refuses an event.

use std::io;

use crate::event::{self, Event};
use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Attr, AttrFlags, BranchSampleType, ReadFormat, SampleType};
use crate::sys::perf_event::{PerfEvent, Scope};

/// Flags that only add information, and that older kernels refuse.
const OPTIONAL_FLAGS: [AttrFlags; 6] = [
    AttrFlags::DEFER_CALLCHAIN.union(AttrFlags::DEFER_OUTPUT),
    AttrFlags::BUILD_ID,
    AttrFlags::BPF_EVENT,
    AttrFlags::KSYMBOL,
    AttrFlags::COMM_EXEC,
    AttrFlags::MMAP2,
];

/// Whether the kernel opens a harmless event that has the given feature.
pub fn kernel_accepts(feature: impl FnOnce(&mut Attr)) -> bool {
    let flags = AttrFlags::DISABLED | AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV;
    let mut attr = Attr { kind: kind::SOFTWARE, config: software::DUMMY, flags, ..Attr::default() };
    feature(&mut attr);
    PerfEvent::open(&attr.to_bytes(attr.smallest_size()), Scope::Thread(0), None, None).is_ok()
}

/// Whether the error means that this machine cannot measure the event at all.
pub fn is_unsupported(error: &io::Error) -> bool {
    let codes = [libc::EINVAL, libc::ENOENT, libc::ENODEV, libc::ENXIO, libc::EOPNOTSUPP];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// The concessions made for one event. Each is made once at most, so retrying ends.
pub struct Fallbacks {
    /// The clock event that may stand in for cycles.
    clock: Option<u64>,
    precision: u8,
    flipped_guest: bool,
}

impl Fallbacks {
    pub fn new(event: &Event, clock: Option<u64>) -> Self {
        Self { clock, precision: event.attr.precise_ip(), flipped_guest: false }
    }

    /// Changes the event so that it may open after `error`, and says whether there was anything left to change.
    pub fn concede(&mut self, event: &mut Event, error: &io::Error) -> bool {
        let code = error.raw_os_error().unwrap_or(0);
        match code {
            libc::EACCES | libc::EPERM => leave_out_kernel(event) || lower_precision(event),
            libc::EINVAL | libc::E2BIG if drop_missing_features(&mut event.attr) => true,
            _ if !is_unsupported(error) => false,
            _ if lower_precision(event) => true,
            libc::EINVAL | libc::EOPNOTSUPP if self.flip_guest(event) => true,
            libc::EINVAL => false,
            _ => self.use_clock(event),
        }
    }

    /// Some PMUs cannot tell guests from the host, and others count only the host.
    fn flip_guest(&mut self, event: &mut Event) -> bool {
        if event.modifiers.virtualization || std::mem::replace(&mut self.flipped_guest, true) {
            return false;
        }
        event.attr.flags.toggle(AttrFlags::EXCLUDE_GUEST);
        if event.modifiers.precise_max {
            event.attr.set_precise_ip(self.precision);
        }
        true
    }

    fn use_clock(&mut self, event: &mut Event) -> bool {
        let is_cycles = event.generic.unwrap_or((event.attr.kind, event.attr.config)) == (kind::HARDWARE, 0);
        let needs_pmu = event.attr.sample_type.contains(SampleType::BRANCH_STACK);
        let Some(clock) = self.clock.take().filter(|_| is_cycles && !needs_pmu) else { return false };
        (event.attr.kind, event.attr.config) = (kind::SOFTWARE, clock);
        event.attr.set_precise_ip(self.precision);
        event.attr.flags -= AttrFlags::EXCLUDE_GUEST;
        (event.name, event.pmu, event.generic) = (event::name_of(&event.attr), None, None);
        true
    }
}

fn lower_precision(event: &mut Event) -> bool {
    let lower = event.attr.precise_ip().checked_sub(1).filter(|_| event.modifiers.precise_max);
    lower.map(|lower| event.attr.set_precise_ip(lower)).is_some()
}

fn leave_out_kernel(event: &mut Event) -> bool {
    let flags = event.attr.flags;
    if !flags.intersects(AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_USER) {
        let may_see_kernel = || kernel_accepts(|probe| probe.flags -= AttrFlags::EXCLUDE_KERNEL);
        if event.modifiers.privilege || may_see_kernel() {
            return false;
        }
        event.restrict_to_user();
    } else if event.attr.sample_type.contains(SampleType::CALLCHAIN) && flags.contains(AttrFlags::EXCLUDE_KERNEL) {
        event.attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
    }
    event.attr.flags != flags
}

fn drop_missing_features(attr: &mut Attr) -> bool {
    let before = *attr;
    for flag in OPTIONAL_FLAGS {
        if attr.flags.intersects(flag) && !kernel_accepts(|probe| probe.flags |= flag) {
            attr.flags -= flag;
        }
    }
    if attr.read_format.contains(ReadFormat::LOST) && !kernel_accepts(|probe| probe.read_format = ReadFormat::LOST) {
        attr.read_format -= ReadFormat::LOST;
    }
    let weights = SampleType::WEIGHT_STRUCT;
    if attr.sample_type.contains(weights) && !kernel_accepts(|probe| probe.sample_type = weights) {
        attr.sample_type = (attr.sample_type - weights) | SampleType::WEIGHT;
    }
    let inherits_reads = |probe: &mut Attr| {
        probe.sample_type = SampleType::READ | SampleType::TID;
        probe.flags |= AttrFlags::INHERIT;
    };
    if attr.sample_type.contains(SampleType::READ) && !kernel_accepts(inherits_reads) {
        attr.flags -= AttrFlags::INHERIT;
    }
    // Only a PMU can be asked about these, so they go when nothing else explains the refusal.
    if *attr == before && attr.branch_sample_type.contains(BranchSampleType::CALL_STACK) {
        attr.branch_sample_type -= BranchSampleType::HW_INDEX;
    }
    *attr != before
}
