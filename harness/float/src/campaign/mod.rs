//! The float campaign, behind the trait through which triage and the command line use it.

mod doctor;
mod reach;
mod speed;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, CoverageTable, Exploration, Failure, Investigation, KnownFault, Layer, Reproducer,
    Round, StackLayer, Start, Suspect, Target, TargetId, Verdict,
};

pub use self::doctor::doctor;
pub use self::speed::{campaign_rate, speed};
use crate::explain::{self, reproducer};
use crate::language::{Profile, Program};
use crate::run::FloatOptions;
use crate::run::c::Build;
use crate::run::outside::{Purpose, pack};
use crate::run::{FloatTarget, Testbed, Toolchain, parallel};
use crate::search::{Explorer, Selection};

/// The nodes of the candidates that one core gives an outside compiler at once. They take about as
/// long as starting it does, and those after the first that fails are wasted.
const OUTSIDE_NODES: usize = 800;

pub struct FloatCampaign {
    testbed: Arc<Testbed>,
    targets: Vec<Target>,
    explorer: Explorer,
    selection: Selection,
    /// The counts of the jobs that `suspend` waited for, which the next round reports.
    unreported: Option<Exploration<Program>>,
}

impl FloatCampaign {
    pub fn new(options: FloatOptions) -> Result<Self> {
        let selection =
            Selection { only: profile_of(&options.only)?, skip: profile_of(&options.skip)? };
        let testbed = Arc::new(Testbed::discover(&options)?);
        // A pair of compilers has no verdict on a program that one of them fails, so none is owed.
        let target = |it: &FloatTarget| Target {
            name: it.name.clone(),
            requested: it.requested && !it.is_pair(),
        };
        let targets = testbed.targets.iter().map(target);
        Ok(Self {
            targets: targets.collect(),
            explorer: Explorer::new(options.seed, Arc::clone(&testbed), selection),
            selection,
            unreported: None,
            testbed,
        })
    }

    /// Does `work`, and counts its time against the target's share.
    fn charged<T>(
        &mut self,
        target: TargetId,
        work: impl FnOnce(&Testbed, &FloatTarget) -> T,
    ) -> T {
        let start = Instant::now();
        let result = work(&self.testbed, &self.testbed.targets[target]);
        self.explorer.charge(target, start);
        result
    }
}

/// The names that `--only` and `--skip` take: the operations and the constructs.
pub fn subjects() -> Vec<&'static str> {
    Profile::NONE.lacks(Profile::ALL)
}

fn profile_of(names: &[String]) -> Result<Profile> {
    names.iter().try_fold(Profile::NONE, |all, name| {
        let one = Profile::named(name)
            .with_context(|| format!("`{name}` is no operation or construct"))?;
        Ok(all.union(one))
    })
}

impl Drop for FloatCampaign {
    /// Waits for the running jobs, so that their scratch folders are removed.
    fn drop(&mut self) {
        while self.explorer.drain().is_err() {}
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
        let target = &self.testbed.targets[target];
        // A pair also has the faults that are found in the calling convention of either compiler.
        let sides = target.c_build().and_then(Build::alone).into_iter().flatten();
        target.stack().into_iter().chain(sides.map(|it| it.compiler.convention_layer())).collect()
    }

    fn is_selected(&self, program: &Program) -> bool {
        let (uses, Selection { only, skip }) = (Profile::of(program), self.selection);
        only.is_met_by(uses) && skip.complement().includes(uses)
    }

    /// The compiler that the user named is the first.
    fn configuration(&self, target: TargetId) -> String {
        let of_build = |build: &Build| {
            let is_named = self.testbed.compilers.first() == Some(&build.compiler);
            format!(
                "{} {}",
                if is_named { "" } else { &build.compiler.name },
                build.flags.join(" ")
            )
        };
        match &self.testbed.targets[target].toolchain {
            Toolchain::Interpreter => String::new(),
            Toolchain::C(build) => {
                [build].into_iter().chain(build.callee.as_deref()).map(of_build).join(" calling ")
            }
            Toolchain::Wasm(wasm) => format!("{} {}", wasm.floats, wasm.optimizer.is_some()),
            Toolchain::Outside(backend) => backend.description().name.clone(),
        }
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Program>> {
        self.unreported.take().map_or_else(|| self.explorer.explore(round), Ok)
    }

    fn resume(&mut self, corpus: Vec<Program>, coverage: &[CoverageTable]) {
        self.explorer.resume(corpus, coverage);
    }

    fn run(&mut self, target: TargetId, case: &Program, _: Start) -> Result<Verdict> {
        self.charged(target, |testbed, target| testbed.run(target, case))
    }

    fn fuzz_trigger(
        &mut self,
        target: TargetId,
        case: &Program,
        fault: &KnownFault<'_>,
    ) -> Result<Option<(Program, Failure)>> {
        let variants = explain::variants_within(case, fault.trigger);
        let is_the_fault = |verdict: &Verdict| {
            verdict.failure().is_some_and(|it| {
                it.symptom == fault.symptom && fault.site.is_none_or(|site| site == it.site)
            })
        };
        let verdicts = self.charged(target, |testbed, target| {
            testbed.run_all_for(Purpose::Search, target, &variants, &is_the_fault)
        })?;
        let failing = variants.into_iter().zip(verdicts).find(|(_, verdict)| is_the_fault(verdict));
        Ok(failing.and_then(|(variant, verdict)| Some((variant, verdict.failure()?.clone()))))
    }

    fn first_failing(
        &mut self,
        target: TargetId,
        candidates: &[Program],
        failure: &Failure,
        _: Start,
    ) -> Result<Option<(usize, Failure)>> {
        let is_alike = |verdict: &Verdict| verdict.failure().is_some_and(|it| failure.is_like(it));
        let purpose = Purpose::Reproduce(failure);
        let most = self.testbed.targets[target]
            .outside()
            .map_or(usize::MAX, |_| OUTSIDE_NODES * parallel::cores());
        for round in pack(candidates.iter().map(Program::nodes), most) {
            let programs = &candidates[round[0]..][..round.len()];
            let verdicts = self.charged(target, |testbed, target| {
                testbed.run_all_for(purpose, target, programs, &is_alike)
            })?;
            if let Some((at, Verdict::Fail(found))) = verdicts.into_iter().find_position(is_alike) {
                return Ok(Some((round[at], *found)));
            }
        }
        Ok(None)
    }

    fn batch_size(&self, target: TargetId) -> usize {
        match &self.testbed.targets[target].toolchain {
            Toolchain::Interpreter => 1,
            Toolchain::Wasm(toolchain) if !toolchain.starts_a_process() => 1,
            Toolchain::Outside(it) if it.compiler.dialect.max_nodes_together() > 0 => 32,
            Toolchain::Wasm(_) | Toolchain::C(_) | Toolchain::Outside(_) => 16,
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
        self.charged(target, |testbed, target| {
            explain::investigate(testbed, target, case, failure, repeats, deadline)
        })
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
        self.explorer.coverage()
    }

    fn suspend(&mut self) -> Result<Vec<Suspect<Program>>> {
        let mut drained = self.explorer.drain()?;
        let suspects = std::mem::take(&mut drained.suspects);
        self.unreported.get_or_insert(drained);
        Ok(suspects)
    }
}
