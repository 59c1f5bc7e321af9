//! `rperf report` in the browser.

use anyhow::Result;

use crate::cli::framework::Options;
use crate::cli::shared::{Input, ProfileFlags};
use crate::profile::Spec;
use crate::view::report::Settings;

/// Options that only the browser uses.
#[derive(Clone, Default)]
pub struct BrowserFlags {}

impl BrowserFlags {
    pub fn options() -> Options<Self> {
        Options::default()
    }
}

pub fn run(_: &BrowserFlags, _: &ProfileFlags, _: Input, _: Spec, _: Settings) -> Result<u8> {
    anyhow::bail!("the browser is not built yet")
}
