//! What an event queue tells.

use crate::error::Error;
use crate::raw::{Endpoints, PORT_DATA_BYTES, PoolId, PortRequest, ViId};

/// What an [`EventQueue`](super::EventQueue) tells. Each has the `context` that was given along
/// with the queue. `R` is the type of a request, which differs in the safe API.
///
/// An attempt to connect by port ends in exactly one of `Connected`, `Rejected` and `Failed`. The
/// VI has changed its state by then.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<R = PortRequest> {
    /// A client asks a listener for a connection.
    #[non_exhaustive]
    Request { context: u64, request: R },
    /// Both ends can receive. At the client `data` is what the server accepted with, and at the
    /// server it is zeros.
    #[non_exhaustive]
    Connected {
        context: u64,
        vi: ViId,
        endpoints: Endpoints,
        data: [u8; PORT_DATA_BYTES],
    },
    /// The server has refused, with this data. The VI is idle, and keeps its receives.
    #[non_exhaustive]
    Rejected {
        context: u64,
        vi: ViId,
        data: [u8; PORT_DATA_BYTES],
    },
    /// The attempt has come to nothing. The VI is idle, and keeps its receives.
    ///
    /// | `error` | Cause |
    /// |---|---|
    /// | [`NoMatch`](Error::NoMatch) | Nobody listens on the port |
    /// | [`BacklogFull`](Error::BacklogFull) | The listener has too many requests to answer |
    /// | [`Unreachable`](Error::Unreachable), [`NoRoute`](Error::NoRoute) | The host does not answer |
    /// | [`Timeout`](Error::Timeout) | The time ran out; or, after an accept, the client had given up |
    /// | [`Cancelled`](Error::Cancelled) | The program cancelled it, or disconnected the VI |
    #[non_exhaustive]
    Failed {
        context: u64,
        vi: ViId,
        error: Error,
    },
    /// The peer has disconnected, or its process has ended. The VI is in the Error state, and its
    /// work has been flushed.
    #[non_exhaustive]
    Disconnected { context: u64, vi: ViId },
    /// As `Disconnected`, but a fault or the peer's silence ended the connection.
    #[non_exhaustive]
    Broken {
        context: u64,
        vi: ViId,
        /// The peer's host is out of reach or has forgotten the connection, or a send has failed
        /// with a transport error, as when its retries run out. A refused transfer does not count.
        peer_lost: bool,
    },
    /// A pool that was [armed](crate::raw::Pool::arm) has fallen below its mark.
    #[non_exhaustive]
    PoolLow { context: u64, pool: PoolId },
}

impl<R> Event<R> {
    /// What was given along with the queue, to the call that this stems from.
    pub fn context(&self) -> u64 {
        match *self {
            Self::Request { context, .. }
            | Self::Connected { context, .. }
            | Self::Rejected { context, .. }
            | Self::Failed { context, .. }
            | Self::Disconnected { context, .. }
            | Self::Broken { context, .. }
            | Self::PoolLow { context, .. } => context,
        }
    }

    /// The VI that it concerns, if any.
    pub fn vi(&self) -> Option<ViId> {
        match *self {
            Self::Request { .. } | Self::PoolLow { .. } => None,
            Self::Connected { vi, .. }
            | Self::Rejected { vi, .. }
            | Self::Failed { vi, .. }
            | Self::Disconnected { vi, .. }
            | Self::Broken { vi, .. } => Some(vi),
        }
    }

    pub(crate) fn map<S>(self, wrap: impl FnOnce(R) -> S) -> Event<S> {
        let context = self.context();
        match self {
            Self::Request { request, .. } => Event::Request {
                context,
                request: wrap(request),
            },
            Self::Connected {
                vi,
                endpoints,
                data,
                ..
            } => Event::Connected {
                context,
                vi,
                endpoints,
                data,
            },
            Self::Rejected { vi, data, .. } => Event::Rejected { context, vi, data },
            Self::Failed { vi, error, .. } => Event::Failed { context, vi, error },
            Self::Disconnected { vi, .. } => Event::Disconnected { context, vi },
            Self::Broken { vi, peer_lost, .. } => Event::Broken {
                context,
                vi,
                peer_lost,
            },
            Self::PoolLow { pool, .. } => Event::PoolLow { context, pool },
        }
    }
}
