//! Scalars: what a literal holds and what a program prints.
//!
//! A NaN with a payload is *exact*: its sign and payload are specified. Any other NaN stands for
//! every NaN. Arithmetic gives only the second kind.

use std::fmt;
use std::str::FromStr;

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float, FloatConvert};
use strum::{EnumIter, IntoStaticStr};

use super::Type;
use super::software::with_format;

/// Equality is by bits, with all NaNs equal. The floats that Rust lacks are held as their bits.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    F64(f64),
    F32(f32),
    F16(u16),
    F80(u128),
    F128(u128),
    Int(i32),
    I64(i64),
    I8(i8),
    I16(i16),
    I128(i128),
    Bool(bool),
}

impl Scalar {
    /// The value of a scalar type that is nearest to `number`.
    pub fn near(ty: &Type, number: f64) -> Self {
        let number = if number.is_nan() { f64::NAN } else { number };
        match ty {
            Type::F32 => Self::F32(number as f32),
            Type::F16 | Type::F80 | Type::F128 => Self::rounded(ty, Self::F64(number).quad()),
            Type::Int => Self::Int(number as i32),
            Type::I64 => Self::I64(number as i64),
            Type::I8 => Self::I8(number as i8),
            Type::I16 => Self::I16(number as i16),
            Type::I128 => Self::I128(number as i128),
            Type::Bool => Self::Bool(number != 0.0),
            _ => Self::F64(number),
        }
    }

    /// The float of type `ty` that is nearest to `number`.
    pub fn rounded(ty: &Type, number: Quad) -> Self {
        let bits = with_format!(ty, F => {
            let converted: F = number.convert(&mut false).value;
            if number.is_nan() { F::NAN.to_bits() } else { converted.to_bits() }
        });
        Self::from_bits(ty, bits)
    }

    /// The integer of type `ty` with this value, if it fits.
    pub fn from_integer(ty: &Type, integer: i128) -> Option<Self> {
        Some(Self::from_bits(ty, integer as u128)).filter(|it| it.integer() == integer)
    }

    /// Ignores the bits past the type's width.
    pub fn from_bits(ty: &Type, bits: u128) -> Self {
        match ty {
            Type::F32 => Self::F32(f32::from_bits(bits as u32)),
            Type::F16 => Self::F16(bits as u16),
            Type::F80 => Self::F80(bits & ((1 << 80) - 1)),
            Type::F128 => Self::F128(bits),
            Type::Int => Self::Int(bits as i32),
            Type::I64 => Self::I64(bits as i64),
            Type::I8 => Self::I8(bits as i8),
            Type::I16 => Self::I16(bits as i16),
            Type::I128 => Self::I128(bits as i128),
            Type::Bool => Self::Bool(bits != 0),
            _ => Self::F64(f64::from_bits(bits as u64)),
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Self::F64(_) => Type::F64,
            Self::F32(_) => Type::F32,
            Self::F16(_) => Type::F16,
            Self::F80(_) => Type::F80,
            Self::F128(_) => Type::F128,
            Self::Int(_) => Type::Int,
            Self::I64(_) => Type::I64,
            Self::I8(_) => Type::I8,
            Self::I16(_) => Type::I16,
            Self::I128(_) => Type::I128,
            Self::Bool(_) => Type::Bool,
        }
    }

    /// The bit pattern, extended with zeros.
    pub fn bits(self) -> u128 {
        match self {
            Self::F64(x) => x.to_bits().into(),
            Self::F32(x) => x.to_bits().into(),
            Self::F16(bits) => bits.into(),
            Self::F80(bits) | Self::F128(bits) => bits,
            Self::Int(n) => n.cast_unsigned().into(),
            Self::I64(n) => n.cast_unsigned().into(),
            Self::I8(n) => n.cast_unsigned().into(),
            Self::I16(n) => n.cast_unsigned().into(),
            Self::I128(n) => n.cast_unsigned(),
            Self::Bool(b) => b.into(),
        }
    }

    /// A float as an f128, which holds every other float exactly.
    pub fn quad(self) -> Quad {
        with_format!(&self.ty(), F => F::from_bits(self.bits()).convert(&mut false).value)
    }

    /// The value as an f64. Wider types are rounded, but never to zero or to an infinity.
    pub fn number(self) -> f64 {
        match self {
            Self::F64(x) => x,
            Self::F32(x) => x.into(),
            Self::Int(n) => n.into(),
            Self::F16(_) | Self::F80(_) | Self::F128(_) => {
                let exact = self.quad();
                let rounded: Double = exact.convert(&mut false).value;
                let rounded = f64::from_bits(rounded.to_bits() as u64);
                match exact.is_finite_non_zero() {
                    true => rounded.abs().clamp(f64::from_bits(1), f64::MAX).copysign(rounded),
                    false => rounded,
                }
            }
            _ => self.integer() as f64,
        }
    }

