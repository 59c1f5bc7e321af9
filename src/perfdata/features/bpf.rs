//! The BPF programs that were loaded during a recording, and their type information.

use super::codec::{Codec, write_many};
use crate::perfdata::bytes::{Cursor, Truncated};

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
