//! The operators that a reduction can use.

use strum::{Display, EnumIter, EnumString};

use super::{Primitive, TypeClass};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "`NoOp` is the standard's name")]
pub enum Op {
    Sum,
    Prod,
    Min,
    Max,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
    Minloc,
    Maxloc,
    /// User operators: one that commutes, and one that does not.
    UserAdd,
    UserCompose,
    /// Of matrices only. They compare magnitudes.
    AbsMin,
    AbsMax,
    /// Of one-sided calls only.
    Replace,
    NoOp,
}

impl Op {
    /// Whether it is predefined for collectives.
    pub fn is_predefined(self) -> bool {
        !self.is_user() && !self.is_one_sided() && !matches!(self, Self::AbsMin | Self::AbsMax)
    }

    pub fn is_one_sided(self) -> bool {
        matches!(self, Self::Replace | Self::NoOp)
    }

    pub fn is_user(self) -> bool {
        matches!(self, Self::UserAdd | Self::UserCompose)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::Land | Self::Lor | Self::Lxor)
    }

    pub fn constant(self) -> String {
        format!("MPI_{}", self.to_string().to_uppercase().replace('-', "_"))
    }

    /// The table of the MPI standard's section "Predefined Reduction Operations".
    pub fn applies_to(self, primitive: Primitive) -> bool {
        use TypeClass::*;
        let class = primitive.class();
        match self {
            Self::Sum | Self::Prod => matches!(class, Signed | Unsigned | Address | Real | Complex),
            Self::Min | Self::Max => matches!(class, Signed | Unsigned | Address | Real),
            Self::Land | Self::Lor | Self::Lxor => matches!(class, Signed | Unsigned | Bool),
            Self::Band | Self::Bor | Self::Bxor => {
                matches!(class, Signed | Unsigned | Address | Byte)
            }
            Self::Minloc | Self::Maxloc => matches!(class, IntPair | RealPair),
            // They can give any bit pattern, and not all are valid in a bool or a long double.
            Self::UserAdd | Self::UserCompose => class != Bool && primitive.width() <= 8,
            Self::AbsMin | Self::AbsMax => primitive.blas_letter().is_some(),
            Self::Replace | Self::NoOp => true,
        }
    }
}
