//! Experiments on a minimal failing program, each of which changes one layer.

mod native;
mod passes;
pub mod reproducer;
mod trigger;
mod variants;
mod wasm;

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Evidence, Failure, Inference, Investigation, Layer, Outcome, StackLayer, Symptom, TargetId,
    Verdict,
};

use crate::language::Program;
use crate::language::value::Unspecified;
use crate::run::judge::{Printed, RunResult, TestProgram, WRONG_VALUE};
use crate::run::outside::{Downstream, OutsideBackend};
use crate::run::parallel;
use crate::run::wasm::Runner;
use crate::run::{FloatTarget, Testbed, Toolchain};

/// One investigation in progress.
struct Investigator<'a> {
    testbed: &'a Testbed,
    target: &'a FloatTarget,
    test: TestProgram,
    failure: &'a Failure,
    repeats: usize,
    deadline: Instant,
    stack: Vec<StackLayer>,
    evidence: Vec<Evidence>,
}

pub fn investigate(
    testbed: &Testbed,
    target: TargetId,
    case: &Program,
    failure: &Failure,
    repeats: usize,
    deadline: Instant,
) -> Result<Investigation> {
    let (id, target) = (target, &testbed.targets[target]);
    let test = target.prepare(case).map_err(anyhow::Error::msg)?;
    let mut investigator = Investigator {
        testbed,
        target,
        test,
        failure,
        repeats,
        deadline,
        stack: target.stack(),
        evidence: Vec::new(),
    };
    // The experiments that settle the layer come first, in case time runs out.

    match &target.toolchain {
        Toolchain::Interpreter => {}
        Toolchain::C(build) => investigator.own_c(build)?,
        Toolchain::Wasm { floats, optimizer, runner } => {
            investigator.own_wasm(*floats, optimizer.as_deref(), runner)?
        }
        Toolchain::Outside(backend) => investigator.outside(backend)?,
    }
    let verdicts = investigator.other_targets(id)?;
    investigator.weigh_backends(&verdicts);
    let trigger = investigator.trigger()?.to_text();
    if let Toolchain::C(build) = &target.toolchain
        && investigator.suspected() == [Layer::CCompiler]
    {
        investigator.find_pass(build)?;
    }

    let named = |outcome| {
        let found = verdicts.iter().filter(|(_, verdict)| Outcome::from(verdict) == outcome);
        found.map(|(id, _)| testbed.targets[*id].name.clone()).collect()
    };
    let is_plain = |(id, verdict): &(TargetId, Verdict)| match &testbed.targets[*id].toolchain {
        _ if verdict.failure().is_none() => false,
        Toolchain::C(build) => build.flags.len() <= 1,
        _ => true,
    };
    let conclusive = verdicts.iter().filter(|(_, it)| !matches!(it, Verdict::Inconclusive(_)));
    let compiled = Vec::from_iter(
        conclusive
            .filter(|(id, _)| !matches!(testbed.targets[*id].toolchain, Toolchain::Interpreter)),
    );
    let agree =
        compiled.iter().all(|(_, it)| it.failure().is_some_and(|it| it.summary == failure.summary));
    Ok(Investigation {
        title: title(case, failure) + &target.caveat(failure),
        trigger,
        fails_on: named(Outcome::Fails),
        passes_on: named(Outcome::Passes),
        default_settings: verdicts.iter().any(is_plain),
        targets_agree_against_model: agree
            && compiled.len() > 1
            && failure.symptom == Symptom::WrongResult,
        stack: investigator.stack,
        evidence: investigator.evidence,
    })
}

fn title(case: &Program, failure: &Failure) -> String {
    let text = case.to_string();
    let code = text.lines().skip(1).filter(|line| !line.starts_with("type ")).join("; ");
    match (&case.items[..], failure.summary.strip_prefix("prints ")) {
        _ if code.len() > 100 => failure.summary.clone(),
        ([only], Some(result))
            if failure.site == WRONG_VALUE
                && let Some(value) = only.printed() =>
        {
            format!("`{value}` gives {result}")
        }
        (_, Some(_)) => format!("`{code}` {}", failure.summary),
        (_, None) => format!("For `{code}`, {}", failure.summary),
    }
}

