//! The writing end of the ring of a work queue or a pool.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use viaduct_abi::queues::{WorkEntry, limit};
use viaduct_driver::words::Words;

use super::session::Rings;
use super::slabs::Plot;

type Slot = [AtomicU64; 8];

/// The card reads so many entries at once.
const FEWEST_SLOTS: usize = limit::RECEIVES_AHEAD as usize;

#[derive(Debug)]
pub(super) struct WorkRing {
    first: NonNull<Slot>,
    /// A power of two.
    slots: u16,
    /// One less.
    mask: u16,
    producer: u16,
    _memory: Arc<Rings>,
}

// SAFETY: it points into memory that it keeps allocated, and uses that only as atomic words.
unsafe impl Send for WorkRing {}

impl WorkRing {
    /// The size of a ring for so many descriptors, as a power of two of entries.
    pub fn log_slots(depth: usize) -> u8 {
        depth.max(FEWEST_SLOTS).next_power_of_two().ilog2() as u8
    }

    /// The same in bytes.
    pub fn bytes(depth: usize) -> usize {
        WorkEntry::BYTES << Self::log_slots(depth)
    }

    /// An empty ring for so many descriptors, at this offset in a plot.
    pub fn new(plot: &Plot, offset: usize, depth: usize) -> Self {
        let (memory, offset) = (&plot.slab.memory, plot.offset + offset);
        assert!(offset.is_multiple_of(WorkEntry::BYTES));
        assert!((offset + Self::bytes(depth)) as u64 <= memory.bytes());
        let slots = 1 << Self::log_slots(depth);
        Self {
            first: NonNull::new((memory.address() as usize + offset) as *mut Slot)
                .expect("nothing is mapped at 0"),
            slots,
            mask: slots - 1,
            producer: 0,
            _memory: plot.slab.clone(),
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
