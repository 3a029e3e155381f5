//! WABT's `wasm2c`, with a C compiler that does not optimize what it writes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use layerfuzz_core::{Symptom, shell};

use super::{EngineKind, WasmEngine, accepted};
use crate::backend::template;
use crate::language::Profile;
use crate::run::diagnose;
use crate::run::judge::{self, Printed, RunResult};
use crate::run::tool::{self, Scratch, TOOL_TIME, words};
use crate::run::wasm::module::Module;

/// wasm2c asks for these. They also keep a bug of the C compiler from being taken for its own.
const C_FLAGS: [&str; 6] =
    ["-w", "-O0", "-ffp-contract=off", "-frounding-math", "-fsignaling-nans", "-fno-builtin"];

/// The names in the C changed in version 1.0.33.
const NAMES_BEFORE_33: [(&str, &str); 5] = [
    ("env", "Z_env_instance_t"),
    ("import", "Z_envZ_"),
    ("instance", "Z_m_instance_t"),
    ("start", "Z_m_init_module(); Z_m_instantiate"),
    ("main", "Z_mZ_main"),
];
const NAMES: [(&str, &str); 5] = [
    ("env", "w2c_env"),
    ("import", "w2c_env_"),
    ("instance", "w2c_m"),
    ("start", "wasm2c_m_instantiate"),
    ("main", "w2c_m_main"),
];

const REPORT: &str = r#"void {import}observe(struct {env} *env, u64 bits) { printf("%llx ", (unsigned long long)bits); }
void {import}next(struct {env} *env) { puts(""); }
"#;

const HOST: &str = r#"#include <stdio.h>
#include "m.c"
#include "wasm-rt-impl.h"
{report}int main(void) { static {instance} m; wasm_rt_init(); {start}(&m{arguments});
  int trap = wasm_rt_impl_try();
  if (trap) { fprintf(stderr, "trap: %s", wasm_rt_strerror(trap)); return 1; }
  {main}(&m); return 0; }"#;

struct Wasm2c {
    implementation: String,
    names: [(&'static str, &'static str); 5],
    /// The compiler with its flags, and the sources of the runtime.
    build: Vec<String>,
    profile: Profile,
}

pub fn find() -> Result<Vec<Arc<dyn WasmEngine>>> {
    let version = tool::version_from(&words(["wasm2c", "--version"]))?;
    let program = which::which("wasm2c")?.canonicalize()?;
    let runtime = program.ancestors().nth(2).unwrap_or(Path::new("/")).join("share/wabt/wasm2c");
    let files = runtime
        .read_dir()
        .with_context(|| format!("its runtime is not in {}", runtime.display()))?;
    let sources = files
        .filter_map(|it| Some(it.ok()?.path()))
        .filter(|it| it.extension().is_some_and(|it| it == "c"));
    let text = |path: PathBuf| path.display().to_string();
    let mut build =
        [words([&tool::located("gcc")?]), words(C_FLAGS), words(["-I", &text(runtime.clone())])]
            .concat();
    build.extend(sources.map(text));
    let is_old =
        version.strip_prefix("1.0.").and_then(|it| it.parse().ok()).is_some_and(|it: u32| it < 33);
    let mut engine = Wasm2c {
        implementation: format!("wasm2c-{version}"),
        names: if is_old { NAMES_BEFORE_33 } else { NAMES },
        build,
        profile: Profile::WASM.without_libm(),
    };
    // Nobody named it, so what it lacks needs no note.
    engine.profile = accepted(&engine, &mut Vec::new())?;
    Ok(vec![Arc::new(engine)])
}

impl Wasm2c {
    fn host(&self, reports: bool) -> String {
        let [report, arguments] = if reports { [REPORT, ", NULL"] } else { ["", ""] };
        let host = template::fill(HOST, &[("report", report), ("arguments", arguments)]);
        template::fill(&host, &self.names)
    }

    /// Those that translate `module` and build it with `host.c` as `host`.
    fn commands(&self, module: &str) -> [Vec<String>; 2] {
        let build = [&self.build[..], &words(["host.c", "-o", "host", "-lm"])].concat();
        [words(["wasm2c", module, "-n", "m", "-o", "m.c"]), build]
    }
}

impl WasmEngine for Wasm2c {
    fn implementation(&self) -> &str {
        &self.implementation
    }

    fn component(&self) -> &'static str {
        "compiled"
    }

    fn kind(&self) -> EngineKind {
        EngineKind::Translator
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn execute(&self, module: &Module, limit: Duration) -> RunResult<Vec<Vec<Printed>>> {
        module.validate()?;
        let scratch = Scratch::for_programs()?;
        scratch.write("module.wasm", &module.binary)?;
        let [translate, build] = self.commands("module.wasm");
        let finished = scratch.run(&translate, TOOL_TIME)?;
        diagnose::tool_output(finished, "wasm2c", Symptom::Error, "wasm2c rejects a valid module")?;
        let header = std::fs::read_to_string(scratch.path("m.h")).unwrap_or_default();
        scratch.write("host.c", self.host(header.contains("observe")))?;
        let finished = scratch.run(&build, TOOL_TIME)?;
        diagnose::tool_output(
            finished,
            "the C compiler",
            Symptom::Error,
            "the C from wasm2c does not compile",
        )?;
        let finished = scratch.run_program(&[scratch.path("host").display().to_string()], limit)?;
        match finished.stderr_text().strip_prefix("trap: ") {
            Some(trap) => Err(diagnose::from_message(Symptom::Crash, "the module traps", trap)),
            None => Ok(judge::read_bits(&diagnose::program_output(&finished)?)),
        }
    }

    fn flags(&self) -> Vec<String> {
        Vec::new()
    }

    fn version_command(&self) -> Option<Vec<String>> {
        Some(words(["wasm2c", "--version"]))
    }

    fn reproducer_command(&self) -> String {
        let lines = shell::line(["printf", "%s\\n"].into_iter().chain(self.host(false).lines()));
        let [translate, build] = self.commands("repro.wasm").map(shell::line);
        format!("{lines} > host.c && {translate} && {build} && ./host")
    }
}
