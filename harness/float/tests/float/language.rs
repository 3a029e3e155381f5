//! What programs mean, and which are refused.

use layerfuzz_core::text;
use layerfuzz_float::{Emit, Program, emit};

use crate::{corpus, program};

/// Programs with answers that were worked out from IEEE 754 and the manual. Targets run them too.
pub const ANSWERS: [(&str, &str); 14] = [
    (
        "print(0.1 + 0.2) print(0.1_f32 + 0.2_f32) print(1.0 - 2.0 * 3.0)",
        "0.30000000000000004 0.3_f32 -5.0",
    ),
    ("print(-(0.0)) print(0.0 - 0.0) print(1.0 / -0.0) print(@sqrt(-0.0))", "-0.0 0.0 -inf -0.0"),
    (
        "print(@round(2.5)) print(@nearest(2.5)) print(@round(0.49999999999999994))
         print(@ceil(-0.5))",
        "3.0 2.0 0.0 -0.0",
    ),
    ("print(@min(nan, 1.0)) print(@minimum(nan, 1.0)) print(@maximum(-0.0, 0.0))", "1.0 nan 0.0"),
    ("print(nan != nan) print(nan <= nan) print(0.0 == -0.0)", "true false true"),
    (
        "print(@unsigned_to_f64(-1)) print(@to_unsigned_int(4294967295.5)) print(@to_int(-0.9))",
        "4294967295.0 -1 0",
    ),
    (
        "print(@to_f32(1152921573326323713_i64)) print(@bits(1.0_f32))",
        "1.1529216e18_f32 1065353216",
    ),
    (
        "print((1.0, 2) < (1.0, 3)) print((nan, 2) <= (nan, 2)) print((0.0, 1) == (-0.0, 1))",
        "true false true",
    ),
    (
        "type T = A | B(f64) | C((int, f64)) print(A < B(1.0))
         print(match C((1, 2.5)) with { B(x) -> x, C((_, y)) -> y, _ -> 0.0 })",
        "true 2.5",
    ),
    (
        "type P = { x: f64, y: f32 } let p = P { x = 1.0, y = 2.0_f32 }
         print({ p with x = 3.0 }.x + p.x)",
        "4.0",
    ),
    ("fun f(x: f64, y: f64) = x - y let x = 5.0 let g = f(x) let x = 1.0 print(g(x))", "4.0"),
    (
        "fun f(k: f64) = rec a(n: int): f64 = if n <= 0 then k else b(n - 1) * 2.0
         and b(n: int): f64 = a(n) + k in a(2) print(f(1.0))",
        "10.0",
    ),
    (
        "fun swap::<'a, 'b>(p: ('a, 'b)) = (p.second, p.first)
         print(swap::<f64, int>((1.5, 2)).first) print(swap::<bool, f64>((true, 0.5)).first)",
        "2 0.5",
    ),
    (
        "let a = [for i < 4 -> @to_f64(i)] print(loop s = 0.0 for i < 4 -> s + a[i]) print(false &&
         print(true))",
        "6.0 false",
    ),
];

fn values(program: &Program) -> String {
    Vec::from_iter(emit(program, Emit::Values).lines()).join(" ")
}

fn error(body: &str) -> String {
    format!("layerfuzz program 1\n{body}").parse::<Program>().unwrap_err().to_string()
}

#[test]
fn the_interpreter_gives_the_known_answers() {
    for (body, expected) in ANSWERS {
        assert_eq!(values(&program(body)), expected, "{body}");
    }
}

#[test]
fn each_regression_case_prints_what_it_says() {
    let files = Vec::from_iter(corpus().join("regressions").read_dir().unwrap());
    assert!(files.len() >= 5);
    for file in files {
        let source = text::read(&file.unwrap().path()).unwrap();
        let expected = source.lines().find_map(|line| line.strip_prefix("# prints: "));
        assert_eq!(Some(&*values(&source.parse().unwrap())), expected, "{source}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let saved = "\u{feff}# note\r\n\r\nlayerfuzz  program 1\r\n\tfun f( x : f64 )=\r\n \
                 x*2.0 # twice\r\n\r\nprint (f(1.5))";
    assert_eq!(saved.parse(), Ok(program("fun f(x: f64) = x * 2.0 print(f(1.5))")));
}

#[test]
fn an_invalid_program_is_refused_with_its_line_and_cause() {
    for (body, expected) in [
        ("print(1.0 +)", "line 2: expected an expression, found `)`"),
        ("print(1.0)\nprint(1.0 + 1)", "line 3: expected f64, found int"),
        ("print(x)", "`x` is not defined"),
        ("print(@cbrt(1.0))", "expected an operation, found `@cbrt`"),
        ("print(@sqrt(1.0, 2.0))", "`sqrt` takes 1 operands"),
        ("print(3000000000)", "`3000000000` is not a number that fits its type"),
        ("type P = { x: f64 } type Q = { x: f64 }", "the name `x` is taken"),
        ("print(2147483647 + 1)", "an integer overflows"),
        ("print(@to_int(2147483648.0))", "a conversion is out of range"),
        ("print([for i < 2 -> i][2])", "an index is out of bounds"),
        ("print(@bits(nan))", "the bits of a NaN are left open"),
        ("print(1.0 / @min(0.0, -0.0))", "depends on bits that are left open"),
        ("print(@copysign(1.0, nan) + 1.0)", "depends on bits that are left open"),
        ("print(print(1.0) + print(2.0))", "their order is open"),
        ("rec f(x: f64): f64 = f(x) print(f(1.0))", "nest past the limit"),
        (
            "print(loop a = 0 for i < 1000000 -> loop b = 0 for j < 1000000 -> b)",
            "10 million steps",
        ),
    ] {
        assert!(error(body).contains(expected), "{body}: {}", error(body));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(error(&format!("print({}", "(".repeat(100_000))).contains("nests deeper"));
    assert!(error(&format!("print(1{})", " + 1".repeat(10_000))).contains("nests deeper"));
    assert!(error(&format!("print({}@input(1))", "-".repeat(100))).contains("with its brackets"));
    assert!(error(&"print(1)\n".repeat(2000)).contains("at most 1000 definitions"));
    assert!(error(&"(".repeat(1_000_000)).contains("at most 200000 tokens"));
    assert!(error(&format!("let a = 1.0 {}", "let a = (a, a) ".repeat(60))).contains("4096 parts"));
}

#[test]
fn a_small_program_that_stands_for_too_much_work_is_refused() {
    let doubling = |n: usize| {
        let [a, b] = [("'a -> f64", "fn (y: 'a) -> 1.0"), ("f64 -> 'a", "fn (y: f64) -> x")]
            .map(|(ty, value)| format!("f{}::<{ty}>({value})", n - 1));
        format!("fun f{n}::<'a>(x: 'a) = if @input(true) then 1.0 else {a} + {b}\n")
    };
    let copies = String::from_iter((1..28).map(doubling));
    let copies = format!("fun f0::<'a>(x: 'a) = 1.0\n{copies}print(f27::<f64>(1.0))");
    assert!(error(&copies).contains("grows past the limit"), "{}", error(&copies));

    let large = format!("let a = 1.0 {}", "let a = (a, a) ".repeat(11));
    let comparisons = format!("{large} print(loop s = true for i < 1000000 -> a == a)");
    assert!(error(&comparisons).contains("compares, copies and looks up"));
}
