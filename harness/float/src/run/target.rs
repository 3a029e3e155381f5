//! Targets: the ways from a program to what it prints.

use std::sync::Arc;

use layerfuzz_core::{Failure, Layer, StackLayer};

use super::c::Build;
use super::judge::{self, TestProgram};
use super::outside::OutsideBackend;
use super::wasm::{EngineKind, Optimizer, WasmEngine};
use crate::backend::wasm::Floats;
use crate::language::eval::StepLimit;
use crate::language::{Profile, Program, Semantics};

/// The implementation of our own layers.
const OWN: &str = concat!("layerfuzz-", env!("CARGO_PKG_VERSION"));

pub struct FloatTarget {
    pub name: String,
    /// The user named one of its tools.
    pub requested: bool,
    pub toolchain: Toolchain,
    /// What the programs that it is given may use.
    pub profile: Profile,
}

pub enum Toolchain {
    /// The interpreter on software floats, which checks the arithmetic of the reference.
    Interpreter,
    /// Our C backend and a C compiler.
    C(Build),
    Wasm(WasmToolchain),
    Outside(OutsideBackend),
}

/// Our Wasm backend and the tools under it.
pub struct WasmToolchain {
    pub floats: Floats,
    pub optimizer: Option<Optimizer>,
    pub engine: Arc<dyn WasmEngine>,
}

/// The program with its right answer, or why it has none for tools with this profile.
pub fn prepare(
    program: &Program,
    profile: Profile,
    own_conventions: bool,
) -> Result<TestProgram, String> {
    let lacking = profile.lacks(Profile::of(program)).join(", ");
    if !lacking.is_empty() {
        return Err(format!("this target is not given programs that use {lacking}"));
    }
    let trace = program
        .run(Semantics::of(profile, own_conventions), StepLimit::STORED)
        .map_err(|it| it.reason)?;
    Ok(TestProgram { program: program.clone(), trace })
}

impl WasmToolchain {
    pub fn starts_a_process(&self) -> bool {
        self.optimizer.is_some() || self.engine.kind() >= EngineKind::Subprocess
    }
}

impl FloatTarget {
    pub fn new(toolchain: Toolchain, requested: bool) -> Self {
        let (name, profile) = match &toolchain {
            Toolchain::Interpreter => (format!("{OWN} interpreter"), Profile::ALL),
            Toolchain::C(build) => (build.name(), build.profile()),
            Toolchain::Wasm(WasmToolchain { floats, optimizer, engine }) => {
                let after = optimizer.as_ref().map(|it| format!(" after {}", it.name));
                let name = format!("{} {floats}{}", engine.name(), after.unwrap_or_default());
                (name, engine.profile())
            }
            Toolchain::Outside(backend) => (backend.name(), backend.profile),
        };
        Self { name, requested, toolchain, profile }
    }

    pub fn outside(&self) -> Option<&OutsideBackend> {
        if let Toolchain::Outside(backend) = &self.toolchain { Some(backend) } else { None }
    }

    pub fn c_build(&self) -> Option<&Build> {
        if let Toolchain::C(build) = &self.toolchain { Some(build) } else { None }
    }

    /// Whether it builds callers and callees with different compilers.
    pub fn is_pair(&self) -> bool {
        self.c_build().is_some_and(|build| build.callee.is_some())
    }

    pub fn semantics(&self) -> Semantics {
        let own_conventions = self.outside().is_some_and(OutsideBackend::has_own_conventions);
        Semantics::of(self.profile, own_conventions)
    }

    /// The program with its right answer, or why it has none on this target.
    pub fn prepare(&self, program: &Program) -> Result<TestProgram, String> {
        prepare(program, self.profile, self.semantics().own_conventions)
    }

    /// A note for the end of a sentence about `failure`, if it is a wrong float from a compiler
    /// that never promised a right one.
    pub fn caveat(&self, failure: &Failure) -> String {
        match &self.toolchain {
            Toolchain::C(Build { compiler, .. })
                if !compiler.promises_ieee && judge::wrong_float(failure).is_some() =>
            {
                format!(" ({} does not promise IEEE 754)", compiler.family)
            }
            _ => String::new(),
        }
    }

    /// The layers that a program goes through, from the top down.
    pub fn stack(&self) -> Vec<StackLayer> {
        let layer = |layer, implementation: &str| StackLayer {
            layer,
            implementation: implementation.to_owned(),
            component: String::new(),
        };
        let front_end = layer(Layer::FrontEnd, OWN);
        match &self.toolchain {
            Toolchain::Interpreter => vec![layer(Layer::Interpreter, OWN)],
            Toolchain::C(build) => {
                let mut stack = vec![front_end, layer(Layer::CBackend, OWN), build.stack_layer()];
                stack.extend(
                    build.compiler.emulator.iter().map(|it| layer(Layer::Emulator, &it.name)),
                );
                stack
            }
            Toolchain::Wasm(WasmToolchain { floats, optimizer, engine }) => {
                let component = format!("{floats} floats");
                let backend = StackLayer { component, ..layer(Layer::WasmBackend, OWN) };
                let mut stack = vec![front_end, backend];
                stack.extend(optimizer.iter().map(|it| layer(Layer::WasmOptimizer, &it.name)));
                stack.push(engine.stack_layer());
                stack
            }
            Toolchain::Outside(backend) => backend.stack(),
        }
    }
}
