//! The code around the programs of a unit, which reports or checks what they print.

use super::sweep::Sweep;
use crate::language::eval::Output;
use crate::language::value::Unspecified;
use crate::language::{Kind, Program, Scalar};

/// What a unit does with the values that its programs print.
#[derive(Clone, Copy)]
pub enum Harness<'a> {
    /// Writes out the bits of each value, and marks the end of each program.
    Report,
    /// Runs each program's one function over a table, and reports those with a wrong result.
    Sweep(Sweep<'a>),
    /// For a reproducer: fails unless the one program in the unit prints these values.
    Check(&'a [Output]),
    /// For a reproducer that reads like a test: the one program returns the value that it would
    /// print, which is compared with this one. The program must be one that [`Self::plain`] takes.
    Plain(Scalar),
}

impl Harness<'_> {
    /// The plain harness, if the program prints one specified value, as the last thing it does.
    pub fn plain(program: &Program, outputs: &[Output]) -> Option<Self> {
        let mut prints = 0;
        program.walk(&mut |expr| prints += usize::from(expr.kind == Kind::Print));
        let is_last = prints == 1 && program.items.last()?.printed().is_some();
        match outputs {
            [Output { value, unspecified: Unspecified::Nothing, .. }] if is_last => {
                Some(Self::Plain(*value))
            }
            _ => None,
        }
    }
}

/// A mask of the bits of an output that are specified, and the value that they must have.
pub fn specified_bits(output: &Output) -> (u128, u128) {
    let (ty, bits) = (output.value.ty(), output.value.bits());
    let mask = match output.unspecified {
        // A signalling NaN has only the bits of an infinity in common with the others.
        _ if output.value.is_signalling() => Scalar::near(&ty, f64::INFINITY).bits(),
        _ if output.value.is_nan() => output.value.without_payload().bits(),
        Unspecified::Nothing | Unspecified::Payload => u128::MAX,
        Unspecified::Sign | Unspecified::Convention => !(1 << (ty.bit_width() - 1)),
    };
    (mask, bits & mask)
}
