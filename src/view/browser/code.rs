//! A function's source and instructions, with the samples at each.

use std::sync::Arc;

use anyhow::{Context, Result};
use crossterm::event::KeyCode::{BackTab, Backspace, Char, Enter, Esc, Left, Right, Tab};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::cursor::Cursor;
use super::scene::{Scene, save};
use super::screen::Input;
use super::style::{self, fit};
use crate::symbols::{Dso, Flow, Lines};
use crate::view::annotate::{self, Annotation, CodeLine, Columns, Function, Heading, ListingOptions, Printer};

const LOCATION_WIDTH: usize = 24;
/// Leaves room for an ending in a file's name.
const LONGEST_FILE_NAME: usize = 200;

/// How code is listed. It lasts from one function to the next.
#[derive(Default)]
pub struct Lister {
    pub options: ListingOptions,
    pub printer: Printer,
    pub debug_info: Lines,
    pub shows_addresses: bool,
    pub shows_locations: bool,
    pub hides_jumps: bool,
    pub hides_line_numbers: bool,
}

impl Lister {
    fn list(&mut self, scene: &Scene, dso: &Arc<Dso>, start: u64) -> Result<Annotation> {
        let function = Function::at(&scene.profile, &scene.group.events, dso, start);
        let name = function.name().to_owned();
        Annotation::new(function, &self.options, &mut self.debug_info)
            .with_context(|| format!("Cannot annotate {name}"))
    }
}

pub struct CodeView {
    annotation: Annotation,
    cursor: Cursor,
    /// The functions from which calls were followed.
    callers: Vec<(Arc<Dso>, u64, Cursor)>,
    search: String,
}

impl CodeView {
    /// The cursor starts at the hottest instruction.
    pub fn new(scene: &Scene, lister: &mut Lister, dso: &Arc<Dso>, start: u64) -> Result<Self> {
        let (annotation, mut cursor) = (lister.list(scene, dso, start)?, Cursor::default());
        cursor.jump(annotation.hottest().first().copied().unwrap_or(0));
        Ok(Self { annotation, cursor, callers: Vec::new(), search: String::new() })
    }

    /// For new samples or options. The cursor stays at its instruction.
    pub fn rebuild(&mut self, scene: &Scene, lister: &mut Lister) -> Result<()> {
        let Function { dso, start, .. } = &self.annotation.function;
        let annotation = lister.list(scene, dso, *start)?;
        let next = self.annotation.code().find(|&(line, _)| line >= self.cursor.at);
        if annotation.lines.len() != self.annotation.lines.len() {
            self.cursor.jump(next.and_then(|(_, code)| annotation.line_at(code.distance)).unwrap_or(0));
        }
        self.annotation = annotation;
        Ok(())
    }

    fn selected(&self) -> Option<&CodeLine> {
        self.annotation.code().find(|&(line, _)| line == self.cursor.at).map(|(_, code)| code)
    }

