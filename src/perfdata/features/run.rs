//! Features that describe the run: its events, binaries, clocks and compression.

use super::codec::{Codec, STRING_ALIGNMENT, read, read_many, sequences, write_many, write_padded};
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::perfdata::record::{misc, write_record};
use crate::perfdata::{Attr, BuildId, CpuMode, EventDesc, RawRecord, RecordType};
use crate::text::until_nul;

sequences! {
    /// Consecutive events that were scheduled together.
    Group {
        /// [`Group::ANONYMOUS`] unless the user named it.
        name: String,
        /// The index of its first event.
        leader: u32,
        /// How many events it has, the leader included.
        members: u32,
    }

    /// In nanoseconds.
    SampleTimes {
        first: u64,
        last: u64,
    }

    Compression {
        version: u32,
        /// 1 is zstd.
        kind: u32,
        level: u32,
        ratio: u32,
        /// The most that one record decompresses to. perf sizes its buffer by it.
        ring_size: u32,
    }

    /// One moment on the wall clock and on the samples' clock.
    ClockData {
        /// Always 1.
        version: u32,
        clockid: u32,
        wall_clock_ns: u64,
        clock_ns: u64,
    }

    /// `e_machine` and `e_flags`, as in an ELF header.
    ElfMachine {
        machine: u32,
        flags: u32,
    }
}

impl Group {
    pub const ANONYMOUS: &str = "{anon_group}";
}

/// The build id of a binary that had samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildIdEntry {
    /// -1 for the host, or else a guest's process.
    pub pid: i32,
    pub mode: CpuMode,
    pub id: BuildId,
    /// As it is on disk, so not yet printable.
    pub path: Vec<u8>,
}

impl BuildIdEntry {
    /// `None` if the id is empty.
    pub(super) fn parse(record: RawRecord<'_>) -> Result<Option<Self>, Truncated> {
        let mut body = Cursor(record.body());
        let pid = body.i32()?;
        let [id @ .., size, _, _, _] = body.read::<[u8; 24]>()?;
        let size = if record.misc & misc::BUILD_ID_SIZE == 0 { id.len() } else { id.len().min(size.into()) };
        let path = until_nul(body.0).to_vec();
        Ok(BuildId::new(&id[..size]).map(|id| Self { pid, mode: record.cpu_mode(), id, path }))
    }

    /// Appends it as a BUILD_ID record, which is also its form in the feature section.
    pub fn write(&self, out: &mut Vec<u8>) {
        write_record(out, RecordType::BUILD_ID, self.mode as u16 | misc::BUILD_ID_SIZE, |out| {
            let (id, mut field) = (self.id.as_bytes(), [0; 24]);
            field[..id.len()].copy_from_slice(id);
            field[BuildId::MAX_SIZE] = id.len() as u8;
            self.pid.write(out);
            out.extend_from_slice(&field);
            write_padded(&self.path, STRING_ALIGNMENT, out);
            // Keeps a pipe's records aligned.
            out.extend_from_slice(&[0; 4]);
        });
    }
}

pub(super) fn read_events(input: &mut Cursor<'_>) -> Result<Vec<EventDesc>, Truncated> {
    let (count, attr_size) = (input.u32()?, input.u32()?);
    let events = (0..count).map(|_| {
        let (attr, id_count) = (Attr::from_bytes(input.bytes(attr_size.into())?), input.u32()?);
        Ok(EventDesc { attr, name: read(input)?, ids: read_many(input, id_count.into())? })
    });
    events.collect()
}

pub(super) fn write_events(events: &[EventDesc], out: &mut Vec<u8>) {
    let attr_size = events.iter().map(|event| event.attr.smallest_size()).max().unwrap_or_default();
    write_many(&[events.len() as u32, attr_size as u32], out);
    for event in events {
        out.extend_from_slice(&event.attr.to_bytes(attr_size));
        (event.ids.len() as u32).write(out);
        event.name.write(out);
        write_many(&event.ids, out);
    }
}
