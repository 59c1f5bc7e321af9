//! The walker against a program that single-steps itself and knows its true callers at every instruction.

#![cfg(target_arch = "x86_64")]

mod trace;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rperf::unwind::{MAX_FRAMES, Stop};

use self::trace::Trace;
use crate::support::Scratch;

const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables";

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })
}

#[track_caller]
fn assert_exact_everywhere(flags: &str) {
    let trace = Trace::of(flags);
    assert!(trace.steps.len() > 300, "{flags}: {} steps", trace.steps.len());
    let mut walker = trace::walker();
    // Beyond the traced calls are main, two frames of libc and the entry.
    let outer = trace.walk(&mut walker, &trace.steps[0]).0[2..].to_vec();
    assert!((3..=4).contains(&outer.len()), "{flags}: {outer:x?}");
    for step in trace.steps.iter() {
        let expected = [&step.truth[..], &outer].concat();
        assert_eq!(trace.walk(&mut walker, step), (expected, Stop::Complete), "{flags}: at {}", trace.place(step));
    }
}

#[test]
fn every_instruction_has_its_true_callers() {
    for flags in
        ["-O2", "-O0", "-O2 -no-pie", "-O2 -fcf-protection -Wl,-z,ibtplt", "-O2 -Wl,--no-ld-generated-unwind-info"]
    {
        assert_exact_everywhere(flags);
    }
}

#[test]
fn debug_frame_stands_in_for_eh_frame() {
    assert_exact_everywhere(&format!("-O2 -g -gz {NO_TABLES}"));
}

#[test]
fn functions_without_tables_are_read() {
    assert_exact_everywhere(&format!("-O2 {NO_TABLES}"));
    assert_exact_everywhere(&format!("-O2 -fno-omit-frame-pointer {NO_TABLES}"));
}

#[test]
fn without_tables_or_symbols_no_caller_is_skipped() {
    for (flags, least_complete) in [("-O2", 0), ("-O0", 50)] {
        let trace = Trace::of(&format!("{flags} -s {NO_TABLES}"));
        let (mut walker, mut complete) = (trace::walker(), 0);
        for step in trace.steps.iter() {
            let (frames, stop) = trace.walk(&mut walker, step);
            let common = frames.len().min(step.truth.len());
            assert_eq!(frames[..common], step.truth[..common], "{flags}: at {}", trace.place(step));
            assert!(stop != Stop::Complete || frames.len() > step.truth.len(), "{flags}: at {}", trace.place(step));
            complete += usize::from(stop == Stop::Complete);
        }
        assert!(complete >= least_complete, "{flags}: {complete} complete");
    }
}

#[test]
fn a_short_snapshot_gives_a_prefix() {
    for flags in ["-O2", "-O2 -fno-omit-frame-pointer"] {
        let trace = Trace::of(flags);
        let walker = std::cell::RefCell::new(trace::walker());
        let outcome = runner(2000).run(&(0..trace.steps.len(), 0..600_usize), |(step, length)| {
            let mut step = trace.steps[step].clone();
            let (whole, _) = trace.walk(&mut walker.borrow_mut(), &step);
            step.stack.truncate(length);
            let (frames, stop) = trace.walk(&mut walker.borrow_mut(), &step);
            prop_assert!(whole.starts_with(&frames), "{frames:x?} is no prefix of {whole:x?}");
            prop_assert_eq!(stop, if frames == whole { Stop::Complete } else { Stop::SnapshotEnded });
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn the_kernels_chain_continues_where_the_snapshot_ends() {
    let trace = Trace::of("-O0");
    let mut walker = trace::walker();
    // The deepest step of the last call is in the program's own functions, which all keep frame pointers.
    let mut step = trace.steps.iter().rev().take(100).max_by_key(|step| step.truth.len()).unwrap().clone();
    let (whole, _) = trace.walk(&mut walker, &step);
    step.stack.truncate(16);
    // It ends at main's caller, since libc need not keep a frame pointer.
    let (frames, _) = trace.walk(&mut walker, &step);
    assert!(frames.len() >= step.truth.len() + 2 && whole.starts_with(&frames), "{frames:x?} of {whole:x?}");
    step.chain.clear();
    assert!(trace.walk(&mut walker, &step).0.len() <= 2);
}

#[test]
fn damaged_samples_end_the_walk_in_mapped_code() {
    let trace = Trace::of("-O2");
    let walker = std::cell::RefCell::new(trace::walker());
    let word = prop_oneof![any::<u64>(), Just(0), Just(u64::MAX), prop::sample::select(trace.steps[200].words())];
    let damage = || prop::collection::vec((any::<prop::sample::Index>(), word.clone()), 0..12);
    let outcome = runner(2000).run(&(0..trace.steps.len(), damage(), damage()), |(step, in_stack, in_registers)| {
        let mut step = trace.steps[step].clone();
        for (index, word) in in_stack {
            *index.get_mut(step.stack.as_chunks_mut().0) = word.to_le_bytes();
        }
        for (index, word) in in_registers {
            *index.get_mut(&mut step.registers) = word.into();
        }
        let (frames, _) = trace.walk(&mut walker.borrow_mut(), &step);
        prop_assert!((1..=MAX_FRAMES).contains(&frames.len()));
        prop_assert!(frames[1..].iter().all(|&address| trace.mapping(address.wrapping_sub(1)).is_some()));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn damaged_tables_are_survived() {
    use object::{Object, ObjectSection};
    let trace = Trace::of("-O2");
    let original = std::fs::read(&trace.program).unwrap();
    let elf = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*original).unwrap();
    let range = |name| elf.section_by_name(name).and_then(|section| section.file_range()).unwrap();
    let ((start, _), (last, size)) = (range(".eh_frame_hdr"), range(".eh_frame"));
    let scratch = Scratch::new();
    let damage = prop::collection::vec((start as usize..(last + size) as usize, any::<u8>()), 1..8);
    let outcome = runner(150).run(&damage, |damage| {
        let mut bytes = original.clone();
        damage.into_iter().for_each(|(position, byte)| bytes[position] = byte);
        let (damaged, mut walker) = (trace.with_program(&scratch.write("damaged", bytes)), trace::walker());
        for step in trace.steps.iter().rev().take(200).step_by(7) {
            prop_assert_eq!(damaged.walk(&mut walker, step).0[0], step.truth[0]);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_missing_binary_ends_the_walk() {
    let trace = Trace::of("-O0");
    let (without, step) = (trace.with_program("/no/such/program".as_ref()), trace.steps.last().unwrap());
    assert_eq!(without.walk(&mut trace::walker(), step), (step.truth[..1].to_vec(), Stop::MissingBinary));
}
