//! The two loops: one between the terminal and the browser's thread, and that thread's own.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, never, select_biased, unbounded};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::app::Browser;
use super::{Update, style};
use crate::sys::terminal::{Mode, Terminal, announce_unread_keys};
use crate::sys::threads;

/// How long a key may go unanswered before the screen says that it has been heard.
const PATIENCE: Duration = Duration::from_millis(30);
/// How often to check that the terminal is still there.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const WHEEL_LINES: isize = 3;
/// For a terminal that does not know its size.
const USUAL_SIZE: (u16, u16) = (80, 24);
/// Far above any real screen. It bounds the memory of a picture.
const LONGEST_SIDE: u16 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Key(KeyCode),
    /// Lines down.
    Wheel(isize),
    Click(Position),
}

enum Request {
    Input(Input),
    Resize(Rect),
}

enum Answer {
    /// With the number of requests that have been handled.
    Picture(Buffer, u64),
    /// Whoever wrote the recording into a pipe may have printed on the screen meanwhile.
    Loaded,
    End(Result<()>),
}

/// Whether standard output is a terminal that can show the browser, with a keyboard.
pub fn is_possible() -> bool {
    let has_keyboard = || io::stdin().is_terminal() || File::open("/dev/tty").is_ok();
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb") && has_keyboard()
}

pub fn run(browser: Browser, updates: Receiver<Update>) -> Result<()> {
    let terminal = Terminal::borrow(Mode::FullScreen).context("cannot use the terminal; --stdio prints text")?;
    // Reading and drawing fail once the window is closed, which is only another way to leave.
    relay(&terminal, browser, updates).or_else(|error| if terminal.is_gone() { Ok(()) } else { Err(error) })
}

fn relay(terminal: &Terminal, browser: Browser, updates: Receiver<Update>) -> Result<()> {
    let mut painter = Painter { out: io::stdout().as_fd().try_clone_to_owned()?.into(), shown: Buffer::default() };
    let ((requests, request_queue), (answers, answer_queue)) = (unbounded(), unbounded());
    let (events, event_queue) = unbounded();
    // From here on a change of size is reported, so none is missed after the first look at it.
    crossterm::event::poll(Duration::ZERO).context("cannot read the keyboard")?;
    let _ = requests.send(Request::Resize(screen_area()));
    threads::spawn(move || read_events(&events))?;
    threads::spawn(move || serve(browser, &request_queue, updates, &answers))?;

    let (mut asked, mut overdue_at) = (1, None::<Instant>);
    loop {
        let timeout = overdue_at.map_or(WATCH_INTERVAL, |time| time.saturating_duration_since(Instant::now()));
        select_biased! {
            recv(answer_queue) -> answer => match answer.context("the browser failed")? {
                Answer::End(result) => return result,
                Answer::Loaded => painter.shown = Buffer::default(),
                Answer::Picture(picture, handled) => {
                    painter.paint(picture)?;
                    overdue_at = (handled < asked).then(|| Instant::now() + PATIENCE);
                }
            },
            recv(event_queue) -> event => {
                let new = match event.context("cannot read the keyboard")? {
                    event if is_control(&event, 'c') => return Ok(()),
                    event if is_control(&event, 'z') => {
                        terminal.suspend();
                        continue;
                    }
                    event if event.is_resize() || is_control(&event, 'l') => {
                        painter.shown = Buffer::default();
                        vec![Request::Resize(screen_area())]
                    }
                    event => inputs(&event).into_iter().map(Request::Input).collect(),
                };
                for request in new {
                    asked += u64::from(requests.send(request).is_ok());
                    overdue_at.get_or_insert_with(|| Instant::now() + PATIENCE);
                }
            },
            default(timeout) => match overdue_at.take() {
                _ if terminal.is_gone() => return Ok(()),
                Some(_) => painter.say_working()?,
                None => {}
            },
        }
    }
}

/// crossterm waits for edges, and drops one when keys come with a change of size or fill its buffer. So both are looked
/// at again whenever it has no more events.
fn read_events(events: &Sender<Event>) -> Option<()> {
    let mut area = screen_area();
    loop {
        if !crossterm::event::poll(Duration::ZERO).ok()? {
            announce_unread_keys();
            if std::mem::replace(&mut area, screen_area()) != area {
                events.send(Event::Resize(area.width, area.height)).ok()?;
            }
        }
        events.send(crossterm::event::read().ok()?).ok()?;
    }
}

