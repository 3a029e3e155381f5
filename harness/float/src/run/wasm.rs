//! The tools under a Wasm backend: `wasm-opt`, the embedded engines, and V8 through Node.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use layerfuzz_core::environment::with_limits;
use layerfuzz_core::process::{Ending, Limits};
use layerfuzz_core::{Layer, StackLayer, Symptom};
use layerfuzz_engines::{Engine, Guest, Host, Number, Trouble};
use layerfuzz_faults::float::Stage;

use super::judge::{self, Printed, RunError, RunResult};
use super::tool::{self, Scratch, TOOL_TIME, diagnosed, words};
use super::{Testbed, stack_layer};
use crate::language::eval::MAX_OUTPUTS;
use crate::language::value::Value;
use crate::language::{Class, Op, Scalar, Semantics, arithmetic};

/// Runs `module.wasm`. A module that stands alone ignores the imports.
pub const NODE_HOST: &str = r#"let report = "";
const env = { observe(bits) { report += BigInt.asUintN(64, bits).toString(16) + " "; }, next() { report += "\n"; } };
new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync("module.wasm")), { env }).exports.main();
process.stdout.write(report);"#;

pub struct Module {
    /// Gone once an optimizer has rewritten the module.
    pub text: Option<String>,
    pub binary: Vec<u8>,
}

pub struct Optimizer {
    /// Such as `wasm-opt-108`.
    pub name: String,
    pub passes: String,
}

#[derive(Clone, PartialEq)]
pub enum Runner {
    Embedded(Engine),
    /// V8's version, and whether it compiles with TurboFan and not with Liftoff.
    V8 {
        implementation: Arc<str>,
        optimizing: bool,
    },
}

/// The version that `command` prints.
fn version(command: &[String]) -> Result<String> {
    tool::located(&command[0])?;
    let finished = Scratch::new()?.run_unbounded(command, Limits::seconds(60))?;
    let found = tool::version_in(&finished.stdout_text()).filter(|_| finished.succeeded());
    found
        .with_context(|| with_limits(&format!("`{}` failed", layerfuzz_core::shell::line(command))))
}

impl Optimizer {
    pub fn find() -> Result<Self> {
        Ok(Self {
            name: format!("wasm-opt-{}", version(&words(["wasm-opt", "--version"]))?),
            passes: "-O3".into(),
        })
    }

    pub fn command(&self, input: &str, output: &str) -> Vec<String> {
        words(["wasm-opt", "--enable-mutable-globals", &self.passes, input, "-o", output])
    }
}

impl Runner {
    pub fn find_v8() -> Result<[Self; 2]> {
        let implementation =
            Arc::from(format!("v8-{}", version(&words(["node", "-p", "process.versions.v8"]))?));
        Ok([true, false]
            .map(|optimizing| Self::V8 { implementation: Arc::clone(&implementation), optimizing }))
    }

    pub fn stack_layer(&self) -> StackLayer {
        match self {
            Self::Embedded(engine) => {
                stack_layer(Layer::WasmEngine, engine.implementation(), engine.component())
            }
            Self::V8 { implementation, optimizing } => stack_layer(
                Layer::WasmEngine,
                implementation,
                if *optimizing { "turbofan" } else { "liftoff" },
            ),
        }
    }

    pub fn name(&self) -> String {
        let StackLayer { implementation, component, .. } = self.stack_layer();
        format!("{implementation} {component}")
    }

