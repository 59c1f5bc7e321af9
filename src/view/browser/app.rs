//! The browser's state: which view is in front, and what the keys that all views share do.

use anyhow::{Context, Result, bail};
use crossterm::event::KeyCode::{self, BackTab, Backspace, Char, Delete, Enter, Esc, F, Left, Right, Tab};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Span};

use super::code::{CodeView, Lister};
use super::flame::FlameView;
use super::neighbours::NeighboursView;
use super::popup::{Outcome, Popup};
use super::scene::{Scene, Zoom};
use super::screen::Input;
use super::table::TableView;
use super::{Control, Setup, Snapshot, frame, help, style};
use crate::profile::{CallTrees, FrameId};
use crate::view::annotate::Function;
use crate::view::report::EventGroup;

const NO_STACKS: &str = "This needs call stacks: sample with -g";
const NO_MEANING: &str = "That key does nothing here; ? lists those that do";
const NO_FUNCTION: &str = "This needs a line that names a function";

/// A view that lies over the table.
enum View {
    Flame(FlameView),
    Neighbours(NeighboursView),
    Code(CodeView),
}

/// A question on the last line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    Filter,
    Limit,
    Search,
}

pub struct Browser {
    pub progress: (u64, u64),
    pub is_done: bool,
    setup: Setup,
    has_color: bool,
    snapshot: Snapshot,
    /// The shown one of the snapshot's tables.
    event: usize,
    scene: Scene,
    /// `None` until there are samples.
    table: Option<TableView>,
    views: Vec<View>,
    /// Whether the browser was opened for the function in the first view, so that `q` there quits.
    is_about_code: bool,
    lister: Lister,
    popup: Option<Popup>,
    prompt: Option<(Question, String)>,
    message: Option<String>,
    /// What was typed before there were samples.
    typed_ahead: Vec<Input>,
    width: u16,
}

impl Browser {
    pub fn new(mut setup: Setup) -> Self {
        let mut settings = std::mem::take(&mut setup.settings);
        let has_color = std::mem::take(&mut settings.color);
        (settings.separator, setup.printer.color) = (None, false);
        let scene = Scene {
            profile: Default::default(),
            group: EventGroup::default(),
            trees: None,
            zooms: Vec::new(),
            filter: settings.symbol_filter.take().unwrap_or_default(),
            shows_dsos: false,
            settings,
        };
        Self {
            progress: (0, 0),
            is_done: false,
            lister: Lister { options: setup.listing.clone(), printer: setup.printer.clone(), ..Lister::default() },
            setup,
            has_color,
            snapshot: Snapshot::default(),
            event: 0,
            scene,
            table: None,
            views: Vec::new(),
            is_about_code: false,
            popup: None,
            prompt: None,
            message: None,
            typed_ahead: Vec::new(),
            width: 0,
        }
    }

    pub fn update(&mut self, snapshot: Snapshot) {
        self.scene.profile = snapshot.profile.clone();
        self.scene.trees = self.scene.settings.call_trees(&snapshot.profile);
        self.scene.trees.iter().for_each(|trees| trees.prepare(&snapshot.profile));
        self.snapshot = snapshot;
        let asked_for = self.find_asked_for();
        let mut result = self.rebuild();
        if let Some(Function { dso, start, .. }) = asked_for {
            let view = CodeView::new(&self.scene, &mut self.lister, &dso, start);
            self.is_about_code = view.is_ok() && self.setup.controls.is_none();
            self.message = None;
            result = view.map(|view| self.views.push(View::Code(view)));
        }
        self.explain(result);
        if let Some(name) = self.setup.function.as_ref().filter(|_| self.message.is_none()) {
            self.message = Some(format!("{name} has no samples to annotate"));
        }
        std::mem::take(&mut self.typed_ahead).into_iter().for_each(|input| self.handle(input));
    }

    /// Turns to the first event in which the function that was asked for has samples.
    fn find_asked_for(&mut self) -> Option<Function> {
        let name = self.setup.function.as_deref()?;
        let (event, function) = self.snapshot.tables.iter().enumerate().find_map(|(event, group)| {
            Some((event, Function::all(&self.scene.profile, &group.events).into_iter().find(|it| it.name() == name)?))
        })?;
        (self.event, self.setup.function) = (event, None);
        Some(function)
    }

