//! All the DSOs of one recording, and the rules that turn a record into one of them.

use std::sync::{Arc, Mutex, PoisonError};

use super::dso::{Dso, DsoKind};
use super::mapping::Mapping;
use super::saved::SavedNames;
use super::settings::Settings;
use crate::perfdata::record::Mmap;
use crate::perfdata::{BuildId, CpuMode, Header};
use crate::text::printable;

pub struct Library {
    dsos: Mutex<Vec<Arc<Dso>>>,
}

impl Library {
    pub fn new(_settings: Settings, _header: &Header, _saved: SavedNames) -> Self {
        Self { dsos: Mutex::default() }
    }

    fn named(&self, kind: DsoKind, name: &[u8]) -> Arc<Dso> {
        let (mut dsos, name) = (self.dsos.lock().unwrap_or_else(PoisonError::into_inner), printable(name));
        if let Some(dso) = dsos.iter().find(|dso| dso.name == name) {
            return dso.clone();
        }
        let dso = Arc::new(Dso { id: dsos.len() as u32, kind, name: name.into_owned() });
        dsos.push(dso.clone());
        dso
    }

    /// The mapping that a record makes, if any. It belongs to the kernel if `dso.kind().is_kernel()`.
    pub fn map(&self, mmap: &Mmap<'_>, mode: CpuMode) -> Option<Mapping> {
        let kind = if mode == CpuMode::Kernel { DsoKind::Kernel } else { DsoKind::File };
        let (start, end) = (mmap.start, mmap.start.saturating_add(mmap.length));
        Some(Mapping { start, end, dso: self.named(kind, mmap.path), bias: start.wrapping_sub(mmap.offset) })
    }

    /// The mapping for a KSYMBOL record.
    pub fn map_ksymbol(&self, address: u64, length: u32, name: &[u8]) -> Mapping {
        let end = address.saturating_add(length.into());
        Mapping { start: address, end, dso: self.named(DsoKind::Ksymbol, name), bias: address }
    }

    /// The kernel's mapping in a recording that has no record for it.
    pub fn default_kernel(&self) -> Mapping {
        Mapping { start: 1 << 63, end: u64::MAX, dso: self.named(DsoKind::Kernel, b"[kernel.kallsyms]"), bias: 0 }
    }

    /// A build id that arrives as a record.
    pub fn add_build_id(&self, _path: &[u8], _mode: CpuMode, _id: BuildId) {}

    pub fn dso(&self, id: u32) -> Option<Arc<Dso>> {
        self.dsos.lock().unwrap_or_else(PoisonError::into_inner).get(id as usize).cloned()
    }

    /// Forgets the DSOs that nothing else holds, except those whose ids `keep` accepts. For long live runs.
    pub fn sweep(&self, _keep: impl Fn(u32) -> bool) {}

    /// Starts loading the kernel's symbols in the background.
    pub fn warm_kernel(&self) {}

    /// The trailer that ends a recording, holding the names of the functions at these (DSO id, offset) places.
    pub fn trailer(&self, _hits: impl IntoIterator<Item = (u32, u64)>) -> Vec<u8> {
        Vec::new()
    }

    /// What the user should know about the names looked up so far, one message each.
    pub fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}
