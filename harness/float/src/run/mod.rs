//! The targets: each is a route from a program to what it prints.

pub mod c_compiler;
mod discover;
mod ieee;
pub mod judge;
pub mod outside;
pub mod parallel;
pub mod tool;
pub mod wasm;

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use layerfuzz_core::{Failure, Layer, StackLayer, Verdict};
use layerfuzz_faults::float::{FloatFault, Stage};

use self::c_compiler::{Build, CCompiler};
pub use self::discover::FloatOptions;
use self::judge::{Printed, RunError, RunResult, TestProgram};
use self::wasm::{Module, Optimizer, Runner};
use crate::backend::wasm::Floats;
use crate::backend::{self, Harness};
use crate::language::Semantics;
use crate::language::eval::StepLimit;
use crate::language::{Profile, Program};
use crate::run::outside::OutsideBackend;

/// The implementation of our own layers.
pub const OWN: &str = concat!("layerfuzz-", env!("CARGO_PKG_VERSION"));

#[derive(Clone)]
pub enum Toolchain {
    /// With software floats, so that it checks the reference's arithmetic.
    Interpreter,
    C(Build),
    Wasm {
        floats: Floats,
        optimizer: Option<Arc<Optimizer>>,
        runner: Runner,
    },
    Outside(OutsideBackend),
}

pub struct FloatTarget {
    pub name: String,
    pub requested: bool,
    pub toolchain: Toolchain,
    pub profile: Profile,
}

/// All that was found on this machine.
#[derive(Default)]
pub struct Testbed {
    pub targets: Vec<FloatTarget>,
    /// Those of the targets, and then any others, which serve in experiments.
    pub compilers: Vec<Arc<CCompiler>>,
    pub runners: Vec<Runner>,
    pub faults: Vec<FloatFault>,
    pub left_out: Vec<String>,
}

/// Programs that go through a tool in one call. Targets that need the same module share it.
pub struct Batch<'a> {
    pub tests: &'a [TestProgram],
    module: OnceCell<((Floats, bool), Module)>,
}

impl<'a> Batch<'a> {
    pub fn new(tests: &'a [TestProgram]) -> Self {
        Self { tests, module: OnceCell::new() }
    }
}

pub fn stack_layer(layer: Layer, implementation: &str, component: &str) -> StackLayer {
    StackLayer { layer, implementation: implementation.to_owned(), component: component.to_owned() }
}

impl FloatTarget {
    pub fn semantics(&self) -> Semantics {
        let own_conventions =
            matches!(&self.toolchain, Toolchain::Outside(it) if it.has_own_conventions());
        Semantics { own_conventions, ..Semantics::default() }
    }

    /// The program with its right answer, or why it has none here.
    pub fn prepare(&self, program: &Program) -> Result<TestProgram, String> {
        let lacking = self.profile.lacks(Profile::of(program));
        if !lacking.is_empty() {
            return Err(format!(
                "this target is not given programs that use {}",
                lacking.join(", ")
            ));
        }
        let trace =
            program.run(self.semantics(), StepLimit::STORED).map_err(|invalid| invalid.reason)?;
        Ok(TestProgram { program: program.clone(), trace })
    }

    /// What a reader must know if `failure` is a wrong float, to go at the end of a sentence.
    pub fn caveat(&self, failure: &Failure) -> String {
        // Only a float's mismatch has a remark.
        let is_about_a_float = failure.mismatches.iter().any(|it| !it.remark.is_empty());
        match &self.toolchain {
            Toolchain::C(Build { compiler, .. }) if is_about_a_float && !compiler.promises_ieee => {
                format!(" ({} does not promise IEEE 754)", compiler.family)
            }
            _ => String::new(),
        }
    }

