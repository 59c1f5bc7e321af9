//! Every way of storing the same records gives the same report.

use std::io::Write;

use rperf::perfdata::RecordType;
use rperf::perfdata::read::Recording;
use rperf::perfdata::record::write_record;

use super::{example, rows, saved};
use crate::support::assert_same_text;

/// One unending frame, in records that end anywhere inside those they hold.
pub fn compress(records: &[u8], kind: RecordType, piece: usize) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    let mut out = Vec::new();
    for piece in records.chunks(piece) {
        encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
        for data in std::mem::take(encoder.get_mut()).chunks(60_000) {
            write_record(&mut out, kind, 0, |out| {
                let is_padded = kind == RecordType::COMPRESSED2;
                out.extend(is_padded.then_some((data.len() as u64).to_le_bytes()).into_iter().flatten());
                out.extend(data);
                out.extend(std::iter::repeat_n(0, if is_padded { data.len().wrapping_neg() % 8 } else { 0 }));
            });
        }
    }
    out
}

#[test]
fn pipes_compression_and_directories_read_alike() {
    let mut builder = example();
    // More than a block, so that records straddle reads.
    builder.stack("main;walk", 9000).record(RecordType(200), 0, &[b"unknown"]).stack("main", 1);
    let (scratch, plain) = (saved(&builder), builder.records.clone());
    let expected = rows(&scratch, "-n");
    assert_eq!(expected.len(), 4);

    scratch.write("pipe.data", builder.pipe_bytes());
    assert_eq!(rows(&scratch, "-n --children -i pipe.data"), expected);
    for file in ["pipe.data", "perf.data"] {
        let piped = scratch.shell(&format!("cat {file} | $RPERF report --children --kallsyms kallsyms")).ok();
        assert_eq!(piped, scratch.rperf("report --kallsyms kallsyms").ok());
    }
    for (kind, piece) in [(RecordType::COMPRESSED, 777), (RecordType::COMPRESSED2, usize::MAX)] {
        builder.records = compress(&plain, kind, piece);
        scratch.write("zstd.data", builder.file_bytes());
        assert_eq!(rows(&scratch, "-n -i zstd.data"), expected);
    }
    builder.records.clear();
    scratch.write("folder/data", builder.file_bytes());
    scratch.write("folder/data.0", "");
    scratch.write("folder/data.1", plain);
    assert_eq!(rows(&scratch, "-n -i folder"), expected);
    std::fs::remove_file(scratch.path("folder/data.0")).unwrap();
    let partial = scratch.rperf("report -i folder --kallsyms kallsyms");
    assert!(partial.stderr.contains("data.0 is missing") && partial.stdout.contains("walk"), "{}", partial.stderr);

    let after_prefix =
        "{ echo skip; cat perf.data; } >joined; { read -r _; $RPERF report -i - --kallsyms kallsyms; } <joined";
    assert_eq!(scratch.shell(after_prefix).ok(), scratch.rperf("report --kallsyms kallsyms").ok());
}

#[test]
fn hardware_trace_is_skipped_with_one_notice() {
    let mut builder = example();
    for _ in 0..2 {
        builder.record(RecordType::AUXTRACE, 0, &[&300_000_u64.to_le_bytes(), &[0; 32]]).records.extend([9; 300_000]);
    }
    builder.stack("main;last", 10);
    let run = saved(&builder).rperf("report --kallsyms kallsyms --no-itrace");
    assert_eq!(run.stderr.matches("hardware trace").count(), 1);
    assert!(run.ok().contains("50.00%    50.00%  app      [kernel.kallsyms]  [k] last"));
}

#[test]
fn the_files_of_a_directory_are_read_side_by_side_and_in_order() {
    let (mut builder, mut parts) = (example(), [const { Vec::new() }; 3]);
    let start = std::mem::take(&mut builder.records);
    let mut whole = start.clone();
    // A thread is renamed in one file and sampled in another. One of those records comes at the end of its file.
    for turn in 0..60 {
        let name = std::mem::take(&mut builder.comm(format!("turn{turn}").as_bytes()).records);
        let samples = std::mem::take(&mut builder.stack("main;walk", 1000).records);
        whole.extend([&name[..], &samples].concat());
        parts[if turn == 40 { 2 } else { (turn + 1) % 2 }].extend(name);
        parts[turn % 2].extend(samples);
    }
    let late = std::mem::take(&mut parts[2]);
    parts[1].extend(late);
    builder.records = whole;
    let scratch = saved(&builder);
    builder.records = start;
    scratch.write("folder/data", builder.file_bytes());
    (0..).zip(&parts).for_each(|(number, part)| _ = scratch.write(&format!("folder/data.{number}"), part));
    let script = |name: &str| scratch.rperf(&format!("script -G -F comm,time -i {name}"));
    let expected = script("perf.data").ok();
    assert_same_text("the directory", &expected, &script("folder").ok());

    let blocks = Recording::open(&scratch.path("folder")).unwrap().blocks;
    let mut promises: Vec<u64> = blocks.filter_map(|block| block.unwrap().complete_before).collect();
    promises.retain(|time| (1..u64::MAX).contains(time));
    assert!(promises.len() > 2 && promises.is_sorted(), "{promises:?}");

    // Damage in one file costs nothing of the others.
    scratch.write("folder/data.2", [0; 8]);
    let run = script("folder");
    assert_same_text("beside damage", &expected, &run.stdout);
    run.fails_with("damaged");
}
