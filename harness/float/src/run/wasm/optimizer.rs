//! Binaryen's `wasm-opt`.

use anyhow::Result;
use layerfuzz_core::Symptom;
use layerfuzz_faults::float::Stage;

use super::module::Module;
use crate::run::diagnose;
use crate::run::faults::Faults;
use crate::run::judge::RunResult;
use crate::run::tool::{self, Scratch, TOOL_TIME, words};

/// What our modules use beyond Wasm 1.0.
const FEATURES: [&str; 4] = ["mutable-globals", "simd", "multivalue", "nontrapping-float-to-int"];

#[derive(Clone, PartialEq)]
pub struct Optimizer {
    /// Such as `wasm-opt-108`.
    pub name: String,
    /// One flag: a level or a single pass.
    pub passes: &'static str,
}

impl Optimizer {
    pub fn find() -> Result<Self> {
        let version = tool::version_from(&words(["wasm-opt", "--version"]))?;
        Ok(Self { name: format!("wasm-opt-{version}"), passes: "-O3" })
    }

    pub fn command(&self, input: &str, output: &str) -> Vec<String> {
        let features = FEATURES.map(|feature| format!("--enable-{feature}"));
        [words(["wasm-opt"]), features.into(), words([self.passes, input, "-o", output])].concat()
    }

    /// Assembles `text`, and optimizes it if there is an optimizer.
    pub fn build(optimizer: Option<&Self>, faults: &Faults, text: String) -> RunResult<Module> {
        let Some(optimizer) = optimizer else { return Module::assemble(text) };
        let module = Module::assemble(faults.apply(Stage::WasmOptimizerInput, text))?;
        module.validate()?;
        let scratch = Scratch::new()?;
        scratch.write("module.wasm", module.binary)?;
        // Other jobs are using the other cores.
        let command = [words(["env", "BINARYEN_CORES=1"]), optimizer.command("module.wasm", "-")];
        let finished = scratch.run(&command.concat(), TOOL_TIME)?;
        let rejection = "wasm-opt rejects a valid module";
        let binary = diagnose::tool_output(finished, "wasm-opt", Symptom::Error, rejection)?;
        Ok(Module { text: None, binary })
    }
}
