//! A VI with its data path, the [`builder`] that makes it, and a [`bundle`] of many.

mod builder;
mod bundle;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::work::{Descriptors, Target};
use super::{Buffers, Completion, Failed, Work, cq, pool};
use crate::error::Error;
use crate::raw::{self, Descriptor, Queue, ViId, ViState, control};

pub use builder::ViBuilder;
pub use bundle::Bundle;

/// A virtual interface: one end of a connection, with a send queue and a receive queue.
///
/// Posting takes the buffers, and each queue gives them back in the order of posting: in a
/// [`Completion`], or in a [`Failed`]. Neither step copies more than 16 bytes. Nor does either call
/// the kernel, unless the work in flight on the whole [`Nic`](super::Nic) reaches a new peak.
///
/// Dropping a VI disconnects it, and drops the buffers that it holds, but for those of its pool,
/// which go back there. So first wait for the sends that matter.
pub struct Vi {
    pub(super) raw: raw::Vi,
    pub(super) max_transfer: u32,
    pub(super) _cqs: [Option<Arc<cq::Shared>>; 2],
    pub(super) _pool: Option<Arc<pool::Shared>>,
    /// Last, as they keep the card open.
    pub(super) descriptors: Arc<Descriptors>,
}

impl Vi {
    /// What a [`Cq`](super::Cq) calls this VI.
    pub fn id(&self) -> ViId {
        self.raw.id()
    }

    /// Its state, which leaves [`Connected`](ViState::Connected) by itself when the peer does.
    pub fn state(&self) -> Result<ViState, Error> {
        Ok(self.raw.query()?.state)
    }

    /// Queues a Send, an RDMA Write or Read, or an atomic. Without a connection it is flushed.
    ///
    /// It is refused, and its buffers come back, if the queue is full, if a buffer is another
    /// [`Nic`](super::Nic)'s, or if the work is too long for the VI or for the remote range.
    #[inline]
    pub fn post_send(&self, work: Work) -> Result<(), Failed> {
        (self.descriptors).post(Target::Send(&self.raw, self.max_transfer), work)
    }

    /// Queues room for one message: the whole capacity of each buffer in turn. `[]` is enough for
    /// an empty message, or for the immediate data of an RDMA Write.
    ///
    /// Without flow control or a pool, a receive must be posted before its message arrives. So post
    /// the first before connecting.
    #[inline]
    pub fn post_receive(&self, buffers: impl Into<Buffers>) -> Result<(), Failed> {
        let work = Work::new(control::OP_SEND_RECEIVE, buffers.into(), None);
        self.descriptors.post(Target::Receive(&self.raw), work)
    }

    /// Takes back the oldest work of the send queue, if there is any and it has finished.
    #[inline]
    pub fn send_done(&self) -> Result<Option<Completion>, Failed> {
        self.done(Queue::Send, self.raw.send_done())
    }

    /// As [`send_done`](Self::send_done), for the receive queue. A VI with a [`Pool`](super::Pool)
    /// gives its own buffers and the pool's, in the order of its messages.
    #[inline]
    pub fn receive_done(&self) -> Result<Option<Completion>, Failed> {
        self.done(Queue::Receive, self.raw.receive_done())
    }

    /// Waits for the oldest work of the send queue. After [`Error::Timeout`] that is still posted.
    ///
    /// It fails at once if the queue is empty, or feeds a completion queue.
    pub fn send_wait(&self, timeout: Option<Duration>) -> Result<Completion, Failed> {
        self.finish(Queue::Send, self.raw.send_wait(timeout))
    }

    /// As [`send_wait`](Self::send_wait), for the receive queue.
    pub fn receive_wait(&self, timeout: Option<Duration>) -> Result<Completion, Failed> {
        self.finish(Queue::Receive, self.raw.receive_wait(timeout))
    }

    /// Empties an idle VI as if it were new, and drops the buffers of its own queues.
    pub(super) fn clear(&self) -> Result<(), Error> {
        for descriptor in self.raw.clear()? {
            // SAFETY: the VI gets all its descriptors from there, and the card has let go of them.
            drop(unsafe { self.descriptors.reclaim(descriptor) });
        }
        Ok(())
    }

    /// Frees idle VIs of one NIC handle together. Dropping them then needs no call of the agent.
    pub(super) fn destroy_all(vis: &[Self]) -> Result<(), Error> {
        vis.iter().try_for_each(Self::clear)?;
        raw::Vi::destroy_all(&Vec::from_iter(vis.iter().map(|vi| vi.raw.clone())))
    }

    /// `taken` must come from this VI.
    #[inline]
    fn finish(
        &self,
        queue: Queue,
        taken: Result<*mut Descriptor, Error>,
    ) -> Result<Completion, Failed> {
        // SAFETY: the VI and its pool get all their descriptors from there.
        unsafe { self.descriptors.finish(queue, taken) }
    }

    #[inline]
    fn done(
        &self,
        queue: Queue,
        taken: Result<Option<*mut Descriptor>, Error>,
    ) -> Result<Option<Completion>, Failed> {
        match taken.transpose() {
            None | Some(Err(Error::QueueEmpty)) => Ok(None),
            Some(taken) => self.finish(queue, taken).map(Some),
        }
    }
}

impl Drop for Vi {
    /// These calls fail only if the agent has gone, and then the fields leak the card's memory.
    fn drop(&mut self) {
        if self.raw.disconnect().is_ok() {
            let _ = Self::destroy_all(std::slice::from_ref(self));
        }
    }
}

impl fmt::Debug for Vi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}
