//! What a node's software is told of its surroundings.

use crate::{Cluster, Error, INTERRUPT_WINDOW, NodeAddress};
use std::net::Ipv4Addr;
use std::ops::Range;
use viaduct_abi::adapters::FunctionStatus;
use viaduct_abi::registers::register;
use viaduct_driver::agent;
use viaduct_driver::memory::PAGE_BYTES;

/// The end of what a common IOMMU can map.
const IOVA_END: u64 = 1 << 39;

/// A host that scatters IOVAs offers this many ranges, one in each of as many equal slots.
const ISLANDS: u64 = 256;
const SLOT_BYTES: u64 = (1 << 57) / ISLANDS;

impl Cluster {
    /// The settings of a node's agent.
    pub fn agent_config(&self, node: usize) -> agent::Config {
        let own = self.config().address(node);
        // A node that has a name of its own answers to its numbered one too.
        let hosts = (0..self.config().all_nodes()).flat_map(|node| {
            let NodeAddress { name, ip, .. } = self.config().address(node);
            let numbered = Some(NodeAddress::of(node).name).filter(|it| *it != name);
            [name].into_iter().chain(numbered).map(move |it| (it, ip))
        });
        agent::Config {
            mac: own.mac,
            address: own.ip,
            route: own.route,
            mtu: self.config().mtu,
            class: self.config().class,
            peer_timeout: self.config().peer_timeout,
            hosts: hosts.collect(),
            seed: self.seed(),
        }
    }

    /// The same, but an adapter has the addresses that management has given it since.
    pub(crate) fn current_agent_config(&mut self, node: usize) -> Result<agent::Config, Error> {
        let mut config = self.agent_config(node);
        if self.owner(node) != node {
            config.mac = self.read_register(node, register::MAC_ADDRESS)?;
            if FunctionStatus::from(self.read_register(node, register::FUNCTION)?).pinned {
                let address = self.read_register(node, register::IP_ADDRESS)?;
                config.address = Ipv4Addr::from_bits(address as u32);
            }
        }
        Ok(config)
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
