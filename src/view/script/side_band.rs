//! The lines of records other than samples: `--show-task-events` and its kin.

use anyhow::Result;
use bitflags::bitflags;

use super::fields::Fields;
use super::line::Line;
use super::prefix::Start;
use super::{Layout, Printer};
use crate::perfdata::{AttrFlags, Record, RecordType, Sample, SampleId};
use crate::pipeline::Item;
use crate::view::dump::describe;

bitflags! {
    /// The records to show besides samples.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Shown: u16 {
        const TASK = 1 << 0;
        const MMAP = 1 << 1;
        const SWITCH = 1 << 2;
        const NAMESPACE = 1 << 3;
        const CGROUP = 1 << 4;
        const LOST = 1 << 5;
        const ROUND = 1 << 6;
        const BPF = 1 << 7;
        const TEXT_POKE = 1 << 8;
        /// User call chains that are not joined to their samples.
        const DEFERRED = 1 << 9;
    }
}

impl Shown {
    fn covers(self, kind: RecordType) -> bool {
        self.intersects(match kind {
            RecordType::COMM | RecordType::FORK | RecordType::EXIT => Self::TASK,
            RecordType::MMAP | RecordType::MMAP2 => Self::MMAP,
            RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE => Self::SWITCH,
            RecordType::NAMESPACES => Self::NAMESPACE,
            RecordType::CGROUP => Self::CGROUP,
            RecordType::LOST => Self::LOST,
            RecordType::FINISHED_ROUND => Self::ROUND,
            RecordType::BPF_EVENT => Self::BPF,
            RecordType::KSYMBOL => Self::BPF | Self::TEXT_POKE,
            RecordType::TEXT_POKE => Self::TEXT_POKE,
            RecordType::CALLCHAIN_DEFERRED => Self::DEFERRED,
            _ => Self::empty(),
        })
    }
}

impl<'a> Printer<'a> {
    pub(super) fn side_band(&mut self, layout: &Layout, item: &Item<'a>) -> Result<()> {
        let record = item.record;
        if !self.script.settings.shown.covers(record.kind) {
            return Ok(());
        }
        let parsed = record.parse().map_err(|_| item.damaged())?;
        if record.kind.is_from_kernel() {
            let who = identify(item, &parsed)?;
            let cpus = &self.script.settings.filter.cpus;
            if !cpus.is_empty() && who.cpu != -1 && !cpus.contains(&(who.cpu as u32)) {
                return Ok(());
            }
            if let Record::DeferredCallchain { cookie, addresses } = parsed {
                self.deferred(layout, item, cookie, &Sample { who, callchain: addresses, ..Sample::default() });
                return Ok(());
            }
            let start = Start { comm: &item.thread.comm, who: &who, record };
            self.worker.prefix.print(self.out, self.script, layout, start);
        }
        let mut text = String::new();
        describe(&mut text, item)?;
        self.out.text(&text);
        Ok(())
    }

    fn deferred(&mut self, layout: &Layout, item: &Item<'a>, cookie: u64, sample: &Sample<'_>) {
        let filter = &self.script.settings.filter;
        if layout.fields.is_empty() || !filter.passes_moment(&sample.who) || !filter.passes_thread(item.thread) {
            return;
        }
        let start = Start { comm: &item.thread.comm, who: &sample.who, record: item.record };
        self.worker.prefix.print(self.out, self.script, layout, start);
        self.out.text(&format!("DEFERRED CALLCHAIN [cookie: {cookie:x}]"));
        if layout.fields.contains(Fields::IP) && layout.has_chain {
            self.worker.frames.resolve(item, sample, &mut self.stack);
            self.chain(layout.fields, sample);
        }
        self.out.push(b'\n');
    }
}

/// In old recordings a record does not end with who and when, so its own fields stand in.
fn identify(item: &Item<'_>, parsed: &Record<'_>) -> Result<SampleId> {
    if item.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL) {
        return item.sample_id();
    }
    let time = if let Record::Fork(task) | Record::Exit(task) = parsed { task.time } else { 0 };
    Ok(SampleId { pid: item.thread.pid, tid: item.thread.tid, time, cpu: 0, ..SampleId::default() })
}
