//! All the DSOs of one recording, and the rules that turn a record into one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashTable;

use super::dso::{Dso, Source};
use super::jit::Jit;
use super::kernel::Kernel;
use super::locate::LiveFiles;
use super::mapping::Mapping;
use super::origin::{DsoKind, Identity, KERNEL_NAME, Origin, VDSO_NAME, base_name, module_name};
use super::saved::{self, SavedNames};
use super::settings::Settings;
use super::{as_path, lock, notices};
use crate::perfdata::record::Mmap;
use crate::perfdata::{Arch, BuildId, CpuMode, Header};

/// What tells a file from the one that it was written over. Real generations of an inode have 32 bits.
const NEXT_VERSION: u64 = 1 << 32;

pub struct Library {
    origin: Arc<Origin>,
    live_files: LiveFiles,
    /// The latest kernel, which modules belong to.
    kernel: Mutex<Arc<Kernel>>,
    module_starts: Mutex<BTreeSet<u64>>,
    /// Whether the modules that were there from the start have all been mapped.
    has_module_list: AtomicBool,
    dsos: Mutex<Dsos>,
}

#[derive(Default)]
struct Dsos {
    by_id: BTreeMap<u32, Arc<Dso>>,
    /// Ids, by the hash of their DSO's identity.
    by_identity: HashTable<(u64, u32)>,
    hasher: foldhash::fast::RandomState,
    next_id: u32,
}

impl Library {
    pub fn new(settings: Settings, header: &Header, saved: SavedNames) -> Self {
        Self {
            origin: Arc::new(Origin::new(settings, header, saved)),
            live_files: LiveFiles::new(),
            kernel: Mutex::new(Arc::new(Kernel::new(b"", 0, None))),
            module_starts: Mutex::default(),
            has_module_list: false.into(),
            dsos: Mutex::default(),
        }
    }

    /// The DSO with this identity. `describe` gives a new one its short name, its long name and its source.
    fn intern(&self, identity: Identity<&[u8]>, describe: impl FnOnce() -> (Vec<u8>, Vec<u8>, Source)) -> Arc<Dso> {
        let Dsos { by_id, by_identity, hasher, next_id } = &mut *lock(&self.dsos);
        let hash = hasher.hash_one(identity);
        if let Some((_, id)) = by_identity.find(hash, |(_, id)| by_id[id].identity.borrowed() == identity) {
            return by_id[id].clone();
        }
        let (short_name, long_name, source) = describe();
        let dso = Arc::new(Dso::new(*next_id, identity, [&short_name, &long_name], source, &self.origin));
        by_identity.insert_unique(hash, (hash, *next_id), |(hash, _)| *hash);
        by_id.insert(*next_id, dso.clone());
        *next_id += 1;
        dso
    }

    /// The mapping that a record makes, if any. It belongs to the kernel if `dso.kind().is_kernel()`.
    /// `time` is the record's, or zero if it has none.
    pub fn map(&self, mmap: &Mmap<'_>, mode: CpuMode, time: u64) -> Option<Mapping> {
        match mode {
            CpuMode::Kernel => self.map_kernel(mmap),
            CpuMode::GuestKernel | CpuMode::GuestUser => None,
            _ => Some(self.map_user(mmap, time)),
        }
    }

    fn map_user(&self, mmap: &Mmap<'_>, time: u64) -> Mapping {
        let (path, is_executable) = (mmap.path, mmap.protection & libc::PROT_EXEC as u32 != 0);
        let named = |source| (base_name(path).to_vec(), path.to_vec(), source);
        let (dso, offset) = if is_executable && (is_anonymous(path) || is_second_view(mmap)) {
            (self.jit_of(mmap.pid), mmap.start)
        } else if is_anonymous(path) {
            (self.intern(Identity::new(DsoKind::Anonymous, path, 0), || named(Source::Nothing)), mmap.start)
        } else if path == VDSO_NAME.as_bytes() {
            let is_32_bit = mmap.start >> 32 == 0 && matches!(self.origin.arch, Arch::X86_64 | Arch::Arm64);
            (self.intern(Identity::new(DsoKind::Vdso, path, is_32_bit.into()), || named(Source::Vdso)), 0)
        } else {
            let mut identity =
                Identity { inode: mmap.inode, build_id: mmap.build_id, ..Identity::new(DsoKind::File, path, 0) };
            let source = || Source::File { pid: mmap.pid, opened: OnceLock::new(), attempts: 0.into() };
            loop {
                match self.intern(identity, || named(source())) {
                    dso if dso.is_superseded() => {
                        identity.inode.generation = dso.generation().wrapping_add(NEXT_VERSION)
                    }
                    dso => break (dso, mmap.offset),
                }
            }
        };
        if is_executable && dso.kind() == DsoKind::File {
            dso.holds_code.store(true, Ordering::Relaxed);
            if is_jitdump(path)
                && let Some((jit, _)) = self.jit_of(mmap.pid).jit()
            {
                jit.announce_dump(as_path(path), &self.origin);
            } else if self.origin.settings.live && path.starts_with(b"/") {
                dso.catch_file(|| self.live_files.open(mmap, time, &self.origin));
            }
        }
        Mapping::new(dso, mmap.start, mmap.length, offset, is_executable)
    }

