//! The three forms of `rperf list`'s output.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::Value;

use crate::event::catalog::{Entry, Kind};
use crate::event::pmu;
use crate::event::vendor::{Description, Metric};

const LINE_WIDTH: usize = 78;

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// No descriptions.
    pub bare: bool,
    pub long: bool,
    pub details: bool,
}

#[derive(Default)]
pub struct Listing {
    pub events: Vec<Entry>,
    /// Shown in one list.
    pub metrics: Vec<Metric>,
    /// Shown under their groups.
    pub grouped: Vec<Metric>,
    /// Only the names of their groups are shown.
    pub groups: Vec<Metric>,
}

fn by_name<'a>(metrics: impl IntoIterator<Item = &'a Metric>) -> Vec<&'a Metric> {
    let mut sorted: Vec<&Metric> = metrics.into_iter().collect();
    sorted.sort_by_key(|metric| &metric.name);
    sorted
}

impl Style {
    fn describe(self, text: &mut String, description: &Description, unit: Option<&str>) {
        let words = if self.long && !description.long.is_empty() { &description.long } else { &description.brief };
        if !self.bare && !words.is_empty() {
            wrap(text, &format!("[{words}{}]", unit.map(|unit| format!(". Unit: {unit}")).unwrap_or_default()));
        }
    }

    fn metric(self, text: &mut String, metric: &Metric) {
        let _ = writeln!(text, "  {}", metric.name);
        self.describe(text, &metric.description, metric.pmu.as_deref());
        if self.details {
            wrap(text, &format!("[{}]", metric.formula));
        }
    }

    fn event(self, text: &mut String, entry: &Entry) {
        let name =
            entry.other_name.as_ref().map_or_else(|| entry.name.clone(), |other| format!("{} OR {other}", entry.name));
        let is_vendors = entry.kind == Kind::Vendor;
        let _ = match entry.kind {
            Kind::Vendor if !self.bare => writeln!(text, "  {name}"),
            Kind::Hardware | Kind::Cache if pmu::is_hybrid() => {
                writeln!(text, "  {name:50} [{}, Unit: {}]", entry.label, entry.pmu)
            }
            _ => writeln!(text, "  {name:50} [{}]", entry.label),
        };
        self.describe(text, &entry.description, is_vendors.then_some(&entry.pmu));
        if self.details && !entry.encoding.is_empty() {
            let _ = writeln!(text, "        {}", entry.encoding);
        }
    }
}

fn wrap(text: &mut String, paragraph: &str) {
    let mut line = " ".repeat(6);
    for word in paragraph.split(' ') {
        if line.len() + word.len() >= LINE_WIDTH && !line.trim().is_empty() {
            let _ = writeln!(text, "{}", std::mem::replace(&mut line, " ".repeat(7)));
        }
        let _ = write!(line, " {word}");
    }
    let _ = writeln!(text, "{line}");
}

impl Listing {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.metrics.is_empty() && self.grouped.is_empty() && self.groups.is_empty()
    }

    fn group_names(&self) -> BTreeSet<&String> {
        self.groups.iter().flat_map(|metric| &metric.groups).collect()
    }

    pub fn text(&self, style: Style) -> String {
        let mut text = String::new();
        for (index, topic) in self.events.chunk_by(|a, b| a.topic == b.topic).enumerate() {
            match &*topic[0].topic {
                "" => text.push_str(if index > 0 { "\n" } else { "" }),
                name => text.push_str(&format!("\n{name}:\n")),
            }
            topic.iter().for_each(|entry| style.event(&mut text, entry));
        }
        if !self.metrics.is_empty() {
            text.push_str("\nMetrics:\n\n");
            by_name(&self.metrics).into_iter().for_each(|metric| style.metric(&mut text, metric));
        }
        if !self.groups.is_empty() {
            text.push_str("\nMetric Groups:\n\n");
            text.extend(self.group_names().into_iter().map(|name| format!("{name}\n")));
        }
        let mut groups = BTreeMap::<&str, Vec<&Metric>>::new();
        for metric in by_name(&self.grouped) {
            for group in metric.groups.iter().map(String::as_str).chain(metric.groups.is_empty().then_some("No_group"))
            {
                groups.entry(group).or_default().push(metric);
            }
        }
        text.push_str(if groups.is_empty() { "" } else { "\nMetric Groups:\n" });
        for (name, metrics) in groups {
            let _ = writeln!(text, "\n{name}:");
            metrics.into_iter().for_each(|metric| style.metric(&mut text, metric));
        }
        text
    }

    /// What can follow `-e`, and what can follow `-M` if that was asked for. For shell completion.
    pub fn names(&self) -> String {
        let events = self.events.iter().filter(|entry| entry.kind != Kind::Syntax);
        let events = events.flat_map(|entry| [&entry.name].into_iter().chain(&entry.other_name));
        let metrics = by_name(&self.metrics).into_iter().map(|metric| &metric.name);
        let mut seen = hashbrown::HashSet::new();
        let names = events.chain(metrics).chain(self.group_names()).filter(|name| seen.insert(*name));
        names.flat_map(|name| [name, " "]).chain(["\n"]).collect()
    }

    pub fn json(&self) -> String {
        let events = self.events.iter().map(|entry| {
            object(&[
                ("Unit", &entry.pmu),
                ("Topic", &entry.topic),
                ("EventName", &entry.name),
                ("EventAlias", entry.other_name.as_deref().unwrap_or("")),
                ("ScaleUnit", &entry.scale_unit),
                ("EventType", entry.label),
                ("Deprecated", if entry.deprecated { "1" } else { "" }),
                ("BriefDescription", &entry.description.brief),
                ("PublicDescription", &entry.description.long),
                ("Encoding", &entry.encoding),
            ])
        });
        let metrics = by_name(self.metrics.iter().chain(&self.grouped).chain(&self.groups)).into_iter().map(|metric| {
            object(&[
                ("MetricGroup", &metric.groups.join(";")),
                ("MetricName", &metric.name),
                ("MetricExpr", &metric.formula),
                ("ScaleUnit", &metric.scale_unit),
                ("BriefDescription", &metric.description.brief),
                ("PublicDescription", &metric.description.long),
                ("Unit", metric.pmu.as_deref().unwrap_or("")),
            ])
        });
        format!("[\n{}\n]\n", events.chain(metrics).collect::<Vec<_>>().join(",\n"))
    }
}

/// Empty fields are left out.
fn object(fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let lines: Vec<String> = given.map(|(name, value)| format!("\t\"{name}\": {}", Value::from(*value))).collect();
    format!("{{\n{}\n}}", lines.join(",\n"))
}
