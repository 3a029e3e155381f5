//! Planted faults, and our own compiler with those faults around it.

use anyhow::{Context, Result};
use layerfuzz_faults::float::{FAULTS, FloatFault, Stage};

use super::judge::TestProgram;
use crate::backend::c::Files;
use crate::backend::wasm::Floats;
use crate::backend::{self, Harness};
use crate::language::Program;

/// The faults that `--plant` named. Usually there are none.
#[derive(Default)]
pub struct Faults {
    planted: Vec<FloatFault>,
    /// The name of the one C compiler that gets the faults of that layer.
    pub faulty_compiler: Option<String>,
}

impl Faults {
    pub fn named(names: &[String]) -> Result<Self> {
        let find = |name: &String| {
            let fault = FAULTS.iter().find(|it| it.fault.name == name).copied();
            fault.with_context(|| format!("there is no float fault named `{name}`"))
        };
        Ok(Self { planted: names.iter().map(find).collect::<Result<_>>()?, faulty_compiler: None })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.planted.iter().map(|it| it.fault.name)
    }

    pub fn any_at(&self, stage: Stage) -> bool {
        self.planted.iter().any(|fault| fault.stage == stage)
    }

    /// `text` after the faults that are planted at `stage`.
    pub fn apply(&self, stage: Stage, text: String) -> String {
        let faults = self.planted.iter().filter(|fault| fault.stage == stage);
        faults.fold(text, |text, fault| (fault.rewrite)(&text))
    }

    /// A fault that would make the program invalid leaves it alone.
    pub fn apply_to_program(&self, stage: Stage, program: &Program) -> Program {
        let rewritten = self.any_at(stage).then(|| self.apply(stage, program.to_string()).parse());
        rewritten.and_then(Result::ok).unwrap_or_else(|| program.clone())
    }

    pub fn emit_c(&self, tests: &[TestProgram], harness: Harness<'_>, files: Files) -> String {
        self.apply(Stage::CBackendOutput, backend::c::emit(&self.lower(tests), harness, files))
    }

    pub fn emit_wat(&self, tests: &[TestProgram], floats: Floats, harness: Harness<'_>) -> String {
        let text = backend::wasm::emit(&self.lower(tests), floats, harness);
        self.apply(Stage::WasmBackendOutput, text)
    }

    fn lower(&self, tests: &[TestProgram]) -> backend::ir::Unit {
        let input = |test: &TestProgram| self.apply_to_program(Stage::FrontEndInput, &test.program);
        backend::lower(&Vec::from_iter(tests.iter().map(input)))
    }
}
