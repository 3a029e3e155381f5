//! What the crate `layerfuzz-cases` offers of programs.

use arbitrary::Unstructured;

use crate::backend::wasm::{self, Floats, as_wasi_command};
use crate::backend::{Harness, c, lower, specified_bits};
use crate::generate::{self, Config};
use crate::language::{Profile, Program, Semantics};

/// Enough to draw a whole program from.
pub const ENTROPY_BYTES: usize = 12 << 10;

/// A value that a program prints.
pub struct Printed {
    pub text: String,
    pub type_name: String,
    pub bits: u128,
    /// The bits that are specified.
    pub mask: u128,
}

/// What needs no import in Wasm.
fn self_contained() -> Profile {
    Profile::WASM.without_libm()
}

/// A program that any C compiler and any engine can run.
pub fn portable_program(bytes: &mut Unstructured<'_>) -> Program {
    let profile = Profile::PORTABLE.intersection(self_contained());
    generate::generate(bytes, Config { profile, ..Config::DEFAULT }).program
}

pub fn printed(program: &Program) -> Vec<Printed> {
    let outputs = program.trace(Semantics::default()).outputs;
    let describe = |output| {
        let ((mask, bits), value) = (specified_bits(output), output.value);
        Printed { text: value.to_string(), type_name: value.ty().to_string(), bits, mask }
    };
    outputs.iter().map(describe).collect()
}

pub fn checking_c(program: &Program) -> String {
    let outputs = program.trace(Semantics::default()).outputs;
    c::emit(&lower([program]), Harness::Check(&outputs), c::Files::One)
}

/// The error lists what the program uses and Wasm lacks.
pub fn checking_wat(program: &Program) -> Result<String, Vec<&'static str>> {
    let lacking = self_contained().lacks(Profile::of(program));
    if !lacking.is_empty() {
        return Err(lacking);
    }
    let outputs = program.trace(Semantics::default()).outputs;
    Ok(as_wasi_command(&wasm::emit(&lower([program]), Floats::Unboxed, Harness::Check(&outputs))))
}
