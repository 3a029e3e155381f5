//! Our own compiler: one front end, and backends for C and Wasm.
//!
//! Both backends put many programs into one unit. It reports the bits of each printed value, and
//! marks the end of each program.

pub mod c;
pub mod ir;
mod lower;
pub mod wasm;

pub use lower::lower;

use crate::language::eval::{EvalOptions, Output};
use crate::language::value::Unspecified;
use crate::language::{Program, Scalar};

/// What a unit does with the values that its programs print.
#[derive(Clone, Copy)]
pub enum Harness<'a> {
    Report,
    /// Stands alone, and fails unless its one program prints these.
    Check(&'a [Output]),
}

/// The bits of an output that are specified, and what they must be.
pub fn specified_bits(output: &Output) -> (u64, u64) {
    let (sign, quiet_nan) = match output.value {
        Scalar::F32(_) => (1 << 31, 0x7fc0_0000),
        _ => (1 << 63, 0x7ff8 << 48),
    };
    match output.open {
        _ if output.value.is_nan() => (quiet_nan, quiet_nan),
        Unspecified::Nothing => (u64::MAX, output.value.bits()),
        Unspecified::Sign | Unspecified::Convention => (!sign, output.value.bits() & !sign),
    }
}

/// The helpers that `code` calls, with those that they call in turn. Each comes before its users.
fn used_helpers(helpers: &[(String, String)], code: &str) -> String {
    let mut used = String::new();
    for (name, text) in helpers.iter().rev() {
        if code.contains(name) || used.contains(name) {
            used.insert_str(0, &format!("{text}\n"));
        }
    }
    used
}

/// What [`emit`] makes of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Emit {
    /// What the program prints, one value a line.
    Values,
    /// The same as hexadecimal bits, which is how the compiled forms report it.
    Bits,
    C,
    Wat,
    UnboxedWat,
}

/// Our own backends, as a compiler that can be called from outside.
pub fn emit(program: &Program, form: Emit) -> String {
    let outputs =
        || program.trace(EvalOptions::default()).outputs.into_iter().map(|output| output.value);
    match form {
        Emit::Values => outputs().map(|value| format!("{value}\n")).collect(),
        Emit::Bits => {
            outputs().map(|value| format!("{:x} ", value.bits())).chain(["\n".into()]).collect()
        }
        Emit::C => c::emit(&lower([program]), Harness::Report),
        Emit::Wat => wasm::emit(&lower([program]), wasm::Floats::Boxed, Harness::Report),
        Emit::UnboxedWat => wasm::emit(&lower([program]), wasm::Floats::Unboxed, Harness::Report),
    }
}
