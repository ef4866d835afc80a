//! Finds code whose Verilog means something other than its Rust.
//!
//! rust-hdl prints an expression almost token for token. But Rust wraps each result at the width
//! of its type, while Verilog works at the width of the widest operand, and its literals have 32
//! bits. The lint follows both readings and reports where they part.
//!
//! The syntax tree does not show `.index()` or `.to_bits()`. So a sum of indices is taken for a sum
//! of `Bits`, and a `.to_bits()` that narrows goes unseen. Nor does it show `..=`, which loses its
//! last turn: the tests look for that in the source.

mod expression;
mod shape;
mod text;

use std::fmt;

use ast::{
    VerilogBlockOrConditional as Otherwise, VerilogExpression as Expression,
    VerilogStatement as Statement,
};
use rust_hdl_core::prelude::*;

use super::Module;

/// A way in which the Verilog departs from the Rust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    Precedence,
    NoWrap,
    ProductCut,
    WidenedAll,
    OffsetCut,
    PastTop,
    ConditionalJoin,
    OnlyConstants,
}

impl Hazard {
    fn advice(self) -> &'static str {
        match self {
            Self::Precedence => "needs parentheses, or Verilog compares first",
            Self::NoWrap => "is widened before it is worked out: store it in a `Local` first",
            Self::ProductCut => "loses its upper bits: store it in a 32-bit `Local` first",
            Self::WidenedAll => "gains zeros before `.all()`: store it in a `Local` first",
            Self::OffsetCut => "is cut to the width of its operands: write `n.index() * 8`",
            Self::PastTop => "can reach past the top bit: write `bit_cast(x >> n)`",
            Self::ConditionalJoin => "is joined whatever the condition: assign its signals instead",
            Self::OnlyConstants => "may never be set: assign it in a block that reads a signal",
        }
    }
}

/// One hazard, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The names of the fields that lead to the block, joined by dots.
    pub module: String,
    pub expression: String,
    pub hazard: Hazard,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = self.hazard.advice();
        write!(formatter, "{}: `{}` {advice}", self.module, self.expression)
    }
}

/// Checks `top` and every block within it.
pub fn check(top: &Module) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut unvisited = vec![(top.name.clone(), top)];
    while let Some((path, module)) = unvisited.pop() {
        for child in &module.children {
            unvisited.push((format!("{path}.{}", child.name), child));
        }
        findings.extend(hazards(module).into_iter().map(|(hazard, text)| Finding {
            module: path.clone(),
            expression: text,
            hazard,
        }));
    }
    findings.sort();
    findings.dedup();
    findings
}

fn hazards(module: &Module) -> Vec<(Hazard, String)> {
    let mut linter = Linter {
        module,
        loops: Vec::new(),
        reads_a_signal: false,
        first_target: None,
        hazards: Vec::new(),
    };
    if let Verilog::Combinatorial(statements) = &module.code {
        linter.block(statements, false);
    }
    if let (Some(target), false) = (linter.first_target, linter.reads_a_signal) {
        linter.report(Hazard::OnlyConstants, target);
    }
    linter.hazards
}

struct Linter<'a> {
    module: &'a Module,
    /// The index of each loop around the present statement, and its value in this turn.
    loops: Vec<(&'a str, usize)>,
    reads_a_signal: bool,
    first_target: Option<&'a Expression>,
    hazards: Vec<(Hazard, String)>,
}

impl<'a> Linter<'a> {
    fn report(&mut self, hazard: Hazard, expression: &Expression) {
        self.hazards.push((hazard, text::of(expression)));
    }

    fn block(&mut self, statements: &'a [Statement], conditional: bool) {
        for statement in statements {
            self.statement(statement, conditional);
        }
    }

    fn statement(&mut self, statement: &'a Statement, conditional: bool) {
        match statement {
            // The emitter turns this into a join.
            Statement::Assignment(Expression::Signal(name), _) if name.ends_with("clock$next") => {
                self.join(name, conditional);
            }
            Statement::Assignment(target, value) => {
                self.first_target.get_or_insert(target);
                self.evaluate(value, self.shape(target).verilog_width);
            }
            Statement::SliceAssignment {
                base,
                width,
                replacement,
                ..
            } => {
                self.first_target.get_or_insert(base);
                self.evaluate(replacement, *width);
            }
            Statement::If(branch) => {
                self.require_exact(&branch.test, 0);
                self.block(&branch.then, true);
                match &branch.otherwise {
                    Otherwise::Block(statements) => self.block(statements, true),
                    Otherwise::Conditional(next) => self.statement(next, true),
                    Otherwise::None => {}
                }
            }
            Statement::Match(selection) => {
                self.require_exact(&selection.test, shape::INTEGER_WIDTH);
                for case in &selection.cases {
                    self.block(&case.block, true);
                }
            }
            Statement::Loop(repeated) => {
                for turn in repeated.from.as_usize()..repeated.to.as_usize() {
                    self.loops.push((&repeated.index, turn));
                    self.block(&repeated.block, conditional);
                    self.loops.pop();
                }
            }
            Statement::Link(links) => {
                use ast::VerilogLink::{Backward, Bidirectional, Forward};
                for Forward(link) | Backward(link) | Bidirectional(link) in links {
                    self.join(&link.owner_name, conditional);
                }
            }
            Statement::Macro(statements) => self.block(statements, conditional),
            Statement::Comment(_) => {}
        }
    }

    fn join(&mut self, port: &str, conditional: bool) {
        if conditional {
            let port = text::name(port);
            self.hazards.push((Hazard::ConditionalJoin, port));
        }
    }
}
