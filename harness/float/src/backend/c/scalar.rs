//! Scalars in C: their types, their literals and the operations on them.

use rustc_apfloat::Float;

use crate::backend::template;
use crate::language::{Op, Scalar, Type};

/// Defines `f128`, the names of its functions and the suffix of its literals.
pub const F128: &str = "#if __LDBL_MANT_DIG__ == 113
typedef long double f128;
#define F128(function) function##l
#define Q(literal) literal##L
#else
typedef __float128 f128;
#define F128(function) __builtin_##function##f128
#define Q(literal) literal##Q
#endif
";

pub fn scalar_type(ty: &Type) -> &'static str {
    match ty {
        Type::F64 => "double",
        Type::F32 => "float",
        Type::F16 => "_Float16",
        Type::F80 => "long double",
        Type::F128 => "f128",
        Type::I64 => "long long",
        Type::I8 => "signed char",
        Type::I16 => "short",
        Type::I128 => "__int128",
        _ => "int",
    }
}

pub fn unsigned_type(ty: &Type) -> String {
    format!("unsigned {}", scalar_type(ty).trim_start_matches("signed "))
}

/// Decimal only where that is exact, since C lets a compiler round a constant either way. For
/// people an `f32` or `f64` is always decimal, which Annex F.5 has rounded correctly.
pub fn literal(scalar: Scalar, is_plain: bool) -> String {
    let (ty, number) = (scalar.ty(), scalar.number().abs());
    let suffix = if ty == Type::F32 { "f" } else { "" };
    let is_short = number < 1e10 && (number * 16.0).fract() == 0.0;
    let cast = match ty {
        Type::F32 => String::new(),
        Type::F64 if number.is_finite() => String::new(),
        _ => format!("({})", scalar_type(&ty)),
    };
    let magnitude = match scalar {
        _ if !ty.is_float() => return integer_literal(scalar),
        _ if let Some((_, payload)) = scalar.exact_nan() => {
            format!("__builtin_nan{suffix}(\"{payload:#x}\")")
        }
        _ if number.is_nan() => return format!("{cast}NAN"),
        _ if number.is_infinite() => format!("{cast}INFINITY"),
        Scalar::F32(x) if is_plain => format!("{:?}f", x.abs()),
        Scalar::F64(_) | Scalar::F16(_) if is_plain => format!("{cast}{number:?}"),
        _ if is_short && Scalar::near(&ty, scalar.number()) == scalar => {
            format!("{cast}{number:?}{suffix}")
        }
        Scalar::F80(_) => format!("{}L", hexadecimal(scalar)),
        Scalar::F128(_) => format!("Q({})", hexadecimal(scalar)),
        _ => format!("{cast}{}{suffix}", hexadecimal(scalar)),
    };
    if scalar.has_sign_bit() { format!("(-{magnitude})") } else { magnitude }
}

/// The magnitude of a finite float that is not zero.
fn hexadecimal(scalar: Scalar) -> String {
    let magnitude = scalar.quad().abs();
    let fraction = magnitude.scalbn(-magnitude.ilogb()).to_bits() & ((1 << 112) - 1);
    format!("0x1.{}p{}", format!("{fraction:028x}").trim_end_matches('0'), magnitude.ilogb())
}

fn integer_literal(scalar: Scalar) -> String {
    let integer = scalar.integer();
    let magnitude = match scalar {
        Scalar::Int(i32::MIN) => "2147483647 - 1".to_owned(),
        Scalar::I64(i64::MIN) => "9223372036854775807LL - 1".to_owned(),
        Scalar::I64(_) => format!("{}LL", integer.abs()),
        Scalar::I128(_) if i32::try_from(integer).is_ok() => return format!("(__int128){integer}"),
        Scalar::I128(_) => {
            let (high, low) = ((integer >> 64) as u64, integer as u64);
            return format!("(__int128)((unsigned __int128){high:#x}ULL << 64 | {low:#x}ULL)");
        }
        _ => integer.abs().to_string(),
    };
    if integer < 0 { format!("(-{magnitude})") } else { magnitude }
}

/// The row's C, with the operands put in. `ty` is their type.
pub fn operation(op: Op, ty: &Type, operands: &[String]) -> String {
    let result = op.result(ty).expect("the program has been checked");
    let text = match (op.row().c.split_once("{f}"), ty) {
        (Some((function, call)), Type::F128) => &format!("F128({function}){call}"),
        _ => op.row().c,
    };
    let suffix = match ty {
        Type::F32 | Type::F16 => "f",
        Type::F80 => "l",
        _ => "",
    };
    let unsigned = unsigned_type(ty);
    let types = [
        ("type", ty.sort().name()),
        ("from", scalar_type(ty)),
        ("unsigned", &unsigned),
        ("to", scalar_type(&result)),
        ("f", suffix),
    ];
    let code = template::fill(text, &[&template::operands(operands)[..], &types].concat());
    // C computes in `int` or `float` for these types, and only a cast rounds the result.
    if result == *ty && ty.bit_width() < 32 { format!("({}){code}", scalar_type(ty)) } else { code }
}

/// `expression` without a pair of parentheses around all of it.
pub fn unwrapped(expression: String) -> String {
    let mut depth = 0;
    let first_close = expression.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    match expression.starts_with('(') && first_close == Some(expression.len() - 1) {
        true => expression[1..expression.len() - 1].to_owned(),
        false => expression,
    }
}
