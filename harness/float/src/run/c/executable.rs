//! Builds a program with a C compiler, and runs it.

use std::time::{Duration, Instant};

use layerfuzz_core::process::{Ending, Finished};
use layerfuzz_core::{Symptom, shell};
use layerfuzz_faults::float::Stage;

use super::compiler::Build;
use crate::run::diagnose;
use crate::run::faults::Faults;
use crate::run::judge::{RunError, RunResult};
use crate::run::tool::{Scratch, TOOL_TIME, words};

/// With this flag, a build only checks its source, and cannot be run.
pub const SYNTAX_ONLY: &str = "-fsyntax-only";

/// What a failure calls the compiler. The site of a crash in it starts with this.
pub const COMPILER: &str = "the C compiler";

const SIGILL: i32 = 4;

const EMPTY_PROGRAM: &str = "int main(void) { return 0; }\n";

/// A built program, in a scratch folder of its own.
pub struct Executable<'a> {
    build: &'a Build,
    scratch: Scratch,
    /// What the compiler wrote to its error output.
    pub log: String,
}

impl<'a> Executable<'a> {
    /// Compiles `source`, which is C or LLVM IR according to the extension of `file`.
    pub fn build(
        build: &'a Build,
        faults: &Faults,
        file: &str,
        mut source: String,
    ) -> RunResult<Self> {
        let mut used = build.clone();
        if faults.faulty_compiler.as_ref() == Some(&build.compiler.name) {
            source = faults.apply(Stage::CCompilerInput, source);
            if faults.any_at(Stage::CCompilerFlags) {
                let flags = faults.apply(Stage::CCompilerFlags, shell::line(&build.flags));
                used.flags = shlex::split(&flags).unwrap_or_default();
            }
        }
        let scratch = Scratch::for_programs()?;
        scratch.write(file, source)?;
        let mut log = String::new();
        for command in used.and(&words(["-w"])).commands(file, "program") {
            log += &compile(&scratch, &command, file)?;
        }
        if !scratch.path("program").is_file() && !build.flags.iter().any(|it| it == SYNTAX_ONLY) {
            return Err(RunError::Inconclusive("the C compiler wrote no program".to_owned()));
        }
        Ok(Self { build, scratch, log })
    }

    /// What the program prints.
    pub fn run(&self, limit: Duration) -> RunResult<String> {
        let mut finished = self.scratch.run_program(&self.command(), limit)?;
        if finished.ending == Ending::TimedOut && self.build.compiler.emulator.is_some() {
            // An emulator may have spent the time on starting up, which is no hang.
            let start_up = time_empty_program(self.build)?;
            if start_up > limit / 10 {
                finished = self.scratch.run_program(&self.command(), limit + 3 * start_up)?;
            }
        }
        self.output(&finished)
    }

    /// As [`Self::run`], where a program that does not end soon is no hang, and gets no verdict.
    pub fn run_briefly(&self, limit: Duration) -> RunResult<String> {
        match self.scratch.run(&self.command(), limit)? {
            Finished { ending: Ending::TimedOut, .. } => {
                Err(RunError::Inconclusive("the program did not end soon".to_owned()))
            }
            finished => self.output(&finished),
        }
    }

    fn output(&self, finished: &Finished) -> RunResult<String> {
        if self.build.compiler.emulator.is_some() && finished.ending == Ending::Signalled(SIGILL) {
            return Err(RunError::Inconclusive("the emulator lacks an instruction".to_owned()));
        }
        diagnose::program_output(finished)
    }

    fn command(&self) -> Vec<String> {
        self.build.run_command(&self.scratch.path("program").display().to_string())
    }
}

/// Runs one command of a build, and gives its error output.
fn compile(scratch: &Scratch, command: &[String], file: &str) -> RunResult<String> {
    let finished = scratch.run(command, TOOL_TIME)?;
    let log = finished.stderr_text();
    // A compiler that rejects its input says why. A silent failure is more likely a wrapper
    // whose compiler was killed. Statuses from 124 up come from `timeout` and the shell.
    let is_silent = log.is_empty() && finished.stdout.is_empty();
    if is_silent && matches!(finished.ending, Ending::Exited(1..124)) {
        return Err(RunError::Inconclusive("the C compiler failed without a word".to_owned()));
    }
    let language = if file.ends_with(".ll") { "LLVM IR" } else { "C" };
    let rejection = format!("the {language} does not compile");
    diagnose::tool_output(finished, COMPILER, Symptom::InvalidOutput, &rejection)?;
    Ok(log)
}

fn time_empty_program(build: &Build) -> RunResult<Duration> {
    let empty = Executable::build(build, &Faults::default(), "program.c", EMPTY_PROGRAM.into())?;
    let started = Instant::now();
    if !empty.scratch.run(&empty.command(), TOOL_TIME)?.succeeded() {
        return Err(RunError::Inconclusive("--run-with does not finish an empty program".into()));
    }
    Ok(started.elapsed())
}
