//! Standard output for long text: through a pager on a terminal, and with write errors that name their cause.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use nix::fcntl::{FcntlArg, fcntl};

use crate::cli::framework::Value;

const BUFFER_SIZE: usize = 64 << 10;
const PIPE_SIZE: i32 = 1 << 20;

/// The pager that was chosen before the command started. Empty for none.
static PAGER: OnceLock<String> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColorChoice {
    #[default]
    Auto,
    Always,
    Never,
}

impl ColorChoice {
    pub fn parse(value: Value<'_>) -> Result<Self> {
        Ok(match value.text()?.trim().to_lowercase().as_str() {
            "auto" => Self::Auto,
            "always" => Self::Always,
            "never" => Self::Never,
            other => bail!("'{other}' is not always, never or auto"),
        })
    }

    /// Whether standard output gets colour.
    pub fn is_on(self) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_capable = || is_set("TERM") && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        self == Self::Always || self == Self::Auto && io::stdout().is_terminal() && is_capable() && !is_set("NO_COLOR")
    }
}

/// Buffered; large writes go straight through. Call [`Self::finish`] to learn whether the last write failed.
pub struct Output {
    // Declared first, so that the pager sees the end of its input before it is waited for.
    writer: BufWriter<File>,
    _pager: Option<Pager>,
}

impl Output {
    /// Overrides the environment's pager. The first call wins, and an empty command turns paging off.
    pub fn choose_pager(command: &str) {
        let _ = PAGER.set(command.to_owned());
    }

    pub fn plain() -> Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        // A larger pipe saves most of the switches to its reader. Anything but a pipe refuses, which is fine.
        let _ = fcntl(&stdout, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
        Ok(Self { writer: BufWriter::with_capacity(BUFFER_SIZE, stdout), _pager: None })
    }

    pub fn paged() -> Result<Self> {
        let Some(mut pager) = io::stdout().is_terminal().then(start_pager).flatten() else { return Self::plain() };
        let Some(input) = pager.0.stdin.take() else { return Self::plain() };
        Ok(Self { writer: BufWriter::with_capacity(BUFFER_SIZE, OwnedFd::from(input).into()), _pager: Some(pager) })
    }

    /// Flushes, and waits for the user to leave the pager.
    pub fn finish(mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(explain)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes).map_err(explain)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(explain)
    }
}

fn explain(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the output: {error}"))
}

struct Pager(Child);

impl Drop for Pager {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn start_pager() -> Option<Pager> {
    let from_environment = || ["PERF_PAGER", "PAGER"].into_iter().find_map(|name| std::env::var(name).ok());
    let mut command = match PAGER.get().cloned().or_else(from_environment) {
        Some(chosen) if chosen.is_empty() || chosen == "cat" => return None,
        Some(chosen) => {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(chosen);
            shell
        }
        None => Command::new("less"),
    };
    if std::env::var_os("LESS").is_none() {
        // Quit if it fits one screen, pass colour, do not wrap, and leave the text on the screen.
        command.env("LESS", "FRSX");
    }
    command.stdin(Stdio::piped()).spawn().ok().map(Pager)
}
