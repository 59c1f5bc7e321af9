//! One ELF file in memory: its segments, sections and build id.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{LittleEndian, LittleEndian as LE};

use super::contents::{Compression, Contents};
use crate::perfdata::{Arch, BuildId};
use crate::sys::files::{MappedFile, is_same_file, open_regular};

pub struct Elf {
    contents: Contents,
    /// Where it was opened.
    path: PathBuf,
    file: Option<Arc<MappedFile>>,
    arch: Arch,
    entry: u64,
    build_id: Option<BuildId>,
    pub(super) is_64_bit: bool,
    /// A kernel module or a `.dwo` file, whose symbols count from their sections.
    pub(super) is_relocatable: bool,
    pub(super) segments: Vec<Segment>,
    pub(super) sections: Vec<SectionInfo>,
}

/// A section's contents, decompressed.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub address: u64,
    pub data: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub address: u64,
    pub offset: u64,
    pub file_size: u64,
    pub memory_size: u64,
}

pub struct SectionInfo {
    name: Option<Contents>,
    pub kind: elf::SectionType,
    pub is_loaded: bool,
    pub is_code: bool,
    pub address: u64,
    pub size: u64,
    pub link: usize,
    pub alignment: u64,
    pub entry_size: u64,
    stored: Option<Contents>,
    compression: Option<Compression>,
    decompressed: OnceLock<Option<Contents>>,
}

/// Every symbol is looked for among them. Programs have about five.
const MOST_SEGMENTS: usize = 1024;
/// Longer section names are those of single functions, which nothing looks for.
const LONGEST_SECTION_NAME: usize = 64;

impl SectionInfo {
    pub fn name(&self) -> &[u8] {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn needs_decompressing(&self) -> bool {
        self.compression.is_some() && self.decompressed.get().is_none()
    }

    pub fn contents(&self) -> Option<&Contents> {
        let stored = self.stored.as_ref()?;
        let Some(compression) = self.compression else { return Some(stored) };
        self.decompressed.get_or_init(|| compression.decompress(stored)).as_ref()
    }

    fn parse<S: SectionHeader<Endian = LE>>(header: &S, names: Option<&Contents>, file: &Contents) -> Self {
        let name = names.and_then(|names| {
            let rest = names.get(header.sh_name(LE) as usize..)?;
            let size = rest.iter().take(LONGEST_SECTION_NAME).take_while(|&&byte| byte != 0).count();
            names.part(header.sh_name(LE).into(), size as u64)
        });
        let (mut range, mut compression) = (header.file_range(LE), None);
        if let Ok(Some((compressed, offset, size))) = header.compression(LE, &**file) {
            let is_zstd = compressed.ch_type(LE) == elf::ELFCOMPRESS_ZSTD;
            (range, compression) =
                (Some((offset, size)), Some(if is_zstd { Compression::Zstd } else { Compression::Zlib }));
        } else if name.as_ref().is_some_and(|name| name.starts_with(b".zdebug_")) {
            // "ZLIB" and a size come first.
            range = range.and_then(|(offset, size)| Some((offset.checked_add(12)?, size.checked_sub(12)?)));
            compression = Some(Compression::Zlib);
        }
        Self {
            name,
            kind: header.sh_type(LE),
            is_loaded: header.sh_flags(LE).contains(elf::SHF_ALLOC),
            is_code: header.sh_flags(LE).contains(elf::SHF_EXECINSTR),
            address: header.sh_addr(LE).into(),
            size: header.sh_size(LE).into(),
            link: header.sh_link(LE) as usize,
            alignment: header.sh_addralign(LE).into(),
            entry_size: header.sh_entsize(LE).into(),
            stored: range.and_then(|(offset, size)| file.part(offset, size)),
            compression,
            decompressed: OnceLock::new(),
        }
    }
}

impl Elf {
    /// `None` unless it is a regular file that holds little-endian ELF.
    pub(super) fn open(path: &Path) -> Option<Self> {
        Self::from_file(&open_regular(path).ok()?, path)
    }

