//! The ring through which a work queue or a pool gives the card its entries.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use viaduct_abi::queues::WorkEntry;

use super::DmaBuffer;
use crate::words::Words;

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

#[cfg(test)]
mod tests {
    use super::*;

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
}
