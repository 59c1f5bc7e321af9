//! The columns of one table: their widths, their headers and the text of each row.

use std::fmt::Write;

use rayon::prelude::*;

use super::Settings;
use crate::perfdata::CpuMode;
use crate::profile::{Align, Aspect, Attribute, Cell, Column, Key, KeyKind, Measure, Profile, Row, Table};

/// perf's room for an address without its `0x`.
const BARE_ADDRESS_WIDTH: usize = 16;
/// What `-v` puts before a symbol: its address, and a letter for the kind of binary.
const VERBOSE_WIDTH: usize = 21;
const RED_FROM: f64 = 5.0;
const GREEN_ABOVE: f64 = 0.5;

/// What the percentages of one event are of.
#[derive(Clone, Copy, Debug)]
pub struct Base {
    pub period: u64,
    pub latency: u64,
    pub samples: u64,
}

impl Base {
    /// For each of the table's events.
    pub fn of(profile: &Profile, settings: &Settings, table: &Table, events: &[usize]) -> Vec<Self> {
        let base = |(member, &event): (usize, &usize)| {
            let (event, total) = (&profile.events[event], |measure| table.total(member, measure));
            match settings.relative {
                true => Self {
                    period: total(Measure::Overhead),
                    latency: total(Measure::Latency),
                    samples: total(Measure::Samples),
                },
                false => Self { period: event.total.period, latency: event.latency, samples: event.sample_records },
            }
        };
        events.iter().enumerate().map(base).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Sized {
    pub column: Column,
    pub header: String,
    /// Of all of a group's events together.
    pub width: usize,
    /// Whether the user chose the width, so that text is cut to it.
    pub is_fixed: bool,
}

/// The shown columns. Like a [`Table`], it borrows nothing.
#[derive(Clone, Debug)]
pub struct Columns {
    pub list: Vec<Sized>,
    pub bases: Vec<Base>,
}

impl Columns {
    /// Fits the columns to the table's rows. Keys past `key_count` are left out.
    pub fn new(profile: &Profile, settings: &Settings, table: &Table, events: &[usize], key_count: usize) -> Self {
        let layout = &settings.layout;
        let size = |(position, &column): (usize, &Column)| {
            let fixed = settings.widths.get(position).copied().filter(|&width| width > 0);
            let (header, width) = match column {
                Column::Measure(measure) => {
                    let (header, width) = measure_header(measure, layout.has_children() && !layout.has_own_fields);
                    (header.to_owned(), (fixed.unwrap_or(width) * events.len()).max(header.len()))
                }
                Column::Key(index) => {
                    let key = &layout.keys[index];
                    let is_elided = !settings.hierarchy
                        && settings.elided.len() < layout.keys.len()
                        && settings.elided.iter().any(|&(elided, _)| elided == index);
                    if index >= key_count || is_elided || !key.applies_to(events[0]) {
                        return None;
                    }
                    (key.header.to_string(), fixed.unwrap_or_else(|| key_width(profile, settings, table, key)))
                }
            };
            Some(Sized { column, header, width, is_fixed: fixed.is_some() })
        };
        let list = layout.columns.iter().enumerate().filter_map(size).collect();
        Self { list, bases: Base::of(profile, settings, table, events) }
    }

    /// Gives a lone event's samples and periods only the room that they need, for a screen.
    pub fn narrow_counts(&mut self, table: &Table) {
        for sized in self.list.iter_mut().filter(|sized| !sized.is_fixed && self.bases.len() == 1) {
            if let Column::Measure(measure @ (Measure::Samples | Measure::Period)) = sized.column {
                sized.width = (table.total(0, measure).to_string().len() + 1).max(sized.header.len());
            }
        }
    }

    /// The share, in percent, by which the row is limited and coloured: with its children, if those are shown.
    pub fn percent(&self, table: &Table, row: &Row) -> f64 {
        percent_of(table.tree_period(row), self.bases[0].period)
    }

    pub fn write_header(&self, settings: &Settings, sized: &Sized, out: &mut String) {
        let (header, width) = (&sized.header, sized.width);
        let _ = match sized.column {
            Column::Key(key) if !matches!(settings.layout.keys[key].kind, KeyKind::Plain(Attribute::Field(_))) => {
                write!(out, "{header:width$.width$}")
            }
            _ => write!(out, "{header:>width$}"),
        };
    }
}

/// Writes the cells of rows. Neighbouring rows mostly have the same numbers, so it keeps the last text of each.
pub struct RowWriter<'a> {
    profile: &'a Profile,
    settings: &'a Settings,
    table: &'a Table,
    columns: &'a Columns,
    last: Vec<(Option<(u64, u64)>, Number)>,
}

#[derive(Clone, Default)]
struct Number {
    text: String,
    width: usize,
}

impl<'a> RowWriter<'a> {
    pub fn new(profile: &'a Profile, settings: &'a Settings, table: &'a Table, columns: &'a Columns) -> Self {
        let last = vec![Default::default(); columns.list.len() * columns.bases.len()];
        Self { profile, settings, table, columns, last }
    }

