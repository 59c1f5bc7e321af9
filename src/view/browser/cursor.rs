//! The selected line of a list, and the part of the list that is on the screen.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::screen::Input;
use super::style;

/// How many columns `<` and `>` move.
const SHIFT_STEP: u16 = 16;
const LARGEST_SHIFT: u16 = 30_000;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    /// How many columns are off the screen to the left.
    pub shift: u16,
    /// Where the list was last drawn.
    area: Rect,
    wants_centre: bool,
}

impl Cursor {
    /// Moves in a list of `count` lines. Gives false if the input is not about moving.
    pub fn handle(&mut self, input: Input, count: usize) -> bool {
        let page = self.area.height.max(1) as isize;
        match input {
            Input::Key(KeyCode::Up) => self.at = self.at.saturating_sub(1),
            Input::Key(KeyCode::Down) => self.at += 1,
            Input::Key(KeyCode::PageUp) => self.scroll(-page),
            Input::Key(KeyCode::PageDown | KeyCode::Char(' ')) => self.scroll(page),
            Input::Key(KeyCode::Home) => self.at = 0,
            Input::Key(KeyCode::End) => self.at = count,
            Input::Key(KeyCode::Char('<')) => self.shift = self.shift.saturating_sub(SHIFT_STEP),
            Input::Key(KeyCode::Char('>')) => self.shift = (self.shift + SHIFT_STEP).min(LARGEST_SHIFT),
            Input::Wheel(lines) => self.scroll(lines),
            Input::Click(_) => self.at = self.clicked(input).filter(|&line| line < count).unwrap_or(self.at),
            Input::Key(_) => return false,
        }
        self.at = self.at.min(count.saturating_sub(1));
        true
    }

    /// The line under a click.
    pub fn clicked(&self, input: Input) -> Option<usize> {
        let Input::Click(place) = input else { return None };
        self.area.contains(place).then(|| self.top + usize::from(place.y - self.area.y))
    }

    fn scroll(&mut self, lines: isize) {
        (self.at, self.top) = (self.at.saturating_add_signed(lines), self.top.saturating_add_signed(lines));
    }

    /// Moves to a line, which is shown in the middle unless it is on the screen already.
    pub fn jump(&mut self, line: usize) {
        self.wants_centre = !(self.top..self.top + usize::from(self.area.height)).contains(&line);
        self.at = line;
    }

    /// Scrolls to show this many lines below the cursor, as far as it stays on the screen.
    pub fn reveal(&mut self, lines: usize) {
        self.top = self.top.max((self.at + lines + 1).saturating_sub(self.area.height.into())).min(self.at);
    }

    /// Draws the lines around the cursor.
    pub fn draw<'a>(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        count: usize,
        is_active: bool,
        mut line: impl FnMut(usize) -> Line<'a>,
    ) {
        let height = usize::from(area.height).max(1);
        (self.area, self.at) = (area, self.at.min(count.saturating_sub(1)));
        if std::mem::take(&mut self.wants_centre) {
            self.top = self.at.saturating_sub(height / 2);
        }
        self.top = self.top.min(count.saturating_sub(height)).clamp((self.at + 1).saturating_sub(height), self.at);
        for (index, row) in (self.top..count).zip(area.rows()) {
            style::put_item(buffer, row, line(index), self.shift, is_active && index == self.at);
        }
    }
}
