//! Wasm engines. Each has a file that implements [`WasmEngine`], and a row in [`FINDERS`].

mod embedded;
mod v8;

use std::sync::Arc;
use std::time::Duration;

use layerfuzz_core::{Layer, StackLayer};

pub use self::embedded::Embedded;
use super::module::Module;
use crate::language::Profile;
use crate::run::faults::Faults;
use crate::run::judge::{Printed, RunResult};

/// The engines that are separate programs, and so may not be installed.
pub const FINDERS: &[Finder] = &[Finder { name: "V8", package: "nodejs", find: v8::find }];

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
}

pub trait WasmEngine: Send + Sync {
    /// The project and its version, such as `v8-11.3`. Engines that share code share this name.
    fn implementation(&self) -> &str;

    /// Which of the project's compilers or interpreters this is.
    fn component(&self) -> &'static str;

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
        format!("{} {}", self.implementation(), self.component())
    }

    fn stack_layer(&self) -> StackLayer {
        StackLayer {
            layer: Layer::WasmEngine,
            implementation: self.implementation().to_owned(),
            component: self.component().to_owned(),
        }
    }
}
