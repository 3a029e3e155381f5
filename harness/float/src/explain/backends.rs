//! Runs the program on the other targets, which tells a front end from its backends.

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Inference, Layer, Outcome, StackLayer, Symptom, Verdict};

use super::experiment::Experiment;
use super::investigator::{Investigator, NamedVerdict, any_passes};
use crate::language::value::Unspecified;
use crate::run::c::Build;
use crate::run::judge::WRONG_VALUE;
use crate::run::{FloatTarget, Toolchain, parallel};

pub type TargetVerdict<'a> = (&'a FloatTarget, Verdict);

impl<'a> Investigator<'a> {
    /// The verdicts of the program's own target, and of the others that can tell something.
    pub fn try_other_targets(&mut self) -> Result<Vec<TargetVerdict<'a>>> {
        let targets = self.testbed.targets.iter();
        let (relevant, rest): (Vec<_>, Vec<_>) = targets.partition(|it| self.is_relevant(it));
        let mut verdicts = self.on_targets(relevant)?;
        // A fault that our backends share reaches every target that is built on them.
        let is_shared = verdicts.iter().any(|(other, verdict)| {
            let is_ours = other.outside().is_none();
            is_ours && backend_of(other) != backend_of(self.target) && self.fails_alike(verdict)
        });
        if is_shared {
            verdicts.extend(self.on_targets(rest.into_iter().filter(|it| it.outside().is_none()))?);
        }
        self.record_backends(&verdicts);
        Ok(verdicts)
    }

    /// The targets of the same backend are tried, and the quickest ones of each other backend.
    /// Other machines are tried only with the same compiler.
    fn is_relevant(&self, other: &FloatTarget) -> bool {
        use Toolchain::{C, Interpreter, Outside, Wasm};
        match (&self.target.toolchain, &other.toolchain) {
            (Outside(own), Outside(other)) => own.is_sibling(other),
            (Outside(_), _) | (_, Outside(_)) => false,
            (C(_), Wasm(other)) => !other.starts_a_process(),
            (Wasm(_) | Interpreter, C(build)) => {
                !other.is_pair()
                    && build.compiler.emulator.is_none()
                    && build.flags.iter().all(|flag| flag == "-O0")
            }
            (C(own), C(build)) if other.is_pair() => {
                self.target.is_pair() && own.compiler.machine == build.compiler.machine
            }
            (C(Build { compiler: own, .. }), C(Build { compiler, .. })) => {
                compiler.emulator.is_none()
                    || compiler.machine == own.machine
                    || compiler.implementation == own.implementation
            }
            (Wasm(_) | Interpreter, Wasm(_)) | (_, Interpreter) => true,
        }
    }

    fn on_targets(
        &self,
        targets: impl IntoIterator<Item = &'a FloatTarget>,
    ) -> Result<Vec<TargetVerdict<'a>>> {
        let verdicts = parallel::map(targets, |target| {
            if std::ptr::eq(target, self.target) {
                return Ok((target, self.failure.clone().into()));
            }
            Ok((target, self.run(Experiment::OnTarget(target))?))
        });
        verdicts.into_iter().collect()
    }

    fn record_backends(&mut self, verdicts: &[TargetVerdict<'_>]) {
        let own = backend_of(self.target);
        let others = verdicts.iter().filter(|(other, _)| backend_of(other) != own);
        let (same_front_end, unrelated): (Vec<_>, Vec<_>) =
            others.partition(|(other, _)| other.stack()[0] == self.stack[0]);

        let siblings = best_of_each_backend(same_front_end);
        let output = self.failure.step.and_then(|step| self.test.trace.outputs.get(step));
        let is_convention = output.is_some_and(|it| it.unspecified == Unspecified::Convention)
            && self.failure.site == WRONG_VALUE;
        let all_fail =
            !any_passes(&siblings) && siblings.iter().any(|(_, it)| self.fails_alike(it));
        let is_invalid = self.failure.symptom == Symptom::InvalidOutput;
        self.record_by_outcome("the same program through", &siblings, |outcome| match outcome {
            // The backends disagree, and neither answer is known to be right.
            Outcome::Passes if is_convention => Inference::Suggests(own.layer),
            Outcome::Passes => Inference::Clears(vec![Layer::FrontEnd]),
            // This proves nothing, since each backend may have a bug of its own.
            _ if all_fail && !is_invalid => Inference::Suggests(Layer::FrontEnd),
            _ => Inference::Nothing,
        });

        let is_interpreter = matches!(self.target.toolchain, Toolchain::Interpreter);
        let unrelated = best_of_each_backend(unrelated);
        self.record_by_outcome("the same program through", &unrelated, |outcome| match outcome {
            Outcome::Passes if is_interpreter => Inference::Shows(Layer::Interpreter),
            _ => Inference::Nothing,
        });
    }
}

/// The layer under the front end, or the only layer of our interpreter.
fn backend_of(target: &FloatTarget) -> StackLayer {
    let mut stack = target.stack();
    StackLayer { component: String::new(), ..stack.swap_remove(usize::from(stack.len() > 1)) }
}

/// A backend passes if any target under it does, and otherwise fails if any does.
fn best_of_each_backend(mut verdicts: Vec<&TargetVerdict<'_>>) -> Vec<NamedVerdict> {
    verdicts.sort_by_key(|(_, verdict)| (*verdict != Verdict::Pass, verdict.failure().is_none()));
    let named = verdicts.into_iter().map(|(target, verdict)| {
        let StackLayer { layer, implementation, .. } = backend_of(target);
        (format!("the {layer} of {implementation}"), verdict.clone())
    });
    named.unique_by(|(name, _)| name.clone()).collect()
}
