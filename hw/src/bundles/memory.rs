//! Questions to the TPT, and its answers.

use crate::prelude::*;

/// The right that an access needs.
#[derive(LogicState, Clone, Copy, Debug, PartialEq)]
pub enum Access {
    LocalRead,
    LocalWrite,
    RemoteRead,
    RemoteWrite,
    RemoteAtomic,
}

/// Asks whether a VI may touch a range of virtual addresses, and where that lies.
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Lookup {
    pub function: Bits<4>,
    /// The VI's protection tag.
    pub tag: Bits<16>,
    pub access: Access,
    pub handle: Bits<32>,
    pub address: Bits<64>,
    pub length: Bits<32>,
}

/// The answer to a [`Lookup`].
#[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
pub struct Translation {
    pub granted: Bit,
    /// Of the range's first byte.
    pub iova: Bits<64>,
}

/// A client's end of the TPT. Answers come in order and cannot be stalled.
#[derive(LogicInterface, Default)]
#[join = "TptServer"]
pub struct TptClient {
    pub lookup: Signal<Out, Lookup>,
    pub lookup_valid: Signal<Out, Bit>,
    pub lookup_ready: Signal<In, Bit>,
    pub answer: Signal<In, Translation>,
    pub answer_valid: Signal<In, Bit>,
}

/// The TPT's end of a [`TptClient`].
#[derive(LogicInterface, Default)]
#[join = "TptClient"]
pub struct TptServer {
    pub lookup: Signal<In, Lookup>,
    pub lookup_valid: Signal<In, Bit>,
    pub lookup_ready: Signal<Out, Bit>,
    pub answer: Signal<Out, Translation>,
    pub answer_valid: Signal<Out, Bit>,
}
