//! Small functions that are best given as tables.

use ast::{VerilogCase, VerilogExpression, VerilogMatch, VerilogStatement as Statement};
use rust_hdl_core::prelude::*;

use crate::prim::syntax::signal;

/// The contents of a [`Rom`].
pub trait Mapping: Default {
    type Key: Synth;
    type Value: Synth;

    /// No key may appear twice.
    fn entries() -> impl Iterator<Item = (Self::Key, Self::Value)>;
}

/// Gives the value of `key` in the same cycle, or zero if `M` has no such key.
#[derive(LogicBlock, Default)]
pub struct Rom<M: Mapping> {
    pub key: Signal<In, M::Key>,
    pub value: Signal<Out, M::Value>,
    _mapping: M,
}

impl<M: Mapping> Logic for Rom<M> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.value.connect();
    }

    fn hdl(&self) -> Verilog {
        let case = |condition: String, value: M::Value| VerilogCase {
            condition,
            block: vec![Statement::Assignment(
                signal("value$next"),
                VerilogExpression::Literal(value.verilog()),
            )],
        };
        let known = M::entries().map(|(key, value)| case(key.verilog().to_string(), value));
        let others = case("default".to_owned(), M::Value::default());
        Verilog::Combinatorial(vec![Statement::Match(VerilogMatch {
            test: signal("key"),
            cases: known.chain([others]).collect(),
        })])
    }
}
