//! A queue of fixed room, whose steps take a third of the instructions that a `VecDeque`'s do.

use std::mem::MaybeUninit;

#[derive(Debug)]
pub(in crate::raw) struct Fifo<T: Copy> {
    /// A power of two. The `len` from `head` on are initialised, so memory is touched only as it
    /// is used.
    slots: Box<[MaybeUninit<T>]>,
    /// One less than there are slots.
    mask: usize,
    room: usize,
    /// The number of items ever taken, which wraps.
    head: usize,
    len: usize,
}

impl<T: Copy> Fifo<T> {
    pub fn new(room: usize) -> Self {
        let slots = Box::new_uninit_slice(room.next_power_of_two());
        Self {
            mask: slots.len() - 1,
            slots,
            room,
            head: 0,
            len: 0,
        }
    }

    pub fn room(&self) -> usize {
        self.room
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len == self.room
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Counts from the oldest.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: the mask keeps it within the slots.
        let slot = unsafe { self.slots.get_unchecked(self.place(index)) };
        // SAFETY: it is one of those that are initialised.
        (index < self.len()).then(|| unsafe { slot.assume_init_ref() })
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        let is_there = index < self.len();
        let slot = &mut self.slots[self.place(index)];
        // SAFETY: as for `get`.
        is_there.then(|| unsafe { slot.assume_init_mut() })
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        (0..).map_while(|index| self.get(index))
    }

    /// There must be room.
    #[inline]
    pub fn push(&mut self, item: T) {
        debug_assert!(!self.is_full());
        let (len, place) = (self.len, self.place(self.len));
        // SAFETY: the mask keeps it within the slots.
        unsafe { self.slots.get_unchecked_mut(place) }.write(item);
        self.len = len + 1;
    }

    /// Takes the oldest, if there is one and it is wanted.
    #[inline]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let (head, oldest) = (self.head, *self.get(0)?);
        wanted(&oldest).then(|| {
            self.head = head.wrapping_add(1);
            self.len -= 1;
            oldest
        })
    }

    #[inline]
    fn place(&self, index: usize) -> usize {
        self.head.wrapping_add(index) & self.mask
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn it_does_as_a_deque_does_while_its_count_wraps() {
        let (mut fifo, mut deque) = (Fifo::<u32>::new(3), VecDeque::new());
        fifo.head = usize::MAX - 20;
        for turn in 0..200 {
            if turn % 13 < 6 && deque.len() < 3 {
                fifo.push(turn);
                deque.push_back(turn);
            } else {
                assert_eq!(fifo.pop_if(|_| false), None);
                assert_eq!(fifo.pop_if(|_| true), deque.pop_front());
            }
            assert!(fifo.iter().eq(&deque) && fifo.len() == deque.len());
            assert_eq!(fifo.is_full(), deque.len() == 3);
            assert_eq!(fifo.get_mut(2), deque.get_mut(2));
        }
    }
}
