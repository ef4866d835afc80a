//! ARP for IPv4 over Ethernet.

use std::net::Ipv4Addr;

use viaduct_abi::wire::ethernet;

use super::{Field, Station, ethernet_frame};

const BYTES: usize = 28;
/// The kinds and lengths of the addresses.
const KINDS: Field = Field::at(0, 6);
const IPV4_OVER_ETHERNET: u64 = 0x0001_0800_0604;
const OPERATION: Field = Field::at(6, 2);
const REQUEST: u64 = 1;
const REPLY: u64 = 2;
const SENDER: [Field; 2] = [Field::at(8, 6), Field::at(14, 4)];
const TARGET: [Field; 2] = [Field::at(18, 6), Field::at(24, 4)];

/// A request or a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arp {
    pub is_request: bool,
    pub sender: Station,
    pub target: Station,
}

impl Arp {
    /// Asks who has `ip`.
    pub fn request(sender: Station, ip: Ipv4Addr) -> Self {
        Self {
            is_request: true,
            sender,
            target: Station { mac: 0, ip },
        }
    }

    /// Tells `target` where `sender` is.
    pub fn reply(sender: Station, target: Station) -> Self {
        Self {
            is_request: false,
            sender,
            target,
        }
    }

    pub(super) fn parse(payload: &[u8]) -> Option<Self> {
        let bytes = payload.get(..BYTES)?;
        let station = |[mac, ip]: [Field; 2]| Station {
            mac: mac.get(bytes),
            ip: Ipv4Addr::from_bits(ip.get(bytes) as u32),
        };
        let operation = OPERATION.get(bytes);
        let known = KINDS.get(bytes) == IPV4_OVER_ETHERNET && matches!(operation, REQUEST | REPLY);
        known.then(|| Self {
            is_request: operation == REQUEST,
            sender: station(SENDER),
            target: station(TARGET),
        })
    }

    /// The whole Ethernet frame.
    pub fn frame(&self) -> Vec<u8> {
        let (operation, destination) = match self.is_request {
            true => (REQUEST, ethernet::BROADCAST),
            false => (REPLY, self.target.mac),
        };
        let mut bytes = [0; BYTES];
        KINDS.set(&mut bytes, IPV4_OVER_ETHERNET);
        OPERATION.set(&mut bytes, operation);
        for ([mac, ip], station) in [(SENDER, self.sender), (TARGET, self.target)] {
            mac.set(&mut bytes, station.mac);
            ip.set(&mut bytes, station.ip.to_bits());
        }
        ethernet_frame(self.sender.mac, destination, ethernet::TYPE_ARP, &bytes)
    }
}
