//! `script`: one line, or one call chain, for each sample.
//!
//! Workers format batches into buffers, which the caller writes in order and hands back to be used again.

mod code;
mod fields;
mod line;
mod places;
mod prefix;
mod sample;
mod side_band;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use hashbrown::{HashMap, HashSet};

use self::code::Code;
pub use self::fields::FieldChoices;
use self::fields::Fields;
use self::line::Line;
use self::places::Places;
use self::prefix::{Prefix, Start};
pub use self::side_band::Shown;
use super::dump::Dump;
use crate::perfdata::attr::{kind, software};
use crate::perfdata::features::register_names;
use crate::perfdata::{AttrFlags, CpuMode, EventDesc, RecordType, Sample, SampleType};
use crate::pipeline::{Batch, Filter, Frame, Frames, Item, Plan, Session, Sink};

const BRANCH_INSTRUCTIONS: u64 = 4;
/// All, minor and major.
const PAGE_FAULTS: [u64; 3] = [software::PAGE_FAULTS, 5, 6];
/// perf's off-CPU samples come as BPF output, but hold no payload to show.
const OFF_CPU_EVENT: &str = "offcpu-time";

/// What times count from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimeBase {
    #[default]
    Clock,
    First,
    Previous,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub fields: FieldChoices,
    pub filter: Filter,
    pub shown: Shown,
    pub hide_chains: bool,
    pub max_stack: usize,
    /// Functions whose callers are left out.
    pub stop_at: HashSet<String>,
    pub inline: bool,
    pub full_source_path: bool,
    /// Whether the kernel and its modules go by the paths of their files.
    pub kernel_path: bool,
    pub nanoseconds: bool,
    pub time_base: TimeBase,
    pub latency_layout: bool,
    /// Whether [`Text::samples`] is wanted.
    pub marks_samples: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fields: FieldChoices::default(),
            filter: Filter::default(),
            shown: Shown::empty(),
            hide_chains: false,
            max_stack: usize::MAX,
            stop_at: HashSet::new(),
            inline: true,
            full_source_path: false,
            kernel_path: false,
            nanoseconds: false,
            time_base: TimeBase::Clock,
            latency_layout: false,
            marks_samples: false,
        }
    }
}

/// How one event is printed.
struct Layout {
    fields: Fields,
    /// Its name, as wide as the longest.
    label: String,
    has_chain: bool,
    /// Whether each sample is one branch, whose target is in the address field.
    is_branch: bool,
    /// Whether the address field is followed by its symbol.
    names_address: bool,
}

impl Layout {
    fn new(event: &EventDesc, mut fields: Fields, name_width: usize, settings: &Settings, session: &Session) -> Self {
        let attr = &event.attr;
        let is_branch = (attr.kind, attr.config, attr.sample_period) == (kind::HARDWARE, BRANCH_INSTRUCTIONS, 1)
            && !attr.flags.contains(AttrFlags::FREQ);
        if is_branch
            && attr.sample_type.contains(SampleType::ADDR)
            && settings.fields.is_default(event, &session.header)
        {
            fields |= Fields::ADDR;
        }
        if !attr.is_software(software::BPF_OUTPUT) || event.name == OFF_CPU_EVENT {
            fields -= Fields::BPF_OUTPUT;
        }
        Self {
            fields,
            label: format!("{}{}: ", " ".repeat(name_width - event.name.len()), event.name),
            has_chain: attr.sample_type.contains(SampleType::CALLCHAIN) && !settings.hide_chains,
            is_branch,
            names_address: is_branch || PAGE_FAULTS.iter().any(|&config| attr.is_software(config)),
        }
    }
}

/// The text of one batch.
pub struct Text {
    pub bytes: Vec<u8>,
    /// Each sample's event, and where its text is.
    pub samples: Vec<(usize, Range<usize>)>,
    /// The damaged record at which the text ends.
    pub result: Result<()>,
}

pub struct Script<'a> {
    session: &'a Session,
    settings: Settings,
    dump: Option<Dump<'a>>,
    layouts: Vec<Layout>,
    register_names: [Option<&'static str>; 64],
    /// The paths of the kernel's binaries in the header's list of build ids.
    listed_modules: HashSet<&'a [u8]>,
    /// Memory that is used again needs no page faults.
    spare_buffers: Mutex<Vec<Vec<u8>>>,
}

