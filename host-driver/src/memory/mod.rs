//! Memory that a process shares with the card.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use viaduct_abi::Iova;
use viaduct_abi::queues::{CompletionEntry, WorkEntry, fault, kind};

use crate::Mapping;
use crate::words::Words;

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

/// The size of a work queue's ring.
pub const fn work_ring_bytes(log_depth: u8) -> usize {
    WorkEntry::BYTES << log_depth
}

type Slot = [AtomicU64; 8];

/// The writing end of the ring of a work queue or a pool, which lies in a [`DmaBuffer`].
#[derive(Debug)]
pub struct WorkRing {
    first: NonNull<Slot>,
    /// A power of two.
    slots: u16,
    /// One less.
    mask: u16,
    producer: u16,
    _buffer: Arc<DmaBuffer>,
}

// SAFETY: it points into memory that it keeps allocated, and uses that only as atomic words.
unsafe impl Send for WorkRing {}

impl WorkRing {
    /// An empty ring, at this offset.
    pub fn new(buffer: &Arc<DmaBuffer>, offset: usize, log_depth: u8) -> Self {
        assert!(offset.is_multiple_of(WorkEntry::BYTES));
        let words = buffer.words(offset, work_ring_bytes(log_depth) / 8);
        Self {
            first: NonNull::from(words).cast(),
            slots: 1 << log_depth,
            mask: (1 << log_depth) - 1,
            producer: 0,
            _buffer: buffer.clone(),
        }
    }

    /// The number of entries ever appended, modulo 2^16.
    #[inline]
    pub fn producer(&self) -> u16 {
        self.producer
    }

    /// Gives `entry` its phase and writes it to the next slot, which must be free. Returns its words.
    #[inline(always)]
    pub fn append(&mut self, mut entry: WorkEntry) -> [u64; 8] {
        let number = self.producer;
        self.producer = number.wrapping_add(1);
        // Set on even laps.
        entry.phase = number & self.slots == 0;
        let (slot, words) = (self.slot(number), entry.words());
        // The word with the phase goes last.
        for index in 1..words.len() {
            slot[index].store(words[index].to_le(), Ordering::Relaxed);
        }
        slot[0].store(words[0].to_le(), Ordering::Release);
        words
    }

    /// The words of the newest entry.
    pub fn newest(&self) -> [u64; 8] {
        let slot = self.slot(self.producer.wrapping_sub(1)).each_ref();
        slot.map(|word| u64::from_le(word.load(Ordering::Relaxed)))
    }

    #[inline(always)]
    fn slot(&self, number: u16) -> &Slot {
        // SAFETY: `new` found every slot to be aligned and within the memory, which Rust code sees
        // only as atomic words.
        unsafe { self.first.add((number & self.mask).into()).as_ref() }
    }
}

/// Whether the card writes entries of this kind and detail.
#[inline]
fn is_possible(entry: CompletionEntry) -> bool {
    match entry.kind {
        kind::POOL_RECEIVE | kind::POOL_RETURN => true,
        kind::FAULT => entry.detail <= fault::ATOMIC_PROTECTION.into(),
        other => (kind::SEND..=kind::POOL_LOW).contains(&other) && entry.detail == 0,
    }
}

/// The card overwrote this many entries of a completion queue before they were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow(pub u32);

/// The reading end of a completion queue's ring, which lies at some offset in a [`DmaBuffer`].
#[derive(Debug)]
pub struct CompletionRing {
    offset: usize,
    depth: u32,
    /// The sequence number of the last entry taken.
    taken: u32,
}

impl CompletionRing {
    /// A ring that the card has not written yet.
    pub fn new(offset: usize, log_depth: u8) -> Self {
        Self {
            offset,
            depth: 1 << log_depth,
            taken: 0,
        }
    }

    /// The size of a ring.
    pub const fn bytes(log_depth: u8) -> usize {
        CompletionEntry::BYTES << log_depth
    }