    pub fn node_command(optimizing: bool, script: &str) -> Vec<String> {
        // With `--liftoff` alone, V8 hands hot functions over to TurboFan.
        let tier = match optimizing {
            true => words(["--no-liftoff"]),
            false => words(["--liftoff", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering"]),
        };
        [words(["node"]), tier, words(["-e", script])].concat()
    }
}

/// The host of our own backend's modules.
#[derive(Default)]
pub struct OwnHost {
    pub programs: Vec<Vec<Printed>>,
    current: Vec<Printed>,
}

impl Host for OwnHost {
    fn call(
        &mut self,
        name: &str,
        arguments: &[Number],
        _: &mut dyn Guest,
    ) -> Result<Option<Number>, String> {
        match (name, arguments) {
            ("observe", _) if self.current.len() > MAX_OUTPUTS => {
                return Err("the program prints without end".to_owned());
            }
            ("observe", [Number::I64(bits)]) => self.current.push(Printed::Bits(*bits as u64)),
            ("next", []) => self.programs.push(std::mem::take(&mut self.current)),
            _ => return libm_call(name, arguments),
        }
        Ok(None)
    }
}

/// Answers a module's call to a transcendental function, as the reference interpreter would.
pub fn libm_call(name: &str, arguments: &[Number]) -> Result<Option<Number>, String> {
    let operand = |argument: &Number| match argument {
        Number::F64(x) => Some(Value::exact(Scalar::F64(*x))),
        Number::I32(_) | Number::I64(_) => None,
    };
    let call = || {
        let op = Op::of_class(Class::Transcendental).find(|op| op.name() == name)?;
        let operands = arguments.iter().map(operand).collect::<Option<Vec<_>>>()?;
        let operands = Some(operands).filter(|operands| operands.len() == op.arity())?;
        arithmetic::apply(op, &operands, Semantics::default()).ok()?.scalar().ok()
    };
    match call() {
        Some(result) => Ok(Some(Number::F64(result.number()))),
        None => Err(format!("the host has no function `{name}` for these arguments")),
    }
}

pub fn invalid_module(message: &str) -> RunError {
    diagnosed(Symptom::InvalidOutput, "the module is invalid", message)
}

impl Module {
    pub fn assemble(text: String) -> RunResult<Self> {
        let binary = wat::parse_str(&text).map_err(|error| invalid_module(&error.to_string()))?;
        Ok(Self { text: Some(text), binary })
    }

    pub fn validate(&self) -> RunResult<()> {
        layerfuzz_engines::validate(&self.binary).map_err(|message| invalid_module(&message))
    }
}

impl Testbed {
    pub fn module(&self, text: String, optimizer: Option<&Optimizer>) -> RunResult<Module> {
        let Some(optimizer) = optimizer else { return Module::assemble(text) };
        let module = Module::assemble(self.planted(Stage::WasmOptimizerInput, text))?;
        module.validate()?;
        let scratch = Scratch::new()?;
        scratch.write("module.wasm", module.binary)?;
        let command =
            [words(["env", "BINARYEN_CORES=1"]), optimizer.command("module.wasm", "-")].concat();
        let finished = scratch.run(&command, TOOL_TIME)?;
        let binary = tool::translated(
            finished,
            "wasm-opt",
            Symptom::Error,
            "wasm-opt rejects a valid module",
        )?;
        Ok(Module { text: None, binary })
    }

    /// Runs a module on an embedded engine, with any host.
    pub fn run_embedded<H: Host>(
        &self,
        engine: Engine,
        module: &Module,
        host: H,
        limit: Duration,
    ) -> RunResult<H> {
        let stage = Stage::WasmEngineInput(engine.component());
        let text = module.text.as_ref().filter(|_| self.is_planted(stage));
        let planted =
            text.map(|text| Module::assemble(self.planted(stage, text.clone()))).transpose()?;
        let ran = engine.run(&planted.as_ref().unwrap_or(module).binary, host, limit);
        ran.or_else(|trouble| {
            Err(match trouble {
                Trouble::Rejected(message) => {
                    module.validate().map(|()| RunError::Refused(message))?
                }
                Trouble::Trapped(message) => {
                    diagnosed(Symptom::Crash, "the module traps", &message)
                }
                Trouble::Panicked(message) => {
                    diagnosed(Symptom::Crash, "the engine panics", &message)
                }
                Trouble::StackExhausted => {
                    diagnosed(Symptom::Crash, "the module exhausts the call stack", "")
                }
                Trouble::TimedOut => tool::never_ends(),
                Trouble::OutOfMemory => RunError::Inconclusive(with_limits("memory ran out")),
            })
        })
    }

    /// Runs a module from our own backend.
    pub fn run_module(
        &self,
        runner: &Runner,
        module: &Module,
        limit: Duration,
    ) -> RunResult<Vec<Vec<Printed>>> {
        let optimizing = match runner {
            Runner::Embedded(engine) => {
                return Ok(self.run_embedded(*engine, module, OwnHost::default(), limit)?.programs);
            }
            Runner::V8 { optimizing, .. } => *optimizing,
        };
        module.validate()?;
        let scratch = Scratch::new()?;
        scratch.write("module.wasm", &module.binary)?;
        let mut command = Runner::node_command(optimizing, NODE_HOST);
        command.insert(1, "--single-threaded".to_owned());
        let finished = scratch.run_program(&command, limit + Duration::from_secs(20))?;
        match finished.stderr_text().lines().find_map(|line| line.strip_prefix("RuntimeError: ")) {
            Some(trap) if finished.ending == Ending::Exited(1) => {
                Err(diagnosed(Symptom::Crash, "the module traps", trap))
            }
            _ => Ok(judge::read_bits(&tool::executed(&finished)?)),
        }
    }
}
