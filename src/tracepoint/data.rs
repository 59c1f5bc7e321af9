//! Tracing data: the part of a recording that describes its tracepoints.
//!
//! ```text
//! magic, version\0, u8 big-endian, u8 size of long, u32 page size
//! header_page\0 u64-sized text, header_event\0 u64-sized text
//! u32 count of the tracers' own formats, each u64-sized
//! u32 count of systems, each: name\0, u32 count of formats, each u64-sized
//! u32-sized kallsyms, u32-sized printk formats, and from version 0.6 u64-sized command names
//! ```

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hashbrown::HashMap;

use super::format::Format;
use super::kernel::Kernel;
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::sys::tracefs::{Tracefs, Tracepoint};

const MAGIC: &[u8] = b"\x17\x08Dtracing";
/// The system of the tracers' own events, which has a section to itself.
const FTRACE: &str = "ftrace";

/// The formats of a recording's tracepoints. Each is parsed on first use.
#[derive(Default)]
pub struct Formats(HashMap<u64, Format>);

impl Formats {
    pub fn parse(tracing_data: &[u8]) -> Result<Self> {
        let mut cursor = Cursor(tracing_data.strip_prefix(MAGIC).context("the tracing data has no valid signature")?);
        let damaged = "the tracing data is damaged";
        cursor.c_string().context(damaged)?;
        let [big_endian, long_size, ..] = cursor.read::<[u8; 6]>().context(damaged)?;
        ensure!(big_endian == 0, "the tracing data is from a big-endian machine");
        Self::parse_sections(cursor, long_size).context(damaged)
    }

    fn parse_sections(mut cursor: Cursor<'_>, user_long_size: u8) -> Result<Self, Truncated> {
        cursor.c_string()?;
        let header_page = sized(&mut cursor)?;
        cursor.c_string()?;
        sized(&mut cursor)?;
        let mut texts = Vec::new();
        for _ in 0..cursor.u32()? {
            texts.push((FTRACE.as_bytes(), sized(&mut cursor)?));
        }
        for _ in 0..cursor.u32()? {
            let system = cursor.c_string()?;
            for _ in 0..cursor.u32()? {
                texts.push((system, sized(&mut cursor)?));
            }
        }
        let kallsyms_size = cursor.u32()?;
        cursor.bytes(kallsyms_size.into())?;
        let strings_size = cursor.u32()?;
        let kernel = Arc::new(Kernel::new(header_page, user_long_size, cursor.bytes(strings_size.into())?));
        let formats = texts.into_iter().filter_map(|(system, text)| Format::new(system, text, &kernel));
        Ok(Self(formats.map(|format| (format.id(), format)).collect()))
    }

    /// The format of the event whose `config` is `id`.
    pub fn get(&self, id: u64) -> Option<&Format> {
        self.0.get(&id)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Format> {
        self.0.values()
    }
}

fn sized<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8], Truncated> {
    let size = cursor.u64()?;
    cursor.bytes(size)
}

/// Describes the running kernel's tracepoints, each given by its event's `config` and name.
/// A name such as `sched:sched_switch` only saves a search: any other is fine.
pub fn tracing_data<'a>(events: impl IntoIterator<Item = (u64, &'a str)>) -> Result<Vec<u8>> {
    let tracefs = Tracefs::find()?;
    let (mut tracepoints, mut unnamed) = (Vec::new(), Vec::new());
    for (id, name) in events {
        let mut parts = name.split([':', '/']).map(str::to_owned);
        let named = parts.next().zip(parts.next()).map(|(system, name)| Tracepoint { system, name });
        match named.filter(|tracepoint| tracefs.id(tracepoint).ok() == Some(id)) {
            Some(tracepoint) => tracepoints.push(tracepoint),
            None => unnamed.push(id),
        }
    }
    tracepoints.extend(tracefs.with_ids(&unnamed)?);
    tracepoints.sort();
    tracepoints.dedup();

    let page_size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?.context("the page size is unknown")?;
    let mut data = [MAGIC, b"0.6\0", &[0, size_of::<usize>() as u8], &(page_size as u32).to_le_bytes()].concat();
    for header in ["header_page", "header_event"] {
        data.extend(header.bytes().chain([0]));
        push_sized(&mut data, &tracefs.read(&format!("events/{header}"))?);
    }
    let push_formats = |data: &mut Vec<u8>, tracepoints: &[Tracepoint]| -> Result<()> {
        data.extend((tracepoints.len() as u32).to_le_bytes());
        tracepoints.iter().try_for_each(|tracepoint| tracefs.format(tracepoint).map(|text| push_sized(data, &text)))
    };
    let (own, others): (Vec<_>, Vec<_>) = tracepoints.into_iter().partition(|tracepoint| tracepoint.system == FTRACE);
    push_formats(&mut data, &own)?;
    let systems: Vec<_> = others.chunk_by(|one, other| one.system == other.system).collect();
    data.extend((systems.len() as u32).to_le_bytes());
    for system in systems {
        data.extend(system[0].system.bytes().chain([0]));
        push_formats(&mut data, system)?;
    }
    // Kernel symbols and command names come from the recording's other parts.
    data.extend(0u32.to_le_bytes());
    let strings = tracefs.read("printk_formats").unwrap_or_default();
    data.extend((strings.len() as u32).to_le_bytes());
    data.extend(strings);
    push_sized(&mut data, &[]);
    Ok(data)
}

fn push_sized(data: &mut Vec<u8>, bytes: &[u8]) {
    data.extend((bytes.len() as u64).to_le_bytes());
    data.extend(bytes);
}
