//! Titles and explanations, on faults that closures play.

use std::collections::BTreeSet;

use layerfuzz_core::{Failure, Investigation, Rarity, Symptom};

use super::fakes::{Fake, has_flag, wrong_if};
use super::far_off;
use crate::explain::experiment::Experiment;
use crate::language::{Kind, Op, Scalar};
use crate::run::judge::{Printed, RunError, wrong_value};
use crate::run::{Toolchain, diagnose};

fn wrong(expected: Scalar, actual: Scalar) -> Failure {
    wrong_value(0, expected, &Printed::Bits(actual.bits()))
}

fn failing_with(target: &str, body: &str, symptom: Symptom, output: &str) -> Investigation {
    let RunError::Failed(failure) = diagnose::from_message(symptom, "it fails", output) else {
        panic!("{output} is no failure")
    };
    Fake { failure: *failure, ..Fake::default() }.investigate_until(target, body, far_off())
}

#[test]
fn a_wrong_rewrite_gets_its_operation_flag_needs_and_section() {
    let symptom = &|experiment: Experiment<'_>| {
        let build = match experiment {
            Experiment::OwnC(build) => build,
            Experiment::OnTarget(target) if let Toolchain::C(build) = &target.toolchain => build,
            _ => return None,
        };
        let is_cured = has_flag(build, "-fno-faulty") || has_flag(build, "-frounding-math");
        wrong_if(build.name().starts_with("gcc") && !has_flag(build, "-O0") && !is_cured)
    };
    let fake = Fake {
        failure: wrong(Scalar::F64(0.0), Scalar::F64(-0.0)),
        symptom,
        is_miscompiled: |expr, operands| {
            matches!(expr.kind, Kind::Op(Op::Sub, _)) && operands == [Scalar::F64(0.0); 2]
        },
    };
    let found = fake.investigate_until("gcc -O3", "print(0.0 - @input(0.0))", far_off());
    assert_eq!(found.title, "`0.0 - x` for x = 0.0 gives -0.0, not 0.0");
    let explanation = found.explanation;
    assert_eq!(Vec::from_iter(explanation.locations.iter().map(|it| &it.function)), ["-ffaulty"]);
    let flags = explanation.workarounds.iter().map(|it| it.flags.join(" "));
    assert_eq!(Vec::from_iter(flags), ["-fno-faulty", "-frounding-math", "-O0"]);
    assert_eq!(
        Vec::from_iter(explanation.needs.iter().map(|it| (&*it.what, it.rarity))),
        [
            ("a zero", Rarity::Ordinary),
            ("code that tells -0.0 from 0.0", Rarity::Uncommon),
            ("-O2", Rarity::Ordinary)
        ]
    );
    assert!(explanation.legality.unwrap().contains("IEEE 754-2019 5.4.1 with 6.3"));
}

#[test]
fn one_wrong_operation_has_one_key_on_any_compound_but_not_across_backends() {
    let keys = |target, body| {
        let failure = wrong(Scalar::Bool(true), Scalar::Bool(false));
        let found = Fake { failure, ..Fake::default() }.investigate_until(target, body, far_off());
        found.explanation.cause_keys
    };
    let tuples = keys("toy c", "print((1.0, 1.0) == (1.0, 1.0))");
    assert_eq!(tuples, BTreeSet::from(["c-backend: eq on compounds of floats".to_owned()]));
    assert_eq!(tuples, keys("toy c", "type T = A(f64) print(A(1.0) == A(1.0))"));
    assert!(tuples.is_disjoint(&keys("toy wasm", "print((1.0, 1.0) == (1.0, 1.0))")));
    assert!(tuples.is_disjoint(&keys("toy c", "print(1.0 == 1.0)")));
}

#[test]
fn zeros_of_the_wrong_sign_share_a_key_in_mirrored_operations_on_any_operand() {
    let keys = |body| {
        let failure = wrong(Scalar::F64(0.0), Scalar::F64(-0.0));
        let fake = Fake { failure, ..Fake::default() };
        fake.investigate_until("gcc -O2", body, far_off()).explanation.cause_keys
    };
    let difference = keys("print(0.0 - @input(0.0))");
    assert!(!difference.is_disjoint(&keys("print(@input(-0.0) + 0.0)")), "{difference:?}");
    assert!(difference.is_disjoint(&keys("print(@input(1.0) * 0.0)")), "{difference:?}");
}

#[test]
fn one_error_has_one_key_only_for_the_same_kind_of_name_and_construct() {
    let found = |body, name: &str| {
        let output = format!("program.c:1:1: error: undeclared '{name}'");
        failing_with("toy c", body, Symptom::InvalidOutput, &output)
    };
    let keys = |body, name| found(body, name).explanation.cause_keys;
    let global = "let (a, b) = (1.0, 1.0) fun f(x: f64) = a";
    assert_eq!(keys(global, "u_a"), keys("let (c, d) = (1, 1) let f = fn (x: int) -> d", "u_d"));
    assert_ne!(keys(global, "u_a"), keys(global, "u_x"));
    assert_ne!(keys(global, "u_a"), keys("let a = 1.0 let f = fn (x: f64) -> a", "u_a"));
    assert_eq!(
        found(global, "u_a").title,
        "With a tuple pattern and a global read in a function, it fails: undeclared 'u_a' \
         (c backend)"
    );
}

#[test]
fn a_crash_is_placed_and_keyed_by_its_backtrace() {
    let explain = |body, function: &str| {
        let output = format!(
            "Fatal error: exception Not_found\n\
             Raised at {function} in file \"emit.ml\", line 7, characters 1-2\n"
        );
        failing_with("toy wasm", body, Symptom::Crash, &output).explanation
    };
    let crash = explain("print(1.0)", "Emit.lookup");
    assert_eq!((&*crash.locations[0].function, crash.locations_limit), ("Emit.lookup", None));
    assert_eq!(crash.stack_traces[0].frames, ["Emit.lookup at emit.ml:7"]);
    assert_eq!(crash.cause_keys, explain("fun f(x: f64) = x", "Emit.lookup").cause_keys);
    assert_ne!(crash.cause_keys, explain("print(1.0)", "Emit.layout").cause_keys);
    let silent = failing_with("toy wasm", "print(1.0)", Symptom::Crash, "").explanation;
    assert!(silent.locations.is_empty() && silent.locations_limit.is_some());
}
