//! Allocators of table slots, tags, pages and memory handles.

use std::collections::VecDeque;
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

    pub fn new(slots: Range<u32>, random: &mut fastrand::Rng) -> Self {
        let keys = (0..slots.end).map(|_| random.u16(1..=Self::LAST_KEY));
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
    use std::collections::BTreeSet;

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
    fn a_reused_slot_goes_through_every_key_but_the_reserved_ones() {
        for slot in [0, 0xFFFF] {
            let mut handles = Handles::new(slot..slot + 1, &mut fastrand::Rng::with_seed(1));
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
