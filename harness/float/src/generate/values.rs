//! Constants: ordinary ones, and those at the edges of each type and of each conversion.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use super::Generator;
use super::choices::Choices;
use super::edges::edges;
use crate::language::{Construct, Expr, Profile, Scalar, Type};

/// The values at which identities such as `x * 0 = 0` fail. A value is repeated to be drawn more
/// often, and each is used with both signs.
const IDENTITY_BREAKERS: [f64; 8] = [0.0, 0.0, 0.0, 1.0, f64::INFINITY, f64::NAN, f64::NAN, 2.0];

/// NaNs of each sign and kind whose bits the profile has specified.
pub fn exact_nans(ty: &Type, profile: Profile) -> Vec<Scalar> {
    if !matches!(ty, Type::F32 | Type::F64) || !profile.has(Construct::NanPayloads) {
        return Vec::new();
    }
    let with_payload = |number| Scalar::from_bits(ty, Scalar::near(ty, number).bits() | 0x123);
    let signalling = profile.has(Construct::SignallingNans).then(|| with_payload(f64::INFINITY));
    let nans = [with_payload(f64::NAN)].into_iter().chain(signalling);
    nans.flat_map(|nan| [nan.with_sign(true), nan]).collect()
}

impl Choices<'_, '_> {
    /// A number of ordinary size with random digits, so that arithmetic on it has to round.
    pub(super) fn inexact(&mut self, ty: &Type) -> Scalar {
        let digits = u128::from(self.bits()) << 64 | u128::from(self.bits()) | 1 << 127;
        let is_negative = self.chance(30);
        if ty.is_integer() {
            let magnitude = digits >> (127 - self.below(ty.bit_width() as usize - 1));
            return Scalar::from_bits(
                ty,
                if is_negative { magnitude.wrapping_neg() } else { magnitude },
            );
        }
        let magnitude = Quad::from_u128(digits).value.scalbn(self.below(8) as i32 - 129);
        Scalar::rounded(ty, magnitude).with_sign(is_negative)
    }
}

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

    fn special(&mut self, ty: &Type) -> Scalar {
        if self.choices.chance(if ty.is_float() { 35 } else { 50 }) {
            return *self.choices.pick(edges(ty));
        }
        let magnitude = *self.choices.pick(&IDENTITY_BREAKERS);
        match exact_nans(ty, self.profile) {
            nans if magnitude.is_nan() && !nans.is_empty() && self.choices.chance(40) => {
                *self.choices.pick(&nans)
            }
            _ => Scalar::near(ty, if self.choices.chance(40) { -magnitude } else { magnitude }),
        }
    }

    fn ordinary(&mut self, ty: &Type) -> Scalar {
        let small = 1.0 + self.choices.below(40) as f64;
        let magnitude = match self.choices.below(8) {
            7 if ty.is_integer() => return self.choices.inexact(ty),
            _ if ty.is_integer() => small,
            0..=2 => small / 4.0,
            3..=5 => small / 10.0,
            6 => return self.choices.inexact(ty),
            _ => {
                self.choices.inexact(&Type::F64).number()
                    * 2f64.powi(self.choices.below(81) as i32 - 40)
            }
        };
        Scalar::near(ty, if self.choices.chance(30) { -magnitude } else { magnitude })
    }
}
