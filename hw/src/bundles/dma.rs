//! Requests to the DMA engines, and their answers.

use crate::prelude::*;

/// Asks for host memory to be copied into the client's buffer. Both ends may have any alignment.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadRequest {
    /// The PCIe function that makes the access.
    pub function: Bits<4>,
    pub iova: Bits<64>,
    /// In bytes, up to 4,096. A request of length 0 reads nothing, but is answered in its turn.
    pub length: Bits<13>,
    /// The byte of the client's buffer at which the data starts. It wraps at the buffer's size.
    pub offset: Bits<16>,
    /// Comes back in the answer.
    pub last: Bit,
}

/// Says that a client's oldest [`ReadRequest`] is over, and that its data can be read.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct ReadDone {
    pub failed: Bit,
    pub last: Bit,
}

/// Up to 64 consecutive bytes for a client's buffer, each in the lane that it has in its row.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Deposit {
    pub data: Bits<512>,
    /// The lanes that go to `row`.
    pub lanes: Bits<64>,
    /// The lanes that go to the row after it.
    pub spill_lanes: Bits<64>,
    pub row: Bits<10>,
}

/// A client's end of the read engine. Deposits and answers cannot be stalled.
#[derive(LogicInterface, Default)]
#[join = "ReadServer"]
pub struct ReadClient {
    pub request: Signal<Out, ReadRequest>,
    pub request_valid: Signal<Out, Bit>,
    pub request_ready: Signal<In, Bit>,
    pub deposit: Signal<In, Deposit>,
    pub deposit_valid: Signal<In, Bit>,
    pub done: Signal<In, ReadDone>,
    pub done_valid: Signal<In, Bit>,
}

/// The read engine's end of a [`ReadClient`].
#[derive(LogicInterface, Default)]
#[join = "ReadClient"]
pub struct ReadServer {
    pub request: Signal<In, ReadRequest>,
    pub request_valid: Signal<In, Bit>,
    pub request_ready: Signal<Out, Bit>,
    pub deposit: Signal<Out, Deposit>,
    pub deposit_valid: Signal<Out, Bit>,
    pub done: Signal<Out, ReadDone>,
    pub done_valid: Signal<Out, Bit>,
}

/// Asks for consecutive entries of a ring.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct RowRequest {
    pub function: Bits<4>,
    /// A multiple of 64.
    pub iova: Bits<64>,
    /// From 1 to 8.
    pub rows: Bits<4>,
}

/// One of the entries that a [`RowRequest`] asked for.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub data: Bits<512>,
    /// The read failed, and `data` means nothing.
    pub failed: Bit,
}

/// Which of the two queues of incoming packets gives back its oldest payload's space.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Release {
    Nothing,
    Request,
    Response,
    /// Neither: it tells the receive path that the write of an atomic has left.
    Atomic,
}

/// Asks for a write to host memory, at any alignment. Writes reach the host in the order asked.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct WriteRequest {
    pub function: Bits<4>,
    pub iova: Bits<64>,
    /// In bytes. A request of length 0 writes nothing, but makes its `release` in its turn.
    pub length: Bits<13>,
    /// The byte of the receive buffer at which the data starts. It wraps at the buffer's size.
    pub offset: Bits<17>,
    /// The data is `value` instead. It is then 4, 8 or 12 bytes at a multiple of 4, within one
    /// 64-byte line, and travels in one TLP.
    pub literal: Bit,
    pub value: Bits<96>,
    /// Reported once the receive buffer has been read for this request.
    pub release: Release,
}

/// One row for the receive buffer.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct RowWrite {
    pub valid: Bit,
    pub row: Bits<11>,
    pub data: Bits<512>,
}