    /// For a new profile or event.
    fn rebuild(&mut self) -> Result<()> {
        let Some(group) = self.snapshot.tables.get(self.event) else { return Ok(()) };
        self.scene.group = group.clone();
        let scene = &self.scene;
        match &mut self.table {
            Some(table) => table.rebuild(scene),
            None => self.table = Some(TableView::new(scene)),
        }
        let mut result = Ok(());
        for view in &mut self.views {
            match view {
                View::Flame(flame) => flame.rebuild(scene, trees(scene)?),
                View::Neighbours(neighbours) => neighbours.rebuild(scene, trees(scene)?),
                View::Code(code) => result = code.rebuild(scene, &mut self.lister),
            }
        }
        result
    }

    /// For the time between keys. A live table is replaced too soon for it to pay.
    pub fn prepare(&mut self) {
        if !self.is_live() {
            self.table.iter_mut().for_each(|table| table.prepare(&self.scene));
        }
    }

    fn narrow(&mut self) {
        self.table.iter_mut().for_each(|table| table.narrow(&self.scene));
    }

    /// Shows a failure on the last line, or in a box if it is too long for that.
    fn explain(&mut self, result: Result<()>) {
        match result.map_err(|error| format!("{error:#}")) {
            Err(text) if text.len() >= self.width.into() => self.popup = Some(Popup::text("Note", &text, self.width)),
            Err(text) => self.message = Some(text),
            Ok(()) => {}
        }
    }

    pub fn handle(&mut self, input: Input) {
        if self.table.is_none() {
            self.is_done = self.typed_ahead.is_empty() && matches!(input, Input::Key(Char('q' | 'Q')));
            return self.typed_ahead.push(input);
        }
        self.message = None;
        let result = match (self.popup.as_mut().map(|popup| popup.handle(input)), input) {
            (Some(_), Input::Key(Char('Q'))) => self.act(input),
            (Some(Outcome::Stays), _) => Ok(()),
            (Some(outcome), _) => {
                self.popup = None;
                if let Outcome::Chosen(key) = outcome { self.act(Input::Key(key)) } else { Ok(()) }
            }
            (None, Input::Key(key @ (Char(_) | Enter | Esc | Backspace | Delete))) if self.prompt.is_some() => {
                self.answer(key)
            }
            (None, _) => self.act(input),
        };
        self.explain(result);
    }

    /// Edits the prompt. A filter applies at each key, and the others at Enter.
    fn answer(&mut self, key: KeyCode) -> Result<()> {
        let Some((question, mut text)) = self.prompt.take() else { return Ok(()) };
        match key {
            Char(character) if !character.is_control() => text.push(character),
            Backspace => _ = text.pop(),
            Esc | Delete => text.clear(),
            _ => {}
        }
        self.prompt = (key != Enter && key != Esc).then(|| (question, text.clone()));
        match (question, key, self.views.last_mut()) {
            (Question::Filter, ..) => self.scene.filter = text.trim().to_owned(),
            (Question::Limit, Enter, _) => {
                let limit = text.trim().trim_end_matches('%').parse().ok().filter(|it| (0.0..=100.0).contains(it));
                self.scene.settings.percent_limit = limit.context("The limit is a percentage from 0 to 100")?;
            }
            (Question::Search, Enter, Some(View::Code(code))) => return code.find(text, 1, &self.lister),
            _ => return Ok(()),
        }
        self.narrow();
        Ok(())
    }

