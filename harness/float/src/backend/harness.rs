//! The code around the programs of a unit, which reports or checks what they print.

use crate::language::Scalar;
use crate::language::eval::Output;
use crate::language::value::Unspecified;

/// What a unit does with the values that its programs print.
#[derive(Clone, Copy)]
pub enum Harness<'a> {
    /// Writes out the bits of each value, and marks the end of each program.
    Report,
    /// For a reproducer: fails unless the one program in the unit prints these values.
    Check(&'a [Output]),
}

/// A mask of the bits of an output that are specified, and the value that they must have.
pub fn specified_bits(output: &Output) -> (u64, u64) {
    let (sign, quiet_nan) = match output.value {
        Scalar::F32(_) => (1 << 31, 0x7fc0_0000),
        _ => (1 << 63, 0x7ff8 << 48),
    };
    match output.unspecified {
        _ if output.value.is_nan() => (quiet_nan, quiet_nan),
        Unspecified::Nothing => (u64::MAX, output.value.bits()),
        Unspecified::Sign | Unspecified::Convention => (!sign, output.value.bits() & !sign),
    }
}
