//! The two ways in which buffers come back.

use crate::error::Error;
use crate::raw::status;
use crate::safe::Buffers;

/// Work that has succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct Completion {
    /// The buffers that were posted. Those of a receive are as long as what each of them got.
    pub buffers: Buffers,
    /// What was done.
    pub operation: Operation,
    /// The bytes that were moved.
    pub length: usize,
    /// In a receive, the peer's immediate data.
    pub immediate: Option<u32>,
    /// After an atomic, the value that the peer's word had before it.
    pub previous: Option<u64>,
}

/// What a [`Completion`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// A Send.
    Send,
    /// An RDMA Write.
    RdmaWrite,
    /// An RDMA Read.
    RdmaRead,
    /// A receive, which a Send has filled.
    Receive,
    /// A receive, which an RDMA Write with immediate data has taken. Its buffers got nothing.
    RemoteRdmaWrite,
    /// A fetch-and-add or a compare-and-swap.
    Atomic,
}

impl Operation {
    #[inline]
    pub(super) fn of(status: u32) -> Self {
        match status & status::OP_MASK {
            status::OP_RDMA_WRITE => Self::RdmaWrite,
            status::OP_RDMA_READ => Self::RdmaRead,
            status::OP_RECEIVE => Self::Receive,
            status::OP_REMOTE_RDMA_WRITE => Self::RemoteRdmaWrite,
            status::OP_ATOMIC => Self::Atomic,
            _ => Self::Send,
        }
    }
}

/// An [`Error`], with the buffers that it gives back. `?` turns it into the error alone.
///
/// ```
/// # use vipl::{Error, Fault, Nic};
/// # viaduct_sim::Stepped::run_on_each(Default::default(), |_| -> Result<(), vipl::Error> {
/// # let nic = Nic::open()?;
/// # let vi = nic.vi().create()?;
/// vi.post_receive(nic.buffer(64)?)?;
/// vi.disconnect()?;
///
/// let failed = vi.receive_done().unwrap_err();
/// assert_eq!(failed.error, Error::Work(Fault::Flushed));
/// vi.post_receive(failed.buffers)?;
/// # Ok(()) }).unwrap().into_iter().for_each(Result::unwrap);
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Failed {
    /// [`Error::Work`] for work that was posted and has failed. Otherwise the call did nothing.
    pub error: Error,
    /// Those of the work that failed or was refused. A time-out, for one, gives none back.
    pub buffers: Buffers,
}

impl Failed {
    pub(in crate::safe) fn new(error: Error, buffers: impl Into<Buffers>) -> Self {
        let buffers = buffers.into();
        Self { error, buffers }
    }
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self::new(error, [])
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

/// Why posted work failed. On a reliable VI, each of these means that the connection is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It was not finished when the connection ended, or was posted without one.
    #[error("the work was flushed, as the VI is not connected; disconnect it and connect again")]
    Flushed,
    /// The VI cannot do it: an RDMA Read needs a reliable level.
    #[error("the VI cannot do this work; an RDMA Read needs a reliable VI")]
    Format,
    /// The card could not reach a buffer.
    #[error("the card could not reach a buffer of the work")]
    Protection,
    /// The message was longer than the receive's buffers.
    #[error("the message did not fit in the receive; post larger buffers")]
    Length,
    /// The peer refused the RDMA or the atomic. In a receive: this card refused the peer's Write.
    #[error(
        "the RDMA was refused; the window must be open, and it and its VI must allow the access"
    )]
    RdmaProtection,
    /// The peer had no receive posted, or one that was too small.
    #[error("the peer had no receive for the message; it must post one that is large enough first")]
    RemoteReceive,
    /// Packets were lost or damaged beyond recovery.
    #[error("the message was lost or damaged; check the link, and that the peer is up")]
    Transport,
    /// The transfer was abandoned after it had begun.
    #[error("the transfer was abandoned after it had begun")]
    Partial,
}

impl Fault {
    /// The most telling of the error bits, if there are any.
    #[inline]
    pub(super) fn of(status: u32) -> Option<Self> {
        let faults = [
            (status::FORMAT_ERROR, Self::Format),
            (status::PROTECTION_ERROR, Self::Protection),
            (status::LENGTH_ERROR, Self::Length),
            (status::RDMA_PROTECTION_ERROR, Self::RdmaProtection),
            (status::REMOTE_DESCRIPTOR_ERROR, Self::RemoteReceive),
            (status::TRANSPORT_ERROR, Self::Transport),
            (status::FLUSHED_ERROR, Self::Flushed),
            (status::PARTIAL_ERROR, Self::Partial),
        ];
        let (_, fault) = faults.into_iter().find(|(bit, _)| status & bit != 0)?;
        Some(fault)
    }
}
