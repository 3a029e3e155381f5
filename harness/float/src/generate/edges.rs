//! The values at which operations change their behaviour, worked out from the formats of the types.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;

use crate::language::software::with_format;
use crate::language::{Scalar, Type};

/// The edges of a number type, with both signs. Values of like size are next to each other.
pub fn edges(ty: &Type) -> &'static [Scalar] {
    static EDGES: LazyLock<HashMap<Type, Vec<Scalar>>> = LazyLock::new(|| {
        let of = |ty: Type| {
            let edges = if ty.is_float() { of_float(&ty) } else { of_integer(&ty) };
            (ty, edges.into_iter().unique_by(|it| it.bits()).collect())
        };
        Type::SCALARS.into_iter().filter(Type::is_number).map(of).collect()
    });
    &EDGES[ty]
}

/// The bits of a float's significand. From 2 to this power on, it no longer counts by one.
pub fn precision(ty: &Type) -> i32 {
    with_format!(ty, F => F::PRECISION as i32)
}

/// The smallest float above zero, the smallest normal one, and the largest finite one.
pub fn limits(ty: &Type) -> [Scalar; 3] {
    with_format!(ty, F => {
        let limits = [F::SMALLEST, F::smallest_normalized(), F::largest()];
        limits.map(|it| Scalar::from_bits(ty, it.to_bits()))
    })
}

fn floats() -> impl Iterator<Item = Type> {
    Type::SCALARS.into_iter().filter(Type::is_float)
}

fn power_of_two(exponent: i32) -> Quad {
    Quad::from_u128(1).value.scalbn(exponent)
}

/// Each threshold, and the floats on either side of it. One past a tie is what rounds wrongly if it
/// is rounded twice.
fn of_float(ty: &Type) -> Vec<Scalar> {
    let mut thresholds = Vec::from_iter([0.5, 1.0, 1.5, 2.5].map(|it| Scalar::F64(it).quad()));
    // Where each integer type ends, signed and unsigned.
    thresholds.extend([7, 8, 15, 16, 31, 32, 63, 64, 127].map(power_of_two));
    for format in floats().filter(|it| precision(it) <= precision(ty)) {
        let precision = precision(&format);
        let [smallest, normal, largest] = limits(&format).map(Scalar::quad);
        thresholds.extend([
            smallest,
            normal,
            largest,
            power_of_two(precision - 1),
            power_of_two(precision),
        ]);
        if format != *ty {
            // The ties of a conversion to the narrower format.
            let above = |base: Quad, halves: u128| {
                (base + Quad::from_u128(halves).value.scalbn(base.ilogb() - precision)).value
            };
            let one = power_of_two(0);
            thresholds.extend([
                smallest.scalbn(-1),
                above(one, 1),
                above(one, 3),
                above(largest, 1),
            ]);
        }
    }
    let around = thresholds.into_iter().flat_map(|threshold| {
        let bits = Scalar::rounded(ty, threshold).bits();
        with_format!(ty, F => {
            let float = F::from_bits(bits);
            [float.next_down().value, float, float.next_up().value].map(|it| it.to_bits())
        })
    });
    let positive = around.sorted().map(|bits| Scalar::from_bits(ty, bits)).collect_vec();
    positive.iter().copied().chain(positive.iter().map(|it| it.with_sign(true))).collect()
}

/// The ends of each integer type, and the ties of a conversion to each float, with their neighbours.
fn of_integer(ty: &Type) -> Vec<Scalar> {
    let width = ty.bit_width() as i32;
    let mut thresholds =
        Vec::from_iter([1, 7, 8, 15, 16, 31, 32, 63, 64, 127].map(|it| 1u128 << it));
    for precision in floats().map(|it| precision(&it)) {
        // The highest bit of an unsigned value, that of a signed one, and the first that rounds.
        for top in [width - 1, width - 2, precision].into_iter().filter(|it| *it >= precision) {
            thresholds
                .extend([1, 3].map(|halves: u128| (1 << top) + (halves << (top - precision))));
        }
    }
    let fitting = thresholds.into_iter().filter(|it| it.ilog2() < width as u32).sorted();
    let positive = fitting.flat_map(|it| [it - 1, it, it + 1]).collect_vec();
    let bits = positive.iter().copied().chain(positive.iter().map(|it| it.wrapping_neg()));
    bits.map(|bits| Scalar::from_bits(ty, bits)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edges_hold_values_that_tell_one_rounding_from_two() {
        let through_f32 = |it: &Scalar| Scalar::near(&Type::F16, f64::from(it.number() as f32));
        assert!(
            edges(&Type::F64)
                .iter()
                .any(|it| through_f32(it) != Scalar::near(&Type::F16, it.number()))
        );
        assert!(
            edges(&Type::I64).iter().any(|it| it.integer() as f64 as f32 != it.integer() as f32)
        );
        assert!(edges(&Type::F32).contains(&Scalar::F32(0.5f32.next_down())));
    }
}
