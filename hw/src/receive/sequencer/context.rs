//! What the sequencer keeps for each VI.

use crate::prelude::*;

/// A VI's place in its peer's packets, and in its own receive queue.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Context {
    pub running: Bit,
    pub unreliable: Bit,
    /// It takes whole frames, and no packets.
    pub raw: Bit,
    /// Flips at each rewind, so that the receiver can drop what was sequenced before it.
    pub epoch: Bit,
    pub function: Bits<4>,
    pub page: Bits<6>,
    pub peer_ip: Bits<32>,
    pub log_mtu: Bits<4>,
    /// The PSN that comes next.
    pub psn: Bits<24>,
    /// A gap has been reported, and has not been filled yet.
    pub gap_reported: Bit,
    /// The peer hears of each gap only once.
    pub single_nak: Bit,
    /// When the peer was last sent a CNP, in units of 256 cycles.
    pub notified_at: Bits<12>,
    /// A message has begun and not ended, and whether it is a Write or a Send.
    pub in_message: Bit,
    pub in_write: Bit,
    /// The packet that comes next has been refused for want of a receive.
    pub waiting: Bit,
    /// Since then, there has been word of one in the VI's own queue.
    pub woken: Bit,
    pub has_pool: Bit,
    pub pool: Bits<6>,
    pub has_queue: Bit,
    pub ring: Bits<64>,
    pub log_depth: Bits<4>,
    /// The receive entry of the next message. A message uses it up only with its last packet, so
    /// one that is cut short leaves it for the next. With a pool, only feedback moves it on.
    pub index: Bits<16>,
}
