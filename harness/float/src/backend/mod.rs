//! Our own compiler: one front end, and backends for C and Wasm.
//!
//! Both backends put many programs into one unit, since starting a compiler or an engine costs
//! more than one program does.

pub mod c;
mod harness;
pub mod ir;
mod lower;
mod runtime;
pub mod sweep;
pub mod template;
pub mod wasm;

pub use harness::{Harness, specified_bits};
pub use lower::lower;

use crate::language::{Program, Semantics};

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
        || program.trace(Semantics::default()).outputs.into_iter().map(|output| output.value);
    match form {
        Emit::Values => outputs().map(|value| format!("{value}\n")).collect(),
        Emit::Bits => {
            outputs().map(|value| format!("{:x} ", value.bits())).chain(["\n".into()]).collect()
        }
        Emit::C => c::emit(&lower([program]), Harness::Report, c::Files::One),
        Emit::Wat => wasm::emit(&lower([program]), wasm::Floats::Boxed, Harness::Report),
        Emit::UnboxedWat => wasm::emit(&lower([program]), wasm::Floats::Unboxed, Harness::Report),
    }
}
