//! The samples on the screen: new ones join at each refresh, and old ones fade.
//!
//! perf multiplies each row by 7/8. Doing so to each stack would round the many rare ones away at once, so an eighth
//! of the samples is forgotten instead, taken evenly from all stacks. Rows fade at the same rate, counts stay whole,
//! and at most eight refreshes' worth of samples is held.

use std::sync::Arc;

use crate::perfdata::CpuMode;
use crate::profile::{Bucket, FrameRef, Profile, Weight};

const KEPT: u64 = 7;
const OUT_OF: u64 = 8;

/// The kernel functions in which a CPU with nothing to do waits.
const IDLE_FUNCTIONS: [&str; 9] = [
    "default_idle",
    "arch_cpu_idle",
    "cpu_do_idle",
    "cpu_idle_poll",
    "poll_idle",
    "mwait_idle",
    "intel_idle",
    "acpi_idle_do_entry",
    "acpi_processor_ffh_cstate_enter",
];

/// Whose samples are left out.
#[derive(Clone, Copy, Default)]
pub struct Hidden {
    pub kernel: bool,
    pub user: bool,
}

#[derive(Default)]
pub struct History {
    pub profile: Arc<Profile>,
    pub hidden: Hidden,
    pub is_zeroing: bool,
    refreshes: u64,
}

impl History {
    pub fn new(empty: Profile, hidden: Hidden, is_zeroing: bool) -> Self {
        Self { profile: Arc::new(empty), hidden, is_zeroing, refreshes: 0 }
    }

    pub fn clear(&mut self) {
        self.profile = Arc::new(thin(&self.profile, |_| None, |_| 0));
    }

    /// Gives how many of the new samples were of idle CPUs, which are left out.
    pub fn add(&mut self, new: &Profile) -> u64 {
        if self.is_zeroing {
            self.clear();
        }
        self.refreshes += 1;
        // Where the count starts changes, so that no stack is always passed over.
        let mut remainders = vec![self.refreshes % OUT_OF; self.profile.events.len()];
        let fade = |bucket: &Bucket<'_>| fade(bucket.weight, &mut remainders[self.profile.event_of(bucket.context)]);
        let mut profile = thin(&self.profile, fade, |sum| (u128::from(sum) * KEPT as u128 / OUT_OF as u128) as u64);

        let (idle_frames, mut idle): (Vec<bool>, _) = (new.frame_ids().map(|id| is_idle(new.frame(id))).collect(), 0);
        let keep = |bucket: &Bucket<'_>| {
            let is_idle = idle_frames[bucket.leaf.index()];
            idle += if is_idle { bucket.weight.samples } else { 0 };
            let is_kernel = new.frame(bucket.leaf).mode() == CpuMode::Kernel;
            let is_hidden = if is_kernel { self.hidden.kernel } else { self.hidden.user };
            (!is_idle && !is_hidden).then_some(bucket.weight)
        };
        profile.merge(&thin(new, keep, |sum| sum));
        self.profile = Arc::new(profile);
        idle
    }
}

/// `remainder` carries the eighths of a sample from one stack to the next.
fn fade(weight: Weight, remainder: &mut u64) -> Option<Weight> {
    let eighths = weight.samples * KEPT + *remainder;
    let samples = eighths / OUT_OF;
    *remainder = eighths % OUT_OF;
    let period = (u128::from(weight.period) * u128::from(samples)).checked_div(weight.samples.into())? as u64;
    (samples > 0).then_some(Weight { period, samples })
}

/// Reweighs the buckets. The samples that filters left out are in none, and `scale` gives their part of the totals.
fn thin(profile: &Profile, mut reweigh: impl FnMut(&Bucket<'_>) -> Option<Weight>, scale: fn(u64) -> u64) -> Profile {
    let mut in_buckets = vec![Weight::default(); profile.events.len()];
    let mut thinned = profile.reweighed(|bucket| {
        in_buckets[profile.event_of(bucket.context)] += bucket.weight;
        reweigh(bucket)
    });
    for ((event, before), held) in thinned.events.iter_mut().zip(&profile.events).zip(in_buckets) {
        let (period, samples) = (before.total.period.saturating_sub(held.period), before.total.samples - held.samples);
        event.total += Weight { period: scale(period), samples: scale(samples) };
        event.sample_records = event.total.samples;
    }
    thinned
}

fn is_idle(frame: FrameRef<'_>) -> bool {
    let waits = |name: &str| name.ends_with("safe_halt") || IDLE_FUNCTIONS.iter().any(|idle| name.starts_with(idle));
    frame.mode() == CpuMode::Kernel && frame.name().is_some_and(waits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_rare_stacks_fade_as_one_common_stack_does() {
        let (mut remainder, mut left) = (3, Weight::default());
        for _ in 0..800 {
            left += fade(Weight { period: 250, samples: 1 }, &mut remainder).unwrap_or_default();
        }
        assert_eq!(left, Weight { period: 175_000, samples: 700 });
        assert_eq!(fade(Weight { period: 200_000, samples: 800 }, &mut remainder), Some(left));
    }
}
