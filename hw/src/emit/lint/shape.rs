//! An expression's widths, as Rust sees them and as Verilog does, and the range of its value.

use rust_hdl_core::ast::{
    VerilogExpression as Expression, VerilogOp as Binary, VerilogOpUnary as Unary,
};

use super::{Linter, text};
use crate::emit::{Net, lower};

/// The width of a Verilog number that states none.
pub(super) const INTEGER_WIDTH: usize = 32;

/// rust-hdl multiplies only `Bits<16>`. Any other product is one of integers.
pub(super) const FACTOR_WIDTH: usize = 16;

/// What is known of an expression apart from its surroundings.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub verilog_width: usize,
    /// Where Rust wraps it. An integer has none: it takes the type of the other operand.
    pub rust_width: Option<usize>,
    /// Bounds on its value before any wrap. `u128::MAX` stands for all larger values too.
    least: u128,
    pub most: u128,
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

    pub fn exceeds(self, width: usize) -> bool {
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

pub(super) fn ones(width: usize) -> u128 {
    match width {
        0..128 => (1 << width) - 1,
        _ => u128::MAX,
    }
}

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
    pub(super) fn net(&self, name: &str) -> Option<(&Net, usize)> {
        let name: String = name.split_whitespace().collect();
        let (root, path) = (name.split_once("$val()"))
            .or_else(|| name.split_once("$next$"))
            .unwrap_or((name.trim_end_matches("$next"), ""));
        let net = self.module.net(root)?;
        let (_, width) = net.field(path.split('$').filter(|field| !field.is_empty()))?;
        Some((net, width))
    }
}
