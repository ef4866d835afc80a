//! Hands packets to the block as the engines do.

use viaduct_hw::bundles::{Operation, Report};
use viaduct_hw_tests::Value;

use super::Rig;
use super::reader::UNMAPPED;
use crate::net::wire::{self, Host, PEER, Packet};

/// How a packet's payload reaches the block.
#[derive(Clone, Copy, PartialEq)]
pub enum Payload {
    Inline,
    /// From host memory, in up to this many pieces.
    Gathered(usize),
    /// Likewise, but one piece cannot be read.
    Unreadable(usize),
    /// The packet is cancelled after up to this many pieces.
    Cancelled(usize),
    /// There is none, but a byte is read first.
    Flush,
}

#[derive(Clone, Copy)]
pub struct Sending {
    pub stream: usize,
    pub function: u8,
    /// Within the function's window.
    pub vi: u16,
    pub to: Host,
    pub payload: Payload,
    pub report: Report,
}

impl Default for Sending {
    fn default() -> Self {
        Self {
            stream: 0,
            function: 0,
            vi: 7,
            to: PEER,
            payload: Payload::Gathered(1),
            report: Report::Nobody,
        }
    }
}

impl Sending {
    pub fn between(function: u8, to: Host) -> Self {
        Self {
            function,
            to,
            ..Self::default()
        }
    }
}

fn routed(value: Value, to: Host, qpn: u32) -> Value {
    let value = value.with("route.mac", to.mac).with("route.ip", to.ip);
    value.with("route.qpn", qpn)
}

impl Rig {
    /// Queues a packet, and returns the frame that it should become.
    pub fn send(&mut self, packet: &Packet, mut how: Sending) -> Vec<u8> {
        if (packet.atomic.is_some() || packet.original.is_some()) && how.payload == Payload::Inline
        {
            how.payload = Payload::Gathered(0);
        }
        let (operation, first, last) = wire::meaning(packet.opcode);
        let mut outgoing = routed(self.junk(), how.to, packet.qpn)
            .with("packet.operation", operation)
            .with("packet.unreliable", wire::is_unreliable(packet.opcode))
            .with("packet.first", first)
            .with("packet.last", last)
            .with("packet.has_immediate", packet.immediate.is_some())
            .with("packet.ack_request", packet.ack_request)
            .with("packet.psn", packet.psn);
        if let Some((address, key, length)) = packet.reth {
            outgoing.set("packet.remote_address", address);
            outgoing.set("packet.remote_handle", key);
            outgoing.set("packet.remote_length", length);
        }
        if let Some((syndrome, msn)) = packet.aeth {
            outgoing.set("packet.syndrome", syndrome);
            outgoing.set("packet.msn", msn);
        }
        if let Some((address, key, operand, compare)) = packet.atomic {
            outgoing.set("packet.remote_address", address);
            outgoing.set("packet.remote_handle", key);
            outgoing.set("data", [operand, compare].map(u64::to_le_bytes).concat());
        }
        if let Some(original) = packet.original {
            outgoing.set("packet.atomic_value", original);
        }
        if let Some(immediate) = packet.immediate {
            outgoing.set("packet.immediate", immediate);
        }
        self.push_fragments(outgoing, &packet.payload, how);
        packet.frame(self.host(how.function), how.to, how.vi)
    }

    pub fn send_raw(&mut self, frame: &[u8], how: Sending) {
        let outgoing = (self.junk())
            .with("packet.operation", Operation::Raw)
            .with("packet.first", true)
            .with("packet.last", true)
            .with("packet.has_immediate", false);
        self.push_fragments(outgoing, frame, how);
    }

    /// Queues a random ACK on the stream that may pass packets, and returns it with its frame.
    pub fn acknowledge(&mut self, to: Host) -> (Packet, Vec<u8>) {
        self.acknowledge_from(0, to)
    }

    pub fn acknowledge_from(&mut self, function: u8, to: Host) -> (Packet, Vec<u8>) {
        let packet = Packet::random(&mut self.rng, wire::ACKNOWLEDGE, 0);
        let (vi, (syndrome, msn)) = (self.rng.u16(..), packet.aeth.expect("an AETH"));
        let ack = routed(self.acknowledgements.item(), to, packet.qpn)
            .with("function", function)
            .with("vi", vi.wrapping_add(self.engines.first_vi(function)))
            .with("psn", packet.psn)
            .with("syndrome", syndrome)
            .with("msn", msn);
        self.acknowledgements.push(ack);
        let frame = packet.frame(self.host(function), to, vi);
        (packet, frame)
    }

    /// An `Outgoing` with noise in the fields that its opcode will not use.
    fn junk(&mut self) -> Value {
        let outgoing = self.fragments[0].item().field("outgoing");
        outgoing.randomized(&mut self.rng)
    }

    fn push_fragments(&mut self, mut outgoing: Value, payload: &[u8], how: Sending) {
        outgoing.set("packet.vi", how.vi + self.engines.first_vi(how.function));
        outgoing.set("packet.length", payload.len());
        outgoing.set("inline", how.payload == Payload::Inline);
        outgoing.set("report", how.report);
        let (pieces, end) = match how.payload {
            Payload::Inline => {
                let junk = wire::random_bytes(&mut self.rng, 16 - payload.len());
                outgoing.set("data", [payload, &junk].concat());
                (0, 0)
            }
            Payload::Gathered(pieces) | Payload::Unreadable(pieces) => (pieces, payload.len()),
            Payload::Cancelled(0) | Payload::Flush => (0, 0),
            Payload::Cancelled(pieces) => (pieces, self.rng.usize(..=payload.len())),
        };
        let mut cuts: Vec<_> = (1..pieces).map(|_| self.rng.usize(..=end)).collect();
        cuts.extend([0, end]);
        cuts.sort_unstable();
        cuts.dedup();
        let mut reads: Vec<_> = (cuts.windows(2))
            .map(|cut| {
                (
                    self.reader.store(how.function, &payload[cut[0]..cut[1]]),
                    cut[1] - cut[0],
                )
            })
            .collect();
        if let Payload::Unreadable(_) = how.payload {
            let unlucky = self.rng.usize(..reads.len());
            reads[unlucky].0 = UNMAPPED;
        }
        if how.payload == Payload::Flush {
            reads.push((self.reader.store(how.function, &[0xFF]), 1));
        }
        let cancelled = matches!(how.payload, Payload::Cancelled(_));
        if cancelled || reads.is_empty() {
            reads.push((0, 0));
        }

        let stream = &self.fragments[how.stream];
        for (index, (iova, length)) in reads.iter().enumerate() {
            let last = index + 1 == reads.len();
            let fragment = (stream.item())
                .with("outgoing", &outgoing)
                .with("function", how.function)
                .with("iova", *iova)
                .with("length", *length)
                .with("last", last)
                .with("cancelled", last && cancelled);
            stream.push(fragment);
        }
    }
}
