//! Finds where the two readings of an expression part.

use rust_hdl_core::ast::{
    VerilogExpression as Expression, VerilogOp as Binary, VerilogOpUnary as Unary,
};
use rust_hdl_core::prelude::AtomKind;

use super::shape::{FACTOR_WIDTH, INTEGER_WIDTH, ones};
use super::{Hazard, Linter};

/// The part of an expression that makes its upper bits differ between the two readings. That does
/// no harm until something looks at those bits.
type Taint<'e> = Option<(Hazard, &'e Expression)>;

impl Linter<'_> {
    /// Checks an expression all of whose bits matter, beside operands of width `context`.
    pub(super) fn require_exact(&mut self, expression: &Expression, context: usize) {
        if let Some((hazard, cause)) = self.evaluate(expression, context) {
            self.report(hazard, cause);
        }
    }

    /// Checks an expression that Verilog works out at a width of at least `context`.
    pub(super) fn evaluate<'e>(&mut self, expression: &'e Expression, context: usize) -> Taint<'e> {
        let shape = self.shape(expression);
        let context = context.max(shape.verilog_width);
        match expression {
            Expression::Signal(name) => {
                let net = self.net(name);
                self.reads_a_signal |= net.is_some_and(|(net, _)| net.kind != AtomKind::Constant);
            }
            Expression::Literal(_) => {}
            Expression::Paren(inner) => return self.evaluate(inner, context),
            Expression::Cast(inner, width) => {
                self.operand(inner, Some(*width), context);
            }
            Expression::Binary(left, operator, right) => {
                let taint = self.binary(expression, (left, operator, right), context);
                return taint.filter(|_| shape.rust_width.is_some());
            }
            Expression::Unary(Unary::Not | Unary::Neg, inner) => {
                self.evaluate(inner, context);
                // `~|x` and its like are single operators, and give one bit.
                let reduces = matches!(
                    **inner,
                    Expression::Unary(Unary::Any | Unary::All | Unary::Xor, _)
                );
                if !reduces && shape.rust_width.is_some_and(|width| width < context) {
                    return Some((Hazard::NoWrap, expression));
                }
            }
            Expression::Unary(Unary::All, inner) => {
                let operand = self.shape(inner);
                if (operand.rust_width).is_some_and(|width| width < operand.verilog_width) {
                    self.report(Hazard::WidenedAll, inner);
                }
                self.evaluate(inner, 0);
            }
            Expression::Unary(_, inner)
            | Expression::Signed(inner)
            | Expression::Unsigned(inner) => self.require_exact(inner, 0),
            Expression::Index(base, offset) => self.selection(expression, base, 1, offset),
            Expression::Slice(base, width, offset) => {
                self.selection(expression, base, *width, offset);
            }
            Expression::IndexReplace(base, offset, value) => {
                self.offset(offset);
                self.require_exact(value, context);
                return self.evaluate(base, context);
            }
        }
        None
    }

    fn binary<'e>(
        &mut self,
        whole: &'e Expression,
        (left, operator, right): (&'e Expression, &Binary, &'e Expression),
        context: usize,
    ) -> Taint<'e> {
        let shape = self.shape(whole);
        let spills =
            (shape.rust_width).is_some_and(|width| width < context && shape.exceeds(width));
        let overflow = spills.then_some((Hazard::NoWrap, whole));
        match operator {
            Binary::LogicalAnd | Binary::LogicalOr => {
                self.require_exact(left, 0);
                self.require_exact(right, 0);
                None
            }
            Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge => {
                self.comparison(left, right);
                None
            }
            Binary::Shl => {
                self.require_exact(right, 0);
                self.evaluate(left, context).or(overflow)
            }
            Binary::Shr => {
                self.require_exact(right, 0);
                self.require_exact(left, context);
                None
            }
            Binary::Mul => {
                self.operand(left, shape.rust_width, context);
                self.operand(right, shape.rust_width, context);
                let cut = context < 2 * FACTOR_WIDTH && shape.exceeds(context);
                cut.then_some((Hazard::ProductCut, whole))
            }
            Binary::Add | Binary::Sub | Binary::BitOr | Binary::BitXor | Binary::BitAnd => {
                let left = self.operand(left, shape.rust_width, context);
                let right = self.operand(right, shape.rust_width, context);
                match operator {
                    Binary::BitAnd => left.and(right),
                    Binary::BitOr | Binary::BitXor => left.or(right),
                    _ => left.or(right).or(overflow),
                }
            }
        }
    }

    /// An operand that is narrower than the result must bring no stray bits into it.
    fn operand<'e>(
        &mut self,
        it: &'e Expression,
        result: Option<usize>,
        context: usize,
    ) -> Taint<'e> {
        if self.shape(it).rust_width < result {
            self.require_exact(it, context);
            return None;
        }
        self.evaluate(it, context)
    }

    fn comparison(&mut self, left: &Expression, right: &Expression) {
        let context = (self.shape(left).verilog_width).max(self.shape(right).verilog_width);
        for side in [left, right] {
            if let Expression::Binary(_, Binary::BitAnd | Binary::BitOr | Binary::BitXor, _) = side
            {
                self.report(Hazard::Precedence, side);
            }
            self.require_exact(side, context);
        }
    }

    fn selection(
        &mut self,
        whole: &Expression,
        base: &Expression,
        width: usize,
        offset: &Expression,
    ) {
        self.evaluate(base, 0);
        let end = self.offset(offset).saturating_add(width as u128);
        if end > self.shape(base).verilog_width as u128 {
            self.report(Hazard::PastTop, whole);
        }
    }

    /// Checks an offset, which in Rust is a `usize`, and returns the largest that it can be.
    fn offset(&mut self, offset: &Expression) -> u128 {
        let shape = self.shape(offset);
        // Only `(a + b).index()` leaves parentheses round the whole, and there Rust wraps too.
        if let Expression::Paren(_) = offset {
            self.require_exact(offset, 0);
        } else {
            self.evaluate(offset, 0);
            if shape.verilog_width < INTEGER_WIDTH && shape.exceeds(shape.verilog_width) {
                self.report(Hazard::OffsetCut, offset);
            }
        }
        shape.most.min(ones(shape.verilog_width))
    }
}
