//! Runs programs on a target, many in one call, and gives a verdict for each.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use itertools::Itertools;
use layerfuzz_core::{Symptom, Verdict};
use layerfuzz_faults::float::Stage;

use super::c::{Build, CCompiler, Executable};
use super::configuration::Configurations;
use super::faults::Faults;
use super::judge::{self, Judgement, Printed, RunError, RunResult, TestProgram, time_limit};
use super::outside::{Ending, OutsideBackend, Purpose, is_disagreement};
use super::parallel;
use super::target::{FloatTarget, Toolchain, WasmToolchain};
use super::wasm::{Module, Optimizer, WasmEngine};
use crate::backend::Harness;
use crate::backend::sweep::Sweep;
use crate::backend::wasm::Floats;
use crate::language::{Program, Semantics};

/// With fewer programs than this, a second call to a tool costs more than another core gains.
const LEAST_PROGRAMS_FOR_A_CORE: usize = 8;

const BRIEF_DIVISOR: u32 = 8;

/// The targets and tools that were found on this machine.
#[derive(Default)]
pub struct Testbed {
    pub targets: Vec<FloatTarget>,
    /// Those of the targets, and then any others, which only serve in experiments.
    pub compilers: Vec<Arc<CCompiler>>,
    pub engines: Vec<Arc<dyn WasmEngine>>,
    pub faults: Faults,
    pub configurations: Configurations,
    /// What is not being tested and why, a sentence each.
    pub left_out: Vec<String>,
}

/// Programs that go through a tool in one call.
pub struct Batch<'a> {
    pub(super) tests: &'a [TestProgram],
    harness: Harness<'a>,
    purpose: Purpose<'a>,
    /// The first module that was built, for the next target that needs the same one.
    module: OnceCell<BuiltModule>,
}

struct BuiltModule {
    floats: Floats,
    optimizer: Option<Optimizer>,
    module: Module,
}

impl<'a> Batch<'a> {
    pub fn new(tests: &'a [TestProgram]) -> Self {
        Self { tests, harness: Harness::Report, purpose: Purpose::Search, module: OnceCell::new() }
    }

    pub fn of_sweep(functions: &'a [TestProgram], sweep: Sweep<'a>) -> Self {
        Self { harness: Harness::Sweep(sweep), ..Self::new(functions) }
    }
}

impl Testbed {
    pub fn run(&self, target: &FloatTarget, program: &Program) -> Result<Verdict> {
        Ok(self.run_all(target, std::slice::from_ref(program), &|_| false)?.remove(0))
    }

    /// A verdict for each of `programs`, using every core. Those after a verdict that `is_enough`
    /// may be skipped, and are then inconclusive.
    pub fn run_all(
        &self,
        target: &FloatTarget,
        programs: &[Program],
        is_enough: &(dyn Fn(&Verdict) -> bool + Sync),
    ) -> Result<Vec<Verdict>> {
        self.run_all_for(Purpose::Search, target, programs, is_enough)
    }

