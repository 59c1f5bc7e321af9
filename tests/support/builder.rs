//! Small recordings whose contents are known by construction.

use rperf::perfdata::attr::{kind, software};
use rperf::perfdata::bytes::Word;
use rperf::perfdata::features::Features;
use rperf::perfdata::record::{misc, write_record};
use rperf::perfdata::sample::context;
use rperf::perfdata::{Attr, AttrFlags, CpuMode, EventDesc, RecordType, Sample, SampleId, SampleType};

use super::Scratch;

const KERNEL_START: u64 = 0xffff_ffff_8100_0000;
const FUNCTION_SIZE: u64 = 0x100;

/// Writes records in the order of the calls, each a microsecond after the last.
///
/// Its functions live in a made-up kernel, so that names need no binary: pass `--kallsyms kallsyms`.
pub struct Builder {
    pub events: Vec<EventDesc>,
    pub features: Features,
    pub records: Vec<u8>,
    /// The thread, time and CPU of the next record. Its id is one more than the index of its event.
    pub who: SampleId,
    functions: Vec<String>,
}

impl Builder {
    /// One `cpu-clock` event with call chains, and a process 100 named `app`.
    pub fn new() -> Self {
        Self::with_events(&["cpu-clock"], |_| {})
    }

    pub fn with_events(names: &[&str], adjust: impl Fn(&mut Attr)) -> Self {
        use SampleType as S;
        let mut attr = Attr {
            kind: kind::SOFTWARE,
            config: software::CPU_CLOCK,
            sample_period: 1000,
            sample_type: S::IDENTIFIER | S::IP | S::TID | S::TIME | S::CPU | S::PERIOD | S::CALLCHAIN,
            flags: AttrFlags::SAMPLE_ID_ALL,
            ..Attr::default()
        };
        adjust(&mut attr);
        let mut builder = Self {
            events: (1..)
                .zip(names)
                .map(|(id, name)| EventDesc { attr, ids: vec![id], name: (*name).into() })
                .collect(),
            features: Features { arch: Some("x86_64".into()), ..Features::default() },
            records: Vec::new(),
            who: SampleId { pid: 100, tid: 100, time: 1_000_000_000, id: 1, stream_id: 0, cpu: 0 },
            functions: vec!["_text".into()],
        };
        builder.map(CpuMode::Kernel, KERNEL_START, 1 << 24, KERNEL_START, b"[kernel.kallsyms]_text");
        builder.comm(b"app");
        builder
    }

    fn attr(&self) -> Attr {
        self.events[self.who.id as usize - 1].attr
    }

    /// Makes the next records those of this thread.
    pub fn thread(&mut self, pid: i32, tid: i32) -> &mut Self {
        (self.who.pid, self.who.tid) = (pid, tid);
        self
    }

    /// Makes the next records those of the event with this index.
    pub fn event(&mut self, index: u64) -> &mut Self {
        self.who.id = index + 1;
        self
    }

    /// Any record but a sample. The body is padded, and a kernel record gets its closing fields.
    pub fn record(&mut self, kind: RecordType, misc: u16, body: &[&[u8]]) -> &mut Self {
        let (attr, who, mut body) = (self.attr(), self.who, body.concat());
        body.resize(body.len().next_multiple_of(8), 0);
        if kind.is_from_kernel() {
            who.write(&attr, &mut body);
        }
        write_record(&mut self.records, kind, misc, |out| out.extend(body));
        self.who.time += 1000;
        self
    }

    pub fn comm(&mut self, name: &[u8]) -> &mut Self {
        let (pid, tid) = (self.who.pid.to_le_bytes(), self.who.tid.to_le_bytes());
        self.record(RecordType::COMM, misc::COMM_EXEC, &[&pid, &tid, name, b"\0"])
    }

    pub fn map(&mut self, mode: CpuMode, start: u64, length: u64, offset: u64, path: &[u8]) -> &mut Self {
        let ids = if mode == CpuMode::Kernel { [-1, 0] } else { [self.who.pid, self.who.tid] };
        let numbers = [start, length, offset].map(u64::to_le_bytes);
        let body = [ids.map(i32::to_le_bytes).as_flattened(), numbers.as_flattened(), path, b"\0"].concat();
        self.record(RecordType::MMAP, mode as u16, &[&body])
    }

