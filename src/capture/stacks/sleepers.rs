//! Off-CPU samples that the kernel does not give: for threads that already wait when recording starts, and for its end.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;

use super::backlog::Backlog;
use super::waits::SYNTHESIZED;
use crate::perfdata::bytes::Word;
use crate::perfdata::record::write_record;
use crate::perfdata::sample::Registers;
use crate::perfdata::{Arch, CpuMode, EventDesc, RecordType, Sample, SampleId};
use crate::sys::procfs::kernel_time;
use crate::sys::threads::spawn;
use crate::unwind::{ABI_64, registers_at};

/// Looks at threads that may be waiting already. It has a thread of its own, since there can be thousands.
pub(super) struct Inspector {
    thread: JoinHandle<u64>,
    is_stopped: Arc<AtomicBool>,
}

impl Inspector {
    /// Pushes a sample for each (pid, tid) that is waiting.
    pub fn start(event: EventDesc, threads: Vec<(i32, i32)>, backlog: Backlog) -> io::Result<Self> {
        push_boundary(&event, &backlog);
        let is_stopped = Arc::new(AtomicBool::new(false));
        let flag = is_stopped.clone();
        let threads = threads.into_iter().take_while(move |_| !flag.load(Relaxed));
        Ok(Self { thread: spawn(move || push_sleepers(&event, threads, &backlog))?, is_stopped })
    }

    /// Gives the number of threads that this user may not look at.
    pub fn stop(self) -> u64 {
        self.is_stopped.store(true, Relaxed);
        self.thread.join().unwrap_or(0)
    }
}

fn push_sleepers(event: &EventDesc, threads: impl Iterator<Item = (i32, i32)>, backlog: &Backlog) -> u64 {
    let mut refused = 0;
    for (pid, tid) in threads {
        // Taken first: if the thread wakes while it is being read, the record of that then ends this wait.
        let who = SampleId { pid, tid, ..now(event) };
        match snapshot(pid, tid, event.attr.sample_stack_user as usize) {
            Ok(Some(((pc, sp), stack))) => {
                let values: Vec<_> = registers_at(Arch::host(), pc, sp).into_iter().map(Word::new).collect();
                let user_registers = Registers { abi: ABI_64, mask: event.attr.sample_regs_user, values: &values };
                push(event, Sample { who, ip: pc, user_registers, user_stack: &stack, ..Sample::default() }, backlog);
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => refused += 1,
            // It is running, or has ended.
            _ => {}
        }
    }
    refused
}

/// Pushes the sample that marks a start or a stop of recording.
pub(super) fn push_boundary(event: &EventDesc, backlog: &Backlog) {
    push(event, Sample { who: now(event), ..Sample::default() }, backlog);
}

fn now(event: &EventDesc) -> SampleId {
    let time = kernel_time(event.attr.clockid).unwrap_or_default();
    SampleId {
        time: time.as_nanos() as u64,
        id: event.ids.first().copied().unwrap_or(0),
        cpu: 0,
        ..SampleId::default()
    }
}

fn push(event: &EventDesc, sample: Sample<'_>, backlog: &Backlog) {
    let (mut record, sample) = (Vec::new(), Sample { period: SYNTHESIZED, ..sample });
    write_record(&mut record, RecordType::SAMPLE, CpuMode::User as u16, |out| sample.write_body(&event.attr, out));
    backlog.push(record);
}

/// A program counter and a stack pointer, which are all the registers that procfs shows.
type Position = (u64, u64);

/// Where a thread waits and the top of its stack, without stopping or waking it.
fn snapshot(pid: i32, tid: i32, size: usize) -> io::Result<Option<(Position, Vec<u8>)>> {
    let position = || fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).map(|line| parse_position(&line));
    let Some((pc, sp)) = position()? else { return Ok(None) };
    let mut stack = vec![0; size];
    let length = File::open(format!("/proc/{pid}/task/{tid}/mem"))?.read_at(&mut stack, sp).unwrap_or(0);
    stack.truncate(length);
    Ok((position()? == Some((pc, sp))).then_some(((pc, sp), stack)))
}

/// The line is `running`, or ends in the stack pointer and the program counter. A kernel thread's are zero.
fn parse_position(line: &str) -> Option<Position> {
    let mut numbers = line.split_whitespace().rev().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    numbers.next()?.zip(numbers.next()?).filter(|&(pc, sp)| pc != 0 && sp != 0)
}
