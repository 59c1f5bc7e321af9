//! Every format of the running kernel, also those whose events are hard to cause.

use rperf::sys::tracefs::Tracefs;
use rperf::tracepoint::{Format, Formats, tracing_data};

use super::{SYSTEMS, assert_same_events};
use crate::support::Scratch;

fn running_kernels(wanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let tracefs = Tracefs::find().unwrap();
    let tracepoints = tracefs.tracepoints().unwrap().into_iter().filter(|tracepoint| wanted(&tracepoint.system));
    let events: Vec<_> =
        tracepoints.map(|tracepoint| (tracefs.id(&tracepoint).unwrap(), tracepoint.to_string())).collect();
    tracing_data(events.iter().map(|(id, name)| (*id, name.as_str()))).unwrap()
}

#[test]
fn nearly_all_compile() {
    let formats = Formats::parse(&running_kernels(|_| true)).unwrap();
    let fallbacks: Vec<&Format> = formats.iter().filter(|format| format.fallback_reason().is_some()).collect();
    for format in &fallbacks {
        println!("{}:{}: {}", format.system(), format.name(), format.fallback_reason().unwrap());
        assert!(!SYSTEMS.contains(&format.system()));
    }
    println!("{} of {} fall back", fallbacks.len(), formats.iter().count());
    assert!(fallbacks.len() * 20 < formats.iter().count());
}

/// A payload whose numbers count up from `seed`, and whose strings and arrays hold a word.
fn payload(format: &Format, seed: u8) -> Vec<u8> {
    let end = format.fields().last().map_or(8, |last| last.offset + last.size);
    let mut payload = [&(format.id() as u16).to_le_bytes()[..], &vec![0; end - 2], b"word\0"].concat();
    for (index, field) in format.fields().iter().enumerate() {
        if field.number(&payload).is_some() {
            // No bit 6 or 7, so that it is the same number with or without a sign.
            payload[field.offset] = seed.wrapping_mul(index as u8 + 1) % if field.type_name == "bool" { 2 } else { 64 };
        } else if field.bytes(&payload).is_empty() && field.size == 4 {
            payload[field.offset..][..4].copy_from_slice(&(5 << 16 | end as u32).to_le_bytes());
        } else if field.size > 4 {
            payload[field.offset..][..4].copy_from_slice(b"word");
        }
    }
    payload
}

fn record(kind: u32, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &[0, 0], &(body.len() as u16 + 8).to_le_bytes(), body].concat()
}

/// A recording in pipe form, with a few samples of each format.
fn recording(mut data: Vec<u8>) -> Vec<u8> {
    let formats = Formats::parse(&data).unwrap();
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let (tracepoint_attr, identifier_tid_raw) = (64 << 32 | 2, 1 << 16 | 1 << 1 | 1 << 10);
    let mut file = [b"PERFILE2".to_vec(), words(&[16])].concat();
    for format in formats.iter() {
        file.extend(record(
            64,
            &words(&[tracepoint_attr, format.id(), 1, identifier_tid_raw, 0, 0, 0, 0, format.id()]),
        ));
    }
    data.resize(data.len().next_multiple_of(8), 0);
    file.extend([record(66, &words(&[data.len() as u64])), data].concat());
    for (format, seed) in formats.iter().flat_map(|format| [0, 1, 7].map(|seed| (format, seed))) {
        let mut raw = payload(format, seed);
        raw.resize((raw.len() + 4).next_multiple_of(8) - 4, 0);
        file.extend(record(
            9,
            &[words(&[format.id(), 1 << 32 | 1]), (raw.len() as u32).to_le_bytes().into(), raw].concat(),
        ));
    }
    file
}

#[test]
fn made_up_events_print_as_in_perf() {
    let scratch = Scratch::new();
    scratch.write("perf.data", recording(running_kernels(|system| SYSTEMS.contains(&system))));
    let arguments = "script -i perf.data -F trace:event,trace";
    let text = scratch.rperf(arguments).ok();
    assert!(text.contains("sched:sched_switch: prev_comm=word prev_pid=2 ") && !text.contains("[FAILED"));
    assert_same_events(&scratch.perf(arguments).ok(), &text);
}
