//! The lines of a table, in perf 6.1's three formats.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

use hashbrown::HashSet;
use serde_json::Value;

use super::ratios::{Ratio, Ratios};
use super::table::{Aggregation, Column, Row, Table};
use crate::event::metric::Bound;
use crate::sys::locale::Numeric;
use crate::text::printable;

/// The width of `# 1.234 label`.
const RATIO_WIDTH: usize = 35;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Human,
    /// With this separator.
    Csv(String),
    Json,
}

/// What starts each line.
#[derive(Clone, Copy)]
pub(super) enum Stamp {
    None,
    Time(Duration),
    Summary,
}

#[derive(Default)]
pub struct Printer {
    pub format: Format,
    pub aggregation: Aggregation,
    /// Must be the default for CSV and JSON.
    pub numeric: Numeric,
    pub metrics: Vec<Bound>,
    pub metric_only: bool,
    pub hide_zero: bool,
    /// Whether counts are grouped in thousands.
    pub big_numbers: bool,
}

/// A kind of place: its name, the width of its label, the heading of intervals, and how many empty fields
/// perf puts before a ratio that has a CSV line to itself.
pub(super) fn style(aggregation: Aggregation) -> (&'static str, usize, &'static str, usize) {
    match aggregation {
        Aggregation::Whole => ("", 0, "", 4),
        Aggregation::Thread => ("thread", 25, "             comm-pid     ", 5),
        Aggregation::Cpu => ("cpu", 10, " CPU       ", 5),
        Aggregation::Core => ("core", 15, " core            cpus", 6),
        Aggregation::Cache(_) => ("cache", 22, " cache                  cpus", 6),
        Aggregation::Cluster => ("cluster", 20, " cluster              cpus", 6),
        Aggregation::Die => ("die", 12, " die          cpus", 6),
        Aggregation::Socket => ("socket", 6, " socket cpus", 6),
        Aggregation::Node => ("node", 6, " node   cpus", 5),
    }
}

/// Quotes a name that a profiled program chose, if it could pass for more than one field.
pub(super) fn csv_field<'a>(text: &'a str, separator: &str) -> Cow<'a, str> {
    if text.contains(separator) || text.contains('"') {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text.into()
    }
}

pub(super) fn json_field(name: &str, text: &str) -> String {
    format!("{} : {}", Value::from(name), Value::from(text))
}

/// One row with all that is shown of it.
pub(super) struct Line<'a> {
    /// The time and the place.
    pub start: String,
    pub row: &'a Row,
    pub column: &'a Column,
    pub cgroup: Option<Cow<'a, str>>,
    pub ratios: Vec<Ratio>,
}

impl Line<'_> {
    fn missing(&self) -> Option<&'static str> {
        (!self.row.is_counted()).then_some(if self.column.supported { "<not counted>" } else { "<not supported>" })
    }

    /// The count in its unit, and the decimals that it needs.
    fn value(&self) -> (f64, usize) {
        let scale = self.column.event.scale.unwrap_or(1.0);
        (self.row.count * scale, if scale.fract() == 0.0 { 0 } else { 2 })
    }

    fn percent_running(&self) -> f64 {
        if self.row.running == self.row.enabled {
            100.0
        } else {
            100.0 * self.row.running as f64 / self.row.enabled as f64
        }
    }

    /// The ratios of each line of text. There is at least one line.
    fn ratio_lines(&self) -> Vec<&[Ratio]> {
        let ratios = if self.missing().is_some() { &[] } else { &self.ratios[..] };
        if ratios.is_empty() { vec![ratios] } else { ratios.chunk_by(|_, next| !next.own_line).collect() }
    }
}

impl Printer {
    /// One interval that ended at `time`. The heading is repeated now and then, so the caller asks for it.
    pub fn interval(&self, table: &Table, time: Duration, heading: bool) -> String {
        let mut text = String::new();
        if heading && self.format == Format::Human && !self.metric_only {
            let _ = writeln!(text, "#           time{}             counts unit events", style(self.aggregation).2);
        }
        self.rows(&mut text, table, Stamp::Time(time), heading);
        text
    }

