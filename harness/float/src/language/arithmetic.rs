//! What each operation gives.

use std::cmp::Ordering;

use rustc_apfloat::{Float, Round as Rounding, Status};

use super::op::MAX_OPERANDS;
use super::op::Op::{self, *};
use super::value::{Undefined, Unspecified, Value};
use super::{Class, Construct, Profile, Scalar, Type, software};

/// Which answers the operations give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Semantics {
    /// The target's language has its own answers for min, max and structural comparison where
    /// they meet a NaN or both zeros.
    pub own_conventions: bool,
    /// `f32` and `f64` are computed in software too, and not on this CPU.
    pub software_floats: bool,
    pub exact_nans: ExactNans,
}

/// The exact NaNs that a target keeps through moves and sign operations. A program that makes any
/// other has no answer on it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ExactNans {
    None,
    Quiet,
    #[default]
    All,
}

impl Semantics {
    pub fn of(profile: Profile, own_conventions: bool) -> Self {
        let exact_nans = match [Construct::NanPayloads, Construct::SignallingNans] {
            [payloads, _] if !profile.has(payloads) => ExactNans::None,
            [_, signalling] if !profile.has(signalling) => ExactNans::Quiet,
            _ => ExactNans::All,
        };
        Self { own_conventions, software_floats: false, exact_nans }
    }

    /// The scalar of type `ty` with these bits.
    pub fn scalar_from_bits(self, ty: &Type, bits: u128) -> Result<Scalar, Undefined> {
        let scalar = Scalar::from_bits(ty, bits);
        match (self.exact_nans, ty) {
            _ if !scalar.is_nan() => Ok(scalar),
            (ExactNans::All, Type::F32 | Type::F64) => Ok(scalar),
            (ExactNans::Quiet, Type::F32 | Type::F64) if !scalar.is_signalling() => Ok(scalar),
            _ => Err(NAN_BITS),
        }
    }
}

const NAN_BITS: Undefined = "the bits of a NaN are left open";
const OUT_OF_RANGE: Undefined = "a conversion is out of range";

/// The bits of a scalar, unless they are left open.
pub fn specified_bits(scalar: Scalar) -> Result<u128, Undefined> {
    if is_any_nan(scalar) { Err(NAN_BITS) } else { Ok(scalar.bits()) }
}

/// Whether it is the NaN that stands for all.
fn is_any_nan(scalar: Scalar) -> bool {
    scalar.is_nan() && scalar.exact_nan().is_none()
}

/// The operands of one operation. The entries past its arity repeat the first.
pub type Operands = [Scalar; MAX_OPERANDS];

/// Applies `op` to each lane of vectors. A comparison sets every bit of a lane where it holds.
pub fn apply_to_lanes(
    op: Op,
    operands: &[Value],
    result: &Type,
    semantics: Semantics,
) -> Result<Value, Undefined> {
    let lanes = (0..operands[0].parts().len()).map(|at| {
        let lanes: [_; MAX_OPERANDS] = std::array::from_fn(|which| {
            operands[which.min(operands.len() - 1)].parts()[at].clone()
        });
        Ok(match apply(op, &lanes[..operands.len()], semantics)? {
            Value::Scalar(Scalar::Bool(holds), _) => {
                Value::exact(Scalar::from_bits(result.lane(), if holds { u128::MAX } else { 0 }))
            }
            lane => lane,
        })
    });
    Ok(Value::Compound(0, lanes.collect::<Result<_, Undefined>>()?))
}

/// Applies `op` to scalars or compounds that have been type-checked.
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
            if let Some(result) = with_nan_sign(op, operands, scalars)
                .filter(|_| semantics.exact_nans != ExactNans::None)
            {
                return Ok(result);
            }
            let (result, unspecified) = on_scalars(op, scalars, semantics)?;
            Ok(Value::Scalar(result, unspecified))
        }
    }
}

