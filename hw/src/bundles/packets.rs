//! Packets as the engines see them: decoded, and apart from their payload.

use crate::prelude::*;

/// What a packet does.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Send,
    Write,
    ReadRequest,
    ReadResponse,
    /// An ACK or a NAK.
    Acknowledge,
    /// A whole Ethernet frame, to or from the agent. All of it counts as payload.
    Raw,
    /// Incoming only: a request of the reliable connected service that the card does not offer.
    Unsupported,
    FetchAdd,
    CompareSwap,
    /// The answer to either. It travels as a Read response does, and goes out with a `length` of 0.
    /// It comes in with a `length` of 8, and so needs a release, but `atomic_value` has those bytes.
    AtomicAcknowledge,
    /// A CNP: the peer asks its VI to slow down.
    Notification,
}

/// The transport headers. A field means something only if the opcode has its header.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Packet {
    /// The VI on this card.
    pub vi: Bits<16>,
    pub operation: Operation,
    /// Of the unreliable connected service: a Send or a Write, or else a raw frame.
    pub unreliable: Bit,
    /// The message starts here. Set with `last` for all but Sends, Writes and Read responses.
    pub first: Bit,
    /// The message ends here.
    pub last: Bit,
    /// Only ever set with `last`, on a Send or a Write.
    pub has_immediate: Bit,
    pub ack_request: Bit,
    pub psn: Bits<24>,
    pub remote_address: Bits<64>,
    pub remote_handle: Bits<32>,
    /// In an incoming atomic, the high half of what to add or to swap in.
    pub remote_length: Bits<32>,
    /// Goes on the wire with its top byte first. In an incoming atomic, the low half of that
    /// operand.
    pub immediate: Bits<32>,
    /// In an incoming atomic, what to compare with. In an answer, the value before the operation.
    pub atomic_value: Bits<64>,
    pub syndrome: Bits<8>,
    pub msn: Bits<24>,
    /// Bytes of payload, without the pad.
    pub length: Bits<13>,
}

/// A packet that has passed every check that needs no knowledge of its connection.
///
/// If it has any payload, that holds space in the receive buffer until its engine sends a
/// [`Release`](super::Release), exactly once and in the order of arrival.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Incoming {
    pub packet: Packet,
    pub source_ip: Bits<32>,
    /// The byte of the receive buffer at which the payload starts.
    pub offset: Bits<17>,
    /// The one that it is addressed to, in whose window `packet.vi` lies.
    pub function: Bits<4>,
    /// It has met congestion. A Read response that has is also among the requests, without its
    /// payload, as only the receive path notifies peers.
    pub marked: Bit,
}

/// The other end of a connection.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Route {
    pub mac: Bits<48>,
    pub ip: Bits<32>,
    pub qpn: Bits<24>,
}

/// A function's addresses.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Station {
    pub mac: Bits<48>,
    pub ip: Bits<32>,
}

/// Who wants to know that a packet has left the transmit buffer.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Report {
    Nobody,
    Completer,
    Responder,
}

/// A packet to send.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Outgoing {
    pub packet: Packet,
    pub route: Route,
    /// The payload is the first `packet.length` bytes of `data`; the rest may hold anything.
    /// Never set for a raw frame or an atomic's answer.
    pub inline: Bit,
    /// An atomic is not `inline`, but has its operands here, as its work entry does.
    pub data: Bits<128>,
    pub report: Report,
}

/// A packet to send, with one piece of its payload. A packet's fragments all have one `outgoing`.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Fragment {
    pub outgoing: Outgoing,
    pub function: Bits<4>,
    pub iova: Bits<64>,
    /// 0 for the one fragment of an empty or inline packet. But an ACK, or an atomic's answer, may
    /// have one byte, which is read and not sent: it then leaves only once all earlier writes have
    /// reached the host.
    pub length: Bits<13>,
    /// The packet has no more fragments.
    pub last: Bit,
    /// Only with `last` and a `length` of 0: drop the packet, whose payload may be incomplete.
    pub cancelled: Bit,
}

/// An ACK or NAK that may pass the packets that wait for their payload.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Acknowledgement {
    pub vi: Bits<16>,
    pub route: Route,
    pub psn: Bits<24>,
    pub syndrome: Bits<8>,
    pub msn: Bits<24>,
    pub function: Bits<4>,
    /// It is a CNP instead, which has no use for `psn`, `syndrome` and `msn`.
    pub notifies: Bit,
}

/// Names a VI and its function, in the cycles in which it is `valid`.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Subject {
    pub valid: Bit,
    pub function: Bits<4>,
    pub vi: Bits<16>,
}

/// Says, for one cycle, that the other end of the link asks for a pause.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct PauseRequest {
    pub valid: Bit,
    /// In units of 512 bit times.
    pub quanta: Bits<16>,
}

/// Says, for one cycle, that a packet has left the transmit buffer: sent, cancelled, or dropped
/// because its payload could not be read. No later [`Acknowledgement`] can pass it.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Departure {
    /// `Nobody` in all other cycles.
    pub report: Report,
    pub vi: Bits<16>,
    pub psn: Bits<24>,
    pub function: Bits<4>,
}
