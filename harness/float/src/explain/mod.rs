//! Explains a minimal failing program: experiments that each change one layer, the trigger, and a
//! reproducer.
//!
//! An experiment only reports what its outcome shows or clears. Triage picks the layer.

mod backends;
mod describe;
mod emulator;
mod experiment;
mod investigator;
mod native;
mod pairs;
mod passes;
pub mod reproducer;
#[cfg(test)]
mod tests;
mod tools;
mod trigger;
mod variants;
mod wasm;
mod within_trigger;
mod workarounds;

use std::time::Instant;

use anyhow::Result;
use layerfuzz_core::{Explanation, Failure, Inference, Investigation, Outcome, Symptom, Verdict};

use self::backends::TargetVerdict;
use self::experiment::Experiment;
use self::investigator::Investigator;
use self::tools::ToolRunner;
pub use self::within_trigger::variants_within;
use crate::language::Program;
use crate::run::judge::wrong_float;
use crate::run::outside::{Downstream, OutsideBackend};
use crate::run::{FloatTarget, Testbed, Toolchain};

pub fn investigate(
    testbed: &Testbed,
    target: &FloatTarget,
    case: &Program,
    failure: &Failure,
    repeats: usize,
    deadline: Instant,
) -> Result<Investigation> {
    let test = &target.prepare(case).map_err(anyhow::Error::msg)?;
    let runner = &ToolRunner::new(testbed, target, test.clone());
    let (stack, evidence) = (target.stack(), Vec::new());
    run_experiments(Investigator {
        testbed,
        runner,
        target,
        test,
        failure,
        repeats,
        deadline,
        stack,
        evidence,
        explanation: Explanation::default(),
    })
}

/// The experiments that tell layers apart come first, in case time runs out.
fn run_experiments(mut investigator: Investigator<'_>) -> Result<Investigation> {
    let Investigator { target, failure, .. } = investigator;
    // A search for a pass makes sense only if the same C can be compiled correctly.
    let mut build_to_bisect = None;
    match &target.toolchain {
        Toolchain::Interpreter => {}
        Toolchain::C(build) => {
            build_to_bisect =
                (investigator.try_own_c(build)? && !target.is_pair()).then_some(build);
            investigator.name_odd_compiler(build)?;
        }
        Toolchain::Wasm(toolchain) => investigator.try_own_module(toolchain)?,
        Toolchain::Outside(backend) => try_outside_compiler(&mut investigator, backend)?,
    }
    let verdicts = investigator.try_other_targets()?;
    if let Some(build) = target.c_build()
        && investigator.try_emulator(build, &verdicts)?
    {
        build_to_bisect = None;
    }
    let trigger = investigator.find_trigger()?;
    if let Some(build) = build_to_bisect {
        investigator.find_pass(build)?;
        investigator.try_stricter_flags(build)?;
    }
    let (title, explanation) = describe::describe(&investigator, &trigger, &verdicts);

    let names = |outcome| {
        let found = verdicts.iter().filter(|(_, verdict)| Outcome::from(verdict) == outcome);
        found.map(|(target, _)| target.name.clone()).collect()
    };
    let fails_by_default = |(target, verdict): &TargetVerdict<'_>| {
        let has_cpu_flags = matches!(&target.toolchain, Toolchain::C(build) if !build.is_plain());
        verdict.failure().is_some() && !has_cpu_flags
    };
    Ok(Investigation {
        title,
        explanation,
        trigger: trigger.to_text(),
        fails_on: names(Outcome::Fails),
        passes_on: names(Outcome::Passes),
        default_settings: verdicts.iter().any(fails_by_default),
        targets_agree_against_model: agree_against_model(&verdicts, failure),
        stack: investigator.stack,
        evidence: investigator.evidence,
        operations: Vec::new(),
        shared_case: None,
    })
}

fn try_outside_compiler(
    investigator: &mut Investigator<'_>,
    backend: &OutsideBackend,
) -> Result<()> {
    let Some(below) = backend.downstream_layer() else { return Ok(()) };
    let outcome = Outcome::from(&investigator.runner.run(Experiment::CompileOnly)?);
    if outcome != Outcome::Passes {
        let experiment = "the compiler alone, with nothing under it";
        investigator.record_check(experiment, outcome, Inference::Clears(vec![below.layer]));
        return Ok(());
    }
    match &backend.downstream {
        Downstream::Nothing => Ok(()),
        Downstream::Compiler(build) => investigator.try_emitted_code(backend.layer(), build),
        Downstream::Engine(engine) => investigator.try_emitted_module(*engine),
    }
}

/// Whether several targets ran, our interpreter aside, and all printed the same wrong result.
fn agree_against_model(verdicts: &[TargetVerdict<'_>], failure: &Failure) -> bool {
    let compared = Vec::from_iter(verdicts.iter().filter(|(target, verdict)| {
        !matches!(target.toolchain, Toolchain::Interpreter)
            && !matches!(verdict, Verdict::Inconclusive(_))
    }));
    // Floats are compared as values, since two wrong NaNs may differ in their bits.
    let is_same = |other: &Failure| match wrong_float(failure) {
        Some(values) => wrong_float(other) == Some(values),
        None => other.is_like(failure) && other.mismatches == failure.mismatches,
    };
    failure.symptom == Symptom::WrongResult
        && compared.len() > 1
        && compared.iter().all(|(_, verdict)| verdict.failure().is_some_and(is_same))
}
