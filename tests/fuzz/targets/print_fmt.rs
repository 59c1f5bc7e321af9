//! A tracepoint's format file, then a NUL, then a payload to print with it.

#![no_main]

use rperf::tracepoint::Formats;

/// Tracing data that holds just this format.
fn tracing_data(format: &[u8]) -> Vec<u8> {
    let start = b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0";
    let (size, empty) = ((format.len() as u64).to_le_bytes(), [0; 8]);
    let headers = [b"header_page\0".as_slice(), &empty, b"header_event\0", &empty].concat();
    [start.as_slice(), &headers, &1_u32.to_le_bytes(), &size, format, &[0; 12]].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (format, payload) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    for format in Formats::parse(&tracing_data(format)).unwrap().iter() {
        let (names, mut out) = (|address| Some(("function", address % 64)).filter(|_| address % 2 == 0), Vec::new());
        format.print(payload, &names, &mut out);
        format.print_fields(payload, &names, &mut out);
        format.fallback_reason();
        assert!(!str::from_utf8(&out).unwrap().contains(['\x1b', '\0']));
    }
});
