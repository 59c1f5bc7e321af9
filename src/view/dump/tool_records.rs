//! The contents of the records that only a dump shows, most of which come from the recorder.

use std::fmt::Write;

use anyhow::{Result, bail};

use super::sample::read_values;
use crate::perfdata::bytes::{Cursor, Word};
use crate::perfdata::sample::ReadValues;
use crate::perfdata::{Attr, Header, RecordType};
use crate::pipeline::Item;
use crate::text::{format_cpu_list, printable, until_nul};
use crate::view::header::{Hex, attr_suffix, print_feature};

/// Appends what follows the record's name.
pub(super) fn describe(out: &mut String, header: &Header, item: &Item<'_>) -> Result<()> {
    let mut body = Cursor(item.record.body());
    match item.record.kind {
        RecordType::LOST => writeln!(out, ": id:{}: lost:{}", body.u64()?, body.u64()?)?,
        RecordType::LOST_SAMPLES => writeln!(out, ": id:{}: lost samples :{}", item.sample_id()?.id, body.u64()?)?,
        RecordType::READ => {
            write!(out, ": {} {} {} ", body.i32()?, body.i32()?, item.event.name)?;
            read_record(out, item.attr, ReadValues::parse(item.attr.read_format, &mut body)?)?;
        }
        RecordType::ATTR => {
            let attr = Attr::from_bytes(body.bytes(Attr::from_bytes(body.0).size.into())?);
            let name = header.events.iter().find(|event| event.attr == attr).map_or("", |event| &event.name);
            out.push_str(&attr_suffix(&attr, name, &header.features.pmu_mappings));
        }
        RecordType::FEATURE if body.0.len() <= 8 => out.push('\n'),
        RecordType::FEATURE => {
            let (bit, mut text) = (body.u64()? as u32, Vec::new());
            if header.features.lists(bit) {
                print_feature(&mut text, header, bit)?;
            }
            write!(out, ", {}", String::from_utf8(text)?)?;
        }
        RecordType::ID_INDEX => {
            let count = body.u64()?;
            writeln!(out, " nr: {count}")?;
            for [id, index, cpu, tid] in body.slice::<[Word; 4]>(count)? {
                writeln!(out, " ... id: {id}  idx: {index}  cpu: {}  tid: {}", cpu.get() as i64, tid.get() as i64)?;
            }
        }
        RecordType::AUXTRACE_INFO => writeln!(out, " type: {}", body.u32()?)?,
        RecordType::AUXTRACE => {
            write!(out, " size: {}  offset: {}  ref: {}", Hex(body.u64()?), Hex(body.u64()?), Hex(body.u64()?))?;
            writeln!(out, "  idx: {}  tid: {}  cpu: {}", body.u32()?, body.i32()?, body.i32()?)?;
        }
        RecordType::THREAD_MAP => {
            let count = body.u64()?;
            let threads = body.slice::<[Word; 3]>(count)?.iter().map(|[tid, ..]| (tid.get() as i32).to_string());
            let plural = if count > 1 { "s" } else { "" };
            writeln!(out, " nr: {count} thread{plural}: {}", threads.collect::<Vec<_>>().join(", "))?;
        }
        RecordType::CPU_MAP => writeln!(out, ": {}", cpu_map(body)?)?,
        RecordType::EVENT_UPDATE => {
            let what = body.u64()?;
            write!(out, "\n... id:    {}\n... ", body.u64()?)?;
            match what {
                0 => writeln!(out, "unit:  {}", printable(until_nul(body.0)))?,
                1 => writeln!(out, "scale: {:.6}", f64::from_bits(body.u64()?))?,
                2 => writeln!(out, "name:  {}", printable(until_nul(body.0)))?,
                3 => writeln!(out, "{}", cpu_map(body)?)?,
                _ => writeln!(out, "unknown type")?,
            }
        }
        RecordType::TIME_CONV => time_conversion(out, body)?,
        RecordType::FINISHED_INIT => writeln!(out, ": unhandled!")?,
        _ => {}
    }
    Ok(())
}

fn read_record(out: &mut String, attr: &Attr, values: ReadValues<'_>) -> std::fmt::Result {
    use crate::perfdata::ReadFormat as F;
    let Some(counter) = values.iter().next().filter(|_| !attr.read_format.contains(F::GROUP)) else {
        out.push('\n');
        return read_values(out, attr.read_format, values);
    };
    writeln!(out, "{}", counter.value)?;
    let fields = [
        (F::TOTAL_TIME_ENABLED, "time enabled", counter.time_enabled),
        (F::TOTAL_TIME_RUNNING, "time running", counter.time_running),
        (F::ID, "id", counter.id),
        (F::LOST, "lost", counter.lost),
    ];
    let mut present = fields.into_iter().filter(|(field, ..)| attr.read_format.contains(*field));
    present.try_for_each(|(_, label, value)| writeln!(out, "... {label:12} : {value}"))
}

/// A set of CPUs: listed, as a mask, or as a range. The list may stand for "any CPU" with -1.
fn cpu_map(mut body: Cursor<'_>) -> Result<String> {
    const ANY: u16 = u16::MAX;
    let cpus: Vec<u32> = match body.u16()? {
        0 => {
            let listed = (0..body.u16()?).map(|_| body.u16()).collect::<Result<Vec<_>, _>>()?;
            if listed == [ANY] {
                return Ok("-1".to_owned());
            }
            listed.into_iter().map(u32::from).collect()
        }
        1 => {
            let (count, word_size) = (body.u16()?, body.u16()?);
            let _padding = body.bytes(if word_size == 8 { 4 } else { 0 })?;
            let mask = body.bytes(u64::from(count) * u64::from(word_size))?;
            (0..mask.len() as u32 * 8).filter(|cpu| mask[*cpu as usize / 8] >> (cpu % 8) & 1 != 0).collect()
        }
        2 => {
            let (_has_any, first, last) = (body.u16()?, body.u16()?, body.u16()?);
            (first.into()..=last.into()).collect()
        }
        form => bail!("unknown form {form}"),
    };
    Ok(format_cpu_list(&cpus))
}

fn time_conversion(out: &mut String, mut body: Cursor<'_>) -> Result<()> {
    writeln!(out, "\n... Time Shift      {}\n... Time Multiplier {}", body.u64()?, body.u64()?)?;
    writeln!(out, "... Time Zero       {}", body.u64()?)?;
    if !body.0.is_empty() {
        writeln!(out, "... Time Cycles     {}\n... Time Mask       {}", body.u64()?, Hex(body.u64()?))?;
        let [has_zero, is_short] = body.read::<[u8; 2]>()?;
        writeln!(out, "... Cap Time Zero   {has_zero}\n... Cap Time Short  {is_short}")?;
    }
    Ok(writeln!(out, ": unhandled!")?)
}
