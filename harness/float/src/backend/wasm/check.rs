//! The Wasm that checks what a reproducer's program prints.

use itertools::Itertools;

use super::scalar::{constant, raw_type};
use crate::backend::harness::specified_bits;
use crate::language::Scalar;
use crate::language::eval::Output;

/// Whether `value` is not `expected`. Floats are compared as bits, which tells the zeros apart.
pub fn differs(value: &str, expected: Scalar) -> String {
    let (ty, constant) = (raw_type(&expected.ty()), constant(expected));
    let bits = ty.replace('f', "i");
    let cast = format!("{bits}.reinterpret_{ty}");
    match expected {
        _ if expected.is_nan() => format!("({ty}.eq {value} {value})"),
        _ if ty != bits => format!("({bits}.ne ({cast} {value}) ({cast} {constant}))"),
        _ => format!("({ty}.ne {value} {constant})"),
    }
}

pub fn checking_observer(outputs: &[Output]) -> String {
    let checks = outputs.iter().enumerate().map(|(index, output)| {
        let (mask, bits) = specified_bits(output);
        let (mask, bits) = (mask as u64, bits as u64);
        let masked = format!("(i64.and (local.get $bits) (i64.const {mask:#x}))");
        format!(
            "\n  (if (i32.eq (global.get $printed) (i32.const {index})) (then ;; expects {}\n    \
             (if (i64.ne {masked} (i64.const {bits:#x})) (then unreachable))))",
            output.value
        )
    });
    format!(
        "(global $printed (mut i32) (i32.const 0))\n(func $observe (param $bits i64){}\n  \
         (global.set $printed (i32.add (global.get $printed) (i32.const 1))))\n",
        checks.format("")
    )
}
