//! One backend of an outside compiler, and the tools that run its output.

use std::sync::Arc;

use anyhow::{Context, Result};
use layerfuzz_core::{Layer, StackLayer, Symptom};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::Stage;
use regex::RegexSet;

use super::abilities::without;
use super::agreement::Answers;
use super::description::{BackendDescription, Description, EXECUTABLE, Emits, HostKind};
use super::dialect::Dialect;
use super::mere_host::MereHost;
use super::native::NativeBuild;
use crate::language::Profile;
use crate::run::c::{Build, CCompiler};
use crate::run::diagnose;
use crate::run::faults::Faults;
use crate::run::judge::{self, Printed, RunError, RunResult, TestProgram, time_limit};
use crate::run::tool::{Scratch, TOOL_TIME};
use crate::run::wasm::{Embedded, Module, WasmEngine};

pub struct OutsideCompiler {
    /// With its version, such as `mere-0.1.56`.
    pub name: String,
    pub description: Description,
    pub dialect: Dialect,
    refusals: RegexSet,
    pub(super) answers: Answers,
}

/// The compilers that build what an outside compiler emits.
pub struct NativeCompilers {
    pub for_c: Option<Arc<CCompiler>>,
    pub for_llvm: Option<Arc<CCompiler>>,
}

/// What runs the output of a backend.
#[derive(Clone)]
pub enum Downstream {
    /// The backend is an interpreter, or makes an executable.
    Nothing,
    Compiler(Build),
    Engine(Embedded),
}

#[derive(Clone)]
pub struct OutsideBackend {
    pub compiler: Arc<OutsideCompiler>,
    /// Its position in the description.
    pub(super) index: usize,
    pub downstream: Downstream,
    /// What it accepts.
    pub profile: Profile,
    /// The compiler's dialect, less the built-ins that this backend refuses as values.
    pub dialect: Arc<Dialect>,
}

impl OutsideCompiler {
    pub fn new(name: String, description: Description, dialect: Dialect) -> Result<Arc<Self>> {
        let refusals = RegexSet::new(&description.refusals).context("in `refusals`")?;
        Ok(Arc::new(Self { name, description, dialect, refusals, answers: Answers::default() }))
    }

    /// The backends whose output can be run here. Each other one adds a note to `left_out`.
    pub fn backends(
        self: &Arc<Self>,
        native: &NativeCompilers,
        left_out: &mut Vec<String>,
    ) -> Result<Vec<OutsideBackend>> {
        let mut backends = Vec::new();
        for (index, backend) in self.description.backends.iter().enumerate() {
            let unoptimized = |it: &Arc<CCompiler>| Downstream::Compiler(it.with(["-O0"]));
            let downstream = match backend.emits {
                Emits::Output | Emits::Executable => Ok(Downstream::Nothing),
                Emits::C => native.for_c.as_ref().map(unoptimized).ok_or("gcc or clang"),
                Emits::Llvm => native.for_llvm.as_ref().map(unoptimized).ok_or("clang"),
                // Most of a module is a runtime that is never called, and not worth compiling.
                Emits::Wat | Emits::Wasm => Ok(Downstream::Engine(Embedded(Engine::Wasmi))),
            };
            let downstream = match downstream {
                Ok(downstream) => downstream,
                Err(tool) => {
                    let name = format!("{} {}", self.name, backend.name);
                    left_out.push(format!("{name} is left out, since it needs {tool}."));
                    continue;
                }
            };
            let mut profile = without(self.dialect.profile(), &backend.without)?;
            if matches!(&downstream, Downstream::Compiler(it) if !it.compiler.shares_libm) {
                profile = profile.without_libm();
            }
            let (compiler, dialect) = (self.clone(), Arc::new(self.dialect.clone()));
            backends.push(OutsideBackend { compiler, index, downstream, profile, dialect });
        }
        Ok(backends)
    }
}

