//! What each operation gives, on this CPU or in `rustc_apfloat`'s software floats.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, FloatConvert, Round as Rounding};

use super::op::MAX_OPERANDS;
use super::op::Op::{self, *};
use super::value::{Undefined, Unspecified, Value};
use super::{Scalar, Type};

/// Which answers the operations give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Semantics {
    /// The target's language has its own answers for min, max and structural comparison where
    /// they meet a NaN or both zeros.
    pub own_conventions: bool,
    pub software_floats: bool,
}

/// The operands of one operation. The entries past its arity repeat the first.
type Operands = [Scalar; MAX_OPERANDS];

/// Applies `op` to operands that have been type-checked.
pub fn apply(op: Op, operands: &[Value], semantics: Semantics) -> Result<Value, Undefined> {
    match operands {
        [left @ Value::Compound(..), right] => compare_compounds(op, left, right, semantics),
        // Of all operations, only these two can use a value whose sign is unspecified.
        &[Value::Scalar(x, Unspecified::Sign)] if op == Abs || op == Neg => {
            let result = apply(op, &[Value::exact(x)], semantics)?.scalar()?;
            let unspecified = if op == Neg { Unspecified::Sign } else { Unspecified::Nothing };
            Ok(Value::Scalar(result, unspecified))
        }
        _ => {
            let mut scalars = [operands[0].scalar()?; MAX_OPERANDS];
            for (scalar, operand) in scalars.iter_mut().zip(operands) {
                *scalar = operand.scalar()?;
            }
            let (result, unspecified) = in_hardware(op, scalars, semantics)?;
            let software = semantics.software_floats.then(|| in_software(op, scalars)).flatten();
            Ok(Value::Scalar(software.unwrap_or(result), unspecified))
        }
    }
}

