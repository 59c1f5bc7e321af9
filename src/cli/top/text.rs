//! `top --stdio`: a page of text at each refresh, and keys from standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use anyhow::Result;

use super::flags::{Flags, parse_delay};
use super::sampler::{News, Sampler};
use crate::cli::framework::Value;
use crate::cli::shared::Output;
use crate::symbols::Lines;
use crate::sys::terminal::{CLEAR_SCREEN, Mode, Terminal};
use crate::text::printable;
use crate::view::annotate::{Annotation, Function, Heading, Printer};
use crate::view::browser::Snapshot;
use crate::view::report::{self, EventGroup, Settings};

/// The rows of a table that goes to a file.
const USUAL_ROWS: usize = 20;
const RULE_WIDTH: usize = 79;
/// An empty line, the header, the rule and another empty line.
const HEADER_LINES: usize = 4;
/// How many lines are shown on each side of an instruction that has samples.
const CODE_CONTEXT: usize = 2;
/// Rows are not wrapped while a page is written over the last.
const NO_WRAPPING: [&str; 2] = ["\x1b[?7l", "\x1b[?7h"];
const DELETE: u8 = 0x7f;
const BACKSPACE: u8 = 8;

const KEYS: &str = "
  d  the seconds between refreshes    K  hide or show the kernel
  e  the number of rows               U  hide or show user space
  f  the samples that a row must top  z  zero at each refresh, or stop that
  s  annotate a function              S  stop annotating
  q  quit                             any other key goes on
";

/// What holds the page back.
enum Dialogue {
    Help,
    /// The key that asked for a value, and what has been typed of that.
    Question(u8, Vec<u8>),
}

struct Pages<'a> {
    flags: &'a Flags,
    sampler: &'a mut Sampler,
    out: Output,
    annotated: Option<String>,
    debug_info: Lines,
    dialogue: Option<Dialogue>,
}

pub fn show(flags: &Flags, sampler: &mut Sampler) -> Result<()> {
    // A job in the background must not touch the keyboard, or it would be stopped.
    let is_in_background = nix::unistd::tcgetpgrp(io::stdin()).is_ok_and(|group| group != nix::unistd::getpgrp());
    let mut keys = io::stdin().as_fd().try_clone_to_owned().ok().filter(|_| !is_in_background).map(File::from);
    let _terminal = keys.as_ref().is_some_and(File::is_terminal).then(|| Terminal::borrow(Mode::Keys)).transpose()?;
    let (annotated, out) = (flags.annotated.clone(), Output::plain()?);
    let mut pages = Pages { flags, sampler, out, annotated, debug_info: Lines::default(), dialogue: None };
    while !pages.sampler.has_ended() {
        let mut key = [0];
        match (pages.sampler.wait(keys.as_ref().map(File::as_fd))?, &mut keys) {
            (Some(News::Readable), Some(input)) => match input.read(&mut key) {
                Ok(1)
                    if pages.dialogue.as_ref().is_none_or(|it| matches!(it, Dialogue::Help))
                        && b"qQ".contains(&key[0]) =>
                {
                    break;
                }
                Ok(1) => pages.press(key[0])?,
                _ => (keys, pages.dialogue) = (None, None),
            },
            (Some(_), _) if pages.dialogue.is_none() => pages.print()?,
            _ => {}
        }
        pages.out.flush()?;
    }
    Ok(())
}

