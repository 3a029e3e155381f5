//! V8, through Node.

use std::sync::Arc;
use std::time::Duration;

use layerfuzz_core::process::Ending;
use layerfuzz_core::{Symptom, shell};

use super::{EngineKind, WasmEngine};
use crate::language::Profile;
use crate::run::diagnose;
use crate::run::judge::{self, Printed, RunResult};
use crate::run::tool::{self, Scratch, words};
use crate::run::wasm::host::NODE_HOST;
use crate::run::wasm::module::Module;

/// Each of V8's compilers, with the flags that select it. With `--liftoff` alone, V8 would hand
/// hot functions over to TurboFan.
const COMPILERS: [(&str, &[&str]); 2] = [
    ("turbofan", &["--no-liftoff"]),
    ("liftoff", &["--liftoff", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering"]),
];

/// Extra time for Node to start and to compile the module.
const START_UP: Duration = Duration::from_secs(20);

const REPRODUCER_SCRIPT: &str = concat!(
    "new WebAssembly.Instance(new WebAssembly.Module(",
    r#"require("fs").readFileSync("repro.wasm"))).exports.main()"#
);

struct V8 {
    implementation: String,
    component: &'static str,
    flags: &'static [&'static str],
}

pub fn find() -> anyhow::Result<Vec<Arc<dyn WasmEngine>>> {
    let version = tool::version_from(&words(["node", "-p", "process.versions.v8"]))?;
    let engine = |(component, flags)| -> Arc<dyn WasmEngine> {
        Arc::new(V8 { implementation: format!("v8-{version}"), component, flags })
    };
    Ok(COMPILERS.map(engine).into())
}

impl WasmEngine for V8 {
    fn implementation(&self) -> &str {
        &self.implementation
    }

    fn component(&self) -> &'static str {
        self.component
    }

    fn kind(&self) -> EngineKind {
        EngineKind::Subprocess
    }

    fn profile(&self) -> Profile {
        Profile::WASM.without_libm()
    }

    fn execute(&self, module: &Module, limit: Duration) -> RunResult<Vec<Vec<Printed>>> {
        module.validate()?;
        let scratch = Scratch::new()?;
        scratch.write("module.wasm", &module.binary)?;
        let command = [&["node", "--single-threaded"], self.flags, &["-e", NODE_HOST]].concat();
        let command = Vec::from_iter(command.into_iter().map(str::to_owned));
        let finished = scratch.run_program(&command, limit + START_UP)?;
        match finished.stderr_text().lines().find_map(|line| line.strip_prefix("RuntimeError: ")) {
            Some(trap) if finished.ending == Ending::Exited(1) => {
                Err(diagnose::from_message(Symptom::Crash, "the module traps", trap))
            }
            _ => Ok(judge::read_bits(&diagnose::program_output(&finished)?)),
        }
    }

    fn flags(&self) -> Vec<String> {
        self.flags.iter().map(|flag| flag.to_string()).collect()
    }

    fn version_command(&self) -> Option<Vec<String>> {
        let script = "`node ${process.version}, V8 ${process.versions.v8}, ${process.arch}`";
        Some(words(["node", "-p", script]))
    }

    fn reproducer_command(&self) -> String {
        shell::line([&["node"], self.flags, &["-e", REPRODUCER_SCRIPT]].concat())
    }
}
