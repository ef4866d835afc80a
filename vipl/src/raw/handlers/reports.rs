//! Errors that reach a program through its error handler.

use std::fmt;

use viaduct_abi::queues::fault;

use crate::raw::{CqId, ViId, status};

/// What went wrong. The values are those of `VIP_ERROR_CODE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// A post was refused for the descriptor's own address, alignment or handle. The post returns
    /// an error too.
    PostDescriptor = 0,
    /// The peer disconnected or died, or an error broke the connection.
    ///
    /// The VI enters the Error state at once, but this comes a quarter of a second later, and not
    /// at all if the VI is disconnected before then. So programs that end together hear nothing.
    ConnectionLost = 1,
    /// A message arrived with no receive posted.
    ReceiveQueueEmpty = 2,
    /// A post was refused as the work queue was full. The post returns an error too.
    ViOverrun = 3,
    /// An incoming RDMA Write or atomic was refused.
    RdmaWriteProtection = 4,
    /// The packets of an incoming RDMA Write did not add up to its length.
    RdmaWriteData = 5,
    /// An incoming RDMA Write on an unreliable VI was cut short.
    RdmaWriteAborted = 6,
    /// An incoming RDMA Read was refused.
    RdmaReadProtection = 7,
    /// A descriptor's status could not be written, as its region had gone or changed its tag.
    CompletionProtection = 8,
    /// A packet of an incoming RDMA Write or Read broke the protocol's rules.
    RdmaTransport = 9,
    /// A VI's ring has been overwritten, a completion queue has lost entries, or the agent has gone.
    Catastrophic = 10,
}

/// An error, and what it concerns. One that names nothing concerns the whole NIC handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ErrorReport {
    /// What went wrong.
    pub code: ErrorCode,
    /// The VI.
    pub vi: Option<ViId>,
    /// The completion queue.
    pub cq: Option<CqId>,
    /// The address of a descriptor that could not be posted.
    pub descriptor: Option<usize>,
    /// One of the `OP_` values of [`status`], or 0 if the operation is not known.
    pub operation: u32,
}

impl ErrorReport {
    pub(super) const AGENT_GONE: Self = Self {
        code: ErrorCode::Catastrophic,
        vi: None,
        cq: None,
        descriptor: None,
        operation: 0,
    };

    pub(in crate::raw) fn of_vi(vi: ViId, code: ErrorCode) -> Self {
        Self {
            code,
            vi: Some(vi),
            ..Self::AGENT_GONE
        }
    }

    pub(in crate::raw) fn of_overflow(cq: CqId) -> Self {
        Self {
            cq: Some(cq),
            ..Self::AGENT_GONE
        }
    }

    /// `None` for a fault that shows in a descriptor's status, or only in the loss of the connection.
    pub(in crate::raw) fn of_fault(vi: ViId, fault: u8) -> Option<Self> {
        const WRITE: u32 = status::OP_REMOTE_RDMA_WRITE;
        let (code, operation) = match fault {
            fault::RECEIVE_QUEUE_EMPTY => (ErrorCode::ReceiveQueueEmpty, status::OP_RECEIVE),
            fault::RDMA_WRITE_PROTECTION => (ErrorCode::RdmaWriteProtection, WRITE),
            fault::ATOMIC_PROTECTION => (ErrorCode::RdmaWriteProtection, status::OP_ATOMIC),
            fault::RDMA_WRITE_CORRUPT => (ErrorCode::RdmaWriteData, WRITE),
            fault::RDMA_WRITE_ABORTED => (ErrorCode::RdmaWriteAborted, WRITE),
            fault::RDMA_READ_PROTECTION => (ErrorCode::RdmaReadProtection, status::OP_RDMA_READ),
            fault::RDMA_TRANSPORT => (ErrorCode::RdmaTransport, 0),
            fault::COMPLETION_PROTECTION => (ErrorCode::CompletionProtection, 0),
            fault::RING => (ErrorCode::Catastrophic, 0),
            _ => return None,
        };
        Some(Self {
            operation,
            ..Self::of_vi(vi, code)
        })
    }

    fn explanation(&self) -> &'static str {
        match self.code {
            ErrorCode::PostDescriptor => {
                "a descriptor was not posted; align it to 64 bytes, in a writable region that has \
                 the handle given and the VI's tag"
            }
            ErrorCode::ConnectionLost => "the connection is lost; disconnect the VI to reuse it",
            ErrorCode::ReceiveQueueEmpty => {
                "a message found no receive; post receives before the peer sends"
            }
            ErrorCode::ViOverrun => {
                "a descriptor was not posted, as its queue is full; take finished ones back first"
            }
            ErrorCode::RdmaWriteProtection if self.operation == status::OP_ATOMIC => {
                "the peer's atomic was refused; check its address and handle, and that both the VI \
                 and the region allow atomics"
            }
            ErrorCode::RdmaWriteProtection => {
                "the peer's RDMA Write was refused; check its range and handle, and the tag and \
                 rights of both the VI and the region"
            }
            ErrorCode::RdmaWriteData => "the peer's RDMA Write did not match its own length",
            ErrorCode::RdmaWriteAborted => "the peer's RDMA Write lost a packet, and is incomplete",
            ErrorCode::RdmaReadProtection => {
                "the peer's RDMA Read was refused; check its range and handle, and the tag and \
                 rights of both the VI and the region"
            }
            ErrorCode::CompletionProtection => {
                "a descriptor's status could not be written; keep its region registered, with the \
                 VI's tag, until it is taken back"
            }
            ErrorCode::RdmaTransport => "the peer's RDMA request broke the protocol's rules",
            ErrorCode::Catastrophic if self.vi.is_some() => {
                "a work queue's ring has been overwritten; look for a stray pointer"
            }
            ErrorCode::Catastrophic if self.cq.is_some() => {
                "it has overflowed; poll its work queues, and make it larger"
            }
            ErrorCode::Catastrophic => {
                "the card's agent has gone; start it again, then open the card again"
            }
        }
    }
}

impl fmt::Display for ErrorReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ViId(number)) = self.vi {
            write!(formatter, "VI {}: ", number.0)?;
        }
        if let Some(CqId(number)) = self.cq {
            write!(formatter, "completion queue {}: ", number.0)?;
        }
        formatter.write_str(self.explanation())
    }
}
