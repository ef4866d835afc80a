//! Pieces of rust-hdl's syntax tree, for the primitives whose logic is computed.

use ast::{
    VerilogBlockOrConditional, VerilogConditional, VerilogExpression as Expression,
    VerilogStatement as Statement,
};
use rust_hdl_core::prelude::*;

/// Verilog text in which the outputs are nets, for `assign` to drive.
pub(super) fn nets(code: &str) -> Verilog {
    Verilog::Wrapper(Wrapper {
        code: code.to_owned(),
        cores: String::new(),
    })
}

pub(super) fn signal(name: &str) -> Expression {
    Expression::Signal(name.to_owned())
}

pub(super) fn number(value: usize) -> Expression {
    Expression::Literal((value as u32).into())
}

/// Sets `width` bits, from `offset` up, of the register that [`registered`] loads.
pub(super) fn load(offset: usize, width: usize, replacement: Expression) -> Statement {
    Statement::SliceAssignment {
        base: signal("result$d"),
        width,
        offset: number(offset),
        replacement,
    }
}

/// The code of a block whose `q` shows its register `result`, which `loads` set under `enable`.
pub(super) fn registered(loads: impl Iterator<Item = Statement>) -> Verilog {
    Verilog::Combinatorial(vec![
        Statement::Assignment(signal("result$clock$next"), signal("clock")),
        Statement::Assignment(signal("result$d$next"), signal("result$q")),
        Statement::Assignment(signal("q$next"), signal("result$q")),
        Statement::If(VerilogConditional {
            test: signal("enable"),
            then: loads.collect(),
            otherwise: VerilogBlockOrConditional::None,
        }),
    ])
}
