//! Scalars in Wasm: their types, their constants, and the instructions that move and convert them.
//!
//! An `i8` or `i16` is held in an `i32`, with its sign extended.

use crate::language::{Scalar, Type};

/// The type of a scalar that is not boxed, of a vector, or of a pointer.
pub fn raw_type(ty: &Type) -> &'static str {
    match ty {
        Type::F64 | Type::F32 | Type::I64 => ty.sort().name(),
        Type::Vector(..) => "v128",
        _ => "i32",
    }
}

pub fn number(scalar: Scalar) -> String {
    match scalar {
        _ if scalar.exact_nan().is_some() => {
            let fraction_bits = if scalar.ty() == Type::F32 { 23 } else { 52 };
            let sign = if scalar.has_sign_bit() { "-" } else { "" };
            format!("{sign}nan:{:#x}", scalar.bits() & ((1 << fraction_bits) - 1))
        }
        _ if scalar.is_nan() => "nan".to_owned(),
        Scalar::F64(x) => format!("{x:?}"),
        Scalar::F32(x) => format!("{x:?}"),
        _ => scalar.integer().to_string(),
    }
}

pub fn constant(scalar: Scalar) -> String {
    format!("({}.const {})", raw_type(&scalar.ty()), number(scalar))
}

pub fn zero(raw_type: &str) -> String {
    if raw_type == "v128" {
        "(v128.const i64x2 0 0)".to_owned()
    } else {
        format!("({raw_type}.const 0)")
    }
}

/// The instructions that load and store exactly the bytes of an element of a buffer.
pub fn load_and_store(ty: &Type) -> [String; 2] {
    let raw = raw_type(ty);
    match ty.bit_width() {
        64 if ty.is_vector() => ["v128.load64_zero", "v128.store64_lane 0"].map(str::to_owned),
        width @ ..32 => [format!("i32.load{width}_s"), format!("i32.store{width}")],
        _ => [format!("{raw}.load"), format!("{raw}.store")],
    }
}

/// The instructions that convert, with the outermost first. `sign` is `_s` or `_u`.
pub fn conversion(from: &Type, to: &Type, sign: &str) -> Vec<String> {
    let (raw_from, raw_to) = (raw_type(from), raw_type(to));
    let mut instructions = Vec::from_iter(match (raw_from, raw_to) {
        ("f32", "f64") => Some("f64.promote_f32".to_owned()),
        ("f64", "f32") => Some("f32.demote_f64".to_owned()),
        ("f32" | "f64", _) => Some(format!("{raw_to}.trunc_{raw_from}{sign}")),
        (_, "f32" | "f64") => Some(format!("{raw_to}.convert_{raw_from}{sign}")),
        ("i32", "i64") => Some("i64.extend_i32_s".to_owned()),
        ("i64", "i32") => Some("i32.wrap_i64".to_owned()),
        _ => None,
    });
    if sign == "_u" && from.bit_width() < 32 {
        instructions.push(format!("i32.and (i32.const {})", (1 << from.bit_width()) - 1));
    }
    instructions
}
