//! Outside compilers: each is driven through its command line, as a description says.

mod agreement;
pub mod description;
mod dialect;
pub mod mere_host;
mod probe;
mod writer;

use std::sync::{Arc, LazyLock};

use layerfuzz_core::{Layer, StackLayer, Symptom};
use layerfuzz_engines::Engine;
use layerfuzz_faults::float::Stage;
use regex::{Regex, RegexSet};

use self::description::{BackendDescription, Description, Emits, HostKind};
use self::dialect::Dialect;
use self::mere_host::MereHost;
pub use self::probe::load;
use crate::language::{Class, Op, Profile};
use crate::run::c_compiler::Build;
use crate::run::judge::{self, Printed, RunError, RunResult, TestProgram};
use crate::run::tool::{self, Scratch, TOOL_TIME, words};
use crate::run::wasm::{Module, OwnHost, Runner};
use crate::run::{Testbed, stack_layer, time_limit};

pub struct Compiler {
    /// With its version, such as `mere-0.1.56`.
    pub name: String,
    pub description: Description,
    pub dialect: Dialect,
    refusals: RegexSet,
}

/// What runs the output of a backend.
#[derive(Clone)]
pub enum Downstream {
    Nothing,
    Compiler(Build),
    Engine(Engine),
}

#[derive(Clone)]
pub struct OutsideBackend {
    pub compiler: Arc<Compiler>,
    index: usize,
    pub downstream: Downstream,
}

