//! One of the card's completion queues, and the rings that it fills.

use viaduct_abi::queues::CompletionEntry;
use viaduct_driver::memory::CompletionRing;
use viaduct_driver::protocol::{Answer, Call, CqNumber, RingSpec};

use crate::error::Result;
use crate::raw::session::{Rings, Session, answer};

pub(super) struct Ring {
    pub spec: RingSpec,
    reader: CompletionRing,
    memory: Rings,
}

impl Ring {
    pub fn new(session: &Session, log_depth: u8) -> Result<Self> {
        let memory = session.allocate(CompletionRing::bytes(log_depth))?;
        let iova = memory.iova;
        Ok(Self {
            spec: RingSpec { iova, log_depth },
            reader: CompletionRing::new(0, log_depth),
            memory,
        })
    }

    #[inline]
    pub fn take(&mut self, overflowed: &mut bool) -> Option<CompletionEntry> {
        loop {
            match self.reader.take(&self.memory.memory) {
                Ok(entry) => return entry,
                Err(_) => *overflowed = true,
            }
        }
    }
}

pub(super) struct Feed {
    pub number: CqNumber,
    pub ring: Ring,
    /// The ring to which the card is moving, at a moment that only its entries show.
    pub successor: Option<Ring>,
}

impl Feed {
    pub fn new(session: &Session, log_depth: u8) -> Result<Self> {
        let ring = Ring::new(session, log_depth)?;
        let answer = session.call_or_release(Call::CreateCq(ring.spec), ring.spec.iova)?;
        Ok(Self {
            number: answer!(answer, Answer::Cq(number) => number),
            ring,
            successor: None,
        })
    }

    /// Empties the rings, oldest entry first.
    pub fn drain(&mut self, overflowed: &mut bool, each: impl FnMut(CompletionEntry)) {
        // The later ring is read first: once it shows an entry, the earlier one is complete.
        let later = std::iter::from_fn(|| self.successor.as_mut()?.take(overflowed));
        let later = Vec::from_iter(later);
        let earlier = std::iter::from_fn(|| self.ring.take(overflowed));
        earlier.chain(later).for_each(each);
    }

    /// Ends a move, which the card has made or refused, once both rings have been drained. Gives
    /// the ring that it does not use.
    pub fn end_move(&mut self, moved: bool) -> Option<Ring> {
        let successor = self.successor.take()?;
        Some(match moved {
            true => std::mem::replace(&mut self.ring, successor),
            false => successor,
        })
    }
}
