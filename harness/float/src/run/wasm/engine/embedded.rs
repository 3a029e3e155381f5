//! The engines that are linked into this program.

use std::time::Duration;

use layerfuzz_core::Symptom;
use layerfuzz_core::environment::with_limits;
use layerfuzz_engines::{Engine, Host, Trouble};

use super::{EngineKind, WasmEngine};
use crate::language::Profile;
use crate::run::diagnose;
use crate::run::judge::{Printed, RunError, RunResult};
use crate::run::tool::words;
use crate::run::wasm::host::OwnHost;
use crate::run::wasm::module::Module;

#[derive(Clone, Copy)]
pub struct Embedded(pub Engine);

impl Embedded {
    /// Calls `main` of a module that imports the functions of `host`, and gives the host back.
    pub fn run_with_host<H: Host>(self, module: &Module, host: H, limit: Duration) -> RunResult<H> {
        let crash = |what, message: &str| diagnose::from_message(Symptom::Crash, what, message);
        Err(match self.0.run(&module.binary, host, limit) {
            Ok(host) => return Ok(host),
            // An engine may decline a valid module that uses a feature which it lacks.
            Err(Trouble::Rejected(reason)) => {
                module.validate().map(|()| RunError::Refused { reason, output: String::new() })?
            }
            Err(Trouble::Trapped(message)) => crash("the module traps", &message),
            Err(Trouble::Panicked(message)) => crash("the engine panics", &message),
            Err(Trouble::StackExhausted) => crash("the module exhausts the call stack", ""),
            Err(Trouble::TimedOut) => diagnose::never_ends(),
            Err(Trouble::OutOfMemory) => RunError::Inconclusive(with_limits("memory ran out")),
        })
    }
}

impl WasmEngine for Embedded {
    fn implementation(&self) -> &str {
        self.0.implementation()
    }

    fn component(&self) -> &'static str {
        self.0.component()
    }

    fn kind(&self) -> EngineKind {
        // Pulley interprets too, but only after Cranelift has compiled the module for it.
        if self.0 == Engine::Wasmi {
            EngineKind::EmbeddedInterpreter
        } else {
            EngineKind::EmbeddedCompiler
        }
    }

    fn profile(&self) -> Profile {
        Profile::WASM
    }

    fn execute(&self, module: &Module, limit: Duration) -> RunResult<Vec<Vec<Printed>>> {
        Ok(self.run_with_host(module, OwnHost::default(), limit)?.programs)
    }

    fn flags(&self) -> Vec<String> {
        match self.0 {
            Engine::Cranelift | Engine::Wasmi => Vec::new(),
            Engine::CraneliftUnoptimized => words(["-O", "opt-level=0"]),
            Engine::Winch => words(["-C", "compiler=winch"]),
            Engine::Pulley => words(["--target", "pulley64"]),
        }
    }

    fn version_command(&self) -> Option<Vec<String>> {
        None
    }

    fn reproducer_command(&self) -> String {
        let tool = if self.0 == Engine::Wasmi { "wasmi_cli" } else { "wasmtime run" };
        [words([tool]), self.flags(), words(["--invoke main repro.wasm"])].concat().join(" ")
    }
}
