//! Faults that no installed tool has, played by closures.

use std::time::{Duration, Instant};

use anyhow::Result;
use layerfuzz_core::{Failure, Investigation, Layer, Symptom, Verdict};

use super::{Answer, far_off, investigate, program};
use crate::explain::experiment::{CaseRunner, Experiment};
use crate::features;
use crate::language::{Expr, Kind, Op, Program, Scalar, Type};
use crate::run::Testbed;
use crate::run::c::{Build, Family};
use crate::run::judge::{Printed, wrong_value};
use crate::run::outside::Purpose;

pub struct Fake<'a> {
    pub failure: Failure,
    /// How an experiment fails, if it does.
    pub symptom: &'a (dyn Fn(Experiment<'_>) -> Option<Symptom> + Sync),
    /// Whether a program with this expression fails, given the first values of its operands.
    pub is_miscompiled: fn(&Expr, &[Scalar]) -> bool,
}

impl Default for Fake<'_> {
    fn default() -> Self {
        let failure = wrong_value(0, Scalar::F64(1.0), &Printed::Text("2.0".into()));
        Self { failure, symptom: &|_| None, is_miscompiled: |_, _| false }
    }
}

impl CaseRunner for Fake<'_> {
    fn run(&self, experiment: Experiment<'_>) -> Result<Verdict> {
        let fail = |symptom| Failure { symptom, ..self.failure.clone() }.into();
        Ok((self.symptom)(experiment).map_or(Verdict::Pass, fail))
    }

    fn run_variants(
        &self,
        programs: &[Program],
        _: Purpose<'_>,
        _: Instant,
    ) -> Result<Vec<Verdict>> {
        let verdict = |program: &Program| {
            let (observed, mut fails) = (features::observe(program), false);
            program.walk(&mut |expr| {
                let values = expr.children.iter().filter_map(|it| observed.values(it).first());
                let operands = Vec::from_iter(values.flat_map(|value| value.scalars()));
                fails |= (self.is_miscompiled)(expr, &operands);
            });
            if fails { self.failure.clone().into() } else { Verdict::Pass }
        };
        Ok(programs.iter().map(verdict).collect())
    }

    fn optimizations(&self, _: &Build) -> Result<Vec<String>> {
        Ok(["early", "faulty", "late"].map(String::from).into())
    }
}

impl Fake<'_> {
    pub fn investigate_until(&self, target: &str, body: &str, deadline: Instant) -> Investigation {
        let testbed = Testbed::fixture(&[]).with_outside_compiler();
        let target = &testbed.targets[testbed.target_named(target)];
        investigate(&testbed, self, target, &program(body), &self.failure, deadline)
    }

    fn answer(&self, target: &str) -> Answer {
        Answer::of(&self.investigate_until(target, "print(1.0)", far_off()))
    }

    fn trigger(&self, body: &str) -> String {
        self.investigate_until("interpreter", body, far_off()).trigger.to_string()
    }
}

pub fn wrong_if(fails: bool) -> Option<Symptom> {
    fails.then_some(Symptom::WrongResult)
}

pub fn has_flag(build: &Build, flag: &str) -> bool {
    build.flags.iter().any(|it| it == flag)
}

fn clears<const N: usize>(layers: [Layer; N]) -> Answer {
    Answer { clears: layers.into(), ..Answer::default() }
}

#[test]
fn bisection_names_the_flag_of_gcc_and_the_pass_of_clang() {
    let symptom = &|experiment: Experiment<'_>| {
        let Experiment::OwnC(build) = experiment else { return None };
        let cures = ["-fno-faulty", "-opt-bisect-limit=0", "-opt-bisect-limit=1"];
        wrong_if(has_flag(build, "-O2") && !cures.iter().any(|flag| has_flag(build, flag)))
    };
    let fake = Fake { symptom, ..Fake::default() };
    for (target, pass) in [("gcc -O2", "-ffaulty"), ("clang -O2", "faulty")] {
        let expected = Answer { pass: pass.into(), ..clears([Layer::FrontEnd, Layer::CBackend]) };
        assert_eq!(fake.answer(target), expected);
    }
}

