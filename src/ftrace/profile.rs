//! The time spent in each function.

use std::cmp::Ordering;
use std::io::{self, Write};

use hashbrown::HashMap;

use super::Reader;
use super::graph::durations;

/// Durations in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times {
    pub count: u64,
    pub total: u64,
    pub least: u64,
    pub most: u64,
}

impl Default for Times {
    fn default() -> Self {
        Self { count: 0, total: 0, least: u64::MAX, most: 0 }
    }
}

impl Times {
    pub fn add(&mut self, nanoseconds: u64) {
        self.count += 1;
        self.total = self.total.saturating_add(nanoseconds);
        self.least = self.least.min(nanoseconds);
        self.most = self.most.max(nanoseconds);
    }

    pub fn mean(&self) -> f64 {
        self.total as f64 / self.count as f64
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum SortKey {
    #[default]
    Total,
    Average,
    Longest,
    Count,
    Name,
}

pub struct Profile {
    key: SortKey,
    functions: HashMap<String, Times>,
}

impl Profile {
    pub fn new(key: SortKey) -> Self {
        Self { key, functions: HashMap::new() }
    }
}

impl Reader for Profile {
    fn read(&mut self, lines: &str, _: &mut dyn Write) -> io::Result<()> {
        durations(lines)
            .for_each(|(function, nanoseconds)| self.functions.entry_ref(function).or_default().add(nanoseconds));
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows: Vec<(&String, &Times)> = self.functions.iter().collect();
        rows.sort_by(|(name, one), (other_name, other)| {
            let order = match self.key {
                SortKey::Total => other.total.cmp(&one.total),
                SortKey::Average => other.mean().total_cmp(&one.mean()),
                SortKey::Longest => other.most.cmp(&one.most),
                SortKey::Count => other.count.cmp(&one.count),
                SortKey::Name => Ordering::Equal,
            };
            order.then_with(|| name.cmp(other_name))
        });
        writeln!(out, "# Total (us)   Avg (us)   Max (us)      Count   Function")?;
        for (name, times) in rows {
            let [total, mean, most] = [times.total as f64, times.mean(), times.most as f64].map(|time| time / 1e3);
            writeln!(out, "{total:12.3} {mean:10.3} {most:10.3} {:10}   {name}", times.count)?;
        }
        Ok(())
    }
}