    /// All columns, each after two spaces or the separator.
    pub fn write_row(&mut self, row: &Row, out: &mut String) {
        self.write_columns(row, 0..self.columns.list.len(), out);
    }

    pub(super) fn write_columns(&mut self, row: &Row, positions: impl Iterator<Item = usize>, out: &mut String) {
        for (index, position) in positions.enumerate() {
            out.push_str(
                self.settings.separator.as_deref().map_or("  ", |separator| if index == 0 { "" } else { separator }),
            );
            self.write_cell(row, position, out);
        }
    }

    /// One column, padded to its width unless it is ragged and the last.
    pub fn write_cell(&mut self, row: &Row, position: usize, out: &mut String) {
        let Sized { column, width, is_fixed, .. } = self.columns.list[position];
        let is_last = position + 1 == self.columns.list.len();
        let (used, pads) = match column {
            Column::Measure(measure) => (self.write_numbers(row, position, measure, out), !is_last),
            Column::Key(key) => {
                let key = &self.settings.layout.keys[key];
                (self.write_key(row, key, width, is_fixed, out), key.align != Align::Ragged || !is_last)
            }
        };
        if pads {
            pad(out, width.saturating_sub(used));
        }
    }

    fn write_numbers(&mut self, row: &Row, position: usize, measure: Measure, out: &mut String) -> usize {
        let members = self.columns.bases.len();
        let mut used = 0;
        for (member, base) in self.columns.bases.iter().enumerate() {
            let divisor = match measure {
                Measure::Weight(_) => self.table.sum(row, member, Measure::Samples),
                _ if measure.is_latency() => base.latency,
                _ => base.period,
            };
            let values = (self.table.sum(row, member, measure), divisor);
            let (last, number) = &mut self.last[position * members + member];
            if last.replace(values) != Some(values) {
                // With a separator there is no padding before a number.
                let width =
                    if self.settings.separator.is_some() { 0 } else { self.columns.list[position].width / members };
                *number = format_number(measure, values, width, self.settings.color);
            }
            out.push_str(&number.text);
            used += number.width;
        }
        used
    }

