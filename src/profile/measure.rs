//! The columns of numbers, and the sums that they are made of.

use super::{Attribute, Bucket, Profile};
use crate::perfdata::CpuMode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The period of the samples in the row itself.
    Overhead,
    /// The period of the samples with the row anywhere in their stack, each counted once.
    Children,
    /// As overhead and children, with each period divided by the number of running threads.
    Latency,
    ChildrenLatency,
    /// The overhead at one privilege level.
    Level(CpuMode),
    Samples,
    Period,
    /// The sum of one of the three weights. It is shown as an average.
    Weight(u8),
}

const NAMES: [(&str, Measure); 16] = [
    ("overhead", Measure::Overhead),
    ("latency", Measure::Latency),
    ("overhead_sys", Measure::Level(CpuMode::Kernel)),
    ("overhead_us", Measure::Level(CpuMode::User)),
    ("overhead_guest_sys", Measure::Level(CpuMode::GuestKernel)),
    ("overhead_guest_us", Measure::Level(CpuMode::GuestUser)),
    ("overhead_children", Measure::Children),
    ("latency_children", Measure::ChildrenLatency),
    ("sample", Measure::Samples),
    ("period", Measure::Period),
    ("weight1", Measure::Weight(0)),
    ("weight2", Measure::Weight(1)),
    ("weight3", Measure::Weight(2)),
    ("ins_lat", Measure::Weight(1)),
    ("retire_lat", Measure::Weight(2)),
    ("p_stage_cyc", Measure::Weight(2)),
];

impl Measure {
    pub(super) fn named() -> impl Iterator<Item = (&'static str, Self)> + Clone {
        NAMES.into_iter()
    }

    pub fn is_cumulative(self) -> bool {
        matches!(self, Self::Children | Self::ChildrenLatency)
    }

    pub fn is_latency(self) -> bool {
        matches!(self, Self::Latency | Self::ChildrenLatency)
    }

    pub fn is_percentage(self) -> bool {
        !matches!(self, Self::Samples | Self::Period | Self::Weight(_))
    }

    pub(super) fn attribute(self) -> Option<Attribute> {
        match self {
            Self::Latency | Self::ChildrenLatency => Some(Attribute::Parallelism),
            Self::Weight(which) => Some(Attribute::Weight(which)),
            _ => None,
        }
    }

    /// What a bucket adds to it.
    #[inline]
    pub(super) fn amount(self, profile: &Profile, bucket: &Bucket<'_>) -> u64 {
        let attribute = || self.attribute().and_then(|attribute| profile.number(bucket.context, &attribute));
        match self {
            Self::Overhead | Self::Children | Self::Period => bucket.weight.period,
            Self::Latency | Self::ChildrenLatency => bucket.weight.period / attribute().unwrap_or(1).max(1),
            Self::Level(mode) if profile.frame(bucket.leaf).mode() == mode => bucket.weight.period,
            Self::Level(_) => 0,
            Self::Samples => bucket.weight.samples,
            Self::Weight(_) => attribute().unwrap_or(0).saturating_mul(bucket.weight.samples),
        }
    }
}
