//! `rperf stat`.

mod choose;
mod flags;
mod measure;
pub mod selection;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use self::flags::Flags;
use super::framework::{Command, Exit, usage_error};
use super::shared::paths::open_for_text;
use crate::sys::locale::Numeric;
use crate::sys::workload::inherited_descriptor;
use crate::text::printable;
use crate::view::header::clock::local_time;
use crate::view::stat::{Aggregation, Format, Printer};

pub static COMMAND: Command = Command {
    name: "stat",
    summary: "Count events while a command runs, or in running processes",
    usage: &["[options] [--] <command> [args]", "[options] -p <pid> | -t <tid> | -a | -C <cpus>"],
    examples: &[
        ("rperf stat make", "Time, faults, cycles and instructions of a build"),
        ("rperf stat -e cycles:u,instructions:u -r 5 ./app", "Chosen events, as the mean of five runs"),
        ("rperf stat -p 1234", "A running process, until Ctrl-C"),
        ("rperf stat -a -I 1000 -x, -e context-switches", "The whole machine each second, as CSV"),
    ],
    options: || Flags::options().specs(),
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    flags.target.command = Flags::options().parse(&COMMAND, &mut flags, words)?;
    let after_dashes = words.len().checked_sub(flags.target.command.len() + 1).is_some_and(|at| words[at] == "--");
    if let Some(word) =
        flags.target.command.first().filter(|word| !after_dashes && (*word == "record" || *word == "report"))
    {
        bail!("'stat {}' is not supported; save counts with -o and -x or -j", word.display());
    }
    flags.target.settle();
    let (events, metrics) = choose::events(&mut flags)?;
    flags.check().map_err(usage_error)?;
    let format = flags.format();
    let printer = Printer {
        numeric: if format == Format::Human { Numeric::from_environment() } else { Numeric::default() },
        format,
        aggregation: flags.aggregation,
        metrics,
        metric_only: flags.metric_only.unwrap_or(flags.top_down),
        hide_zero: flags.hide_zero || flags.aggregation == Aggregation::Thread && flags.target.is_cpu_wide(),
        big_numbers: !flags.plain_numbers,
    };
    let mut log = Log::open(&flags)?;
    measure::measure(&flags, &events, &printer, &mut log)
}

/// What the heading says was measured.
fn subject(flags: &Flags) -> String {
    let target = &flags.target;
    let list = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
    if !target.pids.is_empty() {
        format!("process id '{}'", list(&target.pids))
    } else if !target.tids.is_empty() {
        format!("thread id '{}'", list(&target.tids))
    } else if target.is_command() {
        format!("'{}'", printable(target.command.join(" ".as_ref()).as_bytes()))
    } else if target.cpus.is_some() && !target.all_cpus {
        format!("'CPU(s) {}'", flags.cpus_as_written)
    } else {
        "'system wide'".into()
    }
}

/// Where the counts go. Each piece is one write, so that the command's own output cannot split it.
struct Log(Option<File>);

impl Log {
    fn open(flags: &Flags) -> Result<Self> {
        let path = flags.output.as_ref().filter(|path| path.as_os_str() != "-");
        let mut log = Self(Some(match (path, flags.log_descriptor.filter(|&number| number != 0)) {
            _ if flags.quiet => return Ok(Self(None)),
            (Some(path), _) => open_for_text(path, flags.append)?,
            (None, Some(number)) => {
                Self::inherit(number, flags.append).with_context(|| format!("--log-fd {number}"))?
            }
            (None, None) => io::stderr().as_fd().try_clone_to_owned()?.into(),
        }));
        if path.is_some() && !flags.json {
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            log.write(&format!("# started on {}\n\n", local_time(now, "%a %b %e %H:%M:%S %Y")))?;
        }
        Ok(log)
    }

    fn inherit(number: i32, append: bool) -> Result<File> {
        let file = File::from(inherited_descriptor(number)?);
        let mode = OFlag::from_bits_retain(fcntl(&file, FcntlArg::F_GETFL)?);
        ensure!(mode & OFlag::O_ACCMODE != OFlag::O_RDONLY, "it is not open for writing");
        if append {
            fcntl(&file, FcntlArg::F_SETFL(mode | OFlag::O_APPEND))?;
        }
        Ok(file)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        match self.0.iter_mut().try_for_each(|file| file.write_all(text.as_bytes())) {
            // Success here would pass for the command's.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                Err(Exit(128 + libc::SIGPIPE as u8, None).into())
            }
            result => result.context("cannot write the counts"),
        }
    }

    fn is_terminal(&self) -> bool {
        self.0.as_ref().is_some_and(File::is_terminal)
    }
}
