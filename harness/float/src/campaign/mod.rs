//! The float campaign, as triage and the program see it.

mod case;
#[cfg(test)]
mod properties;
mod speed;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, CoverageTable, Exploration, Failure, Investigation, Layer, Reproducer, Round,
    StackLayer, Start, Suspect, Target, TargetId, Verdict,
};

pub use self::speed::{campaign_rate, speed};
use crate::explain::{self, reproducer};
use crate::language::{Profile, Program};
use crate::run::FloatOptions;
use crate::run::wasm::Runner;
use crate::run::{Testbed, Toolchain};
use crate::search::Explorer;

pub struct FloatCampaign {
    testbed: Arc<Testbed>,
    targets: Vec<Target>,
    explorer: Explorer,
    /// The counts of the jobs that `suspend` waited for, which the next round reports.
    unreported: Option<Exploration<Program>>,
}

impl FloatCampaign {
    pub fn new(options: FloatOptions) -> Result<Self> {
        let testbed = Testbed::discover(&options)?;
        let targets = testbed
            .targets
            .iter()
            .map(|it| Target { name: it.name.clone(), requested: it.requested });
        Ok(Self {
            targets: targets.collect(),
            explorer: Explorer::new(options.seed, &testbed.targets),
            unreported: None,
            testbed: Arc::new(testbed),
        })
    }
}

impl Drop for FloatCampaign {
    /// Jobs in flight hold scratch folders.
    fn drop(&mut self) {
        while self.explorer.drain(&self.testbed).is_err() {}
    }
}

impl Campaign for FloatCampaign {
    type Case = Program;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    fn left_out(&self) -> Vec<String> {
        self.testbed.left_out.clone()
    }

    fn stack(&self, target: TargetId) -> Vec<StackLayer> {
        self.testbed.targets[target].stack()
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Program>> {
        self.unreported.take().map_or_else(|| self.explorer.explore(&self.testbed, round), Ok)
    }

    fn resume(&mut self, corpus: Vec<Program>) {
        self.explorer.resume(corpus);
    }

    fn run(&mut self, target: TargetId, case: &Program, _: Start) -> Result<Verdict> {
        self.testbed.run(&self.testbed.targets[target], case)
    }

    fn first_failing(
        &mut self,
        target: TargetId,
        candidates: &[Program],
        failure: &Failure,
        _: Start,
    ) -> Result<Option<(usize, Failure)>> {
        let is_alike = |verdict: &Verdict| verdict.failure().is_some_and(|it| failure.is_like(it));
        let verdicts =
            self.testbed.run_all(&self.testbed.targets[target], candidates, &is_alike)?;
        let found = verdicts.into_iter().find_position(is_alike);
        Ok(found.and_then(|(index, verdict)| Some((index, verdict.failure()?.clone()))))
    }

    fn batch_size(&self, target: TargetId) -> usize {
        match &self.testbed.targets[target].toolchain {
            Toolchain::Interpreter => 1,
            Toolchain::Wasm { optimizer: None, runner: Runner::Embedded(_), .. } => 1,
            Toolchain::C(_) | Toolchain::Wasm { .. } | Toolchain::Outside(_) => 16,
        }
    }

    fn investigate(
        &mut self,
        target: TargetId,
        case: &Program,
        failure: &Failure,
        repeats: usize,
        deadline: Instant,
    ) -> Result<Investigation> {
        explain::investigate(&self.testbed, target, case, failure, repeats, deadline)
    }

    fn reproducer(
        &mut self,
        target: TargetId,
        case: &Program,
        failure: &Failure,
        culprit: Layer,
        passes_on: &[String],
    ) -> Result<Reproducer> {
        reproducer::write(
            &self.testbed,
            &self.testbed.targets[target],
            case,
            failure,
            culprit,
            passes_on,
        )
    }

    fn coverage(&self) -> Vec<CoverageTable> {
        self.explorer.coverage.tables()
    }

    fn suspend(&mut self) -> Result<Vec<Suspect<Program>>> {
        let mut drained = self.explorer.drain(&self.testbed)?;
        let suspects = std::mem::take(&mut drained.suspects);
        self.unreported.get_or_insert(drained);
        Ok(suspects)
    }
}

/// What was found, what is missing, and how to install it. An error is about something that the user asked for.
pub fn doctor(options: &FloatOptions) -> Result<Vec<String>> {
    let testbed = Testbed::discover(options)?;
    let mut lines =
        vec![format!("Wasm engines: {}", testbed.runners.iter().map(|it| it.name()).join(", "))];
    for target in &testbed.targets {
        lines.push(match &target.toolchain {
            Toolchain::Interpreter => continue,
            Toolchain::Wasm { optimizer, .. } => optimizer
                .iter()
                .map(|it| format!("Wasm optimizer: {} {}", it.name, it.passes))
                .collect(),
            Toolchain::C(build) if build.compiler.cpu_flags.is_empty() => {
                format!("C compiler: {}", build.compiler.name)
            }
            Toolchain::C(build) => {
                format!(
                    "C compiler: {}, with and without {}",
                    build.compiler.name,
                    build.compiler.cpu_flags.join(" ")
                )
            }
            Toolchain::Outside(_) => {
                let lacking = target.profile.lacks(Profile::ALL).join(", ");
                format!(
                    "Outside compiler: {}{}{lacking}",
                    target.name,
                    if lacking.is_empty() { "" } else { ", without " }
                )
            }
        });
    }
    Ok(lines.into_iter().filter(|line| !line.is_empty()).unique().chain(testbed.left_out).collect())
}
