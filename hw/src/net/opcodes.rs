//! The one table of opcodes, which the framer reads one way and the parser the other.

use viaduct_abi::wire::{Aeth, AtomicAckEth, AtomicEth, Deth, Reth, header, opcode, roce};

use crate::bundles::Operation;
use crate::prelude::*;

/// The fields of a `Packet` that decide its opcode.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Kind {
    pub operation: Operation,
    pub unreliable: Bit,
    pub first: Bit,
    pub last: Bit,
    pub has_immediate: Bit,
}

/// All that follows from an opcode.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    /// The card takes packets with this opcode, if only to refuse them.
    pub known: Bit,
    pub opcode: Bits<8>,
    pub kind: Kind,
    pub has_reth: Bit,
    pub has_aeth: Bit,
    pub has_atomic_eth: Bit,
    pub has_atomic_ack_eth: Bit,
    pub has_payload: Bit,
    /// The bytes of the frame that come before the payload.
    pub header_bytes: Bits<7>,
}

/// A packet's place in its message.
#[derive(Clone, Copy)]
enum Place {
    First,
    Middle,
    Last,
    Only,
}

/// The reliable opcodes that the card sends, and whether each has immediate data.
const RELIABLE: [(u8, Operation, Place, bool); 21] = {
    use Operation::*;
    use Place::*;
    [
        (opcode::SEND_FIRST, Send, First, false),
        (opcode::SEND_MIDDLE, Send, Middle, false),
        (opcode::SEND_LAST, Send, Last, false),
        (opcode::SEND_LAST_IMMEDIATE, Send, Last, true),
        (opcode::SEND_ONLY, Send, Only, false),
        (opcode::SEND_ONLY_IMMEDIATE, Send, Only, true),
        (opcode::WRITE_FIRST, Write, First, false),
        (opcode::WRITE_MIDDLE, Write, Middle, false),
        (opcode::WRITE_LAST, Write, Last, false),
        (opcode::WRITE_LAST_IMMEDIATE, Write, Last, true),
        (opcode::WRITE_ONLY, Write, Only, false),
        (opcode::WRITE_ONLY_IMMEDIATE, Write, Only, true),
        (opcode::READ_REQUEST, ReadRequest, Only, false),
        (opcode::READ_RESPONSE_FIRST, ReadResponse, First, false),
        (opcode::READ_RESPONSE_MIDDLE, ReadResponse, Middle, false),
        (opcode::READ_RESPONSE_LAST, ReadResponse, Last, false),
        (opcode::READ_RESPONSE_ONLY, ReadResponse, Only, false),
        (opcode::ACKNOWLEDGE, Acknowledge, Only, false),
        (opcode::ATOMIC_ACKNOWLEDGE, AtomicAcknowledge, Only, false),
        (opcode::COMPARE_SWAP, CompareSwap, Only, false),
        (opcode::FETCH_ADD, FetchAdd, Only, false),
    ]
};

/// The opcodes that the card sends: each Send and Write has an unreliable twin.
fn offered() -> impl Iterator<Item = (u8, Operation, Place, bool)> {
    let twins = RELIABLE
        .into_iter()
        .filter(|(_, operation, ..)| matches!(operation, Operation::Send | Operation::Write))
        .map(|(code, operation, place, has_immediate)| {
            (code + opcode::UNRELIABLE, operation, place, has_immediate)
        });
    RELIABLE.into_iter().chain(twins)
}

impl Shape {
    fn new((code, operation, place, has_immediate): (u8, Operation, Place, bool)) -> Self {
        let first = matches!(place, Place::First | Place::Only);
        let last = matches!(place, Place::Last | Place::Only);
        let has_reth = first && matches!(operation, Operation::Write | Operation::ReadRequest);
        let has_atomic_eth = matches!(operation, Operation::FetchAdd | Operation::CompareSwap);
        let has_atomic_ack_eth = operation == Operation::AtomicAcknowledge;
        let has_aeth = has_atomic_ack_eth
            || (first || last)
                && matches!(operation, Operation::ReadResponse | Operation::Acknowledge);
        let header_bytes = header::EXTENSION
            + usize::from(has_reth) * Reth::BYTES
            + usize::from(has_aeth) * Aeth::BYTES
            + usize::from(has_atomic_eth) * AtomicEth::BYTES
            + usize::from(has_atomic_ack_eth) * AtomicAckEth::BYTES
            + usize::from(code == opcode::DATAGRAM_SEND) * Deth::BYTES
            + usize::from(code == opcode::CNP) * roce::CNP_BYTES as usize
            + usize::from(has_immediate) * roce::IMMEDIATE_BYTES as usize;
        Self {
            known: true,
            opcode: code.to_bits(),
            kind: Kind {
                operation,
                unreliable: code >= opcode::UNRELIABLE,
                first,
                last,
                has_immediate,
            },
            has_reth,
            has_aeth,
            has_atomic_eth,
            has_atomic_ack_eth,
            has_payload: matches!(
                operation,
                Operation::Send | Operation::Write | Operation::ReadResponse | Operation::Raw
            ),
            header_bytes: header_bytes.to_bits(),
        }
    }

    /// The shape of an opcode that the card takes.
    pub fn of(code: u8) -> Option<Self> {
        let offered = offered().find(|(known, ..)| *known == code);
        let only = |operation| Some((code, operation, Place::Only, false));
        let entry = offered.or(match code {
            opcode::DATAGRAM_SEND => only(Operation::Raw),
            opcode::CNP => only(Operation::Notification),
            ..opcode::RELIABLE_END => only(Operation::Unsupported),
            _ => None,
        });
        entry.map(Self::new)
    }
}

/// The shapes of outgoing packets. A raw frame has none, and so no headers.
#[derive(Default)]
pub struct ByKind;

impl Mapping for ByKind {
    type Key = Kind;
    type Value = Shape;

    fn entries() -> impl Iterator<Item = (Kind, Shape)> {
        let shapes = offered().map(Shape::new);
        shapes.map(|shape| (shape.kind, shape))
    }
}

/// The shapes of incoming packets.
#[derive(Default)]
pub struct ByOpcode;

impl Mapping for ByOpcode {
    type Key = Bits<8>;
    type Value = Shape;

    fn entries() -> impl Iterator<Item = (Bits<8>, Shape)> {
        let shapes = (0..=u8::MAX).filter_map(Shape::of);
        shapes.map(|shape| (shape.opcode, shape))
    }
}
