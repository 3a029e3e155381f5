//! Experiments on a minimal failing plan, each of which changes one layer.
//!
//! A lower layer is tested on its own, with the plan's data. Swapping a part only ever suggests
//! it: a wrong collective can go unnoticed on another transport.

mod accesses;
mod bookkeeping;
mod component;
mod layers;
mod log;
mod transport;
mod ucx;
mod unpacking;
mod variants;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Failure, Inference, Investigation, Layer, Outcome, StackLayer, TargetId, Verdict,
};

pub use self::log::{Experiment, Log};
pub use self::transport::SINGLE_COPY;
pub use self::ucx::UCX;
pub use self::unpacking::buffered_send;
use super::testbed::{TargetInfo, Testbed};
use crate::case::{Plan, Step};
use crate::model::Settings;
use crate::model::features::Trigger;
use crate::model::settings::THREADS;
use crate::run::stack::Family;
use crate::sibling::Api;

pub struct Investigator<'a> {
    testbed: &'a mut dyn Testbed,
    target: TargetId,
    pub plan: &'a Plan,
    pub failure: &'a Failure,
    /// How often a plan must pass.
    repeats: usize,
    deadline: Instant,
    pub log: Log,
    /// The failure needs no collective, and goes away on another transport.
    pub needs_its_transport: bool,
    /// The latest plan that failed, with its failure.
    latest_failure: Option<(Plan, Failure)>,
    /// A plan that showed the failure without the layers above the one at fault.
    pub lowest_failure: Option<(Plan, Failure)>,
    /// The parts of the result that the experiments fill in as they go.
    found: Investigation,
}

impl<'a> Investigator<'a> {
    pub fn new(
        testbed: &'a mut dyn Testbed,
        target: TargetId,
        plan: &'a Plan,
        failure: &'a Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Self {
        // Shrinking may have damaged its pools, which must not be taken for an outcome.
        testbed.restart();
        let info = &testbed.targets()[target];
        let found = Investigation {
            stack: stack(info.family.api(), plan, &info.name),
            operations: plan
                .steps
                .iter()
                .filter_map(|it| info.family.api().function(it))
                .unique()
                .collect(),
            default_settings: info
                .family
                .own_settings(&plan.settings)
                .keys()
                .all(|name| name == THREADS)
                && !info.user_forces_settings,
            fails_on: vec![info.name.clone()],
            ..Investigation::default()
        };
        let (log, needs_its_transport, latest_failure, lowest_failure) = Default::default();
        Self {
            testbed,
            target,
            plan,
            failure,
            repeats,
            deadline,
            log,
            needs_its_transport,
            latest_failure,
            lowest_failure,
            found,
        }
    }

    pub fn report(self, title: String, trigger: &Trigger) -> Investigation {
        let api = self.api();
        Investigation {
            title,
            trigger: trigger.to_text(),
            evidence: self.log.into_evidence(api),
            ..self.found
        }
    }

    pub fn info(&self) -> &TargetInfo {
        &self.testbed.targets()[self.target]
    }

    pub fn api(&self) -> Api {
        self.info().family.api()
    }

    pub fn own_settings(&self) -> Settings {
        self.info().family.own_settings(&self.plan.settings)
    }

    pub fn has_layer(&self, layer: Layer) -> bool {
        self.found.stack.iter().any(|own| own.layer == layer)
    }

    pub fn is_suspect(&self, layer: Layer) -> bool {
        self.has_layer(layer) && !self.log.clears(layer)
    }

    /// The first verdict that is no pass, over all repeats.
    fn verdict(&mut self, target: TargetId, plan: &Plan) -> Result<Verdict> {
        if Instant::now() > self.deadline || plan.validate().is_err() {
            return Ok(Verdict::Inconclusive("not run".to_owned()));
        }
        for _ in 0..self.repeats {
            match self.testbed.run(target, plan)? {
                Verdict::Pass => {}
                other => {
                    self.latest_failure = other.failure().map(|it| (plan.clone(), it.clone()));
                    return Ok(other);
                }
            }
        }
        Ok(Verdict::Pass)
    }

    /// Fails if any of the plans does, and otherwise has the outcome of the first.
    pub fn outcome(&mut self, plans: &[Plan]) -> Result<Outcome> {
        self.outcome_on(self.target, plans)
    }

    fn outcome_on(&mut self, target: TargetId, plans: &[Plan]) -> Result<Outcome> {
        let mut outcomes = Vec::new();
        for plan in plans {
            outcomes.push(match self.verdict(target, plan)? {
                // Any wrong data counts. A crash, hang or error must be the same symptom.
                Verdict::Fail(other)
                    if other.symptom == self.failure.symptom || !other.mismatches.is_empty() =>
                {
                    return Ok(Outcome::Fails);
                }
                Verdict::Pass => Outcome::Passes,
                _ => Outcome::Inconclusive,
            });
        }
        Ok(outcomes.first().copied().unwrap_or(Outcome::Inconclusive))
    }

