//! A jitdump or a `perf-PID.map`, and the names that it gives.

#![no_main]

use std::path::Path;

use rperf::perfdata::{Attr, AttrFlags, EventDesc, Header};
use rperf::symbols::jit::{DumpHeader, DumpRecord, DumpRecords, parse_map};
use rperf::symbols::{Library, SavedNames, Settings};

const CLOCK_MONOTONIC: i32 = 1;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let attr = Attr { flags: AttrFlags::USE_CLOCKID, clockid: CLOCK_MONOTONIC, ..Attr::default() };
    let header = Header { events: vec![EventDesc { attr, ..EventDesc::default() }], ..Header::default() };
    let settings = Settings { symfs: Some(rperf_fuzz::folder()), ..Settings::default() };
    let library = Library::new(settings, &header, SavedNames::default());
    rperf_fuzz::write("tmp/perf-1.map", bytes);
    rperf_fuzz::write("jit-1.dump", bytes);
    rperf_fuzz::map(&library, Path::new("/jit-1.dump"), 0, 1);
    let code = rperf_fuzz::map(&library, Path::new("//anon"), 0, u64::MAX);

    let records = DumpHeader::parse(bytes).and_then(|header| bytes.get(header.size..)).unwrap_or_default();
    let dumped = DumpRecords(records).filter_map(|record| match record {
        DumpRecord::Load { time, function, .. } => Some((function.address, time)),
        DumpRecord::Move { time, address, .. } => Some((address, time)),
        DumpRecord::Other => None,
    });
    let mut hits = Vec::new();
    for (address, time) in parse_map(bytes).map(|function| (function.address, 0)).chain(dumped).take(64) {
        let offset = code.offset(address.wrapping_add(1), time);
        assert!(code.dso.symbol(offset).is_none_or(|symbol| !symbol.name().contains(char::is_control)));
        hits.push((code.dso.id(), offset));
    }
    library.trailer(hits);
});