/// The layer under the front end.
fn backend_of(target: &FloatTarget) -> StackLayer {
    let mut stack = target.stack();
    StackLayer { component: String::new(), ..stack.swap_remove(usize::from(stack.len() > 1)) }
}

impl Investigator<'_> {
    fn is_late(&self) -> bool {
        Instant::now() > self.deadline
    }

    fn note(&mut self, experiment: impl Into<String>, outcome: Outcome, inference: Inference) {
        self.evidence.push(Evidence { experiment: experiment.into(), outcome, inference });
    }

    /// An experiment passes only if it passes every time.
    fn repeat(&self, experiment: impl Fn() -> Result<Verdict>) -> Result<Verdict> {
        if self.is_late() {
            return Ok(Verdict::Inconclusive("no time was left".to_owned()));
        }
        let mut verdicts = (0..self.repeats.max(1)).map(|_| experiment());
        verdicts.find(|it| !matches!(it, Ok(Verdict::Pass))).unwrap_or(Ok(Verdict::Pass))
    }

    fn attempt(&self, run: impl Fn() -> RunResult<Vec<Printed>>) -> Result<Verdict> {
        self.repeat(|| self.testbed.verdict_on(self.target, &self.test, run()))
    }

    /// Whether `verdict` is the failure under study, as far as another tool would word it.
    fn is_alike(&self, verdict: &Verdict) -> bool {
        verdict.failure().is_some_and(|it| it.symptom == self.failure.symptom)
    }

    /// Records the verdicts of one kind of experiment as classes that agree.
    fn note_classes(
        &mut self,
        experiment: &str,
        verdicts: &[(String, Verdict)],
        inference: impl Fn(Outcome) -> Inference,
    ) {
        let outcome = |(_, verdict): &&(String, Verdict)| Outcome::from(verdict);
        for wanted in [Outcome::Passes, Outcome::Fails] {
            let names =
                verdicts.iter().filter(|it| outcome(it) == wanted).map(|(name, _)| name).join(", ");
            if !names.is_empty() {
                self.note(format!("{experiment} {names}"), wanted, inference(wanted));
            }
        }
    }

    /// The layers that the evidence so far leaves in doubt.
    fn suspected(&self) -> Vec<Layer> {
        let mut layers = Vec::from_iter(self.stack.iter().map(|tier| tier.layer));
        for evidence in &self.evidence {
            match &evidence.inference {
                Inference::Shows(layer) => return vec![*layer],
                Inference::Clears(cleared) => layers.retain(|layer| !cleared.contains(layer)),
                Inference::Nothing | Inference::Suggests(_) => {}
            }
        }
        layers
    }

    /// The case on its own target, and on each other one that can tell something about it.
    fn other_targets(&self, own: TargetId) -> Result<Vec<(TargetId, Verdict)>> {
        let is_relevant = |other: &FloatTarget| match (&self.target.toolchain, &other.toolchain) {
            (Toolchain::Outside(own), Toolchain::Outside(other)) => own.is_sibling(other),
            (Toolchain::Outside(_), _) | (_, Toolchain::Outside(_)) => false,
            (Toolchain::C(_), Toolchain::Wasm { optimizer, runner, .. }) => {
                optimizer.is_none() && matches!(runner, Runner::Embedded(_))
            }
            (Toolchain::Wasm { .. } | Toolchain::Interpreter, Toolchain::C(build)) => {
                build.flags.iter().all(|it| it == "-O0")
            }
            _ => true,
        };
        let run = |id: TargetId| match id == own {
            true => Ok((id, self.failure.clone().into())),
            false => Ok((
                id,
                self.repeat(|| self.testbed.run(&self.testbed.targets[id], &self.test.program))?,
            )),
        };
        let (relevant, rest): (Vec<_>, Vec<_>) =
            (0..self.testbed.targets.len()).partition(|id| is_relevant(&self.testbed.targets[*id]));
        let mut verdicts = parallel::map(relevant, run).into_iter().collect::<Result<Vec<_>>>()?;
        // A fault that our backends share reaches every target that is built on them.
        let is_own =
            |id: &TargetId| !matches!(self.testbed.targets[*id].toolchain, Toolchain::Outside(_));
        let mut failing =
            verdicts.iter().filter(|(id, verdict)| is_own(id) && self.is_alike(verdict));
        if failing.any(|(id, _)| backend_of(&self.testbed.targets[*id]) != backend_of(self.target))
        {
            verdicts.extend(
                parallel::map(rest.into_iter().filter(is_own), run)
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        Ok(verdicts)
    }

    /// What the other backends of the same compiler say about its front end.
    fn weigh_backends(&mut self, verdicts: &[(TargetId, Verdict)]) {
        let (own, top) = (backend_of(self.target), self.stack[0].clone());
        let targets = &self.testbed.targets;
        let others = verdicts.iter().filter(|(id, _)| backend_of(&targets[*id]) != own);
        let (siblings, strangers): (Vec<_>, Vec<_>) =
            others.partition(|(id, _)| targets[*id].stack()[0] == top);
        // A backend is right if any target under it gives the right answer.
        let by_backend = |verdicts: &[&(TargetId, Verdict)]| {
            let mut named = Vec::from_iter(
                verdicts.iter().map(|(id, it)| (backend_of(&targets[*id]), it.clone())),
            );
            named.sort_by_key(|(_, verdict)| Outcome::from(verdict) as u8);
            let named = named.into_iter().map(|(it, verdict)| {
                (format!("the {} of {}", it.layer, it.implementation), verdict)
            });
            Vec::from_iter(named.unique_by(|(name, _)| name.clone()))
        };
        let (siblings, strangers) = (by_backend(&siblings), by_backend(&strangers));
        let step = self.failure.step.and_then(|step| self.test.trace.outputs.get(step));
        let is_convention = step.is_some_and(|output| output.open == Unspecified::Convention)
            && self.failure.site == WRONG_VALUE;
        let all_fail = siblings.iter().all(|(_, it)| *it != Verdict::Pass)
            && siblings.iter().any(|(_, it)| self.is_alike(it));
        self.note_classes("the same program through", &siblings, |outcome| match outcome {
            // Neither answer is known to be right.
            Outcome::Passes if is_convention => Inference::Suggests(own.layer),
            Outcome::Passes => Inference::Clears(vec![Layer::FrontEnd]),
            // Each backend may still have a bug of its own.
            _ if all_fail && self.failure.symptom != Symptom::InvalidOutput => {
                Inference::Suggests(Layer::FrontEnd)
            }
            _ => Inference::Nothing,
        });
        let is_interpreter = matches!(self.target.toolchain, Toolchain::Interpreter);
        self.note_classes("the same program through", &strangers, |outcome| match outcome {
            Outcome::Passes if is_interpreter => Inference::Shows(Layer::Interpreter),
            _ => Inference::Nothing,
        });
    }

    fn outside(&mut self, backend: &OutsideBackend) -> Result<()> {
        let source = backend.compiler.dialect.write(&self.test.program);
        match (backend.emit(self.testbed, &source), &backend.downstream) {
            (_, Downstream::Nothing) => Ok(()),
            (Ok(emitted), Downstream::Compiler(build)) => {
                self.outside_native(backend, build, &emitted)
            }
            (Ok(emitted), Downstream::Engine(engine)) => {
                self.outside_wasm(backend, *engine, &emitted)
            }
            (Err(stop), _) => {
                let below = Vec::from_iter(self.stack[2..].iter().map(|tier| tier.layer));
                let outcome = Outcome::from(&stop.verdict()?);
                let inference = if outcome == Outcome::Fails {
                    Inference::Clears(below)
                } else {
                    Inference::Nothing
                };
                self.note("the compiler alone, with nothing under it", outcome, inference);
                Ok(())
            }
        }
    }
}
