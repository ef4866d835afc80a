//! Why a call failed.

use rustix::process::{Resource, getrlimit};
use viaduct_driver::protocol::Refusal;
use viaduct_driver::runtime::Gone;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The card could not be opened. The text says how to mend that.
    #[error("{0}")]
    Open(String),
    /// The card's agent has gone, and with it everything made through this NIC handle.
    #[error("{Gone}")]
    AgentGone,
    /// An argument is wrong, or names something that no longer exists.
    #[error("invalid parameter: {0}")]
    InvalidParameter(&'static str),
    /// The VI is not idle, still holds descriptors, or has made no peer-to-peer request.
    #[error(
        "the VI is in the wrong state; disconnect it first, and to destroy it take all its \
         descriptors back"
    )]
    InvalidState,
    /// The level is not the peer's.
    #[error("wrong reliability level; use the same at both ends")]
    InvalidReliability,
    /// An unreliable VI was to have flow control, or to allow or post an atomic.
    #[error("flow control and atomics need a reliable VI")]
    NeedsReliability,
    /// An unreliable VI was to allow RDMA Reads.
    #[error("an unreliable VI cannot allow RDMA Reads; use a reliable level")]
    InvalidRdmaRead,
    /// The VI's longest message is out of range, or is not the peer's.
    #[error("wrong maximum transfer size; use one that the card allows, and the same at both ends")]
    InvalidTransferSize,
    /// The protection tag is not one of this NIC handle's.
    #[error("unknown protection tag; create one through the same NIC handle")]
    InvalidTag,
    /// A VI was to have another protection tag than its pool.
    #[error("a VI must have the protection tag of its pool")]
    PoolTag,
    /// A table of the card is full.
    #[error("the card has no more of these; free some first")]
    Exhausted,
    /// Something still depends on the object.
    #[error("still in use; first destroy the VIs and regions that depend on it")]
    InUse,
    /// Memory could not be allocated or pinned.
    #[error(
        "cannot pin memory ({0}); raise the locked-memory limit with `ulimit -l`, or as `memlock` \
         in /etc/security/limits.conf"
    )]
    Pin(String),
    /// The operating system refused the library something other than memory.
    #[error("{0}")]
    System(String),
    /// The work queue holds as many descriptors as it can.
    #[error("the work queue is full; take finished descriptors from it first")]
    QueueFull,
    /// The pool holds as many descriptors as its depth.
    #[error("the pool is full; take its finished descriptors from their VIs first")]
    PoolFull,
    /// The work queue holds no descriptor.
    #[error("the work queue is empty; post a descriptor first")]
    QueueEmpty,
    /// A work queue that feeds a completion queue can be neither waited on nor given a handler.
    #[error("this work queue feeds a completion queue; wait on that")]
    QueueFeedsCq,
    /// Entries were lost. Their descriptors are finished, and still in their work queues.
    #[error("the completion queue overflowed; poll its work queues, and make it larger")]
    CqOverflow,
    /// A descriptor finished with an error, and has been taken from its queue.
    #[error("the descriptor at {address:#x} failed with status {status:#x}; see `raw::status`")]
    Descriptor {
        /// Where it lies.
        address: usize,
        /// Its [`status`](crate::raw::status) bits.
        status: u32,
    },
    /// Posted work failed. Only the safe API gives this, with the buffers in a
    /// [`Failed`](crate::Failed).
    #[error("{0}")]
    Work(crate::Fault),
    /// The time ran out, or the requester of a connection gave up.
    #[error("timed out")]
    Timeout,
    /// The peer refused the connection.
    #[error("the peer refused the connection")]
    Rejected,
    /// The program gave up an attempt to connect.
    #[error("the attempt to connect was cancelled")]
    Cancelled,
    /// Another listener, of any process, has this port of the card.
    #[error("port {0} of the card has a listener already; choose another, or 0 for a free one")]
    PortInUse(u16),
    /// As many requests wait at the listener as its backlog allows.
    #[error("the listener's backlog is full; try again later")]
    BacklogFull,
    /// Nobody on that host waits on the discriminator, or listens on the port.
    #[error("nobody waits on that discriminator or port; try again once the peer does")]
    NoMatch,
    /// The host does not answer.
    #[error("the host does not answer; check its address, and that its agent runs")]
    Unreachable,
    /// The host is not on the card's subnet, and the card has no gateway.
    #[error(
        "the host is not on the card's subnet; check its address, or start the card's agent with \
         --gateway"
    )]
    NoRoute,
    /// The name service does not know the host.
    #[error("unknown host; use a name such as node0, one from a hosts file, or a dotted address")]
    UnknownHost,
    /// The hosts file cannot be read, or has a mistake. The text says where.
    #[error("the hosts file {0}")]
    HostsFile(String),
}

impl Error {
    pub(crate) const CLOSED: Self = Self::InvalidParameter("the object is closed or destroyed");

    pub(crate) fn pin(cause: std::io::Error) -> Self {
        Self::Pin(match getrlimit(Resource::Memlock).current {
            Some(bytes) => format!("{cause}, with a limit of {} KiB", bytes / 1024),
            None => cause.to_string(),
        })
    }

    pub(crate) fn refused(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid => Self::InvalidParameter("no such object, or a value out of range"),
            Refusal::InvalidTag => Self::InvalidTag,
            Refusal::InvalidReliability => Self::InvalidReliability,
            Refusal::InvalidTransferSize => Self::InvalidTransferSize,
            Refusal::InvalidRdmaRead => Self::InvalidRdmaRead,
            Refusal::InvalidState => Self::InvalidState,
            Refusal::Exhausted => Self::Exhausted,
            Refusal::InUse => Self::InUse,
            Refusal::TimedOut => Self::Timeout,
            Refusal::Rejected => Self::Rejected,
            Refusal::NoMatch => Self::NoMatch,
            Refusal::Unreachable => Self::Unreachable,
            Refusal::NoRoute => Self::NoRoute,
            Refusal::UnknownHost => Self::UnknownHost,
        }
    }
}
