//! The book-keeping of a work queue: which places for descriptors are taken, and by what.

use std::collections::VecDeque;

/// A ring of places. An item takes a run of them, and one that wraps round spills past the last
/// instead, so the memory behind the ring must be longer by the longest run.
#[derive(Debug)]
pub(super) struct Places<T> {
    count: usize,
    next: usize,
    taken: usize,
    /// Oldest first.
    runs: VecDeque<Run<T>>,
}

#[derive(Debug)]
struct Run<T> {
    first: usize,
    places: usize,
    /// `None` once it has been removed ahead of an older one, as two threads may do.
    item: Option<T>,
}

impl<T> Places<T> {
    pub fn new(count: usize) -> Self {
        Self {
            count,
            next: 0,
            taken: 0,
            runs: VecDeque::new(),
        }
    }

    /// The first place of the next run, if there is room for one of this length.
    #[inline]
    pub fn vacancy(&self, places: usize) -> Option<usize> {
        (self.taken + places <= self.count).then_some(self.next)
    }

    /// Takes the run that [`vacancy`](Self::vacancy) has found.
    #[inline]
    pub fn insert(&mut self, places: usize, item: T) {
        let (first, item) = (self.next, Some(item));
        self.runs.push_back(Run {
            first,
            places,
            item,
        });
        self.next = (first + places) % self.count;
        self.taken += places;
    }

    /// Gives up the item whose run starts here.
    #[inline]
    pub fn remove(&mut self, first: usize) -> Option<T> {
        let run = self.runs.iter_mut().find(|run| run.first == first)?;
        let item = run.item.take();
        while let Some(Run {
            places, item: None, ..
        }) = self.runs.front()
        {
            self.taken -= places;
            self.runs.pop_front();
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_never_overlap_and_come_back_in_any_order() {
        let mut ring = Places::new(16);
        let mut held = VecDeque::<(usize, usize, usize)>::new();
        for turn in 0..10_000_usize {
            let places = 1 + turn * turn % 7 % 5;
            if let Some(first) = ring.vacancy(places) {
                let apart =
                    |&(start, length, _): &_| start + length <= first || first + places <= start;
                assert!(first < 16 && held.iter().all(apart));
                ring.insert(places, turn);
                held.push_back((first, places, turn));
            } else {
                let (first, _, item) = held.remove(turn % 3 % held.len()).unwrap();
                assert_eq!(ring.remove(first), Some(item));
                assert_eq!(ring.remove(first), None);
            }
        }
        for (first, _, item) in held {
            assert_eq!(ring.remove(first), Some(item));
        }
        assert!(ring.vacancy(16).is_some() && ring.vacancy(17).is_none());
    }
}