    /// A FORK or EXIT record, in which the current thread is the parent.
    pub fn task(&mut self, kind: RecordType, pid: i32, tid: i32) -> &mut Self {
        let ids = [pid, self.who.pid, tid, self.who.tid].map(i32::to_le_bytes);
        self.record(kind, 0, &[ids.as_flattened(), &self.who.time.to_le_bytes()])
    }

    pub fn round(&mut self) -> &mut Self {
        self.record(RecordType::FINISHED_ROUND, 0, &[])
    }

    /// An address inside a function of the made-up kernel.
    pub fn address(&mut self, function: &str) -> u64 {
        let index = self.functions.iter().position(|known| known == function).unwrap_or_else(|| {
            self.functions.push(function.to_owned());
            self.functions.len() - 1
        });
        KERNEL_START + index as u64 * FUNCTION_SIZE + 0x10
    }

    /// `count` samples of period 1000 in a stack that is written outermost first, as in `main;parse;read`.
    pub fn stack(&mut self, stack: &str, count: usize) -> &mut Self {
        let frames: Vec<u64> = stack.rsplit(';').map(|function| self.address(function)).collect();
        let chain: Vec<Word> = [context::KERNEL].iter().chain(&frames).map(|&address| address.into()).collect();
        let sample = Sample {
            misc: CpuMode::Kernel as u16,
            ip: frames[0],
            period: 1000,
            callchain: &chain,
            ..Sample::default()
        };
        (0..count).fold(self, |builder, _| builder.sample(sample))
    }

    /// A sample of the current thread and event.
    pub fn sample(&mut self, sample: Sample<'_>) -> &mut Self {
        let (attr, sample) = (self.attr(), Sample { who: self.who, ..sample });
        write_record(&mut self.records, RecordType::SAMPLE, sample.misc, |out| sample.write_body(&attr, out));
        self.who.time += 1000;
        self
    }

    /// The recording in pipe form.
    pub fn pipe_bytes(&self) -> Vec<u8> {
        let mut bytes = [*b"PERFILE2", 16_u64.to_le_bytes()].concat();
        for event in &self.events {
            let body = [event.attr.to_bytes(128), event.ids[0].to_le_bytes().into()].concat();
            write_record(&mut bytes, RecordType::ATTR, 0, |out| out.extend(body));
        }
        for (bit, section) in self.features.sections(&self.events) {
            write_record(&mut bytes, RecordType::FEATURE, 0, |out| {
                out.extend([&u64::from(bit).to_le_bytes(), &section[..]].concat())
            });
        }
        [bytes, self.records.clone()].concat()
    }

    /// The recording in file form.
    pub fn file_bytes(&self) -> Vec<u8> {
        let words = |words: &[usize]| words.iter().flat_map(|&word| (word as u64).to_le_bytes()).collect::<Vec<u8>>();
        let sections = self.features.sections(&self.events);
        let (count, entry_size) = (self.events.len(), 128 + 16);
        let attrs = 104 + 8 * count;
        let data = attrs + entry_size * count;
        let bitmap = sections.iter().map(|(bit, _)| 1 << bit).sum();
        let mut bytes = b"PERFILE2".to_vec();
        bytes.extend(words(&[
            104,
            entry_size,
            attrs,
            entry_size * count,
            data,
            self.records.len(),
            0,
            0,
            bitmap,
            0,
            0,
            0,
        ]));
        bytes.extend(self.events.iter().flat_map(|event| event.ids[0].to_le_bytes()));
        for (index, event) in self.events.iter().enumerate() {
            bytes.extend([event.attr.to_bytes(128), words(&[104 + 8 * index, 8])].concat());
        }
        bytes.extend(&self.records);
        let mut offset = bytes.len() + 16 * sections.len();
        for (_, section) in &sections {
            bytes.extend(words(&[offset, section.len()]));
            offset += section.len();
        }
        bytes.extend(sections.into_iter().flat_map(|(_, section)| section));
        bytes
    }

    /// Writes the recording in file form, and its functions to `kallsyms`.
    pub fn save(&self, scratch: &Scratch, name: &str) {
        let line = |(index, name): (u64, &String)| format!("{:x} T {name}\n", KERNEL_START + index * FUNCTION_SIZE);
        scratch.write("kallsyms", (0..).zip(&self.functions).map(line).collect::<String>());
        scratch.write(name, self.file_bytes());
    }
}
