//! Packets as the protocol has them.

use std::fmt;

use viaduct_abi::Psn;
use viaduct_abi::wire::{Aeth, AtomicEth, Reth};
use viaduct_hw::bundles::Operation;
use viaduct_hw_tests::Value;

/// A packet, with only the headers that its opcode has.
#[derive(Clone, PartialEq)]
pub struct Frame {
    pub vi: u16,
    pub operation: Operation,
    pub unreliable: bool,
    pub first: bool,
    pub last: bool,
    pub ack_request: bool,
    pub psn: u32,
    pub immediate: Option<u32>,
    pub reth: Option<Reth>,
    pub aeth: Option<Aeth>,
    pub atomic: Option<AtomicEth>,
    /// In the answer to an atomic, the value before the operation.
    pub original: Option<u64>,
    pub payload: Vec<u8>,
    /// It has met congestion.
    pub marked: bool,
}

pub fn psn_after(psn: u32, steps: i32) -> u32 {
    Psn::new(psn.wrapping_add_signed(steps)).get()
}

impl Frame {
    /// A whole message in one packet, with no payload and no extended header yet.
    pub fn new(vi: u16, operation: Operation, psn: u32) -> Self {
        Self {
            vi,
            operation,
            unreliable: operation == Operation::Raw,
            first: true,
            last: true,
            ack_request: false,
            psn,
            immediate: None,
            reth: None,
            aeth: None,
            atomic: None,
            original: None,
            payload: Vec::new(),
            marked: false,
        }
    }

    pub fn acknowledge(vi: u16, psn: u32, syndrome: u8, msn: u32) -> Self {
        Self {
            aeth: Some(Aeth { syndrome, msn }),
            ..Self::new(vi, Operation::Acknowledge, psn)
        }
    }

    /// What an `Outgoing` of the RTL puts on the wire.
    pub fn from_outgoing(outgoing: &Value, payload: Vec<u8>) -> Self {
        use Operation::*;
        let packet = outgoing.field("packet");
        let operation = [Send, Write, ReadRequest, ReadResponse, Acknowledge, Raw]
            .into_iter()
            .chain([FetchAdd, CompareSwap, AtomicAcknowledge])
            .find(|operation| packet.is("operation", *operation))
            .expect("an operation that can be sent");
        assert_eq!(packet.get("length"), payload.len() as u64);
        let word = |field| packet.get(field) as u32;
        let (first, last) = (packet.flag("first"), packet.flag("last"));
        let has_reth = first && matches!(operation, Write | ReadRequest);
        let has_aeth =
            (first || last) && matches!(operation, ReadResponse | Acknowledge | AtomicAcknowledge);
        let operand = |half: usize| u64::from_le_bytes(outgoing.bytes("data").as_chunks().0[half]);
        Self {
            vi: packet.get("vi") as u16,
            operation,
            unreliable: packet.flag("unreliable"),
            first,
            last,
            ack_request: packet.flag("ack_request"),
            psn: word("psn"),
            immediate: packet.flag("has_immediate").then(|| word("immediate")),
            reth: has_reth.then(|| Reth {
                address: packet.get("remote_address"),
                handle: word("remote_handle"),
                length: word("remote_length"),
            }),
            aeth: has_aeth.then(|| Aeth {
                syndrome: packet.get("syndrome") as u8,
                msn: word("msn"),
            }),
            atomic: matches!(operation, FetchAdd | CompareSwap).then(|| AtomicEth {
                address: packet.get("remote_address"),
                handle: word("remote_handle"),
                operand: operand(0),
                compare: operand(1),
            }),
            original: (operation == AtomicAcknowledge).then(|| packet.get("atomic_value")),
            payload,
            marked: false,
        }
    }

    /// Sets the fields of `packet` that this frame has headers for.
    pub fn fill(&self, packet: Value) -> Value {
        let mut packet = (packet.with("vi", self.vi))
            .with("operation", self.operation)
            .with("unreliable", self.unreliable)
            .with("first", self.first)
            .with("last", self.last)
            .with("ack_request", self.ack_request)
            .with("psn", self.psn)
            .with("has_immediate", self.immediate.is_some())
            .with("length", self.buffered().len());
        if let Some(immediate) = self.immediate {
            packet.set("immediate", immediate);
        }
        if let Some(reth) = self.reth {
            packet.set("remote_address", reth.address);
            packet.set("remote_handle", reth.handle);
            packet.set("remote_length", reth.length);
        }
        if let Some(aeth) = self.aeth {
            packet.set("syndrome", aeth.syndrome);
            packet.set("msn", aeth.msn);
        }
        if let Some(atomic) = self.atomic {
            packet.set("remote_address", atomic.address);
            packet.set("remote_handle", atomic.handle);
            packet.set("remote_length", atomic.operand >> 32);
            packet.set("immediate", atomic.operand as u32);
            packet.set("atomic_value", atomic.compare);
        }
        if let Some(original) = self.original {
            packet.set("atomic_value", original);
        }
        packet
    }

    /// The bytes that it holds in the receive buffer until they are released.
    pub fn buffered(&self) -> Vec<u8> {
        let original = self.original.map(|value| value.to_be_bytes().to_vec());
        original.unwrap_or_else(|| self.payload.clone())
    }
}

/// Shows a payload as its length and checksum.
impl fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let opcode = (self.operation, self.first, self.last, self.ack_request);
        let headers = (
            self.immediate,
            self.reth,
            self.aeth,
            self.atomic,
            self.original,
        );
        let (length, checksum) = (self.payload.len(), crc32fast::hash(&self.payload));
        write!(formatter, "VI {} PSN {:#x} ", self.vi, self.psn)?;
        writeln!(
            formatter,
            "{opcode:?} {headers:x?} {length} bytes {checksum:#x}"
        )
    }
}

/// Cuts a message that is given as one oversized frame into packets.
pub fn cut(whole: &Frame, mtu: u32) -> Vec<Frame> {
    let mut payloads: Vec<_> = whole.payload.chunks(mtu as usize).collect();
    if payloads.is_empty() {
        payloads.push(&[]);
    }
    let packet = |(index, payload): (usize, &&[u8])| {
        let (first, last) = (index == 0, index + 1 == payloads.len());
        Frame {
            unreliable: whole.unreliable,
            first,
            last,
            ack_request: whole.ack_request && last,
            immediate: whole.immediate.filter(|_| last),
            reth: whole.reth.filter(|_| first),
            aeth: whole.aeth.filter(|_| first || last),
            payload: payload.to_vec(),
            ..Frame::new(
                whole.vi,
                whole.operation,
                psn_after(whole.psn, index as i32),
            )
        }
    };
    payloads.iter().enumerate().map(packet).collect()
}
