//! An annotation as text: perf's `--stdio` and `--stdio2` layouts.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::listing::{Annotation, CodeLine, Line, PercentType};
use crate::profile::Weight;
use crate::symbols::{Dso, DsoKind};
use crate::text::printable;
use crate::view::report::{colored, short_count};

/// Source lines with less than this percentage are not worth naming.
const NOTABLE: f64 = 0.5;
const MAGENTA: u8 = 35;
const BLUE: u8 = 34;

/// What stands before each instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Columns {
    #[default]
    Percent,
    Samples,
    Period,
}

impl Columns {
    pub fn title(self) -> &'static str {
        match self {
            Self::Percent => "Percent",
            Self::Samples => "Samples",
            Self::Period => "Period",
        }
    }

    pub fn width(self) -> usize {
        if self == Self::Period { 11 } else { 7 }
    }
}

/// The events that an annotation shows.
pub struct Heading<'a> {
    pub title: &'a str,
    pub is_group: bool,
    /// Samples a second, if the event was sampled at a rate.
    pub frequency: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Printer {
    pub columns: Columns,
    pub percent_type: PercentType,
    pub shows_bytes: bool,
    /// Sums the samples by source line first, and names the lines of hot instructions.
    pub names_lines: bool,
    pub full_paths: bool,
    pub color: bool,
}

impl Printer {
    /// One event's figure for an instruction, right-aligned in its column.
    pub fn figure(&self, annotation: &Annotation, weight: Weight, column: usize) -> String {
        let (percent, width) = (annotation.percent(weight, column, self.percent_type), self.columns.width());
        let text = match self.columns {
            Columns::Percent => format!("{percent:width$.2}"),
            Columns::Samples => format!("{:width$}", weight.samples),
            Columns::Period => format!("{:width$}", weight.period),
        };
        self.by_heat(text, percent)
    }

    fn by_heat(&self, text: String, percent: f64) -> String {
        if self.color { colored(text, percent) } else { text }
    }

    fn painted(&self, text: String, color: u8) -> String {
        if self.color { format!("\x1b[{color}m{text}\x1b[m") } else { text }
    }

    fn bytes(&self, code: &CodeLine) -> String {
        let bytes: String = code.instruction.bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        if self.shows_bytes { format!("{bytes:24}") } else { String::new() }
    }

    fn heat(&self, annotation: &Annotation, weights: &[Weight]) -> f64 {
        let percents =
            weights.iter().enumerate().map(|(column, &sum)| annotation.percent(sum, column, self.percent_type));
        percents.fold(0.0, f64::max)
    }

    /// The kernel goes by the name of its image, if it has one.
    fn binary_name(&self, dso: &Dso) -> String {
        let image = (dso.kind() == DsoKind::Kernel).then(|| dso.binary()).flatten().map(|image| image.elf().path());
        match image.and_then(|path| if self.full_paths { Some(path.as_os_str()) } else { path.file_name() }) {
            Some(name) => printable(name.as_encoded_bytes()).into(),
            None => if self.full_paths { dso.long_name() } else { dso.short_name() }.into(),
        }
    }

    /// `file:line`, or else the place in the binary.
    fn line_name(&self, annotation: &Annotation, code: &CodeLine) -> String {
        match &code.source {
            Some((path, line)) if self.full_paths => format!("{path}:{line}"),
            Some((path, line)) => format!("{}:{line}", path.rsplit('/').next().unwrap_or_default()),
            None => format!("{}[{:x}]", annotation.function.dso.short_name(), code.instruction.address),
        }
    }

