//! Walks the table of operations, so that a new row is tested without a test of its own.

use std::collections::BTreeSet;

use itertools::Itertools;
use layerfuzz_core::{Entropy, Verdict};

use crate::generate::{Config, generate_from};
use crate::language::eval::StepLimit;
use crate::language::op::MAX_OPERANDS;
use crate::language::{Expr, Item, Kind, Op, Profile, Program, Scalar, Semantics, Spelling, Type};
use crate::run::tool::words;
use crate::run::{FloatOptions, Testbed};

const TARGETS: [&str; 5] =
    ["interpreter", "gcc -O0", "clang -O0", "cranelift boxed", "wasmi unboxed"];
const OPERANDS: [f64; 7] = [2.5, -3.7, 0.0, 1.0, 1e9, f64::INFINITY, f64::NAN];

/// Prints `op` on each combination of [`OPERANDS`] on which it is defined.
fn uses_of(op: Op, ty: &Type) -> Program {
    let values = OPERANDS.map(|number| Expr::input(Scalar::near(ty, number)));
    let combinations = std::iter::repeat_n(values, op.arity()).multi_cartesian_product();
    // With no exact NaNs, so that it has an answer on every target.
    let semantics = Semantics::of(Profile::format_1(), false);
    let items = combinations.map(|operands| Item::print(Expr::op(op, operands)));
    let is_defined = |item: &Item| {
        Program { items: vec![item.clone()] }.run(semantics, StepLimit::STORED).is_ok()
    };
    Program { items: items.filter(is_defined).collect() }
}

fn parse(body: &str) -> Result<Program, String> {
    format!("layerfuzz program 1\n{body}").parse::<Program>().map_err(|error| error.to_string())
}

#[test]
fn every_operation_is_read_written_checked_generated_and_computed_alike_by_every_backend() {
    let options = FloatOptions { c_compilers: words(["gcc", "clang"]), ..Default::default() };
    let (testbed, mut generated) = (Testbed::discover(&options).unwrap(), BTreeSet::new());
    for seed in 0..3000 {
        generate_from(&mut Entropy::new(seed), Config::DEFAULT).program.walk(&mut |expr| {
            if let Kind::Op(op, _) = expr.kind {
                generated.insert((op, expr.children[0].ty.sort()));
            }
        });
    }
    let (mut names, mut programs) = (Vec::new(), Vec::new());
    for op in Op::all() {
        assert_eq!(op.name().parse(), Ok(op));
        assert!((1..=MAX_OPERANDS).contains(&op.arity()) && op.scalar_types().count() > 0);
        for ty in Type::SCALARS {
            let (name, one) = (format!("{} on {ty}", op.name()), Scalar::near(&ty, 1.0));
            let call = |count| {
                parse(&format!("print(@{}({}))", op.name(), vec![one; count].iter().join(", ")))
            };
            assert!(call(op.arity() + 1).unwrap_err().contains("operands"), "{name}");
            let Some(result) = op.result(&ty) else {
                assert!(call(op.arity()).unwrap_err().contains("does not apply"), "{name}");
                continue;
            };
            let by_name = call(op.arity()).unwrap();
            let printed = by_name.items[0].printed().unwrap();
            let spelling = if op.symbol().is_some() { Spelling::Named } else { Spelling::Usual };
            assert_eq!((&printed.kind, &printed.ty), (&Kind::Op(op, spelling), &result));

            let program = uses_of(op, &ty);
            assert_eq!(program.to_string().parse().as_ref(), Ok(&program), "{name}");
            let outputs = program.validate(StepLimit::STORED).unwrap().1.outputs;
            assert!(
                outputs.len() > 1 && outputs.iter().all(|it| it.value.ty() == result),
                "{name}"
            );
            // The survey and the sweeps have the other types.
            let is_usual = Profile::format_1().allows(&program);
            assert!(generated.contains(&(op, ty.sort())) || !is_usual, "{name} is never generated");
            names.push(name);
            programs.push(program);
        }
    }
    let mut passes = vec![0; programs.len()];
    for target in TARGETS.map(|words| &testbed.targets[testbed.target_named(words)]) {
        let verdicts = testbed.run_all(target, &programs, &|_| false).unwrap();
        for (at, verdict) in verdicts.into_iter().enumerate() {
            // Released clangs call the functions of `long double` for `f128`.
            let profile =
                if target.name.contains("clang") { Profile::PORTABLE } else { target.profile };
            if !profile.allows(&programs[at]) {
                continue;
            }
            assert_eq!(verdict, Verdict::Pass, "{}, on {}", names[at], target.name);
            passes[at] += 1;
        }
    }
    // Only on x86-64 does one compiler have every type.
    assert!(passes.iter().all(|count| *count >= 2) || !cfg!(target_arch = "x86_64"));
}