    pub fn stack(&self) -> Vec<StackLayer> {
        let front_end = stack_layer(Layer::FrontEnd, OWN, "");
        match &self.toolchain {
            Toolchain::Interpreter => vec![stack_layer(Layer::Interpreter, OWN, "")],
            Toolchain::C(build) => {
                vec![front_end, stack_layer(Layer::CBackend, OWN, ""), build.stack_layer()]
            }
            Toolchain::Wasm { floats, optimizer, runner } => {
                let mut stack = vec![
                    front_end,
                    stack_layer(Layer::WasmBackend, OWN, &format!("{floats} floats")),
                ];
                stack.extend(
                    optimizer.iter().map(|it| stack_layer(Layer::WasmOptimizer, &it.name, "")),
                );
                stack.push(runner.stack_layer());
                stack
            }
            Toolchain::Outside(backend) => backend.stack(),
        }
    }
}

/// Far more than any target needs, even on a loaded machine.
pub fn time_limit(tests: &[TestProgram]) -> Duration {
    let steps = tests.iter().map(|test| test.trace.steps).sum::<u64>();
    Duration::from_secs(5) + Duration::from_micros(10 * steps)
}

impl Testbed {
    /// `text` after the faults that are planted at `stage`.
    pub fn planted(&self, stage: Stage, text: String) -> String {
        self.faults.iter().filter(|it| it.stage == stage).fold(text, |text, it| (it.rewrite)(&text))
    }

    pub fn is_planted(&self, stage: Stage) -> bool {
        self.faults.iter().any(|fault| fault.stage == stage)
    }

    /// A fault that would make a program invalid leaves it alone.
    fn planted_program(&self, stage: Stage, program: &Program) -> Program {
        let rewritten =
            self.is_planted(stage).then(|| self.planted(stage, program.to_string()).parse());
        rewritten.and_then(Result::ok).unwrap_or_else(|| program.clone())
    }

    fn lower(&self, tests: &[TestProgram]) -> backend::ir::Unit {
        let programs =
            tests.iter().map(|it| self.planted_program(Stage::FrontEndInput, &it.program));
        backend::lower(&Vec::from_iter(programs))
    }

    pub fn c_source(&self, tests: &[TestProgram], harness: Harness<'_>) -> String {
        self.planted(Stage::CBackendOutput, backend::c::emit(&self.lower(tests), harness))
    }

    pub fn wat(&self, tests: &[TestProgram], floats: Floats, harness: Harness<'_>) -> String {
        self.planted(
            Stage::WasmBackendOutput,
            backend::wasm::emit(&self.lower(tests), floats, harness),
        )
    }

    /// What each program of a batch prints. `None` if they must be run apart.
    fn execute(
        &self,
        toolchain: &Toolchain,
        batch: &Batch<'_>,
    ) -> Option<RunResult<Vec<Vec<Printed>>>> {
        let (tests, limit) = (batch.tests, time_limit(batch.tests));
        let interpret = |test: &TestProgram| {
            let program = self.planted_program(Stage::InterpreterInput, &test.program);
            let trace = program.trace(Semantics { software_floats: true, ..Semantics::default() });
            trace.outputs.iter().map(|output| Printed::Bits(output.value.bits())).collect()
        };
        Some(match toolchain {
            Toolchain::Interpreter => Ok(tests.iter().map(interpret).collect()),
            Toolchain::C(build) => {
                let source = self.c_source(tests, Harness::Report);
                self.build_and_run(build, "program.c", source, limit)
                    .map(|it| judge::read_bits(&it))
            }
            Toolchain::Wasm { floats, optimizer, runner } => {
                let key = (*floats, optimizer.is_some());
                if let Some((_, module)) = batch.module.get().filter(|(built, _)| *built == key) {
                    return Some(self.run_module(runner, module, limit));
                }
                let text = self.wat(tests, *floats, Harness::Report);
                self.module(text, optimizer.as_deref()).and_then(|module| {
                    let printed = self.run_module(runner, &module, limit);
                    batch.module.get_or_init(|| (key, module));
                    printed
                })
            }
            Toolchain::Outside(backend) => backend.run_together(self, tests)?,
        })
    }