    pub fn integer(self) -> i128 {
        match self {
            Self::Int(n) => n.into(),
            Self::I64(n) => n.into(),
            Self::I8(n) => n.into(),
            Self::I16(n) => n.into(),
            _ => self.bits().cast_signed(),
        }
    }

    pub fn is_nan(self) -> bool {
        match self {
            Self::F64(x) => x.is_nan(),
            Self::F32(x) => x.is_nan(),
            Self::F16(_) | Self::F80(_) | Self::F128(_) => self.quad().is_nan(),
            _ => false,
        }
    }

    /// Whether an exact NaN is quiet, and its payload. Only an f32 or an f64 can be one.
    pub fn exact_nan(self) -> Option<(bool, u128)> {
        let quiet_bit = match self {
            Self::F64(x) if x.is_nan() => 1 << 51,
            Self::F32(x) if x.is_nan() => 1 << 22,
            _ => return None,
        };
        let payload = self.bits() & (quiet_bit - 1);
        (payload != 0).then_some((self.bits() & quiet_bit != 0, payload))
    }

    pub fn is_signalling(self) -> bool {
        self.exact_nan().is_some_and(|(is_quiet, _)| !is_quiet)
    }

    /// With the NaN that stands for all in place of any NaN.
    pub fn without_payload(self) -> Self {
        if self.is_nan() { Self::near(&self.ty(), f64::NAN) } else { self }
    }

    /// A float with this sign, and all its other bits.
    pub fn with_sign(self, is_negative: bool) -> Self {
        let (ty, bits) = (self.ty(), self.bits());
        let sign = 1 << (ty.bit_width() - 1);
        Self::from_bits(&ty, if is_negative { bits | sign } else { bits & !sign })
    }

    pub fn has_sign_bit(self) -> bool {
        self.bits() >> (self.ty().bit_width() - 1) == 1
    }

    pub fn is_finite_nonzero(self) -> bool {
        self.number().is_finite() && self.number() != 0.0
    }

    pub fn class(self) -> ValueClass {
        let (ty, number) = (self.ty(), self.number());
        let is_subnormal = || with_format!(&ty, F => F::from_bits(self.bits()).is_denormal());
        match self {
            Self::Bool(_) => ValueClass::Boolean,
            _ if number.is_nan() => ValueClass::Nan,
            _ if number.is_infinite() => ValueClass::Infinite,
            _ if number == 0.0 && number.is_sign_negative() => ValueClass::MinusZero,
            _ if number == 0.0 => ValueClass::Zero,
            _ if number.abs() < 1e-4 && is_subnormal() => ValueClass::Subnormal,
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
        let ty = self.ty();
        let is_an_f64_too = || Self::near(&ty, self.number()) == *self;
        match *self {
            _ if self.exact_nan().is_some() => write!(f, "{:#x}_{ty}", self.bits()),
            Self::F64(x) if x.is_nan() => f.write_str("nan"),
            _ if self.is_nan() => write!(f, "nan_{ty}"),
            Self::F64(x) => write!(f, "{x:?}"),
            Self::F32(x) => write!(f, "{x:?}_f32"),
            Self::Int(n) => write!(f, "{n}"),
            Self::Bool(b) => write!(f, "{b}"),
            _ if ty.is_integer() => write!(f, "{}_{ty}", self.integer()),
            _ if is_an_f64_too() => write!(f, "{:?}_{ty}", self.number()),
            _ => write!(f, "{:#x}_{ty}", self.bits()),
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
            Some((number, suffix)) => with_suffix(number, suffix),
            None if digits.bytes().all(|c| c.is_ascii_digit()) => text.parse().ok().map(Self::Int),
            None => text.parse().ok().map(Self::F64),
        };
        scalar.ok_or(())
    }
}

/// A float is written as its bits, or as a decimal. A decimal for a type that Rust lacks is read as
/// an f64 first.
fn with_suffix(number: &str, suffix: &str) -> Option<Scalar> {
    let ty = Type::SCALARS.into_iter().find(|ty| ty.sort().name() == suffix)?;
    match (number.strip_prefix("0x"), &ty) {
        (Some(hex), _) if ty.is_float() => {
            let bits = u128::from_str_radix(hex, 16).ok()?;
            let scalar = Scalar::from_bits(&ty, bits);
            // An f80 has bit patterns that are no number, and those do not survive a conversion.
            let is_proper = scalar.exact_nan().is_some()
                || !scalar.is_nan() && Scalar::rounded(&ty, scalar.quad()).bits() == bits;
            (scalar.bits() == bits && is_proper).then_some(scalar)
        }
        (_, Type::F64 | Type::Int | Type::Bool) => None,
        (_, Type::F32) => number.parse().ok().map(Scalar::F32),
        _ if ty.is_float() => number.parse().ok().map(|number| Scalar::near(&ty, number)),
        _ => Scalar::from_integer(&ty, number.parse().ok()?),
    }
}
