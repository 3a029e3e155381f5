//! The dialects that we ship, on the real rustc, Go and Lua, and the tools for writing one.

use layerfuzz_core::{Campaign, Layer, Start, TargetId, Verdict};
use layerfuzz_float::{FloatCampaign, FloatOptions, doctor, emit_source};

use crate::{explore, program};

const LUA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/lua.toml");

/// What generated programs and smoke programs lack: a constructor inside another's pattern.
const NESTED_CASES: &str = "type V = A | B(int) type W = C((V, f64)) | D
    fun f(x: W) = match x with { C((A, y)) -> y, C((B(n), _)) -> @to_f64(n), other -> 0.5 }
    print(f(C((A, 1.5)))) print(f(C((B(7), 1.5)))) print(f(D))";

fn options(compiler: &str) -> FloatOptions {
    FloatOptions { compilers: vec![compiler.to_owned()], ..FloatOptions::default() }
}

fn backends(campaign: &FloatCampaign) -> Vec<TargetId> {
    let targets = campaign.targets().iter().enumerate();
    targets.filter(|(_, it)| it.requested).map(|(id, _)| id).collect()
}

/// Checks that every backend passes the smoke programs, some generated ones and `body`. Gives the
/// layer of each.
fn layers_if_clean(compiler: &str, body: &str) -> Vec<Layer> {
    let report = doctor(&options(compiler)).unwrap().join("\n");
    assert!(!report.contains("FAILED") && !report.contains("In the dialect"), "{report}");
    let mut campaign = FloatCampaign::new(options(compiler)).unwrap();
    let (found, backends) = (explore(&mut campaign, 12), backends(&campaign));
    assert_eq!(report.matches("smoke programs pass").count(), backends.len(), "{report}");
    assert!(backends.iter().any(|id| found.tallies[*id].cases > 0));
    for &id in &backends {
        assert!(found.suspects.iter().all(|it| it.target != id));
        assert_eq!(found.tallies[id].inconclusive, 0);
        assert_eq!(campaign.run(id, &program(body), Start::Fresh).unwrap(), Verdict::Pass);
    }
    backends.iter().map(|id| campaign.stack(*id)[1].layer).collect()
}

#[test]
fn lua_comes_out_clean() {
    assert_eq!(layers_if_clean(LUA, NESTED_CASES), [Layer::Interpreter]);
}

#[test]
fn rustc_comes_out_clean() {
    // Lints would refuse these, though they never run.
    let dead = "print(if true then 1 else -(-2147483648) + 1 / 0 + (2147483647 + 1))";
    let layers = layers_if_clean("rustc=rustc", &format!("{NESTED_CASES} {dead}"));
    assert_eq!(layers, [Layer::NativeBackend, Layer::Optimizer]);
}

#[test]
#[ignore = "needs LAYERFUZZ_GO, the path of a Go compiler"]
fn go_comes_out_clean() {
    let path = std::env::var("LAYERFUZZ_GO").expect("LAYERFUZZ_GO is not set");
    // Go's constants would give 0.3, +0 and an error, and a double rounding would give 1.0000002.
    let traps = "print(0.1 + 0.2) print(-0.0) print(1.0 / 0.0)
        print(@fma(1.0000001_f32, 5.9604638e-8_f32, 1.0000001_f32))";
    let layers = layers_if_clean(&format!("go={path}"), &format!("{NESTED_CASES} {traps}"));
    assert_eq!(layers, [Layer::NativeBackend, Layer::Optimizer]);
}

#[test]
fn doctor_names_a_wrong_template_and_one_without_effect() {
    let folder = tempfile::tempdir().unwrap();
    let dialect = include_str!("../../examples/lua-dialect.toml")
        .replace("rem = \"math.fmod({a}, {b})\"", "rem = \"({a} % {b})\"")
        .replace("\nupdate =", "\n# ")
        .replace("\"div.i64\"", "\"div.long\"");
    std::fs::write(folder.path().join("lua-dialect.toml"), dialect).unwrap();
    let description = folder.path().join("lua.toml");
    std::fs::copy(LUA, &description).unwrap();
    let report = doctor(&options(description.to_str().unwrap())).unwrap().join("\n");
    for expected in [
        "FAILED `rem` on int: prints 1, not -1",
        "suspect templates: [operations] rem\n",
        "print(((-7) % 2));",
        "came out:\n      1\n      1\n",
        "`records` is left out, since [syntax] lacks `update`",
        "`div` is left out, since [operations] lacks `div.i64`",
        "there is no type `long`",
    ] {
        assert!(report.contains(expected), "{expected}\n{report}");
    }
    assert_eq!(report.matches("FAILED").count(), 2, "{report}");
}

#[test]
fn a_program_is_written_in_the_dialect_that_is_named() {
    let clashes = "type Tuple_f64_int = A let a = A
        fun f::<'a>(x: 'a) = x fun f_at_f64_f64(x: f64) = x";
    let partial = "let f = (fn (x: f64) -> fn (y: f64) -> @min(x, y))(1.5)";
    let integer_min = "print((fn (x: int) -> fn (y: int) -> if x < y then x else y)(1, 2))";
    for (compiler, body, expected) in [
        ("rustc=rustc", "print(@input(0.5_f32))", "std::hint::black_box(0.5_f32)"),
        ("rustc=rustc", "print(-9223372036854775808_i64)", "(-9223372036854775808_i64)"),
        ("go=go", "let a = 1 let a = a", "a_1 := value[int32](1); _ = a_1;\na := a_1;"),
        ("mere=mere", clashes, "type tuple_float_int ="),
        ("mere=mere", clashes, "let f__float__float ="),
        ("mere=mere", partial, "let f = (f_min 1.5);"),
        ("mere=mere", "let f = fn (y: f64) -> @min(1.5, y)", "let f = (f_min 1.5);"),
        ("mere=mere", "let f = fn (y: f64) -> @min(y, y)", "-> (f_min y y)"),
        ("mere=mere", integer_min, "(min 1 2)"),
        ("mere=mere", &format!("let min = 1 {integer_min}"), "(if (x < y) then x else y)"),
    ] {
        let source = emit_source(&program(body), compiler).unwrap();
        assert!(source.contains(expected), "{expected}\n{source}");
    }
    let error = emit_source(&program("print(1.5_f32)"), LUA).unwrap_err().to_string();
    assert!(error.contains("the program uses f32"), "{error}");
}
