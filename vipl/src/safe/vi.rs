//! A VI, and its data path.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::queues::Queues;
use super::{Buffers, Completion, Failed, Work, cq};
use crate::error::Error;
use crate::raw::{self, Descriptor, Queue, ViId, ViState, control};

/// A virtual interface: one end of a connection, with a send queue and a receive queue.
///
/// Posting takes the buffers, and each queue gives them back in the order of posting: in a
/// [`Completion`], or in a [`Failed`]. Neither step copies more than 16 bytes or calls the kernel.
///
/// A queue has 1,024 places. Work with one buffer takes one, and a list about one for every four.
///
/// Dropping a VI disconnects it, and drops the buffers that it holds. So first wait for the
/// sends that matter.
pub struct Vi {
    pub(super) raw: raw::Vi,
    pub(super) _cqs: [Option<Arc<cq::Shared>>; 2],
    /// Last, as it keeps the card open.
    pub(super) queues: Queues,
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

    /// Queues a Send, an RDMA Write or an RDMA Read. Without a connection it is flushed.
    ///
    /// It is refused, and its buffers come back, if the queue is full, if a buffer is another
    /// [`Nic`](super::Nic)'s, or if the work is too long for the VI or for the remote range.
    #[inline]
    pub fn post_send(&self, work: Work) -> Result<(), Failed> {
        self.queues.post(&self.raw, Queue::Send, work)
    }

    /// Queues room for one message: the whole capacity of each buffer in turn. `[]` is enough for
    /// an empty message, or for the immediate data of an RDMA Write.
    ///
    /// A receive must be posted before its message arrives, so post the first before connecting.
    #[inline]
    pub fn post_receive(&self, buffers: impl Into<Buffers>) -> Result<(), Failed> {
        let work = Work::new(control::OP_SEND_RECEIVE, buffers.into(), None);
        self.queues.post(&self.raw, Queue::Receive, work)
    }

    /// Takes back the oldest work of the send queue, if there is any and it has finished.
    #[inline]
    pub fn send_done(&self) -> Result<Option<Completion>, Failed> {
        self.done(Queue::Send, self.raw.send_done())
    }

    /// As [`send_done`](Self::send_done), for the receive queue.
    #[inline]
    pub fn receive_done(&self) -> Result<Option<Completion>, Failed> {
        self.done(Queue::Receive, self.raw.receive_done())
    }

    /// Waits for the oldest work of the send queue. After [`Error::Timeout`] that is still posted.
    ///
    /// It fails at once if the queue is empty, or feeds a completion queue.
    pub fn send_wait(&self, timeout: Option<Duration>) -> Result<Completion, Failed> {
        self.queues.finish(Queue::Send, self.raw.send_wait(timeout))
    }

    /// As [`send_wait`](Self::send_wait), for the receive queue.
    pub fn receive_wait(&self, timeout: Option<Duration>) -> Result<Completion, Failed> {
        let taken = self.raw.receive_wait(timeout);
        self.queues.finish(Queue::Receive, taken)
    }

    #[inline]
    fn done(
        &self,
        queue: Queue,
        taken: Result<Option<*mut Descriptor>, Error>,
    ) -> Result<Option<Completion>, Failed> {
        match taken.transpose() {
            None | Some(Err(Error::QueueEmpty)) => Ok(None),
            Some(taken) => self.queues.finish(queue, taken).map(Some),
        }
    }
}

impl Drop for Vi {
    /// These calls fail only if the agent has gone, and then the fields leak the card's memory.
    fn drop(&mut self) {
        if self.raw.disconnect().is_ok() {
            for done in [raw::Vi::send_done, raw::Vi::receive_done] {
                while let Ok(Some(_)) | Err(Error::Descriptor { .. }) = done(&self.raw) {}
            }
            let _ = self.raw.destroy();
        }
    }
}

impl fmt::Debug for Vi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}