    pub fn fails(&mut self, plan: Plan) -> Result<bool> {
        Ok(self.outcome(&[plan])? == Outcome::Fails)
    }

    /// The first of the plans that fails, with any symptom.
    pub fn first_failing(&mut self, plans: impl IntoIterator<Item = Plan>) -> Result<Option<Plan>> {
        for plan in plans {
            if self.verdict(self.target, &plan)?.failure().is_some() {
                return Ok(Some(plan));
            }
        }
        Ok(None)
    }

    fn run(
        &mut self,
        experiment: Experiment,
        plans: &[Plan],
        if_passes: Inference,
        if_fails: Inference,
    ) -> Result<Outcome> {
        let mut outcome = self.outcome(plans)?;
        if outcome == Outcome::Fails && if_fails != Inference::Nothing {
            // An earlier experiment may have damaged the pool and still passed.
            self.testbed.restart();
            outcome = self.outcome(plans)?;
        }
        let inference = match outcome {
            Outcome::Passes => if_passes,
            Outcome::Fails => {
                if if_fails != Inference::Nothing {
                    self.lowest_failure = self.latest_failure.take();
                }
                if_fails
            }
            Outcome::Inconclusive => Inference::Nothing,
        };
        self.log.add(experiment, outcome, inference);
        Ok(outcome)
    }

    /// An experiment that swaps a part of `layer`, and suggests that layer if it passes.
    fn swap(&mut self, experiment: Experiment, plan: Plan, layer: Layer) -> Result<Outcome> {
        self.run(experiment, &[plan], Inference::Suggests(layer), Inference::Nothing)
    }

    pub fn try_siblings(&mut self) -> Result<()> {
        let (mut agree, own) = (!self.failure.mismatches.is_empty(), self.target);
        for sibling in (0..self.testbed.targets().len()).filter(|sibling| *sibling != own) {
            let TargetInfo { name, family, .. } = self.testbed.targets()[sibling].clone();
            if let Some(what) = family.api().lacks_for(self.plan) {
                let experiment = Experiment::Lacking { sibling: name, what };
                self.log.add(experiment, Outcome::Inconclusive, Inference::Nothing);
                continue;
            }
            let verdict = self.verdict(sibling, self.plan)?;
            self.log.add(
                Experiment::OnSibling(name.clone()),
                (&verdict).into(),
                Inference::Nothing,
            );
            match verdict {
                Verdict::Pass => self.found.passes_on.push(name),
                Verdict::Fail(failure) => {
                    agree &= failure.mismatches == self.failure.mismatches;
                    self.found.fails_on.push(name);
                }
                Verdict::Inconclusive(_) => {}
            }
        }
        self.found.targets_agree_against_model =
            agree && self.found.passes_on.is_empty() && self.fails_on_unrelated_libraries();
        Ok(())
    }

    /// Whether no MPI passes, and two that fail share no code. Versions of one library do, and
    /// most other libraries are derived from these two.
    fn fails_on_unrelated_libraries(&self) -> bool {
        let failing =
            self.testbed.targets().iter().filter(|it| self.found.fails_on.contains(&it.name));
        let has = |family| failing.clone().any(|target| target.family == family);
        let passes = |it: &TargetInfo| {
            it.family.api() == Api::Mpi && self.found.passes_on.contains(&it.name)
        };
        !self.testbed.targets().iter().any(passes) && has(Family::OpenMpi) && has(Family::Mpich)
    }

    /// Whether a message is too large for any library to send it inside its header.
    fn has_large_message(&self) -> bool {
        let resolved = self.plan.resolve();
        resolved.iter().flat_map(|step| &step.exchange).any(|it| it.largest_block() > 128)
    }
}

/// The layers that the plan runs through, from the top down.
fn stack(api: Api, plan: &Plan, target: &str) -> Vec<StackLayer> {
    let mut layers = BTreeSet::from_iter(plan.steps.iter().flat_map(|step| api.layers(step)));
    if layers.is_empty() {
        // The plan only makes communicators, for which the ranks exchange messages.
        layers.extend([Layer::Communicator, Layer::PointToPoint, Layer::Transport]);
    }
    let upper = plan.steps.iter().find_map(Step::upper_library);
    let upper = upper.and_then(|it| Some((it.layer()?, format!("{} on {target}", it.name()))));
    let all = upper.into_iter().chain(layers.into_iter().map(|layer| (layer, target.to_owned())));
    all.map(|(layer, implementation)| StackLayer {
        layer,
        implementation,
        component: String::new(),
    })
    .collect()
}