    /// Gives false if the input means nothing here.
    pub fn handle(&mut self, scene: &Scene, lister: &mut Lister, input: Input) -> Result<bool> {
        let toggle = |switch: &mut bool| *switch = !*switch;
        let Input::Key(key) = input else { return Ok(self.cursor.handle(input, self.annotation.lines.len())) };
        match key {
            Enter | Right => self.follow(scene, lister)?,
            Left | Esc | Backspace | Char('q') => {
                let Some((dso, start, cursor)) = self.callers.pop() else { return Ok(false) };
                (self.annotation, self.cursor) = (lister.list(scene, &dso, start)?, cursor);
            }
            Char('H') | Tab | BackTab => {
                let hottest = self.annotation.hottest();
                let rank = hottest.iter().position(|&line| line == self.cursor.at).filter(|_| key != Char('H'));
                let next =
                    rank.map_or(0, |rank| (rank + if key == Tab { 1 } else { hottest.len() - 1 }) % hottest.len());
                self.cursor.jump(*hottest.get(next).context("This function has no samples of its own")?);
            }
            Char('n' | 'N') => self.find(self.search.clone(), if key == Char('n') { 1 } else { -1 }, lister)?,
            Char('s') => {
                toggle(&mut lister.options.hides_source);
                self.rebuild(scene, lister)?;
            }
            Char('t') => {
                lister.printer.columns = match lister.printer.columns {
                    Columns::Percent => Columns::Period,
                    Columns::Period => Columns::Samples,
                    Columns::Samples => Columns::Percent,
                };
            }
            Char('o') => toggle(&mut lister.shows_addresses),
            Char('l') => toggle(&mut lister.shows_locations),
            Char('j') => toggle(&mut lister.hides_jumps),
            Char('k') => toggle(&mut lister.hides_line_numbers),
            Char('p') => toggle(&mut lister.printer.percent_type.is_global),
            Char('b') => toggle(&mut lister.printer.percent_type.counts_hits),
            _ => return Ok(self.cursor.handle(input, self.annotation.lines.len())),
        }
        Ok(true)
    }

    /// Goes to where the selected jump or call leads.
    fn follow(&mut self, scene: &Scene, lister: &mut Lister) -> Result<()> {
        let code = self.selected().filter(|code| matches!(code.instruction.flow, Flow::Jump | Flow::Call));
        let code = code.context("Only jumps and calls can be followed")?;
        if let Some(distance) = code.jumps_to {
            let line = self.annotation.line_at(distance).context("It leads into the middle of an instruction")?;
            self.cursor.jump(line);
            return Ok(());
        }
        let target = code.instruction.target.as_ref().context("Its target is known only when it runs")?;
        let Function { dso, start, .. } = self.annotation.function.clone();
        let offset = (start + code.distance).wrapping_add(target.address.wrapping_sub(code.instruction.address));
        let symbol = dso.symbol(offset).filter(|it| target.symbol.as_ref().is_some_and(|(name, _)| name == it.name()));
        let symbol = symbol.with_context(|| format!("Its target is not a function of {}", dso.short_name()))?;
        let callee = Self::new(scene, lister, &dso, symbol.start)?;
        self.callers.push((dso, start, self.cursor));
        (self.annotation, self.cursor) = (callee.annotation, callee.cursor);
        Ok(())
    }

    /// Goes to the next line that has this text in any case, downwards or upwards.
    pub fn find(&mut self, text: String, step: isize, lister: &Lister) -> Result<()> {
        let (count, wanted) = (self.annotation.lines.len() as isize, text.to_lowercase());
        self.search = text;
        let mut lines = (1..=count).map(|steps| (self.cursor.at as isize + steps * step).rem_euclid(count) as usize);
        let found =
            lines.find(|&line| text_of(&self.annotation, lister, line).to_string().to_lowercase().contains(&wanted));
        self.cursor.jump(found.with_context(|| format!("No line has '{}'", self.search))?);
        Ok(())
    }

    /// Writes the listing to a new file, and says how that went.
    pub fn save(&self, scene: &Scene, lister: &Lister) -> String {
        let heading = Heading { title: &scene.group.title, is_group: scene.group.is_group, frequency: None };
        let mut text = String::new();
        let _ = lister.printer.stdio2(&self.annotation, &heading, &mut text);
        let name = self.annotation.function.name().replace('/', "_");
        let name = name[..name.floor_char_boundary(LONGEST_FILE_NAME)].to_owned() + ".annotation";
        save([name.clone()].into_iter().chain((1..).map(|number: u32| format!("{name}.{number}"))), &text)
    }

    /// The lines between which to draw an arrow: those of the selected jump, or else of the innermost loop around.
    fn arrow(&self) -> Option<(usize, usize)> {
        let here = self.annotation.code().find(|&(line, _)| line >= self.cursor.at)?.1.distance;
        let jumps = self.annotation.code().filter_map(|(line, code)| Some((line, code.distance, code.jumps_to?)));
        let around = jumps.filter(|&(line, from, to)| line == self.cursor.at || (to..=from).contains(&here));
        let (line, _, to) = around.min_by_key(|&(line, from, to)| (line != self.cursor.at, from.abs_diff(to)))?;
        Some((line, self.annotation.line_at(to)?))
    }

