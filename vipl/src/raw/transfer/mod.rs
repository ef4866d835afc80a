//! The data path: posting descriptors and taking them back. The agent has no part in it.
//!
//! A post finds its [`descriptor`] in a region ([`located`]), makes the card's entry from it
//! ([`posted`]), appends that to a work [`queue`], and rings one of the [`doorbells`].

mod atomic;
mod descriptor;
mod doorbells;
mod fifo;
mod located;
mod pooled;
mod posted;
mod pushes;
mod queue;

use std::time::Duration;

use viaduct_abi::queues::{WorkEntry, limit};

use super::memory::Regions;
use super::stripes::{Held, Key};
use super::vi::Work;
use super::{ErrorCode, ErrorReport, Queue, Vi, ViState};
use crate::error::{Error, Result};

pub use atomic::Atomic;
pub use descriptor::{Descriptor, MemoryHandle, Segment, control, status};
pub(super) use doorbells::Doorbells;
pub(super) use located::Located;
pub(super) use posted::Posted;
pub(super) use queue::WorkQueue;

const MISPLACED: Error = Error::InvalidParameter(
    "a descriptor must be 64-byte aligned, in a writable region that has the handle given and the VI's tag",
);

const NO_QUEUE: Error =
    Error::InvalidParameter("the VI has no receive queue; post to its pool, or give it a depth");

/// A send is pushed while at most so many are unfinished: itself, and one that may well be waiting
/// only for its ACK.
const PUSHED: usize = 2;

