//! Constants: ordinary ones, and those at the edges of each type and of each conversion.

use super::Generator;
use crate::language::{Expr, Scalar, Type};

/// The values at which identities such as `x * 0 = 0` fail. A value is repeated to be drawn more
/// often. Every list of floats is used with both signs.
const IDENTITY_BREAKERS: [f64; 8] = [0.0, 0.0, 0.0, 1.0, f64::INFINITY, f64::NAN, f64::NAN, 2.0];

const ROUNDING_EDGES: [f64; 8] =
    [0.5, 1.5, 2.5, 0.25, 0.49999999999999994, 0.4999999701976776, 8388609.0, 4503599627370497.0];

const CONVERSION_EDGES: [f64; 14] = [
    0.9999999999999999,
    16777217.0,
    2147483520.0,
    2147483647.5,
    2147483648.0,
    4294967040.0,
    4294967295.5,
    4294967296.0,
    9007199254740992.0,
    9223372036854774784.0,
    9223372036854775808.0,
    18446742974197923840.0,
    18446744073709549568.0,
    // Halfway between two f32 values.
    1.0000000596046448,
];

const RANGE_EDGES: [f64; 10] = [
    5e-324,
    2.225073858507201e-308,
    f64::MIN_POSITIVE,
    f64::EPSILON,
    f64::MAX,
    1.401298464324817e-45,
    f32::MIN_POSITIVE as f64,
    f32::EPSILON as f64,
    f32::MAX as f64,
    3.4028235677973366e38,
];

const INT_EDGES: [i64; 8] = [0, 0, 0, 1, -1, (1 << 24) + 1, i32::MAX as i64, i32::MIN as i64];

/// The last three round wrongly if a conversion goes through f64 or drops the lowest bit.
const I64_EDGES: [i64; 7] = [
    i64::MAX,
    i64::MIN,
    1 << 32,
    (1 << 53) + 1,
    (1 << 60) + (1 << 36) + 1,
    i64::MIN + (1 << 10) + 1,
    i64::MIN + (1 << 39) + 1,
];

impl Generator<'_, '_> {
    /// A literal or an `@input`, with a chance of `special` percent of being an edge value.
    pub(super) fn constant(&mut self, ty: &Type, special: u8) -> Expr {
        let scalar = self.scalar(ty, special);
        if self.choices.chance(55) { Expr::input(scalar) } else { Expr::literal(scalar) }
    }

    pub(super) fn scalar(&mut self, ty: &Type, special: u8) -> Scalar {
        match ty {
            Type::Bool => Scalar::Bool(self.choices.chance(50)),
            _ if self.choices.chance(special) => self.special(ty),
            _ => self.ordinary(ty),
        }
    }

    /// A float of ordinary size with a random mantissa, so that arithmetic on it has to round.
    pub(super) fn inexact(&mut self, ty: &Type) -> Scalar {
        let magnitude = self.mantissa() * 2f64.powi(self.choices.below(8) as i32 - 2);
        Scalar::near(ty, if self.choices.chance(30) { -magnitude } else { magnitude })
    }

    /// From 1 up to 2.
    fn mantissa(&mut self) -> f64 {
        f64::from_bits(1f64.to_bits() | self.choices.bits() >> 12)
    }

    fn special(&mut self, ty: &Type) -> Scalar {
        match ty {
            Type::I64 if self.choices.chance(60) => Scalar::I64(*self.choices.pick(&I64_EDGES)),
            Type::Int | Type::I64 => Scalar::from_bits(ty, *self.choices.pick(&INT_EDGES) as u64),
            _ => {
                let lists: [(u8, &[f64]); 4] = [
                    (6, &IDENTITY_BREAKERS),
                    (1, &ROUNDING_EDGES),
                    (1, &CONVERSION_EDGES),
                    (1, &RANGE_EDGES),
                ];
                let list = self.choices.weighted(&lists);
                let magnitude = *self.choices.pick(list);
                Scalar::near(ty, if self.choices.chance(40) { -magnitude } else { magnitude })
            }
        }
    }

    fn ordinary(&mut self, ty: &Type) -> Scalar {
        let small = 1.0 + self.choices.below(40) as f64;
        let magnitude = match self.choices.below(8) {
            7 if ty.is_integer() => return Scalar::from_bits(ty, self.choices.bits()),
            _ if ty.is_integer() => small,
            0..=2 => small / 4.0,
            3..=5 => small / 10.0,
            6 => self.mantissa(),
            _ => self.mantissa() * 2f64.powi(self.choices.below(81) as i32 - 40),
        };
        Scalar::near(ty, if self.choices.chance(30) { -magnitude } else { magnitude })
    }
}
