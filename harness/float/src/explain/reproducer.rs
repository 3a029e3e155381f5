//! Stand-alone reproducers, in the language that the maintainer of the layer at fault reads.

use anyhow::Result;
use layerfuzz_core::text::printable;
use layerfuzz_core::{Failure, Layer, Outcome, Reproducer, shell};
use layerfuzz_engines::Engine;

use crate::backend::Harness;
use crate::backend::wasm::Floats;
use crate::language::Program;
use crate::run::c_compiler::Build;
use crate::run::judge::{RunResult, TestProgram};
use crate::run::outside::description::{Emits, HostKind};
use crate::run::outside::{Downstream, OutsideBackend, mere_host};
use crate::run::tool::words;
use crate::run::wasm::{NODE_HOST, Optimizer, Runner};
use crate::run::{FloatTarget, Testbed, Toolchain, time_limit};

const NODE_SCRIPT: &str = r#"new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync("repro.wasm"))).exports.main()"#;

pub fn write(
    testbed: &Testbed,
    target: &FloatTarget,
    case: &Program,
    failure: &Failure,
    culprit: Layer,
    passes_on: &[String],
) -> Result<Reproducer> {
    let test = target.prepare(case).map_err(anyhow::Error::msg)?;
    let caveat = target.caveat(failure);
    let writer = ReproducerWriter {
        testbed,
        tests: [test],
        heading: shell::hide_home(&printable(&format!(
            "On {}: {}{caveat}",
            target.name, failure.summary
        ))),
    };
    let healthy = Vec::from_iter(testbed.targets.iter().filter(|it| passes_on.contains(&it.name)));
    let (mut reproducer, check): (_, Check<'_>) = match (&target.toolchain, culprit) {
        (
            Toolchain::Outside(OutsideBackend { downstream: Downstream::Compiler(build), .. }),
            Layer::CCompiler,
        ) => writer.c(build),
        (Toolchain::Outside(backend), _) => writer.outside(backend),
        (Toolchain::Interpreter, _) | (_, Layer::FrontEnd) => writer.stored(),
        (Toolchain::C(build), _) => writer.c(build),
        (Toolchain::Wasm { floats, optimizer, runner }, _) => {
            writer.wat(*floats, optimizer.as_deref(), runner)
        }
    };
    reproducer.checked.extend(check(target).transpose()?.map(|it| (target.name.clone(), it)));
    // Where the fault is in the emitted text itself, no target can be healthy on it.
    let is_in_text = !matches!(target.toolchain, Toolchain::Outside(_))
        && matches!(culprit, Layer::CBackend | Layer::WasmBackend);
    let on_healthy =
        healthy.iter().filter(|_| !is_in_text).find_map(|it| Some((it.name.clone(), check(it)?)));
    if let Some((name, outcome)) = on_healthy {
        reproducer.checked.push((name, outcome?));
    }
    Ok(reproducer)
}

/// Runs a reproducer on a target, unless that target does not read its language.
type Check<'a> = Box<dyn Fn(&FloatTarget) -> Option<Result<Outcome>> + 'a>;

fn outcome<T>(ran: RunResult<T>) -> Result<Outcome> {
    ran.map_or_else(|stop| Ok(Outcome::from(&stop.verdict()?)), |_| Ok(Outcome::Passes))
}

fn reproducer(file_name: &str, source: &str, commands: Vec<String>) -> Reproducer {
    let (env, checked) = Default::default();
    Reproducer {
        file_name: file_name.to_owned(),
        source: source.to_owned(),
        commands: commands.iter().map(|line| shell::hide_home_in_command(line)).collect(),
        ranks: None,
        env,
        checked,
    }
}

fn build_commands(build: &Build, file: &str) -> Vec<String> {
    let run = [&build.compiler.runner[..], &words(["./repro"])].concat();
    vec![shell::line(build.command(file, "repro")), shell::line(run)]
}

struct ReproducerWriter<'a> {
    testbed: &'a Testbed,
    tests: [TestProgram; 1],
    heading: String,
}

