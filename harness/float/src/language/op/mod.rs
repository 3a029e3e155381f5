//! The built-in operations.

mod row;
mod table;

use std::str::FromStr;

pub use self::row::{MAX_OPERANDS, Syntax, Wasm};
pub use self::table::{Class, Op};
use super::{Expr, Scalar, Type};

impl Op {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.iter().copied()
    }

    pub fn of_class(class: Class) -> impl Iterator<Item = Self> {
        Self::all().filter(move |op| op.class() == class)
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn arity(self) -> usize {
        self.row().arity
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    /// The operator, if it has one.
    pub fn symbol(self) -> Option<&'static str> {
        match self.row().syntax {
            Syntax::Prefix(symbol) | Syntax::Infix(symbol, _) => Some(symbol),
            Syntax::Call => None,
        }
    }

    /// The type of the result, if the operation applies to operands of this type. On vectors it
    /// applies to each lane, and a comparison gives a mask.
    pub fn result(self, operand: &Type) -> Option<Type> {
        let row = self.row();
        if let Type::Vector(lane, count) = operand {
            return match self.result(lane).filter(|_| row.class != Class::Transcendental)? {
                Type::Bool => operand.mask(),
                lane => lane.times(usize::from(*count)),
            };
        }
        if !row.domain.contains(operand) {
            return None;
        }
        // No conversion goes from a type to itself.
        let result = row.result.for_operand(operand)?;
        (row.class != Class::Conversion || result != *operand).then_some(result)
    }

    /// The plain conversion between two types, which reads an integer as signed.
    pub fn conversion(from: &Type, to: &Type) -> Option<Self> {
        let is_plain = |op: &Self| matches!(op.row().wasm, Wasm::Convert("_s"));
        Self::all().filter(is_plain).find(|op| op.result(from).as_ref() == Some(to))
    }

    /// The operation on run-time operands of type `ty`, which are all 1.
    pub fn example(self, ty: &Type) -> Expr {
        Expr::op(self, vec![Expr::input(Scalar::near(ty, 1.0)); self.arity()])
    }

    /// The scalar types that the operation applies to.
    pub fn scalar_types(self) -> impl Iterator<Item = Type> {
        Type::SCALARS.into_iter().filter(move |ty| self.result(ty).is_some())
    }
}

impl FromStr for Op {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        Self::all().find(|op| op.name() == name).ok_or(())
    }
}
