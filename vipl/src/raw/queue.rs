//! A work queue: the descriptors that it holds, and the ring that shows them to the card.

use std::collections::VecDeque;

use viaduct_abi::via::status;
use viaduct_driver::memory::WorkRing;
use viaduct_driver::protocol::Denial;

use super::Descriptor;
use super::access::Probe;
use super::entry::Posted;
use super::regions::Regions;
use crate::error::{Error, Result};

pub(super) const LOG_DEPTH: u8 = 10;
pub(super) const DEPTH: usize = 1 << LOG_DEPTH;

/// A descriptor that is flushed as it is posted never enters the ring. All that are not done are
/// at the end of both `posted` and the ring, since those that are done come first.
#[derive(Debug)]
pub(super) struct WorkQueue {
    pub ring: WorkRing,
    /// Oldest first. There are at most `DEPTH`, so the ring's next slot is always free.
    pub posted: VecDeque<Posted>,
    /// What the peer said of the oldest unfinished descriptor, for the next flush.
    pub denial: Option<Denial>,
}

impl WorkQueue {
    /// A queue whose ring lies at this offset.
    pub fn new(offset: usize) -> Self {
        Self {
            ring: WorkRing::new(offset, LOG_DEPTH),
            posted: VecDeque::new(),
            denial: None,
        }
    }

    /// Takes the oldest descriptor if it is done.
    #[inline]
    pub fn take(&mut self, regions: &Regions) -> Result<Option<*mut Descriptor>> {
        let Some(oldest) = self.posted.front() else {
            return Err(Error::QueueEmpty);
        };
        let address = oldest.address();
        let Some(status) = oldest.outcome(regions) else {
            return Ok(None);
        };
        self.posted.pop_front();
        match status & status::ERROR_MASK {
            0 => Ok(Some(address as *mut Descriptor)),
            _ => Err(Error::Descriptor { address, status }),
        }
    }

    /// Whether the card has at most one descriptor left to finish. That one may well be waiting
    /// only for its ACK.
    #[inline]
    pub fn is_nearly_idle(&self, regions: &Regions) -> bool {
        let last_but_one = self.posted.iter().nth_back(1);
        last_but_one.is_none_or(|posted| posted.outcome(regions).is_some())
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
        for posted in self.posted.iter_mut().filter(|posted| !posted.is_settled()) {
            if probe.is_mapped(posted.address()) {
                count += usize::from(posted.flush(regions, denial.filter(|_| count == 0)));
            } else {
                posted.abandon();
                count += 1;
            }
        }
        count
    }
}
