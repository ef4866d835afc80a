//! Between big-endian records and the lanes of a bus.

use ast::VerilogExpression as Expression;

use crate::prelude::*;
use crate::prim::syntax::{load, number, registered, signal};

/// A register that takes the bytes of `d` in reverse order when enabled, and else holds its value.
///
/// `D` and `Q` have the same whole number of bytes.
#[derive(LogicBlock, Default)]
pub struct ByteSwap<D: Synth, Q: Synth> {
    pub clock: Signal<In, Clock>,
    pub enable: Signal<In, Bit>,
    pub d: Signal<In, D>,
    pub q: Signal<Out, Q>,
    result: DataReg<Q>,
}

impl<D: Synth, Q: Synth> Logic for ByteSwap<D, Q> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
        self.result.clock.connect();
        self.result.d.connect();
    }

    fn hdl(&self) -> Verilog {
        const { assert!(D::BITS == Q::BITS && D::BITS % 8 == 0) };
        registered((0..D::BITS).step_by(8).map(|offset| {
            let byte = Expression::Slice(signal("d").into(), 8, number(offset).into());
            load(D::BITS - 8 - offset, 8, byte)
        }))
    }
}
