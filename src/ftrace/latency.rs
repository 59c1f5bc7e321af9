//! A histogram of one function's durations.

use std::io::{self, Write};

use anyhow::{Result, ensure};

use super::Reader;
use super::graph::durations;
use super::profile::Times;

const USUAL_ROWS: u64 = 22;
const MAX_ROWS: u64 = 10_000;
const BAR_WIDTH: u64 = 46;

/// How durations are grouped. Amounts are in the histogram's unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Buckets {
    pub in_nanoseconds: bool,
    /// Without it, each bucket is twice as wide as the one before.
    pub width: Option<u32>,
    pub first_end: Option<u32>,
    pub last_start: Option<u32>,
    pub hide_empty: bool,
}

pub struct Histogram {
    buckets: Buckets,
    /// Where each bucket but the first starts.
    bounds: Vec<u64>,
    counts: Vec<u64>,
    times: Times,
}

impl Histogram {
    pub fn new(buckets: Buckets) -> Result<Self> {
        let bounds: Vec<u64> = match buckets.width.map(u64::from) {
            None => {
                ensure!(buckets.first_end.is_none(), "--min-latency works only with --bucket-range");
                ensure!(buckets.last_start.is_none(), "--max-latency works only with --bucket-range");
                (0..USUAL_ROWS - 1).map(|power| 1 << power).collect()
            }
            Some(width) => {
                let first = buckets.first_end.map_or(width, u64::from);
                let last = buckets.last_start.map_or(first + (USUAL_ROWS - 2) * width, u64::from);
                ensure!(first < last, "--max-latency must be above the end of the first bucket, which is {first}");
                ensure!(
                    (last - first) / width < MAX_ROWS,
                    "that makes more than {MAX_ROWS} buckets; raise --bucket-range"
                );
                (first..=last).step_by(width as usize).collect()
            }
        };
        Ok(Self { buckets, counts: vec![0; bounds.len() + 1], bounds, times: Times::default() })
    }

    fn nanoseconds_per_unit(&self) -> u64 {
        if self.buckets.in_nanoseconds { 1 } else { 1000 }
    }

    fn label(&self, index: usize) -> String {
        let [unit, larger, largest] = if self.buckets.in_nanoseconds { ["ns", "us", "ms"] } else { ["us", "ms", "s "] };
        let start = index.checked_sub(1).map_or(0, |before| self.bounds[before]);
        let thousands = |amount: u64| amount as f64 / 1e3;
        match (self.buckets.width, self.bounds.get(index).copied()) {
            (None, None) => format!("   1 - ...  {largest}"),
            (None, Some(end)) if start >= 1024 => format!("{:4} - {:4} {larger}", start >> 10, end >> 10),
            (Some(_), None) if start >= 1000 => format!("{:4.2} - ...  {larger}", thousands(start)),
            (Some(_), Some(end)) if start >= 1000 => {
                format!("{:4.2} - {:4.2} {larger}", thousands(start), thousands(end))
            }
            (_, None) => format!("{start:4} -  ... {unit}"),
            (_, Some(end)) => format!("{start:4} - {end:4} {unit}"),
        }
    }
}

impl Reader for Histogram {
    fn read(&mut self, lines: &str, _: &mut dyn Write) -> io::Result<()> {
        for (_, nanoseconds) in durations(lines) {
            let amount = nanoseconds / self.nanoseconds_per_unit();
            self.counts[self.bounds.partition_point(|start| *start <= amount)] += 1;
            self.times.add(nanoseconds);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let times = self.times;
        if times.count == 0 {
            return writeln!(out, "No data found");
        }
        let width = BAR_WIDTH as usize;
        writeln!(out, "#   DURATION     |      COUNT | {:width$} |", "GRAPH")?;
        for (index, count) in
            self.counts.iter().enumerate().filter(|(_, count)| **count > 0 || !self.buckets.hide_empty)
        {
            let bar = "#".repeat((count * BAR_WIDTH / times.count) as usize);
            writeln!(out, "  {} | {count:10} | {bar:width$} |", self.label(index))?;
        }
        writeln!(out, "\n# statistics  (in {})", if self.buckets.in_nanoseconds { "nsec" } else { "usec" })?;
        let amounts = [times.total as f64, times.mean(), times.most as f64, times.least as f64];
        for (name, nanoseconds) in ["total", "avg", "max", "min"].into_iter().zip(amounts) {
            writeln!(out, "{name:>7} time: {:20.0}", nanoseconds / self.nanoseconds_per_unit() as f64)?;
        }
        writeln!(out, "       count: {:20}", times.count)
    }
}