impl<'a> Script<'a> {
    /// With `dump`, each record's dump comes before its line.
    pub fn new(session: &'a Session, settings: Settings, dump: Option<Dump<'a>>) -> Result<Self> {
        let events = &session.header.events;
        let name_width = events.iter().map(|event| event.name.len()).max().unwrap_or_default();
        let fields = settings.fields.resolve(&session.header, !settings.hide_chains)?;
        let layout = |(event, fields)| Layout::new(event, fields, name_width, &settings, session);
        let listed = session.header.features.build_ids.iter().filter(|entry| entry.mode == CpuMode::Kernel);
        Ok(Self {
            session,
            dump,
            layouts: events.iter().zip(fields).map(layout).collect(),
            register_names: register_names(session.arch),
            listed_modules: listed.map(|entry| &entry.path[..]).collect(),
            spare_buffers: Mutex::default(),
            settings,
        })
    }

    /// What it needs of the pipeline.
    pub fn plan(&self) -> Plan {
        let Settings { shown, time_base, .. } = self.settings;
        let remembers = |layout: &Layout| layout.fields.intersects(Fields::DATA_SRC | Fields::SRCCODE);
        let base = match self.dump {
            Some(_) => Dump::plan(&self.session.header),
            None if shown.is_empty() => Plan::default(),
            None => Plan { wants: |_| true, merge_deferred: !shown.contains(Shown::DEFERRED), ..Plan::default() },
        };
        let is_serial = time_base != TimeBase::Clock || self.layouts.iter().any(remembers);
        Plan {
            // Rounds mean something only in the order in which they were written.
            file_order: shown.contains(Shown::ROUND),
            most_workers: if is_serial { 1 } else { base.most_workers },
            ..base
        }
    }

    /// Whether any line can name a kernel function.
    pub fn names_kernel(&self) -> bool {
        let mut events = self.session.header.events.iter().zip(&self.layouts);
        events.any(|(event, layout)| {
            let samples_kernel = !event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) && !event.attr.is_dummy();
            samples_kernel && layout.fields.contains(Fields::IP | Fields::SYM)
        })
    }

    /// Takes back the memory of a text that has been written.
    pub fn recycle(&self, mut bytes: Vec<u8>) {
        bytes.clear();
        self.spare_buffers.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
    }

    #[inline]
    fn passes(&self, item: &Item<'_>, sample: &Sample<'_>) -> bool {
        let filter = &self.settings.filter;
        !matches!(sample.cpu_mode(), CpuMode::GuestKernel | CpuMode::GuestUser)
            && filter.passes_moment(&sample.who)
            && filter.passes_thread(item.thread)
            && (!filter.restricts_code() || filter.passes_code(&item.leaf(sample)))
    }
}

pub struct Worker {
    frames: Frames,
    places: Places,
    prefix: Prefix,
    code: Code,
    data_sources: HashMap<u64, String>,
    data_source_width: usize,
    dumped: Vec<u8>,
}

/// Prints one batch.
struct Printer<'a> {
    script: &'a Script<'a>,
    worker: &'a mut Worker,
    out: &'a mut Vec<u8>,
    stack: Vec<Frame<'a>>,
    samples: Vec<(usize, Range<usize>)>,
}

impl<'a> Printer<'a> {
    #[inline]
    fn item(&mut self, item: &Item<'a>, sample: &mut Sample<'a>) -> Result<()> {
        let (script, layout) = (self.script, &self.script.layouts[item.event_index]);
        if let Some(dump) = &script.dump {
            let mut text = String::new();
            dump.print(&mut text, item, &mut self.worker.dumped)?;
            self.out.text(&text);
        }
        if item.record.kind != RecordType::SAMPLE {
            return self.side_band(layout, item);
        }
        item.read_sample(sample)?;
        if layout.fields.is_empty() || !script.passes(item, sample) {
            return Ok(());
        }
        let (position, start) =
            (self.out.len(), Start { comm: &item.thread.comm, who: &sample.who, record: item.record });
        self.worker.prefix.print(self.out, script, layout, start);
        self.sample(layout, item, sample);
        if script.settings.marks_samples {
            self.samples.push((item.event_index, position..self.out.len()));
        }
        Ok(())
    }
}

impl Sink for Script<'_> {
    type Worker = Worker;
    type Output = Text;

    fn worker(&self) -> Worker {
        let (places, prefix, code, data_sources, dumped) = Default::default();
        Worker { frames: Frames::new(self.session), places, prefix, code, data_sources, data_source_width: 0, dumped }
    }

    fn process(&self, worker: &mut Worker, batch: &Batch<'_>) -> Result<Text> {
        let mut bytes = self.spare_buffers.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default();
        let mut printer = Printer { script: self, worker, out: &mut bytes, stack: Vec::new(), samples: Vec::new() };
        let mut sample = Sample::default();
        let result = batch.items().try_for_each(|item| printer.item(&item, &mut sample));
        let samples = printer.samples;
        Ok(Text { bytes, samples, result })
    }
}
