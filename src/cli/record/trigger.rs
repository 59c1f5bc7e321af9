//! `--switch-output-event`: events that are not recorded, and whose samples act as SIGUSR2 does.

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::getpid;

use crate::capture::{Consumer, Drain, Purpose, Readers, Sampling, Session, Target};
use crate::event::Event;
use crate::perfdata::{AttrFlags, RawRecord, RecordType};
use crate::sys::ring::page_size;

struct Signaller;

impl Consumer for Signaller {
    fn push(&mut self, block: Vec<u8>) {
        if RawRecord::all_in(&block).any(|record| record.kind == RecordType::SAMPLE) {
            let _ = kill(getpid(), Signal::SIGUSR2);
        }
    }

    fn end_round(&mut self) {}

    fn backlog(&self) -> usize {
        0
    }
}

/// Watches until it is dropped.
pub struct Trigger {
    _drain: Drain<Signaller>,
    _session: Session,
}

impl Trigger {
    pub fn start(events: &[Event], target: &Target, workload: Option<i32>) -> Result<Self> {
        let sampling = Sampling {
            period: Some(1),
            unbuffered: true,
            ring_size: Some(8 * page_size()),
            omitted_side_band: AttrFlags::all(),
            ..Sampling::default()
        };
        let mut session = Session::open(events, &sampling, target, workload, Purpose::Sample)?;
        let drain = session.drain(&Readers::default(), None)?;
        drain.attach(Signaller);
        session.counters.start()?;
        Ok(Self { _drain: drain, _session: session })
    }
}