fn screen_area() -> Rect {
    let size = crossterm::terminal::window_size().ok().map(|size| (size.columns, size.rows));
    let (width, height) = size.filter(|&(width, height)| width > 0 && height > 0).unwrap_or(USUAL_SIZE);
    Rect::new(0, 0, width.min(LONGEST_SIDE), height.min(LONGEST_SIDE))
}

fn is_control(event: &Event, letter: char) -> bool {
    *event == Event::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL))
}

fn inputs(event: &Event) -> Vec<Input> {
    match event {
        _ if is_control(event, 'h') => vec![Input::Key(KeyCode::Backspace)],
        _ if is_control(event, 'j') => vec![Input::Key(KeyCode::Enter)],
        _ if is_control(event, 'u') => vec![Input::Key(KeyCode::Delete)],
        Event::Key(KeyEvent { code: code @ KeyCode::Char(_), modifiers, .. }) => match modifiers {
            _ if modifiers.contains(KeyModifiers::CONTROL) => Vec::new(),
            // A letter soon after Escape looks the same as one with Alt.
            _ if modifiers.contains(KeyModifiers::ALT) => vec![Input::Key(KeyCode::Esc), Input::Key(*code)],
            _ => vec![Input::Key(*code)],
        },
        Event::Key(key) => vec![Input::Key(key.code)],
        Event::Mouse(mouse) => match mouse.kind {
            MouseEventKind::ScrollDown => vec![Input::Wheel(WHEEL_LINES)],
            MouseEventKind::ScrollUp => vec![Input::Wheel(-WHEEL_LINES)],
            MouseEventKind::Down(MouseButton::Left) => vec![Input::Click(Position::new(mouse.column, mouse.row))],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The browser's thread.
fn serve(mut browser: Browser, requests: &Receiver<Request>, mut updates: Receiver<Update>, answers: &Sender<Answer>) {
    let (mut area, mut handled) = (Rect::ZERO, 0);
    let result = loop {
        select_biased! {
            recv(requests) -> request => {
                match request {
                    Ok(Request::Input(input)) => browser.handle(input),
                    Ok(Request::Resize(new)) => area = new,
                    Err(_) => break Ok(()),
                }
                handled += 1;
            },
            // Of the updates that have piled up, only the last matters.
            recv(updates) -> update => match update.map(|first| updates.try_iter().last().unwrap_or(first)) {
                Ok(Update::Progress(done, whole)) => browser.progress = (done, whole),
                Ok(Update::Snapshot(snapshot)) => {
                    if browser.is_loading() {
                        let _ = answers.send(Answer::Loaded);
                    }
                    browser.update(snapshot);
                }
                Ok(Update::Failure(error)) => break Err(error),
                Err(_) => updates = never(),
            },
        }
        if browser.is_done {
            break Ok(());
        }
        // Keys depend on what was drawn before them, so each gets a picture, even if nobody would see it.
        let mut picture = Buffer::empty(area);
        browser.draw(&mut picture);
        if requests.is_empty() {
            let _ = answers.send(Answer::Picture(picture, handled));
            browser.prepare();
        }
    };
    let _ = answers.send(Answer::End(result));
}

struct Painter {
    out: File,
    shown: Buffer,
}

impl Painter {
    /// Sends what has changed, in one write.
    fn paint(&mut self, picture: Buffer) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut backend = CrosstermBackend::new(&mut bytes);
        if self.shown.area != picture.area {
            backend.clear()?;
            self.shown = Buffer::empty(picture.area);
        }
        backend.draw(self.shown.diff(&picture).into_iter())?;
        self.shown = picture;
        self.out.write_all(&bytes)
    }

    fn say_working(&mut self) -> io::Result<()> {
        let mut picture = self.shown.clone();
        if let Some(last) = picture.area.rows().next_back() {
            style::put(&mut picture, last, " Working… Ctrl-C quits".into(), style::BAR);
        }
        self.paint(picture)
    }
}
