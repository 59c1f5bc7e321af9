//! `--metric-only`: the ratios without the counts, side by side.

use std::fmt::Write;

use super::lines::{Format, Line, Printer, Stamp, csv_field, json_field, style};
use super::ratios::Ratio;
use crate::event::pmu;

/// The least width of a column.
const METRIC_WIDTH: usize = 20;

impl Printer {
    /// One line for each place and cgroup, with a column for each ratio that is not a plain rate.
    pub(super) fn only_ratios(&self, text: &mut String, mut lines: Vec<Line<'_>>, stamp: Stamp, heading: bool) {
        let mut labels: Vec<String> = Vec::new();
        lines.sort_by(|a, b| (&a.row.place, &a.cgroup).cmp(&(&b.row.place, &b.cgroup)));
        let mut records = Vec::new();
        for place in lines.chunk_by(|a, b| a.row.place == b.row.place && a.cgroup == b.cgroup) {
            let mut cells: Vec<Option<&Ratio>> = Vec::new();
            for (event, ratio) in
                place.iter().flat_map(|line| line.ratios.iter().map(|ratio| (&line.column.event, ratio)))
            {
                if event.terms.metric_id.is_none() && (event.is_clock() || ratio.label.ends_with("/sec")) {
                    continue;
                }
                let label = match event.pmu.as_ref().filter(|_| pmu::is_hybrid()) {
                    _ if ratio.label.starts_with("of ") => format!("{} {}", event.name, ratio.label),
                    Some(pmu) => format!("{} [{pmu}]", ratio.label),
                    None => ratio.label.clone(),
                };
                cells.resize(labels.len(), None);
                let free = labels.iter().zip(&cells).position(|(known, cell)| *known == label && cell.is_none());
                match free {
                    Some(at) => cells[at] = Some(ratio),
                    None => {
                        labels.push(label);
                        cells.push(Some(ratio));
                    }
                }
            }
            records.push((&place[0], cells));
        }
        let has_cgroups = lines.iter().any(|line| line.cgroup.is_some());
        if heading {
            self.ratio_heading(text, &labels, stamp, has_cgroups);
        }
        for (line, mut cells) in records {
            cells.resize(labels.len(), None);
            let value = |ratio: &Ratio| {
                let suffix = if self.format == Format::Human { ratio.suffix.trim() } else { "" };
                Some(self.numeric.plain(ratio.value?, ratio.decimals) + suffix)
            };
            let values = cells.into_iter().map(|cell| cell.and_then(value).unwrap_or_default());
            let cgroup = line.cgroup.as_ref().map(|cgroup| ("cgroup", cgroup.to_string()));
            self.record(text, &line.start, cgroup.into_iter().chain(labels.iter().map(String::as_str).zip(values)));
        }
    }

    fn ratio_heading(&self, text: &mut String, labels: &[String], stamp: Stamp, has_cgroups: bool) {
        let (name, _, place, _) = style(self.aggregation);
        let timed = matches!(stamp, Stamp::Time(_));
        let start = match &self.format {
            Format::Json => return,
            Format::Human if timed => format!("#           time{place} "),
            Format::Human => " ".repeat(place.len()),
            Format::Csv(separator) => {
                let names = [(timed, " time"), (!name.is_empty(), name), (self.aggregation.spans_cpus(), "cpus")];
                names.iter().filter(|(shown, _)| *shown).map(|(_, name)| format!("{name}{separator}")).collect()
            }
        };
        let labels = has_cgroups.then_some("cgroup").into_iter().chain(labels.iter().map(String::as_str));
        self.record(text, &start, labels.map(|label| (label, label.to_owned())));
    }

    fn record<'a>(&self, text: &mut String, start: &str, cells: impl Iterator<Item = (&'a str, String)>) {
        let cells = cells.map(|(label, value)| match &self.format {
            Format::Human => format!("{value:>0$} ", label.len().max(METRIC_WIDTH)),
            Format::Csv(separator) => format!("{}{separator}", csv_field(&value, separator)),
            Format::Json => json_field(label, &value) + ", ",
        });
        let line = format!("{start}{}", cells.collect::<String>());
        let _ = if self.format == Format::Json {
            writeln!(text, "{{{}}}", line.trim_end_matches(", "))
        } else {
            writeln!(text, "{line}")
        };
    }
}
