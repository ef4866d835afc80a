//! Memory that a process shares with the card, and the two kinds of ring that lie in it.

mod completion_ring;
mod work_ring;

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use viaduct_abi::Iova;

use crate::Mapping;

pub use completion_ring::{CompletionRing, Overflow};
pub use work_ring::{WorkRing, work_ring_bytes};

/// The unit in which memory is mapped for the card.
pub const PAGE_BYTES: u64 = 4096;

/// The whole pages that hold a range of bytes; `None` if it is empty or wraps round.
pub fn pages_of(address: u64, length: u64) -> Option<Range<u64>> {
    let end = address.checked_add(length)?;
    let end = end.checked_next_multiple_of(PAGE_BYTES)?;
    (length != 0).then_some(address - address % PAGE_BYTES..end)
}

/// Zeroed pages that the card reads and writes. All access is by whole 8-byte words.
#[derive(Debug)]
pub struct DmaBuffer(MmapRaw);

impl DmaBuffer {
    /// Allocates at least `bytes`.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let bytes = bytes.next_multiple_of(PAGE_BYTES as usize);
        Ok(Self(MmapOptions::new().len(bytes).map_anon()?.into()))
    }

    /// The virtual address of the first byte.
    pub fn address(&self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// The size, a whole number of pages.
    pub fn bytes(&self) -> u64 {
        self.0.len() as u64
    }

    /// The mapping that puts the whole buffer at `iova`.
    pub fn mapping(&self, iova: Iova) -> Mapping {
        Mapping {
            address: self.address(),
            bytes: self.bytes(),
            iova,
            writable: true,
        }
    }

    #[inline]
    fn words(&self, offset: usize, count: usize) -> &[AtomicU64] {
        debug_assert!(offset.is_multiple_of(8));
        // SAFETY: the pages are aligned, initialised and live as long as `self`, and Rust code
        // sees them only as atomic words.
        let all = unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) };
        &all[offset / 8..][..count]
    }

    /// Reads the word at a byte offset. What the card wrote before it is visible afterwards.
    #[inline]
    pub fn load(&self, offset: usize) -> u64 {
        u64::from_le(self.words(offset, 1)[0].load(Ordering::Acquire))
    }

    /// Copies `length` bytes out, from an offset that is a multiple of 8.
    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        let words = self.words(offset, length.div_ceil(8)).iter();
        let words = words.map(|word| word.load(Ordering::Relaxed).to_ne_bytes());
        let mut bytes = Vec::from_iter(words).into_flattened();
        bytes.truncate(length);
        bytes
    }

    /// Copies bytes in, at an offset that is a multiple of 8, and zeroes the rest of the last word.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let words = self.words(offset, bytes.len().div_ceil(8));
        let (whole, rest) = bytes.as_chunks();
        for (word, chunk) in words.iter().zip(whole) {
            word.store(u64::from_ne_bytes(*chunk), Ordering::Relaxed);
        }
        if let Some(word) = words.get(whole.len()) {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            word.store(u64::from_ne_bytes(padded), Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_of_any_length_zeroes_the_rest_of_its_last_word_and_no_more() {
        let buffer = DmaBuffer::new(32).unwrap();
        for length in 0..=17_u8 {
            let mut bytes = Vec::from_iter(1..=length);
            buffer.write(0, &[0xFF; 32]);
            buffer.write(0, &bytes);
            assert_eq!(buffer.read(0, bytes.len()), bytes);
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            bytes.resize(32, 0xFF);
            assert_eq!(buffer.read(0, 32), bytes);
        }
    }

    #[test]
    fn pages_cover_a_range_unless_it_is_empty_or_wraps() {
        assert_eq!(pages_of(0x1FFF, 2), Some(0x1000..0x3000));
        assert_eq!(pages_of(0x1000, 0x1000), Some(0x1000..0x2000));
        assert_eq!(pages_of(0x1000, 0), None);
        assert_eq!(pages_of(u64::MAX - 8, 4), None);
        assert_eq!(pages_of(8, u64::MAX), None);
    }
}
