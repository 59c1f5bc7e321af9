//! Options that pick samples.

use anyhow::{Context, Result, ensure};
use hashbrown::HashSet;

use crate::cli::framework::{Options, Value};
use crate::perfdata::{Header, SampleType};
use crate::pipeline::{EventSwitch, Filter, TimeRanges};
use crate::text::{parse_cpu_list, printable};

#[derive(Clone, Default)]
pub struct FilterFlags {
    filter: Filter,
    pub time: Option<String>,
    switch_on: Option<String>,
    switch_off: Option<String>,
    shows_switches: bool,
}

impl FilterFlags {
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-c --comms <list>", "Only these command names; file://F reads them from a file", |flags, value| {
                add_names(&mut flags.filter.comms, value)
            })
            .value("-d --dsos <list>", "Only these binaries", |flags, value| add_names(&mut flags.filter.dsos, value))
            .value("-S --symbols <list>", "Only these functions or addresses", |flags, value| {
                add_names(&mut flags.filter.symbols, value)
            })
            .value("--pid <list>", "Only these processes", |flags, value| {
                value.numbers().map(|pids| flags.filter.pids = pids)
            })
            .value("--tid <list>", "Only these threads", |flags, value| {
                value.numbers().map(|tids| flags.filter.tids = tids)
            })
            .value("-C --cpu <list>", "Only these CPUs, as in 0,2-3", |flags, value| {
                parse_cpu_list(value.text()?).map(|cpus| flags.filter.cpus = cpus)
            })
            .value("--time <spans>", "Only these times: START,STOP in seconds, 10%/2 or 0%-10%", |flags, value| {
                value.string().map(|time| flags.time = Some(time))
            })
            .value("--switch-on <event>", "Start at each sample of this event", |flags, value| {
                value.string().map(|event| flags.switch_on = Some(event))
            })
            .value("--switch-off <event>", "Stop at each sample of this event", |flags, value| {
                value.string().map(|event| flags.switch_off = Some(event))
            })
            .flag("--show-on-off-events", "Keep the samples that start and stop", |flags, on| flags.shows_switches = on)
    }

    /// The filter, and the switch that goes into the pipeline's plan.
    pub fn resolve(&self, header: &Header) -> Result<(Filter, EventSwitch)> {
        let mut filter = self.filter.clone();
        let address = |name: &String| u64::from_str_radix(name.strip_prefix("0x").unwrap_or(name), 16).ok();
        filter.addresses = filter.symbols.iter().filter_map(address).collect();
        if let Some(time) = &self.time {
            filter.time = TimeRanges::parse(time, header.features.sample_times.as_ref())?;
        }
        ensure!(
            filter.cpus.is_empty()
                || header.events.iter().any(|event| event.attr.sample_type.contains(SampleType::CPU)),
            "--cpu needs samples that say their CPU; record with -a or --sample-cpu"
        );
        let switch =
            EventSwitch::new(header, self.switch_on.as_deref(), self.switch_off.as_deref(), self.shows_switches);
        Ok((filter, switch?))
    }
}

/// Splits at commas, but not at those inside the brackets of a C++ or Rust name.
fn split_names(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_outer_comma = move |letter: char| {
        depth = (depth + usize::from("<(".contains(letter))).saturating_sub(">)".contains(letter).into());
        letter == ',' && depth == 0
    };
    list.split(is_outer_comma).map(str::trim)
}

/// A comma-separated list, in which `file://PATH` stands for the lines of a file.
fn add_names(names: &mut HashSet<String>, value: Value<'_>) -> Result<()> {
    for item in value.list()? {
        let Some(path) = item.strip_prefix("file://") else {
            names.insert(printable(item.as_bytes()).into_owned());
            continue;
        };
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
        let before = names.len();
        names.extend(lines.filter(|line| !line.is_empty()).map(|line| printable(line.as_bytes()).into_owned()));
        ensure!(names.len() > before || before > 0, "{path} lists no names");
    }
    // An `operator<` opens no bracket, so both ways of splitting count.
    names.extend(split_names(value.text()?).filter(|name| name.contains(',')).map(str::to_owned));
    Ok(())
}
