//! The version and configuration of each tool, as the tool itself prints them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use layerfuzz_core::text::printable;
use layerfuzz_core::{Layer, shell};

use super::c::{Build, Family};
use super::outside::Downstream;
use super::target::{FloatTarget, Toolchain};
use super::tool::{Scratch, TOOL_TIME, words};

const MAX_LINES: usize = 12;

/// What each command has printed. A run asks about the same few tools for every finding.
#[derive(Default)]
pub struct Configurations(Mutex<HashMap<Vec<String>, Option<String>>>);

impl Configurations {
    /// `None` for our own layers, and for a tool that says nothing.
    pub fn of(&self, target: &FloatTarget, layer: Layer) -> Option<String> {
        let engine = |engine: &dyn super::wasm::WasmEngine| match engine.version_command() {
            Some(command) => self.printed_by(command),
            None if engine.kind() == super::wasm::EngineKind::Wasi => None,
            None => Some(format!("{}, as a crate that is linked into layerfuzz", engine.name())),
        };
        match (&target.toolchain, layer) {
            (Toolchain::C(build), Layer::CCompiler) => {
                let callee = build.callee.iter().filter_map(|it| self.of_compiler(it));
                Some(callee.fold(self.of_compiler(build)?, |both, it| format!("{both}\n{it}")))
            }
            (Toolchain::C(build), Layer::Emulator) => {
                let emulator = build.compiler.emulator.as_ref()?;
                Some(format!(
                    "{}, as `{}`",
                    emulator.name,
                    shell::hide_home(&shell::line(&emulator.command))
                ))
            }
            (Toolchain::Wasm(wasm), Layer::WasmEngine) => engine(&*wasm.engine),
            (Toolchain::Wasm(_), Layer::WasmOptimizer) => {
                self.printed_by(words(["wasm-opt", "--version"]))
            }
            (Toolchain::Outside(backend), _) => match (&backend.downstream, layer) {
                (Downstream::Compiler(build), Layer::CCompiler) => self.of_compiler(build),
                (Downstream::Engine(embedded), Layer::WasmEngine) => engine(embedded),
                _ => {
                    let description = &backend.compiler.description;
                    self.printed_by(description.command(description.version.as_ref()?, ""))
                }
            },
            _ => None,
        }
    }

    fn of_compiler(&self, build: &Build) -> Option<String> {
        let flag = match build.compiler.family {
            Family::Gcc | Family::Tcc => "-v",
            Family::Clang | Family::Other => "--version",
        };
        self.printed_by([&build.compiler.command[..], &words([flag])].concat())
    }

    fn printed_by(&self, command: Vec<String>) -> Option<String> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let ask = |command: &Vec<String>| {
            let finished = Scratch::new().ok()?.run(command, TOOL_TIME).ok()?;
            let output = finished.stdout_text() + &finished.stderr_text();
            let lines = output.lines().take(MAX_LINES).map(|it| format!("\n{}", printable(it)));
            let text = format!("$ {}{}", shell::line(command), String::from_iter(lines));
            finished.succeeded().then(|| shell::hide_home(text.trim_end()))
        };
        known.entry(command).or_insert_with_key(ask).clone()
    }
}
