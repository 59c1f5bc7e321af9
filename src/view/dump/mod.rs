//! `-D`: every record, as bytes and as fields.

mod records;
mod sample;
mod tool_records;

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

pub use self::records::describe;
use self::sample::RegisterNames;
pub use self::sample::named_registers;
use crate::perfdata::features::register_names;
use crate::perfdata::read::PIPE_HEADER_SIZE;
use crate::perfdata::{AttrFlags, CpuMode, Header, Record, RecordType, Sample, SampleId, SampleType};
use crate::pipeline::{Batch, Item, Plan, Session, Sink};
use crate::text::printable;
use crate::view::header::Hex;

/// As a sink, it is `report -D` without the totals.
pub struct Dump<'a> {
    session: &'a Session,
    file: String,
    /// The fields that any event has.
    fields: SampleType,
    registers: RegisterNames,
    /// The records that perf marks as of no use to the command.
    unhandled: &'static [RecordType],
}

impl<'a> Dump<'a> {
    pub fn new(session: &'a Session, path: &Path) -> Self {
        let header = &session.header;
        Self {
            session,
            file: if header.is_pipe { "pipe".into() } else { printable(path.as_os_str().as_encoded_bytes()).into() },
            fields: header.events.iter().map(|event| event.attr.sample_type).collect(),
            registers: register_names(session.arch),
            unhandled: &[RecordType::THREAD_MAP, RecordType::CPU_MAP],
        }
    }

    pub fn for_script(self, is_sorted: bool) -> Self {
        Self { unhandled: if is_sorted { &[] } else { &[RecordType::FINISHED_ROUND] }, ..self }
    }

    pub fn plan(header: &Header) -> Plan {
        let has_counters = header.events.iter().any(|event| event.attr.sample_type.contains(SampleType::READ));
        Plan {
            // What a compressed record holds is shown in its place.
            wants: |kind| !matches!(kind, RecordType::COMPRESSED | RecordType::COMPRESSED2),
            merge_deferred: false,
            most_workers: if has_counters { 1 } else { usize::MAX },
            ..Plan::default()
        }
    }

    /// A sample with counter values comes once per counter. `previous` remembers it, so that it is dumped once.
    pub fn print(&self, out: &mut String, item: &Item<'_>, previous: &mut Vec<u8>) -> Result<()> {
        let record = item.record;
        if record.kind != RecordType::SAMPLE {
            return self.record(out, item, None);
        }
        let sample = Sample::parse(item.attr, record).map_err(|_| item.damaged())?;
        if !item.attr.sample_type.contains(SampleType::READ) || previous != record.bytes {
            record.bytes.clone_into(previous);
            self.record(out, item, Some(sample))?;
        }
        let absent = if sample.cpu_mode() == CpuMode::Hypervisor { "[hypervisor]" } else { "<not found>" };
        let dso = item.leaf(&sample).mapping.map_or(absent, |mapping| mapping.dso.long_name());
        Ok(writeln!(out, " ... thread: {}:{}\n ...... dso: {dso}", item.thread.comm, item.thread.tid)?)
    }

    fn record(&self, out: &mut String, item: &Item<'_>, sample: Option<Sample<'_>>) -> Result<()> {
        let (header, record) = (&self.session.header, item.record);
        let offset = Hex(item.file_offset().saturating_sub(if header.is_pipe { PIPE_HEADER_SIZE } else { 0 }));
        let size = record.bytes.len();
        writeln!(out, "\n{offset}@{} [{size:#x}]: event: {}", self.file, record.kind.0)?;
        writeln!(out, ".\n. ... raw event: size {size} bytes")?;
        for (line, bytes) in record.bytes.chunks(16).enumerate() {
            write!(out, ".  {:04x}: ", line * 16)?;
            bytes_and_text(out, bytes, 16);
            out.push('\n');
        }
        out.push('\n');

        let who = match sample {
            Some(sample) => Some(sample.who),
            None if record.kind == RecordType::ATTR || !item.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) => None,
            None if record.kind.is_from_kernel() => Some(item.sample_id()?),
            None => Some(SampleId { cpu: 0, ..SampleId::default() }),
        };
        self.moment(out, who)?;
        write!(out, "{offset} [{size:#x}]: ")?;
        match (sample, record.parse()) {
            (Some(sample), _) => {
                out.push_str("PERF_RECORD_SAMPLE");
                Ok(sample::describe(out, item, &sample, &self.registers)?)
            }
            (_, Ok(Record::DeferredCallchain { cookie, addresses })) => {
                let who = who.unwrap_or_default();
                write!(out, "PERF_RECORD_CALLCHAIN_DEFERRED(IP, {:#x}): ", record.misc)?;
                writeln!(out, "{}/{}: {}", who.pid, who.tid, Hex(cookie))?;
                Ok(sample::chain(out, addresses)?)
            }
            (_, parsed) => {
                let is_unhandled = self.unhandled.contains(&record.kind);
                match parsed {
                    Ok(Record::Lost { .. }) => out.push_str("PERF_RECORD_LOST"),
                    _ if record.kind == RecordType::FINISHED_ROUND && is_unhandled => {
                        out.push_str("PERF_RECORD_FINISHED_ROUND")
                    }
                    _ => describe(out, item)?,
                }
                tool_records::describe(out, header, item).map_err(|_| item.damaged())?;
                Ok(out.write_str(if is_unhandled { ": unhandled!\n" } else { "" })?)
            }
        }
    }

    fn moment(&self, out: &mut String, who: Option<SampleId>) -> std::fmt::Result {
        let Some(who) = who else { return out.write_str("-1 -1 ") };
        if self.fields.contains(SampleType::CPU) {
            write!(out, "{} ", who.cpu as u32)?;
        }
        if self.fields.contains(SampleType::TIME) {
            write!(out, "{} ", who.time)?;
        }
        Ok(())
    }
}

/// One line of a hex dump that has room for `width` bytes.
pub fn bytes_and_text(out: &mut String, bytes: &[u8], width: usize) {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value & 15)]);
    bytes.iter().for_each(|&byte| out.extend([' ', digit(byte >> 4), digit(byte)]));
    out.extend(std::iter::repeat_n(' ', 3 * (width - bytes.len()) + 2));
    out.extend(bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '.' }));
    out.extend(std::iter::repeat_n(' ', width - bytes.len()));
}

impl Sink for Dump<'_> {
    type Worker = Vec<u8>;
    type Output = Vec<u8>;

    fn worker(&self) -> Vec<u8> {
        Vec::new()
    }

    fn process(&self, previous: &mut Vec<u8>, batch: &Batch<'_>) -> Result<Vec<u8>> {
        let mut text = String::new();
        batch.items().try_for_each(|item| self.print(&mut text, &item, previous))?;
        Ok(text.into_bytes())
    }
}
