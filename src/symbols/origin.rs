//! What a recording says about where its code came from.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::kernel::Running;
use super::lock;
use super::saved::SavedNames;
use super::settings::Settings;
use crate::perfdata::record::Inode;
use crate::perfdata::{Arch, AttrFlags, BuildId, CpuMode, Header};

pub const KERNEL_NAME: &str = "[kernel.kallsyms]";
/// What `record` maps where a module has been.
pub const NO_MODULE: &str = "[unknown]";
pub const VDSO_NAME: &str = "[vdso]";

/// The numbers are those in a recording's trailer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DsoKind {
    File = 1,
    Vdso = 2,
    /// A process's executable anonymous memory.
    Jit = 3,
    /// Memory with no file and no code, such as `[heap]`.
    Anonymous = 4,
    Kernel = 5,
    Module = 6,
    /// A BPF program or a trampoline, from a KSYMBOL record.
    Ksymbol = 7,
}

impl DsoKind {
    #[inline]
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel | Self::Module | Self::Ksymbol)
    }
}

/// What the records say of a DSO. Mappings that agree on all of it share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity<Path> {
    pub kind: DsoKind,
    pub path: Path,
    pub inode: Inode,
    pub build_id: Option<BuildId>,
    /// The kernel's reference address, a module's start, a KSYMBOL's length, a JIT's pid, or 1 for a 32-bit vDSO.
    pub detail: u64,
}

impl<'a> Identity<&'a [u8]> {
    pub fn new(kind: DsoKind, path: &'a [u8], detail: u64) -> Self {
        Self { kind, path, inode: Inode::default(), build_id: None, detail }
    }

    pub fn owned(&self) -> Identity<Box<[u8]>> {
        let Self { kind, path, inode, build_id, detail } = *self;
        Identity { kind, path: path.into(), inode, build_id, detail }
    }
}

impl Identity<Box<[u8]>> {
    pub fn borrowed(&self) -> Identity<&[u8]> {
        let Self { kind, ref path, inode, build_id, detail } = *self;
        Identity { kind, path, inode, build_id, detail }
    }
}

/// What all the DSOs of a recording share.
pub struct Origin {
    pub settings: Arc<Settings>,
    pub saved: SavedNames,
    pub arch: Arch,
    kernel_release: Option<String>,
    /// The id of the clock that times the records, unless it is the kernel's usual one.
    pub clock: Option<i32>,
    /// Whether its call stacks are still to be unwound, which takes the binaries.
    pub needs_unwinding: bool,
    pub running: Running,
    listed: Mutex<Listed>,
}

/// The build ids in the header.
#[derive(Default)]
struct Listed {
    /// By path. Modules are here by their short names too.
    ids: HashMap<Vec<u8>, BuildId>,
    /// By a module's short name, or by the kernel's.
    kernel_paths: HashMap<Vec<u8>, Vec<u8>>,
}

impl Origin {
    pub fn new(settings: Settings, header: &Header, saved: SavedNames) -> Self {
        let features = &header.features;
        let attr = header.events.first().map(|event| &event.attr);
        let origin = Self {
            needs_unwinding: !settings.live && header.events.iter().any(|event| event.attr.sample_stack_user != 0),
            settings: Arc::new(settings),
            saved,
            arch: features.arch.as_deref().map_or_else(Arch::host, Arch::from_name),
            kernel_release: features.os_release.clone(),
            clock: attr.filter(|attr| attr.flags.contains(AttrFlags::USE_CLOCKID)).map(|attr| attr.clockid),
            running: Running::default(),
            listed: Mutex::default(),
        };
        for entry in &features.build_ids {
            origin.add_build_id(&entry.path, entry.mode, entry.id);
        }
        origin
    }

    pub fn add_build_id(&self, path: &[u8], mode: CpuMode, id: BuildId) {
        let mut listed = lock(&self.listed);
        match mode {
            CpuMode::GuestKernel | CpuMode::GuestUser => return,
            CpuMode::Kernel => {
                let is_kernel = path.starts_with(b"[kernel.") || !path.starts_with(b"[") && module_name(path).is_none();
                let name = if is_kernel { Some(KERNEL_NAME.into()) } else { module_name(path) };
                listed.kernel_paths.extend(name.map(|name| (name, path.to_vec())));
            }
            _ => {}
        }
        listed.ids.insert(path.to_vec(), id);
    }

    pub fn listed_build_id(&self, path: &[u8]) -> Option<BuildId> {
        lock(&self.listed).ids.get(path).copied()
    }

    /// The path under which the header lists the kernel or a module, given its short name.
    pub fn listed_kernel_path(&self, name: &[u8]) -> Option<Vec<u8>> {
        lock(&self.listed).kernel_paths.get(name).cloned()
    }

    pub fn listed_kernel_build_id(&self) -> Option<BuildId> {
        self.listed_build_id(&self.listed_kernel_path(KERNEL_NAME.as_bytes())?)
    }

    /// The release of the recording's kernel, for finding its files.
    pub fn release(&self) -> String {
        self.kernel_release.clone().unwrap_or_else(Running::release)
    }

    /// Whether the running kernel is the recording's, if there is a way to tell.
    pub fn is_running_kernel(&self, build_id: Option<BuildId>) -> Option<bool> {
        if self.settings.live {
            return Some(true);
        }
        match (build_id.or_else(|| self.listed_kernel_build_id()), self.running.build_id()) {
            (Some(recorded), Some(running)) => Some(recorded.matches(&running)),
            _ if self.arch != Arch::host() => Some(false),
            _ => Some(*self.kernel_release.as_ref()? == Running::release()),
        }
    }
}

/// `[snd_hda]` for `/lib/modules/.../snd-hda.ko.xz`.
pub fn module_name(path: &[u8]) -> Option<Vec<u8>> {
    let file = base_name(path);
    if file.starts_with(b"[") {
        return Some(file.to_vec());
    }
    let stem = [".ko", ".ko.gz", ".ko.xz", ".ko.zst"].iter().find_map(|end| file.strip_suffix(end.as_bytes()))?;
    let stem = stem.iter().map(|&byte| if byte == b'-' { b'_' } else { byte });
    Some([b'['].into_iter().chain(stem).chain([b']']).collect())
}

pub fn base_name(path: &[u8]) -> &[u8] {
    &path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]
}
