//! `rperf top`.

mod feed;
mod flags;
mod history;
mod sampler;
mod text;

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, unbounded};
use nix::sys::eventfd::{EfdFlags, EventFd};

use self::flags::{Flags, options};
use self::sampler::{News, Sampler};
use super::framework::{Command, usage_error};
use crate::notice;
use crate::sys::threads;
use crate::view::browser::{self, Control, Setup, Update};

pub static COMMAND: Command = Command {
    name: "top",
    summary: "Show what is hot right now",
    usage: &["[options]"],
    examples: &[
        ("rperf top", "The hottest functions of the whole machine"),
        ("rperf top -g -p 1234", "One process, with call trees and a flame graph"),
        ("rperf top -s comm,dso", "By program and binary"),
        ("rperf top -e syscalls:sys_enter_openat -s comm", "Who opens files"),
        ("rperf top --stdio -d 10 -E 5 >> hot.log", "Log the top five every ten seconds"),
    ],
    options: || options().specs(),
    subcommands: &[],
    run,
};

fn run(words: &[OsString]) -> Result<u8> {
    let mut flags = Flags::default();
    *flags.table.call_graph() = super::config::call_graph()?;
    if let [extra, ..] = &options().parse(&COMMAND, &mut flags, words)?[..] {
        let hint = "top runs no command; give -p PID, or use 'rperf record'";
        return Err(usage_error(format!("unexpected '{}': {hint}", extra.display())));
    }
    flags.settle().map_err(usage_error)?;
    let mut sampler = Sampler::start(&flags)?;
    match flags.interactive != Some(false) && browser::is_possible() {
        true => browse(&flags, &mut sampler)?,
        false => text::show(&flags, &mut sampler)?,
    }
    sampler.notices().iter().for_each(|message| notice!("rperf: {message}"));
    if flags.dumps_symbols {
        dump_symbols(&sampler)?;
    }
    Ok(0)
}

fn browse(flags: &Flags, sampler: &mut Sampler) -> Result<()> {
    let ((controls, control_queue), (updates, update_queue)) = (unbounded(), unbounded());
    // The sampler sleeps on descriptors, which a channel is not.
    let bell = &Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
    let rung = bell.clone();
    let order = Arc::new(move |control| _ = controls.send(control).map(|()| rung.write(1)));
    let setup = Setup {
        settings: sampler.settings.clone(),
        listing: flags.shown.listing.clone(),
        printer: flags.shown.printer.clone(),
        subject: format!("({})", sampler.subject),
        function: flags.annotated.clone(),
        controls: Some(order.clone()),
    };
    thread::scope(|scope| {
        let server = threads::spawn_in(scope, move || {
            if let Err(error) = serve(sampler, &control_queue, bell, &updates) {
                let _ = updates.send(Update::Failure(error));
            }
        })?;
        let shown = browser::show(setup, update_queue);
        order(Control::Stop);
        server.join().map_err(|_| anyhow!("the sampling thread failed")).and(shown)
    })
}

/// Sends a snapshot at each refresh and after each order. The last one stays on the screen when the target ends.
fn serve(sampler: &mut Sampler, controls: &Receiver<Control>, bell: &EventFd, updates: &Sender<Update>) -> Result<()> {
    loop {
        let _ = bell.read();
        // A frozen screen holds the last refresh back, until it is thawed.
        let control =
            if sampler.has_ended() { Ok(controls.recv().unwrap_or(Control::Stop)) } else { controls.try_recv() };
        let has_news = match control {
            Ok(Control::Stop) => return Ok(()),
            Ok(Control::ToggleZeroing) => {
                sampler.toggle_zeroing();
                true
            }
            Ok(Control::ToggleFreezing) => sampler.toggle_freezing().map(|()| true)?,
            Err(_) => matches!(sampler.wait(Some(bell.as_fd()))?, Some(News::Refreshed)),
        };
        if has_news {
            let _ = updates.send(Update::Snapshot(sampler.snapshot()));
        }
        if sampler.has_ended() && !sampler.is_frozen() {
            return Ok(());
        }
    }
}

/// The tables of the binaries that have samples, in the form of perf's.
fn dump_symbols(sampler: &Sampler) -> Result<()> {
    let profile = sampler.snapshot().profile;
    let mut dsos: Vec<_> = profile.frame_ids().filter_map(|frame| profile.frame(frame).dso()).collect();
    dsos.sort_by_key(|dso| (dso.long_name(), dso.id()));
    dsos.dedup_by_key(|dso| dso.id());
    let mut out = BufWriter::new(std::io::stderr());
    for dso in dsos {
        let build_id = dso.build_id().map(|id| id.to_string()).unwrap_or_default();
        writeln!(out, "dso: {} ({}, loaded, {build_id})", dso.short_name(), dso.long_name())?;
        for symbol in dso.symbols() {
            let (start, end) = (symbol.start, symbol.start.saturating_add(symbol.size));
            writeln!(out, " {start:x}-{end:x} {} {}", symbol.binding, symbol.name())?;
        }
    }
    Ok(out.flush()?)
}
