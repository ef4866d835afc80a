//! What a client and its agent say to each other. A back end carries these without looking inside.
//!
//! Each [`Request`] gets one reply, though not in order: some calls take as long as a peer does.
//! No message that the library or the agent sends is longer than [`MAX_MESSAGE_BYTES`] in postcard.

mod links;
mod reports;

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use viaduct_abi::{Iova, MemoryHandle, ViNumber};

pub use links::Links;
pub use reports::{Card, Phase, Snapshot, Usage, ViReport};

/// A bound on the size of an encoded message.
pub const MAX_MESSAGE_BYTES: usize = 512;
/// The longest discriminator that connection management can carry.
pub const MAX_DISCRIMINATOR_BYTES: usize = 20;
/// The longest host name.
pub const MAX_HOST_NAME_BYTES: usize = 255;
/// Resends without progress that a reliable VI makes before it fails.
pub const RETRY_LIMIT: u8 = 15;
/// The most hosts in one [`Answer::Hosts`].
pub const HOSTS_PER_ANSWER: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Iova")]
pub(crate) struct IovaForm(u64);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ViNumber")]
struct ViForm(u16);

#[derive(Serialize, Deserialize)]
#[serde(remote = "MemoryHandle")]
struct HandleForm(u32);

/// Pairs a reply with its request. The client chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestId(pub u64);

/// A protection tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub u16);

/// The number of a completion queue on its card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CqNumber(pub u16);

/// Names a connection, or an attempt at one. On the wire it is the local communication ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConnectionId(pub u32);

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
    /// Frees a tag that no VI or region carries.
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
    /// Gives [`Answer::Vi`].
    CreateVi(ViSpec),
    /// Changes a VI's tag and attributes. Its level and longest message change only while it is
    /// idle. Once this is answered, no access that only the old ones allowed is under way.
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
    /// Ends a `Listen`, `Connect` or `ConnectPeer` with [`Refusal::TimedOut`], unless it is too
    /// late for that.
    Cancel(RequestId),
    /// Makes a VI idle. Once this is answered, the card touches no memory for that VI. An attempt
    /// to connect it ends first, with [`Refusal::InvalidState`].
    Disconnect(#[serde(with = "ViForm")] ViNumber),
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
    /// Sends the card's frames for its own address out to the port, to turn round there, until
    /// this client closes. It is refused while another client has a connection or a loopback.
    LoopBack(Loopback),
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

/// Where a ring lies: within one of the client's reservations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RingSpec {
    #[serde(with = "IovaForm")]
    pub iova: Iova,
    pub log_depth: u8,
}

/// A work queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSpec {
    pub ring: RingSpec,
    pub cq: Option<CqNumber>,
}

/// A VI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViSpec {
    pub send: QueueSpec,
    pub receive: QueueSpec,
    pub tag: Tag,
    pub service: Service,
}

/// The attributes of a VI that its peer learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub reliability: Reliability,
    /// The longest message, in bytes.
    pub max_transfer: u32,
    pub remote_write: bool,
    pub remote_read: bool,
}

impl Service {
    /// Why two VIs cannot be connected, if they cannot.
    pub fn mismatch(&self, other: &Self) -> Option<Refusal> {
        if self.reliability != other.reliability {
            Some(Refusal::InvalidReliability)
        } else {
            (self.max_transfer != other.max_transfer).then_some(Refusal::InvalidTransferSize)
        }
    }
}

/// VIA's reliability levels, with the values that they have in VIPL and on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reliability {
    Unreliable = 1,
    Delivery = 2,
    Reception = 4,
}

impl Reliability {
    /// Whether packets are acknowledged, and resent if they are lost.
    pub fn is_reliable(self) -> bool {
        self != Self::Unreliable
    }

    /// The level that has this value.
    pub fn from_bit(bit: u16) -> Option<Self> {
        let levels = [Self::Unreliable, Self::Delivery, Self::Reception];
        levels.into_iter().find(|level| *level as u16 == bit)
    }
}

/// A region, within one of the client's reservations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionSpec {
    /// The virtual address of its first byte.
    pub address: u64,
    /// Its size in bytes.
    pub length: u64,
    /// The IOVA of its first byte.
    #[serde(with = "IovaForm")]
    pub iova: Iova,
    pub tag: Tag,
    pub writable: bool,
    pub remote_write: bool,
    pub remote_read: bool,
}

/// A VI that is to be connected, and the entries of its rings at which the card is to begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    #[serde(with = "ViForm")]
    pub vi: ViNumber,
    pub send_index: u16,
    pub receive_index: u16,
}

/// From the agent to a client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    /// The outcome of a request.
    Reply(RequestId, Result<Answer, Refusal>),
    /// A connected VI has entered the Error state, and the card touches no memory for it any more.
    Broken(#[serde(with = "ViForm")] ViNumber, Cause),
    /// An unreliable VI has met one of [`viaduct_abi::queues::fault`], and goes on. Of a flood of
    /// these, only some are reported.
    Warning(#[serde(with = "ViForm")] ViNumber, u8),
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
}

/// What a VI refused its peer, with the value that this has on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Denial {
    /// A Send, or a Write with immediate data, found no receive that could take it.
    Receive = 1,
    Write = 2,
    Read = 3,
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
    Host(String, Ipv4Addr),
    /// At most [`HOSTS_PER_ANSWER`] addresses, and none once the list has ended.
    Hosts(Vec<Ipv4Addr>),
    /// The value of each of [`viaduct_abi::counters::counter`].
    Counters(Vec<u64>),
    Links(Links),
    Usage(Usage),
    Report(ViReport),
}

/// Why a [`Call`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// It names something that the client does not have, or a value is out of range.
    Invalid,
    /// The tag is not the client's.
    InvalidTag,
    /// The reliability level differs from the peer's.
    InvalidReliability,
    /// The longest message is out of range, or differs from the peer's.
    InvalidTransferSize,
    /// An unreliable VI cannot allow RDMA Reads.
    InvalidRdmaRead,
    /// The VI is not idle.
    InvalidState,
    /// A table of the card, or the IOVA space, is full.
    Exhausted,
    /// Something still depends on the object.
    InUse,
    /// The call was cancelled, or the requester has given up.
    TimedOut,
    /// The peer refused.
    Rejected,
    /// Nobody waits on that discriminator.
    NoMatch,
    /// The host does not answer.
    Unreachable,
    /// The host is not on the card's subnet, and the agent knows no gateway.
    NoRoute,
    /// There is no such host.
    UnknownHost,
}
