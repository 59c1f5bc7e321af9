//! The mappings of the kernel's image and its modules.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use crate::perfdata::BuildId;
use crate::perfdata::record::Mmap;
use crate::symbols::{NO_MODULE, running_kernel_build_id, running_module_build_id};
use crate::sys::procfs::{self, ModuleLine, hex};

/// How much of the kernel's image its mapping covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Image {
    Code,
    Whole,
    /// The same, but if addresses are hidden from this user, a mapping of zeros says so to readers.
    WholeOrZeros,
}

/// Shows each mapping of the running kernel.
pub fn kernel_mappings(part: Image, mut visit: impl FnMut(&Mmap<'_>)) {
    let zeros = || (part == Image::WholeOrZeros).then(|| ("_text".to_owned(), 0, 0));
    if let Some((anchor, start, end)) = image(part == Image::Code).or_else(zeros) {
        // Readers find where KASLR put the kernel from the symbol in the name and its address in the offset.
        let path = format!("[kernel.kallsyms]{anchor}");
        visit(&Mmap { offset: start, ..code(start, end - start, running_kernel_build_id(), &path) });
    }
    loaded_modules().unwrap_or_default().0.iter().for_each(|module| module.visit(module.size, &mut visit));
}

fn code(start: u64, length: u64, build_id: Option<BuildId>, path: &str) -> Mmap<'_> {
    let (protection, path) = (libc::PROT_EXEC as u32, path.as_bytes());
    Mmap { pid: -1, start, length, build_id, protection, path, ..Mmap::default() }
}

#[derive(Clone)]
pub struct Module {
    pub name: String,
    start: u64,
    /// It counts data that lies elsewhere.
    size: u64,
    /// The distance to the next module.
    room: u64,
    build_id: Option<BuildId>,
}

impl Module {
    #[cfg(test)]
    pub fn made_up(name: &str, start: u64) -> Self {
        Self { name: name.to_owned(), start, size: 0x1000, room: u64::MAX, build_id: None }
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.start, self.size, &self.name, self.build_id) == (other.start, other.size, &other.name, other.build_id)
    }

    /// The length that leaves the other modules alone.
    fn length(&self) -> u64 {
        self.size.min(self.room)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start.wrapping_sub(other.start) < other.length() || other.start.wrapping_sub(self.start) < self.length()
    }

    /// Shows the mapping that says that it has come or gone.
    pub(super) fn visit_change(&self, is_loaded: bool, mut visit: impl FnMut(&Mmap<'_>)) {
        match is_loaded {
            true => self.visit(self.length(), visit),
            false => visit(&code(self.start, self.length(), None, NO_MODULE)),
        }
    }

    fn visit(&self, length: u64, mut visit: impl FnMut(&Mmap<'_>)) {
        visit(&code(self.start, length, self.build_id, &format!("[{}]", self.name)));
    }
}

/// Those whose addresses this user may see, and that have a build id to read if they will have one. It also tells
/// whether none is on its way in or out.
pub fn loaded_modules() -> Option<(Vec<Module>, bool)> {
    let lines = procfs::modules()?;
    let is_settled = lines.iter().all(|line| line.is_live);
    let describe = |ModuleLine { name, start, size, is_live }| {
        let build_id = running_module_build_id(&name);
        (is_live || build_id.is_some()).then_some(Module { name, start, size, room: u64::MAX, build_id })
    };
    let mut modules: Vec<Module> = lines.into_iter().filter(|line| line.start != 0).filter_map(describe).collect();
    let starts: BTreeSet<u64> = modules.iter().map(|module| module.start).collect();
    for module in &mut modules {
        module.room = starts.range(module.start..).nth(1).map_or(u64::MAX, |next| next - module.start);
    }
    Some((modules, is_settled))
}

/// The image's first symbol, its address, and the image's end. `None` for a user who may not see addresses.
fn image(text_only: bool) -> Option<(String, u64, u64)> {
    let lines = BufReader::new(File::open("/proc/kallsyms").ok()?).lines().map_while(Result::ok);
    let mut symbols = lines.filter_map(|line| {
        let (address, rest) = line.split_once(' ')?;
        Some((hex(address)?, rest.get(2..)?.to_owned()))
    });
    let (start, anchor) =
        symbols.find(|(_, name)| name == "_text" || name == "_stext").filter(|(start, _)| *start != 0)?;
    // The symbol that marks the end comes after all functions, and the kernel takes 40 ms to print those.
    let end = image_size()
        .filter(|_| !text_only)
        .map(|size| start + size)
        .or_else(|| Some(symbols.find(|(_, name)| name == "_etext")?.0));
    Some((anchor, start, end.filter(|&end| end > start)?))
}

/// From the physical ranges of its code and data, which only root sees.
fn image_size() -> Option<u64> {
    let ranges = fs::read_to_string("/proc/iomem").ok()?;
    let range = |name: &str| {
        let (first, last) = ranges.lines().find_map(|line| line.strip_suffix(name))?.split_once('-')?;
        hex(first).zip(hex(last))
    };
    let (start, _) = range(" : Kernel code").filter(|(start, _)| *start != 0)?;
    let (_, last) = range(" : Kernel bss").or_else(|| range(" : Kernel data"))?;
    (last + 1).checked_sub(start)
}
