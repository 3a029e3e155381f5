//! Vectors, buffers, extern functions and the types beyond `f32` and `f64`, on every backend.

use layerfuzz_core::Verdict;
use layerfuzz_float::{Emit, FloatCampaign, FloatOptions, Program, emit};

use crate::{program, run};

/// Each with an answer that was worked out from IEEE 754 and the manual.
const PORTABLE: [(&str, &str); 8] = [
    (
        "let v = @vector(1.5_f32, -0.0_f32, nan_f32, @input(4.0_f32)) let m = v < @splat::<4>(2.0_f32)
         print(@lane::<0>(m)) print(@lane::<2>(m)) print(@lane::<1>(@select(m, -v, v))) print(@all(m))",
        "-1 0 0.0_f32 false",
    ),
    (
        "let v = @shuffle::<3, 0>(@vector(1.0, 2.0), @with_lane::<1>(@splat::<2>(0.0), @input(0.1)))
         print(@lane::<0>(@to_f32(v))) print(@lane::<3>(@reinterpret::<i32x4>(v))) print(@lane::<1>(@fma(v, v, v)))",
        "0.1_f32 1072693248 2.0",
    ),
    (
        "@extern fun scale(p: *f32, n: int) = loop s = 0 for i = 0; i < n; i + 2 -> let _ = @store(p, i, -p[i + 1]) in s + 1
         let b = @last_buffer::<4>(1.0_f32, 2.0_f32, 3.0_f32) print(scale(b, @input(4))) print(b[0]) print(b[2])",
        "2 -2.0_f32 -1.0_f32",
    ),
    (
        "let b = @unaligned_buffer::<2>(@vector(1, 2)) print(@lane::<1>(@store(b, 1, b[0] + b[0]))) print(@any(b[1]))",
        "4 true",
    ),
    ("print(loop s = 0 for x = 16777212.0_f32; x < 16777230.0_f32; x + 3.0_f32 -> s + 1)", "6"),
    (
        "type P = { a: f32, b: f64, c: i8 } @extern fun turn(p: P) = (p.c, p.a)
         let t = turn(P { a = 1.5_f32, b = 2.0, c = -3_i8 }) print(@unsigned_to_f64(t.first)) print(t.second)",
        "253.0 1.5_f32",
    ),
    (
        "print(@bits(-@input(0x7fc00123_f32))) print(@copysign(1.0, -@abs(@input(0.0) / 0.0)))",
        "-4194013 -1.0",
    ),
    (
        "print(@clamp_to_int(@input(1e10))) print(@clamp_to_unsigned_i64(nan)) print(@pmin(0.0, -0.0))
         print(@shift_right(-1, 31)) print(@to_i16(-7.9))",
        "2147483647 0_i64 0.0 1 -7_i16",
    ),
];

/// The first is one past a tie, and would round to 1.0 by way of an `f32`.
#[cfg(target_arch = "x86_64")]
const ONLY_IN_C: (&str, &str) = (
    "print(@to_f16(@input(1.0004882812500002))) print(@input(2048.0_f16) + 1.0_f16 + 1.0_f16)
     print(@sqrt(@input(2.0_f128))) print(@sqrt(@input(2.0_f80))) print(@to_i128(@input(1e30_f80)))",
    "1.0009765625_f16 2048.0_f16 0x3fff6a09e667f3bcc908b2fb1366ea95_f128 0x3fffb504f333f9de6484_f80 \
     1000000000000000019884624838656_i128",
);

fn assert_gives(campaign: &mut FloatCampaign, (body, expected): (&str, &str), targets: &[&str]) {
    let case = program(body);
    assert_eq!(emit(&case, Emit::Values).trim_end().replace('\n', " "), expected, "{body}");
    assert!(case.to_string().starts_with("layerfuzz program 2\n"));
    assert_eq!(case.to_string().parse::<Program>().unwrap().to_string(), case.to_string());
    for name in targets {
        assert_eq!(run(campaign, name, &case), Verdict::Pass, "{body}, on {name}");
    }
}

#[test]
fn every_backend_gives_the_known_answers() {
    let mut campaign = FloatCampaign::new(FloatOptions::default()).unwrap();
    let targets = [
        "gcc -O2",
        "clang -O0",
        "calling",
        "cranelift boxed",
        "wasmi unboxed",
        "turbofan unboxed wasm-opt",
    ];
    PORTABLE.into_iter().for_each(|case| assert_gives(&mut campaign, case, &targets));
    #[cfg(target_arch = "x86_64")]
    assert_gives(&mut campaign, ONLY_IN_C, &["gcc -O0"]);
}

#[test]
fn a_program_that_a_backend_could_not_run_safely_is_refused() {
    for (body, cause) in [
        ("print(@bits(0x7fc00123_f32 + 1.0_f32))", "bits of a NaN"),
        ("let b = @buffer::<2>(1.0) print(b[2])", "out of bounds"),
        ("let b = @buffer::<1>(1.0) print(@store(b, 0, 2.0) + b[0])", "order is open"),
        ("print(@buffer::<1>(1.0)[0])", "top-level `let`"),
        ("let b = @buffer::<513>(1.0)", "does not apply"),
        ("let a = @last_buffer::<1>(1.0) let b = @last_buffer::<1>(1.0)", "only one buffer"),
        (
            "@extern fun f(p: *f64, q: *f64) = p[0] let b = @buffer::<1>(1.0) print(f(b, b))",
            "twice",
        ),
        ("let g = 1.0 @extern fun f(x: f64) = x + g", "from outside"),
        ("print(@lane::<2>(@vector(1.0, 2.0)))", "does not apply to f64x2"),
        ("print(@lane(@vector(1.0, 2.0)))", "needs other constants"),
        ("print(loop s = 0 for x = 16777216.0_f32; true; x + 1.0_f32 -> s)", "limit"),
    ] {
        let error =
            format!("layerfuzz program 2\n{body}").parse::<Program>().unwrap_err().to_string();
        assert!(error.starts_with("line 2: ") && error.contains(cause), "{body}: {error}");
    }
}
