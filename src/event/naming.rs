//! Names for attributes that come without one.

use super::generic::{HARDWARE, SOFTWARE, cache_name};
use crate::perfdata::attr::{Attr, AttrFlags, kind};

/// The name that perf shows for an event in a recording that carries no names.
pub fn name_of(attr: &Attr) -> String {
    let from = |table: &[&[&'static str]], config: u64| Some(table.get(usize::try_from(config).ok()?)?[0].to_owned());
    // The upper half of a generic event's config picks a PMU.
    let generic = attr.config & 0xffff_ffff;
    let name = match attr.kind {
        kind::HARDWARE => from(&HARDWARE, generic).unwrap_or_else(|| "unknown-hardware".into()),
        kind::SOFTWARE => from(&SOFTWARE, attr.config).unwrap_or_else(|| "unknown-software".into()),
        kind::HW_CACHE => cache_name(generic).unwrap_or_else(|| "invalid-cache".into()),
        kind::RAW => format!("raw {:#x}", attr.config),
        kind::BREAKPOINT => {
            let access = (0..).zip("rwx".chars()).filter(|(bit, _)| attr.bp_type >> bit & 1 == 1);
            format!("mem:{:#x}:{}", attr.config1, access.map(|(_, letter)| letter).collect::<String>())
        }
        kind::TRACEPOINT => return "unknown tracepoint".into(),
        other => {
            return format!(
                "unknown event PMU={other} config={}",
                if attr.config == 0 { "0".into() } else { format!("{:#x}", attr.config) }
            );
        }
    };
    match modifiers_of(attr) {
        modifiers if modifiers.is_empty() => name,
        modifiers => format!("{name}:{modifiers}"),
    }
}

fn modifiers_of(attr: &Attr) -> String {
    // A family of levels is spelled out only if one of them is excluded.
    let included = |levels: &[(AttrFlags, char)]| -> String {
        let kept = levels.iter().filter(|(flag, _)| !attr.flags.contains(*flag)).map(|(_, letter)| letter);
        if kept.clone().count() == levels.len() { String::new() } else { kept.collect() }
    };
    included(&[(AttrFlags::EXCLUDE_KERNEL, 'k'), (AttrFlags::EXCLUDE_USER, 'u'), (AttrFlags::EXCLUDE_HV, 'h')])
        + &"p".repeat(attr.precise_ip().into())
        + &included(&[(AttrFlags::EXCLUDE_HOST, 'H'), (AttrFlags::EXCLUDE_GUEST, 'G')])
}
