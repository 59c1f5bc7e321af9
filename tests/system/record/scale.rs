//! `record -a -g` on 256 simulated CPUs. With `--nocapture`, an optimized build shows what it sustains.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use rperf::capture::stacks::{Plan, Stacks};
use rperf::capture::syntax::CallGraph;
use rperf::capture::{Consumer, Copier, Demand, Layouts, Sampling, Target};
use rperf::perfdata::record::write_record;
use rperf::perfdata::{Attr, RawRecord, RecordType, Sample};
use rperf::symbols::Settings;

use super::{record, workshop};

const CPUS: usize = 256;
const SNAPSHOT: usize = 32 << 10;
/// A round is a millisecond, in which each CPU takes four samples.
const ROUNDS: usize = if cfg!(debug_assertions) { 10 } else { 300 };
const SAMPLES_PER_ROUND: usize = 4;

/// The sample as a ring holds it, with the whole snapshot however little of it is filled.
fn as_in_a_ring(sample: &Sample<'_>, attr: &Attr, ring: &mut Vec<u8>) {
    let mut snapshot = sample.user_stack.to_vec();
    snapshot.resize(SNAPSHOT, 0);
    write_record(ring, RecordType::SAMPLE, sample.misc, |out| {
        Sample { user_stack: &snapshot, ..*sample }.write_body(attr, out);
        out.truncate(out.len() - 8);
        out.extend_from_slice(&(sample.user_stack.len() as u64).to_le_bytes());
    });
}

fn cpu_time(clock: ClockId) -> Duration {
    clock_gettime(clock).unwrap().into()
}

#[test]
fn two_hundred_and_fifty_six_cpus() {
    let sampling = Sampling { call_graph: Some(CallGraph::Auto(None)), frequency: Some(4000), ..Sampling::default() };
    let events = sampling.configure(&rperf::event::parse("cpu-clock").unwrap(), &Target::default()).unwrap();
    let demand = Demand::of(&events);
    let ring_size = demand.ring_size(CPUS, (512 << 30) / 32);
    let readers = demand.readers(CPUS, demand.snapshot_size(ring_size));
    assert_eq!((ring_size, demand.snapshot_size(ring_size) as usize, readers), (8 << 20, SNAPSHOT, 54));

    let scratch = workshop();
    let real = record(&scratch, &format!("-e cpu-clock:u --call-graph dwarf,{SNAPSHOT} ./work spin 30"));
    let (samples, attr) = (real.samples(), real.attr());
    let plan = Plan {
        header: real.header.clone(),
        unwound: vec![true],
        kept_registers: 0,
        off_cpu: None,
        notes_hits: true,
        settings: Settings::default(),
    };
    let written = Arc::new(AtomicUsize::new(0));
    let counter = written.clone();
    let count = move |records: &[u8]| {
        counter.fetch_add(
            RawRecord::all_in(records).filter(|it| it.kind == RecordType::SAMPLE).count(),
            Ordering::Relaxed,
        );
        Ok(())
    };
    let mut stacks = Stacks::start(plan, count).unwrap();
    stacks.push(
        [RecordType::COMM, RecordType::MMAP2]
            .iter()
            .flat_map(|&kind| real.records(kind))
            .flat_map(|it| it.bytes.to_vec())
            .collect(),
    );

    let mut sample = samples[samples.len() / 2];
    let mut copier = Copier::new(Layouts::new(&real.header.events, false, None).unwrap());
    let (mut rings, mut copying) = (vec![Vec::new(); CPUS], Duration::ZERO);
    let other_threads = || cpu_time(ClockId::CLOCK_PROCESS_CPUTIME_ID) - cpu_time(ClockId::CLOCK_THREAD_CPUTIME_ID);
    let before = other_threads();
    for _ in 0..ROUNDS {
        rings.iter_mut().for_each(Vec::clear);
        for index in 0..CPUS * SAMPLES_PER_ROUND {
            sample.who.time += 1000;
            as_in_a_ring(&sample, attr, &mut rings[index % CPUS]);
        }
        let started = Instant::now();
        for mut unread in rings.iter().map(Vec::as_slice) {
            while let (block, taken @ 1..) = copier.copy([unread, &[]], usize::MAX) {
                stacks.push(block);
                unread = &unread[taken..];
            }
        }
        copying += started.elapsed();
        stacks.end_round();
    }
    let summary = stacks.finish().unwrap().summary.unwrap();
    let total = CPUS * SAMPLES_PER_ROUND * ROUNDS;
    assert_eq!(written.load(Ordering::Relaxed), total);
    assert!(summary.contains("100.0%"), "{summary}");
    let per_second = |time: Duration| (total as f64 / time.as_secs_f64()) as u64;
    println!(
        "{} samples a second arrive, with {} bytes of stack; one reader copies {}, and one core unwinds {}",
        CPUS * 4000,
        sample.user_stack.len(),
        per_second(copying),
        per_second(other_threads().saturating_sub(before)),
    );
}
