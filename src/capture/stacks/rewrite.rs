//! One worker's part: call chains in place of snapshots, and the places that samples hit.

use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashSet;

use super::summary::{Ending, Tally};
use crate::perfdata::bytes::Word;
use crate::perfdata::record::{Mmap, write_record};
use crate::perfdata::sample::context;
use crate::perfdata::{Arch, Attr, CpuMode, Record, RecordType, Sample, SampleType};
use crate::pipeline::{Batch, Item, Sink};
use crate::symbols::{Dso, DsoKind, Mapping};
use crate::unwind::{Frame, Stop, Tables, Walker, split_chain};

/// What happens to one event's samples.
pub(super) struct Treatment {
    /// The attribute to write them under, if they are not copied as they are.
    pub rewritten: Option<Attr>,
    pub is_off_cpu: bool,
}

#[derive(Default)]
pub(super) struct Output {
    pub records: Vec<u8>,
    /// The places that this worker had not seen before.
    pub hits: Vec<(Arc<Dso>, u64)>,
    pub tally: Tally,
    /// One for each off-CPU sample. They are not in the tally, since only some turn out to be waits.
    pub switch_endings: Vec<Option<Ending>>,
}

pub(super) struct Rewrite {
    /// One for each event.
    pub treatments: Vec<Treatment>,
    pub tables: Arc<Tables>,
    pub notes_hits: bool,
}

pub(super) struct Rewriter {
    walker: Walker,
    /// `None` if hits are not wanted.
    seen: Option<HashSet<(u32, u64)>>,
    frames: Vec<Frame>,
    chain: Vec<Word>,
    registers: Vec<Word>,
}

impl Sink for Rewrite {
    type Worker = Rewriter;
    type Output = Output;

    fn worker(&self) -> Rewriter {
        let (walker, seen) = (Walker::new(self.tables.clone()), self.notes_hits.then(HashSet::new));
        Rewriter { walker, seen, frames: Vec::new(), chain: Vec::new(), registers: Vec::new() }
    }

    fn process(&self, worker: &mut Rewriter, batch: &Batch<'_>) -> Result<Output> {
        let mut out = Output::default();
        for item in batch.items() {
            if item.record.kind == RecordType::SAMPLE {
                worker.sample(&self.treatments[item.event_index], &item, &item.sample()?, &mut out);
                continue;
            }
            if item.record.kind == RecordType::CALLCHAIN_DEFERRED
                && let Ok(Record::DeferredCallchain { addresses, .. }) = item.record.parse()
            {
                let addresses = addresses.iter().map(|address| address.get());
                note(&mut worker.seen, addresses, &item, item.sample_id()?.time, &mut out);
            }
            let start = out.records.len();
            out.records.extend_from_slice(item.record.bytes);
            if let Some(generation) = later_generation(&item) {
                out.records[start..][Mmap::GENERATION].copy_from_slice(&generation.to_le_bytes());
            }
        }
        Ok(out)
    }
}

impl Rewriter {
    fn sample(&mut self, treatment: &Treatment, item: &Item<'_>, sample: &Sample<'_>, out: &mut Output) {
        let (record, time) = (item.record, sample.who.time);
        self.frames.clear();
        let has_snapshot = item.attr.sample_type.contains(SampleType::STACK_USER);
        let (stop, ending) = if has_snapshot { self.unwind(item, sample) } else { (Stop::NoUserStack, None) };
        if treatment.is_off_cpu {
            out.switch_endings.push(ending);
        } else if let Some(ending) = ending {
            out.tally.add(ending, 1);
        }
        let mut written = *sample;
        if let Some(attr) = &treatment.rewritten {
            if !matches!(stop, Stop::NoUserStack | Stop::OtherArchitecture) {
                build_chain(&mut self.chain, &self.frames, sample, attr, record.bytes.len());
                written.callchain = &self.chain;
            }
            if attr.sample_regs_user != 0 {
                let kept = (0..u64::BITS).filter(|number| attr.sample_regs_user >> number & 1 != 0);
                self.registers.clear();
                self.registers.extend(kept.filter_map(|number| sample.user_registers.get(number)).map(Word::new));
                written.user_registers.values = &self.registers;
            }
            // As in perf, a wait is charged to the user code that asked for it.
            if let Some(frame) = self.frames.first().filter(|_| treatment.is_off_cpu) {
                (written.ip, written.misc) = (frame.address, CpuMode::User as u16);
            }
            write_record(&mut out.records, record.kind, written.misc, |out| written.write_body(attr, out));
        } else {
            out.records.extend_from_slice(record.bytes);
            note(&mut self.seen, self.frames.iter().map(Frame::lookup_address), item, time, out);
        }

        let chain = written.callchain.iter().map(|entry| entry.get());
        let branches = written.branches.entries.iter().flat_map(|branch| [branch.from.get(), branch.to.get()]);
        note(&mut self.seen, [written.ip, written.address].into_iter().chain(chain).chain(branches), item, time, out);
    }

