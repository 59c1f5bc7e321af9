//! Input that is not, or is no longer, a whole recording.

use std::io::Cursor;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rperf::perfdata::RecordType;
use rperf::perfdata::read::Recording;
use rperf::pipeline::{self, Plan, Session};
use rperf::profile::{Collector, EventMap, Spec};
use rperf::symbols::Library;

use super::forms::compress;
use super::{example, saved};
use crate::support::Scratch;
use crate::support::builder::Builder;

/// How many samples a profile of these bytes holds, and whether anything was said about damage.
fn read(bytes: &[u8]) -> anyhow::Result<(u64, bool)> {
    let Recording { header, blocks, warnings, .. } = Recording::from_stream(Box::new(Cursor::new(bytes.to_vec())))?;
    let settings =
        rperf::symbols::Settings { kallsyms: Some("/dev/null".into()), ignore_vmlinux: true, ..Default::default() };
    let library = Arc::new(Library::new(settings, &header, Default::default()));
    let session = Session::new(header, library)?;
    let spec = Spec::new(EventMap::separate(&session.header));
    let collector = Collector::new(&session, &spec).unwrap();
    let totals = pipeline::run(&session, blocks, &Plan::default(), &collector, |()| Ok(()))?.totals;
    let samples = collector.take().buckets().map(|bucket| bucket.weight.samples).sum();
    Ok((samples, totals.damage.is_some() || !warnings.take().is_empty()))
}

#[test]
fn a_file_cut_at_any_byte_gives_what_it_holds_with_a_warning() {
    let builder = example();
    let bytes = builder.file_bytes();
    let start = bytes.windows(builder.records.len()).position(|window| window == builder.records).unwrap();
    for length in 0..bytes.len() {
        let Ok((samples, has_warned)) = read(&bytes[..length]) else {
            assert!(length < start, "a cut at {length} lost everything");
            continue;
        };
        let whole = rperf::perfdata::RawRecord::all_in(&builder.records[..(length - start).min(builder.records.len())]);
        assert_eq!(samples, whole.filter(|record| record.kind == RecordType::SAMPLE).count() as u64, "cut at {length}");
        assert!(has_warned, "cut at {length}");
    }
    assert_eq!(read(&bytes).unwrap(), (10, false));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn changed_bytes_never_panic_or_invent_many_samples(
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), Just(0), Just(255)]), 1..8),
        form in 0..3,
    ) {
        let mut builder = example();
        if form == 2 {
            builder.records = compress(&builder.records, RecordType::COMPRESSED, 200);
        }
        let mut bytes = if form == 0 { builder.pipe_bytes() } else { builder.file_bytes() };
        for (place, value) in changes {
            let place = place.index(bytes.len());
            bytes[place] = value;
        }
        prop_assert!(read(&bytes).map_or(0, |(samples, _)| samples) < 100);
    }
}

#[test]
fn what_is_not_a_recording_is_named() {
    let scratch = Scratch::new();
    for (contents, cause) in [
        (&b""[..], "it is empty"),
        (b"#!/bin/sh\necho this is a script\n", "not a perf recording"),
        (b"2ELIFREP\0\0\0\0\0\0\0\x68", "big-endian"),
        (b"PERFFILE\x68\0\0\0\0\0\0\0", "version 1"),
        (b"PERFILE2\x68\0\0\0\0\0\0\0", "cut short"),
        (b"PERFILE2\x10\0\0\0\0\0\0\0", "no events"),
    ] {
        scratch.write("perf.data", contents);
        assert_eq!(scratch.rperf("report").fails_with(cause), 255);
    }
    scratch
        .shell("mkdir folder && mkfifo folder/data && timeout 20 $RPERF report -i folder")
        .fails_with("not a regular file");
}

#[test]
fn damage_ends_the_report_early_and_fails() {
    let mut builder = example();
    builder.records.extend([0; 64]);
    let run = saved(&builder).rperf("report");
    assert!(run.stdout.contains("# Samples: 10 "), "{}", run.stdout);
    run.fails_with("smaller than its own header");
}

#[test]
fn a_compression_bomb_is_refused() {
    let mut builder = Builder::new();
    let start = builder.records.len();
    builder.record(RecordType::TEXT_POKE, 0, &[&[0; 60_000]]);
    builder.records = compress(&builder.records[start..].repeat(8000), RecordType::COMPRESSED, usize::MAX);
    saved(&builder).shell("ulimit -v 3000000; RPERF_THREADS=2 $RPERF report").fails_with("over the limit");
}

#[test]
fn a_file_that_shrinks_while_it_is_read_is_an_error() {
    let scratch = saved(Builder::new().stack("main", 20_000));
    let recording = Recording::open(&scratch.path("perf.data")).unwrap();
    std::fs::File::options().write(true).open(scratch.path("perf.data")).unwrap().set_len(4096).unwrap();
    let error = recording.blocks.collect::<anyhow::Result<Vec<_>>>().unwrap_err();
    assert!(error.to_string().contains("shrank"), "{error}");
}

#[test]
fn script_prints_nothing_of_what_a_file_has_lost() {
    let scratch = saved(Builder::new().stack("main;read", 200_000));
    let dump = "cp perf.data copy; $RPERF report -D -i copy | { head -c 100000 >/dev/null; : >copy; cat >/dev/null; }";
    scratch.shell(dump).fails_with("shrank");
    let script = "{ $RPERF script -F comm,period 2>errors; echo $? >status; } |
        { head -c 1 >/dev/null; truncate -s 4096 perf.data; tail -n +2 | sort -u; }";
    assert_eq!(scratch.shell(script).ok().split_whitespace().collect::<Vec<_>>(), ["app", "1000"]);
    assert!(
        scratch.read("errors").contains("shrank") && scratch.read("status") == "255\n",
        "{}",
        scratch.read("errors")
    );
}

#[test]
fn records_are_whole_wherever_the_file_is_mapped() {
    let mut builder = Builder::new();
    for size in (0..400).map(|step| 8 * (step * 397 % 8000)) {
        builder.record(RecordType::TEXT_POKE, 0, &[&vec![0; size + 16]]).stack("main", 1);
    }
    assert!(builder.records.len() > 9 << 20);
    assert_eq!(read(&builder.file_bytes()).unwrap(), (400, false));
}