    pub(super) fn rows(&self, text: &mut String, table: &Table, stamp: Stamp, heading: bool) {
        let ratios = Ratios::new(table, &self.metrics);
        let has_cgroups = table.columns.iter().any(|column| column.event.cgroup.is_some());
        let mut anchors = HashSet::new();
        let mut lines: Vec<Line<'_>> = Vec::new();
        for row in &table.rows {
            let column = &table.columns[row.column];
            let event = &column.event;
            let first = anchors.insert((&row.place, &event.cgroup, &event.terms.metric_id));
            let cgroup = has_cgroups.then(|| printable(event.cgroup.as_deref().unwrap_or("").as_bytes()));
            lines.push(Line {
                start: self.stamp(stamp) + &self.place(row),
                row,
                column,
                cgroup,
                ratios: ratios.of(row, first),
            });
        }
        if self.metric_only {
            return self.only_ratios(text, lines, stamp, heading);
        }
        lines.retain(|line| !self.hide_zero || line.row.count != 0.0 || !line.column.supported);
        if self.aggregation == Aggregation::Thread {
            lines.sort_by(|a, b| a.row.column.cmp(&b.row.column).then(b.row.count.total_cmp(&a.row.count)));
        }
        let unit_width = table.columns.iter().map(|column| column.event.unit.len()).fold(4, usize::max);
        for line in &lines {
            let _ = match &self.format {
                Format::Human => self.human(text, line, unit_width),
                Format::Csv(separator) => self.csv(text, line, separator, stamp),
                Format::Json => json(text, line),
            };
        }
    }

    fn stamp(&self, stamp: Stamp) -> String {
        let seconds = |time: Duration| format!("{}.{:09}", time.as_secs(), time.subsec_nanos());
        match (stamp, &self.format) {
            (Stamp::Time(time), Format::Human) => format!("{:>16} ", seconds(time)),
            (Stamp::Time(time), Format::Csv(separator)) => format!("{:>16}{separator}", seconds(time)),
            (Stamp::Time(time), Format::Json) => format!("\"interval\" : {}, ", seconds(time)),
            (Stamp::Summary, Format::Csv(separator)) => format!("{:>16}{separator}", "summary"),
            _ => String::new(),
        }
    }

    fn place(&self, Row { place, cpus, .. }: &Row) -> String {
        let ((name, width, ..), label) = (style(self.aggregation), &*place.label);
        match (&self.format, self.aggregation.spans_cpus()) {
            _ if self.aggregation == Aggregation::Whole => String::new(),
            (Format::Human, true) => format!("{label:width$} {cpus:4} "),
            (Format::Human, false) => {
                match label.rsplit_once('-').filter(|_| self.aggregation == Aggregation::Thread) {
                    Some((thread, id)) => format!("{thread:>16}-{id:8} "),
                    None => format!("{label:width$} "),
                }
            }
            (Format::Csv(separator), true) => format!("{label}{separator}{cpus}{separator}"),
            (Format::Csv(separator), false) => format!("{}{separator}", csv_field(label, separator)),
            (Format::Json, true) => format!("{}, \"aggregate-number\" : {cpus}, ", json_field(name, label)),
            (Format::Json, false) if name == "cpu" => {
                let (name, id) = label.strip_prefix("CPU").map_or(("core", label), |cpu| (name, cpu));
                json_field(name, id) + ", "
            }
            (Format::Json, false) => json_field(name, label) + ", ",
        }
    }

