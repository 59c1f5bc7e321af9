//! The mappings of the kernel's image and its modules.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use crate::perfdata::BuildId;
use crate::perfdata::record::Mmap;
use crate::symbols::{running_kernel_build_id, running_module_build_id};
use crate::sys::procfs::hex;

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
    loaded_modules().iter().for_each(|module| module.visit(module.size, &mut visit));
}

fn code(start: u64, length: u64, build_id: Option<BuildId>, path: &str) -> Mmap<'_> {
    let (protection, path) = (libc::PROT_EXEC as u32, path.as_bytes());
    Mmap { pid: -1, start, length, build_id, protection, path, ..Mmap::default() }
}

#[derive(Clone)]
pub struct Module {
    name: String,
    start: u64,
    /// It counts data that lies elsewhere.
    size: u64,
    /// The distance to the next module.
    room: u64,
}

impl Module {
    pub fn is(&self, other: &Self) -> bool {
        (self.start, self.size, &self.name) == (other.start, other.size, &other.name)
    }

    /// Shows a mapping that leaves the other modules' alone.
    pub(super) fn visit_among_others(&self, visit: impl FnMut(&Mmap<'_>)) {
        self.visit(self.size.min(self.room), visit);
    }

    fn visit(&self, length: u64, mut visit: impl FnMut(&Mmap<'_>)) {
        visit(&code(self.start, length, running_module_build_id(&self.name), &format!("[{}]", self.name)));
    }
}

/// Those whose addresses this user may see, and that have a build id to read if they will have one.
pub fn loaded_modules() -> Vec<Module> {
    let parse = |line: &str| {
        let [name, size, _, _, state, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_ready = state != "Loading" || running_module_build_id(name).is_some();
        let start = hex(address).filter(|&start| start != 0 && is_ready)?;
        Some(Module { name: name.to_owned(), start, size: size.parse().ok()?, room: u64::MAX })
    };
    let mut modules: Vec<Module> =
        fs::read_to_string("/proc/modules").unwrap_or_default().lines().filter_map(parse).collect();
    let starts: BTreeSet<u64> = modules.iter().map(|module| module.start).collect();
    for module in &mut modules {
        module.room = starts.range(module.start..).nth(1).map_or(u64::MAX, |next| next - module.start);
    }
    modules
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
