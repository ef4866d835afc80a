//! Completion queues.

use std::fmt;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use super::Nic;
use crate::error::Result;
use crate::raw::{self, CqId, Queue, ViId};

/// A completion queue: one place to wait for many work queues.
///
/// An entry names a work queue that has finished one more piece of work. Take that from the VI,
/// with [`send_done`](super::Vi::send_done) or [`receive_done`](super::Vi::receive_done).
///
/// ```
/// # use vipl::{Nic, Queue, Work};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), vipl::Error> {
/// # let nic = Nic::open()?;
/// # let peer = nic.host_by_name(["node1", "node0"][context.node()])?;
/// let cq = nic.cq(16)?;
/// let vi = nic.vi().send_cq(&cq).receive_cq(&cq).create()?;
/// vi.post_receive([])?;
/// vi.connect_peer(b"demo", peer, b"demo", None)?;
/// vi.post_send(Work::send([]))?;
/// for _ in 0..2 {
///     let (id, queue) = cq.wait(None)?;
///     assert_eq!(id, vi.id());
///     let done = match queue {
///         Queue::Send => vi.send_done()?,
///         Queue::Receive => vi.receive_done()?,
///     };
///     assert!(done.is_some());
/// }
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
pub struct Cq(pub(super) Arc<Shared>);

/// Each VI that feeds the queue has a share.
pub(super) struct Shared {
    pub raw: raw::Cq,
    _nic: Arc<raw::Nic>,
}

impl Nic {
    /// Makes a completion queue that holds at least this many entries. Give it one for each piece
    /// of work that its work queues can hold at once.
    pub fn cq(&self, entries: usize) -> Result<Cq> {
        Ok(Cq(Arc::new(Shared {
            raw: self.0.create_cq(entries)?,
            _nic: self.0.clone(),
        })))
    }
}

impl Cq {
    /// What an [`ErrorReport`](crate::ErrorReport) calls this completion queue.
    pub fn id(&self) -> CqId {
        self.0.raw.id()
    }

    /// Takes the oldest entry, if there is one. A VI's entries go when it is dropped.
    ///
    /// If entries were lost it gives [`Error::CqOverflow`](crate::Error::CqOverflow) once. Their
    /// work is still in its work queues.
    #[inline]
    pub fn done(&self) -> Result<Option<(ViId, Queue)>> {
        Ok(self.0.raw.done()?.map(|entry| (entry.vi, entry.queue)))
    }

    /// As [`done`](Self::done), but waits.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<(ViId, Queue)> {
        let entry = self.0.raw.wait(timeout)?;
        Ok((entry.vi, entry.queue))
    }

    /// A file descriptor for `poll` or `epoll`, which becomes readable when the queue has an entry
    /// or an error to give. It stays so until [`done`](Self::done) gives `None`, which arms it again.
    /// [`raw::Cq::fd`] has the details.
    pub fn fd(&self) -> Result<BorrowedFd<'_>> {
        self.0.raw.fd()
    }

    /// Makes it hold at least this many entries, and loses none.
    pub fn resize(&self, entries: usize) -> Result<()> {
        self.0.raw.resize(entries)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // It fails only if the agent has gone.
        let _ = self.raw.destroy();
    }
}

impl fmt::Debug for Cq {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.raw.fmt(formatter)
    }
}
