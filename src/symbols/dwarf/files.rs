//! Finding a binary's DWARF: in itself or its debug file, with dwz's shared file and split DWARF's `.dwo` and `.dwp`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gimli::{DwarfPackage, DwoId, LittleEndian, SectionId, Unit};

use super::{Dwarf, Reader, UnitRef};
use crate::perfdata::BuildId;
use crate::perfdata::bytes::Cursor;
use crate::symbols::as_path;
use crate::symbols::binary::Binary;
use crate::symbols::elf::Elf;
use crate::symbols::settings::Settings;
use crate::symbols::symbol::Slots;

/// Units past this many `.dwo` files of one binary have lines but no inline frames.
const MOST_SPLIT_FILES: usize = 1 << 18;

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

/// The files that hold a binary's DWARF.
pub struct DebugFiles {
    main: Arc<Elf>,
    supplement: Option<Elf>,
    package: Option<Elf>,
    split_count: AtomicUsize,
    split_files: Slots<Option<Elf>>,
    /// The binary's folder.
    folder: PathBuf,
    settings: Arc<Settings>,
}

/// Reads sections by the names that `name_of` gives them.
fn reader_of<'a>(
    elf: &'a Elf,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> impl FnMut(SectionId) -> gimli::Result<Reader<'a>> {
    std::thread::scope(|scope| {
        let sections = NEEDED.iter().filter_map(|&id| elf.section_info(name_of(id)?));
        for section in sections.filter(|section| section.needs_decompressing() && section.size > 64 << 10) {
            // If no thread can start, the section is decompressed when it is read.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || section.contents());
        }
    });
    // A package's index checks its ranges in every section.
    let is_package = elf.section_info(".debug_cu_index").is_some();
    move |id| {
        let section = name_of(id).filter(|_| is_package || NEEDED.contains(&id)).and_then(|name| elf.section(name));
        Ok(Reader::new(section.map_or(&[], |section| section.data), LittleEndian))
    }
}

fn load_whole(elf: &Elf) -> gimli::Result<Dwarf<'_>> {
    Dwarf::load(reader_of(elf, |id| Some(id.name())))
}

fn load_split<'a>(elf: &'a Elf, parent: &Dwarf<'a>) -> Option<Dwarf<'a>> {
    let mut dwarf = Dwarf::load(reader_of(elf, SectionId::dwo_name)).ok()?;
    dwarf.make_dwo(parent);
    Some(dwarf)
}

impl DebugFiles {
    pub fn find(binary: &Binary) -> Option<Self> {
        // A module's DWARF means nothing until it is relocated.
        let has_dwarf = |elf: &&Arc<Elf>| elf.section_info(".debug_info").is_some() && !elf.is_relocatable;
        let main = Some(&binary.elf).filter(has_dwarf).or_else(|| binary.shared_debug_file().filter(has_dwarf))?;
        Some(Self {
            main: main.clone(),
            supplement: supplement(main, &binary.settings),
            package: [binary.elf(), main].iter().find_map(|elf| Elf::open(&elf.path().with_added_extension("dwp"))),
            split_count: 0.into(),
            split_files: Slots::new(MOST_SPLIT_FILES),
            folder: binary.elf().path().parent().map(Path::to_owned).unwrap_or_default(),
            settings: binary.settings.clone(),
        })
    }

    pub fn dwarf(&self) -> gimli::Result<Dwarf<'_>> {
        let mut dwarf = load_whole(&self.main)?;
        if let Some(supplement) = &self.supplement {
            dwarf.set_sup(load_whole(supplement)?);
        }
        Ok(dwarf)
    }

    /// The unit that a skeleton stands for.
    pub fn split_unit<'a>(&'a self, skeleton: UnitRef<'_, 'a>) -> Option<(Dwarf<'a>, Unit<Reader<'a>>)> {
        let id = skeleton.dwo_id?;
        let packaged = || {
            let package = DwarfPackage::load(reader_of(self.package.as_ref()?, SectionId::dwo_name), Reader::default());
            package.ok()?.find_cu(id, skeleton.dwarf).ok()?
        };
        let dwarf = packaged().or_else(|| load_split(self.split_file(skeleton, id)?, skeleton.dwarf))?;
        let mut unit = unit_with_id(&dwarf, id)?;
        unit.copy_relocated_attributes(&skeleton);
        Some((dwarf, unit))
    }

    fn split_file(&self, skeleton: UnitRef<'_, '_>, id: DwoId) -> Option<&Elf> {
        let open = || {
            let name = as_path(skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?.slice());
            let as_built = as_path(skeleton.comp_dir.unwrap_or_default().slice()).join(name);
            let paths = [self.settings.local_path(&as_built), self.folder.join(name.file_name()?)];
            // A file from a later build has another id.
            let is_right =
                |elf: &Elf| load_split(elf, skeleton.dwarf).is_some_and(|dwarf| unit_with_id(&dwarf, id).is_some());
            paths.iter().filter_map(|path| Elf::open(path)).find(is_right)
        };
        let place = self.split_count.fetch_add(1, Ordering::Relaxed);
        (place < MOST_SPLIT_FILES).then(|| self.split_files.get_or_make(place, open).as_ref())?
    }
}

fn unit_with_id<'a>(dwarf: &Dwarf<'a>, id: DwoId) -> Option<Unit<Reader<'a>>> {
    let mut headers = dwarf.units();
    std::iter::from_fn(|| headers.next().ok()?)
        .filter_map(|header| dwarf.unit(header).ok())
        .find(|unit| unit.dwo_id == Some(id))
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
