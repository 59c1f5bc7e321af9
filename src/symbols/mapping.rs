//! A range of addresses and the code behind it.

use std::sync::Arc;

use super::dso::Dso;
use super::origin::DsoKind;

/// `start` and `end` can be narrowed freely: offsets do not depend on them.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub dso: Arc<Dso>,
    /// Address minus offset.
    bias: u64,
    /// A copy, which saves a cache miss for each frame.
    dso_id: u32,
    is_executable: bool,
    is_jit: bool,
}

impl Mapping {
    /// `offset` is that of `start`.
    pub(super) fn new(dso: Arc<Dso>, start: u64, length: u64, offset: u64, is_executable: bool) -> Self {
        let (end, bias) = (start.saturating_add(length), start.wrapping_sub(offset));
        Self { start, end, bias, dso_id: dso.id(), is_executable, is_jit: dso.kind() == DsoKind::Jit, dso }
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }

    #[inline]
    pub fn dso_id(&self) -> u32 {
        self.dso_id
    }

    #[inline]
    pub fn is_executable(&self) -> bool {
        self.is_executable
    }

    /// Where `address` lies in the DSO. `time` tells apart JIT functions that used the same address.
    #[inline]
    pub fn offset(&self, address: u64, time: u64) -> u64 {
        if self.is_jit { self.dso.jit_offset(address, time) } else { address.wrapping_sub(self.bias) }
    }
}
