//! The ring through which the card gives the entries of a completion queue.

use viaduct_abi::queues::{CompletionEntry, fault, kind};

use super::DmaBuffer;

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
}