impl Vi {
    /// Queues a Send, an RDMA Write or an RDMA Read. `handle` is the region that holds the
    /// descriptor. A fault in the descriptor's contents shows in its status, not here. A descriptor
    /// in the wrong place and a full queue give an error here, and are reported to the error
    /// handler too; the VI goes on.
    ///
    /// # Safety
    /// The descriptor and the buffers that it names belong to the card until the descriptor is
    /// taken back, the VI is disconnected or the [`Nic`](super::Nic) is dropped. Until then they
    /// must stay allocated, nothing else may write them, and nothing may read what the card writes.
    ///
    /// If the agent has gone, nothing stops the card, so neither a disconnect nor a drop gives them
    /// back. Nor are the buffers given back with a descriptor whose region was deregistered.
    pub unsafe fn post_send(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.post(Queue::Send, descriptor, handle) }
    }

    /// Queues a receive, which may be done before the VI is connected.
    ///
    /// # Safety
    /// As for [`post_send`](Self::post_send).
    pub unsafe fn post_receive(
        &self,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.post(Queue::Receive, descriptor, handle) }
    }

    /// Takes back the oldest descriptor of the send queue, if it is finished.
    ///
    /// One that failed is taken back too, and gives [`Error::Descriptor`].
    #[inline]
    pub fn send_done(&self) -> Result<Option<*mut Descriptor>> {
        self.done(Queue::Send)
    }

    /// As [`send_done`](Self::send_done), for the receive queue.
    ///
    /// A VI with a [`Pool`](super::Pool) gives its own descriptors and the pool's, in the order of its
    /// messages. While it is connected, it never counts as empty.
    #[inline]
    pub fn receive_done(&self) -> Result<Option<*mut Descriptor>> {
        self.done(Queue::Receive)
    }

    /// As [`send_done`](Self::send_done), but waits. Not for a queue that feeds a completion queue.
    pub fn send_wait(&self, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        self.wait(Queue::Send, timeout)
    }

    /// As [`send_wait`](Self::send_wait), for the receive queue.
    pub fn receive_wait(&self, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        self.wait(Queue::Receive, timeout)
    }

    #[inline(always)]
    unsafe fn post(
        &self,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        let mut held = self.stripe().lock();
        // SAFETY: the caller's promise is the same.
        unsafe {
            match self.post_plain(held.key(), which, descriptor, handle) {
                Some(()) => Ok(()),
                None => self.post_and_report(held, which, descriptor, handle),
            }
        }
    }

    /// As [`post_send`](Self::post_send), also for safety, but a refusal is not reported.
    #[inline(always)]
    pub(crate) unsafe fn post_quietly(
        &self,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        let mut held = self.stripe().lock();
        // SAFETY: the caller's promise is the same.
        unsafe {
            match self.post_plain(held.key(), which, descriptor, handle) {
                Some(()) => Ok(()),
                None => self.post_any(held.key(), which, descriptor, handle),
            }
        }
    }

    #[inline(never)]
    unsafe fn post_and_report(
        &self,
        mut held: Held,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe { self.post_any(held.key(), which, descriptor, handle) };
        drop(held);
        outcome.inspect_err(|error| self.report_refusal(error, which, descriptor))
    }

    #[cold]
    pub(super) fn report_refusal(&self, error: &Error, queue: Queue, descriptor: *mut Descriptor) {
        let code = match error {
            Error::QueueFull => ErrorCode::ViOverrun,
            _ if [Error::CLOSED, NO_QUEUE].contains(error) => return,
            _ => ErrorCode::PostDescriptor,
        };
        self.0.session.report(ErrorReport {
            descriptor: Some(descriptor as usize),
            operation: [status::OP_SEND, status::OP_RECEIVE][queue as usize],
            ..ErrorReport::of_vi(self.id(), code)
        });
    }

    /// With the VI's stripe held, posts a [plain](Located::plain) descriptor on a connected VI.
    /// In any other case it changes nothing.
    ///
    /// # Safety
    /// As for [`post_send`](Self::post_send).
    #[inline(always)]
    pub(crate) unsafe fn post_plain(
        &self,
        key: Key,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Option<()> {
        let regions = self.0.session.regions.get(key.pass());
        let work = self.0.work.open(key)?;
        if work.state != ViState::Connected || work.queues[which as usize].posted.is_full() {
            return None;
        }
        // SAFETY: the caller vouches for the descriptor and its buffers.
        unsafe {
            let plain = Located::new(regions, work.tag, descriptor, handle, 1)?.plain()?;
            self.append(work, regions, which, ViState::Connected, plain)
        }
    }

    /// With the VI's stripe held, posts any descriptor. A refusal changes nothing, and is not reported.
    ///
    /// # Safety
    /// As for [`post_send`](Self::post_send).
    pub(crate) unsafe fn post_any(
        &self,
        key: Key,
        which: Queue,
        descriptor: *mut Descriptor,
        handle: MemoryHandle,
    ) -> Result<()> {
        let regions = self.0.session.regions.get(key.pass());
        let Some(work) = self.0.work.open(key).filter(|work| !work.destroyed) else {
            return Err(Error::CLOSED);
        };
        let posted = &work.queues[which as usize].posted;
        if posted.room() == 0 {
            return Err(NO_QUEUE);
        } else if posted.is_full() {
            return Err(Error::QueueFull);
        }
        // SAFETY: the caller vouches for the descriptor and its buffers.
        let posted = unsafe {
            let located = Located::new(regions, work.tag, descriptor, handle, 0);
            located.and_then(|located| self.append(work, regions, which, work.state, located))
        };
        posted.ok_or(MISPLACED)
    }

    /// The queue must have room. `None` if the descriptor runs out of its region.
    #[inline(always)]
    unsafe fn append(
        &self,
        work: &mut Work,
        regions: &Regions,
        which: Queue,
        state: ViState,
        located: Located,
    ) -> Option<()> {
        self.enqueue(
            work,
            regions,
            which,
            state,
            #[inline(always)]
            // SAFETY: the caller vouches for the descriptor and its buffers.
            |work| unsafe { Posted::new(regions, work.tag, which, located) },
        )
    }

    /// Queues what `prepare` gives, if anything. The queue must have room.
    ///
    /// Preparing stores to the descriptor, after which the compiler would load the VI's pointers
    /// again. So it comes after those loads.
    #[inline(always)]
    pub(super) fn enqueue(
        &self,
        work: &mut Work,
        regions: &Regions,
        which: Queue,
        state: ViState,
        prepare: impl FnOnce(&Work) -> Option<(Posted, WorkEntry)>,
    ) -> Option<()> {
        let (shared, doorbells) = (&*self.0, &self.0.session.doorbells);
        let (mut posted, entry) = prepare(work)?;
        let enters_ring = match which {
            // With a pool, its own queue cannot show whether the peer's first message has come.
            Queue::Send if state == ViState::ConnectPending => {
                self.pooled().is_some() || work.holds_sends(regions)
            }
            Queue::Send => state == ViState::Connected,
            Queue::Receive => state != ViState::Error,
        };
        let queue = &mut work.queues[which as usize];
        if !enters_ring {
            self.report_flushed(which, posted.flush(regions, None).into());
            queue.posted.push(posted);
            return Some(());
        }
        queue.posted.push(posted);
        let words = queue.ring.append(entry);
        match (which, state) {
            (Queue::Send, ViState::Connected) => {
                let push = queue.has_waiting_at_most(PUSHED, regions).then_some(words);
                doorbells.ring_send(shared, &queue.ring, push);
            }
            (Queue::Receive, ViState::Connected | ViState::ConnectPending)
                if queue.has_waiting_at_most(limit::RECEIVES_AHEAD as usize, regions) =>
            {
                shared.ring_receive();
            }
            _ => {}
        }
        Some(())
    }

    /// With the VI's stripe held, takes back the oldest descriptor if it has plainly succeeded. A
    /// VI that has been destroyed has no descriptor, and one that is closed has no region.
    #[inline(always)]
    pub(crate) fn take_plain(&self, key: Key, queue: Queue) -> Option<*mut Descriptor> {
        if queue == Queue::Receive && self.0.options.pool.is_some() {
            return None;
        }
        let regions = self.0.session.regions.get(key.pass());
        self.0.work.open(key)?.queues[queue as usize].take_success(regions)
    }

    #[inline]
    fn done(&self, queue: Queue) -> Result<Option<*mut Descriptor>> {
        self.0.session.poll(|| self.take(queue))
    }

    fn wait(&self, queue: Queue, timeout: Option<Duration>) -> Result<*mut Descriptor> {
        if self.0.cqs[queue as usize].is_some() {
            return Err(Error::QueueFeedsCq);
        }
        self.0.session.block(timeout, || self.take(queue))
    }

    #[inline]
    pub(super) fn take(&self, queue: Queue) -> Result<Option<*mut Descriptor>> {
        let mut guard = self.work()?;
        let (work, regions) = self.split(&mut guard);
        match self.pooled().filter(|_| queue == Queue::Receive) {
            Some(pooled) => self.take_arrival(work, regions, pooled),
            None => work.queues[queue as usize].take(regions),
        }
    }
}
