//! The C that reports or checks what the programs of a unit print.

use super::scalar::{literal, scalar_type, unwrapped};
use crate::backend::harness::specified_bits;
use crate::language::eval::Output;
use crate::language::{Scalar, Type, ValueClass};

pub const REPORT: &str = r#"static void observe(unsigned long long bits) { printf("%llx ", bits); }
"#;

/// For values of more than 64 bits.
pub const REPORT_WIDE: &str = r#"static void observe_wide(unsigned __int128 bits) {
  printf("%llx%016llx ", (unsigned long long)(bits >> 64), (unsigned long long)bits);
}
"#;

const CHECK: &str = r#"static int printed, wrong;
static void observe(unsigned long long bits) {
  int n = printed++;
  if (n < COUNT && (bits & expected[n].mask) == expected[n].bits) return;
  wrong = 1;
  if (n < COUNT) printf("value %d has bits %#llx, not %#llx\n", n, bits, expected[n].bits);
}
"#;

pub const CHECK_WIDE: &str =
    "static void observe_wide(unsigned __int128 bits) { observe(bits >> 64); observe(bits); }\n";

/// The body of a `main` that compares what `test` returns with `expected`.
pub fn plain_check(expected: Scalar) -> String {
    let (ty, value) = (expected.ty(), unwrapped(literal(expected, true)));
    let (format, shown) = match ty {
        Type::F64 => ("%.17g", "result"),
        Type::F32 => ("%.9g", "result"),
        Type::F16 => ("%.5g", "(double)result"),
        Type::F80 | Type::F128 | Type::I128 => ("%.36Lg", "(long double)result"),
        Type::I64 => ("%lld", "result"),
        _ => ("%d", "result"),
    };
    let is_wrong = match expected.class() {
        ValueClass::Nan => format!("!isnan({shown})"),
        ValueClass::Zero if ty.is_float() => format!("result != 0 || signbit({shown})"),
        ValueClass::MinusZero => format!("result != 0 || !signbit({shown})"),
        _ => format!("result != {value}"),
    };
    let (ty, value) = (scalar_type(&ty), if expected.is_nan() { "NAN" } else { &value });
    format!(
        "  {ty} result = test();\n  if ({is_wrong}) {{\n    \
         printf(\"got {format}, expected {value}\\n\", {shown});\n    return 1;\n  }}\n  return 0;"
    )
}

pub fn checking_observer(outputs: &[Output]) -> String {
    let rows = outputs.iter().flat_map(|output| {
        let (mask, bits) = specified_bits(output);
        let shifts: &[u32] = if output.value.ty().bit_width() > 64 { &[64, 0] } else { &[0] };
        shifts.iter().map(move |shift| {
            let (mask, bits) = ((mask >> shift) as u64, (bits >> shift) as u64);
            format!("  {{{bits:#x}, {mask:#x}}}, /* {} */\n", output.value)
        })
    });
    let rows = Vec::from_iter(rows);
    // C has no empty arrays.
    let listed = if rows.is_empty() { "  {0, 0}\n".to_owned() } else { rows.concat() };
    let table = "static const struct { unsigned long long bits, mask; } expected[]";
    format!("enum {{ COUNT = {} }};\n{table} = {{\n{listed}}};\n{CHECK}", rows.len())
}