fn in_hardware(
    op: Op,
    operands: Operands,
    semantics: Semantics,
) -> Result<(Scalar, Unspecified), Undefined> {
    let [a, b, _] = operands;
    let [x, y, z] = operands.map(Scalar::number);
    let (m, n) = (i128::from(a.integer()), i128::from(b.integer()));
    let ty = a.ty();
    // For the operations that use this, rounding to f64 and then to f32 is the same as rounding
    // to f32 once.
    let float = |result: f64| Scalar::near(&ty, result);
    let integer = |result: i128| narrow(&ty, result).ok_or("an integer overflows");
    let extremum = |result: f64| {
        let unspecified = if semantics.own_conventions && is_ordered_by_convention(a, b) {
            Unspecified::Convention
        } else if are_opposite_zeros(a, b) {
            Unspecified::Sign
        } else {
            Unspecified::Nothing
        };
        Ok((float(result), unspecified))
    };
    let result = match op {
        Add if ty.is_integer() => integer(m + n)?,
        Sub if ty.is_integer() => integer(m - n)?,
        Mul if ty.is_integer() => integer(m * n)?,
        Neg if ty.is_integer() => integer(-m)?,
        Div | Rem if ty.is_integer() && n == 0 => return Err("an integer is divided by zero"),
        Div if ty.is_integer() => integer(m / n)?,
        // In C, the remainder is undefined where the quotient overflows.
        Rem => integer(m / n).and(integer(m % n))?,
        BitAnd => integer(m & n)?,
        BitOr => integer(m | n)?,
        BitXor => integer(m ^ n)?,

        Add => float(x + y),
        Sub => float(x - y),
        Mul => float(x * y),
        Div => float(x / y),
        // The exact result can have too many bits to round by way of f64.
        Fma if ty == Type::F32 => Scalar::F32((x as f32).mul_add(y as f32, z as f32)),
        Fma => float(x.mul_add(y, z)),
        Neg => float(-x),
        Abs => float(x.abs()),
        Sqrt => float(x.sqrt()),
        Floor => float(x.floor()),
        Ceil => float(x.ceil()),
        Trunc => float(x.trunc()),
        Nearest => float(x.round_ties_even()),
        Round => float(x.round()),
        Copysign if y.is_nan() && !x.is_nan() => {
            return Ok((float(x.copysign(y)), Unspecified::Sign));
        }
        Copysign => float(x.copysign(y)),
        Min => return extremum(x.min(y)),
        Max => return extremum(x.max(y)),
        Minimum | Maximum if x.is_nan() || y.is_nan() => float(f64::NAN),
        Minimum => float(std::cmp::min_by(x, y, f64::total_cmp)),
        Maximum => float(std::cmp::max_by(x, y, f64::total_cmp)),

        // These come from the maths library that this process has loaded.
        Sin => float(x.sin()),
        Cos => float(x.cos()),
        Tan => float(x.tan()),
        Exp => float(x.exp()),
        Log => float(x.ln()),
        Pow => float(x.powf(y)),
        Atan2 => float(x.atan2(y)),

        Eq => Scalar::Bool(order(a, b) == Some(Ordering::Equal)),
        Ne => Scalar::Bool(order(a, b) != Some(Ordering::Equal)),
        Lt => Scalar::Bool(order(a, b).is_some_and(Ordering::is_lt)),
        Le => Scalar::Bool(order(a, b).is_some_and(Ordering::is_le)),
        Gt => Scalar::Bool(order(a, b).is_some_and(Ordering::is_gt)),
        Ge => Scalar::Bool(order(a, b).is_some_and(Ordering::is_ge)),
        Not => Scalar::Bool(m == 0),
        And => Scalar::Bool(m != 0 && n != 0),
        Or => Scalar::Bool(m != 0 || n != 0),

        ToF64 => Scalar::F64(x),
        ToF32 if ty.is_float() => Scalar::F32(x as f32),
        ToF32 => Scalar::F32(m as f32),
        UnsignedToF64 => Scalar::F64(a.bits() as f64),
        UnsignedToF32 => Scalar::F32(a.bits() as f32),
        ToInt => Scalar::Int(truncate(x)?),
        ToI64 => Scalar::I64(truncate(x)?),
        ToUnsignedInt => Scalar::Int(truncate::<u32>(x)?.cast_signed()),
        ToUnsignedI64 => Scalar::I64(truncate::<u64>(x)?.cast_signed()),
        Bits => bit_cast(a)?,
    };
    Ok((result, Unspecified::Nothing))
}

fn narrow(ty: &Type, integer: i128) -> Option<Scalar> {
    if *ty == Type::Int {
        integer.try_into().ok().map(Scalar::Int)
    } else {
        integer.try_into().ok().map(Scalar::I64)
    }
}

fn truncate<T: TryFrom<i128>>(x: f64) -> Result<T, Undefined> {
    let truncated = T::try_from(x as i128).ok().filter(|_| !x.is_nan());
    truncated.ok_or("a conversion is out of range")
}

fn bit_cast(a: Scalar) -> Result<Scalar, Undefined> {
    let ty = Bits.result(&a.ty()).ok_or("a conversion does not apply")?;
    let cast = Scalar::from_bits(&ty, a.bits());
    if a.is_nan() || cast.is_nan() { Err("the bits of a NaN are left open") } else { Ok(cast) }
}

fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    if a.ty().is_float() {
        a.number().partial_cmp(&b.number())
    } else {
        Some(a.integer().cmp(&b.integer()))
    }
}

fn are_opposite_zeros(a: Scalar, b: Scalar) -> bool {
    a.number() == 0.0 && b.number() == 0.0 && a != b
}

/// Whether languages differ on how these two are ordered.
fn is_ordered_by_convention(a: Scalar, b: Scalar) -> bool {
    a.is_nan() || b.is_nan() || are_opposite_zeros(a, b)
}

