//! Times as perf writes them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub const NANOSECONDS: u64 = 1_000_000_000;

/// Seconds with six decimals, cut rather than rounded.
pub fn seconds(nanoseconds: u64) -> String {
    format!("{}.{:06}", nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS / 1000)
}

/// A moment since 1970 in the local time zone, in a `strftime` layout.
pub fn local_time(seconds: u64, layout: &str) -> String {
    let moment = i64::try_from(seconds).ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
    moment.map_or_else(
        || "<error>".to_owned(),
        |moment| moment.to_zoned_datetime(TimeZone::system()).strftime(layout).to_string(),
    )
}

pub fn clock_name(clockid: u32) -> &'static str {
    match clockid as i32 {
        libc::CLOCK_REALTIME => "realtime",
        libc::CLOCK_MONOTONIC => "monotonic",
        libc::CLOCK_MONOTONIC_RAW => "monotonic_raw",
        libc::CLOCK_BOOTTIME => "boottime",
        libc::CLOCK_TAI => "tai",
        _ => "(not found)",
    }
}