impl OutsideBackend {
    pub fn description(&self) -> &BackendDescription {
        &self.compiler.description.backends[self.index]
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.compiler.name, self.description().name)
    }

    pub fn has_own_conventions(&self) -> bool {
        self.compiler.dialect.has_own_conventions()
    }

    /// Whether both are backends of one compiler.
    pub fn is_sibling(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.compiler, &other.compiler)
    }

    pub fn layer(&self) -> Layer {
        match self.description().emits {
            _ if self.description().optimizes => Layer::Optimizer,
            Emits::Output => Layer::Interpreter,
            Emits::Executable => Layer::NativeBackend,
            Emits::C => Layer::CBackend,
            Emits::Llvm => Layer::LlvmBackend,
            Emits::Wat | Emits::Wasm => Layer::WasmBackend,
        }
    }

    pub fn stack(&self) -> Vec<StackLayer> {
        let own = |layer| {
            let implementation = self.compiler.name.clone();
            StackLayer { layer, implementation, component: String::new() }
        };
        let mut stack = vec![own(Layer::FrontEnd), own(self.layer())];
        stack.extend(self.downstream_layer());
        stack
    }

    pub fn downstream_layer(&self) -> Option<StackLayer> {
        match &self.downstream {
            Downstream::Nothing => None,
            Downstream::Compiler(build) => Some(build.stack_layer()),
            Downstream::Engine(engine) => Some(engine.stack_layer()),
        }
    }

    pub fn command(&self, source: &str) -> Vec<String> {
        self.compiler.description.command(&self.description().command, source)
    }

    /// The command that runs what [`Self::command`] has built, if that is an executable.
    pub fn run_command(&self) -> Option<String> {
        (self.description().emits == Emits::Executable).then(|| EXECUTABLE.to_owned())
    }

    /// What the backend's own command gives for this source text. For an executable, it is what
    /// that prints.
    pub fn emit(&self, faults: &Faults, source: &str) -> RunResult<Vec<u8>> {
        let run = self.run_command();
        let scratch = if run.is_some() { Scratch::for_programs()? } else { Scratch::new()? };
        let file = format!("case.{}", self.compiler.dialect.extension());
        scratch.write(&file, source)?;
        let emits = self.description().emits;
        let finished = if emits == Emits::Output {
            scratch.run_program(&self.command(&file), TOOL_TIME / 3)?
        } else {
            scratch.run(&self.command(&file), TOOL_TIME)?
        };
        if !finished.succeeded()
            && let errors = finished.stderr_text()
            && let Some(line) = errors.lines().find(|line| self.compiler.refusals.is_match(line))
        {
            return Err(RunError::Refused { reason: format!("{line:.300}"), output: errors });
        }
        if emits == Emits::Output {
            return diagnose::program_output(&finished).map(String::into_bytes);
        }
        let emitted =
            diagnose::tool_output(finished, "the compiler", Symptom::Error, "the compiler fails")?;
        if let Some(executable) = run {
            let executable = scratch.path(&executable);
            if !executable.is_file() {
                let reason = "the compiler succeeded, but wrote nothing to {executable}";
                return Err(RunError::Inconclusive(reason.to_owned()));
            }
            let command = [executable.display().to_string()];
            let finished = scratch.run_program(&command, TOOL_TIME / 3)?;
            return diagnose::program_output(&finished).map(String::into_bytes);
        }
        if emits == Emits::Llvm {
            let ir = String::from_utf8_lossy(&emitted).into_owned();
            return Ok(faults.apply(Stage::LlvmBackendOutput, ir).into_bytes());
        }
        Ok(emitted)
    }

    /// Compiles and runs `source`, which must be the text of `tests`.
    pub fn run_source(
        &self,
        faults: &Faults,
        source: &str,
        tests: &[TestProgram],
    ) -> RunResult<Vec<Printed>> {
        self.run_emitted(faults, &self.downstream, &self.emit(faults, source)?, tests)
    }

    pub fn run(&self, faults: &Faults, test: &TestProgram) -> RunResult<Vec<Printed>> {
        let source = self.dialect.write(&test.program);
        self.run_source(faults, &source, std::slice::from_ref(test))
    }

    /// Only checks that what the backend emitted is valid, which is quicker than running it.
    pub fn check_emitted(
        &self,
        faults: &Faults,
        emitted: &[u8],
        tests: &[TestProgram],
    ) -> RunResult<()> {
        match &self.downstream {
            Downstream::Nothing => Ok(()),
            Downstream::Compiler(build) => {
                let text = String::from_utf8_lossy(emitted);
                NativeBuild::new(self.description(), build, &text, tests).check(faults, &text)
            }
            Downstream::Engine(_) => self.module(emitted)?.validate(),
        }
    }

    pub fn module(&self, emitted: &[u8]) -> RunResult<Module> {
        if self.description().emits == Emits::Wat {
            return Module::assemble(String::from_utf8_lossy(emitted).into_owned());
        }
        Ok(Module { text: None, binary: emitted.to_vec() })
    }

    /// Runs what the backend emitted on `downstream`, which an experiment may have swapped.
    pub fn run_emitted(
        &self,
        faults: &Faults,
        downstream: &Downstream,
        emitted: &[u8],
        tests: &[TestProgram],
    ) -> RunResult<Vec<Printed>> {
        let (text, limit) = (String::from_utf8_lossy(emitted), time_limit(tests));
        let output = match (downstream, self.description().host) {
            (Downstream::Nothing, _) => text.into_owned(),
            (Downstream::Compiler(build), _) => {
                NativeBuild::new(self.description(), build, &text, tests)
                    .run(faults, &text, tests)?
            }
            (Downstream::Engine(engine), HostKind::Mere) => {
                let module = self.module(emitted)?;
                let module = module.for_engine(engine.component(), faults)?;
                engine.run_with_host(&module, MereHost::default(), limit)?.output
            }
            (Downstream::Engine(engine), HostKind::Layerfuzz) => {
                let mut programs = engine.run(&self.module(emitted)?, faults, limit)?;
                return programs.pop().ok_or_else(judge::cut_short);
            }
        };
        self.compiler.dialect.read(&output)
    }
}
