//! The columns of the table of operations.

use crate::language::Type;

/// The most operands that an operation can take.
pub const MAX_OPERANDS: usize = 3;

/// The types that an operation applies to. All of its operands have one type.
#[derive(Clone, Copy)]
pub enum Domain {
    /// Floats and integers.
    Numbers,
    Floats,
    /// C has no `fma` for `f16`, and that of `float` would round twice.
    FloatsOver16Bits,
    F32OrF64,
    OnlyF64,
    Integers,
    IntOrI64,
    Booleans,
    NumbersAndBooleans,
    /// Any type without a function, an array or a type variable in it.
    Comparable,
}

#[derive(Clone, Copy)]
pub enum ResultType {
    /// The type of the operands.
    Same,
    Bool,
    F64,
    F32,
    F16,
    F80,
    F128,
    Int,
    I64,
    I8,
    I16,
    I128,
    /// The integer as wide as a float operand, or the float as wide as an integer one.
    SameWidth,
}

/// How an operation is written in a stored program. Any of them can be called as `@name(...)`.
#[derive(Clone, Copy)]
pub enum Syntax {
    Call,
    Prefix(&'static str),
    /// The symbol and its precedence. A higher precedence binds more tightly.
    Infix(&'static str, u8),
}

/// How the Wasm backend writes an operation. In an instruction, `{from}` stands for the Wasm type
/// of the operands and `{to}` for that of the result.
#[derive(Clone, Copy)]
pub enum Wasm {
    /// An instruction, or a call to a function in `backend/wasm/runtime.wat`.
    Plain(&'static str),
    /// One instruction for floats and one for other operands.
    ByType(&'static str, &'static str),
    /// The instructions that convert between the two types. The text is the ending of one that has
    /// an integer on either side, such as `_u`.
    Convert(&'static str),
    /// A call to the host's function of the same name.
    Import,
    /// A branch that skips the second operand if the first has this value.
    SkipIf(bool),
}

impl Domain {
    pub fn contains(self, ty: &Type) -> bool {
        match self {
            Self::Numbers => ty.is_number(),
            Self::Floats => ty.is_float(),
            Self::FloatsOver16Bits => ty.is_float() && *ty != Type::F16,
            Self::F32OrF64 => matches!(ty, Type::F32 | Type::F64),
            Self::IntOrI64 => matches!(ty, Type::Int | Type::I64),
            Self::OnlyF64 => *ty == Type::F64,
            Self::Integers => ty.is_integer(),
            Self::Booleans => *ty == Type::Bool,
            Self::NumbersAndBooleans => ty.is_scalar(),
            Self::Comparable => ty.is_comparable(),
        }
    }
}

impl ResultType {
    pub fn for_operand(self, operand: &Type) -> Option<Type> {
        Some(match self {
            Self::Same => operand.clone(),
            Self::Bool => Type::Bool,
            Self::F64 => Type::F64,
            Self::F32 => Type::F32,
            Self::Int => Type::Int,
            Self::I64 => Type::I64,
            Self::F16 => Type::F16,
            Self::F80 => Type::F80,
            Self::F128 => Type::F128,
            Self::I8 => Type::I8,
            Self::I16 => Type::I16,
            Self::I128 => Type::I128,
            Self::SameWidth => Type::SCALARS.into_iter().find(|it| {
                it.is_float() != operand.is_float() && it.bit_width() == operand.bit_width()
            })?,
        })
    }
}