    /// With [`Purpose::Reproduce`], a pass only means that the program does not fail in that way.
    pub fn run_all_for(
        &self,
        purpose: Purpose<'_>,
        target: &FloatTarget,
        programs: &[Program],
        is_enough: &(dyn Fn(&Verdict) -> bool + Sync),
    ) -> Result<Vec<Verdict>> {
        // An outside compiler takes so long for each program that two always keep two cores busy.
        let least = if target.outside().is_some() { 1 } else { LEAST_PROGRAMS_FOR_A_CORE };
        let share = programs.len().div_ceil(parallel::cores()).max(least);
        let first_with_enough = AtomicUsize::new(usize::MAX);
        let shares = parallel::map(programs.chunks(share).enumerate(), |(index, programs)| {
            let is_enough = &|verdict: &Verdict| {
                let is_own = is_enough(verdict);
                if is_own {
                    first_with_enough.fetch_min(index, Ordering::Relaxed);
                }
                is_own || first_with_enough.load(Ordering::Relaxed) < index
            };
            let prepared = Vec::from_iter(programs.iter().map(|program| target.prepare(program)));
            let tests = Vec::from_iter(prepared.iter().flatten().cloned());
            let batch = Batch { purpose, ..Batch::new(&tests) };
            let mut judged = self.run_batch(target, &batch, is_enough)?.into_iter();
            let skipped = || Verdict::Inconclusive("not run".to_owned());
            let verdicts = prepared.into_iter().map(|test| match test {
                Ok(_) => judged.next().map_or_else(skipped, |it| it.verdict),
                Err(reason) => Verdict::Inconclusive(reason),
            });
            Ok(Vec::from_iter(verdicts))
        });
        Ok(shares.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Judges each program of a batch. Where the batch fails as a whole, its halves are run apart,
    /// and the list may then end early with a verdict that `is_enough`.
    pub fn run_batch(
        &self,
        target: &FloatTarget,
        batch: &Batch<'_>,
        is_enough: &dyn Fn(&Verdict) -> bool,
    ) -> Result<Vec<Judgement>> {
        let tests = batch.tests;
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(backend) = target.outside() {
            return self.run_outside(target, backend, batch, is_enough);
        }
        let error = match self.run_own_backend(target, batch) {
            Ok(printed) if printed.len() == tests.len() => {
                let mut verdicts = self.judge(target, tests, &printed)?;
                self.keep_only_disagreements(target, tests, &mut verdicts);
                return Ok(verdicts.into_iter().map(Judgement::from).collect());
            }
            Ok(_) => judge::cut_short(),
            Err(error) => error,
        };
        if tests.len() == 1 || matches!(error, RunError::Broken(_)) {
            let mut judgement = error.judgement()?;
            self.keep_only_disagreements(
                target,
                tests,
                std::slice::from_mut(&mut judgement.verdict),
            );
            return Ok(vec![judgement]);
        }
        let part = |tests| Batch { purpose: batch.purpose, ..Batch::new(tests) };
        let (first, second) = tests.split_at(tests.len() / 2);
        let mut judged = self.run_batch(target, &part(first), is_enough)?;
        if !judged.iter().any(|it| is_enough(&it.verdict)) {
            judged.extend(self.run_batch(target, &part(second), is_enough)?);
        }
        // Our backends keep the programs of a batch apart, so a failure that needs several of them
        // is worth a note.
        if let RunError::Failed(failure) = error
            && judged.iter().all(|it| it.verdict == Verdict::Pass)
        {
            let reason = format!("only among other programs: {}", failure.summary);
            judged[0] = Verdict::Inconclusive(reason).into();
        }
        Ok(judged)
    }

    /// The verdict on one run of a single program, by whatever tools it was run.
    pub fn judge_one(
        &self,
        target: &FloatTarget,
        test: &TestProgram,
        printed: RunResult<Vec<Printed>>,
    ) -> Result<Verdict> {
        printed.map_or_else(RunError::verdict, |printed| {
            Ok(self.judge(target, std::slice::from_ref(test), &[printed])?.remove(0))
        })
    }

    /// What each program prints, on a target that has no outside compiler.
    pub(super) fn run_own_backend(
        &self,
        target: &FloatTarget,
        batch: &Batch<'_>,
    ) -> RunResult<Vec<Vec<Printed>>> {
        match &target.toolchain {
            Toolchain::C(build) => self.run_c(build, batch),
            Toolchain::Wasm(toolchain) => self.run_wasm(toolchain, batch),
            _ => Ok(batch.tests.iter().map(|it| self.interpret(it)).collect()),
        }
    }

    /// What each program prints through our C backend.
    pub fn run_c(&self, build: &Build, batch: &Batch<'_>) -> RunResult<Vec<Vec<Printed>>> {
        let source = self.faults.emit_c(batch.tests, batch.harness, build.files());
        let executable = match Executable::build(build, &self.faults, "program.c", source) {
            // Our C calls no such function, so the compiler was paired with an older runtime.
            Err(RunError::Failed(failure))
                if failure.summary.contains("undefined reference to `__") =>
            {
                Err(RunError::Refused { reason: failure.summary, output: failure.output })
            }
            built => built,
        };
        // Miscompiled loops and calls often never end. That is waited for only where it can become
        // a finding, and not in a batch that is halved anyway.
        let seeks_hang = match batch.purpose {
            Purpose::Search => batch.tests.len() == 1 && build.callee.is_none(),
            Purpose::Reproduce(failure) => failure.symptom == Symptom::Hang,
        };
        // A command from the user may be slow to start.
        let is_prompt =
            build.compiler.emulator.as_ref().is_none_or(|it| it.name.starts_with("qemu-"));
        let (executable, limit) = (executable?, time_limit(batch.tests));
        let is_brief = is_prompt && !seeks_hang && !matches!(batch.harness, Harness::Sweep(_));
        let output = if is_brief {
            executable.run_briefly(limit / BRIEF_DIVISOR)
        } else {
            executable.run(limit)
        };
        Ok(judge::read_bits(&output?))
    }

    /// A caller and a callee from two compilers fail only if they link, and each compiler passes on
    /// its own. Any other failure belongs to the target of that compiler.
    fn keep_only_disagreements(
        &self,
        target: &FloatTarget,
        tests: &[TestProgram],
        verdicts: &mut [Verdict],
    ) {
        let Some(builds) = target.c_build().and_then(Build::alone) else { return };
        let failing = Vec::from_iter(verdicts.iter().positions(|it| it.failure().is_some()));
        let tests = Vec::from_iter(failing.iter().map(|at| tests[*at].clone()));
        if tests.is_empty() {
            return;
        }
        let alone = parallel::map(builds, |build| {
            against_model(&tests, &self.run_c(&build, &Batch::new(&tests)).unwrap_or_default())
        });
        for (position, at) in failing.into_iter().enumerate() {
            if verdicts[at].failure().is_some_and(|it| it.symptom == Symptom::InvalidOutput) {
                verdicts[at] =
                    Verdict::Inconclusive("the two parts do not build together".to_owned());
            } else if alone.iter().any(|it| it.get(position) != Some(&Verdict::Pass)) {
                verdicts[at] =
                    Verdict::Inconclusive("one of the two compilers fails on its own".to_owned());
            }
        }
    }

    fn run_outside(
        &self,
        target: &FloatTarget,
        backend: &OutsideBackend,
        batch: &Batch<'_>,
        is_enough: &dyn Fn(&Verdict) -> bool,
    ) -> Result<Vec<Judgement>> {
        let is_enough = |test: &TestProgram, ending: &Ending| match ending {
            Ok(Some(printed)) => is_enough(&judge::against_model(&test.trace.outputs, printed)),
            Err(RunError::Failed(failure)) => is_enough(&Verdict::Fail(failure.clone())),
            _ => is_enough(&Verdict::Pass),
        };
        let endings = backend.run_joined(&self.faults, batch.tests, batch.purpose, &is_enough);
        // Those that ran are judged together, since that may take a call to each sibling.
        let (mut judged, mut ran, mut printed) = (Vec::new(), Vec::new(), Vec::new());
        for (index, ending) in endings.into_iter().enumerate() {
            judged.push(match ending {
                Ok(values) => {
                    ran.extend(values.is_some().then_some(index));
                    printed.extend(values);
                    Verdict::Pass.into()
                }
                Err(error) => error.judgement()?,
            });
        }
        let tests = Vec::from_iter(ran.iter().map(|index| batch.tests[*index].clone()));
        let verdicts = match batch.purpose {
            Purpose::Reproduce(failure) if !is_disagreement(failure) => {
                against_model(&tests, &printed)
            }
            _ => self.judge(target, &tests, &printed)?,
        };
        for (index, verdict) in ran.into_iter().zip(verdicts) {
            judged[index] = verdict.into();
        }
        Ok(judged)
    }

    fn interpret(&self, test: &TestProgram) -> Vec<Printed> {
        let program = self.faults.apply_to_program(Stage::InterpreterInput, &test.program);
        let trace = program.trace(Semantics { software_floats: true, ..Semantics::default() });
        trace.outputs.iter().map(|output| Printed::Bits(output.value.bits())).collect()
    }

    fn run_wasm(
        &self,
        toolchain: &WasmToolchain,
        batch: &Batch<'_>,
    ) -> RunResult<Vec<Vec<Printed>>> {
        let WasmToolchain { floats, optimizer, engine } = toolchain;
        let run = |module: &Module| engine.run(module, &self.faults, time_limit(batch.tests));
        if let Some(built) = batch.module.get()
            && (&built.floats, &built.optimizer) == (floats, optimizer)
        {
            return run(&built.module);
        }
        let text = self.faults.emit_wat(batch.tests, *floats, batch.harness);
        let module = Optimizer::build(optimizer.as_ref(), &self.faults, text)?;
        let printed = run(&module);
        let built = BuiltModule { floats: *floats, optimizer: optimizer.clone(), module };
        batch.module.get_or_init(|| built);
        printed
    }

    fn judge(
        &self,
        target: &FloatTarget,
        tests: &[TestProgram],
        printed: &[Vec<Printed>],
    ) -> Result<Vec<Verdict>> {
        let mut verdicts = against_model(tests, printed);
        if let Some(backend) = target.outside() {
            let outside = self.targets.iter().filter_map(FloatTarget::outside);
            let siblings = Vec::from_iter(outside.filter(|other| other.is_sibling(backend)));
            backend.against_siblings(&siblings, &self.faults, tests, printed, &mut verdicts)?;
        }
        Ok(verdicts)
    }
}

fn against_model(tests: &[TestProgram], printed: &[Vec<Printed>]) -> Vec<Verdict> {
    let each = tests.iter().zip(printed);
    each.map(|(test, printed)| judge::against_model(&test.trace.outputs, printed)).collect()
}
