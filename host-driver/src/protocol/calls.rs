//! What a client asks of its agent.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use viaduct_abi::{Iova, MemoryHandle, ViNumber};

#[cfg(doc)]
use super::{Answer, Message, Refusal};
use super::{
    BundleSpec, ConnectionId, CqNumber, HandleForm, IovaForm, PoolNumber, PoolSpec, RegionSpec,
    RequestId, RingSpec, Service, Start, Tag, ViAddress, ViForm, ViSpec,
};
use crate::adapters::Change;

/// From a client to the agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub call: Call,
}

/// What a client can ask for. The answer is [`Answer::Done`] unless another is named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    /// Gives [`Answer::Card`].
    Describe,
    /// Sets aside this many bytes of IOVA space for the client to map. Gives [`Answer::Reserved`].
    Reserve(u64),
    /// Unmaps and frees a reservation that holds no ring or region.
    Release(#[serde(with = "IovaForm")] Iova),
    /// Gives [`Answer::Tag`].
    CreateTag,
    /// Frees a tag that no VI, pool or region carries.
    DestroyTag(Tag),
    /// Gives [`Answer::Region`].
    Register(RegionSpec),
    /// Gives a region a new tag and rights under the same handle. Once this is answered, no access
    /// that only the old ones allowed is under way.
    SetRegion {
        #[serde(with = "HandleForm")]
        handle: MemoryHandle,
        tag: Tag,
        remote_write: bool,
        remote_read: bool,
        remote_atomic: bool,
    },
    /// Once this is answered, the card touches the region no more.
    Deregister(#[serde(with = "HandleForm")] MemoryHandle),
    /// Gives [`Answer::Cq`].
    CreateCq(RingSpec),
    /// Moves a completion queue to a new, zeroed ring, which starts at sequence number 1. Once this
    /// is answered, the old ring holds all that it ever will, and its reservation can be released.
    MoveCq(CqNumber, RingSpec),
    /// Frees a completion queue that no VI feeds.
    DestroyCq(CqNumber),
    /// Gives [`Answer::Pool`]. The card begins at entry 0 of the ring, and counts its buffers from
    /// the first doorbell after that answer.
    CreatePool(PoolSpec),
    /// Asks for one [`Message::PoolLow`] when the pool has fewer free buffers than this, which may
    /// be at once, ahead of the answer. The mark is at most the ring's depth, and 0 disarms.
    ArmPool(PoolNumber, u16),
    /// Frees a pool that no VI names. Once this is answered, the card reads its ring no more.
    DestroyPool(PoolNumber),
    /// Gives [`Answer::Vi`].
    CreateVi(ViSpec),
    /// Creates many VIs, or none. Their numbers come in [`Message::Created`], before the answer.
    /// Each is then a VI like any other, and is connected and destroyed by a call of its own.
    CreateVis(BundleSpec),
    /// Changes a VI's tag and attributes. Its level, longest message and flow control change only
    /// while it is idle, and it keeps the tag of its pool. Once this is answered, no access that
    /// only the old ones allowed is under way.
    SetVi(#[serde(with = "ViForm")] ViNumber, Tag, Service),
    /// Frees an idle VI.
    DestroyVi(#[serde(with = "ViForm")] ViNumber),
    /// Waits for one connection request that seeks this discriminator. Gives [`Answer::Incoming`].
    Listen(Vec<u8>),
    /// Connects an idle VI to a requester. It is answered once both ends can receive.
    Accept(ConnectionId, Start),
    /// Refuses a requester.
    Reject(ConnectionId),
    /// Connects an idle VI to a listener. Gives [`Answer::Connected`] once both ends can receive.
    Connect {
        start: Start,
        /// The discriminator that the listener is told.
        own: Vec<u8>,
        host: Ipv4Addr,
        /// The discriminator that the listener waits on.
        sought: Vec<u8>,
    },
    /// Connects an idle VI to the one whose `ConnectPeer` mirrors this, whichever comes first. Gives
    /// [`Answer::Connected`] once both ends can receive. If their attributes differ, both fail.
    ConnectPeer {
        start: Start,
        /// The discriminator that the peer seeks.
        own: Vec<u8>,
        host: Ipv4Addr,
        /// The peer's own discriminator.
        sought: Vec<u8>,
    },
    /// Gives [`Answer::Address`]: what a peer needs for the next `ConnectDirect` of an idle VI. It
    /// holds until that VI has been connected, in any way, or destroyed.
    Address(#[serde(with = "ViForm")] ViNumber),
    /// Connects an idle VI with no handshake, and is answered once it runs. No packet is sent, now
    /// or when it is disconnected, but for ARP if the peer's MAC address is neither given nor known.
    /// In between, the peer's host is probed.
    ///
    /// Nothing is negotiated but the path MTU, which is the smaller of the two. So the callers see
    /// to it that both VIs have one level and flow control, and run before either sends. If the
    /// VI could mistake a packet of its last connection for one of this, it first waits 10 ms.
    ConnectDirect {
        start: Start,
        peer: ViAddress,
        /// The least time to wait for an ACK before the first resend, for a slow peer. It is
        /// rounded up to 65.5 µs times a power of two, and is at most 2 s.
        ack_timeout: Option<Duration>,
    },
    /// Listens on a port, or on a free one if it is 0. Gives [`Answer::Port`], or
    /// [`Refusal::InUse`]. Each request then comes as a [`Message::Requested`].
    OpenPort {
        port: u16,
        /// How many requests may await `AcceptPort` or `RejectPort`: at least 1. A further
        /// requester gets [`Refusal::Exhausted`].
        backlog: u32,
    },
    /// Stops listening. Requests that still wait are refused, as if nobody had listened, and to
    /// accept one then gives [`Refusal::TimedOut`]. Connections stay.
    ClosePort(u16),
    /// Connects an idle VI to whoever listens on a port. Gives [`Answer::Accepted`] once both ends
    /// can receive, or [`Answer::Declined`]; or [`Refusal::NoMatch`] if nobody listens.
    ConnectPort {
        start: Start,
        to: SocketAddrV4,
        /// At most [`PORT_DATA_BYTES`](super::PORT_DATA_BYTES), as in the next two.
        data: Vec<u8>,
    },
    /// Like `Accept`, for a [`Message::Requested`]. Both VIs must be reliable, or neither. If the
    /// requester has given up, this gives [`Refusal::TimedOut`]. After a refusal that blames the
    /// VI or the data, the request still waits.
    AcceptPort {
        connection: ConnectionId,
        start: Start,
        data: Vec<u8>,
    },
    /// Refuses a [`Message::Requested`]. Each of those takes up a place in the backlog until it is
    /// accepted or rejected, even if its requester has given up.
    RejectPort(ConnectionId, Vec<u8>),
    /// Ends a `Listen`, or any of the `Connect` calls, with [`Refusal::TimedOut`], unless it is too
    /// late for that.
    Cancel(RequestId),
    /// Makes a VI idle. Once this is answered, the card touches no memory for that VI. An attempt
    /// to connect it ends first, with [`Refusal::InvalidState`].
    Disconnect(#[serde(with = "ViForm")] ViNumber),
    /// The same for a VI with no unfinished send, which takes the card one command in place of two.
    DisconnectDrained(#[serde(with = "ViForm")] ViNumber),
    /// Looks a host of the cluster up by name. Gives [`Answer::Host`].
    HostByName(String),
    /// Looks a host of the cluster up by address. Gives [`Answer::Host`].
    HostByAddress(Ipv4Addr),
    /// Lists the cluster's hosts, this one too, after skipping so many. Gives [`Answer::Hosts`].
    Hosts(u32),
    /// Gives [`Answer::Counters`].
    Counters,
    /// Gives [`Answer::Links`].
    Links,
    /// Gives [`Answer::Usage`].
    Usage,
    /// Gives [`Answer::Report`], without a snapshot, on the first VI of any client that has this
    /// number or a higher one; or `Done` if there is none.
    NextVi(#[serde(with = "ViForm")] ViNumber),
    /// Gives [`Answer::Report`] on a VI of any client.
    InspectVi(#[serde(with = "ViForm")] ViNumber),
    /// Gives [`Answer::PoolReport`] on the first pool of any client that has this number or a
    /// higher one; or `Done` if there is none.
    NextPool(PoolNumber),
    /// Sends the card's frames for its own address out to the port, to turn round there, until
    /// this client closes. It is refused while another client has a connection or a loopback, and
    /// gives [`Answer::Objection`] on a shared card.
    LoopBack(Loopback),
    /// Gives [`Answer::Function`] on the first function that has this number or a higher one; or
    /// `Done` if there is none. Only a managing agent tells of others than its own.
    NextFunction(u8),
    /// Gives [`Answer::Function`] once the change is stored and the card has it, or `Done` for a
    /// deletion; or [`Answer::Objection`]. Only `force` lets it reset an adapter that is in use.
    ChangeAdapter { change: Box<Change>, force: bool },
    /// Frees all that the client holds. Once this is answered, none of its memory is mapped.
    Close,
}

/// Where frames turn round in a test of one card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loopback {
    Mac,
    /// Something outside the FPGA sends them back.
    Cage,
}

impl std::fmt::Display for Loopback {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Mac => "mac",
            Self::Cage => "cage",
        })
    }
}
