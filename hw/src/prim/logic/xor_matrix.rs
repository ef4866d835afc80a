//! Functions that are linear over GF(2), such as a step of a CRC.

use ast::{VerilogExpression as Expression, VerilogOp, VerilogOpUnary};

use crate::prelude::*;
use crate::prim::syntax::{load, registered, signal};

/// A function in which each bit of the result is the XOR of some bits of the argument.
pub trait LinearMap: Default {
    /// The result when only this bit of the argument is set.
    fn column(bit: usize) -> u32;
}

/// A register that takes `F` of `d` when enabled, and else holds its value. `M` is at most 32.
///
/// A simulator computes the function only in the cycles in which it is enabled.
#[derive(LogicBlock, Default)]
pub struct XorMatrix<F: LinearMap, const N: usize, const M: usize> {
    pub clock: Signal<In, Clock>,
    pub enable: Signal<In, Bit>,
    pub d: Signal<In, Bits<N>>,
    pub q: Signal<Out, Bits<M>>,
    result: DataReg<Bits<M>>,
    _function: F,
}

impl<F: LinearMap, const N: usize, const M: usize> Logic for XorMatrix<F, N, M> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
        self.result.clock.connect();
        self.result.d.connect();
    }

    fn hdl(&self) -> Verilog {
        const { assert!(M <= 32) };
        let columns: Vec<u32> = (0..N).map(F::column).collect();
        registered((0..M).map(|row| {
            let taps = (0..N).filter(|&bit| columns[bit] >> row & 1 == 1);
            let mask = taps.fold(Bits::<N>::default(), |mask, bit| {
                mask.replace_bit(bit, true)
            });
            let mask = Expression::Literal(mask.into());
            let tapped = Expression::Binary(signal("d").into(), VerilogOp::BitAnd, mask.into());
            let tapped = Expression::Paren(tapped.into());
            load(
                row,
                1,
                Expression::Unary(VerilogOpUnary::Xor, tapped.into()),
            )
        }))
    }
}
