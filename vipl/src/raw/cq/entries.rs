//! The entries of a completion queue, in order, wherever they lie.

use std::collections::VecDeque;

use viaduct_abi::ViNumber;
use viaduct_abi::queues::kind;
use viaduct_driver::memory::CompletionRing;
use viaduct_driver::protocol::RingSpec;

use crate::error::{Error, Result};
use crate::raw::session::{Rings, Session};
use crate::raw::{Completion, Queue, ViId};

/// A ring that the card fills.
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
    fn take(&mut self, overflowed: &mut bool) -> Option<Completion> {
        loop {
            let Ok(entry) = self.reader.take(&self.memory.memory) else {
                *overflowed = true;
                continue;
            };
            return entry.map(|entry| Completion {
                vi: ViId(ViNumber(entry.vi)),
                queue: match entry.kind {
                    kind::RECEIVE => Queue::Receive,
                    _ => Queue::Send,
                },
            });
        }
    }

    fn take_all(&mut self, overflowed: &mut bool) -> Vec<Completion> {
        std::iter::from_fn(|| self.take(overflowed)).collect()
    }
}

pub(super) struct Entries {
    /// Entries that are older than any in a ring. Those of flushed descriptors go here, so a flush
    /// cannot overflow the queue.
    held: VecDeque<Completion>,
    pub ring: Ring,
    /// The ring to which the card is moving, at a moment that only its entries show.
    pub successor: Option<Ring>,
    /// A ring has overflowed, and the application has not been told yet.
    overflowed: bool,
    pub destroyed: bool,
}

impl Entries {
    pub fn new(ring: Ring) -> Self {
        Self {
            held: VecDeque::new(),
            ring,
            successor: None,
            overflowed: false,
            destroyed: false,
        }
    }

    #[inline]
    pub fn take(&mut self) -> Result<Option<Completion>> {
        if self.successor.is_some() {
            self.gather();
        }
        let next = match self.held.pop_front() {
            None if self.successor.is_none() => self.ring.take(&mut self.overflowed),
            held => held,
        };
        if std::mem::take(&mut self.overflowed) {
            next.inspect(|next| self.held.push_front(*next));
            return Err(Error::CqOverflow);
        }
        Ok(next)
    }

    /// Empties the rings, and gives all the entries that there are.
    #[cold]
    pub fn gather(&mut self) -> &mut VecDeque<Completion> {
        // The later ring is read first: once it shows an entry, the earlier one is complete.
        let later = (self.successor.as_mut()).map(|ring| ring.take_all(&mut self.overflowed));
        self.held.extend(self.ring.take_all(&mut self.overflowed));
        self.held.extend(later.into_iter().flatten());
        &mut self.held
    }

    /// Ends a move, which the card has made or refused. Gives the ring that it does not use.
    pub fn end_move(&mut self, moved: bool) -> Option<Ring> {
        self.gather();
        let successor = self.successor.take()?;
        Some(match moved {
            true => std::mem::replace(&mut self.ring, successor),
            false => successor,
        })
    }
}
