//! Reading the clock that times records.

use std::os::fd::AsFd;

use nix::sys::prctl;
use nix::time::{ClockId, clock_gettime};

use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Attr, AttrFlags, RawRecord, SampleId, SampleType};
use crate::sys::perf_event::{PerfEvent, Scope};
use crate::sys::ring::{Ring, page_size};

/// The present time on the clock with this id, or on the kernel's usual one.
pub fn read_clock(id: Option<i32>) -> Option<u64> {
    match id {
        Some(id) => Some(std::time::Duration::from(clock_gettime(ClockId::from_raw(id)).ok()?).as_nanos() as u64),
        None => time_of_own_record(),
    }
}

/// No call reads that clock, so this thread takes its own name anew, and sees when that happened.
fn time_of_own_record() -> Option<u64> {
    use AttrFlags as F;
    let flags = F::COMM | F::SAMPLE_ID_ALL | F::EXCLUDE_KERNEL | F::EXCLUDE_HV;
    let attr =
        Attr { kind: kind::SOFTWARE, config: software::DUMMY, sample_type: SampleType::TIME, flags, ..Attr::default() };
    let event = PerfEvent::open(&attr.to_bytes(attr.smallest_size()), Scope::Thread(0), None, None).ok()?;
    let (mut ring, mut time) = (Ring::map(event.as_fd(), page_size(), false).ok()?, None);
    prctl::set_name(&prctl::get_name().ok()?).ok()?;
    ring.consume(|[unread, _]| {
        time = RawRecord::first_in(unread).and_then(|record| Some(SampleId::parse(&attr, record).ok()?.time));
        0
    });
    time
}
