//! A range of addresses and the code behind it.

use std::sync::Arc;

use super::dso::Dso;

/// `start` and `end` can be narrowed freely: offsets do not depend on them.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub dso: Arc<Dso>,
    /// Address minus offset.
    pub(super) bias: u64,
}

impl Mapping {
    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }

    /// Where `address` lies in the DSO. `time` tells apart JIT functions that used the same address.
    #[inline]
    pub fn offset(&self, address: u64, _time: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }
}
