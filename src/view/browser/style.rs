//! How things look. Text keeps the terminal's own background and palette, so that it suits light and dark alike.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub const FAINT: Style = Style::new().add_modifier(Modifier::DIM);
pub const HEADING: Style = BOLD.add_modifier(Modifier::UNDERLINED);
pub const BAR: Style = Style::new().add_modifier(Modifier::REVERSED);
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const KERNEL: Style = Style::new().fg(Color::Magenta);
pub const ALARM: Style = BOLD.fg(Color::Red);
const SELECTED: Style = BAR.fg(Color::Reset).bg(Color::Reset).remove_modifier(Modifier::DIM);

/// The colour of a percentage, as in the text report.
pub fn heat(percent: f64) -> Style {
    match percent {
        5.0.. => Style::new().fg(Color::Red),
        _ if percent > 0.5 => Style::new().fg(Color::Green),
        _ => PLAIN,
    }
}

pub fn percent(percent: f64) -> Span<'static> {
    Span::styled(format!("{percent:6.2}%"), heat(percent))
}

/// Pads text to a number of columns, or cuts it there with an ellipsis.
pub fn fit(text: &str, width: usize) -> String {
    let mut fitted = text.to_owned();
    if text.width() > width {
        let mut used = 0;
        let fits = |character: &char| {
            used += character.width().unwrap_or(0);
            used < width
        };
        fitted = text.chars().take_while(fits).chain((width > 0).then_some('…')).collect();
    }
    let padding = width.saturating_sub(fitted.width());
    fitted + &" ".repeat(padding)
}

/// Like [`fit`], but a function first loses its outer modules, which tell less than its own name.
pub fn fit_name(name: &str, width: usize) -> String {
    let path = &name[..name.find('(').unwrap_or(name.len())];
    let starts = || path.match_indices("::").map(|(start, _)| start + "::".len());
    let start = starts().find(|&start| path.len() - start < width).or_else(|| starts().last());
    match start.filter(|_| path.width() > width) {
        Some(start) => fit(&format!("…{}", &name[start..]), width),
        None => fit(name, width),
    }
}

/// Replaces the area's contents.
pub fn put(buffer: &mut Buffer, area: Rect, line: Line<'_>, style: Style) {
    Clear.render(area, buffer);
    Paragraph::new(line).style(style).render(area, buffer);
}

/// Draws a list's line without its first `shift` columns, and marks it if it is cut short.
pub fn put_item(buffer: &mut Buffer, area: Rect, line: Line<'_>, shift: u16, is_selected: bool) {
    let is_cut = line.width() > usize::from(shift) + usize::from(area.width);
    Paragraph::new(line).scroll((0, shift)).render(area, buffer);
    if is_cut && area.width > 1 && area.height > 0 {
        let (last, y) = (area.right() - 1, area.y);
        if buffer[(last - 1, y)].symbol().width() > 1 {
            buffer[(last - 1, y)].set_char(' ');
        }
        buffer[(last, y)].set_char('…');
    }
    if is_selected {
        select(buffer, area);
    }
}

pub fn select(buffer: &mut Buffer, area: Rect) {
    buffer.set_style(area, SELECTED);
}

/// Splits off the first line.
pub fn first_line(area: Rect) -> (Rect, Rect) {
    let height = area.height.min(1);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

pub fn remove_colors(buffer: &mut Buffer) {
    buffer.content.iter_mut().for_each(|cell| (cell.fg, cell.bg) = (Color::Reset, Color::Reset));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_fitted_by_columns() {
        assert_eq!(fit("main", 6), "main  ");
        assert_eq!(fit("main", 3), "ma…");
        assert_eq!(fit("関数関数", 8), "関数関数");
        assert_eq!(fit("関数関数", 6), "関数… ");
        assert_eq!(fit("main", 0), "");
        assert_eq!(fit_name("engine::Core::search(a::B)", 14), "…Core::search…");
        assert_eq!(fit_name("engine::Core::search", 6), "…sear…");
    }
}
