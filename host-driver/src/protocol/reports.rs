//! What the agent tells about its card.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use viaduct_abi::ViNumber;
use viaduct_abi::commands::ViSnapshot;

use super::{Cause, PoolNumber, Service, Tag, ViForm};
use crate::Page;

/// What a card is, and how much it offers to all its clients together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub version: u64,
    pub address: Ipv4Addr,
    /// As a 48-bit number whose top byte goes first on the wire.
    pub mac: u64,
    /// The path MTU, in bytes.
    pub mtu: u32,
    pub clients: u32,
    pub vis: u32,
    pub regions: u32,
    pub cqs: u32,
    pub pools: u32,
    pub tags: u32,
    /// The largest reservation, in bytes, while there is no other.
    pub mappable_bytes: u64,
}

/// How much of a card its clients hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub clients: usize,
    pub vis: usize,
    pub regions: usize,
    pub cqs: usize,
    pub pools: usize,
    pub tags: usize,
    pub reserved_bytes: u64,
    /// Those that are still being made or ended too.
    pub connections: usize,
}

/// A VI, as its agent and its card see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ViReport {
    #[serde(with = "ViForm")]
    pub vi: ViNumber,
    /// The doorbell page of the client that has it.
    pub page: Page,
    pub tag: Tag,
    pub service: Service,
    pub has_receive_queue: bool,
    pub pool: Option<PoolNumber>,
    /// Whether it has asked for flow control, or its peer has in a handshake.
    pub flow_control: bool,
    pub phase: Phase,
    /// The host that it is connected to or seeks, or was when it broke.
    pub host: Option<Ipv4Addr>,
    /// The peer's queue pair, once that is known.
    pub peer_vi: Option<u32>,
    /// Of a running VI, its present state. Of a broken one, the state in which it was stopped.
    pub snapshot: Option<Snapshot>,
}

/// A pool, as its agent sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolReport {
    pub pool: PoolNumber,
    /// The doorbell page of the client that has it.
    pub page: Page,
    pub tag: Tag,
    /// The entries of its ring.
    pub depth: u32,
    /// The VIs that name it.
    pub vis: usize,
}

/// How far a VI has got with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Idle,
    /// ARP has not found the host yet, after this many repeats.
    Resolving(u8),
    /// The host has not answered the request, after this many repeats.
    Requesting(u8),
    /// A listener has the request, and has neither accepted nor rejected it.
    AwaitingAccept,
    /// The host has no peer request that mirrors this VI's.
    AwaitingPeer,
    /// Both ends have agreed, and the peer has yet to confirm that its VI runs.
    Confirming,
    Connected,
    Disconnecting,
    /// In the Error state, until its client disconnects it.
    Broken(Cause),
}

/// A [`ViSnapshot`], as the card's registers hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot(pub [u8; ViSnapshot::BYTES]);

impl Snapshot {
    /// Its fields.
    pub fn decode(&self) -> ViSnapshot {
        ViSnapshot::from_bytes(&self.0)
    }
}
