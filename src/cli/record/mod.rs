//! `rperf record`.

pub mod destination;
pub mod flags;
mod messages;
mod output;
mod recorder;
pub mod sampling;
pub mod target;
mod trigger;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, anyhow, ensure};

use self::destination::Destination;
use self::flags::Flags;
use self::recorder::Recorder;
use self::trigger::Trigger;
use super::framework::{Command, usage_error};
use crate::capture::{Control, Outcome, Purpose, Run, Session, host_features};
use crate::perfdata::SampleType;
use crate::perfdata::attr::kind;
use crate::perfdata::features::{Features, Group};
use crate::sys::signals::{Signal, die_of};
use crate::sys::threads;
use crate::text::printable;
use crate::{event, tracepoint};

pub static COMMAND: Command = Command {
    name: "record",
    summary: "Sample a command, running processes or the whole machine into perf.data",
    usage: &["[options] [--] COMMAND [ARGUMENTS]", "[options] -p PID", "[options] -a"],
    examples: &[
        ("rperf record -g ./server --port 80", "Profile a command, with call stacks"),
        ("rperf record -g -p 1234", "Profile a running process until Ctrl-C"),
        ("rperf record -a -g -F 99 sleep 10", "Profile the whole machine for ten seconds"),
        ("rperf record --off-cpu ./server", "See where it waits as well as where it runs"),
        ("rperf record -e sched:sched_switch --filter 'prev_pid != 0' -a", "Record a tracepoint"),
    ],
    options: || flags::options().specs(),
    subcommands: &[],
    run,
};

/// Ends as the workload did. Wrappers tell Ctrl-C from a failure by the signal.
fn run(words: &[OsString]) -> Result<u8> {
    let outcome = record(words)?;
    let Some(signal) = outcome.signal() else { return Ok(outcome.code()) };
    die_of(signal);
    Ok(128 + signal as u8)
}

/// Records as `rperf record WORDS` does, but returns however the recording ended.
pub fn record(words: &[OsString]) -> Result<Outcome> {
    let mut flags = Flags::default();
    flags.target.command = flags::options().parse(&COMMAND, &mut flags, words)?;
    flags.settle().map_err(usage_error)?;
    let named = &flags.selection.events;
    let events = if named.is_empty() { event::default_cycles()? } else { named.clone() };
    if flags.dry_run {
        for it in flags.sampling.configure(&events, &flags.target)? {
            messages::attributes(&flags, &it.event.attr, &it.event.name, &Features::default());
        }
        return Ok(Outcome::default());
    }
    let control = flags.control.as_deref().map(Control::open).transpose();
    let control = control.map_err(|error| usage_error(error.context("option --control")))?;
    let destination = Destination::open(flags.output.as_deref())?;
    ensure!(destination.is_regular() || !flags.timestamp_filename, "only files can be switched or given a timestamp");

    // A file size limit then fails the write, which leaves a readable file and a message.
    let mut run = Run::prepare(&flags.target, &[Signal::SIGUSR2, Signal::SIGXFSZ])?;
    run.listen(control, flags.delay.clone());
    let clock = flags.sampling.clock;
    let host = threads::spawn(move || host_features(clock))?;
    let mut session =
        Session::open(&events, &flags.sampling, &flags.target, run.workload_pid(), Purpose::SampleOrClock)?;
    let triggers = Some(&flags.switching.events).filter(|events| !events.is_empty());
    let _trigger = triggers.map(|events| Trigger::start(events, &flags.target, run.workload_pid())).transpose()?;
    let mut features = host.join().map_err(|_| anyhow!("cannot describe this machine"))?;
    describe_run(&session, &mut features)?;
    messages::opened(&flags, &session, &features);

    let may_stall = !destination.is_regular();
    let mut recorder = Recorder::start(&flags, &mut session, &features, destination, &mut run)?;
    let recorded = recorder.record_until_end(&mut run).and_then(|()| match may_stall {
        true => run.unless_interrupted(|| recorder.finish()),
        false => recorder.finish(),
    });
    let outcome = run.finish();
    recorded.and(outcome)
}

pub fn describe_run(session: &Session, features: &mut Features) -> Result<()> {
    let program = std::env::current_exe().map(OsString::from).unwrap_or_default();
    let words = [program].into_iter().chain(std::env::args_os().skip(1));
    features.cmdline = words.map(|word| printable(word.as_bytes()).into_owned()).collect();
    features.has_branch_stack = session.has_field(SampleType::BRANCH_STACK);

    let mut leader = 0;
    for group in session.counters.0.chunk_by(|_, next| next.event.member) {
        if group.len() > 1 {
            let name = group[0].event.group_name.clone().unwrap_or_else(|| Group::ANONYMOUS.to_owned());
            features.groups.push(Group { name, leader, members: group.len() as u32 });
        }
        leader += group.len() as u32;
    }
    let mut tracepoints = session.events.iter().filter(|event| event.attr.kind == kind::TRACEPOINT).peekable();
    if tracepoints.peek().is_some() {
        let named = tracepoints.map(|event| (event.attr.config, event.name.as_str()));
        features.tracing_data = Some(tracepoint::tracing_data(named)?);
    }
    Ok(())
}
