//! Stand-alone reproducers, in the language that the maintainer of the layer at fault reads.

use anyhow::Result;
use itertools::{Itertools, iproduct};
use layerfuzz_core::text::printable;
use layerfuzz_core::{Failure, Layer, Outcome, Reproducer, Verdict, shell};

use crate::backend::Harness;
use crate::backend::wasm::{Floats, as_wasi_command};
use crate::language::Program;
use crate::run::c::{Build, Executable};
use crate::run::judge::{TestProgram, time_limit, verdict_of};
use crate::run::outside::description::{Emits, HostKind};
use crate::run::outside::{Downstream, NativeBuild, OutsideBackend, mere_host};
use crate::run::tool::words;
use crate::run::wasm::{EngineKind, Optimizer, host};
use crate::run::{FloatTarget, Testbed, Toolchain, WasmToolchain};

/// Writes a reproducer, and runs it on `target` and on one of the targets `passes_on`.
pub fn write(
    testbed: &Testbed,
    target: &FloatTarget,
    case: &Program,
    failure: &Failure,
    culprit: Layer,
    passes_on: &[String],
) -> Result<Reproducer> {
    let tests = [target.prepare(case).map_err(anyhow::Error::msg)?];
    let writer = ReproducerWriter { testbed, tests, heading: heading(target, failure) };
    let language = match (&target.toolchain, c_compiler_in_stack(target)) {
        (Toolchain::Outside(_), Some(build)) if culprit == Layer::CCompiler => Language::C(build),
        (Toolchain::Outside(backend), _) => Language::Outside(backend),
        (Toolchain::Interpreter, _) => Language::Stored,
        _ if culprit == Layer::FrontEnd => Language::Stored,
        (Toolchain::C(build), _) => Language::C(build),
        (Toolchain::Wasm(toolchain), _) => Language::Wat(toolchain, toolchain.floats),
    };
    let check = |reproducer: &Reproducer, on: &FloatTarget| {
        let verdict = writer.check(language, &reproducer.source, on)?;
        Some(verdict.map(|verdict| (on.name.clone(), Outcome::from(&verdict))))
    };
    let attempt = |language, harness| {
        let mut reproducer = writer.write(language, harness);
        reproducer.checked.extend(check(&reproducer, target).transpose()?);
        anyhow::Ok(reproducer)
    };
    // If our own backend wrote wrong code, the reproducer fails on every tool.
    let is_in_text =
        target.outside().is_none() && matches!(culprit, Layer::CBackend | Layer::WasmBackend);
    // The plain forms change the code around the failing operation, which can hide the fault.
    let plain_languages = match language {
        Language::Wat(toolchain, Floats::Boxed) if !is_in_text => {
            vec![Language::Wat(toolchain, Floats::Unboxed), language]
        }
        Language::C(_) | Language::Wat(..) => vec![language],
        Language::Stored | Language::Outside(_) => Vec::new(),
    };
    let outputs = &writer.tests[0].trace.outputs;
    let plain = iproduct!(plain_languages, Harness::plain(case, outputs))
        .map(|(language, harness)| attempt(language, harness))
        .filter_ok(|it| it.checked.iter().any(|(_, it)| *it == Outcome::Fails))
        .next();
    let mut reproducer = plain.unwrap_or_else(|| attempt(language, Harness::Check(outputs)))?;
    let mut healthy =
        testbed.targets.iter().filter(|it| !is_in_text && passes_on.contains(&it.name));
    let passed = healthy.find_map(|other| check(&reproducer, other));
    reproducer.checked.extend(passed.transpose()?);
    Ok(reproducer)
}

/// One line of plain characters, which cannot end a comment in any of the languages.
fn heading(target: &FloatTarget, failure: &Failure) -> String {
    let line = format!("On {}: {}{}", target.name, failure.summary, target.caveat(failure));
    let line = shell::hide_home(&printable(&line));
    // In C, `??/` is a backslash too.
    line.replace(|c: char| c.is_control() || c == '\\', " ").replace("??", "?")
}

fn c_compiler_in_stack(target: &FloatTarget) -> Option<&Build> {
    match &target.toolchain {
        Toolchain::C(build)
        | Toolchain::Outside(OutsideBackend { downstream: Downstream::Compiler(build), .. }) => {
            Some(build)
        }
        _ => None,
    }
}

fn build_commands(build: &Build, file: &str) -> Vec<String> {
    let commands = build.commands(file, "repro").into_iter().chain([build.run_command("./repro")]);
    commands.map(shell::line).collect()
}