#[test]
fn c_with_undefined_behaviour_clears_the_compiler_even_if_another_level_passes() {
    let symptom = &|experiment: Experiment<'_>| {
        let Experiment::OwnC(build) = experiment else { return None };
        has_flag(build, "-fsanitize-undefined-trap-on-error").then_some(Symptom::Crash)
    };
    let answer = Fake { symptom, ..Fake::default() }.answer("gcc -O2");
    assert_eq!(answer, clears([Layer::FrontEnd, Layer::CCompiler]));
}

#[test]
fn an_outside_compiler_that_fails_alone_clears_the_tool_under_it() {
    let symptom =
        &|it: Experiment<'_>| matches!(it, Experiment::CompileOnly).then_some(Symptom::Crash);
    let fake = Fake { symptom, failure: Failure::new(Symptom::Crash, "", ""), ..Fake::default() };
    assert_eq!(fake.answer("toy wasm"), clears([Layer::FrontEnd, Layer::WasmEngine]));
}

#[test]
fn emitted_c_blames_its_compiler_only_if_our_own_c_fails_there_too() {
    assert_eq!(Fake::default().answer("toy c"), clears([Layer::FrontEnd]));
    let symptom = &|it: Experiment<'_>| {
        wrong_if(matches!(it, Experiment::OwnC(build) if build.compiler.family == Family::Clang))
    };
    let expected = Answer { shows: [Layer::CCompiler].into(), ..clears([Layer::FrontEnd]) };
    assert_eq!(Fake { symptom, ..Fake::default() }.answer("toy c"), expected);
}

#[test]
fn emitted_code_that_fails_on_every_tool_clears_the_tools() {
    let symptom = &|it: Experiment<'_>| {
        wrong_if(matches!(it, Experiment::EmittedCode(_) | Experiment::EmittedModule(_)))
    };
    let fake = Fake { symptom, ..Fake::default() };
    assert_eq!(fake.answer("toy llvm"), clears([Layer::FrontEnd, Layer::CCompiler]));
    assert_eq!(fake.answer("toy wasm"), clears([Layer::FrontEnd, Layer::WasmEngine]));
}

#[test]
fn targets_agree_against_the_model_only_if_all_print_the_same_wrong_value() {
    let agree = |fake: Fake<'_>| {
        fake.investigate_until("gcc -O2", "print(1.0)", far_off()).targets_agree_against_model
    };
    assert!(agree(Fake { symptom: &|_| wrong_if(true), ..Fake::default() }));
    let symptom = &|it: Experiment<'_>| {
        wrong_if(!matches!(it, Experiment::OnTarget(target) if target.name == "tcc"))
    };
    assert!(!agree(Fake { symptom, ..Fake::default() }));
}

#[test]
fn past_the_deadline_nothing_is_cleared() {
    let past = Instant::now() - Duration::from_secs(1);
    let found = Fake::default().investigate_until("gcc -O2", "print(1.0)", past);
    assert_eq!(Answer::of(&found), Answer::default());
}

#[test]
fn a_trigger_keeps_what_the_fault_needs_and_drops_the_rest() {
    let is_miscompiled = |expr: &Expr, operands: &[Scalar]| {
        let is_rounding = matches!(expr.kind, Kind::Op(Op::Floor | Op::Ceil, _));
        is_rounding && expr.ty == Type::F32 && operands[0].number() == 0.0
    };
    assert_eq!(
        Fake { is_miscompiled, ..Fake::default() }.trigger("print(@ceil(-0.0_f32))"),
        "op=ceil or op=floor, operand=minus-zero or operand=zero, type=f32"
    );
}

#[test]
fn the_trigger_of_a_wrong_rounding_does_not_depend_on_the_operands() {
    let is_miscompiled = |expr: &Expr, operands: &[Scalar]| {
        matches!(expr.kind, Kind::Op(Op::Sqrt, _)) && operands == [Scalar::F64(2.0)]
    };
    let exact = Scalar::F64(2f64.sqrt());
    let trigger = |ulps: u64| {
        let failure = wrong_value(0, exact, &Printed::Bits(exact.bits() + u128::from(ulps)));
        Fake { failure, is_miscompiled, ..Fake::default() }.trigger("print(@sqrt(@input(2.0)))")
    };
    assert_eq!(trigger(1), "op=sqrt, type=f64");
    assert_eq!(trigger(1000), "op=sqrt, operand=positive, type=f64");
}