/// Splits a command into words, and only then fills in the paths, which may hold any character.
fn command(template: &str, program: &str, source: &str) -> Vec<String> {
    let words = shlex::split(template).unwrap_or_default().into_iter();
    words.map(|word| word.replace("{source}", source).replace("{program}", program)).collect()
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

    pub fn is_sibling(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.compiler, &other.compiler)
    }

    pub fn layer(&self) -> Layer {
        match self.description().emits {
            Emits::Output => Layer::Interpreter,
            Emits::C => Layer::CBackend,
            Emits::Llvm => Layer::LlvmBackend,
            Emits::Wat | Emits::Wasm => Layer::WasmBackend,
        }
    }

    pub fn stack(&self) -> Vec<StackLayer> {
        let mut stack = [Layer::FrontEnd, self.layer()]
            .map(|it| stack_layer(it, &self.compiler.name, ""))
            .to_vec();
        match &self.downstream {
            Downstream::Nothing => {}
            Downstream::Compiler(build) => stack.push(build.stack_layer()),
            Downstream::Engine(engine) => stack.push(Runner::Embedded(*engine).stack_layer()),
        }
        stack
    }

    pub fn command(&self, source: &str) -> Vec<String> {
        command(&self.description().command, &self.compiler.description.program, source)
    }

    /// What the backend's own command gives for this source text.
    pub fn emit(&self, testbed: &Testbed, source: &str) -> RunResult<Vec<u8>> {
        let (scratch, file) =
            (Scratch::new()?, format!("case.{}", self.compiler.dialect.extension()));
        scratch.write(&file, source)?;
        let emits = self.description().emits;
        let finished = match emits {
            Emits::Output => scratch.run_program(&self.command(&file), TOOL_TIME / 3)?,
            _ => scratch.run(&self.command(&file), TOOL_TIME)?,
        };
        let errors = finished.stderr_text();
        let refusal = errors
            .lines()
            .find(|line| !finished.succeeded() && self.compiler.refusals.is_match(line));
        match (refusal, emits) {
            (Some(line), _) => Err(RunError::Refused(format!("{line:.300}"))),
            (None, Emits::Output) => tool::executed(&finished).map(String::into_bytes),
            (None, Emits::Llvm) => {
                let ir = tool::translated(
                    finished,
                    "the compiler",
                    Symptom::Error,
                    "the compiler fails",
                )?;
                Ok(testbed
                    .planted(Stage::LlvmBackendOutput, String::from_utf8_lossy(&ir).into_owned())
                    .into_bytes())
            }
            (None, _) => {
                tool::translated(finished, "the compiler", Symptom::Error, "the compiler fails")
            }
        }
    }

    pub fn run(&self, testbed: &Testbed, test: &TestProgram) -> RunResult<Vec<Printed>> {
        let emitted = self.emit(testbed, &self.compiler.dialect.write(&test.program))?;
        self.finish(testbed, &self.downstream, &emitted, std::slice::from_ref(test))
    }

    /// What each of several programs prints, from one call. `None` if they must be run apart.
    pub fn run_together(
        &self,
        testbed: &Testbed,
        tests: &[TestProgram],
    ) -> Option<RunResult<Vec<Vec<Printed>>>> {
        if let [only] = tests {
            return Some(self.run(testbed, only).map(|printed| vec![printed]));
        }
        let source = self
            .compiler
            .dialect
            .write_together(&Vec::from_iter(tests.iter().map(|it| &it.program)))?;
        let printed = match self
            .emit(testbed, &source)
            .and_then(|it| self.finish(testbed, &self.downstream, &it, tests))
        {
            Ok(printed) => printed,
            Err(stop) => return Some(Err(stop)),
        };
        let counts = tests.iter().map(|it| it.trace.outputs.len());
        let mut printed =
            Some(printed).filter(|it| it.len() == counts.clone().sum::<usize>())?.into_iter();
        Some(Ok(counts.map(|count| printed.by_ref().take(count).collect()).collect()))
    }

    pub fn module(&self, emitted: &[u8]) -> RunResult<Module> {
        match self.description().emits {
            Emits::Wat => Module::assemble(String::from_utf8_lossy(emitted).into_owned()),
            _ => Ok(Module { text: None, binary: emitted.to_vec() }),
        }
    }

    /// Runs what the backend emitted on `below`, which an experiment may have swapped.
    pub fn finish(
        &self,
        testbed: &Testbed,
        downstream: &Downstream,
        emitted: &[u8],
        tests: &[TestProgram],
    ) -> RunResult<Vec<Printed>> {
        let (text, limit) = (String::from_utf8_lossy(emitted), time_limit(tests));
        let output = match (downstream, self.description().host) {
            (Downstream::Nothing, _) => text.into_owned(),
            (Downstream::Compiler(build), _) => {
                let native = self.native(build, &text, tests);
                let ran = testbed.build_and_run(
                    &native.build,
                    &format!("program.{}", native.extension),
                    format!("{text}{}", native.appendix),
                    limit,
                );
                ran.map_err(|stop| match stop {
                    RunError::Failed(it)
                        if native.is_adapted && it.summary.starts_with("the C compiler") =>
                    {
                        RunError::Inconclusive(
                            "this clang is older than the IR, and crashed on it".to_owned(),
                        )
                    }
                    stop => stop,
                })?
            }
            (Downstream::Engine(engine), HostKind::Mere) => {
                testbed
                    .run_embedded(*engine, &self.module(emitted)?, MereHost::default(), limit)?
                    .output
            }
            (Downstream::Engine(engine), HostKind::Layerfuzz) => {
                let mut host = testbed.run_embedded(
                    *engine,
                    &self.module(emitted)?,
                    OwnHost::default(),
                    limit,
                )?;
                return host.programs.pop().ok_or_else(judge::cut_short);
            }
        };
        self.compiler.dialect.read(&output)
    }

    /// How to build emitted C or LLVM IR.
    pub fn native(&self, build: &Build, emitted: &str, tests: &[TestProgram]) -> Native {
        let (is_llvm, compiler) = (self.description().emits == Emits::Llvm, &build.compiler);
        let mut flags = self.description().flags.clone();
        if !is_llvm {
            // A compiler that folds these may round differently from the library, which C allows.
            let used = Vec::from_iter(tests.iter().map(|it| Profile::of(&it.program)));
            let folded = Op::all().filter(|op| {
                op.class() == Class::Transcendental && used.iter().any(|it| it.has_op(*op))
            });
            flags.extend(folded.map(|op| format!("-fno-builtin-{}", op.name())));
            flags.extend((compiler.family == "clang").then(|| "-fbracket-depth=4096".to_owned()));
        }
        let is_adapted = is_llvm && compiler.major_version < 15 && emitted.contains("ptr ");
        if is_adapted {
            flags.extend(words(["-mllvm", "-opaque-pointers"]));
        }
        let appendix = if is_llvm { missing_intrinsics(emitted) } else { String::new() };
        Native {
            build: build.and(&flags),
            extension: if is_llvm { "ll" } else { "c" },
            appendix,
            is_adapted,
        }
    }
}

pub struct Native {
    pub build: Build,
    pub extension: &'static str,
    /// Text that must be added to the file.
    pub appendix: String,
    /// The compiler needs an experimental flag to read the file at all.
    is_adapted: bool,
}

/// Declarations of the intrinsics that `ir` calls without one, which only newer LLVMs allow.
fn missing_intrinsics(ir: &str) -> String {
    static CALL: LazyLock<Regex> =
        LazyLock::new(|| tool::regex(r"call (\S+) (@llvm\.[\w.]+)\((.*)\)"));
    let mut declarations = String::new();
    for (_, [result, name, arguments]) in CALL.captures_iter(ir).map(|call| call.extract()) {
        let declares =
            |line: &str| line.starts_with("declare") && line.contains(&format!("{name}("));
        if !declarations.lines().chain(ir.lines()).any(declares) {
            let types = arguments.split(", ").filter_map(|argument| argument.split(' ').next());
            declarations +=
                &format!("\ndeclare {result} {name}({})", Vec::from_iter(types).join(", "));
        }
    }
    declarations
}
