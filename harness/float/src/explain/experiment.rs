//! The experiments that can be made on a failing program, and the trait that runs them.

use std::time::Instant;

use anyhow::Result;
use layerfuzz_core::{Layer, Verdict};

use crate::language::Program;
use crate::run::FloatTarget;
use crate::run::c::Build;
use crate::run::outside::Purpose;
use crate::run::wasm::{Embedded, Optimizer, WasmEngine};

/// One way to run the program under investigation.
#[derive(Clone, Copy)]
pub enum Experiment<'a> {
    /// All of another target.
    OnTarget(&'a FloatTarget),
    /// The C from our own backend, under this build.
    OwnC(&'a Build),
    /// The module from our own backend, after the optimizer if there is one.
    OwnModule(Option<&'a Optimizer>, &'a dyn WasmEngine),
    /// Validates the target's module, after the optimizer if there is one. Nothing is run.
    Validation(Option<&'a Optimizer>),
    /// Runs the outside compiler, and not what it emits.
    CompileOnly,
    /// The C or LLVM IR from the outside compiler, under this build.
    EmittedCode(&'a Build),
    /// The module from the outside compiler, on this engine.
    EmittedModule(Embedded),
}

/// All that an investigation of one program on one target asks of the tools. Tests replace the
/// tools with a recording or a fake.
pub trait CaseRunner: Sync {
    fn run(&self, experiment: Experiment<'_>) -> Result<Verdict>;

    /// Runs other programs on the same target. Those past `deadline` may get no verdict.
    fn run_variants(
        &self,
        programs: &[Program],
        purpose: Purpose<'_>,
        deadline: Instant,
    ) -> Result<Vec<Verdict>>;

    /// The optimizations of a build that can be turned off: the passes that clang runs on the
    /// program, in order, or the names of gcc's `-f` flags.
    fn optimizations(&self, build: &Build) -> Result<Vec<String>>;

    /// The C, LLVM IR or WAT that the target's backend makes of a program.
    fn generated_code(&self, _program: &Program) -> Option<String> {
        None
    }

    /// The program as gcc's front end hands it on, before any pass has run.
    fn front_end_tree(&self, _build: &Build) -> Option<String> {
        None
    }

    /// What the tool in this layer of the target prints about its version and configuration.
    fn configuration(&self, _layer: Layer) -> Option<String> {
        None
    }
}
