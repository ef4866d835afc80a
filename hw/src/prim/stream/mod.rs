//! The handshake between blocks, and the parts that hold and merge streams.
//!
//! An item passes in each cycle in which `valid` and `ready` are both high. `valid` never depends
//! on `ready`, but `ready` may depend on `valid`.

pub(super) mod arbiter;
pub(super) mod fifo;
pub(super) mod quick_fifo;
pub(super) mod slice;

use rust_hdl_core::prelude::*;

/// The end of a stream that gives items.
#[derive(LogicInterface, Default)]
#[join = "Sink"]
pub struct Source<T: Synth> {
    pub data: Signal<Out, T>,
    pub valid: Signal<Out, Bit>,
    pub ready: Signal<In, Bit>,
}

/// The end of a stream that takes items.
#[derive(LogicInterface, Default)]
#[join = "Source"]
pub struct Sink<T: Synth> {
    pub data: Signal<In, T>,
    pub valid: Signal<In, Bit>,
    pub ready: Signal<Out, Bit>,
}
