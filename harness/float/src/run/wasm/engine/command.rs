//! Any engine that has a command line, through a module that is a WASI command.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use layerfuzz_core::process::Ending;
use layerfuzz_core::{Symptom, shell};
use regex::Regex;

use super::{EngineKind, WasmEngine, accepted};
use crate::backend::wasm::as_wasi_command;
use crate::language::Profile;
use crate::run::diagnose;
use crate::run::judge::{self, Printed, RunError, RunResult};
use crate::run::tool::{self, Scratch, regex, words};
use crate::run::wasm::module::Module;

const PLACEHOLDER: &str = "{module}";
/// Extra time for the engine to start and to compile the module.
const START_UP: Duration = Duration::from_secs(20);

struct CommandEngine {
    implementation: String,
    options: String,
    /// With [`PLACEHOLDER`] in at least one word.
    command: Vec<String>,
    version_command: Option<Vec<String>>,
    profile: Profile,
}

/// The engine that `--engine line` names. Its name is not that of one of the `others`. What it lacks
/// adds a note to `left_out`.
pub fn load(
    line: &str,
    others: &[Arc<dyn WasmEngine>],
    left_out: &mut Vec<String>,
) -> Result<Arc<dyn WasmEngine>> {
    ensure!(
        line.contains(PLACEHOLDER),
        "the command must have {PLACEHOLDER} where the module's path goes"
    );
    let mut command = tool::command(line)?;
    // The command runs in a scratch folder, so a script that it names needs its whole path.
    let mut program = 0;
    for (at, word) in command.iter_mut().enumerate().skip(1) {
        if Path::new(word).is_file() {
            (*word, program) = (std::path::absolute(&word)?.display().to_string(), at);
        }
    }
    let question = [&command[..=program], &words(["--version"])].concat();
    let version = tool::version_from(&question).ok();
    let name = tool::file_name(&command[program]).replace(' ', "-");
    // Names leave out folders, since a finding must keep its id on another machine.
    let is_option = |(at, word): &(usize, &String)| *at != program && !word.contains(PLACEHOLDER);
    let options = command.iter().enumerate().skip(1).filter(is_option);
    let options = String::from_iter(options.map(|(_, it)| format!(" {}", tool::file_name(it))));
    let mut engine = CommandEngine {
        implementation: version.iter().fold(name, |name, version| format!("{name}-{version}")),
        options,
        command,
        version_command: version.map(|_| question),
        profile: Profile::WASM.without_libm(),
    };
    if others.iter().any(|other| other.name() == engine.name()) {
        engine.implementation += &format!(" ({})", shell::hide_home(line));
    }
    engine.profile = accepted(&engine, left_out)?;
    Ok(Arc::new(engine))
}

impl CommandEngine {
    fn command_for(&self, module: &str) -> Vec<String> {
        self.command.iter().map(|word| word.replace(PLACEHOLDER, module)).collect()
    }
}

impl WasmEngine for CommandEngine {
    fn implementation(&self) -> &str {
        &self.implementation
    }

    fn component(&self) -> &'static str {
        "wasi"
    }

    fn mode(&self) -> String {
        format!("{}{}", self.component(), self.options)
    }

    fn kind(&self) -> EngineKind {
        EngineKind::Wasi
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn execute(&self, module: &Module, limit: Duration) -> RunResult<Vec<Vec<Printed>>> {
        static TRAP: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?i)unreachable|out[- ]of[- ]bounds|divi\w+ by zero|integer overflow|invalid conversion",
            )
        });
        static LACK: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?im)^.*(unsupported|not (yet )?(supported|enabled|implemented)|unimplemented).*$",
            )
        });
        let refusal = |reason: &str| RunError::Refused {
            reason: format!("{reason:.300}"),
            output: String::new(),
        };
        let text = module
            .text
            .as_ref()
            .ok_or_else(|| refusal("a binary cannot be made a WASI command"))?;
        let module = Module::assemble(as_wasi_command(text))?;
        module.validate()?;
        let scratch = Scratch::new()?;
        scratch.write("module.wasm", &module.binary)?;
        // Engines keep each module that they compile, which would fill the user's disk.
        let caches = ["XDG_CACHE_HOME", "WASMER_CACHE_DIR"]
            .map(|it| format!("{it}={}", scratch.path("cache").display()));
        let command = [words(["env"]), caches.into(), self.command_for("module.wasm")].concat();
        let finished = scratch.run_program(&command, limit + START_UP)?;
        let errors = finished.stderr_text();
        match (&finished.ending, LACK.find(&errors), TRAP.find(&errors)) {
            (Ending::Exited(0), ..) => {}
            (_, Some(lack), _) => return Err(refusal(lack.as_str().trim())),
            (Ending::Exited(_), ..) if errors.contains("panicked at") => {
                return Err(diagnose::from_message(Symptom::Crash, "the engine panics", &errors));
            }
            (Ending::Exited(_), _, Some(trap)) => {
                return Err(diagnose::from_message(
                    Symptom::Crash,
                    "the module traps",
                    trap.as_str(),
                ));
            }
            _ => {}
        }
        Ok(judge::read_bits(&diagnose::program_output(&finished)?))
    }

    fn flags(&self) -> Vec<String> {
        Vec::new()
    }

    fn version_command(&self) -> Option<Vec<String>> {
        self.version_command.clone()
    }

    fn reproducer_command(&self) -> String {
        shell::line(self.command_for("repro.wasm"))
    }
}
