//! Scalars: what a literal holds and what a program prints.

use std::fmt;
use std::str::FromStr;

use strum::{EnumIter, IntoStaticStr};

use super::Type;

/// Equality is by bits, with all NaNs equal.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    F64(f64),
    F32(f32),
    Int(i32),
    I64(i64),
    Bool(bool),
}

impl Scalar {
    /// The value of a scalar type that is nearest to `number`.
    pub fn near(ty: &Type, number: f64) -> Self {
        match ty {
            Type::F32 => Self::F32(number as f32),
            Type::Int => Self::Int(number as i32),
            Type::I64 => Self::I64(number as i64),
            Type::Bool => Self::Bool(number != 0.0),
            _ => Self::F64(number),
        }
    }

    pub fn from_bits(ty: &Type, bits: u64) -> Self {
        match ty {
            Type::F32 => Self::F32(f32::from_bits(bits as u32)),
            Type::Int => Self::Int(bits as i32),
            Type::I64 => Self::I64(bits as i64),
            Type::Bool => Self::Bool(bits != 0),
            _ => Self::F64(f64::from_bits(bits)),
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::F64(_) => Type::F64,
            Self::F32(_) => Type::F32,
            Self::Int(_) => Type::Int,
            Self::I64(_) => Type::I64,
            Self::Bool(_) => Type::Bool,
        }
    }

    /// The bit pattern, extended with zeros.
    pub fn bits(self) -> u64 {
        match self {
            Self::F64(x) => x.to_bits(),
            Self::F32(x) => x.to_bits().into(),
            Self::Int(n) => (n as u32).into(),
            Self::I64(n) => n as u64,
            Self::Bool(b) => b.into(),
        }
    }

    /// The value as an f64, which is exact except for `i64` values past 2^53.
    pub fn number(self) -> f64 {
        match self {
            Self::F64(x) => x,
            Self::F32(x) => x.into(),
            _ => self.integer() as f64,
        }
    }

    pub fn integer(self) -> i64 {
        if let Self::Int(n) = self { n.into() } else { self.bits() as i64 }
    }

    pub fn is_nan(self) -> bool {
        self.number().is_nan()
    }

    pub fn is_finite_nonzero(self) -> bool {
        self.number().is_finite() && self.number() != 0.0
    }

    pub fn class(self) -> ValueClass {
        let number = self.number();
        match self {
            Self::Bool(_) => ValueClass::Boolean,
            Self::F64(x) if x.is_subnormal() => ValueClass::Subnormal,
            Self::F32(x) if x.is_subnormal() => ValueClass::Subnormal,
            _ if number.is_nan() => ValueClass::Nan,
            _ if number.is_infinite() => ValueClass::Infinite,
            _ if number == 0.0 && number.is_sign_negative() => ValueClass::MinusZero,
            _ if number == 0.0 => ValueClass::Zero,
            _ if number.abs() >= 16_777_216.0 => ValueClass::Large,
            _ if number < 0.0 => ValueClass::Negative,
            _ => ValueClass::Positive,
        }
    }
}

/// The kinds of value that a trigger tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum ValueClass {
    Positive,
    Negative,
    Zero,
    MinusZero,
    Subnormal,
    /// At least 2^24 in magnitude, where an f32 can no longer hold every integer.
    Large,
    Infinite,
    Nan,
    Boolean,
}

impl ValueClass {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.ty() == other.ty() && (self.bits() == other.bits() || self.is_nan() && other.is_nan())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::F64(x) if x.is_nan() => f.write_str("nan"),
            Self::F32(x) if x.is_nan() => f.write_str("nan_f32"),
            Self::F64(x) => write!(f, "{x:?}"),
            Self::F32(x) => write!(f, "{x:?}_f32"),
            Self::Int(n) => write!(f, "{n}"),
            Self::I64(n) => write!(f, "{n}_i64"),
            Self::Bool(b) => write!(f, "{b}"),
        }
    }
}

impl FromStr for Scalar {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let digits = text.trim_start_matches('-');
        let number = digits.split('_').next().unwrap_or_default();
        let is_number =
            number.starts_with(|c: char| c.is_ascii_digit()) || ["inf", "nan"].contains(&number);
        let scalar = match text.split_once('_') {
            _ if !is_number => text.parse().ok().map(Self::Bool),
            Some((number, "f32")) => number.parse().ok().map(Self::F32),
            Some((number, "i64")) => number.parse().ok().map(Self::I64),
            Some(_) => None,
            None if digits.bytes().all(|c| c.is_ascii_digit()) => text.parse().ok().map(Self::Int),
            None => text.parse().ok().map(Self::F64),
        };
        scalar.ok_or(())
    }
}
