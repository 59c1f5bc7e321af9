//! The main view: rows with call trees.

use std::sync::Arc;

use crossterm::event::KeyCode::{self, Char};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::cursor::Cursor;
use super::outline::{Entry, Outline};
use super::rows::Rows;
use super::scene::{Name, Scene, Zoom, names_dso, names_function, save};
use super::screen::Input;
use super::style;
use crate::profile::{Attribute, FrameId, Key, Row};

pub struct TableView {
    outline: Outline,
    cursor: Cursor,
    hides_header: bool,
}

impl TableView {
    pub fn new(scene: &Scene) -> Self {
        Self { outline: Outline::new(scene), cursor: Cursor::default(), hides_header: false }
    }

    /// For a new profile or event. What was open stays so, and the cursor follows its line, unless it rests at the top.
    pub fn rebuild(&mut self, scene: &Scene) {
        let followed = self.selected().filter(|&node| self.cursor.at > 0 || self.outline.nodes[node].is_open);
        let earlier = std::mem::replace(&mut self.outline, Outline::new(scene));
        self.outline.reopen(scene, &earlier);
        if let Some(identity) = followed.map(|node| earlier.identity(scene, node)) {
            let line = self.outline.lines.iter().position(|&node| self.outline.identity(scene, node) == identity);
            // A row that has only faded away leaves the cursor where it was.
            let is_newer = !Arc::ptr_eq(&earlier.profile, &scene.profile);
            self.cursor.jump(line.unwrap_or(if is_newer { self.cursor.at } else { 0 }));
        }
    }

    /// Does ahead of time what the filter's first key would have to.
    pub fn prepare(&mut self, scene: &Scene) {
        self.outline.list_names(scene);
    }

    /// For new zooms, a new filter or new limits.
    pub fn narrow(&mut self, scene: &Scene) {
        match self.outline.suits(scene) {
            true => self.change(|outline| outline.filter(scene)),
            false => self.rebuild(scene),
        }
    }

    /// Keeps the cursor on its node, or on the nearest above it that is still shown.
    fn change(&mut self, change: impl FnOnce(&mut Outline)) {
        let selected = self.selected();
        change(&mut self.outline);
        let mut candidates = std::iter::successors(selected, |&node| self.outline.nodes[node].parent);
        let line = candidates.find_map(|node| self.outline.lines.iter().position(|&shown| shown == node));
        self.cursor.jump(line.unwrap_or(0));
    }

    fn selected(&self) -> Option<usize> {
        self.outline.lines.get(self.cursor.at).copied()
    }

