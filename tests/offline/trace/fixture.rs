//! Made-up tracing data.

/// Tracing data that holds some format files, each with its system.
pub fn tracing_data(long_size: u8, formats: &[(&str, &str)], strings: &str) -> Vec<u8> {
    let sized = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let mut data = b"\x17\x08Dtracing0.6\0\0\x08\0\x10\0\0header_page\0".to_vec();
    data.extend(sized(&format!("\tfield: local_t commit;\toffset:8;\tsize:{long_size};\tsigned:1;\n")));
    data.extend(b"header_event\0".iter().chain(&[0; 8 + 4]).chain(&(formats.len() as u32).to_le_bytes()));
    for (system, text) in formats {
        data.extend([system.as_bytes(), b"\0\x01\0\0\0", &sized(text)].concat());
    }
    data.extend([&[0; 4], &(strings.len() as u32).to_le_bytes(), strings.as_bytes(), &[0; 8]].concat());
    data
}