/// Compounds are ordered by constructor, and then by their first parts that are not equal.
fn compare_compounds(
    op: Op,
    left: &Value,
    right: &Value,
    semantics: Semantics,
) -> Result<Value, Undefined> {
    let mut by_convention = false;
    let difference = first_difference(left, right, &mut by_convention)?;
    let pair = difference.unwrap_or([Scalar::Int(0); 2]);
    let result = apply(op, &pair.map(Value::exact), semantics)?.scalar()?;
    Ok(if semantics.own_conventions && by_convention {
        Value::Scalar(result, Unspecified::Convention)
    } else {
        Value::exact(result)
    })
}

/// Sets `by_convention` if it compares a pair on which languages differ.
fn first_difference(
    left: &Value,
    right: &Value,
    by_convention: &mut bool,
) -> Result<Option<[Scalar; 2]>, Undefined> {
    let (Value::Compound(a, left), Value::Compound(b, right)) = (left, right) else {
        let (a, b) = (left.scalar()?, right.scalar()?);
        *by_convention |= is_ordered_by_convention(a, b);
        return Ok((order(a, b) != Some(Ordering::Equal)).then_some([a, b]));
    };
    if a != b {
        return Ok(Some([*a, *b].map(|constructor| Scalar::Int(constructor as i32))));
    }
    for (left, right) in left.iter().zip(right.iter()) {
        if let Some(pair) = first_difference(left, right, by_convention)? {
            return Ok(Some(pair));
        }
    }
    Ok(None)
}

/// The answer of `rustc_apfloat`, for the operations that it has.
fn in_software(op: Op, operands: Operands) -> Option<Scalar> {
    let from = operands[0].ty();
    let to = op.result(&from)?;
    let bits = match if from.is_float() { &from } else { &to } {
        Type::F64 => software_bits::<Double, Single>(op, operands)?,
        Type::F32 => software_bits::<Single, Double>(op, operands)?,
        _ => return None,
    };
    Some(Scalar::from_bits(&to, bits as u64))
}

/// `F` is the type of the operands if they are floats, and otherwise that of the result.
fn software_bits<F, OtherFloat>(op: Op, operands: Operands) -> Option<u128>
where
    F: FloatConvert<OtherFloat>,
    OtherFloat: Float,
{
    let a = operands[0];
    let float = |at: usize| F::from_bits(operands[at].bits().into());
    let round = |rounding| float(0).round_to_integral(rounding).value;
    let result = match op {
        Add => (float(0) + float(1)).value,
        Sub => (float(0) - float(1)).value,
        Mul => (float(0) * float(1)).value,
        Div => (float(0) / float(1)).value,
        Fma => float(0).mul_add(float(1), float(2)).value,
        Neg => -float(0),
        Abs => float(0).abs(),
        Floor => round(Rounding::TowardNegative),
        Ceil => round(Rounding::TowardPositive),
        Trunc => round(Rounding::TowardZero),
        Nearest => round(Rounding::NearestTiesToEven),
        Round => round(Rounding::NearestTiesToAway),
        Copysign => float(0).copy_sign(float(1)),
        Min => float(0).min(float(1)),
        Max => float(0).max(float(1)),
        Minimum => float(0).minimum(float(1)),
        Maximum => float(0).maximum(float(1)),
        ToF64 | ToF32 if a.ty().is_float() => {
            return Some(float(0).convert(&mut false).value.to_bits());
        }
        ToF64 | ToF32 => F::from_i128(a.integer().into()).value,
        UnsignedToF64 | UnsignedToF32 => F::from_u128(a.bits().into()).value,
        ToInt | ToI64 | ToUnsignedInt | ToUnsignedI64 => {
            return Some(float(0).to_i128(128).value as u128);
        }
        // `rustc_apfloat` lacks these.
        Sqrt | Sin | Cos | Tan | Exp | Log | Pow | Atan2 => return None,
        // These do no rounding.
        Eq | Ne | Lt | Le | Gt | Ge | Not | And | Or | Rem | BitAnd | BitOr | BitXor | Bits => {
            return None;
        }
    };
    Some(result.to_bits())
}
