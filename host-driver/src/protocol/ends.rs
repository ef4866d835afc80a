//! The ends of connections that are not made in VIA's way.

use std::net::{Ipv4Addr, SocketAddrV4};

use serde::{Deserialize, Serialize};

use super::Service;

/// One end of a connection with no handshake, in the values that verbs programs exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViAddress {
    pub host: Ipv4Addr,
    /// The host's MAC address, which saves ARP. It is ignored for a host beyond the gateway.
    pub mac: Option<u64>,
    /// Its queue pair number: 24 bits, from 2.
    pub qpn: u32,
    /// The PSN of the first packet that it **sends**: 24 bits.
    pub psn: u32,
    /// Its largest path MTU in bytes: a power of two from 256 to 4096.
    pub mtu: u32,
}

/// The other end of a connection by port, as it has announced itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortPeer {
    /// This end's address and port. A requester's port is chosen by its agent.
    pub local: SocketAddrV4,
    /// The other end's.
    pub remote: SocketAddrV4,
    /// The caller's data takes the place of VIA's attributes, so this is inferred. A reliable peer
    /// counts as Reliable Delivery, with the longest messages that there are. It allows Writes, and
    /// Reads and atomics if it offers to serve any. `flow_control` says whether a requester
    /// has asked for it, or a listener has agreed to it.
    pub service: Service,
    /// Always [`PORT_DATA_BYTES`](super::PORT_DATA_BYTES), as the wire has no length: zeros follow
    /// what the caller gave.
    pub data: Vec<u8>,
}