    fn jit_of(&self, pid: i32) -> Arc<Dso> {
        self.intern(Identity::new(DsoKind::Jit, b"", u64::from(pid as u32)), || {
            let source = Source::Jit(Box::new(Jit::new(pid, &self.origin)));
            (format!("[JIT] tid {pid}").into(), format!("/tmp/perf-{pid}.map").into(), source)
        })
    }

    fn map_kernel(&self, mmap: &Mmap<'_>) -> Option<Mapping> {
        let path = mmap.path;
        // The path is the kernel's name and then the symbol whose address is in the offset field.
        if let Some(rest) = path.strip_prefix(&KERNEL_NAME.as_bytes()[..KERNEL_NAME.len() - 1]) {
            let dso = self.kernel_at(rest.get(1..).unwrap_or_default(), mmap.offset, mmap.build_id);
            // A recorder that may not see kernel addresses writes zeros.
            let length = if (mmap.start, mmap.length) == (0, 0) { u64::MAX } else { mmap.length };
            return Some(Mapping::new(dso, mmap.start, length, mmap.start, true));
        }
        let name = module_name(path).or_else(|| path.starts_with(b"/").then(|| base_name(path).to_vec()))?;
        let identity = Identity { build_id: mmap.build_id, ..Identity::new(DsoKind::Module, path, mmap.start) };
        let mut is_late = false;
        let dso = self.intern(identity, || {
            is_late = self.has_module_list.load(Ordering::Relaxed);
            let listed = self.origin.listed_kernel_path(&name).filter(|_| path.starts_with(b"["));
            (name, listed.unwrap_or_else(|| path.to_vec()), Source::Module(lock(&self.kernel).clone()))
        });
        // One that has just been loaded may be under test, and gone before its samples come through.
        if is_late && self.is_live() {
            dso.symbol(0);
        }
        // A module's size counts data that lies elsewhere, so it can reach over the modules after it.
        let mut starts = lock(&self.module_starts);
        starts.insert(mmap.start);
        let room = starts.range(mmap.start..).nth(1).map_or(u64::MAX, |next| next - mmap.start);
        Some(Mapping::new(dso, mmap.start, mmap.length.min(room), 0, true))
    }

    /// Modules from now on were loaded later, perhaps where earlier ones have been.
    pub fn end_module_list(&self) {
        lock(&self.module_starts).clear();
        self.has_module_list.store(true, Ordering::Relaxed);
    }

    /// The module that started here no longer bounds the one before it.
    pub fn forget_module(&self, start: u64) {
        lock(&self.module_starts).remove(&start);
    }

    fn kernel_at(&self, reference: &[u8], address: u64, build_id: Option<BuildId>) -> Arc<Dso> {
        self.intern(Identity { build_id, ..Identity::new(DsoKind::Kernel, reference, address) }, || {
            let kernel = Arc::new(Kernel::new(reference, address, build_id));
            *lock(&self.kernel) = kernel.clone();
            let path = self.origin.listed_kernel_path(KERNEL_NAME.as_bytes()).unwrap_or_else(|| KERNEL_NAME.into());
            let is_vmlinux = memchr::memmem::find(&path, b"vmlinux").is_some();
            (
                if is_vmlinux { b"[kernel.vmlinux]".as_slice() } else { base_name(&path) }.to_vec(),
                path,
                Source::Kernel(kernel),
            )
        })
    }