    pub fn draw(&mut self, lister: &Lister, buffer: &mut Buffer, area: Rect) {
        let (annotation, printer) = (&self.annotation, &lister.printer);
        let (heading, area) = style::first_line(area);
        let (function, margin) =
            (&annotation.function, (printer.columns.width() + 1) * annotation.function.totals.len());
        let title = format!("{:>1$} │ ", printer.columns.title(), margin.saturating_sub(1));
        let place = format!("  {}  [{}]", function.dso.long_name(), printer.percent_type);
        style::put(buffer, heading, vec![title.into(), function.name().into(), place.into()].into(), style::HEADING);

        let arrow = self.arrow().filter(|_| !lister.hides_jumps);
        let label = |code: &CodeLine| if lister.shows_addresses { code.instruction.address } else { code.distance };
        let label_width = annotation.code().last().map_or(0, |(_, code)| format!("{:x}:", label(code)).len());
        self.cursor.draw(buffer, area, annotation.lines.len(), true, |index| {
            let (mut line, mut name) = (Line::default(), String::new());
            if let annotate::Line::Code(code) = &annotation.lines[index] {
                if code.weights.iter().any(|weight| weight.samples > 0) {
                    line.extend(code.weights.iter().enumerate().map(|(column, &weight)| {
                        let heat = style::heat(annotation.percent(weight, column, printer.percent_type));
                        Span::styled(printer.figure(annotation, weight, column) + " ", heat)
                    }));
                }
                if lister.shows_addresses || code.jump_sources > 0 {
                    name = format!("{:x}:", label(code));
                }
            }
            let gutter = match arrow {
                Some((from, to)) if index == to => ["┌─→", "└─→"][usize::from(from < to)],
                Some((from, to)) if index == from => ["└──", "┌──"][usize::from(from < to)],
                Some((from, to)) if (from.min(to)..from.max(to)).contains(&index) => "│  ",
                _ => "   ",
            };
            line.push_span(format!("{:1$}│", "", margin.saturating_sub(line.width())));
            line.extend([
                Span::styled(gutter, style::ACCENT),
                Span::styled(format!("{name:>label_width$} "), style::FAINT),
            ]);
            line.extend(text_of(annotation, lister, index).spans);
            line
        });
    }
}

/// What stands to the right of a line's figures and label.
fn text_of(annotation: &Annotation, lister: &Lister, index: usize) -> Line<'static> {
    let code = match &annotation.lines[index] {
        annotate::Line::Code(code) => code,
        annotate::Line::Source(source) => {
            let number = if lister.hides_line_numbers { String::new() } else { format!("{:<4} ", source.number) };
            return vec![Span::styled(number, style::FAINT), Span::styled(source.text.clone(), style::ACCENT)].into();
        }
    };
    let mut line = Line::default();
    if lister.shows_locations {
        let place =
            code.source.as_ref().map(|(path, line)| format!("{}:{line}", path.rsplit('/').next().unwrap_or(path)));
        line.push_span(Span::styled(fit(&place.unwrap_or_default(), LOCATION_WIDTH), style::FAINT));
    }
    line.push_span(format!("{} ", code.arrow()));
    if lister.printer.shows_bytes {
        let bytes: String = code.instruction.bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        line.push_span(Span::styled(format!("{bytes:24}"), style::FAINT));
    }
    let operands = if lister.shows_addresses { code.full_operands() } else { code.short_operands() };
    let look = if code.instruction.flow == Flow::Next { style::PLAIN } else { style::BOLD };
    line.push_span(Span::styled(format!("{:6} {operands}", code.instruction.mnemonic).trim_end().to_owned(), look));
    line
}