    fn act(&mut self, input: Input) -> Result<()> {
        let scene = &self.scene;
        let is_used = match self.views.last_mut() {
            Some(View::Flame(flame)) => flame.handle(scene, input),
            Some(View::Neighbours(neighbours)) => neighbours.handle(scene, trees(scene)?, input),
            Some(View::Code(code)) => code.handle(scene, &mut self.lister, input)?,
            None => self.table.as_mut().is_some_and(|table| table.handle(scene, input)),
        };
        let (Input::Key(key), false) = (input, is_used) else { return Ok(()) };
        let count = self.snapshot.tables.len();
        match (key, self.views.last()) {
            (Char('h' | '?') | F(1), _) => self.popup = Some(help::popup(self.bindings(), self.is_live())),
            (Char('z'), _) if self.is_live() => self.order(Control::ToggleZeroing),
            (Char('f'), _) if self.is_live() => self.order(Control::ToggleFreezing),
            (Char('i'), _) => self.describe(),
            (Char('Q'), _) => self.is_done = true,
            (Char('q'), view) if view.is_none() || self.is_about_code => self.is_done = true,
            (Char('q') | Esc | Left | Backspace, Some(_)) | (Char('g'), Some(View::Flame(_))) => {
                self.views.pop();
                self.is_about_code = false;
            }
            (Char('/'), Some(View::Code(_))) => self.prompt = Some((Question::Search, String::new())),
            (Char('P'), Some(View::Code(code))) => self.message = Some(code.save(scene, &self.lister)),
            (_, Some(View::Code(_))) => bail!(NO_MEANING),
            (Tab | BackTab, _) => {
                self.event = (self.event + if key == Tab { 1 } else { count - 1 }) % count;
                self.rebuild()?;
            }
            (Char('/'), None | Some(View::Flame(_))) => self.prompt = Some((Question::Filter, String::new())),
            (Char('a'), _) => {
                let frame = scene.profile.frame(self.function().context(NO_FUNCTION)?);
                let (dso, symbol) = frame.dso().zip(frame.symbol()).context("Code with no name cannot be annotated")?;
                self.views.push(View::Code(CodeView::new(scene, &mut self.lister, dso, symbol.start)?));
            }
            (Char('g'), _) => self.views.push(View::Flame(FlameView::new(scene, trees(scene)?))),
            (Char('b'), Some(View::Neighbours(_))) => _ = self.views.pop(),
            (Char('b'), _) => {
                let view = NeighboursView::new(scene, trees(scene)?, self.function().context(NO_FUNCTION)?);
                self.views.push(View::Neighbours(view));
            }
            (_, None) => self.act_on_table(key)?,
            _ => bail!(NO_MEANING),
        }
        Ok(())
    }

    fn act_on_table(&mut self, key: KeyCode) -> Result<()> {
        let (Some(table), scene) = (&self.table, &mut self.scene) else { return Ok(()) };
        match key {
            Enter | Right | Char('m') => self.popup = Some(menu(scene, table)),
            Char('L') => self.prompt = Some((Question::Limit, String::new())),
            Char('P') => self.message = Some(table.save(scene)),
            Char('V') => scene.shows_dsos = !scene.shows_dsos,
            Char('F') => scene.settings.relative = !scene.settings.relative,
            Char(key @ ('d' | 'k' | 't' | 'S')) => match zoom_of(scene, key) {
                Some(place) => _ = scene.zooms.remove(place),
                None => {
                    let zoom =
                        zoom_into(scene, table, key).context("This line has nothing of that kind to zoom into")?;
                    scene.zooms.retain(|other| other.kind() != zoom.kind());
                    scene.zooms.push(zoom);
                }
            },
            Left | Esc | Backspace if !scene.filter.is_empty() => scene.filter.clear(),
            Left | Esc | Backspace => _ = scene.zooms.pop().context("There is no zoom to leave; q quits")?,
            _ => bail!(NO_MEANING),
        }
        self.narrow();
        Ok(())
    }

    fn function(&self) -> Option<FrameId> {
        match self.views.last() {
            Some(View::Flame(flame)) => flame.function(),
            Some(View::Neighbours(neighbours)) => neighbours.function(),
            Some(View::Code(_)) => None,
            None => self.table.as_ref()?.function(&self.scene),
        }
    }

    pub fn is_loading(&self) -> bool {
        self.table.is_none()
    }

    fn is_live(&self) -> bool {
        self.setup.controls.is_some()
    }

    fn order(&self, control: Control) {
        self.setup.controls.iter().for_each(|obey| obey(control));
    }

    fn describe(&mut self) {
        let notices: String = self.snapshot.notices.iter().map(|notice| format!("{notice}\n\n")).collect();
        let text = notices + &self.snapshot.header;
        let text = if text.is_empty() { "Nothing is missing." } else { text.trim_end() };
        self.popup = Some(Popup::text("Information", text, self.width));
    }

