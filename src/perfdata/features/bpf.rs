//! The BPF programs that were loaded during a recording, and their type information.

use zerocopy::FromBytes;

use super::codec::{Codec, write_many};
use crate::perfdata::bytes::{Cursor, Truncated};
use crate::text::{printable, until_nul};

/// The kernel refuses longer names.
const MAX_NAME: usize = 512;

/// The kernel's `bpf_prog_info`, with offsets into `data` in place of its pointers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BpfProgram {
    /// A bit for each of the arrays that `data` holds.
    pub arrays: u64,
    pub info: Vec<u8>,
    pub data: Vec<u8>,
}

impl Codec for BpfProgram {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let (info_size, data_size, arrays) = (input.u32()?, input.u32()?, input.u64()?);
        Ok(Self {
            arrays,
            info: input.bytes(info_size.into())?.to_vec(),
            data: input.bytes(data_size.into())?.to_vec(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_many(&[self.info.len() as u32, self.data.len() as u32], out);
        self.arrays.write(out);
        out.extend_from_slice(&self.info);
        out.extend_from_slice(&self.data);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Btf {
    pub id: u32,
    pub data: Vec<u8>,
}

impl Codec for Btf {
    fn read(input: &mut Cursor<'_>) -> Result<Self, Truncated> {
        let (id, size) = (input.u32()?, input.u32()?);
        Ok(Self { id, data: input.bytes(size.into())?.to_vec() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_many(&[self.id, self.data.len() as u32], out);
        out.extend_from_slice(&self.data);
    }
}

/// One function of a BPF program.
#[derive(Debug, PartialEq, Eq)]
pub struct BpfFunction {
    /// As the kernel names its symbol.
    pub name: String,
    pub address: u64,
    pub size: u32,
}

/// Where fields lie in `bpf_prog_info`.
mod offset {
    pub const ID: u64 = 4;
    pub const NAME: u64 = 64;
    pub const FUNCTION_COUNT: u64 = 104;
    pub const ADDRESSES: u64 = 112;
    pub const SIZES: u64 = 120;
    pub const BTF_ID: u64 = 128;
    pub const TYPE_RECORD_SIZE: u64 = 132;
    pub const TYPE_RECORDS: u64 = 136;
    pub const TAGS: u64 = 184;
}

fn at<T: FromBytes>(bytes: &[u8], offset: u64) -> Option<T> {
    Cursor(bytes.get(usize::try_from(offset).ok()?..)?).read().ok()
}

impl BpfProgram {
    pub fn id(&self) -> u32 {
        at(&self.info, offset::ID).unwrap_or_default()
    }

    pub fn btf_id(&self) -> u32 {
        at(&self.info, offset::BTF_ID).unwrap_or_default()
    }

    /// `type_names` is [`Btf::type_names`] of its BTF, or empty.
    pub fn functions(&self, type_names: &[&[u8]]) -> Vec<BpfFunction> {
        let count: u32 = at(&self.info, offset::FUNCTION_COUNT).unwrap_or_default();
        (0..count).map_while(|index| self.function(index.into(), count == 1, type_names)).collect()
    }

    fn function(&self, index: u64, is_alone: bool, type_names: &[&[u8]]) -> Option<BpfFunction> {
        let element = |array, size: u64| at::<u64>(&self.info, array)?.checked_add(index * size);
        let typed_name = || {
            let record = element(offset::TYPE_RECORDS, at::<u32>(&self.info, offset::TYPE_RECORD_SIZE)?.into())?;
            let [_, type_id]: [u32; 2] = at(&self.data, record)?;
            type_names.get(type_id as usize).copied()
        };
        let own_name: [u8; 16] = at(&self.info, offset::NAME)?;
        let name = typed_name().unwrap_or(if is_alone { until_nul(&own_name) } else { b"F" });
        let tag = u64::from_be_bytes(at(&self.data, element(offset::TAGS, 8)?)?);
        let separator = if name.is_empty() { "" } else { "_" };
        Some(BpfFunction {
            name: format!("bpf_prog_{tag:016x}{separator}{}", printable(name)),
            address: at(&self.data, element(offset::ADDRESSES, 8)?)?,
            size: at(&self.data, element(offset::SIZES, 4)?)?,
        })
    }
}

impl Btf {
    /// The name of each type, by its id, up to any damage.
    pub fn type_names(&self) -> Vec<&[u8]> {
        let Some([_, header_size, types_start, types_size, strings_start]) = at::<[u32; 5]>(&self.data, 0) else {
            return Vec::new();
        };
        let section = |start: u32| self.data.get(header_size as usize + start as usize..).unwrap_or_default();
        let mut types = Cursor(section(types_start).get(..types_size as usize).unwrap_or_default());
        let mut names: Vec<&[u8]> = vec![b""];
        while let Ok([name, info, _]) = types.read::<[u32; 3]>() {
            let name = section(strings_start).get(name as usize..).unwrap_or_default();
            names.push(until_nul(&name[..name.len().min(MAX_NAME)]));
            let members = u64::from(info & 0xffff);
            // What follows a type depends on its kind, as in the kernel's btf.h.
            let extra = match info >> 24 & 0x1f {
                1 | 14 | 17 => 4,
                3 => 12,
                6 | 13 => 8 * members,
                4 | 5 | 15 | 19 => 12 * members,
                _ => 0,
            };
            if types.bytes(extra).is_err() {
                break;
            }
        }
        names
    }
}
