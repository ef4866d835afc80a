//! What a node's software is told of its surroundings.

use crate::{Cluster, INTERRUPT_WINDOW};
use std::net::Ipv4Addr;
use std::ops::Range;
use viaduct_driver::agent;
use viaduct_driver::memory::PAGE_BYTES;

/// The end of what a common IOMMU can map.
const IOVA_END: u64 = 1 << 39;

/// A host that scatters IOVAs offers this many ranges, one in each of as many equal slots.
const ISLANDS: u64 = 256;
const SLOT_BYTES: u64 = (1 << 57) / ISLANDS;

/// How a node is known on the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAddress {
    pub name: String,
    /// A locally administered address, as a number whose top byte goes first on the wire.
    pub mac: u64,
    pub ip: Ipv4Addr,
}

impl NodeAddress {
    /// Node 0 is `node0`, at 10.0.0.1 and 02:00:0a:00:00:01; the others count up from there.
    pub fn of(node: usize) -> Self {
        let ip = Ipv4Addr::new(10, 0, 0, 1).to_bits() + node as u32;
        Self {
            name: format!("node{node}"),
            mac: 0x02 << 40 | u64::from(ip),
            ip: ip.into(),
        }
    }
}

impl Cluster {
    /// The settings of a node's agent.
    pub fn agent_config(&self, node: usize) -> agent::Config {
        let own = NodeAddress::of(node);
        let all = (0..self.config().nodes).map(NodeAddress::of);
        agent::Config {
            mac: own.mac,
            address: own.ip,
            mtu: self.config().mtu,
            hosts: all.map(|host| (host.name, host.ip)).collect(),
            seed: self.seed(),
        }
    }

    /// The IOVAs that a node's agent may map.
    pub fn iova_ranges(&self, node: usize) -> Vec<Range<u64>> {
        if !self.config().host.scatter_iovas {
            return vec![0..INTERRUPT_WINDOW.start, INTERRUPT_WINDOW.end..IOVA_END];
        }
        let mut random = fastrand::Rng::with_seed(self.seed().rotate_left(8) ^ node as u64);
        (0..ISLANDS).map(|slot| island(slot, &mut random)).collect()
    }
}

/// A range with random high bits, across a multiple of 4 GiB. The agent takes the lowest range
/// that fits, and they grow from a few pages to a terabyte, so few mappings share one.
fn island(slot: u64, random: &mut fastrand::Rng) -> Range<u64> {
    let pages = 4 << (slot * 27 / ISLANDS);
    let middle = slot * SLOT_BYTES + random.u64(SLOT_BYTES / 4..SLOT_BYTES / 2);
    let start = (middle >> 32 << 32) - random.u64(1..pages / 2) * PAGE_BYTES;
    start..start + pages * PAGE_BYTES
}