    pub(super) fn from_file(file: &File, path: &Path) -> Option<Self> {
        let mapped = Arc::new(MappedFile::new(file, path).ok()?);
        // Kernel modules are often compressed whole.
        let compression = match path.extension().and_then(|extension| extension.to_str()) {
            Some("gz") => Compression::Gzip,
            Some("xz") => Compression::Xz,
            Some("zst") => Compression::Zstd,
            _ => return Some(Self { file: Some(mapped.clone()), ..Self::parse(Contents::shared(mapped), path)? }),
        };
        Self::parse(compression.decompress(&mapped)?, path)
    }

    pub(super) fn parse(contents: Contents, path: &Path) -> Option<Self> {
        Self::parse_as::<FileHeader64<LE>>(&contents, path)
            .or_else(|| Self::parse_as::<FileHeader32<LE>>(&contents, path))
    }

    fn parse_as<H: FileHeader<Endian = LE>>(contents: &Contents, path: &Path) -> Option<Self> {
        let data = &**contents;
        let header = H::parse(data).ok().filter(|header| header.is_little_endian())?;
        let program_headers = header.program_headers(LE, data).ok()?;
        let segments = program_headers.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
        let segments = segments.map(|segment| Segment {
            address: segment.p_vaddr(LE).into(),
            offset: segment.p_offset(LE).into(),
            file_size: segment.p_filesz(LE).into(),
            memory_size: segment.p_memsz(LE).into(),
        });
        // A program runs without its section headers, so their loss is no reason to give up on its segments.
        let headers = header.section_headers(LE, data).unwrap_or_default();
        let names = header.shstrndx(LE, data).ok().and_then(|index| headers.get(index as usize)?.file_range(LE));
        let names = names.and_then(|(offset, size)| contents.part(offset, size));
        let in_sections = headers.iter().filter_map(|section| section.notes(LE, data).ok()?);
        let in_segments = program_headers.iter().filter_map(|segment| segment.notes(LE, data).ok()?);
        let mut parsed = Self {
            contents: contents.clone(),
            path: path.to_owned(),
            file: None,
            arch: match header.e_machine(LE) {
                elf::EM_X86_64 => Arch::X86_64,
                elf::EM_AARCH64 => Arch::Arm64,
                elf::EM_386 => Arch::X86,
                elf::EM_ARM => Arch::Arm,
                _ => Arch::Other,
            },
            entry: header.e_entry(LE).into(),
            build_id: in_sections.chain(in_segments).find_map(build_id_among),
            is_64_bit: header.is_type_64(),
            is_relocatable: header.e_type(LE) == elf::ET_REL,
            segments: segments.take(MOST_SEGMENTS).collect(),
            sections: headers.iter().map(|section| SectionInfo::parse(section, names.as_ref(), contents)).collect(),
        };
        if parsed.is_relocatable {
            parsed.lay_out_module(headers);
        }
        Some(parsed)
    }