/// The language of a reproducer, with the tools that its commands name.
#[derive(Clone, Copy)]
enum Language<'a> {
    C(&'a Build),
    Wat(&'a WasmToolchain, Floats),
    /// Our own, for `layerfuzz replay`.
    Stored,
    Outside(&'a OutsideBackend),
}

struct ReproducerWriter<'a> {
    testbed: &'a Testbed,
    tests: [TestProgram; 1],
    heading: String,
}

impl ReproducerWriter<'_> {
    fn write(&self, language: Language<'_>, harness: Harness<'_>) -> Reproducer {
        let (faults, heading) = (&self.testbed.faults, &self.heading);
        let program = &self.tests[0].program;
        let (file_name, source, commands) = match language {
            Language::C(build) => {
                let code = faults.emit_c(&self.tests, harness, build.files());
                let source =
                    format!("// {heading}\n// Exits 0 where the compiler is right.\n{code}");
                ("repro.c".to_owned(), source, build_commands(build, "repro.c"))
            }
            Language::Wat(WasmToolchain { optimizer, engine, .. }, floats) => {
                // The backend writes operands with no space between them, which is hard to read.
                let mut code = faults.emit_wat(&self.tests, floats, harness).replace(")(", ") (");
                if engine.kind() == EngineKind::Wasi {
                    code = as_wasi_command(&code);
                }
                let usage = "`main` traps where the result is wrong.";
                let optimize = |it: &Optimizer| shell::line(it.command("repro.wasm", "repro.wasm"));
                let mut commands = vec!["wat2wasm repro.wat".to_owned()];
                commands.extend(optimizer.as_ref().map(optimize));
                commands.push(engine.reproducer_command());
                ("repro.wat".to_owned(), format!(";; {heading}\n;; {usage}\n{code}"), commands)
            }
            Language::Stored => {
                let plants = String::from_iter(faults.names().map(|it| format!(" --plant {it}")));
                let command = format!("layerfuzz replay repro.program{plants}");
                ("repro.program".to_owned(), format!("# {heading}\n{program}"), vec![command])
            }
            Language::Outside(backend) => {
                let dialect = &backend.dialect;
                let file = format!("repro.{}", dialect.extension());
                let source = dialect.comment(heading) + &dialect.write(program);
                let commands = self.outside_commands(backend, &file, &source);
                (file, source, commands)
            }
        };
        let commands = commands.iter().map(|line| shell::hide_home_in_command(line)).collect();
        let (env, checked) = Default::default();
        Reproducer { file_name, source, commands, ranks: None, env, checked, output: None }
    }

    fn outside_commands(&self, backend: &OutsideBackend, file: &str, source: &str) -> Vec<String> {
        let (description, compile) = (backend.description(), shell::line(backend.command(file)));
        let emit = || backend.emit(&self.testbed.faults, source);
        let mut commands = Vec::new();
        match &backend.downstream {
            Downstream::Nothing => {
                commands.extend([compile].into_iter().chain(backend.run_command()))
            }
            Downstream::Compiler(build) => {
                let emitted = String::from_utf8_lossy(&emit().unwrap_or_default()).into_owned();
                let native = NativeBuild::new(description, build, &emitted, &self.tests);
                let file = format!("repro.{}", native.extension);
                commands.push(format!("{compile} > {file}"));
                for line in native.appendix.lines().filter(|line| !line.is_empty()) {
                    commands.push(format!("{} >> {file}", shell::line(["echo", line])));
                }
                commands.extend(build_commands(&native.build.and(&words(["-w"])), &file));
            }
            Downstream::Engine(_) => {
                if description.emits == Emits::Wat {
                    commands.push(format!("{compile} > repro.wat"));
                    commands.push("wat2wasm --enable-tail-call repro.wat".to_owned());
                } else {
                    commands.push(format!("{compile} > repro.wasm"));
                }
                let script = match description.host {
                    HostKind::Mere => mere_host::NODE_HOST.to_owned(),
                    HostKind::Layerfuzz => host::NODE_HOST.replace("module.wasm", "repro.wasm"),
                };
                if emit().and_then(|emitted| backend.module(&emitted)?.validate()).is_ok() {
                    commands.push(shell::line(["node", "-e", script.trim_end()]));
                }
            }
        }
        commands
    }

    /// Runs the reproducer on `target`. `None` if that target does not read its language.
    fn check(
        &self,
        language: Language<'_>,
        source: &str,
        target: &FloatTarget,
    ) -> Option<Result<Verdict>> {
        let (faults, limit) = (&self.testbed.faults, time_limit(&self.tests));
        Some(match language {
            Language::C(_) => {
                let built = Executable::build(
                    c_compiler_in_stack(target)?,
                    faults,
                    "repro.c",
                    source.into(),
                );
                verdict_of(built.and_then(|executable| executable.run(limit)))
            }
            Language::Wat(..) => {
                let Toolchain::Wasm(wasm) = &target.toolchain else { return None };
                let module = Optimizer::build(wasm.optimizer.as_ref(), faults, source.into());
                verdict_of(module.and_then(|module| wasm.engine.run(&module, faults, limit)))
            }
            Language::Stored => self.testbed.run(target, &self.tests[0].program),
            Language::Outside(own) => {
                let backend = target.outside().filter(|other| other.is_sibling(own))?;
                let printed = backend.run_source(faults, source, &self.tests);
                self.testbed.judge_one(target, &self.tests[0], printed)
            }
        })
    }
}
