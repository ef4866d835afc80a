//! Work, from the program to the card and back.
//!
//! [`posting`] turns a [`Work`] into one of the [`descriptors`], which hold its buffers until the
//! card has finished, and then turns that into a [`completion`].

mod completion;
mod descriptors;
mod posting;

use super::{Buffers, Remote};
use crate::raw::{Atomic, control};

pub use completion::{Completion, Failed, Fault, Operation};
pub(super) use descriptors::Descriptors;
pub(super) use posting::{Target, scatter};

/// A Send, an RDMA Write or Read, or an atomic, with the buffers that it takes to the card.
///
/// Several buffers are gathered into one message, and a receive scatters it over its own:
///
/// ```
/// # use vipl::{Nic, Work};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), vipl::Error> {
/// # let nic = Nic::open()?;
/// # let peer = nic.host_by_name(["node1", "node0"][context.node()])?;
/// # let vi = nic.vi().create()?;
/// vi.post_receive(nic.buffers(2, 6)?)?;
/// # vi.connect_peer(b"demo", peer, b"demo", None)?;
///
/// let [mut head, mut body] = [nic.buffer(4)?, nic.buffer(64)?];
/// head.set(b"GET ");
/// body.set(b"/index");
/// vi.post_send(Work::send([head, body]).immediate(42))?;
///
/// let message = vi.receive_wait(None)?;
/// assert_eq!((message.length, message.immediate), (10, Some(42)));
/// assert_eq!([&message.buffers[0][..], &message.buffers[1][..]], [&b"GET /i"[..], b"ndex"]);
/// # vi.send_wait(None)?;
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
#[derive(Debug)]
#[must_use = "work does nothing until it is posted"]
pub struct Work {
    pub(super) buffers: Buffers,
    pub(super) remote: Option<Remote>,
    pub(super) control: u16,
    pub(super) immediate: u32,
    pub(super) atomic: Option<Atomic>,
}

impl Work {
    /// Sends the buffers as one message, which takes one of the peer's receives. `[]` makes an
    /// empty message.
    #[inline]
    pub fn send(buffers: impl Into<Buffers>) -> Self {
        Self::new(control::OP_SEND_RECEIVE, buffers.into(), None)
    }

    /// Writes the buffers to the start of `target`. The peer is not told, unless there is
    /// [`immediate`](Self::immediate) data.
    #[inline]
    pub fn rdma_write(buffers: impl Into<Buffers>, target: Remote) -> Self {
        Self::new(control::OP_RDMA_WRITE, buffers.into(), Some(target))
    }

    /// Fills the buffers, each to its length, from the start of `source`. It needs a reliable VI.
    #[inline]
    pub fn rdma_read(buffers: impl Into<Buffers>, source: Remote) -> Self {
        Self::new(control::OP_RDMA_READ, buffers.into(), Some(source))
    }

    /// Adds to the 64-bit word at the start of `target`, modulo 2^64. Its former value comes back in
    /// [`Completion::previous`](super::Completion::previous).
    ///
    /// The word is little-endian, at a multiple of 8. The VI must be reliable, and the peer's VI and
    /// window must allow atomics. It is carried out exactly once, after the VI's earlier Writes, and
    /// is atomic against all other atomics of the peer's card, but not against the peer's processor.
    ///
    /// ```
    /// # use vipl::{Access, Nic, Remote, Work};
    /// # viaduct_sim::Stepped::run_on_each(Default::default(), |context| -> Result<(), vipl::Error> {
    /// # let nic = Nic::open()?;
    /// # let peer = nic.host_by_name(["node1", "node0"][context.node()])?;
    /// let vi = nic.vi().remote_atomic(true).create()?;
    /// let window = nic.buffer(8)?.expose_with_atomics(Access::None)?;
    /// # vi.post_receive(nic.buffer(Remote::BYTES)?)?;
    /// # vi.connect_peer(b"demo", peer, b"demo", None)?;
    /// # let mut buffer = nic.buffer(Remote::BYTES)?;
    /// # buffer.set(&window.remote().to_bytes());
    /// # vi.post_send(Work::send(buffer))?;
    /// # vi.send_wait(None)?;
    /// # let theirs = Remote::from_bytes(&vi.receive_wait(None)?.buffers[0]).unwrap();
    ///
    /// // Once the two ends have told each other of their windows:
    /// vi.post_send(Work::fetch_add(theirs, 5))?;
    /// vi.post_send(Work::compare_swap(theirs, 5, 9))?;
    /// assert_eq!(vi.send_wait(None)?.previous, Some(0));
    /// assert_eq!(vi.send_wait(None)?.previous, Some(5));
    /// # context.barrier();
    /// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
    /// ```
    #[inline]
    pub fn fetch_add(target: Remote, addend: u64) -> Self {
        Self::atomic(target, Atomic::FetchAdd(addend))
    }

    /// Stores `swap` in the word at the start of `target`, if that equals `compare`. All else is as
    /// for [`fetch_add`](Self::fetch_add).
    #[inline]
    pub fn compare_swap(target: Remote, compare: u64, swap: u64) -> Self {
        Self::atomic(target, Atomic::CompareSwap { compare, swap })
    }

    /// Adds 32 bits, which arrive in the peer's [`Completion`]. An RDMA Write
    /// then takes one of the peer's receives. Reads and atomics ignore them.
    #[inline]
    pub fn immediate(mut self, data: u32) -> Self {
        self.control |= control::IMMEDIATE;
        self.immediate = data;
        self
    }

    /// Holds the work back until the RDMA Reads and atomics before it have finished.
    #[inline]
    pub fn fence(mut self) -> Self {
        self.control |= control::FENCE;
        self
    }

    #[inline]
    pub(super) fn new(control: u16, buffers: Buffers, remote: Option<Remote>) -> Self {
        Self {
            buffers,
            remote,
            control,
            immediate: 0,
            atomic: None,
        }
    }

    #[inline]
    fn atomic(target: Remote, operation: Atomic) -> Self {
        Self {
            atomic: Some(operation),
            ..Self::new(control::OP_SEND_RECEIVE, Buffers::default(), Some(target))
        }
    }
}
