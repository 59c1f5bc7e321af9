//! A comparison as text, in perf's layout.

use std::fmt::Write as _;
use std::io::Write;

use anyhow::Result;

use super::{Comparison, Compute, Part};
use crate::profile::Column;
use crate::view::report::{Columns, RowWriter, colored};

const NOISE_MARK: char = '~';

#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Baseline,
    Period,
    Change,
    Formula,
}

struct NumberColumn {
    number: Number,
    side: usize,
    header: String,
    width: usize,
}

impl Comparison<'_> {
    /// `files` names the recordings.
    pub fn print(&self, out: &mut dyn Write, files: &[String]) -> Result<()> {
        let (settings, numbers, keys) = (&self.settings.table, self.number_columns(), self.key_columns());
        if !settings.quiet {
            out.write_all(self.header(files, &numbers, &keys).as_bytes())?;
        }
        let mut writers: Vec<Option<RowWriter<'_>>> = (self.sides.iter())
            .map(|side| side.as_ref().map(|side| RowWriter::new(side.samples.profile, settings, &side.table, &keys)))
            .collect();
        let mut line = String::new();
        for row in &self.rows {
            line.clear();
            let mut gap = if settings.separator.is_some() { "" } else { "  " };
            for column in &numbers {
                line.push_str(gap);
                gap = self.write_number(row, column, &mut line);
            }
            let mut present = writers.iter_mut().zip(row).filter_map(|(writer, row)| writer.as_mut().zip(row.as_ref()));
            let Some((writer, Part { row, .. })) = present.next() else { continue };
            for position in 0..keys.list.len() {
                line.push_str(std::mem::replace(&mut gap, self.gap()));
                writer.write_cell(row, position, &mut line);
            }
            line.push('\n');
            out.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    fn gap(&self) -> &str {
        self.settings.table.separator.as_deref().unwrap_or("  ")
    }

    fn number_columns(&self) -> Vec<NumberColumn> {
        let settings = self.settings;
        let mut columns = Vec::new();
        for side in 0..self.sides.len() {
            let candidates = [
                (side == 0, Number::Baseline, ("Baseline", 8)),
                (side != 0, Number::Change, settings.compute.column()),
                (side != 0 && settings.shows_formula, Number::Formula, ("Formula", 70)),
                (settings.shows_periods, Number::Period, (if side == 0 { "Base period" } else { "Period" }, 14)),
            ];
            for (_, number, (name, width)) in candidates.into_iter().filter(|(is_shown, ..)| *is_shown) {
                let header = if self.sides.len() > 2 { format!("{name}/{side}") } else { name.to_owned() };
                columns.push(NumberColumn { number, side, width: width.max(header.len()), header });
            }
        }
        columns
    }

    /// The columns of the keys, wide enough for every side.
    fn key_columns(&self) -> Columns {
        let mut all = self.sides.iter().flatten().map(|side| &side.columns);
        let mut keys = all.next().cloned().unwrap_or(Columns { list: Vec::new(), bases: Vec::new() });
        for columns in all {
            keys.list.iter_mut().zip(&columns.list).for_each(|(key, other)| key.width = key.width.max(other.width));
        }
        keys.list.retain(|sized| matches!(sized.column, Column::Key(_)));
        keys
    }

    fn header(&self, files: &[String], numbers: &[NumberColumn], keys: &Columns) -> String {
        let settings = &self.settings.table;
        let event = self.sides[0].as_ref().map_or("", |side| &side.samples.summary().name);
        let mut text = format!("# Event '{event}'\n#\n");
        if files.len() > 2 || settings.verbose {
            text += "# Data files:\n";
            for (index, file) in files.iter().enumerate() {
                let _ = writeln!(text, "#  [{index}] {file} {}", if index == 0 { "(Baseline)" } else { "" });
            }
            text += "#\n";
        }
        if self.settings.marks_noise {
            let _ = writeln!(text, "# {NOISE_MARK} marks a change that sampling noise explains\n#");
        }
        let mut headers: Vec<String> = numbers.iter().map(|it| format!("{:>1$}", it.header, it.width)).collect();
        for sized in &keys.list {
            let mut header = String::new();
            keys.write_header(settings, sized, &mut header);
            headers.push(header);
        }
        let _ = writeln!(text, "# {}", headers.join(self.gap()));
        if settings.separator.is_none() {
            let dots: Vec<String> = headers.iter().map(|header| ".".repeat(header.len())).collect();
            let _ = writeln!(text, "# {}\n#", dots.join("  "));
        }
        text
    }

    /// Gives the gap that is to follow, whose first space the mark of noise takes.
    fn write_number(&self, row: &[Option<Part>], column: &NumberColumn, out: &mut String) -> &str {
        let (compute, table, width) = (self.settings.compute, &self.settings.table, column.width);
        let (is_separated, change) = (table.separator.is_some(), self.change(row, column.side));
        let is_delta = matches!(compute, Compute::Delta | Compute::DeltaAbs);
        let (mut text, percent) = match (column.number, change) {
            (Number::Period, None) if column.side == 0 => ("0".to_owned(), None),
            (_, None) => (String::new(), None),
            (Number::Baseline, Some((old, _))) => {
                (format!("{:.2}{}", old.percent(), if is_separated { "" } else { "%" }), Some(old.percent()))
            }
            (Number::Period, Some((_, new))) => (new.period.to_string(), None),
            (Number::Formula, Some((old, new))) => (compute.formula(old, new), None),
            (Number::Change, Some((old, new))) => match compute.value(old, new) {
                Some(value) => (compute.format(value), is_delta.then_some(value)),
                None => ("N/A".to_owned(), None),
            },
        };
        let is_marked = column.number == Number::Change
            && self.settings.marks_noise
            && change.is_some_and(|(old, new)| !compute.is_real(old, new));
        text = if is_separated { format!("{text:width$}") } else { format!("{text:>width$}") };
        match percent.filter(|_| table.color && !is_marked) {
            Some(percent) => out.push_str(&colored(text, percent)),
            None => out.push_str(&text),
        }
        out.extend(is_marked.then_some(NOISE_MARK));
        if is_marked && !is_separated { " " } else { self.gap() }
    }
}
