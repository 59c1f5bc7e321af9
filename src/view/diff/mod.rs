//! The tables of `rperf diff`.

mod compute;
mod noise;
mod pairing;
mod printing;

use std::cmp::Ordering;

pub use self::compute::Compute;
pub use self::noise::Measured;
use self::pairing::{Part, Side};
use crate::view::flamegraph::Samples;
use crate::view::report;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The keys, the separator and the like.
    pub table: report::Settings,
    pub compute: Compute,
    /// The recording whose column orders the rows. 0 is the baseline.
    pub order: usize,
    pub baseline_only: bool,
    pub shows_periods: bool,
    pub shows_formula: bool,
    pub marks_noise: bool,
}

/// One event of the baseline, beside the same event of the other recordings.
pub struct Comparison<'a> {
    settings: &'a Settings,
    /// The first is the baseline's, and is always there.
    sides: Vec<Option<Side<'a>>>,
    /// In the order in which they are shown, each as it is on each side.
    rows: Vec<Vec<Option<Part>>>,
}

impl<'a> Comparison<'a> {
    pub fn new(baseline: Samples<'a>, others: &[Option<Samples<'a>>], settings: &'a Settings) -> Self {
        let all = [Some(baseline)].into_iter().chain(others.iter().copied());
        let sides: Vec<_> = all.map(|samples| Some(Side::new(samples?, &settings.table))).collect();
        let mut rows = pairing::pair(&sides, &settings.table.layout.keys);
        rows.retain(|row| !settings.baseline_only || row[0].is_some() && row[1..].iter().any(Option::is_some));
        let comparison = Self { settings, sides, rows: Vec::new() };
        let mut ranked: Vec<_> = rows.into_iter().map(|row| (comparison.rank(&row), row)).collect();
        ranked.sort_by(|left, right| right.0.partial_cmp(&left.0).unwrap_or(Ordering::Equal));
        Self { rows: ranked.into_iter().map(|(_, row)| row).collect(), ..comparison }
    }

    /// Rows with a greater one come first.
    fn rank(&self, row: &[Option<Part>]) -> (Option<f64>, Vec<u64>) {
        let Settings { compute, order, .. } = *self.settings;
        let change = self.change(row, order).filter(|_| order != 0).map(|(old, new)| compute.rank(old, new));
        let period = |side| self.measure(row, side).map_or(0, |measured| measured.period);
        (change, (0..self.sides.len()).map(period).collect())
    }

    fn measure(&self, row: &[Option<Part>], side: usize) -> Option<Measured> {
        Some(self.sides[side].as_ref()?.measure(row[side]))
    }

    /// The baseline's measurement and this side's, if the row is on this side.
    fn change(&self, row: &[Option<Part>], side: usize) -> Option<(Measured, Measured)> {
        self.measure(row, 0).zip(self.measure(row, side)).filter(|_| row[side].is_some())
    }

    /// A line for each row that grew by more than `limit` and than sampling noise explains, with its side.
    pub fn regressions(&self, limit: f64) -> Vec<(usize, String)> {
        let compute = self.settings.compute;
        let describe = |row: &[Option<Part>], side: usize| {
            let (old, new) = self.change(row, side).filter(|&(old, new)| compute.is_real(old, new))?;
            let growth = Some(compute.growth(old, new)).filter(|&growth| growth > limit)?;
            let (profile, row) = (self.sides[side].as_ref()?.samples.profile, row[side]?.row);
            let keys = self.settings.table.layout.keys.iter();
            let cells: Vec<String> = keys.map(|key| key.cell(profile, row.context, row.frame).to_string()).collect();
            let change = match compute {
                Compute::Delta | Compute::DeltaAbs => {
                    format!("grew from {:.2}% to {:.2}%", old.percent(), new.percent())
                }
                _ if old.period == 0 => "is new".to_owned(),
                _ => format!("grew by {growth:.1}%"),
            };
            Some((side, format!("{} {change}", cells.join(" ").trim())))
        };
        let sides = 1..self.sides.len();
        sides.flat_map(|side| self.rows.iter().filter_map(move |row| describe(row, side))).collect()
    }
}
