//! The built-in operations and their types.

use strum::{EnumIter, EnumString, IntoStaticStr};

use super::Type;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// Ties go to even.
    Nearest,
    /// Ties go away from zero.
    Round,
    Copysign,
    /// C's `fmin`: a NaN loses, and the order of the two zeros is open.
    Min,
    Max,
    /// Wasm's `min`: a NaN wins, and -0 is below +0.
    Minimum,
    Maximum,
    Sin,
    Cos,
    Tan,
    Exp,
    Log,
    Pow,
    Atan2,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Not,
    And,
    Or,
    BitAnd,
    BitOr,
    BitXor,
    ToF64,
    ToF32,
    ToInt,
    ToI64,
    /// Reads its integer operand as unsigned.
    UnsignedToF64,
    UnsignedToF32,
    /// Gives the bits of an unsigned integer.
    ToUnsignedInt,
    ToUnsignedI64,
    /// A bit cast between a float and the integer of its width, in either direction.
    Bits,
}

use Op::*;

/// The infix operators, with how tightly each binds.
pub const INFIX: [(Op, &str, u8); 13] = [
    (Or, "||", 1),
    (And, "&&", 2),
    (Eq, "==", 3),
    (Ne, "!=", 3),
    (Lt, "<", 3),
    (Le, "<=", 3),
    (Gt, ">", 3),
    (Ge, ">=", 3),
    (Add, "+", 4),
    (Sub, "-", 4),
    (Mul, "*", 5),
    (Div, "/", 5),
    (Rem, "%", 5),
];

impl Op {
    pub const COMPARISONS: [Self; 6] = [Eq, Ne, Lt, Le, Gt, Ge];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn symbol(self) -> Option<&'static str> {
        match self {
            Neg => Some("-"),
            Not => Some("!"),
            _ => INFIX.iter().find(|(op, ..)| *op == self).map(|(_, symbol, _)| *symbol),
        }
    }

    pub fn arity(self) -> usize {
        let unary = (Neg..=Round).contains(&self) || (Sin..=Log).contains(&self);
        if unary || self == Not || self.is_conversion() { 1 } else { 2 }
    }

    pub fn is_comparison(self) -> bool {
        (Eq..=Ge).contains(&self)
    }

    pub fn is_conversion(self) -> bool {
        self >= ToF64
    }

    /// Whether the answer depends on the maths library.
    pub fn is_transcendental(self) -> bool {
        (Sin..=Atan2).contains(&self)
    }

    /// The type of the result. All operands have one type.
    pub fn result(self, operand: &Type) -> Option<Type> {
        let (float, integer) = (operand.is_float(), operand.is_integer());
        let (applies, result) = match self {
            Add | Sub | Mul | Div | Neg => (float || integer, operand),
            Rem | BitAnd | BitOr | BitXor => (integer, operand),
            Not | And | Or => (*operand == Type::Bool, operand),
            ToF64 => (integer || *operand == Type::F32, &Type::F64),
            ToF32 => (integer || *operand == Type::F64, &Type::F32),
            ToInt => (float || *operand == Type::Bool, &Type::Int),
            ToUnsignedInt => (float, &Type::Int),
            ToI64 | ToUnsignedI64 => (float, &Type::I64),
            UnsignedToF64 => (integer, &Type::F64),
            UnsignedToF32 => (integer, &Type::F32),
            Bits => match operand {
                Type::F64 => (true, &Type::I64),
                Type::F32 => (true, &Type::Int),
                Type::I64 => (true, &Type::F64),
                _ => (integer, &Type::F32),
            },
            _ if self.is_comparison() => (operand.is_comparable(), &Type::Bool),
            _ if self.is_transcendental() => (*operand == Type::F64, operand),
            _ => (float, operand),
        };
        applies.then(|| result.clone())
    }
}
