//! The end of a measurement: the mean of its runs, under a heading and above the times.

use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use hashbrown::HashMap;

use super::lines::{Format, Printer, Stamp};
use super::table::{Place, Row, Table};
use crate::sys::workload::Ending;

/// A running mean and variance, by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    fn add(&mut self, value: f64) {
        self.count += 1.0;
        let distance = value - self.mean;
        self.mean += distance / self.count;
        self.squares += distance * (value - self.mean);
    }

    /// The standard error of the mean.
    fn error(&self) -> f64 {
        if self.count < 2.0 { 0.0 } else { (self.squares / (self.count - 1.0) / self.count).sqrt() }
    }

    fn percent_error(&self) -> f64 {
        if self.mean == 0.0 { 0.0 } else { 100.0 * self.error() / self.mean }
    }
}

/// The runs so far.
#[derive(Default)]
pub struct Runs {
    last: Table,
    /// For each row: its count where it was counted, and its enabled and running times.
    rows: HashMap<(usize, Rc<Place>), [Spread; 3]>,
    times: Vec<Duration>,
    elapsed: Spread,
}

impl Runs {
    pub fn add(&mut self, table: Table) {
        for row in &table.rows {
            let [count, enabled, running] = self.rows.entry((row.column, row.place.clone())).or_default();
            if row.is_counted() {
                count.add(row.count);
            }
            enabled.add(row.enabled as f64);
            running.add(row.running as f64);
        }
        self.times.push(table.elapsed);
        self.elapsed.add(table.elapsed.as_secs_f64());
        self.last = table;
    }

    /// Whether some event was enabled and never got a counter.
    pub fn has_starved_event(&self) -> bool {
        self.last.rows.iter().any(|row| row.enabled > 0 && !row.is_counted())
    }

    fn mean(&self) -> Table {
        let mut table = self.last.clone();
        if self.times.len() > 1 {
            table.elapsed = Duration::from_secs_f64(self.elapsed.mean);
            for row in &mut table.rows {
                let [count, enabled, running] = self.rows[&(row.column, row.place.clone())];
                let (enabled, running) = (enabled.mean.ceil() as u64, running.mean.ceil() as u64);
                *row = Row { count: count.mean, enabled, running, noise: Some(count.percent_error()), ..row.clone() };
            }
        }
        table
    }
}

pub struct Summary<'a> {
    /// What was measured, as in `'ls -l'` or `process id '7'`.
    pub subject: &'a str,
    pub runs: &'a Runs,
    /// That of the last run, if the command was what was measured.
    pub ending: Option<Ending>,
    /// List the time of each run.
    pub each_run: bool,
    /// Start each CSV line with `summary`, where intervals have their time.
    pub labelled: bool,
}

impl Printer {
    pub fn summary(&self, summary: &Summary<'_>) -> String {
        let (mut text, table, runs) = (String::new(), summary.runs.mean(), summary.runs.times.len());
        if self.format == Format::Human {
            let runs = if runs > 1 { format!(" ({runs} runs)") } else { String::new() };
            text = format!("\n Performance counter stats for {}{runs}:\n\n", summary.subject);
        }
        self.rows(&mut text, &table, if summary.labelled { Stamp::Summary } else { Stamp::None }, true);
        if self.format == Format::Human {
            text.push_str(if table.rows.is_empty() { "" } else { "\n" });
            let _ = if runs > 1 {
                self.mean_time(&mut text, summary)
            } else {
                self.times(&mut text, table.elapsed, summary.ending)
            };
            text.push_str("\n\n");
        }
        text
    }

    fn times(&self, text: &mut String, elapsed: Duration, ending: Option<Ending>) -> std::fmt::Result {
        let seconds = |time: Duration| format!(" {:>17} seconds", self.numeric.plain(time.as_secs_f64(), 9));
        write!(text, "{} time elapsed", seconds(elapsed))?;
        ending
            .iter()
            .try_for_each(|it| write!(text, "\n\n{} user\n{} sys\n", seconds(it.user_time), seconds(it.system_time)))
    }

    fn mean_time(&self, text: &mut String, summary: &Summary<'_>) -> std::fmt::Result {
        let (mean, error) = (summary.runs.elapsed.mean, summary.runs.elapsed.error());
        // Enough to show three digits of the error.
        let decimals = 2 + (0..7).take_while(|&zeros| error * f64::from(10_u32.pow(zeros)) < 1.0).count();
        let number = |value: f64| self.numeric.plain(value, decimals);
        if summary.each_run {
            let indent = " ".repeat(18_usize.saturating_sub(number(mean).len()));
            writeln!(text, "{indent}# Table of individual measurements:")?;
            for time in summary.runs.times.iter().map(Duration::as_secs_f64) {
                let sign = if time < mean { "-" } else { "+" };
                let bar = "#".repeat(1 + ((100.0 * (time - mean) / time).abs().min(500.0) as usize) / 5);
                writeln!(text, " {:>17} ({sign}{}) {bar}", number(time), number((time - mean).abs()))?;
            }
            writeln!(text, "\n{indent}# Final result:")?;
        }
        let noise = self.noise(summary.runs.elapsed.percent_error());
        write!(text, " {:>17} +- {} seconds time elapsed{noise}", number(mean), number(error))
    }
}
