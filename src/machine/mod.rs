//! Threads and address spaces, as the side-band records describe them.
//!
//! One thread applies the records in time order. Everything that a sample needs is copied on write, so a snapshot
//! costs two reference counts, workers read it without locks, and it is freed with the last batch that uses it.

mod address_space;
mod threads;

use std::sync::Arc;

use hashbrown::HashMap;

pub use self::address_space::AddressSpace;
pub use self::threads::{Thread, Threads};
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::perfdata::features::Features;
use crate::perfdata::record::{Mmap, misc};
use crate::perfdata::{CpuMode, RawRecord, Record, RecordType};
use crate::symbols::{DsoKind, Library, Mapping, NO_MODULE};
use crate::text::printable;

/// The index of the cgroup namespace in a NAMESPACES record.
const CGROUP_NAMESPACE: u64 = 6;

/// What all threads share.
#[derive(Clone, Debug, Default)]
pub struct System {
    pub kernel: AddressSpace,
    cgroups: Arc<HashMap<u64, Arc<str>>>,
}

impl System {
    pub fn cgroup_path(&self, id: u64) -> Option<&Arc<str>> {
        self.cgroups.get(&id)
    }
}

pub struct Machine {
    library: Arc<Library>,
    pub system: Arc<System>,
    pub threads: Threads,
}

impl Machine {
    pub fn new(library: Arc<Library>, threads: Threads) -> Self {
        Self { library, system: Arc::default(), threads }
    }

    /// Applies a record other than a sample. `tid` and `time` are those that end it.
    pub fn apply(&mut self, record: RawRecord<'_>, tid: i32, time: u64) -> Result<(), Truncated> {
        match record.parse()? {
            Record::Mmap(mmap) => self.map(&mmap, record.cpu_mode(), time),
            Record::Comm { pid, tid, name, is_exec } => {
                self.threads.rename(pid, tid, &printable(name));
                if is_exec {
                    self.threads.exec(pid);
                }
            }
            Record::Fork(task) => self.threads.fork(&task, record.misc & misc::FORK_EXEC == 0),
            Record::Exit(task) => self.threads.exit(task.tid, time),
            Record::Ksymbol { address, length, is_removed, name, .. } => {
                self.ksymbol(address, length, name, is_removed)
            }
            Record::Cgroup { id, path } => {
                Arc::make_mut(&mut Arc::make_mut(&mut self.system).cgroups).insert(id, printable(path).into());
            }
            _ => match record.kind {
                RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE => {
                    self.threads.set_running(tid, record.misc & misc::SWITCH_OUT == 0);
                }
                RecordType::FINISHED_INIT => self.library.end_module_list(),
                RecordType::NAMESPACES => self.namespaces(Cursor(record.body()))?,
                RecordType::BUILD_ID => {
                    let mut features = Features::default();
                    features.apply_record(record, &mut []).map_err(|_| Truncated)?;
                    for entry in features.build_ids {
                        self.library.add_build_id(&entry.path, entry.mode, entry.id);
                    }
                }
                _ => {}
            },
        }
        Ok(())
    }

    fn map(&mut self, mmap: &Mmap<'_>, mode: CpuMode, time: u64) {
        if matches!(mode, CpuMode::GuestKernel | CpuMode::GuestUser) {
            return;
        } else if mode == CpuMode::Kernel && mmap.path == NO_MODULE.as_bytes() {
            return self.unload(mmap.start);
        }
        let Some(mapping) = self.library.map(mmap, mode, time) else { return };
        if !mapping.dso.kind().is_kernel() {
            return self.threads.map(mmap.pid, mmap.tid, mapping);
        }
        let kernel = &mut Arc::make_mut(&mut self.system).kernel;
        if mapping.dso.kind() != DsoKind::Kernel {
            return kernel.insert(mapping);
        }
        // Old recordings let the kernel's mapping span the modules, which must stay on top.
        let earlier = std::mem::take(kernel);
        kernel.insert(mapping);
        earlier.iter().for_each(|other| kernel.insert(other.clone()));
    }

    fn unload(&mut self, start: u64) {
        self.library.forget_module(start);
        let kernel = &mut Arc::make_mut(&mut self.system).kernel;
        // Generated code can have cut its mapping into parts.
        let is_part = |part: &&Mapping| part.dso.kind() == DsoKind::Module && part.offset(start, 0) == 0;
        let parts: Vec<_> = kernel.iter().filter(is_part).map(|part| part.start..part.end).collect();
        parts.into_iter().for_each(|part| kernel.remove(part));
    }

    fn ksymbol(&mut self, address: u64, length: u32, name: &[u8], is_removed: bool) {
        let kernel = &mut Arc::make_mut(&mut self.system).kernel;
        if !is_removed {
            kernel.insert(self.library.map_ksymbol(address, length, name));
        } else if let Some(old) = kernel.find(address).filter(|old| old.dso.kind() == DsoKind::Ksymbol) {
            kernel.remove(old.start..old.end);
        }
    }

    fn namespaces(&mut self, mut body: Cursor<'_>) -> Result<(), Truncated> {
        let (pid, tid, count) = (body.i32()?, body.i32()?, body.u64()?);
        if count > CGROUP_NAMESPACE {
            body.bytes(CGROUP_NAMESPACE * 16)?;
            self.threads.set_cgroup_namespace(pid, tid, (body.u64()?, body.u64()?));
        }
        Ok(())
    }
}