    fn write_key(&self, row: &Row, key: &Key, width: usize, is_fixed: bool, out: &mut String) -> usize {
        let start = out.len();
        let mut cell = key.cell(self.profile, row.context, row.frame);
        if let (&KeyKind::TotalWeight(which), Cell::Text { text, .. }) = (&key.kind, &mut cell) {
            let weight = self.profile.number(row.context, &Attribute::Weight(which)).unwrap_or(0);
            *text = weight.saturating_mul(self.table.sum(row, 0, Measure::Samples)).to_string().into();
        }
        if key.align == Align::Right {
            pad(out, width.saturating_sub(cell.width()));
        }
        if self.settings.verbose && key.kind == KeyKind::Code(Aspect::Symbol) {
            let frame = self.profile.frame(row.frame);
            let start = frame.shown_offset().wrapping_sub(frame.symbol_offset().unwrap_or(0));
            let kind = frame.dso().map_or('!', |dso| if dso.kind().is_kernel() { 'k' } else { 'd' });
            let _ = write!(out, "{start:<#18x} {kind} ");
        }
        let text_start = out.len();
        cell.write(if is_fixed { width.saturating_sub(text_start - start) } else { usize::MAX }, out);
        if let Some(separator) =
            self.settings.separator.as_deref().filter(|&separator| out[text_start..].contains(separator))
        {
            let text = out.split_off(text_start);
            out.push_str(&text.replace(separator, "."));
        }
        out.len() - start
    }
}

pub(super) fn pad(out: &mut String, count: usize) {
    const SPACES: &str = "                                                                ";
    (0..count / SPACES.len()).for_each(|_| out.push_str(SPACES));
    out.push_str(&SPACES[..count % SPACES.len()]);
}

pub fn percent_of(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

/// Wraps the text of a percentage in its colour, if it has one.
pub fn colored(text: String, percent: f64) -> String {
    match percent.abs() {
        RED_FROM.. => format!("\x1b[31m{text}\x1b[m"),
        size if size > GREEN_ABOVE => format!("\x1b[32m{text}\x1b[m"),
        _ => text,
    }
}

fn format_number(measure: Measure, (sum, divisor): (u64, u64), width: usize, color: bool) -> Number {
    let digits = width.saturating_sub(1);
    let percent = percent_of(sum, divisor);
    let text = match measure {
        Measure::Samples | Measure::Period => format!(" {sum:digits$}"),
        Measure::Weight(_) => format!(" {:digits$.1}", sum as f64 / divisor.max(1) as f64),
        _ => format!(" {percent:0$.2}%", digits.saturating_sub(1)),
    };
    Number { width: text.len(), text: if color && measure.is_percentage() { colored(text, percent) } else { text } }
}

/// The header, and the width for one event.
fn measure_header(measure: Measure, has_children: bool) -> (&'static str, usize) {
    match measure {
        Measure::Overhead if has_children => ("Self", 8),
        Measure::Overhead => ("Overhead", 8),
        Measure::Children => ("Children", 8),
        Measure::Latency => ("Latency", 8),
        Measure::ChildrenLatency => ("Latency", 7),
        Measure::Level(CpuMode::Kernel) => ("sys", 8),
        Measure::Level(CpuMode::GuestKernel) => ("guest sys", 9),
        Measure::Level(CpuMode::GuestUser) => ("guest usr", 9),
        Measure::Level(_) => ("usr", 8),
        Measure::Samples => ("Samples", 12),
        Measure::Period => ("Period", 12),
        Measure::Weight(0) => ("Weight1", 8),
        Measure::Weight(1) => ("Weight2", 8),
        Measure::Weight(_) => ("Weight3", 8),
    }
}

/// The width that perf gives a key's column, except where that would cut names short.
fn key_width(profile: &Profile, settings: &Settings, table: &Table, key: &Key) -> usize {
    let widens_for_addresses = settings.widths.is_empty() && settings.separator.is_none();
    let cell_width = |row: &Row| {
        let (cell, place) =
            (|| key.cell(profile, row.context, row.frame), || key.place(profile, row.context, row.frame));
        let name_width = || place().and_then(|place| place.symbol()).map_or(0, |symbol| symbol.name().len());
        let address_width = Cell::Address { address: 0, dso: "", level: '.' }.width();
        match key.kind {
            KeyKind::SymbolAt(_) => name_width() + address_width,
            KeyKind::CacheLine => name_width() + address_width + usize::from(name_width() > 0),
            KeyKind::Place(_, Aspect::Dso)
                if widens_for_addresses && place().is_none_or(|place| place.dso().is_none()) =>
            {
                BARE_ADDRESS_WIDTH
            }
            KeyKind::Code(Aspect::SymbolOffset) => 0,
            KeyKind::Place(_, Aspect::SymbolOffset) if name_width() > 0 => 0,
            _ => cell().width(),
        }
    };
    let mut width = table.rows.par_iter().with_min_len(4096).map(cell_width).max().unwrap_or(0);
    match key.kind {
        KeyKind::Code(Aspect::Symbol) if settings.verbose => width += VERBOSE_WIDTH,
        KeyKind::Code(Aspect::Dso) if widens_for_addresses && table.has_unnamed => {
            width = width.max(BARE_ADDRESS_WIDTH)
        }
        _ => {}
    }
    width.max(key.min_width).max(key.header.len())
}
