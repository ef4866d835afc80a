//! The descriptors of all the VIs and pools of a NIC handle, and the buffers that the card holds
//! through them. Their memory grows with the work in flight, and goes with the last VI or pool.
//!
//! Buffers leave here only with a descriptor that the card has finished or never saw. Any that are
//! left at the end are leaked.

use std::mem::{self, offset_of};
use std::sync::{Arc, Mutex, MutexGuard};

use viaduct_abi::queues::limit;

use crate::error::Result;
use crate::raw::{self, Descriptor, MemoryHandle, Segment};
use crate::safe::memory::Block;
use crate::safe::{Buffers, Nic, lock};

/// A descriptor without its segments.
pub(super) const CONTROL_BYTES: usize = offset_of!(Descriptor, segments);
/// As much as the two full queues of a plain VI take.
const BLOCK_BYTES: usize = 128 << 10;
/// Places come in sizes that double, from one for two segments.
const SIZES: usize = size_for(1 + limit::SEGMENTS as usize) + 1;

const fn size_for(segments: usize) -> usize {
    let bytes = CONTROL_BYTES + segments * size_of::<Segment>();
    let units = bytes.div_ceil(size_of::<Descriptor>());
    units.next_power_of_two().ilog2() as usize
}

/// Room for a descriptor.
#[derive(Clone, Copy)]
pub(super) struct Place {
    address: usize,
    pub handle: MemoryHandle,
    /// Its descriptor carries this in `next_handle`, which the card neither reads nor writes.
    pub number: u32,
}

impl Place {
    #[inline]
    pub fn descriptor(self) -> *mut Descriptor {
        self.address as *mut Descriptor
    }
}

struct Loan {
    place: Place,
    size: usize,
    /// Empty while the place is vacant.
    buffers: Buffers,
}

#[derive(Default)]
struct State {
    /// Indexed by the number of the place.
    loans: Vec<Loan>,
    /// For each size, the numbers of its vacant places.
    vacant: [Vec<u32>; SIZES],
    /// Each with the bytes of it that have been made into places.
    blocks: Vec<(Block, usize)>,
}

pub(in crate::safe) struct Descriptors {
    /// It is not held while the agent is asked, nor while a buffer is dropped.
    state: Mutex<State>,
    /// Last, as it keeps the card open.
    pub nic: Arc<raw::Nic>,
}

impl Nic {
    /// They have a block, so that the first posts need no call of the agent.
    pub(in crate::safe) fn descriptors(&self) -> Result<Arc<Descriptors>> {
        let mut current = lock(&self.1.descriptors);
        let descriptors = current.upgrade().unwrap_or_else(|| {
            let (state, nic) = (Mutex::default(), self.0.clone());
            Arc::new(Descriptors { state, nic })
        });
        *current = Arc::downgrade(&descriptors);
        drop(current);
        let is_new = descriptors.state().blocks.is_empty();
        if is_new {
            descriptors.grow()?;
        }
        Ok(descriptors)
    }
}

impl Descriptors {
    /// Finds a place for a descriptor with so many segments, has `describe` fill it, and takes the
    /// buffers to keep with it. After a failure the caller still has them.
    #[inline]
    pub(super) fn lend(
        &self,
        segments: usize,
        buffers: &mut Buffers,
        describe: impl FnOnce(Place, &Buffers),
    ) -> Result<Place> {
        let size = size_for(segments);
        loop {
            let mut state = self.state();
            if let Some(number) = state.vacant[size].pop().or_else(|| state.carve(size)) {
                let loan = &mut state.loans[number as usize];
                describe(loan.place, buffers);
                mem::swap(&mut loan.buffers, buffers);
                return Ok(loan.place);
            }
            drop(state);
            self.grow()?;
        }
    }

    /// Ends a loan, and gives its descriptor as it was left.
    ///
    /// # Safety
    /// The descriptor must be one of these, on loan, and no longer or never the card's.
    #[inline]
    pub unsafe fn reclaim(&self, descriptor: *mut Descriptor) -> (Descriptor, Buffers) {
        // SAFETY: the place is not vacant yet, and nothing else touches it.
        let descriptor = unsafe { descriptor.read() };
        let (state, number) = (&mut *self.state(), descriptor.next_handle.0);
        let loan = &mut state.loans[number as usize];
        state.vacant[loan.size].push(number);
        (descriptor, mem::take(&mut loan.buffers))
    }

    #[cold]
    fn grow(&self) -> Result<()> {
        let block = Block::new(&self.nic, BLOCK_BYTES)?;
        self.state().blocks.push((block, 0));
        Ok(())
    }

    #[inline]
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    /// Makes a new place, in the newest block that has room.
    #[cold]
    fn carve(&mut self, size: usize) -> Option<u32> {
        let (bytes, number) = (size_of::<Descriptor>() << size, self.loans.len() as u32);
        let mut blocks = self.blocks.iter_mut().rev();
        let (block, used) = blocks.find(|(_, used)| used + bytes <= BLOCK_BYTES)?;
        let place = Place {
            address: block.at(mem::replace(used, *used + bytes)) as usize,
            handle: block.handle(),
            number,
        };
        self.loans.push(Loan {
            place,
            size,
            buffers: Buffers::default(),
        });
        Some(number)
    }
}

impl Drop for State {
    /// Loans are left only if the agent has gone, and then the card may still use their buffers.
    fn drop(&mut self) {
        (self.loans.drain(..)).for_each(|loan| mem::forget(loan.buffers));
    }
}
