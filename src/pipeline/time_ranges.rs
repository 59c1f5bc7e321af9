//! The argument of `--time`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};

use crate::perfdata::features::SampleTimes;

const NANOSECOND_DIGITS: usize = 9;

/// Spans of a recording's clock, in nanoseconds. With none, every time is inside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TimeRanges(Vec<RangeInclusive<u64>>);

impl TimeRanges {
    /// Parses `START,STOP` spans in seconds, separated by spaces, or slices such as `10%/2` and `0%-10%,30%-40%`.
    pub fn parse(text: &str, recorded: Option<&SampleTimes>) -> Result<Self> {
        let ranges: Result<Vec<_>> = if text.contains('%') {
            let recorded = recorded.context("this recording does not say when its samples start and end");
            recorded.and_then(|recorded| text.split(',').map(|slice| parse_slice(slice.trim(), recorded)).collect())
        } else {
            // `1.5, 2.5` is one span, but `1.5, 2.5,3` is two.
            match text.matches(',').count() {
                0 | 1 => parse_span(text).map(|span| vec![span]),
                _ => text.split_whitespace().map(parse_span).collect(),
            }
        };
        ranges.map(Self).with_context(|| format!("--time '{text}'"))
    }

    /// How much of the `length` nanoseconds before `end` is inside, if any.
    pub fn overlap(&self, end: u64, length: u64) -> Option<u64> {
        if self.0.is_empty() || end == 0 {
            return Some(length);
        }
        let start = end.saturating_sub(length);
        let parts = self.0.iter().map(|range| end.min(*range.end()).saturating_sub(start.max(*range.start())));
        Some(parts.fold(0, u64::saturating_add).min(length)).filter(|&inside| inside > 0)
    }

    /// A time of zero is unknown, and is inside.
    #[inline]
    pub fn contains(&self, time: u64) -> bool {
        self.0.is_empty() || time == 0 || self.0.iter().any(|range| range.contains(&time))
    }
}

fn parse_span(span: &str) -> Result<RangeInclusive<u64>> {
    let (start, stop) = span.split_once(',').unwrap_or((span, ""));
    let (start, stop) = (parse_seconds(start.trim())?, parse_seconds(stop.trim())?);
    let stop = if stop == 0 { u64::MAX } else { stop };
    ensure!(start <= stop, "it stops before it starts");
    Ok(start..=stop)
}

fn parse_seconds(text: &str) -> Result<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let nanoseconds = format!("{whole}{fraction:0<NANOSECOND_DIGITS$}").parse().ok();
    nanoseconds
        .filter(|_| fraction.len() <= NANOSECOND_DIGITS)
        .with_context(|| format!("'{text}' is not a time in seconds, with at most nine decimals"))
}

fn parse_slice(slice: &str, recorded: &SampleTimes) -> Result<RangeInclusive<u64>> {
    let share = |text: &str| {
        let percent = text.trim().strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
        percent.map(|percent| percent / 100.0).with_context(|| format!("'{text}' is not a percentage"))
    };
    let (start, end) = if let Some((start, end)) = slice.split_once('-') {
        (share(start)?, share(end)?)
    } else {
        let (size, number) = slice.split_once('/').unwrap_or((slice, "1"));
        let number: u32 = number.trim().parse().ok().with_context(|| format!("'{number}' is not a slice's number"))?;
        (share(size)? * (f64::from(number) - 1.0), share(size)? * f64::from(number))
    };
    if !(0.0 <= start && start <= end && end <= 1.0 + f64::EPSILON) {
        bail!("'{slice}' is not a part of the recording");
    }
    let length = recorded.last.saturating_sub(recorded.first) as f64;
    let time_at = |share: f64| recorded.first.saturating_add((share * length).round() as u64);
    // Neighbouring slices share no sample.
    Ok(time_at(start)..=if end >= 1.0 { recorded.last } else { time_at(end).saturating_sub(1) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_and_slices_parse() {
        let parse =
            |text| TimeRanges::parse(text, Some(&SampleTimes { first: 1000, last: 2000 })).map(|ranges| ranges.0);
        assert_eq!(parse("1.5, 2").unwrap(), [1_500_000_000..=2_000_000_000]);
        assert_eq!(parse(",0.000000007 3,").unwrap(), [0..=7, 3_000_000_000..=u64::MAX]);
        assert_eq!(parse("10%/2,50%-100%").unwrap(), [1100..=1199, 1500..=2000]);
        for bad in ["2,1", "x", "1.0000000001", "60%/2", "10%/0"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
