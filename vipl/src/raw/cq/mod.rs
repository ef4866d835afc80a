//! Completion queues.

mod entries;
mod feed;
mod inboxes;
mod signal;
mod unread;

use std::fmt;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use viaduct_abi::queues::limit;
use viaduct_driver::protocol::{Call, CqNumber};

use super::memory::Regions;
use super::session::Session;
use super::{ErrorReport, Nic, Queue, ViId, ViOptions, lock};
use crate::error::{Error, Result};
use entries::Entries;
use feed::{Feed, Ring};
pub(super) use inboxes::Arrival;

/// Entries are small, so even the smallest queue has room for all that one plain VI can hold.
const MIN_DEPTH: usize = 2 * ViOptions::DEFAULT_DEPTH;
pub(super) const MAX_DEPTH: usize = 1 << limit::LOG_CQ_DEPTH;

/// Says that one more descriptor of a work queue is finished, and can be taken from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The VI.
    pub vi: ViId,
    /// Which of its queues.
    pub queue: Queue,
}

/// Tells apart the completion queues that a card has at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CqId(pub(super) CqNumber);

/// A completion queue: one place to wait for many work queues.
#[derive(Clone)]
pub struct Cq(Arc<Shared>);

struct Shared {
    session: Arc<Session>,
    number: CqNumber,
    entries: Mutex<Entries>,
    fd: OnceLock<OwnedFd>,
}

impl Nic {
    /// Makes a completion queue that holds at least this many entries: the next power of two, and
    /// no fewer than 2,048. The entries of flushed descriptors need no room, nor do the receives
    /// of VIs with a pool, which may come after later entries of other work queues.
    pub fn create_cq(&self, entries: usize) -> Result<Cq> {
        let (session, log_depth) = (&self.session, log_depth_for(entries)?);
        let _turn = session.turn()?;
        let feed = Feed::new(session, log_depth)?;
        Ok(Cq(Arc::new(Shared {
            session: session.clone(),
            number: feed.number,
            entries: Mutex::new(Entries::new(feed)),
            fd: OnceLock::new(),
        })))
    }
}

impl Cq {
    /// What an [`ErrorReport`] calls this completion queue.
    pub fn id(&self) -> CqId {
        CqId(self.0.number)
    }

    /// Takes the oldest entry, if there is one.
    ///
    /// If entries were lost it gives [`Error::CqOverflow`] once, and then goes on with the rest.
    /// The error handler is told too.
    #[inline]
    pub fn done(&self) -> Result<Option<Completion>> {
        self.0.session.poll(|| self.take())
    }

    /// As [`done`](Self::done), but waits.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Completion> {
        self.0.session.block(timeout, || self.take())
    }

    /// Gives the queue the room that [`Nic::create_cq`] would. Traffic may go on meanwhile.
    ///
    /// It keeps all its entries, in order, even if they are more than the new size.
    pub fn resize(&self, entries: usize) -> Result<()> {
        let (session, log_depth) = (&self.0.session, log_depth_for(entries)?);
        let _turn = session.turn()?;
        if self.entries()?.feed.ring.spec.log_depth == log_depth {
            return session.check_open();
        }
        self.move_feed(log_depth, |entries| Some(&mut entries.feed))
    }

    /// Gives the feed that `pick` finds a new ring. The caller has the turn.
    fn move_feed(&self, log_depth: u8, pick: fn(&mut Entries) -> Option<&mut Feed>) -> Result<()> {
        let session = &self.0.session;
        let ring = Ring::new(session, log_depth)?;
        let call = pick(&mut lock(&self.0.entries))
            .map(|feed| Call::MoveCq(feed.number, feed.successor.insert(ring).spec));
        let moved = session.call(call.ok_or(Error::CLOSED)?);
        let mut entries = lock(&self.0.entries);
        entries.gather();
        let spare = pick(&mut entries).and_then(|feed| feed.end_move(moved.is_ok()));
        drop(entries);
        if moved == Err(Error::AgentGone) {
            // The card may have moved all the same.
            std::mem::forget(spare);
            return Err(Error::AgentGone);
        }
        let released = spare.map_or(Ok(()), |ring| session.release(ring.spec.iova));
        moved.and(released)
    }

    /// Frees a completion queue that no VI feeds. Threads that wait on it get an error.
    pub fn destroy(&self) -> Result<()> {
        let session = &self.0.session;
        let _turn = session.turn()?;
        if self.entries()?.pooled.is_some() {
            return Err(Error::InUse);
        }
        let iova = self.entries()?.feed.ring.spec.iova;
        session.call(Call::DestroyCq(self.0.number))?;
        self.entries()?.destroyed = true;
        session.forget(None, Some(self.id()));
        session.release(iova)
    }

    #[inline]
    pub(super) fn take(&self) -> Result<Option<Completion>> {
        let mut entries = self.entries()?;
        let taken = entries.take();
        match taken {
            Ok(None) if entries.signalled => self.rearm(entries),
            Err(Error::CqOverflow) => {
                drop(entries);
                self.0.session.report(ErrorReport::of_overflow(self.id()));
            }
            _ => {}
        }
        taken
    }

    pub(super) fn session(&self) -> &Arc<Session> {
        &self.0.session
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
        let unread = entries.gather();
        (0..count).for_each(|_| unread.push(completion));
        if let (Some(pooled), Queue::Receive) = (&mut entries.pooled, completion.queue) {
            pooled.add_own(completion.vi, count);
        }
    }

    /// Removes the entries of an idle VI, and returns the buffers that it has from a pool.
    pub(super) fn forget(&self, vi: ViId, regions: &Regions) {
        let mut entries = lock(&self.0.entries);
        entries.gather().withdraw(vi);
        if let Some(pooled) = &mut entries.pooled {
            pooled.discard(vi, regions);
        }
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

fn log_depth_for(entries: usize) -> Result<u8> {
    match entries {
        0 => Err(Error::InvalidParameter(
            "a completion queue needs at least one entry",
        )),
        1..=MAX_DEPTH => Ok(entries.max(MIN_DEPTH).next_power_of_two().ilog2() as u8),
        _ => Err(Error::Exhausted),
    }
}
