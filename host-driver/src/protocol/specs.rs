//! The objects that a client has its agent make.

use serde::{Deserialize, Serialize};
use viaduct_abi::{Iova, ViNumber};

use super::{CqNumber, IovaForm, PoolNumber, Refusal, Tag, ViForm};

/// Where a ring lies: within one of the client's reservations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RingSpec {
    #[serde(with = "IovaForm")]
    pub iova: Iova,
    pub log_depth: u8,
}

/// A send queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueSpec {
    pub ring: RingSpec,
    pub cq: Option<CqNumber>,
}

/// Where a VI finds buffers for what it receives: in its own ring first, and then in its pool. With
/// neither, it takes only RDMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiveSpec {
    pub ring: Option<RingSpec>,
    pub cq: Option<CqNumber>,
    /// The VI must have the pool's tag, and a `cq`.
    pub pool: Option<PoolNumber>,
}

impl From<QueueSpec> for ReceiveSpec {
    fn from(QueueSpec { ring, cq }: QueueSpec) -> Self {
        Self {
            ring: Some(ring),
            cq,
            pool: None,
        }
    }
}

/// A ring of receives that VIs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolSpec {
    pub ring: RingSpec,
    pub tag: Tag,
}

/// A VI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViSpec {
    pub send: QueueSpec,
    pub receive: ReceiveSpec,
    pub tag: Tag,
    pub service: Service,
}

impl ViSpec {
    pub(crate) fn rings(&self) -> impl Iterator<Item = RingSpec> {
        [Some(self.send.ring), self.receive.ring]
            .into_iter()
            .flatten()
    }

    pub(crate) fn cqs(&self) -> impl Iterator<Item = CqNumber> {
        [self.send.cq, self.receive.cq].into_iter().flatten()
    }
}

/// VIs that differ only in where their rings lie.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BundleSpec {
    /// Each of them. The `iova` of a ring is here an offset from the member's place.
    pub member: ViSpec,
    /// The bytes from one member's place to the next in a slab.
    pub stride: u32,
    /// From 1 to [`MAX_SLABS`](super::MAX_SLABS).
    pub slabs: Vec<Slab>,
}

/// The places of some members of a bundle, within one of the client's reservations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slab {
    /// The place of the first.
    #[serde(with = "IovaForm")]
    pub iova: Iova,
    /// At least 1.
    pub members: u32,
}

/// The attributes of a VI that its peer learns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub reliability: Reliability,
    /// The longest message, in bytes.
    pub max_transfer: u32,
    pub remote_write: bool,
    pub remote_read: bool,
    /// Only a reliable VI can allow atomics.
    pub remote_atomic: bool,
    /// A message that finds no buffer waits, and does not break the connection. Only a reliable VI
    /// can ask for this. After a handshake it holds in both directions if either end has asked.
    pub flow_control: bool,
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
    pub(crate) fn from_bit(bit: u16) -> Option<Self> {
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
    /// Like `remote_write`, this needs `writable`.
    pub remote_atomic: bool,
}

/// A VI that is to be connected, and the entries of its rings at which the card is to begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    #[serde(with = "ViForm")]
    pub vi: ViNumber,
    pub send_index: u16,
    pub receive_index: u16,
}
