//! The SVG of a flame graph. It is a whole picture without its script, which adds zoom and search.
//!
//! Names appear only as escaped text, never in an attribute or in the script.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::layout::{Graph, Node};
use super::{Kind, Label, Settings};
use crate::profile::{EventSummary, Weight};
use crate::view::diff::Measured;
use crate::view::report::percent_of;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW_HEIGHT: usize = 17;
/// The room for the title, the legend and the details, above the frames.
const HEADER_HEIGHT: usize = 92;
/// Of the 12-pixel monospace font.
const CHARACTER_WIDTH: f64 = 7.25;
const PADDING: f64 = 3.0;

type Color = [u8; 3];
const UNCHANGED: Color = [228, 228, 228];
/// Each pair of colours is the two ends of a range.
const GREW: [Color; 2] = [[255, 205, 200], [255, 90, 75]];
const SHRANK: [Color; 2] = [[200, 220, 255], [90, 145, 255]];

fn colors(kind: Kind) -> [Color; 2] {
    match kind {
        Kind::Thread => [[205, 205, 205], [225, 225, 225]],
        Kind::User => [[240, 115, 100], [252, 160, 135]],
        Kind::Inlined => [[105, 205, 210], [160, 230, 230]],
        Kind::Kernel => [[240, 180, 55], [252, 212, 110]],
        Kind::Jit => [[115, 200, 95], [170, 228, 140]],
        Kind::Waiting => [[140, 165, 245], [140, 165, 245]],
    }
}

fn blend([from, to]: [Color; 2], part: f64) -> Color {
    [0, 1, 2].map(|channel| (f64::from(from[channel]) * (1.0 - part) + f64::from(to[channel]) * part).round() as u8)
}

fn hex([red, green, blue]: Color) -> impl Display {
    fmt::from_fn(move |out| write!(out, "#{red:02x}{green:02x}{blue:02x}"))
}

fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        text.split_inclusive(['&', '<', '>']).try_for_each(|part| match part.as_bytes().last() {
            Some(&last @ (b'&' | b'<' | b'>')) => write!(out, "{}&#{last};", &part[..part.len() - 1]),
            _ => out.write_str(part),
        })
    })
}

pub struct Drawing<'a> {
    pub graph: &'a Graph,
    pub labels: &'a [Label<'a>],
    pub event: &'a EventSummary,
    pub is_comparison: bool,
    pub settings: &'a Settings,
}

