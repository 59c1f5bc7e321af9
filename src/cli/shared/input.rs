//! Opening the recording that a command reads, and reporting on it afterwards.

use std::io::{self, ErrorKind, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use nix::time::{ClockId, clock_gettime};

use super::progress::ProgressBar;
use super::symbols::{BUILD_ID_FOLDER, symbol_options};
use crate::cli::framework::{Options, WithExitCode, abandon};
use crate::notice;
use crate::perfdata::read::{Block, Blocks, Recording, Warnings};
use crate::perfdata::samples_kernel;
use crate::pipeline::{Session, Totals};
use crate::symbols::{Library, SavedNames, Settings};
use crate::sys::files::{MappedFile, check_mapped_files};
use crate::sys::threads;

const DEFAULT_PATH: &str = "perf.data";
/// How many blocks may be decompressed ahead.
const READ_AHEAD: usize = 8;

#[derive(Clone, Default)]
pub struct InputFlags {
    /// One per `-i`.
    pub paths: Vec<PathBuf>,
    pub symbols: Settings,
    pub quiet: bool,
}

impl InputFlags {
    /// `-i`, `-f` and the symbol options.
    pub fn options() -> Options<Self> {
        Options::<Self>::default()
            .value("-i --input <file>", "The recording to read: perf.data by default, - for stdin", |flags, value| {
                flags.paths.push(value.path());
                Ok(())
            })
            .flag("-f --force", "Read files that belong to another user", |flags, on| flags.symbols.force = on)
            .include(symbol_options(), |flags| &mut flags.symbols)
    }

    /// Each `-i`, or else stdin if it is a pipe, or else `perf.data`.
    pub fn paths(&self) -> Vec<PathBuf> {
        let stdin_is_pipe = || {
            let stdin = io::stdin().as_fd().try_clone_to_owned().map(std::fs::File::from);
            stdin.and_then(|stdin| stdin.metadata()).is_ok_and(|metadata| metadata.file_type().is_fifo())
        };
        match &self.paths[..] {
            [] => vec![if stdin_is_pipe() { "-" } else { DEFAULT_PATH }.into()],
            paths => paths.to_vec(),
        }
    }

    /// For commands that read one recording. As in perf, the last `-i` wins.
    pub fn open(&self) -> Result<Input> {
        self.open_path(&self.paths().pop().unwrap_or_default())
    }

    pub fn open_path(&self, path: &Path) -> Result<Input> {
        let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let cannot_read = || format!("cannot read {name}");
        if path != "-" {
            self.check_owner(path)?;
        }
        let Recording { header, blocks, file, warnings } = Recording::open(path).with_context(cannot_read)?;
        let written = file.as_ref().and_then(|file| file.metadata().ok()?.modified().ok());
        let predates_boot = written.zip(boot_time()).is_some_and(|(written, boot)| written < boot);
        let mapped = file.and_then(|file| MappedFile::new(&file, path).ok());
        let saved = mapped.map(|bytes| SavedNames::read(&bytes)).unwrap_or_default();
        let buildid_dir = self.symbols.buildid_dir.clone().or_else(|| BUILD_ID_FOLDER.get().cloned());
        let library =
            Arc::new(Library::new(Settings { buildid_dir, predates_boot, ..self.symbols.clone() }, &header, saved));
        let blocks: Box<dyn Iterator<Item = _> + Send> = match header.features.compression {
            Some(_) => Box::new(read_ahead(blocks)),
            None => Box::new(blocks),
        };
        let session = Arc::new(Session::new(header, library).with_context(cannot_read)?);
        let reading = Reading { path: path.to_owned(), name, session: session.clone(), warnings, quiet: self.quiet };
        Ok(Input { session, blocks, reading })
    }

    fn check_owner(&self, path: &Path) -> Result<()> {
        let shown = path.display();
        let owner = match path.metadata() {
            Ok(metadata) => metadata.uid(),
            Err(error) => {
                let is_default = error.kind() == ErrorKind::NotFound && path == DEFAULT_PATH;
                let hint = if is_default { "; make one with 'rperf record', or name another with -i" } else { "" };
                // perf exits with the negated errno.
                let status = error.raw_os_error().map_or(u8::MAX, |errno| -errno as u8);
                return Err(anyhow!("cannot read {shown}: {error}{hint}")).exit_code(status);
            }
        };
        // `sudo rperf record` gives its file to the user who ran sudo, who may well report with sudo too.
        let sudo_user = std::env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok());
        let is_trusted = owner == 0 || owner == nix::unistd::geteuid().as_raw() || Some(owner) == sudo_user;
        anyhow::ensure!(is_trusted || self.symbols.force, "{shown} belongs to another user; -f reads it anyway");
        Ok(())
    }
}

fn boot_time() -> Option<SystemTime> {
    SystemTime::now().checked_sub(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?.into())
}

/// Decompression cannot be split, but it can run beside the sequencer.
fn read_ahead(blocks: Blocks) -> impl Iterator<Item = Result<Block>> + Send {
    // Started by the first read, so that commands which want only the header start no thread.
    std::iter::once(blocks).flat_map(|mut blocks| {
        let (sender, receiver) = crossbeam_channel::bounded(READ_AHEAD);
        let started = threads::spawn(move || blocks.try_for_each(|block| sender.send(block)).is_ok());
        started.err().map(|error| Err(error.into())).into_iter().chain(receiver)
    })
}

/// An open recording, ready for the pipeline.
pub struct Input {
    pub session: Arc<Session>,
    pub blocks: Box<dyn Iterator<Item = Result<Block>> + Send>,
    pub reading: Reading,
}

impl Input {
    /// Starts loading the kernel's names, if any event samples it.
    pub fn warm_kernel(&self) {
        if samples_kernel(&self.session.header.events) {
            self.session.library.warm_kernel();
        }
    }

    /// Draws a progress bar on a terminal if reading takes long. For commands that print nothing until the end.
    pub fn with_progress(self) -> Self {
        let size = self.session.header.data_size;
        if self.reading.quiet || size == 0 || !io::stderr().is_terminal() {
            return self;
        }
        let mut bar = ProgressBar::new(size);
        let blocks = self.blocks.inspect(move |block| bar.show(block.as_ref().map_or(size, |block| block.offset)));
        Self { blocks: Box::new(blocks), ..self }
    }
}

/// What is left of an input once its blocks have been taken.
pub struct Reading {
    pub path: PathBuf,
    name: String,
    session: Arc<Session>,
    warnings: Warnings,
    quiet: bool,
}

impl Reading {
    /// What the user should know: damage that was passed, lost samples, names that were not found.
    pub fn notices(&self, totals: &Totals) -> Vec<String> {
        let warnings = self.warnings.take().into_iter().map(|warning| format!("{}: {warning}", self.name));
        warnings.chain(totals.notices()).chain(self.session.library.notices()).collect()
    }

    /// Call after the output: prints the notices, and fails if damage ended the reading early.
    pub fn finish(&self, totals: Totals) -> Result<()> {
        abandon(self.session.clone());
        for message in self.notices(&totals).iter().filter(|_| !self.quiet) {
            notice!("rperf: {message}");
        }
        check_mapped_files()?;
        self.session.library.check_binaries()?;
        totals.damage.map_or(Ok(()), |error| Err(error.context(format!("cannot read all of {}", self.name))))
    }
}
