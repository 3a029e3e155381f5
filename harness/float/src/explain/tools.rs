//! Runs experiments on the real tools.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use layerfuzz_core::{Layer, Verdict};

use super::experiment::{CaseRunner, Experiment};
use crate::backend::Harness;
use crate::language::Program;
use crate::run::c::{Build, Executable, Family};
use crate::run::judge::{self, Printed, RunResult, TestProgram, time_limit, verdict_of};
use crate::run::outside::{Downstream, OutsideBackend, Purpose};
use crate::run::tool::{Scratch, TOOL_TIME, regex, words};
use crate::run::wasm::{Module, Optimizer};
use crate::run::{Batch, FloatTarget, Testbed, Toolchain, prepare};

pub struct ToolRunner<'a> {
    testbed: &'a Testbed,
    target: &'a FloatTarget,
    tests: [TestProgram; 1],
    /// What the outside compiler emitted. It is kept so that every tool is given the same text.
    emitted: OnceLock<Vec<u8>>,
    /// The same for our own module, with each optimizer.
    modules: Mutex<Vec<(Option<Optimizer>, Module)>>,
}

impl<'a> ToolRunner<'a> {
    pub fn new(testbed: &'a Testbed, target: &'a FloatTarget, test: TestProgram) -> Self {
        Self { testbed, target, tests: [test], emitted: OnceLock::new(), modules: Mutex::default() }
    }

    fn outside(&self) -> Result<&OutsideBackend> {
        self.target.outside().context("this experiment needs an outside compiler")
    }

    fn emitted(&self) -> RunResult<&[u8]> {
        if let Some(emitted) = self.emitted.get() {
            return Ok(emitted);
        }
        let backend = self.outside()?;
        let source = backend.compiler.dialect.write(&self.tests[0].program);
        let emitted = backend.emit(&self.testbed.faults, &source)?;
        Ok(self.emitted.get_or_init(|| emitted))
    }

    fn run_emitted(&self, downstream: Downstream) -> RunResult<Vec<Printed>> {
        self.outside()?.run_emitted(&self.testbed.faults, &downstream, self.emitted()?, &self.tests)
    }

    fn module(&self, optimizer: Option<&Optimizer>) -> RunResult<Module> {
        let Toolchain::Wasm(toolchain) = &self.target.toolchain else {
            return self.outside()?.module(self.emitted()?);
        };
        let mut modules = self.modules.lock().map_err(|_| anyhow!("an experiment panicked"))?;
        if let Some((_, module)) = modules.iter().find(|(known, _)| known.as_ref() == optimizer) {
            return Ok(module.clone());
        }
        let faults = &self.testbed.faults;
        let text = faults.emit_wat(&self.tests, toolchain.floats, Harness::Report);
        let module = Optimizer::build(optimizer, faults, text)?;
        modules.push((optimizer.cloned(), module.clone()));
        Ok(module)
    }

    /// What the compiler prints while it builds our own C with `flags` added.
    fn compiler_log(&self, build: &Build, flags: &[String]) -> Option<String> {
        let (build, faults) = (build.and(flags), &self.testbed.faults);
        let source = faults.emit_c(&self.tests, Harness::Report, build.files());
        Executable::build(&build, faults, "program.c", source).ok().map(|it| it.log)
    }

    fn clang_passes(&self, build: &Build) -> Vec<String> {
        let log = self.compiler_log(build, &words(["-mllvm", "-opt-bisect-limit=-1"]));
        first_groups(r"running pass \([0-9]+\) (.+?) on ", &log.unwrap_or_default())
    }
}

impl CaseRunner for ToolRunner<'_> {
    fn run(&self, experiment: Experiment<'_>) -> Result<Verdict> {
        let Self { testbed, target, tests, .. } = self;
        let only = |mut programs: Vec<Vec<Printed>>| programs.pop().ok_or_else(judge::cut_short);
        let printed = match experiment {
            Experiment::OnTarget(other) => return testbed.run(other, &tests[0].program),
            Experiment::CompileOnly => return verdict_of(self.emitted()),
            Experiment::Validation(optimizer) => {
                return verdict_of(self.module(optimizer).and_then(|module| module.validate()));
            }
            Experiment::OwnC(build) => match prepare(&tests[0].program, build.profile(), false) {
                Ok(_) => testbed.run_c(build, &Batch::new(tests)).and_then(only),
                Err(reason) => return Ok(Verdict::Inconclusive(reason)),
            },
            Experiment::OwnModule(optimizer, engine) => {
                let run = |module| engine.run(&module, &testbed.faults, time_limit(tests));
                self.module(optimizer).and_then(run).and_then(only)
            }
            Experiment::EmittedCode(build) => self.run_emitted(Downstream::Compiler(build.clone())),
            Experiment::EmittedModule(engine) => self.run_emitted(Downstream::Engine(engine)),
        };
        testbed.judge_one(target, &tests[0], printed)
    }

    fn run_variants(
        &self,
        programs: &[Program],
        purpose: Purpose<'_>,
        deadline: Instant,
    ) -> Result<Vec<Verdict>> {
        self.testbed.run_all_for(purpose, self.target, programs, &|_| Instant::now() > deadline)
    }

    fn optimizations(&self, build: &Build) -> Result<Vec<String>> {
        match build.compiler.family {
            Family::Clang => Ok(self.clang_passes(build)),
            Family::Gcc | Family::Other => gcc_flags(build),
            Family::Tcc => Ok(Vec::new()),
        }
    }

    fn generated_code(&self, program: &Program) -> Option<String> {
        let faults = &self.testbed.faults;
        let tests = [TestProgram { program: program.clone(), trace: Default::default() }];
        match &self.target.toolchain {
            Toolchain::Interpreter => None,
            Toolchain::C(build) => Some(faults.emit_c(&tests, Harness::Report, build.files())),
            Toolchain::Wasm(wasm) => Some(faults.emit_wat(&tests, wasm.floats, Harness::Report)),
            Toolchain::Outside(backend) => {
                let emitted = backend.emit(faults, &backend.compiler.dialect.write(program));
                String::from_utf8(emitted.ok()?).ok()
            }
        }
    }

    fn front_end_tree(&self, build: &Build) -> Option<String> {
        self.compiler_log(build, &words(["-fdump-tree-original=stderr"]))
    }

    fn configuration(&self, layer: Layer) -> Option<String> {
        self.testbed.configurations.of(self.target, layer)
    }
}

/// The flags that this build's level turns on.
fn gcc_flags(build: &Build) -> Result<Vec<String>> {
    let enabled = |flags: &[String]| -> Result<Vec<String>> {
        let command = [&build.compiler.command[..], flags, &words(["-Q", "--help=optimizers"])];
        let listing = Scratch::new()?.run(&command.concat(), TOOL_TIME)?.stdout_text();
        Ok(first_groups(r"(?m)^\s+-f([\w-]+)\s+\[enabled\]", &listing))
    };
    let (at_o0, mut flags) = (enabled(&words(["-O0"]))?, enabled(&build.flags)?);
    // gcc lists some `tree-` flags as enabled at -O0, although their passes only run above it.
    flags.retain(|flag| !at_o0.contains(flag) || flag.starts_with("tree-"));
    // The vectorizers need many earlier passes, and turning off any of those would hide their faults.
    flags.sort_by_key(|flag| !flag.ends_with("-vectorize"));
    Ok(flags)
}

fn first_groups(pattern: &str, text: &str) -> Vec<String> {
    regex(pattern).captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}
