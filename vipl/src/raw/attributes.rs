//! The attributes of cards, VIs and regions.

use std::net::Ipv4Addr;

use viaduct_abi::queues::limit;
use viaduct_driver::protocol::{self, Service};

/// A protection tag. A VI can use only regions that carry its tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(pub(super) protocol::Tag);

/// VIA's reliability levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliability {
    /// A message may be lost, and an error leaves the connection up. There is no RDMA Read.
    Unreliable,
    /// Messages arrive once and in order, or the connection breaks.
    Delivery,
    /// As `Delivery`, and a send is done only when its data is in the peer's memory.
    Reception,
}

/// The attributes of a VI. The default is Reliable Delivery, the longest messages, and no RDMA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViAttributes {
    /// It must be the same at both ends.
    pub reliability: Reliability,
    /// The longest message, in bytes. It must be the same at both ends.
    pub max_transfer: u32,
    /// `None` stands for the NIC handle's default tag.
    pub tag: Option<Tag>,
    /// Whether the peer may write through this VI, to regions that allow it too.
    pub remote_write: bool,
    /// Whether the peer may read through this VI, from regions that allow it too.
    pub remote_read: bool,
}

impl Default for ViAttributes {
    fn default() -> Self {
        Self {
            reliability: Reliability::Delivery,
            max_transfer: limit::MESSAGE_BYTES,
            tag: None,
            remote_write: false,
            remote_read: false,
        }
    }
}

impl ViAttributes {
    pub(super) fn service(&self) -> Service {
        Service {
            reliability: match self.reliability {
                Reliability::Unreliable => protocol::Reliability::Unreliable,
                Reliability::Delivery => protocol::Reliability::Delivery,
                Reliability::Reception => protocol::Reliability::Reception,
            },
            max_transfer: self.max_transfer,
            remote_write: self.remote_write,
            remote_read: self.remote_read,
            remote_atomic: false,
            flow_control: false,
        }
    }

    pub(super) fn of_peer(service: Service) -> Self {
        Self {
            reliability: match service.reliability {
                protocol::Reliability::Unreliable => Reliability::Unreliable,
                protocol::Reliability::Delivery => Reliability::Delivery,
                protocol::Reliability::Reception => Reliability::Reception,
            },
            max_transfer: service.max_transfer,
            tag: None,
            remote_write: service.remote_write,
            remote_read: service.remote_read,
        }
    }
}

/// The attributes of a region. The default allows local use only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryAttributes {
    /// `None` stands for the NIC handle's default tag.
    pub tag: Option<Tag>,
    /// Whether a peer may write it.
    pub remote_write: bool,
    /// Whether a peer may read it.
    pub remote_read: bool,
}

/// What a card is. The counts of objects are for all its processes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NicAttributes {
    /// The version of the card's interface.
    pub hardware_version: u64,
    /// The card's address.
    pub address: Ipv4Addr,
    /// The most payload in a packet, in bytes.
    pub mtu: u32,
    /// The longest message, in bytes.
    pub max_transfer: u32,
    /// The longest discriminator, in bytes.
    pub max_discriminator: usize,
    /// The bytes that can be registered; queues take some of them.
    pub max_registered_bytes: u64,
    /// Regions.
    pub max_regions: usize,
    /// VIs.
    pub max_vis: usize,
    /// Descriptors in a work queue of a plain VI.
    pub max_descriptors: usize,
    /// Data segments in a descriptor.
    pub max_segments: usize,
    /// Completion queues.
    pub max_cqs: usize,
    /// Entries in a completion queue.
    pub max_cq_entries: usize,
    /// Protection tags.
    pub max_tags: usize,
    /// Pools of receive buffers.
    pub max_pools: usize,
}