    /// The selected row, or the one whose tree the cursor is in, with the keys that tell it from others.
    fn row<'a>(&self, scene: &'a Scene) -> Option<(Row, &'a [Key])> {
        self.outline.ancestry(self.selected()?).find_map(|node| match node.entry {
            Entry::Row { level, row } => {
                Some((row, &scene.settings.layout.keys[..self.outline.levels[level].keys.end]))
            }
            _ => None,
        })
    }

    /// The selected frame, if it is in a call tree or `is_named` holds for its row's keys.
    fn frame(&self, scene: &Scene, is_named: fn(&[Key]) -> bool) -> Option<FrameId> {
        let node = &self.outline.nodes[self.selected()?];
        node.frame().filter(|_| node.row().is_none() || self.row(scene).is_some_and(|(_, keys)| is_named(keys)))
    }

    pub fn function(&self, scene: &Scene) -> Option<FrameId> {
        self.frame(scene, names_function)
    }

    pub fn dso(&self, scene: &Scene) -> Option<Zoom> {
        self.frame(scene, names_dso).map(|frame| Zoom::Dso(scene.profile.frame(frame).dso_name().to_owned()))
    }

    /// The row's thread, or else the command that spends the most time in its code.
    pub fn thread(&self, scene: &Scene) -> Option<Zoom> {
        let (row, keys) = self.row(scene)?;
        let name = Name::of(scene.profile.frame(row.frame));
        let (by_function, by_dso) = (names_function(keys), names_dso(keys));
        scene.thread_of(row.context, keys).or_else(|| match (by_function, by_dso) {
            (true, _) => scene.busiest_command(|frame| name.is(frame)),
            (_, true) => scene.busiest_command(|frame| frame.dso_name() == name.dso),
            _ => None,
        })
    }

    pub fn socket(&self, scene: &Scene) -> Option<Zoom> {
        let (row, keys) = self.row(scene)?;
        let socket = scene.profile.number(row.context, &Attribute::Socket)?;
        Some(Zoom::Numbered(Attribute::Socket, socket, (socket as i32).to_string())).filter(|zoom| zoom.follows(keys))
    }

    /// Whether the selected line is open, if it can be.
    pub fn is_open(&self, scene: &Scene) -> Option<bool> {
        self.selected().filter(|&node| self.outline.can_open(scene, node)).map(|node| self.outline.nodes[node].is_open)
    }

    /// The selected line's number, from one, and how many there are.
    pub fn position(&self) -> (usize, usize) {
        ((self.cursor.at + 1).min(self.outline.lines.len()), self.outline.lines.len())
    }

    /// Gives false if the input means nothing here.
    pub fn handle(&mut self, scene: &Scene, input: Input) -> bool {
        let key = match input {
            Input::Click(_) if self.cursor.clicked(input) == Some(self.cursor.at) => Char('+'),
            _ if self.cursor.handle(input, self.outline.lines.len()) => return true,
            Input::Key(Char('H')) => {
                self.hides_header = !self.hides_header;
                return true;
            }
            Input::Key(key @ Char('+' | '-' | 'e' | 'c' | 'E' | 'C')) => key,
            _ => return false,
        };
        let Some(node) = self.selected() else { return true };
        self.change(|outline| {
            fold(outline, scene, node, key);
            outline.flatten(scene);
        });
        let below = self.outline.lines.iter().skip(self.cursor.at + 1);
        let depth = self.selected().map_or(0, |node| self.outline.nodes[node].depth);
        self.cursor.reveal(below.take_while(|&&line| self.outline.nodes[line].depth > depth).count());
        true
    }

    pub fn draw(&mut self, scene: &Scene, buffer: &mut Buffer, mut area: Rect) {
        // Moving sideways is for reading what was cut.
        let rows = Rows::new(scene, &self.outline, (self.cursor.shift == 0).then_some(area.width.into()));
        if !self.hides_header {
            let header;
            (header, area) = style::first_line(area);
            style::put_item(buffer, header, rows.header().into(), self.cursor.shift, false);
            buffer.set_style(header, style::HEADING);
        }
        let lines = &self.outline.lines;
        self.cursor.draw(buffer, area, lines.len(), true, |line| rows.line(lines[line]));
        if lines.is_empty() {
            let why = if self.outline.nodes.is_empty() { "  No samples" } else { "  No rows match" };
            style::put(buffer, style::first_line(area).0, Line::raw(why), style::FAINT);
        }
    }

    /// Writes the lines, uncut, to a new file, and says how that went.
    pub fn save(&self, scene: &Scene) -> String {
        let rows = Rows::new(scene, &self.outline, None);
        let text: String = self.outline.lines.iter().map(|&node| format!("{}\n", rows.line(node))).collect();
        save((0..).map(|number: u32| format!("perf.hist.{number}")), &text)
    }
}

fn fold(outline: &mut Outline, scene: &Scene, node: usize, key: KeyCode) {
    let (is_open, parent) = (outline.nodes[node].is_open, outline.nodes[node].parent);
    let is_notable = |outline: &Outline, node| outline.is_notable(scene, node);
    match key {
        Char('E') => {
            outline.open(scene, outline.top_nodes().filter(|&top| is_notable(outline, top)).collect(), is_notable)
        }
        Char('C') => outline.nodes.iter_mut().for_each(|node| node.is_open = false),
        Char('e') if !is_open => outline.open(scene, vec![node], is_notable),
        Char('+') if !is_open => outline.open(scene, vec![node], |outline, child| {
            // A row with one branch would only repeat its number.
            let is_branch = matches!(outline.nodes[child].entry, Entry::Branch { .. });
            is_branch && outline.nodes[node].row().is_some() && outline.children(node) == (child..child + 1)
        }),
        _ => outline.close(parent.filter(|_| !is_open).unwrap_or(node)),
    }
}
