//! What a client and its agent say to each other. A back end carries these without looking inside.
//!
//! Each [`Request`] gets one reply, though not in order: some calls take as long as a peer does.
//! No message that the library or the agent sends is longer than [`MAX_MESSAGE_BYTES`] in postcard.
//!
//! A client may have [`MAX_REQUESTS_IN_FLIGHT`], if it goes on taking messages meanwhile. The agent
//! takes them in order, and paces what they send on the wire.
//!
//! Programs link the library statically, and one that cannot decode a message loses its NIC handle.
//! So within a release, nothing that an older client can be sent may gain a variant or a field.

mod answers;
mod calls;
mod ends;
mod functions;
mod links;
mod reports;
mod specs;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use viaduct_abi::{Iova, MemoryHandle, ViNumber};

pub use answers::{Answer, Cause, Denial, Message, Refusal};
pub use calls::{Call, Loopback, Request};
pub use ends::{PortPeer, ViAddress};
pub use functions::{FunctionReport, State};
pub use links::Links;
pub use reports::{Card, Phase, PoolReport, Snapshot, Usage, ViReport};
pub use specs::{
    BundleSpec, PoolSpec, QueueSpec, ReceiveSpec, RegionSpec, Reliability, RingSpec, Service, Slab,
    Start, ViSpec,
};

/// A bound on the size of an encoded message.
pub const MAX_MESSAGE_BYTES: usize = 512;
/// The most requests of one client that may await their replies. A further one is refused with
/// [`Refusal::Exhausted`], which bounds the agent's memory.
pub const MAX_REQUESTS_IN_FLIGHT: usize = 1 << 17;
/// The longest text of an [`Answer::Objection`].
pub const MAX_OBJECTION_BYTES: usize = 480;
/// The longest discriminator that connection management can carry.
pub const MAX_DISCRIMINATOR_BYTES: usize = 20;
/// The longest host name.
pub const MAX_HOST_NAME_BYTES: usize = 255;
/// Resends without progress that a reliable VI makes before it fails.
pub const RETRY_LIMIT: u8 = 15;
/// The most hosts in one [`Answer::Hosts`].
pub const HOSTS_PER_ANSWER: usize = 64;
/// The most slabs in a [`BundleSpec`].
pub const MAX_SLABS: usize = 24;
/// The most VIs in one [`Message::Created`].
pub const VIS_PER_MESSAGE: usize = 128;
/// The caller's data that a request to a port carries, and its acceptance or rejection too.
pub const PORT_DATA_BYTES: usize = 56;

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

/// The number of a receive pool on its card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PoolNumber(pub u16);

/// Names a connection, or an attempt at one. On the wire it is the local communication ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConnectionId(pub u32);
