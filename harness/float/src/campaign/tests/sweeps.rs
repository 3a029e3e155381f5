//! Sweeps, loops and calls, on real compilers and engines.

use layerfuzz_core::{Entropy, Verdict};

use crate::backend::sweep::{Answers, Sweep};
use crate::generate::grammar::{Formula, Grammar, HOMES};
use crate::generate::{Config, OperandTable, Theme, generate_from};
use crate::language::{Kind, Op, Profile, Type};
use crate::run::judge::TestProgram;
use crate::run::{Batch, FloatOptions, FloatTarget, Swept, Testbed};

fn swept(testbed: &Testbed, target: &FloatTarget, formulas: &[Formula]) -> Vec<Swept> {
    let table = &OperandTable::new(&mut Entropy::new(1), target.profile);
    let (mut functions, mut answers) = (Vec::new(), Vec::new());
    for program in formulas.iter().map(Formula::program) {
        let (answer, trace) = Answers::of(&program, table, target.semantics());
        answers.push(answer);
        functions.push(TestProgram { program, trace });
    }
    let sweep = Sweep { table, answers: &answers };
    testbed.run_sweep(target, &Batch::of_sweep(&functions, sweep), sweep).unwrap()
}

/// Formulas of single operations, which any released tool has right.
fn plain_formulas(profile: Profile) -> Vec<Formula> {
    let of_each = HOMES.iter().flat_map(|(_, home)| {
        let grammar = Grammar::of(home);
        (0..grammar.level_size(2)).filter_map(|number| grammar.formula(2, number))
    });
    of_each.filter(|it| profile.includes(Profile::of_expr(&it.body))).collect()
}

#[test]
fn every_home_type_is_swept_without_a_false_alarm() {
    let options = FloatOptions { c_compilers: vec!["gcc -O0".to_owned()], ..Default::default() };
    let testbed = Testbed::discover(&options).unwrap();
    for name in ["gcc -O0", "cranelift unboxed", "wasmi unboxed", "wasm2c unboxed"] {
        let target = &testbed.targets[testbed.target_named(name)];
        let formulas = plain_formulas(target.profile);
        assert!(formulas.len() > 50);
        for (formula, outcome) in formulas.iter().zip(swept(&testbed, target, &formulas)) {
            assert!(outcome == Swept::Right, "{} on {name}", formula.program());
        }
    }
}

#[test]
fn a_compiler_without_gcc_s_extensions_runs_every_function_of_a_sweep() {
    let testbed = Testbed::fixture(&[]);
    let target = &testbed.targets[testbed.target_named("tcc")];
    let outcomes = swept(&testbed, target, &plain_formulas(target.profile));
    assert!(outcomes.contains(&Swept::Right));
    assert!(outcomes.iter().all(|it| matches!(it, Swept::Right | Swept::WrongOn(_))));
}

#[test]
fn a_sweep_names_the_functions_that_are_wrong_or_trap() {
    for (fault, name, home, ops) in [
        ("inclusive-less", "winch unboxed", Type::F32, &[Op::Lt, Op::Pmin, Op::Pmax][..]),
        ("demote-traps", "pulley unboxed", Type::F64, &[Op::ToF32]),
    ] {
        let testbed = Testbed::fixture(&[fault.to_owned()]);

        let mut formulas =
            Vec::from_iter((0..200).filter_map(|it| Grammar::of(&home).formula(3, it)));
        formulas.extend(
            (0..Grammar::of(&home).level_size(2))
                .filter_map(|it| Grammar::of(&home).formula(2, it)),
        );
        formulas.retain(|it| Profile::WASM.includes(Profile::of_expr(&it.body)));
        let has_op = |formula: &Formula| {
            let mut found = false;
            formula.body.walk(&mut |it| {
                found |= matches!(it.kind, Kind::Op(used, _) if ops.contains(&used))
            });
            found
        };
        let outcomes = swept(&testbed, &testbed.targets[testbed.target_named(name)], &formulas);
        let failing = formulas
            .iter()
            .zip(outcomes)
            .filter(|(_, it)| matches!(it, Swept::WrongOn(_) | Swept::Stops));
        let failing = Vec::from_iter(failing.map(|(formula, _)| has_op(formula)));
        assert!(!failing.is_empty() && !failing.contains(&false), "{fault}: {failing:?}");
    }
}

#[test]
fn generated_loops_and_calls_pass_through_both_backends() {
    let testbed = Testbed::fixture(&[]);
    for (theme, name) in itertools::iproduct!(
        [Theme::Loops, Theme::Calls],
        ["clang -O0", "cranelift unboxed", "wasmi boxed"]
    ) {
        let config = Config { theme, groups: 1, ..Config::DEFAULT };
        let programs = Vec::from_iter(
            (0..150).map(|seed| generate_from(&mut Entropy::new(seed), config).program),
        );
        assert!(programs.iter().filter(|it| !it.items.is_empty()).count() > 140);
        let verdicts = testbed
            .run_all(&testbed.targets[testbed.target_named(name)], &programs, &|_| false)
            .unwrap();
        for (program, verdict) in programs.iter().zip(verdicts) {
            assert_eq!(program.to_string().parse().as_ref(), Ok(program));
            assert_eq!(verdict, Verdict::Pass, "{program} on {name}");
        }
    }
}
