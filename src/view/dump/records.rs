//! What perf prints for a record other than a sample, after `PERF_RECORD_` and the record's name.

use std::fmt::Write;

use anyhow::Result;

use crate::perfdata::bytes::Cursor;
use crate::perfdata::record::{Mmap, misc};
use crate::perfdata::{CpuMode, RawRecord, Record, RecordType};
use crate::pipeline::Item;
use crate::text::{printable, until_nul};
use crate::view::header::Hex;

const NAMESPACES: [&str; 7] = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"];

/// Appends the record's name and contents. It ends the line, unless there is nothing to say of such a record.
pub fn describe(out: &mut String, item: &Item<'_>) -> Result<()> {
    write!(out, "PERF_RECORD_{}", item.record.kind.name().unwrap_or("UNKNOWN"))?;
    contents(out, item).map_err(|_| item.damaged())
}

fn contents(out: &mut String, item: &Item<'_>) -> Result<()> {
    let record = item.record;
    match record.parse()? {
        Record::Mmap(mmap) => mapping(out, record, &mmap)?,
        Record::Comm { pid, tid, name, is_exec } => {
            writeln!(out, "{}: {}:{pid}/{tid}", if is_exec { " exec" } else { "" }, printable(name))?;
        }
        Record::Fork(task) | Record::Exit(task) => {
            writeln!(out, "({}:{}):({}:{})", task.pid, task.tid, task.parent_pid, task.parent_tid)?;
        }
        Record::Lost { count, .. } => writeln!(out, " lost {count}")?,
        Record::Ksymbol { address, length, kind, is_removed, name } => {
            let (flags, name) = (u8::from(is_removed), printable(name));
            writeln!(out, " addr {address:x} len {length} type {kind} flags {flags:#x} name {name}")?;
        }
        Record::Cgroup { id, path } => writeln!(out, " cgroup: {id} {}", printable(path))?,
        _ => undecoded(out, item)?,
    }
    Ok(())
}

/// The records that change no sample's meaning, and so have no [`Record`].
fn undecoded(out: &mut String, item: &Item<'_>) -> Result<()> {
    let (record, mut body) = (item.record, Cursor(item.record.body()));
    let has = |bit| record.misc & bit != 0;
    let direction = match (has(misc::SWITCH_OUT), has(misc::SWITCH_OUT_PREEMPT)) {
        (false, _) => "IN",
        (true, false) => "OUT",
        (true, true) => "OUT preempt",
    };
    match record.kind {
        RecordType::SWITCH => writeln!(out, " {direction:11}")?,
        RecordType::SWITCH_CPU_WIDE => {
            let other = if has(misc::SWITCH_OUT) { "next" } else { "prev" };
            writeln!(out, " {direction:11}  {other} pid/tid: {:5}/{:<5}", body.i32()?, body.i32()?)?;
        }
        RecordType::NAMESPACES => namespaces(out, body)?,
        RecordType::BPF_EVENT => writeln!(out, " type {}, flags {}, id {}", body.u16()?, body.u16()?, body.u32()?)?,
        RecordType::TEXT_POKE => text_poke(out, item, body)?,
        RecordType::AUX => {
            let (offset, size, flags) = (body.u64()?, body.u64()?, body.u64()?);
            let letters = "TOPC".chars().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
            let letters: String = letters.map(|(_, letter)| letter).collect();
            writeln!(out, " offset: {} size: {} flags: {} [{letters}]", Hex(offset), Hex(size), Hex(flags))?;
        }
        RecordType::ITRACE_START => writeln!(out, " pid: {} tid: {}", body.u32()?, body.u32()?)?,
        RecordType::AUX_OUTPUT_HW_ID => writeln!(out, " hw_id: {}", Hex(body.u64()?))?,
        RecordType::FINISHED_ROUND => writeln!(out)?,
        _ => {}
    }
    Ok(())
}

fn mapping(out: &mut String, record: RawRecord<'_>, mmap: &Mmap<'_>) -> std::fmt::Result {
    write!(out, " {}/{}: [{}({}) @ {}", mmap.pid, mmap.tid, Hex(mmap.start), Hex(mmap.length), Hex(mmap.offset))?;
    let letter = |bit: i32, letter| if mmap.protection & bit as u32 == 0 { '-' } else { letter };
    if record.kind == RecordType::MMAP {
        write!(out, "]: {}", if record.misc & misc::MMAP_DATA == 0 { 'x' } else { 'r' })?;
    } else {
        let inode = mmap.inode;
        match record.misc & misc::MMAP_BUILD_ID {
            0 => write!(out, " {:02x}:{:02x} {} {}]: ", inode.major, inode.minor, inode.number, inode.generation)?,
            _ => write!(out, " <{}>]: ", mmap.build_id.map(|id| id.to_string()).unwrap_or_default())?,
        }
        out.extend([letter(libc::PROT_READ, 'r'), letter(libc::PROT_WRITE, 'w'), letter(libc::PROT_EXEC, 'x')]);
        out.push(if mmap.flags & libc::MAP_SHARED as u32 == 0 { 'p' } else { 's' });
    }
    writeln!(out, " {}", printable(until_nul(mmap.path)))
}

fn namespaces(out: &mut String, mut body: Cursor<'_>) -> Result<()> {
    let (pid, tid, count) = (body.i32()?, body.i32()?, body.u64()?);
    write!(out, " {pid}/{tid} - nr_namespaces: {count}\n\t\t[")?;
    for index in 0..count {
        let separator = match index {
            0 => "",
            _ if index % 4 == 0 => ", \n\t\t ",
            _ => ", ",
        };
        let name = NAMESPACES.get(index as usize).unwrap_or(&"UNKNOWN");
        write!(out, "{separator}{index}/{name}: {}/{}", body.u64()?, Hex(body.u64()?))?;
    }
    Ok(writeln!(out, "]")?)
}

fn text_poke(out: &mut String, item: &Item<'_>, mut body: Cursor<'_>) -> Result<()> {
    let (address, old_size, new_size) = (body.u64()?, body.u16()?, body.u16()?);
    write!(out, " {address:x} ")?;
    let frame = item.frame(address, CpuMode::Kernel, 0);
    if let Some(symbol) = frame.symbol() {
        write!(out, "{}+{:#x}", symbol.name(), frame.offset.wrapping_sub(symbol.start))?;
    }
    writeln!(out, " old len {old_size} new len {new_size}")?;
    for (age, size) in [("Old", old_size), ("New", new_size)] {
        for line in body.bytes(size.into())?.chunks(16) {
            write!(out, "            {age} bytes:")?;
            line.iter().try_for_each(|byte| write!(out, " {byte:02x}"))?;
            out.push('\n');
        }
    }
    Ok(())
}
