//! What each operation gives, on this CPU or in `rustc_apfloat`'s software floats.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, FloatConvert, Round as Rounding};

use super::Op::{self, *};
use super::eval::EvalOptions;
use super::value::{Undefined, Unspecified, Value};
use super::{Scalar, Type};

/// Applies an operation other than `&&` and `||`. A unary one ignores `right`.
pub fn apply(
    op: Op,
    left: &Value,
    right: &Value,
    options: EvalOptions,
) -> Result<Value, Undefined> {
    if op.is_comparison() {
        return compare(op, left, right, options);
    }
    if let (Abs | Neg, &Value::Scalar(x, Unspecified::Sign)) = (op, left) {
        let open = if op == Abs { Unspecified::Nothing } else { Unspecified::Sign };
        return Ok(Value::Scalar(float(op, x, x), open));
    }
    let (a, b) = (left.scalar()?, right.scalar()?);
    let result = match a.ty() {
        _ if op.is_conversion() => convert(op, a)?,
        Type::Bool => Scalar::Bool(a.bits() == 0),
        Type::Int | Type::I64 => integer(op, a, b)?,
        _ => float(op, a, b),
    };
    let result =
        if options.software_floats { software(op, a, b).unwrap_or(result) } else { result };
    let open = match op {
        Min | Max if options.own_conventions && is_contested(a, b) => Unspecified::Convention,
        Min | Max if are_both_zeros(a, b) => Unspecified::Sign,
        Copysign if b.is_nan() && !a.is_nan() => Unspecified::Sign,
        _ => Unspecified::Nothing,
    };
    Ok(Value::Scalar(result, open))
}

fn are_both_zeros(a: Scalar, b: Scalar) -> bool {
    a.number() == 0.0 && b.number() == 0.0 && a != b
}

/// Whether languages differ on how these two are ordered.
fn is_contested(a: Scalar, b: Scalar) -> bool {
    a.is_nan() || b.is_nan() || are_both_zeros(a, b)
}

fn compare(op: Op, left: &Value, right: &Value, options: EvalOptions) -> Result<Value, Undefined> {
    let mut contested = false;
    let order = order(left, right, &mut contested)?;
    let holds = match op {
        Eq => order == Some(Ordering::Equal),
        Ne => order != Some(Ordering::Equal),
        Lt => order.is_some_and(Ordering::is_lt),
        Le => order.is_some_and(Ordering::is_le),
        Gt => order.is_some_and(Ordering::is_gt),
        _ => order.is_some_and(Ordering::is_ge),
    };
    let is_open = options.own_conventions && contested && matches!(left, Value::Compound(..));
    Ok(Value::Scalar(
        Scalar::Bool(holds),
        if is_open { Unspecified::Convention } else { Unspecified::Nothing },
    ))
}

/// Compounds are ordered by constructor, and then by their first parts that are not equal.
fn order(left: &Value, right: &Value, contested: &mut bool) -> Result<Option<Ordering>, Undefined> {
    if let (Value::Compound(a, left), Value::Compound(b, right)) = (left, right) {
        let mut found = Some(a.cmp(b));
        for (left, right) in left.iter().zip(right.iter()) {
            if found == Some(Ordering::Equal) {
                found = order(left, right, contested)?;
            }
        }
        return Ok(found);
    }
    let (a, b) = (left.scalar()?, right.scalar()?);
    *contested |= is_contested(a, b);
    Ok(match a {
        Scalar::I64(_) => a.integer().partial_cmp(&b.integer()),
        _ => a.number().partial_cmp(&b.number()),
    })
}

fn integer(op: Op, a: Scalar, b: Scalar) -> Result<Scalar, Undefined> {
    let (x, y) = (i128::from(a.integer()), i128::from(b.integer()));
    let narrow = |wide: i128| {
        let narrowed = match a {
            Scalar::Int(_) => wide.try_into().map(Scalar::Int),
            _ => wide.try_into().map(Scalar::I64),
        };
        narrowed.map_err(|_| "an integer overflows")
    };
    match op {
        Add => narrow(x + y),
        Sub => narrow(x - y),
        Mul => narrow(x * y),
        Neg => narrow(-x),
        Div | Rem if y == 0 => Err("an integer is divided by zero"),
        Div => narrow(x / y),
        Rem => narrow(x / y).and(narrow(x % y)),
        BitAnd => narrow(x & y),
        BitOr => narrow(x | y),
        _ => narrow(x ^ y),
    }
}

