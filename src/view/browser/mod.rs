//! The interactive browser of `report`, `top` and `annotate`.
//!
//! The calling thread owns the terminal, and another holds the browser's state: it takes keys and new profiles in
//! turn, and answers with a picture. However long an answer takes, the screen says so and Ctrl-C works.

mod app;
mod code;
mod cursor;
mod flame;
mod frame;
mod help;
mod neighbours;
mod outline;
mod popup;
mod rows;
mod scene;
mod screen;
mod style;
mod table;

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::Receiver;

pub use self::screen::is_possible;
use super::annotate::{ListingOptions, Printer};
use super::report::{EventGroup, Settings};
use crate::pipeline::Session;
use crate::profile::{Attribute, Detail, Layout, LayoutFlags, Profile, Spec};

/// What stays the same while the browser is open.
#[derive(Default)]
pub struct Setup {
    pub settings: Settings,
    pub listing: ListingOptions,
    pub printer: Printer,
    /// The file or the target that the samples come from.
    pub subject: String,
    /// A function whose code to show as soon as it has samples.
    pub function: Option<String>,
    /// Where a live source takes its orders.
    pub controls: Option<Arc<dyn Fn(Control) + Send + Sync>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    ToggleZeroing,
    ToggleFreezing,
    Stop,
}

pub enum Update {
    /// How many bytes have been read, and of how many. The whole is zero if unknown.
    Progress(u64, u64),
    Snapshot(Snapshot),
    Failure(anyhow::Error),
}

/// The samples so far.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub profile: Arc<Profile>,
    pub tables: Vec<EventGroup>,
    pub lost_samples: u64,
    /// What the user should know about missing samples and names.
    pub notices: Vec<String>,
    /// The recording's header, as text.
    pub header: String,
    pub activity: Option<Activity>,
}

/// What a live source is doing.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// For each event, how often it is sampled, such as `4000 Hz`.
    pub paces: Vec<String>,
    /// Since the last snapshot, as are the percentages.
    pub samples_per_second: u64,
    pub kernel_percent: f64,
    pub exact_percent: f64,
    pub idle_percent: f64,
    pub newly_lost: u64,
    pub is_zeroing: bool,
    pub is_frozen: bool,
    pub has_ended: bool,
}

/// Makes a profile hold what the browser can be asked for: instructions, and threads to zoom into.
pub fn complete(spec: &mut Spec) {
    spec.leaf_detail = spec.leaf_detail.max(Detail::Address);
    spec.require(Attribute::Comm);
}

/// Takes over the terminal until the user leaves, or until an update is a failure.
pub fn show(setup: Setup, updates: Receiver<Update>) -> Result<()> {
    screen::run(app::Browser::new(setup), updates)
}

/// Shows one function's code, above a table of all functions.
pub fn annotate(
    profile: Profile,
    session: &Session,
    settings: Settings,
    listing: ListingOptions,
    printer: Printer,
    name: &str,
) -> Result<()> {
    let layout = Layout::new(&LayoutFlags { default_sort: Some("dso,symbol"), ..LayoutFlags::default() }, session)?;
    let mut settings = Settings { layout, color: printer.color, ..settings };
    settings.call_graph.style = super::report::Style::None;
    let (sender, updates) = crossbeam_channel::bounded(1);
    let snapshot = Snapshot { tables: settings.tables(&profile), profile: Arc::new(profile), ..Snapshot::default() };
    let _ = sender.send(Update::Snapshot(snapshot));
    show(Setup { settings, listing, printer, function: Some(name.to_owned()), ..Setup::default() }, updates)
}
