//! Entries that have left their ring, and wait for the program.

use std::collections::{BTreeMap, VecDeque};

use crate::raw::{Completion, ViId};

/// A VI's entries can be withdrawn in constant time on average, however many others there are.
#[derive(Default)]
pub(super) struct Unread {
    entries: VecDeque<Completion>,
    /// The position of the first of them.
    first: u64,
    /// For some VIs, the position before which their entries are void.
    withdrawn: BTreeMap<ViId, u64>,
    /// How many entries there were when the void ones were last removed.
    swept: usize,
}

impl Unread {
    /// Void entries count too.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        if !self.withdrawn.is_empty() {
            self.skip_void();
        }
        self.entries.is_empty()
    }

    pub fn push(&mut self, completion: Completion) {
        self.entries.push_back(completion);
    }

    pub fn pop(&mut self) -> Option<Completion> {
        self.skip_void();
        self.first += 1;
        self.entries.pop_front()
    }

    pub fn withdraw(&mut self, vi: ViId) {
        let end = self.first + self.entries.len() as u64;
        self.withdrawn.insert(vi, end);
        if self.entries.len() >= 2 * self.swept {
            let (withdrawn, mut positions) = (std::mem::take(&mut self.withdrawn), self.first..);
            (self.entries).retain(|entry| positions.next() >= withdrawn.get(&entry.vi).copied());
            self.swept = self.entries.len();
        }
    }

    fn skip_void(&mut self) {
        while let Some(entry) = self.entries.front() {
            if Some(&self.first) >= self.withdrawn.get(&entry.vi) {
                return;
            }
            self.first += 1;
            self.entries.pop_front();
        }
        self.withdrawn.clear();
        self.swept = 0;
    }
}

#[cfg(test)]
mod tests {
    use viaduct_abi::ViNumber;

    use super::*;
    use crate::raw::Queue;

    #[test]
    fn it_does_as_a_list_that_is_searched_at_each_withdrawal() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut unread, mut list) = (Unread::default(), VecDeque::new());
        for turn in 0..50_000 {
            let (vi, queue) = (ViId(ViNumber(random.u16(..30))), Queue::Send);
            match random.u32(..10) + turn / 500 % 2 * 3 {
                0 | 3 => {
                    unread.withdraw(vi);
                    list.retain(|entry: &Completion| entry.vi != vi);
                }
                1..=7 => {
                    unread.push(Completion { vi, queue });
                    list.push_back(Completion { vi, queue });
                }
                _ => assert_eq!(unread.pop(), list.pop_front()),
            }
            assert_eq!(unread.is_empty(), list.is_empty());
        }
    }
}
