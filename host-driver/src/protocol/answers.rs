//! What an agent says to a client.

use std::fmt::Display;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use viaduct_abi::{Iova, MemoryHandle, ViNumber};

#[cfg(doc)]
use super::Call;
use super::{
    Card, ConnectionId, CqNumber, FunctionReport, HandleForm, IovaForm, Links, MAX_OBJECTION_BYTES,
    PoolNumber, PoolReport, PortPeer, RequestId, Service, Tag, Usage, ViAddress, ViForm, ViReport,
};

/// From the agent to a client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// The outcome of a request.
    Reply(RequestId, Result<Answer, Refusal>),
    /// A connected VI has entered the Error state, and the card touches no memory for it any more.
    /// A pool's buffer that it held is in its receive completion queue by now.
    Broken(#[serde(with = "ViForm")] ViNumber, Cause),
    /// An unreliable VI has met one of [`viaduct_abi::queues::fault`], and goes on. Of a flood of
    /// these, only some are reported.
    Warning(#[serde(with = "ViForm")] ViNumber, u8),
    /// The numbers of the next VIs of a [`Call::CreateVis`] that has succeeded, in the order of
    /// their places: at most [`VIS_PER_MESSAGE`](super::VIS_PER_MESSAGE).
    Created(RequestId, Vec<u16>),
    /// An armed pool has fallen below its mark, and is armed no more.
    PoolLow(PoolNumber),
    /// A request to one of the client's ports, which waits for `AcceptPort` or `RejectPort`.
    Requested(ConnectionId, PortPeer),
}

/// Why a VI entered the Error state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The peer disconnected.
    PeerLeft,
    /// The peer refused the oldest unfinished send, and its NAK has not come. So that descriptor
    /// is not to be flushed, but to fail as the NAK would have made it.
    Denied(Denial),
    /// The card reported one of [`viaduct_abi::queues::fault`].
    Fault(u8),
    /// The peer's host has not answered for the peer time-out, or since the Ethernet link went down.
    /// Or it answers, but no longer has its end of the connection.
    Unreachable,
}

/// What a VI refused its peer, with the value that this has on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Denial {
    /// A Send, or a Write with immediate data, found no receive that could take it.
    Receive = 1,
    Write = 2,
    Read = 3,
    Atomic = 4,
}

/// The result of a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Card(Card),
    Reserved(#[serde(with = "IovaForm")] Iova),
    Tag(Tag),
    Region(#[serde(with = "HandleForm")] MemoryHandle),
    Cq(CqNumber),
    Pool(PoolNumber),
    Vi(#[serde(with = "ViForm")] ViNumber),
    /// A requester, which waits for `Accept` or `Reject`.
    Incoming {
        connection: ConnectionId,
        host: Ipv4Addr,
        discriminator: Vec<u8>,
        service: Service,
    },
    /// The attributes of the peer's VI.
    Connected(Service),
    Address(ViAddress),
    /// The port on which the client now listens.
    Port(u16),
    /// The listener on a port has accepted, and the VI is connected.
    Accepted(PortPeer),
    /// The listener on a port has rejected the request, with this data. **The VI is idle**, as after
    /// a refusal.
    Declined(Vec<u8>),
    Host(String, Ipv4Addr),
    /// At most [`HOSTS_PER_ANSWER`](super::HOSTS_PER_ANSWER) addresses, and none once the list has ended.
    Hosts(Vec<Ipv4Addr>),
    /// The value of each of [`viaduct_abi::counters::counter`].
    Counters(Vec<u64>),
    Links(Links),
    Usage(Usage),
    Report(ViReport),
    PoolReport(PoolReport),
    Function(Box<FunctionReport>),
    /// Why the call was refused, and what to do, in words for the user.
    Objection(String),
}

impl Answer {
    /// An [`Objection`](Self::Objection) that fits a message. Of a longer reason the middle is left
    /// out, as the end says what to do.
    pub fn objection(reason: impl Display) -> Self {
        const GAP: &str = "...";
        let mut text = reason.to_string();
        if text.len() > MAX_OBJECTION_BYTES {
            let half = (MAX_OBJECTION_BYTES - GAP.len()) / 2;
            let is_boundary = |at: &usize| text.is_char_boundary(*at);
            let start = (0..=half).rfind(is_boundary).unwrap_or(0);
            let end = (text.len() - half..).find(is_boundary);
            text.replace_range(start..end.unwrap_or(text.len()), GAP);
        }
        Self::Objection(text)
    }
}

/// Why a [`Call`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// It names something that the client does not have, or a value is out of range.
    Invalid,
    /// The tag is not the client's, or not that of the VI's pool.
    InvalidTag,
    /// The reliability level differs from the peer's, or is too low for atomics or flow control.
    InvalidReliability,
    /// The longest message is out of range, or differs from the peer's.
    InvalidTransferSize,
    /// An unreliable VI cannot allow RDMA Reads.
    InvalidRdmaRead,
    /// The VI is not idle.
    InvalidState,
    /// A table of the card, the IOVA space or the listener's backlog is full.
    Exhausted,
    /// Something still depends on the object, or the port is taken.
    InUse,
    /// The call was cancelled, or the requester has given up.
    TimedOut,
    /// The peer refused.
    Rejected,
    /// Nobody waits on that discriminator or port.
    NoMatch,
    /// The host does not answer.
    Unreachable,
    /// The host is not on the card's subnet, and the agent knows no gateway.
    NoRoute,
    /// There is no such host.
    UnknownHost,
}
