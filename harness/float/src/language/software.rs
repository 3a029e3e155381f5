//! Operations in `rustc_apfloat`'s software floats. They give the answers for the types that Rust
//! lacks, and check this CPU's answers for the others.

use rustc_apfloat::{Float, Round as Rounding};

use super::arithmetic::Operands;
use super::op::Op::{self, *};
use super::{Scalar, Type};

/// Evaluates an expression with `F` as the software float of a type.
macro_rules! with_format {
    ($ty:expr, $format:ident => $body:expr) => {
        match $ty {
            $crate::language::Type::F16 => {
                type $format = rustc_apfloat::ieee::Half;
                $body
            }
            $crate::language::Type::F32 => {
                type $format = rustc_apfloat::ieee::Single;
                $body
            }
            $crate::language::Type::F80 => {
                type $format = rustc_apfloat::ieee::X87DoubleExtended;
                $body
            }
            $crate::language::Type::F128 => {
                type $format = rustc_apfloat::ieee::Quad;
                $body
            }
            _ => {
                type $format = rustc_apfloat::ieee::Double;
                $body
            }
        }
    };
}
pub(crate) use with_format;

/// The result of an operation that rounds to the float type `to`. `None` for any other operation.
pub fn rounded(op: Op, operands: Operands, to: &Type) -> Option<Scalar> {
    let bits = with_format!(to, F => in_format::<F>(op, operands, to)?.to_bits());
    Some(Scalar::from_bits(to, bits))
}

fn in_format<F: Float>(op: Op, operands: Operands, to: &Type) -> Option<F> {
    let a = operands[0];
    let float = |at: usize| F::from_bits(operands[at].bits());
    let round = |rounding| float(0).round_to_integral(rounding).value;
    Some(match op {
        _ if !to.is_float() => return None,
        Add => (float(0) + float(1)).value,
        Sub => (float(0) - float(1)).value,
        Mul => (float(0) * float(1)).value,
        Div => (float(0) / float(1)).value,
        Fma => float(0).mul_add(float(1), float(2)).value,
        Sqrt => square_root(float(0)),
        Floor => round(Rounding::TowardNegative),
        Ceil => round(Rounding::TowardPositive),
        Trunc => round(Rounding::TowardZero),
        Nearest => round(Rounding::NearestTiesToEven),
        Round => round(Rounding::NearestTiesToAway),
        ToF64 | ToF32 | ToF16 | ToF80 | ToF128 if a.ty().is_float() => {
            F::from_bits(Scalar::rounded(to, a.quad()).bits())
        }
        ToF64 | ToF32 | ToF16 | ToF80 | ToF128 => F::from_i128(a.integer()).value,
        UnsignedToF64 | UnsignedToF32 | UnsignedToF16 | UnsignedToF80 | UnsignedToF128 => {
            F::from_u128(a.bits()).value
        }
        // `rustc_apfloat` lacks these.
        Sin | Cos | Tan | Exp | Log | Pow | Atan2 => return None,
        // These only move bits, or give no float.
        Neg | Abs | Copysign | Min | Max | Minimum | Maximum | Pmin | Pmax | Bits => return None,
        Eq | Ne | Lt | Le | Gt | Ge | Not | And | Or | Rem => return None,
        BitAnd | BitOr | BitXor | BitNot | BitAndNot | ShiftLeft | ShiftRight => return None,
        ToInt | ToI64 | ToI8 | ToI16 | ToI128 => return None,
        ToUnsignedInt | ToUnsignedI64 | ToUnsignedI128 => return None,
        ClampToInt | ClampToI64 | ClampToUnsignedInt | ClampToUnsignedI64 => return None,
    })
}

/// Works out one bit at a time, as in long division, with two bits more than the type has.
fn square_root<F: Float>(x: F) -> F {
    if x.is_negative() && !x.is_zero() {
        return F::NAN;
    } else if !x.is_finite_non_zero() {
        return x;
    }
    // Scaled by an even power of two, x is from 1 up to 4. Its two whole bits go to the top.
    let (half_exponent, precision) = (x.ilogb().div_euclid(2), F::PRECISION as i32);
    let significand = x.scalbn(-x.ilogb()).scalbn(precision - 1).to_u128(128).value;
    let mut digits = significand << (127 - precision + x.ilogb().rem_euclid(2));
    let (mut root, mut remainder) = (0u128, 0u128);
    for _ in 0..precision + 2 {
        remainder = remainder << 2 | digits >> 126;
        digits <<= 2;
        let trial = root << 2 | 1;
        root = root << 1 | u128::from(remainder >= trial);
        remainder -= if remainder >= trial { trial } else { 0 };
    }
    // A remainder sets the last bit, so that an inexact root is never taken for a tie.
    F::from_u128(root | u128::from(remainder != 0)).value.scalbn(half_exponent - precision - 1)
}
