//! A profile in the formats of other tools.

pub mod firefox;
pub mod folded;
pub mod pprof;
pub mod speedscope;

use std::io::{self, BufWriter, Write};

use anyhow::Result;

use crate::perfdata::Header;

const EXPORTER: &str = concat!("rperf ", env!("CARGO_PKG_VERSION"));

fn write_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    // The serializer writes a few bytes at a time.
    let mut out = BufWriter::with_capacity(64 << 10, out);
    serde_json::to_writer(&mut out, value).map_err(io::Error::from)?;
    writeln!(out)?;
    Ok(out.flush()?)
}

/// A time of the samples' clock in nanoseconds since 1970, if the recording relates the two.
fn wall_clock(header: &Header, time: u64) -> Option<u64> {
    let clock = header.features.clock_data.as_ref()?;
    clock.wall_clock_ns.checked_add(time)?.checked_sub(clock.clock_ns)
}