    fn human(&self, text: &mut String, line: &Line<'_>, unit_width: usize) -> std::fmt::Result {
        let (event, (value, decimals)) = (&line.column.event, line.value());
        let (count, name_width) = match line.missing() {
            Some(word) => (word.to_owned(), 25),
            None if self.big_numbers => (self.numeric.grouped(value, decimals), 32),
            None => (self.numeric.plain(value, decimals), 32),
        };
        write!(text, "{}{count:>18} {:unit_width$} {:name_width$}", line.start, event.unit, event.name)?;
        line.cgroup.iter().try_for_each(|cgroup| write!(text, " {cgroup}"))?;
        for (index, ratios) in line.ratio_lines().into_iter().enumerate() {
            if index > 0 {
                let indent = if self.aggregation == Aggregation::Cpu { 57 } else { 49 };
                write!(text, "\n{}{:indent$}", line.start, "")?;
            }
            let shown = |ratio: &Ratio| {
                let number = self.numeric.plain(ratio.value?, ratio.decimals);
                Some(format!(" # {number:>0$}{1} {2}", ratio.width, ratio.suffix, ratio.label))
            };
            for cell in ratios.iter().map(shown).chain(ratios.is_empty().then_some(None)) {
                write!(text, "{:RATIO_WIDTH$}", cell.unwrap_or_default())?;
            }
        }
        text.push_str(&self.noise(line.row.noise.unwrap_or(0.0)));
        if line.row.running != line.row.enabled {
            write!(text, "  ({}%)", self.numeric.plain(line.percent_running(), 2))?;
        }
        writeln!(text)
    }

    pub(super) fn noise(&self, percent: f64) -> String {
        if percent == 0.0 { String::new() } else { format!("  ( +-{:>6}% )", self.numeric.plain(percent, 2)) }
    }

    fn csv(&self, text: &mut String, line: &Line<'_>, separator: &str, stamp: Stamp) -> std::fmt::Result {
        let (event, (value, decimals)) = (&line.column.event, line.value());
        let mut fields = vec![line.missing().map_or_else(|| format!("{value:.decimals$}"), str::to_owned)];
        fields.extend([event.unit.clone(), event.name.clone()]);
        fields.extend(line.cgroup.as_ref().map(|cgroup| csv_field(cgroup, separator).into_owned()));
        fields.extend(line.row.noise.map(|noise| format!("{noise:.2}%")));
        fields.extend([line.row.running.to_string(), format!("{:.2}", line.percent_running())]);
        let mut start = line.start.clone();
        for ratios in line.ratio_lines() {
            let pair = |ratio: &Ratio| Some([format!("{:.1$}", ratio.value?, ratio.decimals), ratio.label.clone()]);
            fields.extend(
                ratios.iter().map(pair).chain(ratios.is_empty().then_some(None)).flat_map(Option::unwrap_or_default),
            );
            writeln!(text, "{start}{}", fields.join(separator))?;
            fields = vec![String::new(); style(self.aggregation).3 + usize::from(line.cgroup.is_some())];
            if matches!(stamp, Stamp::Summary) {
                start = self.place(line.row);
            }
        }
        Ok(())
    }
}

fn json(text: &mut String, line: &Line<'_>) -> std::fmt::Result {
    let event = &line.column.event;
    let count = line.missing().map_or_else(|| format!("{:.6}", line.value().0), str::to_owned);
    let mut fields =
        vec![json_field("counter-value", &count), json_field("unit", &event.unit), json_field("event", &event.name)];
    fields.extend(line.cgroup.as_ref().map(|cgroup| json_field("cgroup", cgroup)));
    fields.extend(line.row.noise.map(|noise| format!("\"variance\" : {noise:.2}")));
    fields.push(format!("\"event-runtime\" : {}, \"pcnt-running\" : {:.2}", line.row.running, line.percent_running()));
    let mut ratios: Vec<(f64, &str)> =
        line.ratios.iter().map(|ratio| (ratio.value.unwrap_or(0.0), &*ratio.label)).collect();
    if line.missing().is_some() || ratios.is_empty() {
        ratios = vec![(0.0, if line.missing().is_some() { "" } else { "(null)" })];
    }
    for (value, label) in ratios {
        fields.push(format!("\"metric-value\" : {value:.6}, {}", json_field("metric-unit", label)));
        writeln!(text, "{{{}{}}}", line.start, std::mem::take(&mut fields).join(", "))?;
    }
    Ok(())
}
