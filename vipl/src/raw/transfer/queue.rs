//! A work queue: the descriptors that it holds, and the ring that shows them to the card.

use viaduct_abi::via::status;
use viaduct_driver::memory::WorkRing;
use viaduct_driver::protocol::Denial;

use super::fifo::Fifo;
use super::posted::Posted;
use crate::error::{Error, Result};
use crate::raw::Descriptor;
use crate::raw::memory::{Probe, Regions};

/// A descriptor that is flushed as it is posted never enters the ring. All that are not done are
/// at the end of both `posted` and the ring, since those that are done come first.
#[derive(Debug)]
pub(in crate::raw) struct WorkQueue {
    pub ring: WorkRing,
    /// Oldest first. The ring has no fewer slots, so its next slot is always free.
    pub posted: Fifo<Posted>,
    /// What the peer said of the oldest unfinished descriptor, for the next flush.
    pub denial: Option<Denial>,
    /// The card has failed a descriptor of this connection with `TRANSPORT_ERROR`.
    pub is_unanswered: bool,
}

impl WorkQueue {
    pub fn new(ring: WorkRing, depth: usize) -> Self {
        Self {
            ring,
            posted: Fifo::new(depth),
            denial: None,
            is_unanswered: false,
        }
    }

    /// Takes the oldest descriptor if it is done.
    #[inline]
    pub fn take(&mut self, regions: &Regions) -> Result<Option<*mut Descriptor>> {
        let Some(oldest) = self.posted.get(0) else {
            return Err(Error::QueueEmpty);
        };
        let outcome = taken(oldest, regions);
        if outcome.is_err() && !oldest.is_settled() {
            self.is_unanswered |= is_unanswered(oldest, regions);
        }
        self.posted.pop_if(|_| !matches!(outcome, Ok(None)));
        outcome
    }

    /// As `take`, if it has succeeded and no region has gone since it was posted.
    #[inline(always)]
    pub fn take_success(&mut self, regions: &Regions) -> Option<*mut Descriptor> {
        let has_succeeded = |posted: &Posted| {
            let status = posted.undisturbed_status(regions);
            status.is_some_and(|it| it & (status::DONE | status::ERROR_MASK) == status::DONE)
        };
        Some(self.posted.pop_if(has_succeeded)?.address() as *mut Descriptor)
    }

    /// Whether the card may have at most `count` descriptors left to finish.
    #[inline(always)]
    pub fn has_waiting_at_most(&self, count: usize, regions: &Regions) -> bool {
        let index = self.posted.len().checked_sub(count + 1);
        let status = index.and_then(|index| self.posted.get(index)?.undisturbed_status(regions));
        status.is_none_or(|status| status & status::DONE != 0)
    }

    /// The number of the ring entry at which the card is to begin.
    pub fn first_waiting(&self, regions: &Regions) -> u16 {
        let done = |posted: &&Posted| posted.outcome(regions).is_some();
        let waiting = self.posted.iter().skip_while(done).count();
        self.ring.producer().wrapping_sub(waiting as u16)
    }

    /// Finishes every descriptor that the card, which has stopped, did not. Returns their number.
    pub fn flush(&mut self, regions: &Regions) -> usize {
        // The peer chooses the moment, and the program may have unmapped them on its way out.
        let (mut probe, mut count) = (Probe::default(), 0);
        let denial = self.denial.take();
        for index in 0..self.posted.len() {
            let Some(posted) = self.posted.get_mut(index).filter(|it| !it.is_settled()) else {
                continue;
            };
            if probe.is_mapped(posted.address()) {
                self.is_unanswered |= is_unanswered(posted, regions);
                count += usize::from(posted.flush(regions, denial.filter(|_| count == 0)));
            } else {
                posted.abandon();
                count += 1;
            }
        }
        count
    }

    /// Flushes and takes every descriptor.
    pub fn clear(&mut self, regions: &Regions) -> impl Iterator<Item = *mut Descriptor> {
        self.flush(regions);
        std::iter::from_fn(|| Some(self.posted.pop_if(|_| true)?.address() as *mut Descriptor))
    }
}

fn is_unanswered(posted: &Posted, regions: &Regions) -> bool {
    (posted.outcome(regions)).is_some_and(|status| status & status::TRANSPORT_ERROR != 0)
}

/// What a poll gives for this descriptor.
#[inline]
pub(super) fn taken(posted: &Posted, regions: &Regions) -> Result<Option<*mut Descriptor>> {
    let address = posted.address();
    match posted.outcome(regions) {
        Some(status) if status & status::ERROR_MASK != 0 => {
            Err(Error::Descriptor { address, status })
        }
        outcome => Ok(outcome.map(|_| address as *mut Descriptor)),
    }
}