impl ReproducerWriter<'_> {
    fn harness(&self) -> Harness<'_> {
        Harness::Check(&self.tests[0].trace.outputs)
    }

    /// One line of plain characters, which no comment syntax can be broken by.
    fn heading(&self) -> String {
        self.heading.replace(|c: char| c.is_control() || c == '\\', " ").replace("??", "?")
    }

    fn c(&self, build: &Build) -> (Reproducer, Check<'_>) {
        let code = self.testbed.c_source(&self.tests, self.harness());
        let source =
            format!("// {}\n// Exits 0 where the compiler is right.\n{code}", self.heading());
        let written = reproducer("repro.c", &source, build_commands(build, "repro.c"));
        let check = move |target: &FloatTarget| {
            let (Toolchain::C(build)
            | Toolchain::Outside(OutsideBackend {
                downstream: Downstream::Compiler(build),
                ..
            })) = &target.toolchain
            else {
                return None;
            };
            Some(outcome(self.testbed.build_and_run(
                build,
                "repro.c",
                source.clone(),
                time_limit(&self.tests),
            )))
        };
        (written, Box::new(check))
    }

    fn wat(
        &self,
        floats: Floats,
        optimizer: Option<&Optimizer>,
        runner: &Runner,
    ) -> (Reproducer, Check<'_>) {
        let code = self.testbed.wat(&self.tests, floats, self.harness());
        let source =
            format!(";; {}\n;; `main` traps where the result is wrong.\n{code}", self.heading());
        let wasmtime = |flags: &str| format!("wasmtime run {flags}--invoke main repro.wasm");
        let mut commands = vec!["wat2wasm repro.wat".to_owned()];
        commands.extend(optimizer.map(|it| shell::line(it.command("repro.wasm", "repro.wasm"))));
        commands.push(match runner {
            Runner::V8 { optimizing, .. } => {
                shell::line(Runner::node_command(*optimizing, NODE_SCRIPT))
            }
            Runner::Embedded(Engine::Cranelift) => wasmtime(""),
            Runner::Embedded(Engine::CraneliftUnoptimized) => wasmtime("-O opt-level=0 "),
            Runner::Embedded(Engine::Winch) => wasmtime("-C compiler=winch "),
            Runner::Embedded(Engine::Pulley) => wasmtime("--target pulley64 "),
            Runner::Embedded(Engine::Wasmi) => "wasmi_cli --invoke main repro.wasm".to_owned(),
        });
        let written = reproducer("repro.wat", &source, commands);
        let check = move |target: &FloatTarget| {
            let Toolchain::Wasm { optimizer, runner, .. } = &target.toolchain else { return None };
            let module = self.testbed.module(source.clone(), optimizer.as_deref());
            Some(outcome(
                module.and_then(|it| self.testbed.run_module(runner, &it, time_limit(&self.tests))),
            ))
        };
        (written, Box::new(check))
    }

    fn stored(&self) -> (Reproducer, Check<'_>) {
        let program = &self.tests[0].program;
        let plants = String::from_iter(
            self.testbed.faults.iter().map(|it| format!(" --plant {}", it.fault.name)),
        );
        let source = format!("# {}\n{program}", self.heading());
        let written = reproducer(
            "repro.program",
            &source,
            vec![format!("layerfuzz replay repro.program{plants}")],
        );
        (
            written,
            Box::new(|target| Some(self.testbed.run(target, program).map(|it| Outcome::from(&it)))),
        )
    }

    fn outside(&self, backend: &OutsideBackend) -> (Reproducer, Check<'_>) {
        let (dialect, test) = (&backend.compiler.dialect, &self.tests[0]);
        let file = format!("repro.{}", dialect.extension());
        let source =
            format!("{}{}", dialect.comment(&self.heading()), dialect.write(&test.program));
        let compile = shell::line(backend.command(&file));
        let commands = match (&backend.downstream, backend.description().emits) {
            (Downstream::Nothing, _) => vec![compile],
            (Downstream::Compiler(build), _) => {
                let emitted = backend.emit(self.testbed, &source).unwrap_or_default();
                let native = backend.native(build, &String::from_utf8_lossy(&emitted), &self.tests);
                let emitted = format!("repro.{}", native.extension);
                let declarations = native.appendix.lines().filter(|it| !it.is_empty());
                let additions = declarations
                    .map(|it| format!("{} >> {emitted}", shell::line(words(["echo", it]))));
                let build = build_commands(&native.build.and(&words(["-w"])), &emitted);
                [format!("{compile} > {emitted}")]
                    .into_iter()
                    .chain(additions)
                    .chain(build)
                    .collect()
            }
            (Downstream::Engine(_), emits) => {
                let mut commands = match emits {
                    Emits::Wat => vec![
                        format!("{compile} > repro.wat"),
                        "wat2wasm --enable-tail-call repro.wat".to_owned(),
                    ],
                    _ => vec![format!("{compile} > repro.wasm")],
                };
                let is_valid = backend
                    .emit(self.testbed, &source)
                    .and_then(|it| backend.module(&it)?.validate())
                    .is_ok();
                let script = match backend.description().host {
                    HostKind::Mere => mere_host::NODE_HOST.to_owned(),
                    HostKind::Layerfuzz => NODE_HOST.replace("module.wasm", "repro.wasm"),
                };
                commands.extend(is_valid.then(|| shell::line(["node", "-e", &script])));
                commands
            }
        };
        let (written, own) = (reproducer(&file, &source, commands), backend.clone());
        let check = move |target: &FloatTarget| {
            let Toolchain::Outside(backend) = &target.toolchain else { return None };
            let ran = Some(backend).filter(|it| it.is_sibling(&own))?.emit(self.testbed, &source);
            let ran = ran.and_then(|emitted| {
                backend.finish(self.testbed, &backend.downstream, &emitted, &self.tests)
            });
            Some(self.testbed.verdict_on(target, test, ran).map(|it| Outcome::from(&it)))
        };
        (written, Box::new(check))
    }
}
