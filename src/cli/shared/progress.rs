//! A progress bar on standard error, which is wiped when it is dropped.

use std::io::{self, Write};
use std::time::{Duration, Instant};

/// Shorter work shows no bar.
const DELAY: Duration = Duration::from_millis(400);
const CELLS: usize = 25;
const WIPE: &str = "\r\x1b[K";

pub struct ProgressBar {
    whole: u64,
    started: Instant,
    shown_percent: Option<usize>,
}

impl ProgressBar {
    pub fn new(whole: u64) -> Self {
        Self { whole: whole.max(1), started: Instant::now(), shown_percent: None }
    }

    pub fn show(&mut self, done: u64) {
        let percent = (u128::from(done.min(self.whole)) * 100 / u128::from(self.whole)) as usize;
        if self.started.elapsed() > DELAY && self.shown_percent.replace(percent) != Some(percent) {
            let line = format!("{WIPE}Reading {:░<CELLS$} {percent:>3}%", "█".repeat(percent * CELLS / 100));
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.shown_percent.is_some() {
            let _ = io::stderr().write_all(WIPE.as_bytes());
        }
    }
}