    /// Gives a module's lasting code the addresses that the kernel's loader does, counted from the module's start.
    fn lay_out_module<S: SectionHeader<Endian = LE>>(&mut self, headers: &[S]) {
        let mut next = Some(0_u64);
        for (section, header) in self.sections.iter_mut().zip(headers) {
            // The loader resizes a PLT, so the places of what follows are unknown.
            next = next.filter(|_| section.name() != b".plt");
            let lasts = section.is_loaded && section.is_code && !section.name().starts_with(b".init");
            let address =
                next.filter(|_| lasts).and_then(|next| next.checked_next_multiple_of(section.alignment.max(1)));
            section.is_loaded = address.is_some();
            if let Some(address) = address {
                let (offset, size) = (header.sh_offset(LE).into(), section.size);
                self.segments.push(Segment { address, offset, file_size: size, memory_size: size });
                (section.address, next) = (address, address.checked_add(size));
            }
        }
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.contents
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    pub fn build_id(&self) -> Option<BuildId> {
        self.build_id
    }

    pub(super) fn has_build_id(&self, id: &BuildId) -> bool {
        self.build_id.is_some_and(|own| own.matches(id))
    }

    /// Tells two versions of a file apart where there is no build id.
    pub(super) fn stamp(&self) -> Stamp {
        self.file.as_ref().map(|file| Stamp::of(file.metadata())).unwrap_or_default()
    }

    /// When it was last written. A modification time can be set to anything, so the inode's own time bounds it.
    pub(super) fn written(&self) -> Option<SystemTime> {
        let file = self.file.as_ref()?.metadata();
        let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        Some(file.modified().ok()?.min(SystemTime::UNIX_EPOCH.checked_add(changed)?))
    }

    /// Whether the file has been written over since it was mapped, so that its contents mix two programs.
    pub(super) fn was_overwritten(&self) -> bool {
        let Some(file) = &self.file else { return false };
        let is_rewritten = |now: Metadata| is_same_file(&now, file.metadata()) && Stamp::of(&now) != self.stamp();
        let changed = match self.build_id {
            Some(id) => !Self::parse(self.contents.clone(), &self.path).is_some_and(|now| now.has_build_id(&id)),
            None => self.path.metadata().is_ok_and(is_rewritten),
        };
        changed || file.check().is_err()
    }

    pub(super) fn section_info(&self, name: &str) -> Option<&SectionInfo> {
        let (name, bare) = (name.as_bytes(), name.as_bytes().get(1..));
        let is_named = |own: &[u8]| own == name || own.strip_prefix(b".z") == bare;
        self.sections.iter().find(|section| section.stored.is_some() && is_named(section.name()))
    }

    /// `None` if it is missing, or has no contents in this file.
    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        let section = self.section_info(name)?;
        Some(Section { address: section.address, data: section.contents()? })
    }

    /// The loaded bytes from `address` to the end of their segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|segment| address.wrapping_sub(segment.address) < segment.file_size)?;
        let bytes = self.contents.get(segment.offset as usize..)?.get(..segment.file_size as usize)?;
        bytes.get((address.wrapping_sub(segment.address)) as usize..)
    }
}

impl std::fmt::Debug for Elf {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(formatter)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    /// In seconds.
    pub modified: u64,
    /// Of that second. Zero if unknown, as in a copy that kept only the seconds.
    pub nanoseconds: u32,
}

impl Stamp {
    /// That of no file.
    pub const UNMATCHED: Self = Self { size: u64::MAX, modified: 0, nanoseconds: 0 };

    fn of(metadata: &Metadata) -> Self {
        Self { size: metadata.len(), modified: metadata.mtime() as u64, nanoseconds: metadata.mtime_nsec() as u32 }
    }

    /// To the millisecond, since copying can round a time.
    pub fn matches(self, other: Self) -> bool {
        let [own, others] = [self, other].map(|stamp| stamp.nanoseconds / 1_000_000);
        (self.size, self.modified) == (other.size, other.modified)
            && (own == others || self.nanoseconds == 0 || other.nanoseconds == 0)
    }
}

fn build_id_among<H: FileHeader<Endian = LE>>(mut notes: NoteIterator<'_, H>) -> Option<BuildId> {
    let mut notes = std::iter::from_fn(|| notes.next().ok()?);
    BuildId::new(notes.find(|note| note.name() == b"GNU" && note.n_type(LE) == elf::NT_GNU_BUILD_ID)?.desc())
}

/// The build id in a file of ELF notes, as sysfs has for the kernel and its modules.
pub fn build_id_in_notes(path: &Path) -> Option<BuildId> {
    let notes = std::fs::read(path).ok()?;
    build_id_among(NoteIterator::<FileHeader64<LittleEndian>>::new(LE, 4, &notes).ok()?)
}

pub fn build_id_of(file: &File) -> Option<BuildId> {
    Elf::from_file(file, Path::new("a running program"))?.build_id
}