    fn bindings(&self) -> &'static [(&'static str, &'static str, &'static str)] {
        match self.views.last() {
            Some(View::Flame(_)) => help::FLAME,
            Some(View::Neighbours(_)) => help::NEIGHBOURS,
            Some(View::Code(_)) => help::CODE,
            None => help::TABLE,
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        let (screen, one) = (buffer.area, Constraint::Length(1));
        let [title, context, body, last] = Layout::vertical([one, one, Constraint::Fill(1), one]).areas(screen);
        self.width = screen.width;
        style::put(buffer, last, self.last_line(), style::PLAIN);
        let is_live = self.is_live();
        if let (Some(table), scene) = (&mut self.table, &self.scene) {
            style::put(buffer, title, frame::title(scene, &self.snapshot, screen.width), style::BAR);
            style::put(
                buffer,
                context,
                frame::context(scene, &self.snapshot, &self.setup.subject, self.event),
                style::PLAIN,
            );
            match self.views.last_mut() {
                Some(View::Flame(flame)) => flame.draw(scene, buffer, body),
                Some(View::Neighbours(neighbours)) => neighbours.draw(scene, buffer, body),
                Some(View::Code(code)) => code.draw(&self.lister, buffer, body),
                None => {
                    table.draw(scene, buffer, body);
                    let (line, count) = table.position();
                    frame::put_right(buffer, context, &format!("{line}/{count}"));
                }
            }
        } else {
            style::put(buffer, title, self.setup.subject.as_str().into(), style::BAR);
            style::put(buffer, body.centered_vertically(one), frame::progress(self.progress, is_live), style::PLAIN);
        }
        self.popup.iter_mut().for_each(|popup| popup.draw(buffer, screen));
        if !self.has_color {
            style::remove_colors(buffer);
        }
    }

    fn last_line(&self) -> Line<'static> {
        match (&self.prompt, &self.message) {
            _ if self.table.is_none() => frame::hints(vec![("q", "quit")], self.width),
            (Some((question, text)), _) => {
                let question = match question {
                    Question::Filter => "Filter: ",
                    Question::Limit => "Least percentage: ",
                    Question::Search => "Search: ",
                };
                vec![Span::styled(question, style::BOLD), text.clone().into(), Span::styled(" ", style::BAR)].into()
            }
            (_, Some(message)) => Line::styled(message.clone(), style::BOLD),
            _ => {
                let quits = self.views.is_empty() || self.is_about_code;
                frame::hints(
                    help::hints(self.bindings(), self.is_live(), self.scene.trees.is_some(), quits),
                    self.width,
                )
            }
        }
    }
}

fn trees(scene: &Scene) -> Result<&CallTrees> {
    scene.trees.as_ref().context(NO_STACKS)
}

/// The place of the zoom that a key would leave.
fn zoom_of(scene: &Scene, key: char) -> Option<usize> {
    scene.zooms.iter().position(|zoom| match key {
        'd' => zoom.is_about_code(),
        'k' => *zoom == Zoom::Kernel,
        't' => zoom.kind() == "Thread",
        _ => zoom.kind() == "Socket",
    })
}

fn zoom_into(scene: &Scene, table: &TableView, key: char) -> Option<Zoom> {
    match key {
        'd' => table.dso(scene),
        'k' => Some(Zoom::Kernel),
        't' => table.thread(scene),
        _ => table.socket(scene),
    }
}

/// What can be done with the selected line.
fn menu(scene: &Scene, table: &TableView) -> Popup {
    let function = table.function(scene).map(|frame| scene.profile.frame(frame));
    let mut items =
        Vec::from_iter(function.and_then(|it| it.symbol()).map(|it| ('a', format!("Annotate {}", it.name()))));
    for key in ['t', 'd', 'S'] {
        let leaving = zoom_of(scene, key).map(|place| ("out of", scene.zooms[place].clone()));
        if let Some((way, zoom)) = leaving.or_else(|| Some(("into", zoom_into(scene, table, key)?))) {
            let kind = if zoom.is_about_code() { zoom.kind().to_owned() } else { zoom.kind().to_lowercase() };
            items.push((key, format!("Zoom {way} {} {kind}", zoom.name())));
        }
    }
    items.extend(table.is_open(scene).map(|is_open| ('+', if is_open { "Collapse" } else { "Expand" }.to_owned())));
    if scene.trees.is_some() {
        items.extend(function.map(|function| ('b', format!("Callers and callees of {}", function.label()))));
        items.push(('g', "Flame graph".to_owned()));
    }
    items.extend([('P', "Write the lines to perf.hist.N".to_owned()), ('Q', "Exit".to_owned())]);
    Popup::menu(items)
}
