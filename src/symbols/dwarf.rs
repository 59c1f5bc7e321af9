//! Finding a binary's DWARF: in itself or its debug file, with dwz's shared file and split DWARF's `.dwo` and `.dwp`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use addr2line::SplitDwarfLoad;
use foldhash::HashMap;
use gimli::{DwarfPackage, DwoId, EndianSlice, LittleEndian, SectionId};

use super::binary::Binary;
use super::elf::Elf;
use super::settings::Settings;
use super::{as_path, lock};
use crate::perfdata::BuildId;
use crate::perfdata::bytes::Cursor;

pub type Reader = EndianSlice<'static, LittleEndian>;
type Dwarf = gimli::Dwarf<Reader>;

/// The sections that lines and inline frames need. Others may be large and compressed, so they are left alone.
const NEEDED: [SectionId; 11] = {
    use SectionId::*;
    [
        DebugInfo,
        DebugLine,
        DebugStr,
        DebugAbbrev,
        DebugAranges,
        DebugAddr,
        DebugLineStr,
        DebugRanges,
        DebugRngLists,
        DebugStrOffsets,
        DebugCuIndex,
    ]
};

/// What all workers share. It lasts until rperf exits, so that their contexts can borrow plain slices, which parse
/// far faster than counted ones.
pub struct DebugInfo {
    pub dwarf: Arc<Dwarf>,
    package: Option<DwarfPackage<Reader>>,
    split_units: Mutex<HashMap<u64, Option<Arc<Dwarf>>>>,
    /// The binary's folder.
    folder: PathBuf,
    settings: Arc<Settings>,
}

fn keep(elf: Arc<Elf>) -> &'static Elf {
    let kept: &'static Arc<Elf> = Box::leak(Box::new(elf));
    kept
}

/// Reads sections by the names that `name_of` gives them.
fn reader_of(
    elf: &'static Elf,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> impl FnMut(SectionId) -> gimli::Result<Reader> {
    std::thread::scope(|scope| {
        let sections = NEEDED.iter().filter_map(|&id| elf.section_info(name_of(id)?));
        for section in sections.filter(|section| section.is_compressed() && section.size > 64 << 10) {
            // If no thread can start, the section is decompressed when it is read.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || section.contents());
        }
    });
    move |id| {
        let section = name_of(id).filter(|_| NEEDED.contains(&id)).and_then(|name| elf.section(name));
        Ok(Reader::new(section.map_or(&[], |section| section.data), LittleEndian))
    }
}

fn load_whole(elf: &'static Elf) -> Option<Dwarf> {
    Dwarf::load(reader_of(elf, |id| Some(id.name()))).ok()
}

impl DebugInfo {
    pub fn load(binary: &Binary) -> Option<&'static Self> {
        // A module's DWARF means nothing until it is relocated.
        let has_dwarf = |elf: &&Arc<Elf>| elf.section_info(".debug_info").is_some() && !elf.is_relocatable;
        let elf = Some(&binary.elf).filter(has_dwarf).or_else(|| binary.shared_debug_file().filter(has_dwarf))?;
        let mut dwarf = load_whole(keep(elf.clone()))?;
        if let Some(shared) = supplement(elf, &binary.settings).and_then(|shared| load_whole(keep(shared.into()))) {
            dwarf.set_sup(shared);
        }
        let package = [binary.elf(), elf].iter().find_map(|elf| Elf::open(&elf.path().with_added_extension("dwp")));
        let package = package.and_then(|package| {
            DwarfPackage::load(reader_of(keep(package.into()), SectionId::dwo_name), Reader::default()).ok()
        });
        Some(Box::leak(Box::new(Self {
            dwarf: Arc::new(dwarf),
            package,
            split_units: Mutex::default(),
            folder: binary.elf().path().parent().map(Path::to_owned).unwrap_or_default(),
            settings: binary.settings.clone(),
        })))
    }

    pub fn split_unit(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Arc<Dwarf>> {
        let packaged = || self.package.as_ref()?.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
        let load = || packaged().or_else(|| self.open_dwo(wanted)).map(Arc::new);
        lock(&self.split_units).entry(wanted.dwo_id.0).or_insert_with(load).clone()
    }

    fn open_dwo(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf> {
        let name = as_path(wanted.path?.slice());
        let as_built = as_path(wanted.comp_dir.unwrap_or_default().slice()).join(name);
        let paths = [self.settings.local_path(&as_built), self.folder.join(name.file_name()?)];
        paths.iter().find_map(|path| {
            let mut dwarf = Dwarf::load(reader_of(keep(Elf::open(path)?.into()), SectionId::dwo_name)).ok()?;
            dwarf.make_dwo(&wanted.parent);
            holds_unit(&dwarf, wanted.dwo_id).then_some(dwarf)
        })
    }
}

/// A `.dwo` file from a later build has another id.
fn holds_unit(dwarf: &Dwarf, id: DwoId) -> bool {
    let mut units = dwarf.units();
    std::iter::from_fn(|| units.next().ok()?).any(|header| dwarf.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id)))
}

/// The file into which dwz moved what several binaries had in common.
fn supplement(elf: &Elf, settings: &Settings) -> Option<Elf> {
    let (path, id) = supplement_link(elf)?;
    let named = if path.is_absolute() {
        settings.local_path(path)
    } else {
        elf.path().canonicalize().ok()?.with_file_name(path)
    };
    let belongs = |shared: &Elf| shared.has_build_id(&id) || supplement_link(shared).is_some_and(|(_, own)| own == id);
    [named, settings.packaged_debug_file(&id)].iter().filter_map(|path| Elf::open(path)).find(belongs)
}

fn supplement_link(elf: &Elf) -> Option<(&Path, BuildId)> {
    let (mut link, before_id) = match elf.section(".gnu_debugaltlink") {
        Some(link) => (Cursor(link.data), 0),
        // DWARF 5's form has a version and a flag before the path, and a length before the id.
        None => (Cursor(elf.section(".debug_sup")?.data.get(3..)?), 1),
    };
    Some((as_path(link.c_string().ok()?), BuildId::new(link.0.get(before_id..)?)?))
}
