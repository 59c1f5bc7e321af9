//! Shared bytes, whether mapped or decompressed.

use std::io::Read;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// A cheaply cloned part of a mapped file or a buffer.
#[derive(Clone)]
pub struct Contents {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Contents {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self::shared(Arc::new(owner))
    }

    pub fn shared(owner: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Self {
        Self { range: 0..(*owner).as_ref().len(), owner }
    }

    pub fn part(&self, start: u64, size: u64) -> Option<Self> {
        let end = start.checked_add(size).filter(|&end| end <= self.range.len() as u64)?;
        let range = self.range.start + start as usize..self.range.start + end as usize;
        Some(Self { owner: self.owner.clone(), range })
    }
}

impl Deref for Contents {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Gzip,
    Zstd,
    Xz,
}

const USUAL_GROWTH: usize = 6;
/// These limits are far above real use.
const MOST_GROWTH: u64 = 256;
const ALWAYS_ALLOWED: u64 = 16 << 20;
const LARGEST_RESULT: u64 = 8 << 30;
/// Twice what `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 128 << 10;

impl Compression {
    /// `None` if the data is damaged or grows past the limits.
    pub fn decompress(self, data: &[u8]) -> Option<Contents> {
        let limit = (data.len() as u64 * MOST_GROWTH).clamp(ALWAYS_ALLOWED, LARGEST_RESULT);
        let reader: Box<dyn Read> = match self {
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(data)),
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(data)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(data).ok()?),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(data, false, XZ_MEMORY_KIB)),
        };
        // Room that is never written costs nothing, and growing copies.
        let mut result = Vec::new();
        result.try_reserve((data.len() * USUAL_GROWTH).min(limit as usize)).ok()?;
        reader.take(limit + 1).read_to_end(&mut result).ok()?;
        (result.len() as u64 <= limit).then(|| Contents::new(result))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bomb_is_refused() {
        let zeros = |size| zstd::encode_all(std::io::repeat(0).take(size), 1).unwrap();
        assert_eq!(Compression::Zstd.decompress(&zeros(1 << 20)).unwrap().len(), 1 << 20);
        assert!(Compression::Zstd.decompress(&zeros(ALWAYS_ALLOWED + 1)).is_none());
    }
}
