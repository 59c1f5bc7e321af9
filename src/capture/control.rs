//! Switching a measurement on and off: by another program (`--control`) or by the clock (`--delay`).

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::notice;
use crate::sys::workload::inherited_descriptor;
use crate::text::printable;

/// Far above any command, so that a wrong descriptor cannot fill memory.
const LONGEST_COMMAND: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// `enable` or `disable`, for all events or a named one.
    Switch {
        enabled: bool,
        event: Option<String>,
    },
    /// `evlist`, with its option if it has one.
    List(String),
    /// `ping` and `snapshot`, which need only an answer.
    Ping,
    Stop,
}

impl Request {
    fn parse(line: &str) -> Option<Self> {
        let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let argument = argument.trim().to_owned();
        let switch = |enabled, event: String| Self::Switch { enabled, event: (!event.is_empty()).then_some(event) };
        match word.to_ascii_lowercase().as_str() {
            "enable" => Some(switch(true, argument)),
            "disable" => Some(switch(false, argument)),
            "evlist" => Some(Self::List(argument)),
            "ping" | "snapshot" => Some(Self::Ping),
            "stop" => Some(Self::Stop),
            _ => None,
        }
    }
}

/// The descriptors of `--control`.
#[derive(Debug)]
pub struct Control {
    /// `None` once the other side has closed it.
    commands: Option<File>,
    answers: Option<File>,
    unparsed: Vec<u8>,
}

impl Control {
    /// Takes `fd:CTL[,ACK]` or `fifo:CTL[,ACK]`.
    pub fn open(specification: &str) -> Result<Self> {
        let (open, names): (fn(&str) -> Result<File>, _) = match specification.split_once(':') {
            Some(("fd", names)) => (open_descriptor, names),
            Some(("fifo", names)) => (open_fifo, names),
            _ => bail!("'{specification}' is neither fd:CTL[,ACK] nor fifo:CTL[,ACK]"),
        };
        let (commands, answers) = names.split_once(',').unwrap_or((names, ""));
        let answers = (!answers.is_empty()).then(|| open(answers)).transpose()?;
        Ok(Self { commands: Some(open(commands)?), answers, unparsed: Vec::new() })
    }

    pub(super) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.commands.as_ref().map(File::as_fd)
    }

    /// Reads once. The descriptor must be readable.
    pub(super) fn fill(&mut self) {
        let mut bytes = [0; LONGEST_COMMAND];
        match self.commands.as_mut().map(|commands| commands.read(&mut bytes)) {
            Some(Ok(count @ 1..)) => self.unparsed.extend_from_slice(&bytes[..count]),
            _ => self.commands = None,
        }
        // Programs write a command at once, and not all of them end it.
        if self.unparsed.len() < LONGEST_COMMAND || !self.unparsed.contains(&b'\n') {
            self.unparsed.push(b'\n');
        }
    }

    pub(super) fn next_request(&mut self) -> Option<Request> {
        while let Some(end) = memchr::memchr2(b'\n', 0, &self.unparsed) {
            let line: Vec<u8> = self.unparsed.drain(..=end).take(end).collect();
            let line = printable(line.trim_ascii());
            match Request::parse(&line) {
                None if line.is_empty() => {}
                None => notice!("rperf: unknown control command '{line}': use enable, disable, stop, ping or evlist"),
                request => return request,
            }
        }
        None
    }

    pub(super) fn acknowledge(&mut self) {
        if let Some(answers) = &mut self.answers {
            // perf sends the NUL too, and programs read exactly that much. One that has gone needs no answer.
            let _ = answers.write_all(b"ack\n\0");
        }
    }
}

fn open_descriptor(number: &str) -> Result<File> {
    let parsed = number.trim().parse().ok().with_context(|| format!("'{number}' is not a descriptor's number"))?;
    inherited_descriptor(parsed).map(File::from).with_context(|| format!("descriptor {number} is not open"))
}

fn open_fifo(path: &str) -> Result<File> {
    // Opened both ways, a FIFO neither waits for the other side nor ends when that closes it.
    let fifo = File::options().read(true).write(true).open(path).with_context(|| format!("cannot open '{path}'"))?;
    ensure!(fifo.metadata()?.file_type().is_fifo(), "'{path}' is not a FIFO; mkfifo makes one");
    Ok(fifo)
}

/// When events are switched on and off, counted from the start. They begin switched off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delay(pub(super) VecDeque<(Duration, bool)>);

impl Delay {
    /// Takes milliseconds, `-1` to wait for `--control`, or ranges such as `10-20,30-40`. 0 is no delay.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        match text.trim().parse::<i32>() {
            Ok(0) => return Ok(None),
            Ok(..0) => return Ok(Some(Self::default())),
            Ok(wait) => return Ok(Some(Self([(Duration::from_millis(wait as u64), true)].into()))),
            Err(_) => {}
        }
        let mut switches = VecDeque::new();
        for range in text.split(',') {
            let time = |text: &str| text.trim().parse::<u32>().ok().map(|time| Duration::from_millis(time.into()));
            let times = range.split_once('-').and_then(|(start, end)| time(start).zip(time(end)));
            let (start, end) =
                times.with_context(|| format!("'{range}' is not milliseconds or a range such as 10-20"))?;
            let follows = switches.back().is_none_or(|&(last, _)| last < start);
            ensure!(start < end && follows, "the range '{range}' runs backwards or overlaps the one before it");
            switches.extend([(start, true), (end, false)]);
        }
        Ok(Some(Self(switches)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_are_times_or_ordered_ranges() {
        let switches = |text| {
            let delay = Delay::parse(text).unwrap()?;
            Some(delay.0.iter().map(|(time, enabled)| (time.as_millis(), *enabled)).collect::<Vec<_>>())
        };
        assert_eq!((switches("0"), switches("-1"), switches("5")), (None, Some(vec![]), Some(vec![(5, true)])));
        assert_eq!(switches("0-2, 3-4"), Some(vec![(0, true), (2, false), (3, true), (4, false)]));
        assert!(["2-1", "1-5,4-6", "soon"].iter().all(|bad| Delay::parse(bad).is_err()));
    }

    #[test]
    fn commands_may_end_in_any_way() {
        let unparsed = b"enable\r\n\nDisable  cs \0stop\n".to_vec();
        let mut control = Control { commands: None, answers: None, unparsed };
        let requests: Vec<Request> = std::iter::from_fn(|| control.next_request()).collect();
        let disable = Request::Switch { enabled: false, event: Some("cs".into()) };
        assert_eq!(requests, [Request::Switch { enabled: true, event: None }, disable, Request::Stop]);
    }
}