    /// Takes the next entry. After an overflow, reading goes on from the oldest entry that is left.
    #[inline]
    pub fn take(&mut self, buffer: &DmaBuffer) -> Result<Option<CompletionEntry>, Overflow> {
        let entry = self.slot(buffer, self.taken);
        match self.lead(entry, self.taken) {
            ..=0 => Ok(None),
            1 => {
                self.taken = entry.sequence;
                Ok(Some(entry))
            }
            _ => Err(self.skip_lost(buffer)),
        }
    }

    #[inline]
    fn slot(&self, buffer: &DmaBuffer, index: u32) -> CompletionEntry {
        let slot = (index & (self.depth - 1)) as usize;
        let word = buffer.load(self.offset + slot * CompletionEntry::BYTES);
        CompletionEntry::from_bytes(&word.to_le_bytes())
    }

    /// How far `entry` lies beyond the last one taken. What the card cannot have written at `index`
    /// counts as old, so that a stray store does not put the reader out of step with it.
    #[inline]
    fn lead(&self, entry: CompletionEntry, index: u32) -> i32 {
        let misplaced = entry.sequence.wrapping_sub(index).wrapping_sub(1) & (self.depth - 1) != 0;
        if misplaced || !is_possible(entry) {
            return 0;
        }
        const SPARE: u32 = u32::BITS - CompletionEntry::SEQUENCE_BITS;
        (entry.sequence.wrapping_sub(self.taken) << SPARE) as i32 >> SPARE
    }

    #[cold]
    fn skip_lost(&mut self, buffer: &DmaBuffer) -> Overflow {
        let leads = (0..self.depth).map(|index| self.lead(self.slot(buffer, index), index));
        let newest = leads.fold(0, i32::max) as u32;
        let lost = newest.saturating_sub(self.depth).max(1);
        self.taken = self.taken.wrapping_add(lost);
        Overflow(lost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes entries as the card does: number `n` in slot `(n - 1) % 4`.
    fn complete(buffer: &DmaBuffer, sequences: impl IntoIterator<Item = u32>) {
        for sequence in sequences {
            let slot = sequence.wrapping_sub(1) as usize % 4;
            let word = u64::from(sequence) << 36 | u64::from(kind::SEND) << 32;
            buffer.write(slot * 8, &word.to_le_bytes());
        }
    }

    fn drain(ring: &mut CompletionRing, buffer: &DmaBuffer) -> Vec<u32> {
        let entries = std::iter::from_fn(|| ring.take(buffer).unwrap());
        entries.map(|entry| entry.sequence).collect()
    }

    #[test]
    fn a_full_completion_ring_loses_nothing_and_an_overfull_one_says_how_much() {
        let buffer = DmaBuffer::new(32).unwrap();
        let mut ring = CompletionRing::new(0, 2);
        complete(&buffer, 1..=4);
        assert_eq!(drain(&mut ring, &buffer), [1, 2, 3, 4]);
        complete(&buffer, 5..=11);
        assert_eq!(ring.take(&buffer), Err(Overflow(3)));
        assert_eq!(drain(&mut ring, &buffer), [8, 9, 10, 11]);
    }

    #[test]
    fn completion_sequence_numbers_wrap() {
        let buffer = DmaBuffer::new(32).unwrap();
        let mut ring = CompletionRing::new(0, 2);
        const LAST: u32 = 0xFFF_FFFF;
        ring.taken = LAST - 1;
        complete(&buffer, [LAST - 1, LAST, 0, 1]);
        assert_eq!(drain(&mut ring, &buffer), [LAST, 0, 1]);
    }

    #[test]
    fn the_phase_of_a_slot_alternates_with_each_lap() {
        let buffer = Arc::new(DmaBuffer::new(128).unwrap());
        let mut ring = WorkRing::new(&buffer, 0, 1);
        for lap in 0..40_000 {
            for offset in [0, 64] {
                ring.append(WorkEntry::default());
                assert_eq!(buffer.load(offset), (lap + 1) % 2);
            }
        }
    }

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
