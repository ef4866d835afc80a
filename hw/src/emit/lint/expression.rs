//! Follows an expression's widths, as Rust sees them and as Verilog does.

use rust_hdl_core::ast::{
    VerilogExpression as Expression, VerilogOp as Binary, VerilogOpUnary as Unary,
};
use rust_hdl_core::prelude::AtomKind;

use super::{Hazard, Linter, text};
use crate::emit::{Net, lower};

/// The width of a Verilog number that states none.
pub(super) const INTEGER_WIDTH: usize = 32;

/// rust-hdl multiplies only `Bits<16>`. Any other product is one of integers.
const FACTOR_WIDTH: usize = 16;

/// What is known of an expression apart from its surroundings.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub verilog_width: usize,
    /// Where Rust wraps it. An integer has none: it takes the type of the other operand.
    rust_width: Option<usize>,
    /// Bounds on its value before any wrap. `u128::MAX` stands for all larger values too.
    least: u128,
    most: u128,
}

impl Shape {
    fn bits(width: usize) -> Self {
        Self {
            verilog_width: width,
            rust_width: Some(width),
            least: 0,
            most: ones(width),
        }
    }

    fn integer(verilog_width: usize, value: u128) -> Self {
        Self {
            verilog_width,
            rust_width: None,
            least: value,
            most: value,
        }
    }

    fn exceeds(self, width: usize) -> bool {
        self.most > ones(width) || self.most == u128::MAX
    }

    fn combine(self, operator: &Binary, right: Self) -> Self {
        let mut verilog_width = self.verilog_width.max(right.verilog_width);
        let mut rust_width = self.rust_width.max(right.rust_width);
        let shift = |amount: u128| u32::try_from(amount).unwrap_or(u32::MAX);
        let (least, most) = match operator {
            Binary::Add => (
                self.least.saturating_add(right.least),
                self.most.saturating_add(right.most),
            ),
            Binary::Sub if self.least < right.most => (0, u128::MAX),
            Binary::Sub => (self.least - right.most, self.most - right.least),
            Binary::Mul => {
                let of_bits = [self.rust_width, right.rust_width] == [Some(FACTOR_WIDTH); 2];
                rust_width = of_bits.then_some(2 * FACTOR_WIDTH);
                let least = self.least.saturating_mul(right.least);
                (least, self.most.saturating_mul(right.most))
            }
            Binary::Shl => {
                (verilog_width, rust_width) = (self.verilog_width, self.rust_width);
                let factor = 2_u128.saturating_pow(shift(right.most));
                (self.least, self.most.saturating_mul(factor))
            }
            Binary::Shr => {
                (verilog_width, rust_width) = (self.verilog_width, self.rust_width);
                let most = self.most.checked_shr(shift(right.least)).unwrap_or(0);
                (
                    0,
                    if self.most == u128::MAX {
                        self.most
                    } else {
                        most
                    },
                )
            }
            Binary::BitAnd => (0, self.most.min(right.most)),
            Binary::BitOr | Binary::BitXor => {
                let unused = (self.most | right.most).leading_zeros();
                (0, ones((u128::BITS - unused) as usize))
            }
            _ => return Self::bits(1),
        };
        Self {
            verilog_width,
            rust_width,
            least,
            most,
        }
    }
}

fn ones(width: usize) -> u128 {
    match width {
        0..128 => (1 << width) - 1,
        _ => u128::MAX,
    }
}

/// The part of an expression that makes its upper bits differ between the two readings. That does
/// no harm until something looks at those bits.
type Taint<'e> = Option<(Hazard, &'e Expression)>;

impl Linter<'_> {
    pub(super) fn shape(&self, expression: &Expression) -> Shape {
        match expression {
            Expression::Signal(name) => self.shape_of_name(name),
            Expression::Literal(literal) => {
                let (width, value) = text::literal(literal);
                Shape::integer(width, value)
            }
            Expression::Cast(inner, width) => {
                let inner = self.shape(inner);
                Shape {
                    verilog_width: inner.verilog_width.max(*width),
                    rust_width: Some(*width),
                    least: if inner.exceeds(*width) {
                        0
                    } else {
                        inner.least
                    },
                    most: inner.most.min(ones(*width)),
                }
            }
            Expression::Signed(inner) | Expression::Unsigned(inner) | Expression::Paren(inner) => {
                self.shape(inner)
            }
            Expression::Binary(left, operator, right) => {
                self.shape(left).combine(operator, self.shape(right))
            }
            Expression::Unary(Unary::Not | Unary::Neg, inner) => {
                let inner = self.shape(inner);
                let most = inner.rust_width.map_or(u128::MAX, ones);
                Shape {
                    least: 0,
                    most,
                    ..inner
                }
            }
            Expression::Unary(..) | Expression::Index(..) => Shape::bits(1),
            Expression::Slice(_, width, _) => Shape::bits(*width),
            Expression::IndexReplace(base, ..) => {
                let base = self.shape(base);
                Shape {
                    verilog_width: base.verilog_width.max(INTEGER_WIDTH),
                    ..Shape::bits(base.rust_width.unwrap_or(INTEGER_WIDTH))
                }
            }
        }
    }

    fn shape_of_name(&self, name: &str) -> Shape {
        if let Some((_, turn)) = self.loops.iter().find(|(index, _)| *index == name) {
            return Shape::integer(INTEGER_WIDTH, *turn as u128);
        }
        if let Some((_, width)) = self.net(name) {
            return Shape::bits(width);
        }
        match lower::constant(&name.replace(' ', "")) {
            Some(value) if value > u64::from(u32::MAX) => Shape::integer(64, value.into()),
            Some(value) => Shape::integer(INTEGER_WIDTH, value.into()),
            // The variant of an enum.
            None => Shape {
                rust_width: None,
                ..Shape::bits(INTEGER_WIDTH)
            },
        }
    }

    /// The net that `name` lies in, and the width of the part that it means.
    fn net(&self, name: &str) -> Option<(&Net, usize)> {
        let name: String = name.split_whitespace().collect();
        let (root, path) = (name.split_once("$val()"))
            .or_else(|| name.split_once("$next$"))
            .unwrap_or((name.trim_end_matches("$next"), ""));
        let net = self.module.net(root)?;
        let (_, width) = net.field(path.split('$').filter(|field| !field.is_empty()))?;
        Some((net, width))
    }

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
