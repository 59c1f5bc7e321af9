//! The events that the kernel's ABI numbers the same on every machine.

use crate::perfdata::attr::kind;

/// By config. The first name is the one that recordings show.
pub const HARDWARE: [&[&str]; 10] = [
    &["cycles", "cpu-cycles"],
    &["instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

pub const SOFTWARE: [&[&str]; 12] = [
    &["cpu-clock"],
    &["task-clock"],
    &["page-faults", "faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["minor-faults"],
    &["major-faults"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["dummy"],
    &["bpf-output"],
    &["cgroup-switches"],
];

/// The names of each cache, and a bit for each operation that makes sense on it.
const CACHES: [(&[&str], u8); 7] = [
    (&["L1-dcache", "l1-d", "l1d", "L1-data"], 0b111),
    (&["L1-icache", "l1-i", "l1i", "L1-instruction"], 0b101),
    (&["LLC", "L2"], 0b111),
    (&["dTLB", "d-tlb", "Data-TLB"], 0b111),
    (&["iTLB", "i-tlb", "Instruction-TLB"], 0b001),
    (&["branch", "branches", "bpu", "btb", "bpc"], 0b001),
    (&["node"], 0b111),
];
/// Singular, plural, then other spellings.
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];
const RESULTS: [&[&str]; 2] = [&["refs", "Reference", "ops", "access"], &["misses", "miss"]];

/// The type and config that a name stands for, in any case.
pub fn find(name: &str) -> Option<(u32, u64)> {
    let position = |table: &[&[&str]]| {
        table.iter().position(|names| names.iter().any(|known| known.eq_ignore_ascii_case(name))).map(|at| at as u64)
    };
    (position(&HARDWARE).map(|config| (kind::HARDWARE, config)))
        .or_else(|| position(&SOFTWARE).map(|config| (kind::SOFTWARE, config)))
        .or_else(|| find_cache(name).map(|config| (kind::HW_CACHE, config)))
}

/// A cache, then an operation and a result in either order. They default to loads and accesses.
fn find_cache(name: &str) -> Option<u64> {
    let (cache, mut rest) = take_word(CACHES.iter().map(|(names, _)| *names), name)?;
    let (mut operation, mut result) = (None, None);
    while !rest.is_empty() {
        let (slot, (found, after)) = match take_word(OPERATIONS, rest) {
            Some(taken) => (&mut operation, taken),
            None => (&mut result, take_word(RESULTS, rest)?),
        };
        if slot.replace(found).is_some() {
            return None;
        }
        rest = after;
    }
    let config = (cache | operation.unwrap_or(0) << 8 | result.unwrap_or(0) << 16) as u64;
    cache_name(config).map(|_| config)
}

/// The row of `table` with a name that starts `text` and ends at a dash, and what follows the dash.
fn take_word(table: impl IntoIterator<Item = &'static [&'static str]>, text: &str) -> Option<(usize, &str)> {
    table.into_iter().enumerate().find_map(|(row, names)| {
        names.iter().find_map(|name| {
            let (_, rest) = text.split_at_checked(name.len()).filter(|(head, _)| head.eq_ignore_ascii_case(name))?;
            let after_dash = rest.strip_prefix('-').filter(|after| !after.is_empty());
            Some((row, if rest.is_empty() { rest } else { after_dash? }))
        })
    })
}

/// The usual name of a cache event, if the config is a sensible one.
pub fn cache_name(config: u64) -> Option<String> {
    let [cache, operation, result, ..] = config.to_le_bytes().map(usize::from);
    let ((names, operations), spellings) = (CACHES.get(cache)?, OPERATIONS.get(operation)?);
    match (operations >> operation & 1, result) {
        (1, 0) => Some(format!("{}-{}", names[0], spellings[1])),
        (1, 1) => Some(format!("{}-{}-misses", names[0], spellings[0])),
        _ => None,
    }
}

/// The usual name and the config of every sensible cache event.
pub fn cache_events() -> impl Iterator<Item = (String, u64)> {
    let configs = (0..CACHES.len() as u64).flat_map(|cache| (0..6).map(move |n| cache | (n / 2) << 8 | (n % 2) << 16));
    configs.filter_map(|config| Some((cache_name(config)?, config)))
}

/// Every usual name, for suggestions.
pub fn names() -> Vec<String> {
    let fixed = HARDWARE.into_iter().chain(SOFTWARE).flatten().map(|name| (*name).to_owned());
    fixed.chain(cache_events().map(|(name, _)| name)).collect()
}
