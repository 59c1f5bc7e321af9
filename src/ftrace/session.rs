//! One trace from start to end.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::controls::Controls;
use super::{Reader, Settings, setup};
use crate::capture::{Run, Wake};
use crate::notice;
use crate::sys::tracefs::Tracefs;
use crate::sys::watcher::{self, Watcher};
use crate::text::printable;

/// The pipe is read on a timer: waking a reader that polls it would add calls to the very trace.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(16);

/// How much text is gathered before it is passed on, and the target is looked at.
const BATCH_SIZE: usize = 256 << 10;
/// More than the kernel gives in one read.
const READ_SIZE: usize = 64 << 10;

/// Traces until the target ends or a signal arrives, and hands all of the text to `reader`.
pub fn trace(settings: &Settings, reader: &mut dyn Reader, out: &mut dyn Write) -> Result<()> {
    let top = Tracefs::find()?;
    setup::check_support(&top, settings)?;
    // Declared first, so that it restores the settings after every file below is closed.
    let mut watcher = Watcher::start(top.root()).context("cannot start the process that restores the settings")?;
    let mut run = Run::prepare(&settings.target, &[])?;
    let places = settings.target.places(run.workload_pid(), false)?;

    let turn = watcher::lock(top.root()).map_err(|error| top.explain(error, "lock", ""))?;
    let mut controls = Controls::claim(&top, &mut watcher, settings.tracer, settings.verbose)?;
    setup::configure(&mut controls, settings, &places)?;
    let own = controls.own.clone();
    // Closing this stops the instance and frees its buffers, even if the watcher is killed too.
    let _fuse = controls.is_private().then(|| File::create(own.path("free_buffer")));
    let mut pipe = Pipe::open(&own)?;
    drop(turn);

    reader.start(&own.read_text("trace")?, out)?;
    out.flush()?;
    if settings.delay.is_zero() {
        own.write("tracing_on", "1")?;
    }
    run.start()?;
    if !settings.delay.is_zero() && run.wait(Some(Instant::now() + settings.delay))? != Wake::Ended {
        own.write("tracing_on", "1")?;
    }
    let mut pause = SHORTEST_PAUSE;
    while run.wait(Some(Instant::now() + pause))? != Wake::Ended {
        pause = match pipe.pass_on(reader, out)? {
            0 => (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            size if size >= BATCH_SIZE / 2 => Duration::ZERO,
            _ => SHORTEST_PAUSE,
        };
    }
    own.write("tracing_on", "0")?;
    run.finish()?;
    while pipe.pass_on(reader, out)? > 0 {}
    reader.finish(out)?;
    out.flush()?;

    let lost: u64 = ["overrun", "commit overrun", "dropped events"].map(|key| own.buffer_statistic(key)).iter().sum();
    if lost > 0 {
        notice!("Warning: {lost} events were lost, since the buffers filled up. Trace fewer functions, or raise -m.");
    }
    Ok(())
}

/// The kernel's text, which reading consumes.
struct Pipe {
    file: File,
    buffer: Vec<u8>,
    /// The length of a line's start that is left from the last batch.
    kept: usize,
}

impl Pipe {
    fn open(place: &Tracefs) -> Result<Self> {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(place.path("trace_pipe"));
        let file = file.map_err(|error| place.explain(error, "read", "trace_pipe"))?;
        Ok(Self { file, buffer: vec![0; BATCH_SIZE + READ_SIZE], kept: 0 })
    }

    /// Passes on up to a batch of lines, and gives their size.
    fn pass_on(&mut self, reader: &mut dyn Reader, out: &mut dyn Write) -> Result<usize> {
        let mut filled = self.kept;
        while filled < BATCH_SIZE {
            match self.file.read(&mut self.buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error).context("cannot read the trace"),
            }
        }
        let size = memchr::memrchr(b'\n', &self.buffer[..filled]).map_or(0, |last| last + 1);
        let lines = &self.buffer[..size];
        // Not `all`, whose early exit keeps it from being vectorized.
        let is_plain = lines.iter().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n'));
        match str::from_utf8(lines) {
            Ok(text) if is_plain => reader.read(text, out)?,
            _ => reader.read(&lines.split(|byte| *byte == b'\n').map(printable).collect::<Vec<_>>().join("\n"), out)?,
        }
        out.flush()?;
        self.buffer.copy_within(size..filled, 0);
        self.kept = filled - size;
        Ok(size)
    }
}
