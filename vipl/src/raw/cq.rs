//! Completion queues.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use viaduct_abi::ViNumber;
use viaduct_abi::queues::kind;
use viaduct_driver::memory::CompletionRing;
use viaduct_driver::protocol::{Answer, Call, CqNumber, RingSpec};

use super::session::{Rings, Session, answer};
use super::{Nic, Queue, ViId, lock, queue};
use crate::error::{Error, Result};

/// Entries are small, so even the smallest queue has room for all that one VI can hold.
const MIN_DEPTH: usize = 2 * queue::DEPTH;

/// Says that one more descriptor of a work queue is finished, and can be taken from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The VI.
    pub vi: ViId,
    /// Which of its queues.
    pub queue: Queue,
}

/// A completion queue: one place to wait for many work queues.
#[derive(Clone)]
pub struct Cq(Arc<Shared>);

struct Shared {
    session: Arc<Session>,
    number: CqNumber,
    rings: Rings,
    entries: Mutex<Entries>,
}

struct Entries {
    ring: CompletionRing,
    /// Entries that are older than any in the ring. Those of flushed descriptors go here, so a
    /// flush cannot overflow the queue.
    held: VecDeque<Completion>,
    /// The ring has overflowed, and the application has not been told yet.
    overflowed: bool,
    destroyed: bool,
}

impl Entries {
    #[inline]
    fn next_from_card(&mut self, rings: &Rings) -> Option<Completion> {
        loop {
            let Ok(entry) = self.ring.take(&rings.memory) else {
                self.overflowed = true;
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

    fn hold_all(&mut self, rings: &Rings) {
        while let Some(completion) = self.next_from_card(rings) {
            self.held.push_back(completion);
        }
    }
}

impl Nic {
    /// Makes a completion queue that holds at least this many entries.
    pub fn create_cq(&self, entries: usize) -> Result<Cq> {
        if entries == 0 {
            return Err(Error::InvalidParameter(
                "a completion queue needs at least one entry",
            ));
        }
        if entries > self.attributes().max_cq_entries {
            return Err(Error::Exhausted);
        }
        let log_depth = entries.max(MIN_DEPTH).next_power_of_two().ilog2() as u8;
        let call = |iova| Call::CreateCq(RingSpec { iova, log_depth });
        let (rings, answer) = self
            .session
            .create(CompletionRing::bytes(log_depth), call)?;
        Ok(Cq(Arc::new(Shared {
            session: self.session.clone(),
            number: answer!(answer, Answer::Cq(number) => number),
            rings,
            entries: Mutex::new(Entries {
                ring: CompletionRing::new(0, log_depth),
                held: VecDeque::new(),
                overflowed: false,
                destroyed: false,
            }),
        })))
    }
}

impl Cq {
    /// Takes the oldest entry, if there is one.
    ///
    /// If entries were lost it gives [`Error::CqOverflow`] once, and then goes on with the rest.
    #[inline]
    pub fn done(&self) -> Result<Option<Completion>> {
        self.0.session.poll(|| self.take())
    }

    /// As [`done`](Self::done), but waits.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Completion> {
        self.0.session.block(timeout, || self.take())
    }

    /// Frees a completion queue that no VI feeds.
    pub fn destroy(&self) -> Result<()> {
        let session = &self.0.session;
        session.call(Call::DestroyCq(self.number_in(session)?))?;
        self.entries()?.destroyed = true;
        session.runtime.wake();
        session.release(self.0.rings.iova)
    }

    #[inline]
    fn take(&self) -> Result<Option<Completion>> {
        let mut entries = self.entries()?;
        let held = entries.held.pop_front();
        let next = held.or_else(|| entries.next_from_card(&self.0.rings));
        if std::mem::take(&mut entries.overflowed) {
            next.inspect(|next| entries.held.push_front(*next));
            return Err(Error::CqOverflow);
        }
        Ok(next)
    }

    /// Its number, if it exists and was made through that NIC handle.
    pub(super) fn number_in(&self, session: &Arc<Session>) -> Result<CqNumber> {
        if !Arc::ptr_eq(session, &self.0.session) {
            return Err(Error::InvalidParameter(
                "the completion queue is another NIC handle's",
            ));
        }
        self.entries().map(|_| self.0.number)
    }

    /// Appends entries on the card's behalf.
    pub(super) fn add(&self, completion: Completion, count: usize) {
        let mut entries = lock(&self.0.entries);
        entries.hold_all(&self.0.rings);
        entries.held.extend(std::iter::repeat_n(completion, count));
    }

    /// Removes the entries of a VI that is being destroyed.
    pub(super) fn forget(&self, vi: ViId) {
        let mut entries = lock(&self.0.entries);
        entries.hold_all(&self.0.rings);
        entries.held.retain(|completion| completion.vi != vi);
    }

    #[inline]
    fn entries(&self) -> Result<MutexGuard<'_, Entries>> {
        let entries = lock(&self.0.entries);
        match entries.destroyed {
            false => Ok(entries),
            true => Err(Error::CLOSED),
        }
    }
}

impl fmt::Debug for Cq {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Cq({})", self.0.number.0)
    }
}
