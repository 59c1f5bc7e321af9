//! The start of every line: who, where and when.

use super::fields::Fields;
use super::line::Line;
use super::{Layout, Script, TimeBase};
use crate::perfdata::record::misc;
use crate::perfdata::{RawRecord, RecordType, SampleId};
use crate::view::header::clock::{NANOSECONDS, local_time};

const MISC_WIDTH: usize = 6;

/// What a worker remembers from line to line.
#[derive(Default)]
pub(super) struct Prefix {
    /// The time that relative times count from.
    base_time: Option<u64>,
    /// A second on the wall clock, and its text.
    date: Option<(u64, String)>,
}

impl Prefix {
    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, script: &Script<'_>, layout: &Layout, start: Start<'_>) {
        let (Start { comm, who, record }, fields) = (start, layout.fields);
        let is_terse = script.settings.latency_layout;
        if fields.contains(Fields::COMM) {
            match is_terse {
                true => out.padded(&comm[..comm.floor_char_boundary(8)], 8),
                false => out.padded(comm, if layout.has_chain && fields.contains(Fields::IP) { 0 } else { 16 }),
            }
            out.push(b' ');
        }
        if fields.contains(Fields::PID | Fields::TID) {
            out.decimal(who.pid, 7);
            out.push(b'/');
            let start = out.len();
            out.decimal(who.tid, 0);
            out.spaces((start + 7).saturating_sub(out.len()) + 1);
        } else if fields.intersects(Fields::PID | Fields::TID) {
            out.decimal(if fields.contains(Fields::PID) { who.pid } else { who.tid }, 7);
            out.push(b' ');
        }
        if fields.contains(Fields::CPU) {
            cpu(out, who.cpu, is_terse);
        }
        if fields.contains(Fields::MISC) {
            misc_letters(out, record);
        }
        if fields.contains(Fields::TOD) {
            self.time_of_day(out, script, who.time);
        }
        if fields.contains(Fields::TIME) {
            let time = self.relative(script.settings.time_base, who.time);
            out.decimal(time / NANOSECONDS, 5);
            fraction(out, time, script.settings.nanoseconds);
            out.text(": ");
        }
    }

    #[inline]
    fn relative(&mut self, base: TimeBase, time: u64) -> u64 {
        // Records that the recorder made up have no time.
        if base == TimeBase::Clock || time == 0 {
            return time;
        }
        let earlier = *self.base_time.get_or_insert(time);
        if base == TimeBase::Previous {
            self.base_time = Some(time);
        }
        time.saturating_sub(earlier)
    }

    fn time_of_day(&mut self, out: &mut Vec<u8>, script: &Script<'_>, time: u64) {
        let Some(clocks) = &script.session.header.features.clock_data else { return };
        let wall_time = clocks.wall_clock_ns.wrapping_add(time.wrapping_sub(clocks.clock_ns));
        let second = wall_time / NANOSECONDS;
        self.date.take_if(|(known, _)| *known != second);
        out.text(&self.date.get_or_insert_with(|| (second, local_time(second, "%F %T"))).1);
        fraction(out, wall_time, script.settings.nanoseconds);
        out.push(b' ');
    }
}

/// What the start of one line shows.
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub comm: &'a str,
    pub who: &'a SampleId,
    pub record: RawRecord<'a>,
}

#[inline]
fn fraction(out: &mut Vec<u8>, time: u64, in_nanoseconds: bool) {
    let nanoseconds = (time % NANOSECONDS) as u32;
    out.push(b'.');
    out.zero_padded(nanoseconds / 1000, 6);
    if in_nanoseconds {
        out.zero_padded(nanoseconds % 1000, 3);
    }
}

#[inline]
fn cpu(out: &mut Vec<u8>, cpu: i32, is_terse: bool) {
    if is_terse {
        out.decimal(cpu, 3);
        return out.push(b' ');
    }
    out.push(b'[');
    match cpu {
        0..1000 => out.zero_padded(cpu as u32, 3),
        _ => out.text(&format!("{cpu:03}")),
    }
    out.text("] ");
}

fn misc_letters(out: &mut Vec<u8>, record: RawRecord<'_>) {
    let end = out.len() + MISC_WIDTH;
    let has = |bit| record.misc & bit != 0;
    out.text(["", "K", "U", "H", "G", "g"][record.cpu_mode() as usize]);
    out.text(match record.kind {
        RecordType::MMAP | RecordType::MMAP2 if has(misc::MMAP_DATA) => "M",
        RecordType::COMM if has(misc::COMM_EXEC) => "E",
        RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE if has(misc::SWITCH_OUT) => {
            if has(misc::SWITCH_OUT_PREEMPT) {
                "Sp"
            } else {
                "S"
            }
        }
        _ => "",
    });
    out.resize(end, b' ');
}
