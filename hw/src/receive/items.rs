//! What passes between the stages of the receive path.

use crate::bundles::formats::DataSegment;
use crate::bundles::*;
use crate::prelude::*;
use crate::segments::Buffers;

/// What the sequencer makes of a request packet.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Drop it, and say nothing.
    Ignore,
    /// It is the next in order.
    Accept,
    /// It has been accepted before. Unless it is a Read, its PSN is now the latest accepted.
    Duplicate,
    /// It comes after a lost packet, whose PSN it now has.
    Gap,
    /// It is the next in order, but its opcode or length cannot be.
    Invalid,
    /// It was refused for want of a receive, and nothing says that there is one now.
    Postpone,
    /// It is no packet, but a command's token.
    Token,
}

/// A request packet on its way to the receiver.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Arrival {
    pub verdict: Verdict,
    pub packet: Packet,
    pub function: Bits<4>,
    /// Where its reply queues, if it does. That is 0 while the card is not shared.
    pub lane: Bits<4>,
    /// It is accepted and may have to wait for its host, and its function was a debtor when the
    /// receiver took it.
    pub unwelcome: Bit,
    /// The byte of the receive buffer at which the payload starts.
    pub offset: Bits<17>,
    pub epoch: Bit,
    pub atomic: Bit,
    /// It is accepted, and is the packet at which its message takes a receive.
    pub needs_receive: Bit,
    /// For that, the lookahead will give entry `index` of the VI's queue.
    pub takes_entry: Bit,
    pub index: Bits<16>,
    /// For that, the VI's pool will make an offer.
    pub claims: Bit,
    /// It shows that the message in progress, if there is one, will never end.
    pub abandons: Bit,
    /// There is one, and it is an unreliable Write.
    pub cuts_write: Bit,
    /// It has met congestion, and the peer is due a CNP.
    pub notifies: Bit,
    /// The IOVA of the VI's receive ring, and its entries as a power of two.
    pub ring: Bits<64>,
    pub log_depth: Bits<4>,
}

/// What an [`Errand`] is for.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    /// A packet needs the VI's next entry, or uses it up, or both.
    Message,
    /// Read ahead.
    Refill,
    /// See whether the queue of a VI that waits for a receive is still empty.
    Probe,
    /// The VI has stopped, started or rewound, so what was read for it is void.
    Forget,
}

/// Tells the lookahead of a receive queue. It gets one for every change of the queue's index.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Errand {
    pub chore: Chore,
    pub takes_entry: Bit,
    pub uses_entry: Bit,
    pub vi: Bits<16>,
    pub function: Bits<4>,
    pub ring: Bits<64>,
    pub log_depth: Bits<4>,
    /// The VI's next entry, before the errand.
    pub index: Bits<16>,
}

/// What the card needs of a receive entry. Each flag that is bad voids the fields after it.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Receive {
    pub unreadable: Bit,
    pub posted: Bit,
    pub malformed: Bit,
    pub descriptor: Descriptor,
    /// Its data segments, and the only one if it has no more.
    pub count: Bits<8>,
    pub only: DataSegment,
}

/// Says that a VI should get an errand to refill.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Hint {
    pub vi: Bits<16>,
    /// A probe has found more than an empty queue.
    pub posted: Bit,
}

/// The next buffer of a pool, if its entry is `posted`.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Offer {
    pub receive: Receive,
    pub buffer: Bits<16>,
}

/// What [`Feedback`] is about.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// Entry `index` was not there, so the next message tries it again.
    Missed,
    /// Likewise, and the packet has been refused, so the peer will send it again.
    Refused,
    /// The packet has been shed, so the peer will send it again.
    Shed,
    /// A VI that has a pool has used up an entry of its own queue.
    Used,
}

/// Tells the sequencer what it could not foresee of a packet.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Feedback {
    pub cause: Cause,
    pub vi: Bits<16>,
    pub index: Bits<16>,
    pub psn: Bits<24>,
    pub first: Bit,
    pub writes: Bit,
}

/// What a [`Reply`] is.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Acknowledge,
    Atomic,
    Read,
    /// A Read that came before. It may have been answered long ago, so a refusal is no fault.
    ReadAgain,
    Token,
}

/// What the receiver owes a peer.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Reply {
    pub answer: Answer,
    /// It first reads `address`, which pushes all earlier writes into host memory.
    pub flush: Bit,
    /// For a Read, it gives the first response's PSN.
    pub header: Acknowledgement,
    pub tag: Bits<16>,
    pub log_mtu: Bits<4>,
    pub address: Bits<64>,
    /// For an atomic, these are the high and the low half of the value that it found.
    pub handle: Bits<32>,
    pub length: Bits<32>,
}

/// What the receiver keeps for each VI.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Inbound {
    pub running: Bit,
    /// One of `viaduct_abi::commands::level`.
    pub level: Bits<2>,
    pub flow_control: Bit,
    pub has_pool: Bit,
    pub epoch: Bit,
    /// Unreliable VIs: the agent has had a warning since its last command.
    pub warned: Bit,
    pub owner: Owner,
    pub route: Route,
    pub log_mtu: Bits<4>,
    pub remote_write: Bit,
    pub remote_read: Bit,
    pub remote_atomic: Bit,
    /// An atomic has been carried out, so the VI's record of one counts.
    pub has_result: Bit,
    /// Requests finished.
    pub msn: Bits<24>,
    /// The PSN after the latest packet that was placed, or that of a Read admitted since.
    pub psn: Bits<24>,
    /// The next entry of its own receive queue.
    pub index: Bits<16>,
    /// It has taken `buffer` from its pool, and has neither completed nor returned it.
    pub holds_buffer: Bit,
    pub buffer: Bits<16>,
    /// Where the message in progress goes: a receive's segments, or the range of a Write.
    pub buffers: Buffers,
    /// Bytes of it that have been placed.
    pub offset: Bits<32>,
    /// Unreliable VIs: what became of the latest packet. Unless that is good, the rest ends likewise.
    pub ending: Ending,
    /// The number of its latest reply that queued for the responder.
    pub ticket: Bits<16>,
}

/// What became of a packet.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// It was dealt with as its verdict says.
    Good,
    /// Its VI has stopped, failed or rewound, its message has missed its receive, or it repeats an
    /// atomic whose result is forgotten.
    Dropped,
    NoReceive,
    Postponed,
    /// It would have kept other functions waiting, and counts as lost on the wire.
    Shed,
    RingUnreadable,
    ReceiveMalformed,
    ReceiveRefused,
    ReceiveTooShort,
    /// A Read, Write or atomic lacks a right, or its range is not registered.
    AccessRefused,
    /// The packets of a Write do not add up to its length.
    WriteCorrupt,
    /// The host failed the read of an atomic's word.
    TargetUnreadable,
    Invalid,
}
