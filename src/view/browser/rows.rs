//! The text of an outline's lines, with the columns fitted to the screen.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::outline::{Entry, Level, Outline};
use super::scene::Scene;
use super::style::{self, fit};
use crate::perfdata::CpuMode;
use crate::profile::{Align, Column, Row, Weight};
use crate::view::report::{NodeValue, RowWriter, Sized, percent_of};

const GAP: &str = "  ";
const INDENT: usize = 3;
/// The percentage of the screen that the last column should have, with how far the others are narrowed for that.
/// The first leaves the kernel's name whole.
const NARROWING: [(usize, usize); 3] = [(50, 17), (35, 10), (25, 7)];

pub struct Rows<'a> {
    scene: &'a Scene,
    outline: &'a Outline,
    /// The most that a column of names may take, unless it is the last.
    widest: usize,
}

impl<'a> Rows<'a> {
    /// With no `width`, nothing is cut.
    pub fn new(scene: &'a Scene, outline: &'a Outline, width: Option<usize>) -> Self {
        let mut rows = Self { scene, outline, widest: usize::MAX };
        if let (Some(width), [level]) = (width, &outline.levels[..])
            && let Some((last, others)) = level.columns.list.split_last()
        {
            let used = |rows: &Self| others.iter().map(|sized| rows.width(sized) + GAP.len()).sum::<usize>();
            rows.widest = width;
            for (share, narrowest) in NARROWING {
                let room = width.saturating_sub(GAP.len() + last.width.min(width * share / 100));
                while rows.widest > narrowest && used(&rows) > room {
                    rows.widest -= 1;
                }
            }
        }
        rows
    }

    fn width(&self, sized: &Sized) -> usize {
        let is_flexible = matches!(sized.column, Column::Key(_)) && !sized.is_fixed;
        if is_flexible { sized.width.min(self.widest) } else { sized.width }
    }

    /// The places of a level's numbers and of its own keys.
    fn positions(level: &Level) -> impl Iterator<Item = (usize, &Sized)> {
        let is_own = |sized: &Sized| !matches!(sized.column, Column::Key(key) if key < level.keys.start);
        level.columns.list.iter().enumerate().filter(move |(_, sized)| is_own(sized))
    }

    pub fn header(&self) -> String {
        let (mut text, is_nested) = (String::new(), self.outline.levels.len() > 1);
        for (depth, level) in self.outline.levels.iter().enumerate() {
            for (position, sized) in Self::positions(level) {
                let mut header = String::new();
                level.columns.write_header(&self.scene.settings, sized, &mut header);
                text += &match sized.column {
                    Column::Measure(_) if depth > 0 => continue,
                    Column::Key(_) if depth > 0 => format!(" / {}", header.trim()),
                    Column::Key(_) if is_nested => format!("{GAP}{}", header.trim()),
                    _ => format!("{GAP}{}", self.fitted(level, position, &header)),
                };
            }
        }
        text
    }

    fn fitted(&self, level: &Level, position: usize, text: &str) -> String {
        match &level.columns.list[position..] {
            [_] => text.trim_end().to_owned(),
            list => fit(text.trim_end(), self.width(&list[0])),
        }
    }

    pub fn line(&self, index: usize) -> Line<'static> {
        let node = &self.outline.nodes[index];
        let sign = match node.is_open {
            _ if !self.outline.can_open(self.scene, index) => ' ',
            true => '-',
            false => '+',
        };
        let mut spans = vec![Span::raw(format!("{:1$}{sign} ", "", node.depth.min(usize::from(u8::MAX)) * INDENT))];
        match &node.entry {
            Entry::Row { level, row } => self.push_cells(&self.outline.levels[*level], row, &mut spans),
            Entry::Branch { call, whole } => {
                spans.extend([self.value(call.total, *whole), self.scene.label(call.frame)])
            }
            Entry::Step(frame) => spans.push(self.scene.label(*frame)),
            Entry::Rest { calls, total, whole } => {
                spans.extend([
                    self.value(*total, *whole),
                    Span::styled(format!("[{} more]", calls.len()), style::FAINT),
                ]);
            }
        }
        spans.into()
    }

    fn value(&self, weight: Weight, whole: Option<u64>) -> Span<'static> {
        let percent = percent_of(weight.period, whole.unwrap_or(self.outline.base()));
        let text = match self.scene.settings.call_graph.value {
            NodeValue::Percent => format!("{percent:.2}% "),
            NodeValue::Period => format!("{} ", weight.period),
            NodeValue::Count => format!("{} ", weight.samples),
        };
        Span::styled(text, style::heat(percent))
    }

    fn push_cells(&self, level: &Level, row: &Row, spans: &mut Vec<Span<'static>>) {
        let Scene { profile, settings, .. } = self.scene;
        let mut writer = RowWriter::new(profile, settings, &level.table, &level.columns);
        for (index, (position, sized)) in Self::positions(level).enumerate() {
            let mut text = String::new();
            writer.write_cell(row, position, &mut text);
            spans.extend((index > 0).then_some(GAP.into()));
            let Column::Key(key) = sized.column else {
                // A group has one number for each event.
                spans.extend(text.split_inclusive('%').map(|number| {
                    let percent = number.trim().strip_suffix('%').and_then(|digits| digits.parse().ok());
                    Span::styled(number.to_owned(), style::heat(percent.unwrap_or(0.0)))
                }));
                continue;
            };
            let key = &settings.layout.keys[key];
            if key.align == Align::Right {
                text = " ".repeat(self.width(sized).saturating_sub(text.trim().width())) + text.trim();
            }
            let is_kernel = key.place(profile, row.context, row.frame).is_some_and(|it| it.mode() == CpuMode::Kernel);
            let style = if is_kernel { style::KERNEL } else { style::PLAIN };
            spans.push(Span::styled(self.fitted(level, position, &text), style));
        }
    }
}
