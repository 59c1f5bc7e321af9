//! The mappings of one process, or of the kernel.

use std::ops::Range;
use std::sync::Arc;

use crate::symbols::Mapping;
use crate::sys::memory::prefetch_value;

/// A process can have tens of thousands of mappings. In chunks, a change to a shared space copies few of them.
const CHUNK_SIZE: usize = 128;
const FEW: usize = 32;

/// Sorted mappings that do not overlap. No chunk is empty.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace {
    chunks: Vec<Arc<Vec<Mapping>>>,
    /// What was mapped before the last exec.
    before_exec: Option<Arc<Self>>,
}

impl AddressSpace {
    /// The space that follows an exec. It starts empty, so the many mappings of a program's start copy little.
    pub fn after_exec(&self) -> Self {
        Self {
            chunks: Vec::new(),
            before_exec: Some(Arc::new(Self { chunks: self.chunks.clone(), before_exec: None })),
        }
    }

    /// For the address at which a thread runs or entered the kernel, which inside `execve` is in the old program.
    #[inline]
    pub fn find(&self, address: u64) -> Option<&Mapping> {
        self.find_current(address).or_else(|| self.before_exec.as_ref()?.find_current(address))
    }

    /// For an address that was read from the stack, which an exec replaces.
    #[inline(always)]
    pub fn find_current(&self, address: u64) -> Option<&Mapping> {
        let chunk = self.chunks.get(self.chunk_of(address))?;
        // Most processes have a few mappings of code. Counting them has no load that waits for another.
        let is_below = |mapping: &Mapping| mapping.end <= address;
        let index = match chunk.len() {
            ..=FEW => chunk.iter().filter(|mapping| is_below(mapping)).count(),
            _ => chunk.partition_point(is_below),
        };
        chunk.get(index).filter(|mapping| mapping.start <= address)
    }

    /// Starts bringing a small space into the cache.
    #[inline]
    pub fn prefetch(&self) {
        self.chunks.first().into_iter().flat_map(|chunk| chunk.iter().take(FEW)).for_each(prefetch_value);
    }

    /// Those since the last exec.
    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.chunks.iter().flat_map(|chunk| chunk.iter())
    }

    /// The last chunk that starts at or below `address`, or else the first.
    #[inline]
    fn chunk_of(&self, address: u64) -> usize {
        self.chunks.get(1..).map_or(0, |later| later.partition_point(|chunk| chunk[0].start <= address))
    }

    /// Adds a mapping over whatever was there: the kernel reports no unmapping.
    pub fn insert(&mut self, mapping: Mapping) {
        if mapping.start >= mapping.end {
            return;
        }
        self.remove(mapping.start..mapping.end);
        let index = self.chunk_of(mapping.start);
        let Some(chunk) = self.chunks.get_mut(index) else { return self.chunks.push(Arc::new(vec![mapping])) };
        if Arc::strong_count(chunk) > 1 {
            // A plain copy would have no room, and be copied again at once.
            let mut copy = Vec::with_capacity(chunk.len() + 4);
            copy.extend_from_slice(chunk);
            *chunk = Arc::new(copy);
        }
        let chunk = Arc::make_mut(chunk);
        chunk.insert(chunk.partition_point(|other| other.start < mapping.start), mapping);
        if chunk.len() > CHUNK_SIZE {
            let upper = chunk.split_off(CHUNK_SIZE / 2);
            self.chunks.insert(index + 1, Arc::new(upper));
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        let mut index = self.chunk_of(range.start);
        while let Some(chunk) = self.chunks.get_mut(index).filter(|chunk| chunk[0].start < range.end) {
            let first = chunk.partition_point(|mapping| mapping.end <= range.start);
            let end = chunk.partition_point(|mapping| mapping.start < range.end);
            if first < end {
                let (mut below, mut above) = (chunk[first].clone(), chunk[end - 1].clone());
                (below.end, above.start) = (range.start, range.end);
                let remains = [below, above].into_iter().filter(|part| part.start < part.end);
                Arc::make_mut(chunk).splice(first..end, remains);
            }
            if chunk.is_empty() {
                self.chunks.remove(index);
            } else {
                index += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::perfdata::Header;
    use crate::symbols::Library;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_latest_mapping_wins(ranges in prop::collection::vec((0..3000_u64, prop_oneof![99 => 0..6_u32, 1 => 0..900_u32]), 0..900)) {
            let library = Library::new(Default::default(), &Header::default(), Default::default());
            let (mut space, mut starts) = (AddressSpace::default(), vec![None; 4000]);
            for (start, length) in ranges {
                space.insert(library.map_ksymbol(start, length, b"code"));
                starts[start as usize..][..length as usize].fill(Some(start));
            }
            for (address, start) in (0..).zip(starts) {
                prop_assert_eq!(space.find(address).map(|mapping| address - mapping.offset(address, 0)), start);
            }
        }
    }
}
