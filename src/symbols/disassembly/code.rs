//! Getting a function's bytes: from its file, from the running kernel's memory, or from a jitdump.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::perfdata::Arch;
use crate::symbols::contents::Contents;
use crate::symbols::dso::{Dso, Source};
use crate::symbols::elf::Elf;
use crate::symbols::locate::Trouble;
use crate::symbols::symbol::Symbol;
use crate::sys::files::open_regular;

const LARGEST_FUNCTION: u64 = 16 << 20;

/// The symbol at an address, and how far into it that is.
type Namer<'a> = Box<dyn Fn(u64) -> Option<(&'a Symbol, u64)> + 'a>;

pub struct Code<'a> {
    pub arch: Arch,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// From a module's file, where each reference to another place is still zero.
    pub is_unlinked: bool,
    pub symbol_at: Namer<'a>,
}

pub fn find<'a>(dso: &'a Dso, symbol: &Symbol) -> Result<Code<'a>> {
    ensure!(symbol.size <= LARGEST_FUNCTION, "it is larger than {} MiB", LARGEST_FUNCTION >> 20);
    let origin = &*dso.origin;
    match &dso.source {
        Source::Jit(_) => {
            from_jitdump(dso, symbol).context("only a jitdump holds generated code, as node --perf-prof writes")
        }
        Source::Kernel(kernel) => from_file(dso, symbol).or_else(|_| {
            let shift = kernel.shift_from_running(origin).ok();
            let code = shift.and_then(|shift| from_kcore(dso, symbol, shift, shift));
            code.context(
                "no vmlinux with the recording's build id was found; name one with -k, or run as root on the \
                          same kernel, if it has /proc/kcore",
            )
        }),
        // Memory comes first, because calls there have been linked.
        Source::Module(kernel) => {
            let loaded = kernel.loaded_module(origin, dso.short_name(), dso.identity.detail, dso.build_id());
            let in_memory = loaded.and_then(|module| from_kcore(dso, symbol, module.start.wrapping_neg(), 0));
            in_memory.map_or_else(|| from_file(dso, symbol), Ok)
        }
        Source::Ksymbol => bail!("a recording does not hold the code that the kernel generates"),
        _ => from_file(dso, symbol),
    }
}

fn place(symbol: Option<&Symbol>, offset: u64) -> Option<(&Symbol, u64)> {
    symbol.map(|symbol| (symbol, offset.wrapping_sub(symbol.start)))
}

fn from_file<'a>(dso: &'a Dso, symbol: &Symbol) -> Result<Code<'a>> {
    let binary = dso.find_binary().map_err(|trouble| match trouble {
        Trouble::Changed => anyhow!("{} has changed since the recording", dso.long_name()),
        Trouble::OtherKernel => anyhow!("{} is that of another kernel", dso.long_name()),
        _ => anyhow!("{} is gone or unreadable", dso.long_name()),
    })?;
    let (elf, address) = (binary.elf(), binary.address_of(symbol.start));
    let (address, bytes) =
        address.and_then(|at| Some((at, elf.bytes_at(at)?))).context("its file holds no code for it")?;
    Ok(Code {
        arch: elf.arch(),
        address,
        bytes: bytes[..bytes.len().min(symbol.size as usize)].to_vec(),
        is_unlinked: elf.is_relocatable,
        symbol_at: Box::new(|address| {
            let offset = binary.offset_of(address)?;
            place(dso.got_slot(offset).or_else(|| dso.symbol(offset)), offset)
        }),
    })
}

fn from_jitdump<'a>(dso: &'a Dso, symbol: &Symbol) -> Option<Code<'a>> {
    let (jit, sources) = dso.jit()?;
    let (bytes, time) = jit.code(sources, symbol)?;
    let symbol_at = Box::new(move |address| {
        let offset = dso.jit_offset(address, time);
        // An address that the jitdump does not know is no sign of unnamed samples.
        place((offset != address).then(|| dso.symbol(offset))?, offset)
    });
    Some(Code { arch: dso.origin.arch, address: dso.shown_offset(symbol.start), bytes, is_unlinked: false, symbol_at })
}

/// The DSO's offsets lie `shift` beyond the addresses in memory, and the addresses shown lie `shown_shift` beyond.
fn from_kcore<'a>(dso: &'a Dso, symbol: &Symbol, shift: u64, shown_shift: u64) -> Option<Code<'a>> {
    let (path, in_memory) = (Path::new("/proc/kcore"), symbol.start.wrapping_sub(shift));
    let (kcore, mut headers) = (open_regular(path).ok()?, Vec::new());
    (&kcore).take(64 << 10).read_to_end(&mut headers).ok()?;
    let segments = Elf::parse(Contents::new(headers), path)?.segments;
    let segment = segments.iter().find(|segment| in_memory.wrapping_sub(segment.address) < segment.file_size)?;
    let mut bytes = vec![0; symbol.size as usize];
    kcore.read_exact_at(&mut bytes, segment.offset.wrapping_add(in_memory - segment.address)).ok()?;
    let symbol_at = Box::new(move |shown: u64| {
        let address = shown.wrapping_sub(shown_shift);
        let offset = address.wrapping_add(shift);
        place(dso.symbol(offset), offset).or_else(|| place(dso.origin.running.core()?.find(address), address))
    });
    Some(Code {
        arch: Arch::host(),
        address: in_memory.wrapping_add(shown_shift),
        bytes,
        is_unlinked: false,
        symbol_at,
    })
}