    /// The verdict on each program of a batch. Where the batch fails as a whole, its halves are
    /// run apart, and the list may end early with a verdict that `is_enough`.
    pub fn verdicts(
        &self,
        target: &FloatTarget,
        batch: &Batch<'_>,
        is_enough: &dyn Fn(&Verdict) -> bool,
    ) -> anyhow::Result<Vec<Verdict>> {
        let tests = batch.tests;
        let stop = match self.execute(&target.toolchain, batch) {
            Some(Ok(printed)) if printed.len() == tests.len() => {
                return self.judge(target, tests, &printed);
            }
            Some(Ok(_)) => judge::cut_short(),
            Some(Err(stop)) => stop,
            None => RunError::Inconclusive(String::new()),
        };
        if tests.len() <= 1 || matches!(stop, RunError::Broken(_)) {
            return Ok(vec![stop.verdict()?]);
        }
        let (first, second) = tests.split_at(tests.len() / 2);
        let mut verdicts = self.verdicts(target, &Batch::new(first), is_enough)?;
        if !verdicts.iter().any(is_enough) {
            verdicts.extend(self.verdicts(target, &Batch::new(second), is_enough)?);
        }
        // An outside compiler may well have a fault that only two programs together bring out.
        if let RunError::Failed(failure) = stop
            && !matches!(target.toolchain, Toolchain::Outside(_))
            && verdicts.iter().all(|verdict| *verdict == Verdict::Pass)
        {
            verdicts[0] =
                Verdict::Inconclusive(format!("only among other programs: {}", failure.summary));
        }
        Ok(verdicts)
    }

    fn judge(
        &self,
        target: &FloatTarget,
        tests: &[TestProgram],
        printed: &[Vec<Printed>],
    ) -> anyhow::Result<Vec<Verdict>> {
        let each = tests.iter().zip(printed);
        let mut verdicts = Vec::from_iter(
            each.map(|(it, printed)| judge::against_model(&it.trace.outputs, printed)),
        );
        if let Toolchain::Outside(backend) = &target.toolchain {
            backend.against_siblings(self, tests, printed, &mut verdicts)?;
        }
        Ok(verdicts)
    }

    /// The verdict on one run of a single program, however it was made.
    pub fn verdict_on(
        &self,
        target: &FloatTarget,
        test: &TestProgram,
        ran: RunResult<Vec<Printed>>,
    ) -> anyhow::Result<Verdict> {
        ran.map_or_else(RunError::verdict, |printed| {
            Ok(self.judge(target, std::slice::from_ref(test), &[printed])?.remove(0))
        })
    }

    /// A verdict for each of `programs`, using every core. It may end early as [`Self::verdicts`] does.
    pub fn run_all(
        &self,
        target: &FloatTarget,
        programs: &[Program],
        is_enough: &(dyn Fn(&Verdict) -> bool + Sync),
    ) -> anyhow::Result<Vec<Verdict>> {
        let share = programs.len().div_ceil(parallel::cores()).max(8);
        let shares = parallel::map(programs.chunks(share), |programs| {
            let admitted = Vec::from_iter(programs.iter().map(|program| target.prepare(program)));
            let tests = Vec::from_iter(admitted.iter().flatten().cloned());
            let verdicts = if tests.is_empty() {
                Vec::new()
            } else {
                self.verdicts(target, &Batch::new(&tests), is_enough)?
            };
            let mut verdicts = verdicts.into_iter();
            let skipped = || Verdict::Inconclusive("not run".to_owned());
            let each = admitted.into_iter().map(|it| {
                it.map_or_else(Verdict::Inconclusive, |_| verdicts.next().unwrap_or_else(skipped))
            });
            Ok(Vec::from_iter(each))
        });
        Ok(shares.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat())
    }

    pub fn run(&self, target: &FloatTarget, program: &Program) -> anyhow::Result<Verdict> {
        Ok(self.run_all(target, std::slice::from_ref(program), &|_| false)?.remove(0))
    }
}