impl Pages<'_> {
    fn press(&mut self, key: u8) -> Result<()> {
        let hidden = &mut self.sampler.history.hidden;
        match (self.dialogue.take(), key) {
            (Some(Dialogue::Question(asked, answer)), b'\n' | b'\r') => {
                let outcome = self.set(asked, &printable(answer.trim_ascii()));
                writeln!(self.out, "{}", outcome.err().map(|error| format!(": {error:#}")).unwrap_or_default())?;
            }
            (Some(Dialogue::Question(asked, mut answer)), _) => {
                if key != DELETE && key != BACKSPACE {
                    answer.push(key);
                    self.out.write_all(&[key])?;
                } else if answer.pop().is_some() {
                    self.out.write_all(&[BACKSPACE, b' ', BACKSPACE])?;
                }
                self.dialogue = Some(Dialogue::Question(asked, answer));
            }
            (_, b'd') => self.ask(key, "Seconds between refreshes")?,
            (_, b'e') => self.ask(key, "Rows")?,
            (_, b'f') => self.ask(key, "Show rows with more samples than")?,
            (_, b's') => self.ask(key, "Function to annotate")?,
            (_, b'S') => self.annotated = None,
            (_, b'z') => self.sampler.toggle_zeroing(),
            (_, b'K' | b'U') => {
                let level = if key == b'K' { &mut hidden.kernel } else { &mut hidden.user };
                *level = !*level;
                self.sampler.history.clear();
            }
            (None, b'h' | b'?') => {
                self.dialogue = Some(Dialogue::Help);
                self.out.write_all(KEYS.as_bytes())?;
            }
            _ => {}
        }
        Ok(())
    }

    fn ask(&mut self, key: u8, question: &str) -> io::Result<()> {
        self.dialogue = Some(Dialogue::Question(key, Vec::new()));
        write!(self.out, "\n{question}: ")
    }

    fn set(&mut self, key: u8, answer: &str) -> Result<()> {
        let (value, settings) = (Value(answer.as_ref()), &mut self.sampler.settings);
        match key {
            b'd' => self.sampler.delay = parse_delay(value)?,
            b'e' => settings.most_rows = Some(value.number()?).filter(|&most| most != 0),
            b'f' => settings.least_samples = u64::from(value.number::<u32>()?) + 1,
            _ => self.annotated = Some(answer.to_owned()).filter(|name| !name.is_empty()),
        }
        Ok(())
    }

    /// On a terminal the page replaces the last, and the events share its height.
    fn print(&mut self) -> Result<()> {
        let snapshot = self.sampler.snapshot();
        let size = io::stdout().is_terminal().then(crossterm::terminal::window_size).and_then(Result::ok);
        let size = size.filter(|size| size.rows > 0 && size.columns > 0);
        let height = size.as_ref().map(|size| (usize::from(size.rows) - 1) / snapshot.tables.len().max(1));
        let chosen_rows = self.sampler.settings.most_rows;
        let rows = chosen_rows.or(height.map(|lines| lines.saturating_sub(HEADER_LINES))).unwrap_or(USUAL_ROWS);
        let settings = Settings { quiet: true, most_rows: Some(rows), ..self.sampler.settings.clone() };
        let trees = settings.call_trees(&snapshot.profile);

        let ([stop, resume], clear) = if size.is_some() { (NO_WRAPPING, CLEAR_SCREEN) } else { Default::default() };
        let mut page = Vec::from(clear);
        for group in &snapshot.tables {
            let (header, mut text) = (self.header(&snapshot, group), Vec::new());
            match self.annotation(&snapshot, group, rows) {
                Some(annotation) => text = annotation.unwrap_or_else(|error| format!("{error:#}\n")).into_bytes(),
                None => {
                    self.annotated.iter().try_for_each(|name| writeln!(text, "{name} has no samples to annotate"))?;
                    report::print_table(&mut text, &snapshot.profile, &settings, trees.as_ref(), group)?;
                }
            }
            let columns = size.as_ref().map_or(usize::MAX, |size| size.columns.into());
            let taken: usize = header.lines().map(|line| line.len().div_ceil(columns).max(1)).sum();
            let most = height.filter(|_| chosen_rows.is_none()).map_or(usize::MAX, |lines| lines.saturating_sub(taken));
            page.extend([header.as_str(), stop].concat().bytes());
            page.extend(text.split_inclusive(|&byte| byte == b'\n').take(most).flatten());
            page.extend(resume.bytes());
        }
        Ok(self.out.write_all(&page)?)
    }

    /// In perf's form. Nothing is ever dropped for being late, so that count is zero.
    fn header(&self, snapshot: &Snapshot, group: &EventGroup) -> String {
        let activity = snapshot.activity.clone().unwrap_or_default();
        let rate = activity.paces[group.events[0]].strip_suffix(" Hz").map(|rate| format!("{rate}Hz "));
        format!(
            "\n   PerfTop:{:8} irqs/sec  kernel:{:4.1}%  exact: {:4.1}% lost: {}/{} drop: 0/0 [{}{}],  ({})\n{}\n\n",
            activity.samples_per_second,
            activity.kernel_percent,
            activity.exact_percent,
            activity.newly_lost,
            snapshot.lost_samples,
            rate.unwrap_or_default(),
            group.title,
            self.sampler.subject,
            "-".repeat(RULE_WIDTH)
        )
    }

    /// The surroundings of the function's hottest instructions. `None` unless it is asked for and has samples.
    fn annotation(&mut self, snapshot: &Snapshot, group: &EventGroup, rows: usize) -> Option<Result<String>> {
        let name = self.annotated.as_ref()?;
        let function = Function::all(&snapshot.profile, &group.events).into_iter().find(|it| it.name() == name)?;
        let annotation = Annotation::new(function, &self.flags.shown.listing, &mut self.debug_info);
        Some(annotation.map_err(|error| error.context(format!("cannot annotate {name}"))).and_then(|mut annotation| {
            let mut hottest = annotation.hottest();
            hottest.truncate((rows / CODE_CONTEXT).max(1));
            let mut is_near = (0_usize..).map(|line| hottest.iter().any(|hot| hot.abs_diff(line) <= CODE_CONTEXT));
            annotation.lines.retain(|_| is_near.next() == Some(true));
            let printer = Printer { color: self.sampler.settings.color, ..self.flags.shown.printer.clone() };
            let mut text = String::new();
            printer.stdio2(
                &annotation,
                &Heading { title: &group.title, is_group: group.is_group, frequency: None },
                &mut text,
            )?;
            Ok(text)
        }))
    }
}
