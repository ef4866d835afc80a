//! The allocator of IOVA space.

use std::collections::BTreeMap;
use std::ops::Range;

use viaduct_abi::Iova;

use crate::memory::PAGE_BYTES;

/// An unmapped page follows each allocation, so that a DMA that overruns it hits no neighbour.
const GUARD_BYTES: u64 = PAGE_BYTES;

/// Hands out contiguous ranges, lowest first, and joins freed ones to their neighbours.
#[derive(Debug)]
pub(super) struct Space {
    /// The start and end of each free range.
    free: BTreeMap<u64, u64>,
}

impl Space {
    /// IOVA 0 is left out, so that a DMA through a zeroed table entry faults.
    pub fn new(ranges: Vec<Range<u64>>) -> Self {
        let ranges = ranges.into_iter();
        let ranges = ranges.map(|range| (range.start.max(PAGE_BYTES), range.end));
        Self {
            free: ranges.filter(|(start, end)| start < end).collect(),
        }
    }

    /// The most that `take` could give now.
    pub fn largest(&self) -> u64 {
        let sizes = self.free.iter().map(|(start, end)| end - start);
        sizes.max().unwrap_or(0).saturating_sub(GUARD_BYTES)
    }

    /// Allocates a whole number of pages.
    pub fn take(&mut self, bytes: u64) -> Option<Iova> {
        let bytes = bytes.checked_add(GUARD_BYTES)?;
        let (&start, &end) = self
            .free
            .iter()
            .find(|(start, end)| *end - *start >= bytes)?;
        self.free.remove(&start);
        if start + bytes < end {
            self.free.insert(start + bytes, end);
        }
        Some(Iova(start))
    }

    pub fn give_back(&mut self, Iova(start): Iova, bytes: u64) {
        let end = start + bytes + GUARD_BYTES;
        let end = self.free.remove(&end).unwrap_or(end);
        match self.free.range_mut(..start).next_back() {
            Some((_, end_before)) if *end_before == start => *end_before = end,
            _ => drop(self.free.insert(start, end)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn churn_stays_within_the_ranges_never_overlaps_and_leaves_the_space_whole() {
        let ranges = vec![0..0x10_0000, 0x7F_FFF0_0000..0x80_0000_0000];
        let mut space = Space::new(ranges.clone());
        let whole = space.free.clone();
        let mut random = fastrand::Rng::with_seed(7);
        let mut held: Vec<Range<u64>> = Vec::new();
        for _ in 0..5000 {
            let bytes = random.u64(1..40) * PAGE_BYTES;
            if let Some(Iova(start)) = space.take(bytes) {
                let end = start + bytes;
                assert!(start != 0 && start.is_multiple_of(PAGE_BYTES));
                assert!(
                    ranges
                        .iter()
                        .any(|all| all.start <= start && end <= all.end)
                );
                assert!(held.iter().all(|old| old.end < start || end < old.start));
                held.push(start..end);
            } else {
                assert!(bytes > space.largest());
                let old = held.swap_remove(random.usize(..held.len()));
                space.give_back(Iova(old.start), old.end - old.start);
            }
        }
        for old in held {
            space.give_back(Iova(old.start), old.end - old.start);
        }
        assert_eq!(space.free, whole);
        assert_eq!(space.take(u64::MAX - PAGE_BYTES + 1), None);
    }
}
