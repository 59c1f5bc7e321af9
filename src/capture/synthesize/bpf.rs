//! KSYMBOL records for the BPF programs that are already loaded, named as kallsyms names them.

use zerocopy::IntoBytes;

use super::Records;
use crate::perfdata::RecordType;
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::sys::perf_event::bpf;
use crate::text::until_nul;

const KSYMBOL_BPF: u16 = 1;

pub(super) fn describe(records: &mut Records<'_>) {
    for program in bpf::programs() {
        let names = type_names(&program.btf).unwrap_or_default();
        for (index, function) in program.functions.iter().enumerate() {
            let untyped = if index == 0 { until_nul(&program.name) } else { b"F" };
            let own = names.get(function.type_id as usize).filter(|name| !name.is_empty()).unwrap_or(&untyped);
            let mut name = format!("bpf_prog_{:016x}", u64::from_be_bytes(function.tag)).into_bytes();
            if !own.is_empty() {
                name.extend([b"_", *own].concat());
            }
            let fields = [function.address.as_bytes(), function.length.as_bytes(), [KSYMBOL_BPF, 0].as_bytes()];
            records.add(RecordType::KSYMBOL, 0, &fields, Some(&name));
        }
    }
}

/// The name of each type, by its id.
fn type_names(btf: &[u8]) -> Result<Vec<&[u8]>, Truncated> {
    let [_, header_size, types_offset, types_size, strings_offset] = Cursor(btf).read::<[u32; 5]>()?;
    let section = |offset: u32| btf.get(header_size as usize + offset as usize..).ok_or(Truncated);
    let (mut types, strings) =
        (Cursor(Cursor(section(types_offset)?).bytes(types_size.into())?), section(strings_offset)?);
    let mut names: Vec<&[u8]> = vec![b""];
    while !types.0.is_empty() {
        let [name, info, _] = types.read::<[u32; 3]>()?;
        let count = u64::from(info & 0xffff);
        // By kind: integers, variables and tags; arrays; aggregates, sections and wide enums; enums and prototypes.
        types.bytes(match info >> 24 & 0x1f {
            1 | 14 | 17 => 4,
            3 => 12,
            4 | 5 | 15 | 19 => 12 * count,
            6 | 13 => 8 * count,
            _ => 0,
        })?;
        names.push(until_nul(strings.get(name as usize..).ok_or(Truncated)?));
    }
    Ok(names)
}
