//! `rperf report` in the browser, which opens while the recording is still being read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::Sender;

use crate::cli::annotate::flags::ListingFlags;
use crate::cli::framework::Options;
use crate::cli::shared::{Input, Loaded, ProfileFlags};
use crate::profile::Spec;
use crate::sys::threads;
use crate::text::printable;
use crate::view::browser::{self, Setup, Snapshot, Update};
use crate::view::header;
use crate::view::report::Settings;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

/// Options that only the browser uses.
#[derive(Clone, Default)]
pub struct BrowserFlags {
    shown: ListingFlags,
}

impl BrowserFlags {
    pub fn options() -> Options<Self> {
        Options::<Self>::default().include(ListingFlags::options(), |flags| &mut flags.shown)
    }
}

pub fn run(
    flags: &BrowserFlags,
    source: &ProfileFlags,
    input: Input,
    mut spec: Spec,
    settings: Settings,
) -> Result<u8> {
    flags.shown.check()?;
    browser::complete(&mut spec);
    let paths = source.input.paths();
    let names: Vec<_> = paths.iter().map(|path| printable(path.as_os_str().as_encoded_bytes())).collect();
    let ListingFlags { listing, printer } = flags.shown.clone();
    let setup = Setup { settings: settings.clone(), listing, printer, subject: names.join(", "), ..Setup::default() };

    let ((updates, update_queue), source) = (crossbeam_channel::unbounded(), source.clone());
    let (results, result) = crossbeam_channel::bounded(1);
    threads::spawn(move || {
        let loaded = source.read(input, &spec, |input| with_progress(input, updates.clone()));
        let snapshot = loaded.and_then(|mut loaded| {
            let snapshot = snapshot(&mut loaded, &settings);
            let _ = results.send(loaded);
            snapshot
        });
        let _ = updates.send(snapshot.map_or_else(Update::Failure, Update::Snapshot));
    })?;
    browser::show(setup, update_queue)?;
    // A user who leaves early does not wait for the rest of the file.
    result.try_recv().map_or(Ok(()), Loaded::finish).map(|()| 0)
}

fn with_progress(input: Input, updates: Sender<Update>) -> Input {
    let (size, mut reported) = (input.session.header.data_size, None::<Instant>);
    let blocks = input.blocks.inspect(move |block| {
        if let (Ok(block), true) = (block, reported.is_none_or(|time| time.elapsed() > PROGRESS_INTERVAL)) {
            reported = Some(Instant::now());
            let _ = updates.send(Update::Progress(block.offset, size));
        }
    });
    Input { blocks: Box::new(blocks), ..input }
}

/// Takes the profile, and leaves what is to be said at the end.
fn snapshot(loaded: &mut Loaded, settings: &Settings) -> Result<Snapshot> {
    let profile = Arc::new(std::mem::take(&mut loaded.profile));
    let mut tables = settings.tables(&profile);
    if tables.is_empty() {
        tables = Settings { skip_empty: false, ..settings.clone() }.tables(&profile);
    }
    let (mut notices, mut text) = (Vec::new(), Vec::new());
    for (_, totals) in &loaded.readings {
        notices.extend(totals.damage.iter().map(|error| format!("only a part could be read: {error:#}")));
        notices.extend(totals.notices());
    }
    notices.extend(loaded.session.library.notices());
    header::print(&mut text, &loaded.session.header, &loaded.readings[0].0.path, true)?;
    let header = String::from_utf8_lossy(&text).into_owned();
    Ok(Snapshot { profile, tables, lost_samples: loaded.lost_samples(), notices, header, activity: None })
}
