//! The state of one investigation, and what all of its experiments share.

use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Evidence, Explanation, Failure, Inference, Layer, Location, Outcome, StackLayer, Verdict,
};

use super::experiment::{CaseRunner, Experiment};
use crate::run::judge::TestProgram;
use crate::run::{FloatTarget, Testbed, parallel};

pub struct Investigator<'a> {
    /// Says which tools there are. Only `runner` runs them.
    pub testbed: &'a Testbed,
    pub runner: &'a dyn CaseRunner,
    pub target: &'a FloatTarget,
    pub test: &'a TestProgram,
    pub failure: &'a Failure,
    /// How many times an experiment must pass.
    pub repeats: usize,
    pub deadline: Instant,
    pub stack: Vec<StackLayer>,
    pub evidence: Vec<Evidence>,
    /// The passes and workarounds that the experiments have found.
    pub explanation: Explanation,
}

/// What one tool made of the program, with the tool's name for the report.
pub type NamedVerdict = (String, Verdict);

pub fn any_passes<'a>(verdicts: impl IntoIterator<Item = &'a NamedVerdict>) -> bool {
    verdicts.into_iter().any(|(_, verdict)| *verdict == Verdict::Pass)
}

impl Investigator<'_> {
    pub fn is_late(&self) -> bool {
        Instant::now() > self.deadline
    }

    /// An experiment passes only if it passes every time.
    pub fn run(&self, experiment: Experiment<'_>) -> Result<Verdict> {
        if self.is_late() {
            return Ok(Verdict::Inconclusive("no time was left".to_owned()));
        }
        let mut verdicts = (0..self.repeats.max(1)).map(|_| self.runner.run(experiment));
        verdicts.find(|it| !matches!(it, Ok(Verdict::Pass))).unwrap_or(Ok(Verdict::Pass))
    }

    /// Runs experiments on all cores. Each comes with the name of the tool that it tries.
    pub fn run_each<'e>(
        &self,
        experiments: impl IntoIterator<Item = (String, Experiment<'e>)>,
    ) -> Result<Vec<NamedVerdict>> {
        let verdicts = parallel::map(experiments, |(name, it)| Ok((name, self.run(it)?)));
        verdicts.into_iter().collect()
    }

    /// Whether `verdict` has the symptom under investigation. Sites are not compared, since each
    /// tool words its errors differently.
    pub fn fails_alike(&self, verdict: &Verdict) -> bool {
        verdict.failure().is_some_and(|it| it.symptom == self.failure.symptom)
    }

    pub fn record(
        &mut self,
        experiment: impl Into<String>,
        outcome: Outcome,
        inference: Inference,
    ) {
        self.evidence.push(Evidence { experiment: experiment.into(), outcome, inference });
    }

    /// Records an experiment that says something only if it fails.
    pub fn record_check(
        &mut self,
        experiment: impl Into<String>,
        outcome: Outcome,
        if_it_fails: Inference,
    ) {
        let inference = if outcome == Outcome::Fails { if_it_fails } else { Inference::Nothing };
        self.record(experiment, outcome, inference);
    }

    /// Records one piece of evidence for the tools that pass, and one for those that fail.
    pub fn record_by_outcome(
        &mut self,
        experiment: &str,
        verdicts: &[NamedVerdict],
        inference: impl Fn(Outcome) -> Inference,
    ) {
        for outcome in [Outcome::Passes, Outcome::Fails] {
            let with_outcome = verdicts.iter().filter(|(_, it)| Outcome::from(it) == outcome);
            let names = with_outcome.map(|(name, _)| name).join(", ");
            if !names.is_empty() {
                self.record(format!("{experiment} {names}"), outcome, inference(outcome));
            }
        }
    }

    /// Names the pass that the failure needs, as the component of its layer and as a location.
    pub fn blame_pass(&mut self, layer: Layer, pass: &str, evidence: String) {
        let function = pass.to_owned();
        self.explanation.locations.push(Location { function, file: None, line: None, evidence });
        self.set_component(layer, pass.to_owned());
    }

    /// Names the part of a layer that the failure needs, such as a pass.
    pub fn set_component(&mut self, layer: Layer, component: String) {
        if let Some(found) = self.stack.iter_mut().find(|it| it.layer == layer) {
            found.component = component;
        }
    }
}