/// An f32 is worked on as an f64, which is wide enough that rounding twice changes nothing.
fn float(op: Op, a: Scalar, b: Scalar) -> Scalar {
    let (x, y) = (a.number(), b.number());
    let result = match op {
        Add => x + y,
        Sub => x - y,
        Mul => x * y,
        Div => x / y,
        Neg => -x,
        Abs => x.abs(),
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Trunc => x.trunc(),
        Nearest => x.round_ties_even(),
        Round => x.round(),
        Copysign => x.copysign(y),
        Min => x.min(y),
        Max => x.max(y),
        Minimum | Maximum if x.is_nan() || y.is_nan() => f64::NAN,
        Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        _ => libm(op, x, y),
    };
    Scalar::near(&a.ty(), result)
}

/// A transcendental function, from the maths library that this process has loaded.
pub fn libm(op: Op, x: f64, y: f64) -> f64 {
    match op {
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Exp => x.exp(),
        Log => x.ln(),
        Pow => x.powf(y),
        _ => x.atan2(y),
    }
}

fn whole_number(op: Op, a: Scalar) -> i128 {
    if matches!(op, UnsignedToF64 | UnsignedToF32) { a.bits().into() } else { a.integer().into() }
}

fn convert(op: Op, a: Scalar) -> Result<Scalar, Undefined> {
    let to = op.result(&a.ty()).ok_or("a conversion does not apply")?;
    let truncated = |least: i128, most: i128| {
        let whole = a.number() as i128;
        let fits = !a.is_nan() && (least..=most).contains(&whole);
        fits.then(|| Scalar::from_bits(&to, whole as u64)).ok_or("a conversion is out of range")
    };
    match op {
        Bits => {
            let cast = Scalar::from_bits(&to, a.bits());
            if a.is_nan() || cast.is_nan() {
                Err("the bits of a NaN are left open")
            } else {
                Ok(cast)
            }
        }
        ToInt => truncated(i32::MIN.into(), i32::MAX.into()),
        ToI64 => truncated(i64::MIN.into(), i64::MAX.into()),
        ToUnsignedInt => truncated(0, u32::MAX.into()),
        ToUnsignedI64 => truncated(0, u64::MAX.into()),
        _ if a.ty().is_float() => Ok(Scalar::near(&to, a.number())),
        _ if to == Type::F32 => Ok(Scalar::F32(whole_number(op, a) as f32)),
        _ => Ok(Scalar::F64(whole_number(op, a) as f64)),
    }
}

/// The answer of `rustc_apfloat`, which has no square root and no transcendental functions.
fn software(op: Op, a: Scalar, b: Scalar) -> Option<Scalar> {
    let to = op.result(&a.ty())?;
    let bits = match a {
        Scalar::F64(_) => software_in::<Double, Single>(op, a, b)?,
        Scalar::F32(_) => software_in::<Single, Double>(op, a, b)?,
        _ if op == Bits || !to.is_float() => return None,
        _ if to == Type::F32 => Single::from_i128(whole_number(op, a)).value.to_bits(),
        _ => Double::from_i128(whole_number(op, a)).value.to_bits(),
    };
    Some(Scalar::from_bits(&to, bits as u64))
}

fn software_in<F: FloatConvert<Other>, Other: Float>(op: Op, a: Scalar, b: Scalar) -> Option<u128> {
    let (x, y) = (F::from_bits(a.bits().into()), F::from_bits(b.bits().into()));
    let result = match op {
        Add => (x + y).value,
        Sub => (x - y).value,
        Mul => (x * y).value,
        Div => (x / y).value,
        Neg => -x,
        Abs => x.abs(),
        Floor => x.round_to_integral(Rounding::TowardNegative).value,
        Ceil => x.round_to_integral(Rounding::TowardPositive).value,
        Trunc => x.round_to_integral(Rounding::TowardZero).value,
        Nearest => x.round_to_integral(Rounding::NearestTiesToEven).value,
        Round => x.round_to_integral(Rounding::NearestTiesToAway).value,
        Copysign => x.copy_sign(y),
        Min => x.min(y),
        Max => x.max(y),
        Minimum => x.minimum(y),
        Maximum => x.maximum(y),
        ToF64 | ToF32 => return Some(x.convert(&mut false).value.to_bits()),
        ToInt | ToI64 | ToUnsignedInt | ToUnsignedI64 => return Some(x.to_i128(128).value as u128),
        _ => return None,
    };
    Some(result.to_bits())
}