/// The result of an operation on signs, if it sets or reads the sign of a computed NaN.
fn with_nan_sign(op: Op, operands: &[Value], [a, b, _]: Operands) -> Option<Value> {
    let has_sign = |at: usize, scalar| {
        !is_any_nan(scalar) || matches!(operands[at], Value::Scalar(_, Unspecified::Payload))
    };
    let is_negative = match op {
        Abs if is_any_nan(a) => false,
        Neg if is_any_nan(a) && has_sign(0, a) => !a.has_sign_bit(),
        Copysign if (is_any_nan(a) || is_any_nan(b)) && has_sign(1, b) => b.has_sign_bit(),
        _ => return None,
    };
    let unspecified = if is_any_nan(a) { Unspecified::Payload } else { Unspecified::Nothing };
    Some(Value::Scalar(a.with_sign(is_negative), unspecified))
}

fn on_scalars(
    op: Op,
    operands: Operands,
    semantics: Semantics,
) -> Result<(Scalar, Unspecified), Undefined> {
    let [a, b, _] = operands;
    let ty = a.ty();
    let converted = (op.class() == Class::Conversion).then(|| op.result(&ty)).flatten();
    let to = converted.as_ref().unwrap_or(&ty);
    let is_beyond_rust = |ty: &Type| matches!(ty, Type::F16 | Type::F80 | Type::F128);
    if (semantics.software_floats || is_beyond_rust(&ty) || is_beyond_rust(to))
        && let Some(result) = software::rounded(op, operands, to)
    {
        return Ok((result.without_payload(), Unspecified::Nothing));
    }
    let [x, y, z] = operands.map(Scalar::number);
    let (m, n) = (a.integer(), b.integer());
    // For the operations that use this, rounding to f64 and then to f32 is the same as rounding
    // to f32 once.
    let float = |result: f64| Scalar::near(to, result);
    let integer = |result: Option<i128>| {
        result.and_then(|it| Scalar::from_integer(&ty, it)).ok_or("an integer overflows")
    };
    let bits = |bits: u128| Scalar::from_bits(to, bits);
    let is_less = |a, b| order(a, b) == Some(Ordering::Less);
    let result = match op {
        Add if ty.is_integer() => integer(m.checked_add(n))?,
        Sub if ty.is_integer() => integer(m.checked_sub(n))?,
        Mul if ty.is_integer() => integer(m.checked_mul(n))?,
        Neg if ty.is_integer() => integer(m.checked_neg())?,
        Div | Rem if ty.is_integer() && n == 0 => return Err("an integer is divided by zero"),
        Div if ty.is_integer() => integer(m.checked_div(n))?,
        // In C, the remainder is undefined where the quotient overflows.
        Rem => integer(m.checked_div(n)).and(integer(m.checked_rem(n)))?,
        BitAnd => bits(a.bits() & b.bits()),
        BitOr => bits(a.bits() | b.bits()),
        BitXor => bits(a.bits() ^ b.bits()),
        BitNot => bits(!a.bits()),
        BitAndNot => bits(a.bits() & !b.bits()),
        ShiftLeft | ShiftRight if b.bits() >= ty.bit_width().into() => {
            return Err("a shift is as wide as its integer");
        }
        ShiftLeft => bits(a.bits() << n),
        ShiftRight => bits(a.bits() >> n),

        Add => float(x + y),
        Sub => float(x - y),
        Mul => float(x * y),
        Div => float(x / y),
        // The exact result can have too many bits to round by way of f64.
        Fma if ty == Type::F32 => float((x as f32).mul_add(y as f32, z as f32).into()),
        Fma => float(x.mul_add(y, z)),
        Sqrt => float(x.sqrt()),
        Floor => float(x.floor()),
        Ceil => float(x.ceil()),
        Trunc => float(x.trunc()),
        Nearest => float(x.round_ties_even()),
        Round => float(x.round()),

        Neg => a.with_sign(!a.has_sign_bit()),
        Abs => a.with_sign(false),
        Copysign if is_any_nan(b) && a.is_nan() => a.without_payload(),
        Copysign if is_any_nan(b) => return Ok((a, Unspecified::Sign)),
        Copysign => a.with_sign(b.has_sign_bit()),
        Pmin => {
            if is_less(b, a) {
                b
            } else {
                a
            }
        }
        Pmax => {
            if is_less(a, b) {
                b
            } else {
                a
            }
        }
        Minimum | Maximum if a.is_nan() || b.is_nan() => float(f64::NAN),
        Minimum | Maximum if are_opposite_zeros(a, b) => a.with_sign(op == Minimum),
        Minimum | Maximum => {
            if is_less(b, a) == (op == Minimum) {
                b
            } else {
                a
            }
        }
        Min | Max => {
            let is_second = a.is_nan() || if op == Min { is_less(b, a) } else { is_less(a, b) };
            let unspecified = if semantics.own_conventions && is_ordered_by_convention(a, b) {
                Unspecified::Convention
            } else if are_opposite_zeros(a, b) {
                Unspecified::Sign
            } else {
                Unspecified::Nothing
            };
            return Ok((if is_second { b } else { a }.without_payload(), unspecified));
        }

        // Maths libraries differ on whether `pow(x, 0)` is 1 for such an `x`.
        Pow if a.is_signalling() || b.is_signalling() => return Err(NAN_BITS),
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
        Lt => Scalar::Bool(is_less(a, b)),
        Le => Scalar::Bool(order(a, b).is_some_and(Ordering::is_le)),
        Gt => Scalar::Bool(is_less(b, a)),
        Ge => Scalar::Bool(order(a, b).is_some_and(Ordering::is_ge)),
        Not => Scalar::Bool(m == 0),
        And => Scalar::Bool(m != 0 && n != 0),
        Or => Scalar::Bool(m != 0 || n != 0),

        ToF32 if ty.is_integer() => Scalar::F32(m as f32),
        ToF64 | ToF32 | ToF16 | ToF80 | ToF128 => float(x),
        UnsignedToF32 => Scalar::F32(a.bits() as f32),
        UnsignedToF64 | UnsignedToF16 | UnsignedToF80 | UnsignedToF128 => float(a.bits() as f64),
        ToInt | ToI64 | ToI8 | ToI16 | ToI128 if !ty.is_float() => {
            Scalar::from_integer(to, m).ok_or(OUT_OF_RANGE)?
        }
        ToInt | ToI64 | ToI8 | ToI16 | ToI128 => truncate(a, to, true).map_err(|_| OUT_OF_RANGE)?,
        ToUnsignedInt | ToUnsignedI64 | ToUnsignedI128 => {
            truncate(a, to, false).map_err(|_| OUT_OF_RANGE)?
        }
        ClampToInt | ClampToI64 => truncate(a, to, true).unwrap_or_else(|clamped| clamped),
        ClampToUnsignedInt | ClampToUnsignedI64 => {
            truncate(a, to, false).unwrap_or_else(|clamped| clamped)
        }
        Bits => semantics.scalar_from_bits(to, specified_bits(a)?)?,
    };
    Ok((result, Unspecified::Nothing))
}

/// A float without its fraction. If that does not fit, the error holds the nearest value that does,
/// or 0 for a NaN.
fn truncate(float: Scalar, to: &Type, is_signed: bool) -> Result<Scalar, Scalar> {
    let (whole, width) =
        (float.quad().round_to_integral(Rounding::TowardZero).value, to.bit_width());
    let converted = match is_signed {
        _ if whole.is_zero() => return Ok(Scalar::from_bits(to, 0)),
        true => whole.to_i128(width as usize).map(i128::cast_unsigned),
        false => whole.to_u128(width as usize),
    };
    let integer = Scalar::from_bits(to, converted.value);
    if converted.status.contains(Status::INVALID_OP) { Err(integer) } else { Ok(integer) }
}

fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    match a.ty() {
        Type::F64 | Type::F32 => a.number().partial_cmp(&b.number()),
        Type::F16 | Type::F80 | Type::F128 => a.quad().partial_cmp(&b.quad()),
        _ => Some(a.integer().cmp(&b.integer())),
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
