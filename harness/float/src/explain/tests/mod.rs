//! Tests of the experiments that need no faulty tool.

mod explanations;
mod fakes;
mod pairs;
mod recordings;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use layerfuzz_core::{Failure, Inference, Investigation, Layer};
use serde::Deserialize;

use super::experiment::CaseRunner;
use super::investigator::Investigator;
use crate::language::Program;
use crate::run::{FloatTarget, Testbed};

fn program(body: &str) -> Program {
    format!("layerfuzz program 1\n{body}").parse().unwrap()
}

fn far_off() -> Instant {
    Instant::now() + Duration::from_secs(600)
}

fn investigate(
    testbed: &Testbed,
    runner: &dyn CaseRunner,
    target: &FloatTarget,
    case: &Program,
    failure: &Failure,
    deadline: Instant,
) -> Investigation {
    let (test, repeats) = (&target.prepare(case).unwrap(), 1);
    let (stack, evidence) = (target.stack(), Vec::new());
    let explanation = Default::default();
    let investigator = Investigator {
        testbed,
        runner,
        target,
        test,
        failure,
        repeats,
        deadline,
        stack,
        evidence,
        explanation,
    };
    super::run_experiments(investigator).unwrap()
}

/// All that an investigation says about the layers.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Answer {
    shows: BTreeSet<Layer>,
    clears: BTreeSet<Layer>,
    suggests: BTreeSet<Layer>,
    /// The pass or flag of a C compiler or an optimizer.
    pass: String,
}

impl Answer {
    fn of(investigation: &Investigation) -> Self {
        let mut answer = Self::default();
        for evidence in &investigation.evidence {
            match &evidence.inference {
                Inference::Nothing => {}
                Inference::Shows(layer) => answer.shows.extend([layer]),
                Inference::Clears(layers) => answer.clears.extend(layers),
                Inference::Suggests(layer) => answer.suggests.extend([layer]),
            }
        }
        let has_passes = |layer| matches!(layer, Layer::CCompiler | Layer::WasmOptimizer);
        let layers = investigation.stack.iter().filter(|it| has_passes(it.layer));
        answer.pass = layers.map(|it| it.component.as_str()).collect();
        answer
    }
}
