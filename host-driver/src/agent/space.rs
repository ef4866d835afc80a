//! The allocator of IOVA space.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use viaduct_abi::Iova;

use crate::memory::PAGE_BYTES;

/// An unmapped page follows each allocation, so that a DMA that overruns it hits no neighbour.
const GUARD_BYTES: u64 = PAGE_BYTES;
/// The most allocations, which bounds the agent's memory. That is more than one for each VI, region,
/// completion queue and pool of the largest card, so only a faulty client reaches it.
pub(super) const MAX_ALLOCATIONS: usize = 1 << 18;

/// Hands out contiguous ranges, each from the smallest gap that fits, and joins freed ones to their
/// neighbours.
#[derive(Debug, Default)]
pub(super) struct Space {
    /// The start and end of each free range.
    free: BTreeMap<u64, u64>,
    /// The size and start of each.
    by_size: BTreeSet<(u64, u64)>,
    allocations: usize,
}

impl Space {
    /// IOVA 0 is left out, so that a DMA through a zeroed table entry faults.
    pub fn new(ranges: Vec<Range<u64>>) -> Self {
        let mut space = Self::default();
        for range in ranges {
            space.insert(range.start.max(PAGE_BYTES), range.end);
        }
        space
    }

    /// The size of the largest gap, less its guard.
    pub fn largest(&self) -> u64 {
        let largest = self.by_size.last();
        largest.map_or(0, |(size, _)| size.saturating_sub(GUARD_BYTES))
    }

    /// Allocates a whole number of pages.
    pub fn take(&mut self, bytes: u64) -> Option<Iova> {
        if self.allocations == MAX_ALLOCATIONS {
            return None;
        }
        let bytes = bytes.checked_add(GUARD_BYTES)?;
        let &(_, start) = self.by_size.range((bytes, 0)..).next()?;
        let end = self.remove(start)?;
        self.insert(start + bytes, end);
        self.allocations += 1;
        Some(Iova(start))
    }

    pub fn give_back(&mut self, Iova(mut start): Iova, bytes: u64) {
        self.allocations -= 1;
        let end = start + bytes + GUARD_BYTES;
        let end = self.remove(end).unwrap_or(end);
        if let Some((&before, &end_before)) = self.free.range(..start).next_back()
            && end_before == start
        {
            self.remove(before);
            start = before;
        }
        self.insert(start, end);
    }

    fn insert(&mut self, start: u64, end: u64) {
        if start < end {
            self.free.insert(start, end);
            self.by_size.insert((end - start, start));
        }
    }

    /// Gives the end of the free range that began at `start`.
    fn remove(&mut self, start: u64) -> Option<u64> {
        let end = self.free.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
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
