//! Records for what was there before the events were: the kernel reports only changes.

mod kernel;
mod tasks;

use std::time::Duration;

use anyhow::{Context, Result};
use hashbrown::HashMap;
use rayon::prelude::*;
use zerocopy::IntoBytes;

pub use self::kernel::{Image, Module, kernel_mappings, loaded_modules};
pub use self::tasks::Subjects;
use super::host::add_bpf_programs;
use crate::perfdata::features::Features;
use crate::perfdata::record::{Mmap, misc, write_record};
use crate::perfdata::{Attr, AttrFlags, CpuMode, RecordType, SampleId};

/// Below this many processes, starting threads takes longer than they save.
const PARALLEL_PROCESSES: usize = 200;

/// What to describe, and how hard to try.
#[derive(Clone, Debug)]
pub struct Synthesis {
    pub tasks: bool,
    pub mappings: bool,
    pub cgroups: bool,
    /// How long one process's mappings may take.
    pub map_timeout: Option<Duration>,
    pub threads: Option<usize>,
}

impl Default for Synthesis {
    fn default() -> Self {
        Self { tasks: true, mappings: true, cgroups: true, map_timeout: None, threads: None }
    }
}

impl Synthesis {
    /// The records end as those of `attr` do, and are of the kinds that `side_band` asks the kernel for.
    pub(super) fn records(
        &self,
        attr: &Attr,
        side_band: AttrFlags,
        image: Image,
        subjects: &Subjects<'_>,
    ) -> Result<Vec<u8>> {
        let ending = ending(attr, 0);
        let new_records = || Records { bytes: Vec::new(), ending: &ending, side_band };
        let mut records = new_records();
        kernel_mappings(image, |mmap| records.add_mapping(mmap, CpuMode::Kernel, 0));
        if side_band.contains(AttrFlags::KSYMBOL) {
            describe_bpf_programs(&mut records);
        }
        if self.cgroups && side_band.contains(AttrFlags::CGROUP) {
            tasks::describe_cgroups(&mut records);
        }
        if let Subjects::Unstarted(pid) = *subjects {
            tasks::describe_unstarted(pid, &mut records);
        } else if self.tasks {
            let (threads, build_ids) = (subjects.threads(), tasks::BuildIds::default());
            let processes: Vec<_> = threads.chunk_by(|a, b| a.pid == b.pid).collect();
            let describe = |threads: &&[_]| {
                let mut records = new_records();
                tasks::describe_process(threads, self, &build_ids, &mut records);
                records.bytes
            };
            let parts: Vec<Vec<u8>> = match self.threads.unwrap_or(usize::from(processes.len() < PARALLEL_PROCESSES)) {
                1 => processes.iter().map(describe).collect(),
                count => {
                    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
                    pool.context("cannot start a thread")?.install(|| processes.par_iter().map(describe).collect())
                }
            };
            records.bytes.extend(parts.concat());
        }
        Ok(records.bytes)
    }
}

/// The record for a module that has come or gone.
pub(super) fn describe_module(attr: &Attr, module: &Module, is_loaded: bool, time: u64) -> Vec<u8> {
    let mut records = Records { bytes: Vec::new(), ending: &ending(attr, time), side_band: AttrFlags::empty() };
    module.visit_change(is_loaded, |mmap| records.add_mapping(mmap, CpuMode::Kernel, 0));
    records.bytes
}

fn ending(attr: &Attr, time: u64) -> Vec<u8> {
    let mut ending = Vec::new();
    SampleId { pid: 0, tid: 0, cpu: 0, time, ..SampleId::default() }.write(attr, &mut ending);
    ending
}

fn describe_bpf_programs(records: &mut Records<'_>) {
    const KSYMBOL_BPF: u16 = 1;
    let mut loaded = Features::default();
    add_bpf_programs(&mut loaded);
    let type_names: HashMap<_, _> = loaded.btfs.iter().map(|btf| (btf.id, btf.type_names())).collect();
    for program in &loaded.bpf_programs {
        for function in program.functions(type_names.get(&program.btf_id()).map_or(&[], Vec::as_slice)) {
            let fields = [function.address.as_bytes(), function.size.as_bytes(), [KSYMBOL_BPF, 0].as_bytes()];
            records.add(RecordType::KSYMBOL, 0, &fields, Some(function.name.as_bytes()));
        }
    }
}

struct Records<'a> {
    bytes: Vec<u8>,
    /// The identifying fields.
    ending: &'a [u8],
    side_band: AttrFlags,
}

impl Records<'_> {
    fn add(&mut self, kind: RecordType, misc: u16, fields: &[&[u8]], name: Option<&[u8]>) {
        write_record(&mut self.bytes, kind, misc, |out| {
            fields.iter().for_each(|field| out.extend_from_slice(field));
            if let Some(name) = name {
                let name = &name[..name.len().min(libc::PATH_MAX as usize - 1)];
                out.extend_from_slice(name);
                out.resize((out.len() + 1).next_multiple_of(8), 0);
            }
            out.extend_from_slice(self.ending);
        });
    }

    fn add_mapping(&mut self, mmap: &Mmap<'_>, mode: CpuMode, mut flags: u16) {
        let inode = mmap.inode;
        let mut identity =
            [[inode.major, inode.minor].as_bytes(), [inode.number, inode.generation].as_bytes()].concat();
        if let Some(id) = &mmap.build_id {
            identity = [&[id.as_bytes().len() as u8, 0, 0, 0], id.as_bytes()].concat();
            identity.resize(24, 0);
            flags |= misc::MMAP_BUILD_ID;
        }
        let (task, range) = ([mmap.pid, mmap.tid], [mmap.start, mmap.length, mmap.offset]);
        let access = [mmap.protection, mmap.flags];
        let fields = [task.as_bytes(), range.as_bytes(), &identity, access.as_bytes()];
        self.add(RecordType::MMAP2, mode as u16 | flags, &fields, Some(mmap.path));
    }
}
