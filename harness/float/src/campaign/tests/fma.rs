//! The Wasm backend computes `fma` from plain operations. Random operands almost never show a
//! mistake in that, so these are drawn from where a second rounding would.

use arbitrary::Unstructured;
use layerfuzz_core::{Entropy, Verdict};

use crate::language::{Expr, Item, Op, Program, Scalar, Type};
use crate::run::Testbed;

const EDGES: [f64; 8] =
    [0.0, -0.0, 5e-324, -1.0, f64::MAX, f64::INFINITY, -f64::INFINITY, f64::NAN];

/// The bits of the mantissa, and the least and greatest exponents of a subnormal or normal value.
fn format_of(ty: &Type) -> (u32, i32, i32) {
    if *ty == Type::F32 { (23, -149, 127) } else { (52, -1074, 1023) }
}

/// A float near `2^exponent`. Most have few bits set or few bits clear, which makes ties likely.
fn float_near(bytes: &mut Unstructured<'_>, ty: &Type, exponent: i32) -> arbitrary::Result<f64> {
    let (bits, least, greatest) = format_of(ty);
    let mut sparse = 0;
    for _ in 0..bytes.int_in_range(0..=3)? {
        sparse |= 1u64 << bytes.int_in_range(0..=bits - 1)?;
    }
    let random = bytes.arbitrary()?;
    let fraction = *bytes.choose(&[sparse, sparse, !sparse, random])? & ((1 << bits) - 1);
    let mantissa = f64::from_bits(1f64.to_bits() | fraction << (52 - bits));
    let exponent = exponent.clamp(least, greatest);
    let magnitude = mantissa * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    Ok(Scalar::near(ty, if bytes.arbitrary()? { magnitude } else { -magnitude }).number())
}

fn hard_operands(bytes: &mut Unstructured<'_>, ty: &Type) -> arbitrary::Result<[f64; 3]> {
    let (bits, least, greatest) = format_of(ty);
    let bits = bits as i32;
    let anywhere = bytes.int_in_range(2 * least..=2 * greatest)?;
    let product = *bytes.choose(&[0, least, least + bits, greatest, anywhere])?;
    let product = product + bytes.int_in_range(-3..=3)?;
    let first = product / 2 + bytes.int_in_range(-greatest / 2..=greatest / 2)?;
    let (x, y) = (float_near(bytes, ty, first)?, float_near(bytes, ty, product - first)?);
    let any_gap = bytes.int_in_range(-5 * bits..=2 * bits)?;
    let gap = *bytes.choose(&[0, bits, bits + 1, -bits, -2 * bits, any_gap])?;
    let gap = gap + bytes.int_in_range(-2..=2)?;
    let cancels = bytes.ratio(1, 8)?;
    Ok([x, y, if cancels { -(x * y) } else { float_near(bytes, ty, product + gap)? }])
}

#[test]
fn fma_is_rounded_once_on_every_backend() {
    let (testbed, mut entropy) = (Testbed::fixture(&[]), Entropy::new(1));
    for ty in [Type::F64, Type::F32] {
        let edges = itertools::iproduct!(EDGES, EDGES, EDGES).map(<[f64; 3]>::from);
        let hard = (0..100_000).map(|_| hard_operands(&mut entropy.draw(128), &ty).unwrap());
        let items = Vec::from_iter(edges.chain(hard).map(|operands| {
            Item::print(Expr::op(Op::Fma, operands.map(|it| Expr::input(Scalar::near(&ty, it)))))
        }));
        let programs = Vec::from_iter(items.chunks(500).map(|it| Program { items: it.to_vec() }));
        for (target, count) in [
            ("interpreter", programs.len()),
            ("wasmi unboxed", programs.len()),
            ("cranelift unboxed wasm-opt", 3),
            ("gcc -O0", 3),
        ] {
            let target = &testbed.targets[testbed.target_named(target)];
            for batch in programs[..count].chunks(20) {
                let verdicts = testbed.run_all(target, batch, &|_| false).unwrap();
                for (program, verdict) in batch.iter().zip(verdicts) {
                    let step = verdict.failure().and_then(|failure| failure.step);
                    let call = step.map(|step| program.items[step].children[0].to_string());
                    assert_eq!(verdict, Verdict::Pass, "{call:?} on {}", target.name);
                }
            }
        }
    }
}
