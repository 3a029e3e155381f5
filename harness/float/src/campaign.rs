//! The float campaign, as triage and the program see it.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{
    Campaign, CoverageTable, Exploration, Failure, Investigation, Layer, Reproducer, Round,
    StackLayer, Start, Suspect, Target, TargetId, Verdict,
};

use crate::explore::Explorer;
use crate::language::{Profile, Program};
use crate::targets::wasm::Runner;
use crate::targets::{Bench, Route};
use crate::{investigate, reproducer};

#[derive(Clone, Debug, Default)]
pub struct FloatOptions {
    pub seed: u64,
    /// Commands. With none, gcc, clang and tcc are used where they are found.
    pub c_compilers: Vec<String>,
    /// The command that runs what `c_compilers` build, such as an emulator.
    pub run_with: Option<String>,
    /// Outside compilers, each as `NAME=PATH` or `FILE.toml`.
    pub compilers: Vec<String>,
    /// The names of faults to plant.
    pub plants: Vec<String>,
    /// Only the targets that start no process.
    pub embedded_only: bool,
}

pub struct FloatCampaign {
    bench: Arc<Bench>,
    targets: Vec<Target>,
    explorer: Explorer,
    /// The counts of the jobs that `suspend` waited for, which the next round reports.
    unreported: Option<Exploration<Program>>,
}

impl FloatCampaign {
    pub fn new(options: FloatOptions) -> Result<Self> {
        let bench = Bench::discover(&options)?;
        let targets = bench
            .targets
            .iter()
            .map(|it| Target { name: it.name.clone(), requested: it.requested });
        Ok(Self {
            targets: targets.collect(),
            explorer: Explorer::new(options.seed, &bench.targets),
            unreported: None,
            bench: Arc::new(bench),
        })
    }
}

impl Drop for FloatCampaign {
    /// Jobs in flight hold scratch folders.
    fn drop(&mut self) {
        while self.explorer.drain(&self.bench).is_err() {}
    }
}

impl Campaign for FloatCampaign {
    type Case = Program;

    fn targets(&self) -> &[Target] {
        &self.targets
    }

    fn left_out(&self) -> Vec<String> {
        self.bench.left_out.clone()
    }

    fn stack(&self, target: TargetId) -> Vec<StackLayer> {
        self.bench.targets[target].stack()
    }

    fn explore(&mut self, round: &Round<'_>) -> Result<Exploration<Program>> {
        self.unreported.take().map_or_else(|| self.explorer.explore(&self.bench, round), Ok)
    }

    fn resume(&mut self, corpus: Vec<Program>) {
        self.explorer.resume(corpus);
    }

    fn run(&mut self, target: TargetId, case: &Program, _: Start) -> Result<Verdict> {
        self.bench.run(&self.bench.targets[target], case)
    }

    fn first_failing(
        &mut self,
        target: TargetId,
        candidates: &[Program],
        failure: &Failure,
        _: Start,
    ) -> Result<Option<(usize, Failure)>> {
        let is_alike = |verdict: &Verdict| verdict.failure().is_some_and(|it| failure.is_like(it));
        let verdicts = self.bench.run_all(&self.bench.targets[target], candidates, &is_alike)?;
        let found = verdicts.into_iter().find_position(is_alike);
        Ok(found.and_then(|(index, verdict)| Some((index, verdict.failure()?.clone()))))
    }

    fn batch_size(&self, target: TargetId) -> usize {
        match &self.bench.targets[target].route {
            Route::Interpreter => 1,
            Route::Wasm { optimizer: None, runner: Runner::Embedded(_), .. } => 1,
            Route::C(_) | Route::Wasm { .. } | Route::Outside(_) => 16,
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
        investigate::investigate(&self.bench, target, case, failure, repeats, deadline)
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
            &self.bench,
            &self.bench.targets[target],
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
        let mut drained = self.explorer.drain(&self.bench)?;
        let suspects = std::mem::take(&mut drained.suspects);
        self.unreported.get_or_insert(drained);
        Ok(suspects)
    }
}

/// What was found, what is missing, and how to install it. An error is about something that the user asked for.
pub fn doctor(options: &FloatOptions) -> Result<Vec<String>> {
    let bench = Bench::discover(options)?;
    let mut lines =
        vec![format!("Wasm engines: {}", bench.runners.iter().map(|it| it.name()).join(", "))];
    for target in &bench.targets {
        lines.push(match &target.route {
            Route::Interpreter => continue,
            Route::Wasm { optimizer, .. } => optimizer
                .iter()
                .map(|it| format!("Wasm optimizer: {} {}", it.name, it.passes))
                .collect(),
            Route::C(build) if build.compiler.cpu_flags.is_empty() => {
                format!("C compiler: {}", build.compiler.name)
            }
            Route::C(build) => {
                format!(
                    "C compiler: {}, with and without {}",
                    build.compiler.name,
                    build.compiler.cpu_flags.join(" ")
                )
            }
            Route::Outside(_) => {
                let lacking = target.profile.lacks(Profile::ALL).join(", ");
                format!(
                    "Outside compiler: {}{}{lacking}",
                    target.name,
                    if lacking.is_empty() { "" } else { ", without " }
                )
            }
        });
    }
    Ok(lines.into_iter().filter(|line| !line.is_empty()).unique().chain(bench.left_out).collect())
}
