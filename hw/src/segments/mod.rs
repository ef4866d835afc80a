//! Gather and scatter: from a range of a message to the pieces of host memory that hold it.
//!
//! The requester and the receiver each have a [`Walker`].

mod list;
mod walker;

pub use walker::Walker;

use crate::bundles::formats::DataSegment;
use crate::bundles::*;
use crate::prelude::*;

/// Where a message's local buffers are described.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Buffers {
    /// The number of data segments. From two up, they are read from the descriptor.
    pub count: Bits<8>,
    /// The only segment, of length 0 if there is none.
    pub only: DataSegment,
    pub descriptor: Descriptor,
    /// The descriptor's data segments follow an address segment.
    pub after_address: Bit,
}

/// A range of a message, to be found in host memory.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Transfer {
    pub function: Bits<4>,
    pub tag: Bits<16>,
    pub access: Access,
    pub buffers: Buffers,
    /// From the start of the message.
    pub offset: Bits<32>,
    pub length: Bits<15>,
    /// The message is known to fill its buffers, so all of them are checked before any is used,
    /// and listed segments must add up to `total`. Otherwise only the bytes of the range are.
    pub fills: Bit,
    pub total: Bits<32>,
    /// Stop at the end of the first segment touched.
    pub one_piece: Bit,
}

/// Whether a piece can be used.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Good,
    /// The TPT refused a segment or the descriptor, or the descriptor could not be read.
    Refused,
    /// The segments are too short for the range, or do not add up to the total.
    WrongLength,
}

/// A part of a [`Transfer`] that lies in one segment.
///
/// An empty transfer gives one empty piece. A failure is an empty piece too, and the last.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Piece {
    pub outcome: Outcome,
    pub last: Bit,
    pub length: Bits<15>,
    pub iova: Bits<64>,
    /// The virtual address that `iova` stands for.
    pub address: Bits<64>,
    pub handle: Bits<32>,
}
