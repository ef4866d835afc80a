//! Work for a send queue.

use super::{Buffers, Remote};
use crate::raw::control;

/// A Send, an RDMA Write or an RDMA Read, with the buffers that it takes to the card.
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

    /// Adds 32 bits, which arrive in the peer's [`Completion`](super::Completion). An RDMA Write
    /// then takes one of the peer's receives. An RDMA Read ignores them.
    #[inline]
    pub fn immediate(mut self, data: u32) -> Self {
        self.control |= control::IMMEDIATE;
        self.immediate = data;
        self
    }

    /// Holds the work back until the RDMA Reads before it have finished.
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
        }
    }
}