    /// There is no ending to count if the thread had no user stack.
    fn unwind(&mut self, item: &Item<'_>, sample: &Sample<'_>) -> (Stop, Option<Ending>) {
        let lookup = |address| item.mapping(address, CpuMode::User);
        let stop = self.walker.walk(Arch::host(), sample, lookup, &mut self.frames);
        // Late in `execve`, the registers are still those of a program that is no longer mapped.
        let is_replaced =
            stop == Stop::UnknownCode && sample.cpu_mode() == CpuMode::Kernel && sample.user_stack.is_empty();
        let dso = |last: &Frame| Some(lookup(last.lookup_address()).filter(|_| stop != Stop::Complete)?.dso.clone());
        (stop, self.frames.last().filter(|_| !is_replaced).map(|last| (stop, dso(last))))
    }
}

/// What tells readers that an MMAP2 record is not of the file that earlier ones with its inode were of.
fn later_generation(item: &Item<'_>) -> Option<u64> {
    let Ok(Record::Mmap(mmap)) = Some(item.record).filter(|it| it.kind == RecordType::MMAP2)?.parse() else {
        return None;
    };
    let file = item.thread.space.find_current(mmap.start).filter(|mapping| mapping.dso.kind() == DsoKind::File)?;
    Some(file.dso.generation())
        .filter(|&own| mmap.build_id.is_none() && mmap.length != 0 && own != mmap.inode.generation)
}

/// The kernel's own frames, then the unwound ones.
fn build_chain(chain: &mut Vec<Word>, frames: &[Frame], sample: &Sample<'_>, attr: &Attr, record_size: usize) {
    let kernel = split_chain(sample.callchain).0;
    let markers = frames.iter().filter(|frame| frame.is_exact).count();
    let room = ((usize::from(u16::MAX) - record_size + sample.user_stack.len()) / 8 + 1).saturating_sub(markers);
    let wanted = match usize::from(attr.sample_max_stack) {
        0 => room,
        most => most.saturating_sub(kernel.len().saturating_sub(1)).min(room),
    };
    chain.clear();
    chain.extend_from_slice(kernel);
    for frame in frames.iter().take(wanted) {
        // What follows a marker is no return address: the first frame, and any that a signal interrupted.
        chain.extend(frame.is_exact.then(|| Word::new(context::USER)));
        chain.push(Word::new(frame.chain_address()));
    }
}

fn note(
    seen: &mut Option<HashSet<(u32, u64)>>,
    addresses: impl Iterator<Item = u64>,
    item: &Item<'_>,
    time: u64,
    out: &mut Output,
) {
    let Some(seen) = seen else { return };
    let mut recent: Option<&Mapping> = None;
    for address in addresses.filter(|address| (1..context::LOWEST).contains(address)) {
        recent = recent
            .filter(|mapping| mapping.contains(address))
            .or_else(|| item.frame_at_any_level(address, time).mapping);
        let Some(mapping) = recent.filter(|mapping| mapping.dso.kind() != DsoKind::Anonymous) else { continue };
        let offset = mapping.offset(address, time);
        if seen.insert((mapping.dso_id(), offset)) {
            // A container's files can be opened only while its process lives, and a module's names while it is loaded.
            match mapping.dso.kind() {
                DsoKind::Module => _ = mapping.dso.symbol(offset),
                kind if !kind.is_kernel() => _ = mapping.dso.binary(),
                _ => {}
            }
            out.hits.push((mapping.dso.clone(), offset));
        }
    }
}