impl Drawing<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let deepest = self.graph.nodes.iter().map(|node| node.depth).max().unwrap_or(0);
        let height = HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT;
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">"#
        )?;
        writeln!(out, "<style>\n{}</style>", include_str!("flamegraph.css"))?;
        writeln!(out, r#"<rect id="background" width="100%" height="100%"/>"#)?;
        write!(out, r#"<g id="frames" data-header="{HEADER_HEIGHT}" data-margin="{MARGIN}" "#)?;
        writeln!(out, r#"data-padding="{PADDING}" data-character="{CHARACTER_WIDTH}">"#)?;
        let changes = self.graph.nodes.iter().filter_map(|node| self.change(node));
        let greatest_change = changes.map(f64::abs).fold(0.0, f64::max);
        for node in &self.graph.nodes {
            let row = if self.settings.reverse { node.depth } else { deepest - node.depth };
            self.write_node(out, node, HEADER_HEIGHT + row * ROW_HEIGHT, greatest_change)?;
        }
        writeln!(out, "</g>")?;
        self.write_header(out)?;
        writeln!(out, "<script><![CDATA[\n{}]]></script>\n</svg>", include_str!("flamegraph.js"))
    }

    fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        let Node { new, old, .. } = self.graph.nodes[0];
        let default_title = if self.is_comparison { "Differential Flame Graph" } else { "Flame Graph" };
        let title = escaped(self.settings.title.as_deref().unwrap_or(default_title));
        let mut summary = format!("{}: {}", self.event.name, self.amount(new));
        if self.is_comparison {
            let vanished = percent_of(self.graph.vanished, old.period);
            summary += &format!("; was {}, {vanished:.1}% of it in stacks that are gone", self.amount(old));
        }
        writeln!(out, r#"<text id="title" x="50%" y="22">{title}</text>"#)?;
        writeln!(out, r#"<text id="summary" x="50%" y="42">{}</text>"#, escaped(&summary))?;
        writeln!(out, r#"<text id="reset" class="button" x="{MARGIN}" y="22">Reset zoom</text>"#)?;
        writeln!(out, r#"<text id="matched" x="100%" dx="-{MARGIN}" y="62"/>"#)?;
        writeln!(out, r#"<text id="details" x="{MARGIN}" y="82"/>"#)?;
        let mut x = MARGIN;
        for (name, color) in self.legend() {
            write!(out, r#"<rect x="{x}" y="52" width="12" height="12" fill="{}"/>"#, hex(color))?;
            writeln!(out, r#"<text x="{}" y="62">{name}</text>"#, x + 16.0)?;
            x += 32.0 + CHARACTER_WIDTH * name.len() as f64;
        }
        Ok(())
    }

    fn legend(&self) -> Vec<(&'static str, Color)> {
        if self.is_comparison {
            return vec![("share grew", GREW[1]), ("share shrank", SHRANK[1]), ("within sampling noise", UNCHANGED)];
        }
        let is_drawn = |kind: &Kind| self.graph.nodes.iter().any(|node| self.label(node).1 == *kind);
        let kinds = [Kind::User, Kind::Inlined, Kind::Kernel, Kind::Jit, Kind::Waiting].into_iter().filter(is_drawn);
        kinds.map(|kind| (kind.name(), blend(colors(kind), 0.5))).collect()
    }

    fn write_node(&self, out: &mut dyn Write, node: &Node, y: usize, greatest_change: f64) -> io::Result<()> {
        let (all, (name, kind)) = (&self.graph.nodes[0], self.label(node));
        let (left, share) = (percent_of(node.left, all.new.period), percent_of(node.new.period, all.new.period));
        let color = match self.change(node) {
            Some(change) => blend(if change > 0.0 { GREW } else { SHRANK }, change.abs() / greatest_change),
            None if self.is_comparison => UNCHANGED,
            // Neighbours differ a little, and a function has the same shade in every graph.
            None => blend(colors(kind), f64::from(crc32fast::hash(name.as_bytes()) % 256) / 255.0),
        };
        let (class, depth) = (kind.name(), node.depth);
        write!(out, r#"<g class="{class}" data-at="{depth} {} {}">"#, node.left, node.new.period)?;
        write!(out, "<title>{} ({}, {share:.2}%", escaped(name), self.amount(node.new))?;
        if self.is_comparison {
            let was = percent_of(node.old.period, all.old.period);
            write!(out, "; was {was:.2}%, {:+.2}", share - was)?;
        }
        let scale = (WIDTH - 2.0 * MARGIN) / 100.0;
        let (x, width, height) = (MARGIN + left * scale, share * scale, ROW_HEIGHT - 1);
        write!(
            out,
            r#")</title><rect x="{x:.2}" y="{y}" width="{width:.2}" height="{height}" fill="{}"/>"#,
            hex(color)
        )?;
        let (text_x, text_y) = (x + PADDING, y + 12);
        writeln!(out, r#"<text x="{text_x:.2}" y="{text_y}">{}</text></g>"#, escaped(&fit(name, width)))
    }

    fn label(&self, node: &Node) -> (&str, Kind) {
        let label = node.label.map(|label| &self.labels[label as usize]);
        label.map_or(("all", Kind::Thread), |label| (&label.name, label.kind))
    }

    /// In points of the share, unless sampling noise explains it.
    fn change(&self, node: &Node) -> Option<f64> {
        let all = &self.graph.nodes[0];
        let old = Measured { period: node.old.period, total: all.old };
        let new = Measured { period: node.new.period, total: all.new };
        (self.is_comparison && old.share_differs(new)).then(|| new.percent() - old.percent())
    }

    fn amount(&self, weight: Weight) -> String {
        let samples = format!("{} sample{}", weight.samples, if weight.samples == 1 { "" } else { "s" });
        match weight.period {
            period if !self.event.counts_time => format!("{samples}, {period} events"),
            period @ 1_000_000_000.. => format!("{samples}, {:.2} s", period as f64 / 1e9),
            period => format!("{samples}, {:.2} ms", period as f64 / 1e6),
        }
    }
}

/// As much of a name as a box has room for. The script does the same.
fn fit(name: &str, width: f64) -> String {
    match ((width - 2.0 * PADDING) / CHARACTER_WIDTH) as usize {
        0..3 => String::new(),
        room if name.chars().nth(room).is_none() => name.to_owned(),
        room => name.chars().take(room - 1).chain(['…']).collect(),
    }
}
