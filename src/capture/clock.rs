//! Reading the clock that times records.

use std::os::fd::AsFd;
use std::time::SystemTime;

use nix::sys::prctl;

use crate::perfdata::attr::{kind, software};
use crate::perfdata::{Attr, AttrFlags, RawRecord, SampleId, SampleType};
use crate::sys::perf_event::{PerfEvent, Scope};
use crate::sys::ring::{Ring, page_size};

/// The present time on the clock with this id, or on the kernel's usual one, and the time of day just after that.
///
/// No call reads the usual clock, and in a time namespace none reads the others as records have them. So this thread
/// takes its own name anew, and sees when that happened.
pub fn read_clock(id: Option<i32>) -> Option<(u64, SystemTime)> {
    use AttrFlags as F;
    let mut flags = F::COMM | F::SAMPLE_ID_ALL | F::EXCLUDE_KERNEL | F::EXCLUDE_HV;
    flags.set(F::USE_CLOCKID, id.is_some());
    let (sample_type, clockid) = (SampleType::TIME, id.unwrap_or(0));
    let attr = Attr { kind: kind::SOFTWARE, config: software::DUMMY, sample_type, flags, clockid, ..Attr::default() };
    let event = PerfEvent::open(&attr.to_bytes(attr.smallest_size()), Scope::Thread(0), None, None).ok()?;
    let (mut ring, mut time) = (Ring::map(event.as_fd(), page_size(), false).ok()?, None);
    prctl::set_name(&prctl::get_name().ok()?).ok()?;
    let time_of_day = SystemTime::now();
    ring.consume(|[unread, _]| {
        time = RawRecord::first_in(unread).and_then(|record| Some(SampleId::parse(&attr, record).ok()?.time));
        0
    });
    Some((time?, time_of_day))
}
