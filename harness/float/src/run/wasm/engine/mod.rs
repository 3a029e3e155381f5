//! Wasm engines. Each has a file that implements [`WasmEngine`], and a row in [`FINDERS`].

pub mod command;
mod embedded;
mod v8;
mod wasm2c;

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use layerfuzz_core::{Layer, StackLayer};

pub use self::embedded::Embedded;
use super::module::Module;
use crate::backend::wasm::Floats;
use crate::backend::{self, Harness};
use crate::language::{Construct, Profile, Program};
use crate::run::faults::Faults;
use crate::run::judge::{Printed, RunResult};

/// The engines that are separate programs, and so may not be installed.
pub const FINDERS: &[Finder] = &[
    Finder { name: "V8", package: "nodejs", find: v8::find },
    Finder { name: "wasm2c", package: "wabt", find: wasm2c::find },
];

pub struct Finder {
    /// For the note that the engine is left out.
    pub name: &'static str,
    /// The Debian package that has it.
    pub package: &'static str,
    /// Gives one engine for each configuration that is worth testing.
    pub find: fn() -> anyhow::Result<Vec<Arc<dyn WasmEngine>>>,
}

/// What it costs to start a module, from which the scheduler sizes its batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EngineKind {
    EmbeddedInterpreter,
    EmbeddedCompiler,
    Subprocess,
    /// A command from `--engine`.
    Wasi,
    /// It writes C, which then has to be compiled.
    Translator,
}

/// A program for each construct that needs a feature which an engine may lack.
const FEATURE_PROBES: [(Construct, &str); 2] = [
    (Construct::Vectors, "print(@lane::<1>(@splat::<4>(@input(1)) + @vector(1, 2, 3, 4)))"),
    (Construct::Externs, "@extern fun f(x: int) = (x, 1) print(f(2).first)"),
];

/// The engine's profile, less what it cannot run at all. That adds a note to `left_out`. It is an
/// error if it cannot print a number.
fn accepted(engine: &dyn WasmEngine, left_out: &mut Vec<String>) -> anyhow::Result<Profile> {
    let run = |body: &str| {
        let program: Program = format!("layerfuzz program 2\n{body}").parse()?;
        let text =
            backend::wasm::emit(&backend::lower([&program]), Floats::Unboxed, Harness::Report);
        anyhow::Ok(
            Module::assemble(text).and_then(|it| engine.execute(&it, Duration::from_secs(5))),
        )
    };
    match run("print(171)")? {
        Ok(printed) if printed == [[Printed::Bits(171)]] => {}
        Ok(_) => bail!("it must run the module, and pass on what that writes and nothing else"),
        Err(error) => {
            bail!("it cannot run a module: {}", error.verdict()?.reason().unwrap_or_default())
        }
    }
    let mut profile = engine.profile();
    for (construct, body) in FEATURE_PROBES {
        if let Err(error) = run(body)? {
            let (name, verdict): (&str, _) = (construct.into(), error.verdict()?);
            let reason = verdict.reason().unwrap_or_default();
            left_out.push(format!("{} is given no {name}: {reason}.", engine.name()));
            profile = profile.without(&[construct]);
        }
    }
    Ok(profile)
}

pub trait WasmEngine: Send + Sync {
    /// The project and its version, such as `v8-11.3`. Engines that share code share this name.
    fn implementation(&self) -> &str;

    /// Which of the project's compilers or interpreters this is.
    fn component(&self) -> &'static str;

    /// The component, with any options that the user gave it.
    fn mode(&self) -> String {
        self.component().to_owned()
    }

    fn kind(&self) -> EngineKind;

    /// What the programs that it is given may use.
    fn profile(&self) -> Profile;

    /// Calls `main` of a module from our backend, and gives what each of its programs printed.
    fn execute(&self, module: &Module, limit: Duration) -> RunResult<Vec<Vec<Printed>>>;

    /// The flags of its command line that select this component. The default one has none.
    fn flags(&self) -> Vec<String>;

    /// The command that prints its version. `None` if it is linked into this program.
    fn version_command(&self) -> Option<Vec<String>>;

    /// The shell command that calls `main` of `repro.wasm`, for a reproducer.
    fn reproducer_command(&self) -> String;

    /// [`Self::execute`], with any planted faults.
    fn run(
        &self,
        module: &Module,
        faults: &Faults,
        limit: Duration,
    ) -> RunResult<Vec<Vec<Printed>>> {
        self.execute(&*module.for_engine(self.component(), faults)?, limit)
    }

    fn name(&self) -> String {
        format!("{} {}", self.implementation(), self.mode())
    }

    fn stack_layer(&self) -> StackLayer {
        StackLayer {
            layer: Layer::WasmEngine,
            implementation: self.implementation().to_owned(),
            component: self.mode(),
        }
    }
}
