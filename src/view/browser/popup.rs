//! Boxes over the view: the menu, and text such as help.

use crossterm::event::KeyCode::{self, Backspace, Char, Enter, Esc, Left, Right};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};
use unicode_width::UnicodeWidthStr;

use super::cursor::Cursor;
use super::screen::Input;
use super::style::{self, fit};

/// The border and the padding, on both sides.
const FRAME_WIDTH: usize = 4;

pub struct Popup {
    title: &'static str,
    /// Each line's keys, if it has any, and its text.
    lines: Vec<(String, String)>,
    /// In a menu, the key that each line stands for.
    choices: Vec<char>,
    cursor: Cursor,
}

pub enum Outcome {
    Stays,
    Closed,
    Chosen(KeyCode),
}

impl Popup {
    pub fn keys(title: &'static str, lines: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { title, lines: lines.into_iter().collect(), choices: Vec::new(), cursor: Cursor::default() }
    }

    /// Long lines are broken between words.
    pub fn text(title: &'static str, text: &str, screen_width: u16) -> Self {
        let (width, mut lines) = (usize::from(screen_width).saturating_sub(FRAME_WIDTH), Vec::new());
        for paragraph in text.lines() {
            let mut line = String::new();
            for word in paragraph.split_inclusive(' ') {
                if !line.is_empty() && line.width() + word.width() > width {
                    lines.push(std::mem::take(&mut line));
                }
                line.push_str(word);
            }
            lines.push(line);
        }
        Self::keys(title, lines.into_iter().map(|line| (String::new(), line)))
    }

    pub fn menu(items: Vec<(char, String)>) -> Self {
        let choices = items.iter().map(|&(key, _)| key).collect();
        Self { choices, ..Self::keys("Menu", items.into_iter().map(|(key, text)| (key.to_string(), text))) }
    }

    pub fn handle(&mut self, input: Input) -> Outcome {
        let chosen = |line: Option<usize>| {
            line.and_then(|line| self.choices.get(line)).map_or(Outcome::Closed, |&key| Outcome::Chosen(Char(key)))
        };
        match input {
            Input::Key(Enter | Right) => chosen(Some(self.cursor.at)),
            Input::Click(_) => chosen(self.cursor.clicked(input)),
            Input::Key(Esc | Left | Backspace | Char('q')) => Outcome::Closed,
            Input::Key(Char(key)) if self.choices.contains(&key) => Outcome::Chosen(Char(key)),
            _ if self.cursor.handle(input, self.lines.len()) => Outcome::Stays,
            _ => Outcome::Closed,
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer, screen: Rect) {
        let keys_width =
            self.lines.iter().map(|(keys, _)| keys.width()).max().filter(|&it| it > 0).map_or(0, |it| it + 2);
        let text_width = self.lines.iter().map(|(_, text)| text.width()).max().unwrap_or(0).max(self.title.len() + 2);
        let length = |size: usize, most: u16| Constraint::Length(size.min(most.into()) as u16);
        let (width, height) = (keys_width + text_width + FRAME_WIDTH, self.lines.len() + 2);
        let area = screen.centered(length(width, screen.width), length(height, screen.height));
        let overflows = height > area.height.into();
        let mut block = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1));
        block = block.title(Span::styled(format!(" {} ", self.title), style::BOLD));
        if overflows {
            block = block.title_bottom(Line::raw(" ↑↓ more ").right_aligned());
        }
        let inside = block.inner(area);
        // A wide character must not reach under the border from the left.
        for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
            if buffer[(area.x - 1, y)].symbol().width() > 1 {
                buffer[(area.x - 1, y)].set_char(' ');
            }
        }
        Clear.render(area, buffer);
        block.render(area, buffer);
        self.cursor.draw(buffer, inside, self.lines.len(), overflows || !self.choices.is_empty(), |index| {
            let (keys, text) = &self.lines[index];
            vec![Span::styled(fit(keys, keys_width), style::ACCENT), text.as_str().into()].into()
        });
    }
}
