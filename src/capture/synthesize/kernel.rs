//! The mappings of the kernel's image and its modules.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use crate::perfdata::BuildId;
use crate::perfdata::record::Mmap;
use crate::symbols::{running_kernel_build_id, running_module_build_id};
use crate::sys::procfs::hex;

/// Shows each mapping of the running kernel. With `text_only`, the image ends where its code does.
pub fn kernel_mappings(text_only: bool, mut visit: impl FnMut(&Mmap<'_>)) {
    let mut add = |start, length, offset, build_id: Option<BuildId>, path: String| {
        let (protection, path) = (libc::PROT_EXEC as u32, path.as_bytes());
        let mmap = Mmap { pid: -1, start, length, offset, build_id, protection, path, ..Mmap::default() };
        visit(&mmap);
    };
    if let Some((anchor, start, end)) = image(text_only) {
        // Readers find where KASLR put the kernel from the symbol in the name and its address in the offset.
        add(start, end - start, start, running_kernel_build_id(), format!("[kernel.kallsyms]{anchor}"));
    }
    for line in fs::read_to_string("/proc/modules").unwrap_or_default().lines() {
        let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        if let (Ok(size), Some(start @ 1..)) = (size.parse(), hex(address)) {
            add(start, size, 0, running_module_build_id(name), format!("[{name}]"));
        }
    }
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
