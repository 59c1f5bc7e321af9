//! Whether two measurements differ by more than chance in sampling would make them.

use crate::profile::Weight;
use crate::view::report::percent_of;

/// In standard deviations. A table has many rows, and at two, one unchanged row in twenty would seem to have changed.
const NOISE_LIMIT: f64 = 3.0;

/// A part of a recording.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub period: u64,
    pub total: Weight,
}

impl Measured {
    pub fn percent(self) -> f64 {
        percent_of(self.period, self.total.period)
    }

    /// The test for two proportions: under no change, both recordings drew their samples with the pooled share.
    pub fn share_differs(self, other: Self) -> bool {
        let [(share, count), (other_share, other_count)] =
            [self, other].map(|part| (part.percent() / 100.0, part.total.samples as f64));
        let pooled = (share * count + other_share * other_count) / (count + other_count);
        let variance = pooled * (1.0 - pooled) * (1.0 / count + 1.0 / other_count);
        (share - other_share).abs() > NOISE_LIMIT * variance.sqrt()
    }

    /// Compares the periods, each times its factor. Samples arrive at random, so a count's variance is the count.
    pub fn period_differs(self, other: Self, [factor, other_factor]: [f64; 2]) -> bool {
        let scaled = |part: Self, factor: f64| {
            let step = factor * part.total.period as f64 / part.total.samples.max(1) as f64;
            (factor * part.period as f64, step)
        };
        let ((period, step), (other_period, other_step)) = (scaled(self, factor), scaled(other, other_factor));
        let variance = (period + other_period) / 2.0 * (step + other_step);
        (period - other_period).abs() > NOISE_LIMIT * variance.abs().sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(hits: u64, samples: u64) -> Measured {
        Measured { period: hits * 250, total: Weight { period: samples * 250, samples } }
    }

    #[test]
    fn the_same_change_is_noise_in_few_samples_and_real_in_many() {
        assert!(!part(10, 100).share_differs(part(15, 100)));
        assert!(part(1000, 10_000).share_differs(part(1500, 10_000)));
        assert!(!part(10, 100).period_differs(part(15, 100), [1.0; 2]));
        assert!(part(1000, 10_000).period_differs(part(1500, 10_000), [1.0; 2]));
        assert!(!part(1000, 10_000).period_differs(part(1500, 10_000), [3.0, 2.0]));
    }

    #[test]
    fn nothing_differs_from_an_empty_recording_or_from_itself() {
        assert!(!part(0, 0).share_differs(part(50, 100)));
        assert!(!part(100, 100).share_differs(part(7, 7)));
    }
}