    fn line_summary(&self, annotation: &Annotation, out: &mut String) -> std::fmt::Result {
        let mut sums = BTreeMap::<String, Vec<Weight>>::new();
        for (_, code) in annotation.code().filter(|(_, code)| self.heat(annotation, &code.weights) > NOTABLE) {
            let sum = sums
                .entry(self.line_name(annotation, code))
                .or_insert_with(|| vec![Weight::default(); code.weights.len()]);
            sum.iter_mut().zip(&code.weights).for_each(|(sum, &weight)| *sum += weight);
        }
        let mut sums: Vec<_> = sums.into_iter().collect();
        sums.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.first().map(|weight| weight.period)));
        writeln!(out, "\nSorted summary for file {}\n{:-<46}\n", annotation.function.dso.long_name(), "")?;
        if sums.is_empty() {
            writeln!(out, " Nothing higher than {NOTABLE}%")?;
        }
        for (name, sum) in sums {
            for (column, &weight) in sum.iter().enumerate() {
                let percent = annotation.percent(weight, column, self.percent_type);
                *out += &self.by_heat(format!(" {percent:7.2}"), percent);
            }
            writeln!(out, " {}", self.by_heat(name, self.heat(annotation, &sum)))?;
        }
        Ok(())
    }

    /// With addresses, as objdump lists code.
    pub fn stdio(&self, annotation: &Annotation, heading: &Heading<'_>, out: &mut String) -> std::fmt::Result {
        if self.names_lines {
            self.line_summary(annotation, out)?;
        }
        let (function, kind) = (&annotation.function, self.percent_type);
        let margin = (self.columns.width() + 1) * function.totals.len();
        let binary = self.binary_name(&function.dso);
        let (what, samples) = (self.columns.title(), function.totals.first().map_or(0, |total| total.samples));
        let title = format!(
            " {what:margin$}|\tSource code & Disassembly of {binary} for {} ({samples} samples, percent: {kind})",
            heading.title
        );
        writeln!(out, "{title}\n{:-<1$}", "", title.len() + 5)?;
        let start = annotation.code().next().map_or(0, |(_, code)| code.instruction.address);
        writeln!(out, "{:margin$} :\n{0:margin$} : {:4} {start:016x} <{}>:", "", "", function.name())?;
        let mut last_named = String::new();
        for line in &annotation.lines {
            let code = match line {
                Line::Source(source) if source.text.trim().is_empty() => {
                    writeln!(out, "{:margin$} :", "")?;
                    continue;
                }
                Line::Source(source) => {
                    writeln!(out, "{:margin$} : {:<4} {}", "", source.number, source.text.trim())?;
                    continue;
                }
                Line::Code(code) => code,
            };
            for (column, &weight) in code.weights.iter().enumerate() {
                write!(out, " {}", self.figure(annotation, weight, column))?;
            }
            let address = format!("{:x}:", code.instruction.address);
            let gap = 8 - address.len() % 8;
            let text =
                format!("{:gap$}{}{:6} {}", "", self.bytes(code), code.instruction.mnemonic, code.full_operands());
            let text = self.painted(text.trim_end().to_owned(), BLUE);
            write!(out, " : {}{text}", self.painted(format!("  {address}"), MAGENTA))?;
            let heat = self.heat(annotation, &code.weights);
            if self.names_lines && heat > NOTABLE && self.line_name(annotation, code) != last_named {
                last_named = self.line_name(annotation, code);
                *out += &self.by_heat(format!(" // {last_named}"), heat);
            }
            out.push('\n');
        }
        Ok(())
    }

    /// With labels and jump arrows, as the browser shows code.
    pub fn stdio2(&self, annotation: &Annotation, heading: &Heading<'_>, out: &mut String) -> std::fmt::Result {
        if self.names_lines {
            self.line_summary(annotation, out)?;
        }
        let (function, mut total) = (&annotation.function, Weight::default());
        function.totals.iter().for_each(|&weight| total += weight);
        writeln!(
            out,
            "Samples: {} of event{} '{}', {}Event count (approx.): {}, [percent: {}]\n{}() {}",
            short_count(total.samples),
            if heading.is_group { "s" } else { "" },
            heading.title,
            heading.frequency.map(|rate| format!("{rate} Hz, ")).unwrap_or_default(),
            total.period,
            self.percent_type,
            function.name(),
            function.dso.long_name()
        )?;
        let margin = (self.columns.width() + 1) * function.totals.len();
        let label_width = annotation.code().last().map_or(1, |(_, code)| format!("{:x}", code.distance).len()) + 2;
        // The columns' title stands in the first line's margin, if that is empty.
        let mut title = self.columns.title();
        for line in &annotation.lines {
            let (title, start) = (std::mem::take(&mut title), out.len());
            match line {
                Line::Source(source) => {
                    write!(out, "{title:margin$}{:label_width$}   {}", "", source.text.trim_start())?
                }
                Line::Code(code) => {
                    if code.weights.iter().all(|weight| weight.samples == 0) {
                        write!(out, "{title:margin$}")?;
                    } else {
                        let figures = code.weights.iter().enumerate();
                        figures.for_each(|(column, &weight)| *out += &(self.figure(annotation, weight, column) + " "));
                    }
                    let label = if code.jump_sources > 0 { format!("{:x}:", code.distance) } else { String::new() };
                    let (arrow, bytes, mnemonic) = (code.arrow(), self.bytes(code), &code.instruction.mnemonic);
                    write!(out, "{label:>label_width$} {arrow} {bytes}{mnemonic:6} {}", code.short_operands())?;
                }
            }
            out.truncate(start + out[start..].trim_end().len());
            out.push('\n');
        }
        Ok(())
    }
}
