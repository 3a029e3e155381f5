//! The built-in targets, and what the experiments make of their failures.

use layerfuzz_core::{Campaign, Case, Inference, Layer, Outcome, Start, Symptom, Verdict};
use layerfuzz_float::{Emit, FloatCampaign, FloatOptions, emit};

use crate::language::ANSWERS;
use crate::{explore, far_off, program, run, stored, target};

fn campaign(plants: &[&str], embedded_only: bool) -> FloatCampaign {
    let plants = plants.iter().map(|name| name.to_string()).collect();
    FloatCampaign::new(FloatOptions { plants, embedded_only, ..FloatOptions::default() }).unwrap()
}

#[test]
fn every_backend_gives_the_known_answers() {
    let all = program(&ANSWERS.map(|(body, _)| body).join("\n"));
    let mut campaign = campaign(&[], false);
    for name in [
        "interpreter",
        "clang -O2",
        "gcc -O0",
        "winch boxed",
        "pulley unboxed",
        "wasmi",
        "turbofan",
        "liftoff wasm-opt",
    ] {
        assert_eq!(run(&mut campaign, name, &all), Verdict::Pass, "{name}");
    }
}

#[test]
fn all_three_backends_draw_the_same_picture() {
    let tracer = stored("ray-tracer");
    let values = emit(&tracer, Emit::Values);
    assert_eq!(values.lines().count(), 3 + 3 * 48 * 32 + 1);
    assert_eq!(values.lines().last(), Some("357064"));
    let mut campaign = campaign(&[], false);
    for name in ["interpreter", "gcc -O2", "cranelift boxed", "cranelift unboxed"] {
        assert_eq!(run(&mut campaign, name, &tracer), Verdict::Pass, "{name}");
    }
}

#[test]
fn generated_programs_pass_on_the_embedded_targets() {
    let found = explore(&mut campaign(&[], true), 1500);
    assert_eq!(found.generated, 1500);
    assert_eq!(Vec::from_iter(found.suspects.iter().map(|it| it.case.to_string())), [""; 0]);
    assert!(found.tallies.iter().all(|tally| tally.calls > 0 && tally.inconclusive == 0));
}

#[test]
fn a_short_run_reaches_every_target() {
    let mut campaign = campaign(&[], false);
    assert_eq!(campaign.left_out(), [""; 0]);
    let found = explore(&mut campaign, 1);
    assert_eq!(found.generated, 1);
    assert!(found.tallies.iter().all(|tally| (tally.cases, tally.inconclusive) == (1, 0)));
}

#[test]
fn bits_that_are_left_open_are_not_compared() {
    let open = program(
        "print(@min(@input(0.0), -0.0)) print(@copysign(2.0, @input(0.0) / 0.0))
         print(-(@input(inf) - inf))",
    );
    let mut campaign = campaign(&[], false);
    for name in ["gcc -O0", "clang -O2", "cranelift"] {
        assert_eq!(run(&mut campaign, name, &open), Verdict::Pass, "{name}");
    }
}

#[test]
fn an_invalid_module_is_shown_to_need_a_function() {
    let (mut campaign, case) =
        (campaign(&["untyped-locals"], true), program("fun f(x: f64) = 1.0"));
    let id = target(&campaign, "cranelift boxed");
    let Verdict::Fail(failure) = campaign.run(id, &case, Start::Fresh).unwrap() else {
        panic!("it passes")
    };
    assert_eq!(failure.symptom, Symptom::InvalidOutput);
    let found = campaign.investigate(id, &case, &failure, 1, far_off()).unwrap();
    assert!(found.evidence.iter().any(|it| it.inference == Inference::Shows(Layer::WasmBackend)));
    assert!(found.explanation.locations[0].function.starts_with('f'), "{found:?}");
    let at_top_level = found.evidence.iter().find(|it| it.experiment.ends_with("at top level"));
    assert_eq!(at_top_level.map(|it| it.outcome), Some(Outcome::Passes));

    let matches =
        |body| program(body).suspect_features(&failure).iter().any(|it| found.trigger.matches(it));
    assert!(matches("let f = fn (x: f32) -> x * x"), "{}", found.trigger);
    assert!(!matches("print(1.0 + 2.0) fun f(n: int) = n + 1"), "{}", found.trigger);
}

#[test]
fn a_reproducer_fails_on_the_faulty_tool_and_passes_on_a_healthy_one() {
    for (fault, name, layer, body) in [
        ("ceil-as-trunc", "gcc -O0", Layer::CCompiler, "print(@ceil(@input(0.5_f32)))"),
        ("inclusive-less", "winch", Layer::WasmEngine, "print(@input(1.0_f32) < 1.0_f32)"),
        (
            "folded-nearest",
            "liftoff wasm-opt",
            Layer::WasmOptimizer,
            "print(@nearest(@input(1.75)))",
        ),
    ] {
        let (mut campaign, case) = (campaign(&[fault], false), program(body));
        let id = target(&campaign, name);
        let Verdict::Fail(failure) = campaign.run(id, &case, Start::Fresh).unwrap() else {
            panic!("{fault} passes")
        };
        let healthy =
            ["clang", "cranelift"].map(|it| campaign.targets()[target(&campaign, it)].name.clone());
        let reproducer = campaign.reproducer(id, &case, &failure, layer, &healthy).unwrap();
        let outcomes = Vec::from_iter(reproducer.checked.iter().map(|(_, outcome)| *outcome));
        assert_eq!(outcomes, [Outcome::Fails, Outcome::Passes], "{fault}");
        let source = &reproducer.source;
        assert!(source.lines().count() <= 20 && !source.contains("0x"), "{source}");
    }
}

#[test]
fn a_finding_in_a_c_compiler_has_that_compiler_s_configuration_and_a_workaround() {
    let mut campaign = campaign(&["reciprocal-division"], false);
    let (id, case) = (target(&campaign, "gcc -O2"), program("print(@input(5.0) / 3.0)"));
    let Verdict::Fail(failure) = campaign.run(id, &case, Start::Fresh).unwrap() else {
        panic!("it passes")
    };
    let found = campaign.investigate(id, &case, &failure, 1, far_off()).unwrap();
    assert!(found.title.starts_with("`x / 3.0` for x = 5.0 gives 1.66"), "{}", found.title);
    assert!(found.explanation.configuration.unwrap().contains("gcc version"));
    assert!(found.explanation.workarounds.iter().any(|it| it.flags == ["-O1"]));
}

#[test]
fn a_cross_compiler_is_run_through_its_command() {
    let options = |run_with: &str| FloatOptions {
        c_compilers: vec!["clang -O1".into()],
        run_with: Some(run_with.into()),
        ..FloatOptions::default()
    };
    let mut campaign = FloatCampaign::new(options("env")).unwrap();
    assert_eq!(run(&mut campaign, "clang", &program("print(@input(1.5) * 2.0)")), Verdict::Pass);
    // Another machine's maths library need not agree with ours.
    assert!(matches!(
        run(&mut campaign, "clang", &program("print(@sin(1.0))")),
        Verdict::Inconclusive(_)
    ));
    let error = FloatCampaign::new(options("false")).err().unwrap();
    assert!(error.to_string().contains("`clang -O1` cannot build and run"), "{error}");
}

#[test]
fn a_tool_that_was_asked_for_and_is_missing_is_named() {
    let options =
        FloatOptions { c_compilers: vec!["no-such-cc -O2".into()], ..FloatOptions::default() };
    assert_eq!(
        FloatCampaign::new(options).err().unwrap().to_string(),
        "cannot find the program `no-such-cc`"
    );
}