    /// The mapping for a KSYMBOL record.
    pub fn map_ksymbol(&self, address: u64, length: u32, name: &[u8]) -> Mapping {
        let identity = Identity::new(DsoKind::Ksymbol, name, length.into());
        let dso = self.intern(identity, || (name.to_vec(), name.to_vec(), Source::Ksymbol));
        Mapping::new(dso, address, length.into(), 0, true)
    }

    /// A build id that arrives as a record.
    pub fn add_build_id(&self, path: &[u8], mode: CpuMode, id: BuildId) {
        self.origin.add_build_id(path, mode, id);
    }

    /// Whether it names processes while they run.
    pub fn is_live(&self) -> bool {
        self.origin.settings.live
    }

    pub fn dso(&self, id: u32) -> Option<Arc<Dso>> {
        lock(&self.dsos).by_id.get(&id).cloned()
    }

    /// Forgets the DSOs that nothing else holds, except those whose ids `keep` accepts. For long live runs.
    pub fn sweep(&self, keep: impl Fn(u32) -> bool) {
        let Dsos { by_id, by_identity, .. } = &mut *lock(&self.dsos);
        by_id.retain(|&id, dso| Arc::strong_count(dso) > 1 || keep(id));
        by_identity.retain(|(_, id)| by_id.contains_key(id));
    }

    /// Starts loading the kernel's symbols in the background.
    pub fn warm_kernel(&self) {
        let origin = self.origin.clone();
        if !origin.saved.has_kernel() && origin.settings.kallsyms.is_none() {
            // If no thread can start, the first look-up loads them.
            let _ = std::thread::Builder::new()
                .spawn(move || origin.is_running_kernel(None) != Some(false) && origin.running.core().is_some());
        }
    }

    /// The trailer that ends a recording, holding the names of the functions at these (DSO id, offset) places.
    pub fn trailer(&self, hits: impl IntoIterator<Item = (u32, u64)>) -> Vec<u8> {
        let mut by_dso = BTreeMap::<u32, Vec<u64>>::new();
        for (id, offset) in hits {
            by_dso.entry(id).or_default().push(offset);
        }
        let mut dsos: Vec<_> = by_dso.iter().filter_map(|(&id, offsets)| Some((self.dso(id)?, offsets))).collect();
        // The kernel's symbols may still be loading in the background.
        dsos.sort_by_key(|(dso, _)| dso.kind().is_kernel());
        saved::write(dsos.iter().filter_map(|(dso, offsets)| Some((dso.identity.borrowed(), dso.to_save(offsets)?))))
    }

    /// Fails if a binary that gave names was written over meanwhile, so that they may be another program's.
    pub fn check_binaries(&self) -> anyhow::Result<()> {
        match lock(&self.dsos).by_id.values().find(|dso| dso.was_overwritten()) {
            Some(dso) => anyhow::bail!("{} was overwritten while it was being read", dso.long_name()),
            None => Ok(()),
        }
    }

    /// What the user should know about the names looked up so far, one message each.
    pub fn notices(&self) -> Vec<String> {
        let dsos: Vec<Arc<Dso>> = lock(&self.dsos).by_id.values().cloned().collect();
        notices::about(&self.origin, &dsos)
    }
}

fn is_anonymous(path: &[u8]) -> bool {
    let prefixes = ["/dev/zero", "/anon_hugepage", "[stack", "/SYSV"];
    matches!(path, b"//anon" | b"[heap]") || prefixes.iter().any(|prefix| path.starts_with(prefix.as_bytes()))
}

/// Runtimes such as .NET write code through one shared mapping of a memfd and run it through another.
fn is_second_view(mmap: &Mmap<'_>) -> bool {
    mmap.path.starts_with(b"/memfd:") && mmap.flags & libc::MAP_SHARED as u32 != 0 && mmap.build_id.is_none()
}

/// A runtime announces its `jit-PID.dump` by mapping it as code.
fn is_jitdump(path: &[u8]) -> bool {
    let pid = base_name(path).strip_prefix(b"jit-").and_then(|rest| rest.strip_suffix(b".dump"));
    pid.is_some_and(|pid| pid.first().is_some_and(u8::is_ascii_digit))
}
