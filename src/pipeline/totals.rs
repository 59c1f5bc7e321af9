//! What a run saw besides the samples that it passed on.

use std::collections::BTreeMap;

use crate::perfdata::RecordType;

/// Types above this can only come from damage, and are counted as this one.
const MAX_RECORD_TYPE: u32 = 255;

#[derive(Clone, Copy, Debug, Default)]
pub struct EventTotals {
    pub samples: u64,
    /// As LOST_SAMPLES records report them.
    pub lost_samples: u64,
}

#[derive(Debug, Default)]
pub struct Totals {
    /// How many records of each type other than SAMPLE.
    pub records: BTreeMap<RecordType, u64>,
    pub sample_records: u64,
    pub events: Vec<EventTotals>,
    /// Records that did not fit in a ring, as LOST records report them.
    pub lost_records: u64,
    /// Samples whose id belongs to no event.
    pub unknown_samples: u64,
    /// Processes whose mappings the recorder gave up listing.
    pub map_timeouts: u64,
    /// Why reading ended early.
    pub damage: Option<anyhow::Error>,
}

impl Totals {
    pub(super) fn count(&mut self, kind: RecordType) {
        *self.records.entry(RecordType(kind.0.min(MAX_RECORD_TYPE))).or_default() += 1;
    }

    pub fn count_of(&self, kind: RecordType) -> u64 {
        match kind {
            RecordType::SAMPLE => self.sample_records,
            _ => self.records.get(&kind).copied().unwrap_or(0),
        }
    }

    /// Recorders that close with LOST_SAMPLES records count the ring's losses there again, so the larger is taken.
    pub fn lost_samples(&self) -> u64 {
        self.events.iter().fold(0_u64, |sum, event| sum.saturating_add(event.lost_samples)).max(self.lost_records)
    }

    /// What the user should know about the samples that are missing.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        let lost = self.lost_samples();
        if lost > 0 {
            let share = 100.0 * lost as f64 / (lost as f64 + self.sample_records as f64);
            notices.push(format!("{lost} samples ({share:.2}%) were lost; record with a larger -m or a lower -F"));
        }
        let throttles = self.count_of(RecordType::THROTTLE);
        if throttles > 0 {
            notices.push(format!("the kernel throttled sampling {throttles} times; record with a lower -F"));
        }
        if self.unknown_samples > 0 {
            notices.push(format!("{} samples belong to no event in the header and are left out", self.unknown_samples));
        }
        if self.map_timeouts > 0 {
            notices.push(format!("the recorder gave up listing the mappings of {} processes", self.map_timeouts));
        }
        if self.count_of(RecordType::AUXTRACE) > 0 {
            notices.push("hardware trace data is skipped; only ordinary samples are shown".to_owned());
        }
        notices
    }
}
