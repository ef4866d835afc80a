//! Shows an expression much as it was written, for messages.

use rust_hdl_core::ast::{
    VerilogExpression as Expression, VerilogLiteral, VerilogOp as Binary, VerilogOpUnary as Unary,
};

pub(super) fn of(expression: &Expression) -> String {
    match expression {
        Expression::Signal(signal) => name(signal),
        Expression::Literal(value) => literal(value).1.to_string(),
        Expression::Cast(inner, width) => format!("bit_cast::<{width}, _>({})", of(inner)),
        Expression::Signed(inner) => format!("signed_cast({})", of(inner)),
        Expression::Unsigned(inner) => format!("unsigned_cast({})", of(inner)),
        Expression::Paren(inner) => format!("({})", of(inner)),
        Expression::Binary(left, operator, right) => {
            format!("{} {} {}", of(left), symbol(operator), of(right))
        }
        Expression::Unary(Unary::Not, inner) => format!("!{}", of(inner)),
        Expression::Unary(Unary::Neg, inner) => format!("-{}", of(inner)),
        Expression::Unary(Unary::All, inner) => format!("{}.all()", of(inner)),
        Expression::Unary(Unary::Any, inner) => format!("{}.any()", of(inner)),
        Expression::Unary(Unary::Xor, inner) => format!("{}.xor()", of(inner)),
        Expression::Index(base, index) => format!("{}.get_bit({})", of(base), of(index)),
        Expression::Slice(base, width, offset) => {
            format!("{}.get_bits::<{width}>({})", of(base), of(offset))
        }
        Expression::IndexReplace(base, index, value) => {
            format!("{}.replace_bit({}, {})", of(base), of(index), of(value))
        }
    }
}

pub(super) fn name(signal: &str) -> String {
    let parts = signal.split('$').map(str::trim);
    let parts: Vec<_> = parts.filter(|it| !["next", "val()"].contains(it)).collect();
    parts.join(".")
}

/// A literal's width and value, which it shows only as text. A wider value counts as all ones.
pub(super) fn literal(literal: &VerilogLiteral) -> (usize, u128) {
    let text = format!("{literal:x}");
    let (width, digits) = text.split_once("'h").expect("a hexadecimal literal");
    (
        width.parse().expect("a literal starts with its width"),
        u128::from_str_radix(digits, 16).unwrap_or(u128::MAX),
    )
}

fn symbol(operator: &Binary) -> &'static str {
    match operator {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::LogicalAnd => "&&",
        Binary::LogicalOr => "||",
        Binary::BitXor => "^",
        Binary::BitAnd => "&",
        Binary::BitOr => "|",
        Binary::Shl => "<<",
        Binary::Shr => ">>",
        Binary::Eq => "==",
        Binary::Lt => "<",
        Binary::Le => "<=",
        Binary::Ne => "!=",
        Binary::Ge => ">=",
        Binary::Gt => ">",
    }
}
