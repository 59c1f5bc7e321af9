//! An ELF file whose last kilobyte also serves as the registers, call chain and stack of samples in it.

#![no_main]

use std::path::Path;
use std::sync::Arc;

use rperf::perfdata::bytes::Word;
use rperf::perfdata::sample::{Registers, context};
use rperf::perfdata::{Arch, Header, Sample};
use rperf::symbols::{Library, SavedNames, Settings};
use rperf::unwind::{ABI_64, MAX_FRAMES, Walker, register_mask};

const CODE: u64 = 0x40_0000;
const GENERATED: u64 = 0x80_0000;
const STACK: u64 = 0x7fff_0000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(tail) = bytes.last_chunk::<1024>() else { return };
    let library = Library::new(Settings::default(), &Header::default(), SavedNames::default());
    let file = rperf_fuzz::map(&library, &rperf_fuzz::write("program", bytes), CODE, bytes.len() as u64);
    let mappings = [file, rperf_fuzz::map(&library, Path::new("//anon"), GENERATED, 4096)];
    let lookup = |address| mappings.iter().find(|mapping| mapping.contains(address));

    // Random words would hardly ever be addresses.
    let word = |raw: &[u8; 8]| match (raw[0] % 8, u64::from_le_bytes(*raw) >> 8) {
        (0..3, rest) => CODE + rest % bytes.len() as u64,
        (3..6, rest) => STACK + rest % 128 * 8,
        (6, rest) => GENERATED + rest % 4096,
        _ => u64::from_le_bytes(*raw) | 0xff,
    };
    let words: Vec<Word> = tail.as_chunks().0.iter().map(|raw| word(raw).into()).collect();
    let stack: Vec<u8> = words.iter().flat_map(|word| word.to_bytes()).collect();
    let chain = [&[context::USER.into()], &words[100..]].concat();

    let (arch, sp, pc) = if bytes[18] == 183 { (Arch::Arm64, 31, 32) } else { (Arch::X86_64, 7, 8) };
    let (mut walker, mask) = (Walker::new(Arc::default()), register_mask(arch));
    for start in &words[..32] {
        let mut values = words[32..][..mask.count_ones() as usize].to_vec();
        (values[sp], values[pc]) = (STACK.into(), *start);
        let user_registers = Registers { abi: ABI_64, mask, values: &values };
        let sample = Sample { user_registers, user_stack: &stack, callchain: &chain, ..Sample::default() };
        let mut frames = Vec::new();
        walker.walk(arch, &sample, lookup, &mut frames);
        assert!((1..=MAX_FRAMES).contains(&frames.len()));
        assert!(frames[1..].iter().all(|frame| lookup(frame.lookup_address()).or(lookup(frame.address - 1)).is_some()));
    }
});
