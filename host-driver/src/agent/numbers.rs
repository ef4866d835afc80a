//! Allocators of table slots, tags, pages and memory handles.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use viaduct_abi::MemoryHandle;

/// Hands out the numbers of a range.
///
/// Numbers never used go out in ascending order, as the card's tables require, and only when no
/// freed one is left. Freed ones go out oldest first, which gives stale uses time to die away.
#[derive(Debug)]
pub(super) struct Numbers {
    all: Range<u32>,
    unused: Range<u32>,
    freed: VecDeque<u16>,
}

impl Numbers {
    pub fn new(all: Range<u32>) -> Self {
        Self {
            unused: all.clone(),
            all,
            freed: VecDeque::new(),
        }
    }

    pub fn take(&mut self) -> Option<u16> {
        let freed = self.freed.pop_front();
        freed.or_else(|| self.unused.next().map(|number| number as u16))
    }

    pub fn give_back(&mut self, number: u16) {
        self.freed.push_back(number);
    }

    pub fn capacity(&self) -> u32 {
        self.all.len() as u32
    }

    /// How many can still be taken.
    pub fn available(&self) -> usize {
        self.unused.len() + self.freed.len()
    }

    /// Whether `take` would give a number that has never been out.
    pub fn next_is_new(&self) -> bool {
        self.freed.is_empty()
    }

    pub fn in_use(&self) -> usize {
        self.all.len() - self.available()
    }

    /// The least end that the range can be given, as no number from there on is out.
    pub fn least_end(&self) -> u32 {
        let freed = BTreeSet::from_iter(self.freed.iter().copied());
        let mut used = self.all.start..self.unused.start;
        let last = used.rfind(|number| !freed.contains(&(*number as u16)));
        last.map_or(self.all.start, |last| last + 1)
    }

    /// Moves the end of the range. Numbers that leave it count as never used if they come back.
    pub fn end_at(&mut self, end: u32) {
        debug_assert!(end >= self.least_end());
        self.freed.retain(|number| u32::from(*number) < end);
        self.unused = self.unused.start.min(end)..end;
        self.all.end = end;
    }
}

/// Hands out memory handles. A slot's key changes each time that the slot is reused.
#[derive(Debug)]
pub(super) struct Handles {
    pub slots: Numbers,
    /// The latest key of each slot.
    keys: Vec<u16>,
}

impl Handles {
    /// Keys run from 1 to this, since programs reserve the handles 0 and 0xFFFFFFFF.
    const LAST_KEY: u16 = 0xFFFE;

    /// The slots may grow until they end at `most`.
    pub fn new(slots: Range<u32>, most: u32, random: &mut fastrand::Rng) -> Self {
        let keys = (0..most.max(slots.end)).map(|_| random.u16(1..=Self::LAST_KEY));
        Self {
            keys: keys.collect(),
            slots: Numbers::new(slots),
        }
    }

    pub fn take(&mut self) -> Option<MemoryHandle> {
        let slot = self.slots.take()?;
        let key = &mut self.keys[usize::from(slot)];
        *key = *key % Self::LAST_KEY + 1;
        Some(MemoryHandle::new(slot, *key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unused_numbers_go_out_in_order_and_only_after_freed_ones() {
        let mut numbers = Numbers::new(2..6);
        assert_eq!([2, 3, 4].map(|_| numbers.take()), [2, 3, 4].map(Some));
        numbers.give_back(4);
        numbers.give_back(2);
        assert_eq!(numbers.in_use(), 1);
        let rest: Vec<_> = std::iter::from_fn(|| numbers.take()).collect();
        assert_eq!(rest, [4, 2, 5]);
    }

    #[test]
    fn numbers_that_were_given_up_come_back_as_new_and_in_order() {
        let mut numbers = Numbers::new(2..9);
        assert_eq!(numbers.least_end(), 2);
        (2..7).for_each(|_| _ = numbers.take());
        for number in [6, 2, 5] {
            numbers.give_back(number);
        }
        assert_eq!(numbers.least_end(), 5);
        numbers.end_at(5);
        assert_eq!([numbers.take(), numbers.take()], [Some(2), None]);
        numbers.end_at(8);
        assert!(numbers.next_is_new());
        let rest: Vec<_> = std::iter::from_fn(|| numbers.take()).collect();
        assert_eq!((rest, numbers.in_use()), (vec![5, 6, 7], 6));
    }

    #[test]
    fn a_reused_slot_goes_through_every_key_but_the_reserved_ones() {
        for slot in [0, 0xFFFF] {
            let mut handles = Handles::new(slot..slot + 1, 0, &mut fastrand::Rng::with_seed(1));
            let mut seen = BTreeSet::new();
            for _ in 0..0xFFFE {
                let handle = handles.take().unwrap();
                assert!(seen.insert(handle.0));
                handles.slots.give_back(handle.index());
            }
            assert!(!seen.contains(&0) && !seen.contains(&u32::MAX));
        }
    }
}
